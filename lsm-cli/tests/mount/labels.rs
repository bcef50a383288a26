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
          rm file; umask 777; denied touch closed; denied mkdir shut'
        [[ $(stat -c '%a %z' src/fixed) == "$before" && $(ls -A src) == fixed ]]
        grep -q '"/file" must stay readable' stderr"#
    ));
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_file_with_several_names_keeps_the_first_ones_label_when_they_change() {
    let site = Site::new();
    for change in [
        "rm mnt/etc/shadow",
        "mv mnt/pub mnt/moved; mv mnt/moved mnt/pub",
    ] {
        site.sh("rm -rf src/*; mkdir src/{etc,pub}; touch src/etc/shadow; ln src/etc/shadow src/pub/page");
        let server = site.mount("");
        site.sh(&format!(
            "exec 3<mnt/etc/shadow; [[ $(label mnt/pub/page) == secret_t ]]; {change}
            reload; [[ $(label mnt/pub/page) == secret_t ]]"
        ));
        assert!(server.stop(Signal::TERM).success());
    }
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
