//! Unix permissions hold, and nothing leads out of SOURCE.

use crate::site::Site;

const FURNISH: &str = r#"
mkdir -m 700 private; mkdir -m 711 unlisted; mkdir -m 744 unsearchable; mkdir -m 1777 sticky; mkdir -m 777 open
mkdir -m 2775 team; mkdir open/fixed open/other; chmod 777 open/other
for file in private/f unlisted/f unsearchable/f sticky/f open/f mine group others not-group set-id acl; do echo text >$file; done
chown -R 1001:1001 .; chgrp 2000 team group; chown 0:2000 not-group
chmod 600 mine; chmod 660 group; chmod 606 not-group; chmod 6777 set-id; chmod 666 sticky/f
mkfifo -m 600 pipe; chown 1001 pipe
# The owner and Bob may read and write; the group, which seems to, may not.
chown 0:2000 acl
setfattr -n system.posix_acl_access -v 0x0200000001000600ffffffff02000600ea03000004000000ffffffff10000600ffffffff20000000ffffffff acl
"#;

/// Each runs as Bob, then as Alice, then as root.
const ATTEMPTS: &[&str] = &[
    "cat mine",
    "cat group",
    "cat not-group",
    "cat acl",
    "cat private/f",
    "cat unlisted/f",
    "cat unsearchable/f",
    "ls private",
    "ls unlisted",
    "ls unsearchable",
    "stat -c %a private/f",
    "cd private",
    "test -r mine",
    "test -w others",
    "test -x others",
    "./others",
    "echo more >>others",
    "truncate -s 2 others",
    "echo more >>set-id; stat -c %a set-id",
    "touch others",
    "touch sticky/f",
    "touch -d 2001-01-01 sticky/f",
    "chmod 664 others",
    "chgrp 2000 others",
    "chown 1002 others",
    "setfattr -n user.x -v 1 mine",
    "getfattr -n user.x mine",
    "setfattr -n trusted.x -v 1 sticky/f",
    "getfattr -m ^trusted -d sticky/f",
    "setfattr -n security.x -v 1 sticky/f",
    "ln mine open/link$UID",
    "touch new$UID",
    "mkdir team/dir$UID",
    "umask 077; touch team/file$UID",
    "ln -s x open/symlink$UID",
    "mknod open/null$UID c 1 3",
    "exec 3<>pipe",
    "mv open/fixed open/other/",
    "mv sticky/f sticky/g",
    "rm -f sticky/g",
    "rm -f open/f",
    "rmdir open/other",
];

