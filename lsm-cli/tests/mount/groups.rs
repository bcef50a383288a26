//! A caller's supplementary groups.

use crate::site::Site;

/// Alice owns what is named `own`. What is named `barred` may be changed by all but her group.
const FURNISH: &str = r#"
mkdir own own/dir own/frozen; mkdir -m 757 barred own/barred-dir; mkdir -m 2777 own/team
for file in own/{kept,plain,frozen-file,barred-file} barred/file; do echo text >$file; done
chown -R 1001:1001 own; chgrp 2000 own/{kept,plain,team}; chmod 2666 own/kept
chown 0:2000 barred own/barred-{dir,file}; chmod 606 own/barred-file
chattr +i own/frozen own/frozen-file
"#;

const ATTEMPTS: &[&str] = &[
    "echo more >>own/kept",
    "echo over | dd of=own/kept conv=notrunc status=none",
    "fallocate -l 9000 own/kept",
    "truncate -s 2 own/kept",
    "echo anew >own/kept",
    "chown 1001 own/kept",
    "chmod 2644 own/plain",
    "chmod 644 own/plain; chgrp 1001 own/plain; chgrp 2000 own/plain",
    "chgrp 2001 own/plain",
    "perl -MFcntl -e \"sysopen F, shift, O_CREAT | O_WRONLY, 02755 or die\" own/team/new",
    "touch barred/new",
    "mkdir barred/new",
    "rm -f barred/file",
    "mv barred/file own",
    "mv own/plain barred",
    "ln own/plain barred",
    "ln own/barred-file own/link",
    "echo more >>own/barred-file",
    "touch own/barred-file",
    "setfattr -n user.x -v 1 own/barred-file",
    "mv own/barred-dir own/dir",
    "test -w own/frozen",
    "test -w own/frozen-file",
    "touch own/frozen/new",
    "echo more >>own/frozen-file",
];

#[test]
#[ignore = "needs root, /dev/fuse and chattr"]
fn groups_allow_and_deny_what_they_do_on_a_plain_directory() {
    let site = Site::new();
    site.sh(&format!(
        "mkdir plain; for dir in plain src; do (cd $dir; {FURNISH}); done"
    ));
    let _server = site.mount("");
    let transcript = |dir: &str, backing: &str| {
        let mut script = format!("trap 'chattr -i $SITE/{backing}/own/frozen*' EXIT; cd {dir}\n");
        for attempt in ATTEMPTS {
            script += &format!(
                "echo '{attempt}'; alice '{attempt}' 2>&1 || echo failed
                 find . -printf '%p %m %U:%G %s\\n' | sort | xargs\n"
            );
        }
        site.sh(&script)
    };
    let (plain, served) = (transcript("plain", "plain"), transcript("mnt", "src"));
    for expected in [
        "./own/kept 2666 1001:2000 5 ",
        "./own/plain 2644 1001:2000 ",
        "./own/team/new 2755 1001:2000 ",
        "cannot touch 'barred/new': Permission denied",
    ] {
        assert!(plain.contains(expected), "{expected}\n{plain}");
    }
    assert!(
        plain == served,
        "on a plain directory:\n{plain}\nthrough the mount:\n{served}"
    );
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_write_keeps_a_set_id_bit_that_was_set_in_source_since_the_open() {
    let site = Site::new();
    site.sh("for file in group user; do install -m 644 -o 1001 -g 2000 /dev/null src/$file; done");
    let _server = site.mount("");
    // A shell would `stat` the file before writing, and so tell the server its mode.
    site.sh(r#"
        export WRITE='($file, $mode) = @ARGV; open F, ">", "mnt/$file" or die;
          syswrite F, "a"; chmod oct $mode, "src/$file" or die; syswrite F, "b" or die'
        alice 'perl -e "$WRITE" group 2644'; [[ $(stat -c %a src/group) == 2644 ]]
        perl -e "$WRITE" user 4755; [[ $(stat -c %a src/user) == 4755 ]]"#);
}

#[test]
#[ignore = "needs root, /dev/fuse and cc"]
fn fetching_pages_checks_and_names_the_opener_as_it_was() {
    let site = Site::new();
    site.sh("echo text >src/file; chown 1001 src/file");
    let _server = site.mount("--context 1001=user_u:user_r:user_t:s0");
    // Root opens the file as Alice, under another name, and then reads ahead as itself.
    site.sh(r#"
        fadvise=$(echo SYS_fadvise64 | cc -E -P -include sys/syscall.h - | tail -n 1)
        perl -e '
          $0 = "opener"; $> = 1001; open F, "<mnt/file" or die $!; $> = 0; $0 = "reader";
          system "setfattr -n security.selinux -v system_u:object_r:secret_t:s0 mnt/file" and die;
          syscall $ARGV[0], fileno F, 0, 0, 3; sleep 60' $fadvise &
        await grep -q 'at file_permission' stderr; kill $!
        await grep -q 'denied  { read } .* comm="opener" path="/file" .* scontext=user_u' stderr"#);
}
