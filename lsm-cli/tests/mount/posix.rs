//! Corners where the mount must answer as a plain directory does.

use crate::site::Site;

/// Defines `listen PATH` and `connect PATH`, for Unix sockets.
const SOCKETS: &str = r#"
listen() { perl -MSocket -e 'socket S, AF_UNIX, SOCK_STREAM, 0; bind S, pack_sockaddr_un shift or die $!; listen S, 1; exit if !shift; accept C, S; print C "hello"' "$@"; }
connect() { perl -MSocket -e 'socket S, AF_UNIX, SOCK_STREAM, 0; connect S, pack_sockaddr_un shift or die $!; print <S>' "$1"; }
export -f listen connect
"#;

#[test]
#[ignore = "needs root and /dev/fuse"]
fn anothers_pipe_or_socket_can_be_managed_but_not_opened() {
    let site = Site::new();
    site.sh("install -d -m 777 -o 1001 src/dir");
    let _server = site.mount("");
    site.sh(&format!(
        r#"{SOCKETS} cd mnt/dir
        bob 'umask 077; mkfifo pipe; listen socket'
        denied alice ': <>pipe'; denied alice 'connect socket'
        denied alice 'perl -e "sysopen F, q(pipe), 010000000 or die \$!"'
        [[ $(alice 'stat -c "%F %u %a %i" pipe socket') == $(cd "$SITE/src/dir"; stat -c '%F %u %a %i' pipe socket) ]]
        refused 'not permitted' alice 'chown 1001 pipe'; chown 1003 pipe socket; ln pipe linked; touch -h pipe
        alice 'ls -l; mv pipe moved; mv socket pipe; [[ -p moved && -S pipe ]]'
        denied alice ': <>moved'; denied alice ': <>linked'
        alice 'rm -f moved pipe linked'; [[ -z $(ls -A) ]]"#
    ));
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_pipes_mode_binds_its_owner() {
    let site = Site::new();
    site.sh("chmod 777 src");
    let _server = site.mount("");
    site.sh("alice 'mkfifo -m 0 mnt/pipe; denied bash -c \": <>mnt/pipe\"; chmod 600 mnt/pipe; : <>mnt/pipe'");
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn what_an_owner_finds_of_a_closed_pipe_is_joined_to_nobody() {
    let site = Site::new();
    site.sh("mkfifo -m 0 src/pipe; chown 1001 src/pipe");
    let _server = site.mount("");
    // With `O_PATH`, and then again through `/proc`, which takes no lookup.
    site.sh(r#"
        export READ='use Fcntl; sysopen P, "mnt/pipe", 010000000 | O_NOFOLLOW or die $!;
          sysopen F, "/proc/self/fd/" . fileno P, O_RDONLY | O_NONBLOCK or die $!; sysread F, $_, 9; print'
        exec 3<>mnt/pipe; echo secret >&3
        alice 'perl -e "$READ"' >read; [[ ! -s read && $(perl -e "$READ") == secret ]]"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_module_that_forbids_opening_a_pipe_is_not_asked_about_other_calls() {
    let site = Site::new();
    site.sh(r#"
        mkdir -m 777 src/dir; mkfifo -m 666 src/dir/pipe
        setfattr -n trusted.lsm.label -v system_u:object_r:secret_t:s0 src/dir/pipe"#);
    let _server = site.mount("--context 1001=user_u:user_r:user_t:s0");
    site.sh(r#"
        alice 'stat mnt/dir/pipe'; [[ ! -s stderr ]]
        denied alice ': <>mnt/dir/pipe'; grep -q 'at inode_permission' stderr"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn pipes_and_sockets_join_clients_whoever_looks_at_them_meanwhile() {
    let site = Site::new();
    site.sh("chmod 777 src");
    let _server = site.mount("");
    site.sh(&format!(
        r#"{SOCKETS} cd mnt
        mkfifo -m 600 pipe; exec 3<>pipe; bob 'stat pipe'; mv pipe moved; echo hello >moved
        read -r -t 60 line <&3; [[ $line == hello ]]
        listen socket once & await test -S socket; chmod 777 socket; bob 'ls -l'
        await alice 'connect socket' >"$SITE/heard"; [[ $(<"$SITE/heard") == hello ]]"#
    ));
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn set_id_bits_go_when_a_plain_directory_drops_them() {
    let site = Site::new();
    site.sh("mkdir plain");
    let _server = site.mount("");
    let transcript = |dir: &str, backing: &str| {
        site.sh(&format!(
            r#"root() {{ bash -c "$1"; }}
            for user in alice bob root; do for change in 'perl -e "chown -1, -1, shift or die \$!"' 'echo x >>'; do
              install -m 6777 -o 1001 -g 1001 /dev/null {backing}/file
              $user "cd {dir}; $change file" 2>&1 || true; stat -c %a {dir}/file
            done; done"#
        ))
    };
    let plain = transcript("plain", "plain");
    assert!(plain.starts_with("777\n"), "{plain}");
    assert_eq!(transcript("mnt", "src"), plain);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_tree_deeper_than_path_max_can_be_used_moved_back_and_removed() {
    let site = Site::new();
    let _server = site.mount("");
    site.sh(r#"
        cd mnt; deep=$(printf '%0199d/' {1..11}); mkdir -p a/$deep b/$deep; echo text >b/$deep/file
        mv b a/$deep
        (cd -P a/$deep; [[ $(<b/$deep/file) == text ]]; mkdir b/$deep/new; mv b moved)
        mv a/$deep/moved b; [[ -d b/$deep/new ]]; mv b a/$deep; rm -r a; [[ -z $(ls -A ../src) ]]"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_file_can_be_linked_while_another_of_its_names_is_removed() {
    let site = Site::new();
    site.sh("mkdir src/{a,b,c}; touch src/file");
    let _server = site.mount("");
    site.sh(r#"
        cd mnt
        for dir in a b c; do
          perl -e 'for (1..1000) { link "file", $ARGV[0] and unlink $ARGV[0] or die $! }' $dir/name & clients+=($!)
        done
        for client in "${clients[@]}"; do wait $client; done; [[ $(stat -c %h file) == 1 ]]"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn credentials_are_read_anew_for_each_request() {
    let site = Site::new();
    site.sh("install -m 640 -o 1003 -g 2000 /dev/null src/file");
    let _server = site.mount("");
    let answers = site.sh(r#"
        perl -e '
          sub try { print open(F, "<mnt/file") ? "y" : "n" }
          try; $) = "1002 2000"; $> = 1002; try;
          $> = 0; $) = "1002 1002"; $> = 1002; try; $> = 0; try'"#);
    assert_eq!(answers, "yyny");
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn each_step_of_a_path_is_judged_by_the_owner_mode_and_groups_of_that_moment() {
    let site = Site::new();
    site.sh("install -d -m 700 -o 1002 -g 2000 src/dir; touch src/dir/file");
    let _server = site.mount("");
    let answers = site.sh(r#"
        perl -e '
          sub try { $) = "1002 $_[0]"; $> = 1002; print stat("mnt/dir/file") ? "y" : "n"; $> = 0 }
          try 1002;
          chmod 0677, "src/dir"; try 2000;
          chown 1003, 2000, "src/dir"; chmod 0710, "src/dir"; try 1002; try 2000; try 1002;
          chmod 0701, "src/dir"; try 1002; try 2000'"#);
    assert_eq!(answers, "ynnynyn");
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_process_inherits_nothing_from_an_earlier_one_of_its_number() {
    let site = Site::new();
    site.sh(r#"
        install -m 640 -g 2000 /dev/null src/file
        unshare --pid --fork --mount-proc bash -euc '
          ./lsm mount src mnt --allow-other >report 2>stderr & await grep -q serving report
          read_as() { echo 99 >/proc/sys/kernel/ns_last_pid; setpriv --reuid 1002 --regid 1002 "$1" cat mnt/file; }
          read_as --groups=2000; if read_as --clear-groups; then exit 1; fi; read_as --groups=2000
          grep -q "denied by.* pid=100 " stderr; kill $!; wait $!'"#);
}