#[test]
#[ignore = "needs root and /dev/fuse"]
fn every_user_gets_the_answers_of_a_plain_directory() {
    let site = Site::new();
    site.sh(&format!(
        "mkdir plain; for dir in plain src; do (cd $dir; {FURNISH}); done"
    ));
    let _server = site.mount("");
    let transcript = |dir: &str| {
        let mut script = format!("cd {dir}; root() {{ bash -c \"$1\"; }}\n");
        for attempt in ATTEMPTS {
            for user in ["bob", "alice", "root"] {
                script +=
                    &format!("echo '{user}: {attempt}'; {user} '{attempt}' 2>&1 || echo failed\n");
            }
        }
        site.sh(&(script + "find . -printf '%p %y %m %U:%G %n %s\\n' | sort"))
    };
    let (plain, served) = (transcript("plain"), transcript("mnt"));
    assert!(
        plain.contains(
            "bob: cat mine\ncat: mine: Permission denied\nfailed\nalice: cat mine\ntext\n"
        )
    );
    assert!(
        plain == served,
        "on a plain directory:\n{plain}\nthrough the mount:\n{served}"
    );
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn capabilities_count_and_user_0_does_not() {
    let site = Site::new();
    site.sh("install -m 600 -o 1001 <(echo text) src/mine");
    let _server = site.mount("");
    site.sh(r#"
        denied setpriv --bounding-set -all --inh-caps -all cat mnt/mine
        reader() { setpriv --reuid 1002 --regid 1002 --clear-groups --inh-caps +dac_read_search --ambient-caps +dac_read_search "$@"; }
        reader cat mnt/mine
        denied reader tee mnt/mine
        denied bob 'unshare --map-root-user cat mnt/mine'"#);
    assert!(
        site.read("stderr")
            .contains("denied by capability at capable: openat \"/mine\" uid=1002")
    );
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn what_one_user_has_read_is_not_cached_for_another() {
    let site = Site::new();
    site.sh(
        "install -d -m 700 src/private; echo text >src/private/file; ln -s file src/private/link",
    );
    let _server = site.mount("");
    site.sh(r#"
        exec 3<mnt/private/file 4<mnt/private
        for look in 'cat mnt/private/file' 'stat mnt/private/file' 'ls mnt/private' 'readlink -v mnt/private/link'; do
          $look; denied bob "$look"
        done
        denied bob 'stat mnt/private/absent'"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn only_the_mounting_user_gets_in_by_default() {
    let site = Site::new();
    let _server = site.serve("./lsm mount src mnt");
    site.sh("ls mnt; denied alice 'ls mnt'; refused 'needs root' alice './lsm mount src src --allow-other'");
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_directory_that_leaves_source_is_out_of_reach() {
    let site = Site::new();
    site.sh("mkdir -p src/dir/sub outside; echo secret >outside/secret; echo text >src/dir/file");
    let _server = site.mount("");
    site.sh(r#"
        cd mnt/dir; exec 3<.
        mv "$SITE/src/dir" "$SITE/outside/dir"
        ln -s ../outside "$SITE/src/dir"
        for attempt in 'cat file' 'cat secret' 'ls sub' 'touch planted' 'mkdir planted'; do refused Stale $attempt; done
        [[ $(find "$SITE/outside" -name planted) == '' ]]"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn the_server_never_follows_a_link() {
    let site = Site::new();
    site.sh("install -d -m 700 outside; echo secret >outside/secret; chmod 777 src");
    let _server = site.mount("");
    site.sh(r#"
        before=$(stat -c '%U %a %Y %h' outside/secret; getfattr -d -m - outside/secret)
        alice 'ln -s "$SITE/outside/secret" mnt/link; ln -s ../outside mnt/up; ln -s "$SITE/outside/new" mnt/new'
        denied alice 'cat mnt/link'; denied alice 'cat mnt/up/secret'; denied alice 'echo x >mnt/new'
        chown -h 1002 mnt/link; touch -h -d 2001-01-01 mnt/link; setfattr -h -n trusted.x -v 1 mnt/link
        ln -P mnt/link mnt/second; mv mnt/link mnt/moved; [[ -L src/second ]]
        [[ $before == $(stat -c '%U %a %Y %h' outside/secret; getfattr -d -m - outside/secret) ]]"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn the_mount_point_may_be_source_or_lie_inside_it() {
    let site = Site::new();
    site.sh("mkdir src/inner; echo text >src/file");
    let _inside = site.serve("./lsm mount src src/inner");
    site.sh("cat src/inner/file; refused cross-device stat src/inner/inner");
    let _over = site.serve("./lsm mount src src");
    site.sh(
        "[[ $(stat -f -c %T src) == fuse* ]]; cat src/file; touch src/new; chmod 750 src; ls src",
    );
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_caller_that_cannot_be_identified_is_refused() {
    let site = Site::new();
    site.sh("echo text >src/file; refused 'another PID namespace' unshare --pid --fork ./lsm mount src mnt");
    let _server = site.serve(
        "unshare --pid --fork --kill-child sh -c \
         'mount -t proc proc /proc; exec ./lsm mount src mnt --allow-other'",
    );
    site.sh("denied stat mnt; denied cat mnt/file");
    assert!(site.read("stderr").contains("/proc does not show"));
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_caller_whose_groups_are_unknown_is_refused() {
    let site = Site::new();
    site.sh("mkdir empty; chown 1002 src; mkfifo src/pipe; chown 1002 src/pipe; install -d -m 705 -g 2000 src/dir; touch src/dir/file");
    let _server = site.mount("");
    site.sh(r#"
        bob 'stat mnt/dir/file mnt/pipe'
        hidden() (mount --bind empty /proc/$BASHPID; exec setpriv --reuid 1002 --regid 1002 --groups 2000 stat "$1")
        denied hidden mnt/dir; denied hidden mnt/dir/file; denied hidden mnt/pipe"#);
    assert!(site.read("stderr").contains("/proc does not show"));
}
