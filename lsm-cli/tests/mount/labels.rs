//! Labels as SOURCE holds them: changed there, or out of the server's reach.

use rustix::process::Signal;

use crate::site::Site;

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_label_changed_in_source_holds_at_once() {
    let site = Site::new();
    site.sh("touch src/file");
    let _server = site.mount("");
    site.sh(r#"
        for pause in 0 0 0 0.05 0.05; do
          for type in etc_t log_t; do
            setfattr -n trusted.lsm.label -v system_u:object_r:$type:s0 src/file
            sleep $pause; [[ $(label mnt/file) == $type ]]
          done
          setfattr -x trusted.lsm.label src/file
          sleep $pause; [[ $(label mnt/file) == data_t ]]
        done
        setfattr -n security.selinux -v system_u:object_r:etc_t:s0 mnt/file
        setfattr -x trusted.lsm.label src/file; [[ $(label mnt/file) == data_t ]]
        # Moving its directory changes no time of the file.
        mkdir src/dir; touch src/dir/file; sleep 0.05; [[ $(label mnt/dir/file) == data_t ]]
        mv src/dir src/etc; [[ $(label mnt/etc/file) == etc_t ]]"#);
}

#[test]
#[ignore = "needs root, /dev/fuse and cc"]
fn labels_changed_in_source_within_one_tick_of_the_clock_each_hold() {
    let site = Site::new();
    site.sh("touch src/file");
    let _server = site.mount("");
    site.sh(r#"
        perl -e '
          my ($set, $get) = map $_ + 0, @ARGV;
          my @names = qw(src/file trusted.lsm.label mnt/file security.selinux);
          for my $round (1..1000) {
            my ($label, $seen) = ("system_u:object_r:" . qw(etc_t log_t)[$round % 2] . ":s0", "\0" x 99);
            syscall($set, @names[0, 1], $label, length $label, 0) == 0 or die $!;
            syscall($get, @names[2, 3], $seen, 99) > 0 or die $!;
            unpack("Z*", $seen) eq $label or die "round $round: $seen";
          }' $(echo SYS_setxattr SYS_getxattr | cc -E -P -include sys/syscall.h - | tail -n 1)"#);
}

/// A server that owns SOURCE, and has none of root's privileges over files.
const OWNERS_SERVER: &str = "unshare --map-root-user --mount \
    setpriv --bounding-set -dac_override,-dac_read_search,-fsetid ./lsm mount src mnt";

/// Defines `inside SCRIPT`, which runs in that server's mount, and `stored FILE`.
const INSIDE: &str = r#"
inside() { nsenter --user --mount --preserve-credentials --target "$(cat server.pid)" bash -euc "cd '$SITE/mnt'; $1"; }
stored() { getfattr --only-values -n user.lsm.label "src/$1" | cut -d: -f3; }
"#;

#[test]
#[ignore = "needs root and /dev/fuse"]
fn an_unprivileged_server_keeps_labels_in_a_user_attribute() {
    let site = Site::new();
    site.sh("mkdir src/etc");
    let server = site.serve(OWNERS_SERVER);
    site.sh(&format!(
        r#"{INSIDE} inside '
          (umask 222; echo text >etc/fixed; mkdir etc/shut); ln -s fixed link; mkdir dir; mv etc/fixed link dir; mv dir moved
          [[ $(stat -c %a moved/fixed etc/shut | xargs) == "444 555" && $(label moved/fixed) == etc_t ]]
          chmod 600 moved/fixed; refused "not permitted" setfattr -n user.lsm.label -v x moved/fixed'
        [[ $(stored moved/fixed) == etc_t && $(stored etc/shut) == etc_t ]]"#
    ));
    assert!(server.stop(Signal::TERM).success());
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn reading_changes_nothing_in_source() {
    let site = Site::new();
    site.sh(r#"
        cd src; touch set-gid closed labelled linked; ln linked second; mkdir shut dir
        touch dir/.new-entry-being-labelled-5d1e7a90
        setfattr -n user.lsm.label -v system_u:object_r:etc_t:s0 labelled
        chgrp 2000 set-gid; chmod 2111 set-gid; chmod 0 closed labelled shut"#);
    let describe = "find src -printf '%p %m %C@\\n'; getfattr -R -d -m - src";
    let before = site.sh(describe);
    let server = site.serve(OWNERS_SERVER);
    site.sh(&format!(
        r#"{INSIDE} inside 'stat set-gid closed shut; label closed; cat linked second; ls dir'"#
    ));
    assert_eq!(site.sh(describe), before);
    site.sh(&format!("{INSIDE} inside 'denied stat labelled'"));
    assert!(server.stop(Signal::TERM).success());

    let _server = site.mount("");
    site.sh("ls -lR mnt; cat mnt/{linked,second,closed,labelled}");
    assert_eq!(site.sh(describe), before);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn an_unprivileged_server_refuses_what_would_need_another_mode() {
    let site = Site::new();
    site.sh(r#"
        install -m 444 /dev/null src/fixed"#);
    let _server = site.serve(OWNERS_SERVER);
    site.sh(&format!(
        r#"{INSIDE} before=$(stat -c '%a %z' src/fixed)
        inside '
          denied mv fixed moved; touch file; refused "not permitted" chmod 200 file
          rm file; umask 777; denied mkdir shut'
        [[ $(stat -c '%a %z' src/fixed) == "$before" && $(ls -A src) == fixed ]]
        grep -q '"/file" must stay readable' stderr"#
    ));
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_file_whose_names_call_for_different_labels_is_refused_until_it_gets_one() {
    let site = Site::new();
    site.sh("mkdir src/{secret,pub}; echo key >src/secret/key; ln src/secret/key src/pub/x; touch src/other");
    let _server = site.mount("--context 1001=user_u:user_r:user_t:s0");
    site.sh(r#"
        for round in first reloaded; do
          denied alice 'cat mnt/pub/x'; denied alice 'cat mnt/secret/key'; denied cat mnt/pub/x
          denied rm -f mnt/pub/x; denied unlink mnt/secret/key; denied mv mnt/secret mnt/moved
          denied link mnt/pub/x mnt/y; denied perl -e 'rename "mnt/other", "mnt/pub/x" or die $!'
          reload
        done
        [[ -z $(getfattr -d -m - src/pub/x) ]]; grep -q '"/pub/x" has no stored label.*setfattr' stderr
        setfattr -n security.selinux -v system_u:object_r:secret_t:s0 mnt/pub/x
        cat mnt/pub/x; denied alice 'cat mnt/pub/x'; rm mnt/pub/x; [[ $(label mnt/secret/key) == secret_t ]]"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_file_whose_names_agree_is_served_while_they_do() {
    let site = Site::new();
    site.sh("mkdir src/a; echo text | tee src/a/{one,two} out; cp -al src/a src/b; ln out src/in");
    let _server = site.mount("--context 1001=user_u:user_r:user_t:s0");
    site.sh(r#"
        alice 'cat mnt/{a,b}/{one,two} mnt/in'; [[ -z $(getfattr -R -d -m - src) ]]
        mv src/b src/secret; denied alice 'cat mnt/a/one'; mv src/secret src/b
        mkdir src/secret; ln out src/secret/key; denied alice 'cat mnt/in'
        cp -al mnt/a mnt/secret/a; reload; alice 'cat mnt/b/one'; rm -r mnt/a"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_name_in_a_directory_that_the_server_cannot_list_may_call_for_any_label() {
    let site = Site::new();
    site.sh("mkdir src/secret; touch src/x; ln src/x src/secret/key; chmod 100 src/secret");
    let _server = site.serve(OWNERS_SERVER);
    site.sh(&format!("{INSIDE} inside 'denied cat x'"));
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn an_open_file_that_was_moved_in_source_does_not_escape_a_reload() {
    let site = Site::new();
    site.sh(r#"
        mkdir src/{secret,dir}; seq 9 | tee src/{hidden,renamed,gone,removed}
        echo '/.* system_u:object_r:data_t:s0' >contexts"#);
    let _server = site.mount("--file-contexts contexts --context user_u:user_r:user_t:s0");
    site.sh(r#"
        exec 3<mnt/hidden 4<mnt/renamed 5<mnt/gone 6<mnt/removed 7<mnt/dir
        mv src/hidden src/dir src/secret; mv src/renamed src/new; mv src/gone .; rm src/removed
        echo '/secret/.* system_u:object_r:secret_t:s0' >>contexts; reload
        take() { perl -e 'sysread STDIN, $_, 1 or die $!'; }
        denied take <&3; take <&4; denied take <&5; take <&6"#);
}

#[test]
#[ignore = "needs root, /dev/fuse and GNU tar"]
fn an_unprivileged_server_makes_files_that_their_owner_cannot_read() {
    let site = Site::new();
    site.sh("mkdir tree src/etc; ln -s /absolute ../up tree; tar cf links.tar tree");
    let _server = site.serve(OWNERS_SERVER);
    site.sh(&format!(
        r#"{INSIDE} inside 'tar xf ../links.tar; [[ $(readlink tree/* | xargs) == "/absolute ../up" ]]
          umask 777; echo text >etc/closed; touch etc/changed; mv etc/closed moved
          [[ $(stat -c %a moved) == 0 && $(label moved) == etc_t ]]'
        reload; sleep 0.05; setfattr -n user.lsm.label -v system_u:object_r:secret_t:s0 src/etc/changed
        inside 'denied stat etc/changed; chmod 600 moved; [[ $(<moved) == text ]]'
        [[ $(stored moved) == etc_t ]]"#
    ));
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_stored_label_that_the_server_cannot_read_is_not_replaced_by_the_paths() {
    let site = Site::new();
    site.sh(r#"
        install -d -m 711 -o 1001 src/plain; touch src/plain/file; cp -a src/plain src/labelled
        setfattr -n user.lsm.label -v system_u:object_r:secret_t:s0 src/labelled"#);
    let _server = site.serve(
        "unshare --map-root-user --mount ./lsm mount src mnt --context user_u:user_r:user_t:s0",
    );
    site.sh(r#"
        read_in() { nsenter --user --mount --preserve-credentials --target "$(cat server.pid)" cat "$SITE/mnt/$1/file"; }
        read_in plain; denied read_in labelled"#);
}

/// Another user's file, under a server that is not the machine's root. Scripts run as its client.
fn with_a_strangers_file(mode: u32, script: &str) {
    let site = Site::new();
    site.sh(&format!(
        "echo text >src/file; chown 1001 src/file; chmod {mode:o} src/file"
    ));
    std::fs::write(site.path("client"), script).unwrap();
    // The kernel lets nobody write to a file whose owner the mount's namespace lacks.
    let server = r#"
        is_apart() { ! [[ /proc/$$/ns/user -ef /proc/self/ns/user ]]; }
        (await is_apart; for map in uid_map gid_map; do echo 0 0 2000 >/proc/$$/$map; done) &
        exec unshare --user --mount bash -c 'await grep -q . /proc/self/gid_map
          exec setpriv --bounding-set=-dac_override,-dac_read_search ./lsm mount src mnt'"#;
    std::fs::write(site.path("server"), server).unwrap();
    let _server = site.serve("bash server");
    site.sh(r#"
        (await test -e wanted; timeout 60 bash -e wanted; rm wanted
         await test -e wanted; timeout 60 bash -e wanted; rm wanted) &>/dev/null &
        trap "kill $! 2>/dev/null || true" EXIT
        nsenter --user --mount --preserve-credentials --target "$(cat server.pid)" bash -euc '
          cd "$SITE"; as_root() { echo "$1" >next; mv next wanted; await test ! -e wanted; }; . ./client'"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn an_open_file_is_out_of_reach_for_as_long_as_its_label_is() {
    with_a_strangers_file(
        0o666,
        r#"
        exec 3<>mnt/file
        as_root 'setfattr -n user.lsm.label -v system_u:object_r:data_t:s0 src/file; chmod 600 src/file'
        denied stat mnt/file; denied head -c1 <&3; denied bash -c 'echo more >&3'
        as_root 'chmod 666 src/file'
        read -r line <&3; [[ $line == text ]]"#,
    );
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_label_that_could_not_be_read_back_is_not_stored() {
    with_a_strangers_file(
        0o622,
        r#"
        exec 3>>mnt/file
        denied mv mnt/file mnt/moved
        denied setfattr -n security.selinux -v system_u:object_r:etc_t:s0 mnt/file
        stat mnt/file; echo more >&3"#,
    );
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_file_made_without_a_name_keeps_its_label_and_can_be_given_one() {
    let site = Site::new();
    site.sh(r#"
        mount -t tmpfs none src; mkdir -m 777 src/{secret,other}
        setfattr -n trusted.lsm.label -v system_u:object_r:secret_t:s0 src/secret"#);
    let _server = site.mount("");
    let flags = libc::O_TMPFILE | libc::O_RDWR;
    site.sh(&format!(
        r#"
        perl -e '$^F = 9; sysopen my $file, "mnt/secret", {flags}, 0640 or die $!; syswrite $file, "text";
          exit !!system "bash", "-eu", "-c", shift, "/proc/self/fd/" . fileno $file' '
          [[ $(stat -Lc "%a %h %s" $0) == "640 0 4" && $(<$0) == text && -z $(ls -A src/secret) ]] || exit 1
          ln -L $0 mnt/other/file'
        [[ $(label mnt/other/file) == secret_t && $(stat -c %h mnt/other/file) == 1 ]]
        [[ $(<mnt/other/file) == text && -z $(ls -A mnt/secret) ]]"#
    ));
}
