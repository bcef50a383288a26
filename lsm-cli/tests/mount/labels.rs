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

#[test]
#[ignore = "needs root and /dev/fuse"]
fn an_unprivileged_server_keeps_labels_in_a_user_attribute() {
    let site = Site::new();
    let server = site.serve(
        "unshare --map-root-user --mount setpriv --bounding-set -dac_override,-dac_read_search \
         ./lsm mount src mnt",
    );
    site.sh(r#"
        inside() { nsenter --user --mount --preserve-credentials --target "$(cat server.pid)" bash -euc "cd '$SITE/mnt'; $1"; }
        inside '
          (umask 777; echo text >closed); ln -s closed link; mkdir dir; mv closed link dir; mv dir moved
          denied cat moved/closed; [[ $(stat -c %a moved/closed) == 0 ]]
          chmod 600 moved/closed; refused "not permitted" setfattr -n user.lsm.label -v x moved/closed'
        [[ $(getfattr --only-values -n user.lsm.label src/moved/closed | cut -d: -f3) == $(inside 'label moved/closed') ]]"#);
    assert!(server.stop(Signal::TERM).success());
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
