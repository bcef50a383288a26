//! One client's slow or greedy requests hold up only what they must.
//!
//! `hold CALL` stops the server in a system call, so none of this rests on timing.

use rustix::process::Signal;

use crate::site::Site;

#[test]
#[ignore = "needs root, /dev/fuse and strace"]
fn a_users_endless_fsyncs_hold_up_no_other_user_no_reload_and_no_sigterm() {
    let site = Site::new();
    site.sh("chmod 777 src; mkdir src/dir; touch src/dir/{1..40}; echo text >src/file");
    let server = site.mount("");
    site.sh(r#"
        hold fsync
        for n in {1..40}; do alice "sync mnt/dir/$n" &>/dev/null & done
        await held 4
        bob 'cat mnt/file; echo new >mnt/new; mv mnt/new mnt/file'; mv mnt/dir mnt/moved; reload
        alice 'ls mnt/moved'
        (( $(grep -c 'fsync(' trace) <= 8 ))
        kill -TERM "$(<server.pid)"; await grep -q 'cut short' stderr; untrace"#);
    assert_eq!(server.wait().code(), Some(1));
}

#[test]
#[ignore = "needs root, /dev/fuse and strace"]
fn what_the_kernel_sends_unasked_for_one_user_holds_up_no_other_users_mapping() {
    let site = Site::new();
    site.sh(
        "cp /bin/echo src; touch src/{1..40}; for n in {1..40}; do echo text >src/page$n; done",
    );
    let _server = site.mount("");
    // Closes and reading ahead both wait behind her syncs, and the kernel counts them together.
    // Perl's own `open` would wait too, in an `ioctl`.
    site.sh(r#"
        export ADVISE='use POSIX (); for (1..40) { $file = POSIX::open "mnt/page$_" or die; syscall $ARGV[0], $file + 0, 0, 0, 3 }'
        fadvise=$(echo SYS_fadvise64 | cc -E -P -include sys/syscall.h - | tail -n 1)
        stall_alice
        alice 'for n in {1..40}; do : <mnt/1; done'; bob 'timeout -s KILL 30 mnt/echo'
        alice "perl -e \"\$ADVISE\" $fadvise; echo done" >advised & await test -s advised
        bob 'timeout -s KILL 30 mnt/echo'; untrace; wait"#);
}

#[test]
#[ignore = "needs root, /dev/fuse and strace"]
fn freeing_removed_files_holds_up_no_request() {
    let site = Site::new();
    site.sh("chmod 777 src; touch src/{1..20}; echo text >src/file; mkfifo -m 666 go");
    let _server = site.mount("");
    site.sh(r#"
        export PIN='$| = 1; for (1..20) { sysopen $held[$_], "mnt/$_", 010000000 and unlink "mnt/$_" or die $! }
          print "pinned\n"; open GO, "<go"; for (1..20) { close $held[$_]; select undef, undef, undef, 0.3 }'
        alice 'perl -e "$PIN"' >pinned & client=$!; await test -s pinned
        trace -e trace=close -e inject=close:delay_enter=120s $(printf -- "-P $PWD/src/%s " {1..20})
        : >go; wait $client; held 2; bob 'timeout -s KILL 30 cat mnt/file'"#);
}

#[test]
#[ignore = "needs root, /dev/fuse and strace"]
fn a_removal_or_rename_that_is_refused_does_not_wait_for_those_who_use_the_tree() {
    let site = Site::new();
    site.sh(r#"
        mkdir -p src/{closed,sticky,open}; chmod 1777 src/sticky; chmod 777 src/open
        for top in closed sticky open; do install -D -o 1001 /dev/null src/$top/dir/file; done
        setfattr -n trusted.lsm.label -v system_u:object_r:secret_t:s0 src/open/dir"#);
    let _server = site.mount("--context 1002=user_u:user_r:user_t:s0");
    // While it waited, so would every later request in the tree.
    site.sh(r#"
        hold fchmodat
        for top in closed sticky open; do alice "chmod 600 mnt/$top/dir/file" & done; await held 3
        export REMOVE='rmdir shift or die "refused: $!"' RENAME='rename $ARGV[0], "$ARGV[0]2" or die "refused: $!"'
        for top in closed sticky open; do for change in REMOVE RENAME; do
          bob "perl -e \"\$$change\" mnt/$top/dir" &>said & await grep -qE 'refused: (Permission|Operation)' said; rm said
        done; done
        untrace; wait"#);
}

#[test]
#[ignore = "needs root, /dev/fuse and strace"]
fn requests_that_waited_for_their_users_turn_are_served() {
    let site = Site::new();
    site.sh("chmod 777 src; mkdir -m 777 src/{1..30}");
    let _server = site.mount("");
    site.sh(r#"
        hold fsync
        for n in {1..30}; do alice "echo $n | dd of=mnt/$n/file conv=fsync status=none" & clients+=($!); done
        await held 4; untrace
        for client in "${clients[@]}"; do wait $client; done
        [[ $(cat src/{1..30}/file) == $(seq 30) ]]"#);
}

#[test]
#[ignore = "needs root, /dev/fuse and strace"]
fn a_tree_is_usable_while_it_is_labelled_for_a_rename() {
    let site = Site::new();
    site.sh("mkdir -p src/etc src/else; echo text | tee src/etc/{passwd,shadow} src/else/file");
    let _server = site.mount("");
    site.sh(r#"
        # The kernel locks the parent against names that it has yet to look up.
        test -e mnt/else; hold getdents64; mv mnt/etc mnt/pub & mover=$!; await held 1
        bob 'cat mnt/else/file mnt/etc/passwd'; mv mnt/etc/shadow mnt/etc/old; touch mnt/etc/new; reload
        untrace; wait $mover
        [[ $(label mnt/pub/old) == secret_t && $(label mnt/pub/passwd) == etc_t && $(label mnt/pub/new) == etc_t ]]"#);
}

#[test]
#[ignore = "needs root, /dev/fuse and strace"]
fn a_rename_is_checked_again_if_a_label_changed_while_its_tree_was_walked() {
    let site = Site::new();
    site.sh("install -d -o 1001 src/home src/home/dir; echo '/.* system_u:object_r:data_t:s0' >contexts");
    let _server = site.mount("--file-contexts contexts --context 1001=user_u:user_r:user_t:s0");
    site.sh(r#"
        alice 'mv mnt/home/dir mnt/home/once'
        hold getdents64; alice 'mv mnt/home/once mnt/home/twice' & mover=$!; await held 1
        setfattr -n security.selinux -v system_u:object_r:secret_t:s0 mnt/home/once
        untrace; if wait $mover; then exit 1; fi; [[ $(ls src/home) == once ]]"#);
}

#[test]
#[ignore = "needs root, /dev/fuse and strace"]
fn no_rename_relabel_or_reload_comes_between_a_check_and_its_action() {
    let site = Site::new();
    site.sh("mkdir -p src/top/dir src/else; touch src/top/dir/file src/else/file");
    let _server = site.mount("");
    site.sh(r#"
        ln mnt/top/dir/file mnt/link
        for change in reload 'setfattr -n security.selinux -v system_u:object_r:tmp_t:s0 mnt/top' 'mv mnt/top/dir mnt/top/moved'; do
          chmod 644 src/link; hold fchmodat
          chmod 600 mnt/top/dir/file & client=$!; await held 1
          bob 'cat mnt/else/file'
          ($change; stat -c %a src/link >seen) & changer=$!
          sleep 0.5; untrace; wait $client; wait $changer; [[ $(<seen) == 600 ]]
        done"#);
}

#[test]
#[ignore = "needs root, /dev/fuse, strace and chattr"]
fn a_rename_that_will_be_refused_changes_nothing_and_walks_nothing() {
    let site = Site::new();
    site.sh(r#"
        mount -t tmpfs none src; mkdir -p src/{roots,fixed,full,log/dir}/sub; touch src/file src/{roots,fixed}/sub/walked
        install -d -o 1001 src/own src/own/sub; mkdir src/empty; chattr +i src/fixed; chattr +a src/log"#);
    let _server = site.mount("");
    site.sh(r#"
        export RENAME='rename $ARGV[0], $ARGV[1] or die $!'
        describe() { find src -printf '%p %C@\n'; }; before=$(describe); trace -e trace=openat2,setxattr
        for names in 'roots moved' 'file moved' 'own empty'; do
          refused 'not permitted' alice "cd mnt; perl -e \"\$RENAME\" $names"
        done
        (cd mnt
          refused 'not empty' perl -e "$RENAME" roots full
          refused 'not permitted' perl -e "$RENAME" fixed moved
          refused 'not permitted' perl -e "$RENAME" log/dir moved)
        untrace; [[ $(describe) == "$before" ]]; grep -q roots trace; fails grep -E 'sub|setxattr' trace"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn one_user_cannot_take_all_the_descriptors() {
    let site = Site::new();
    site.sh("chmod 777 src; echo text >src/file");
    let server = site.serve("prlimit --nofile=1312 ./lsm mount src mnt --allow-other");
    // 512 are the server's and 100 root's. Alice gets half of the 700, and Bob half of the rest.
    site.sh(r#"
        export HOARD='$| = 1; while (open my $file, "<mnt/file") { push @held, $file } print 0 + @held, " $!\n"; <STDIN>'
        mkfifo done; exec 3<>done
        alice 'perl -e "$HOARD"' <done >alice 3>&- & await test -s alice
        bob 'perl -e "$HOARD"' <done >bob 3>&- & await test -s bob
        [[ $(<alice) == '350 Too many open files' && $(<bob) == '175 Too many open files' ]]
        refused 'Too many' alice ': >mnt/new'; [[ ! -e src/new ]]; cat mnt/file
        exec 3>&-; wait; await alice 'cat mnt/file'"#);
    assert!(server.stop(Signal::TERM).success());
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn clinging_to_files_that_others_remove_leaves_them_their_descriptors() {
    let site = Site::new();
    site.sh("chmod 777 src; echo text >src/file; touch src/{root,bob}{1..100}");
    let _server = site.serve("prlimit --nofile=128 ./lsm mount src mnt --allow-other");
    // The server hears of no open with `O_PATH`.
    site.sh(r#"
        export CLING='$| = 1; sysopen $held[@held], $_, 010000000 or die $! for @ARGV; print "held\n"; <STDIN>'
        mkfifo done; exec 3<>done
        alice 'perl -e "$CLING" mnt/{root,bob}{1..100}' <done >alice 3>&- & await test -s alice
        bob 'rm -f mnt/bob{1..100}; cat mnt/file'; rm mnt/root{1..100}; cat mnt/file
        exec 3>&-; wait"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_server_that_may_not_trace_others_keeps_no_callers_group() {
    let site = Site::new();
    site.sh("install -m 600 -o 1001 /dev/null src/file");
    let _server =
        site.serve("setpriv --bounding-set -sys_ptrace ./lsm mount src mnt --allow-other");
    // Under Alice's group it could not see root's user namespace, and so not its capabilities.
    site.sh(r#"
        for n in {1..30}; do alice ': <mnt/file'; setpriv --bounding-set -sys_ptrace cat mnt/file; done"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn concurrent_callers_keep_their_own_user_groups_and_umask() {
    let site = Site::new();
    site.sh("mkdir -m 777 src/{a,b}{1,2,3}; install -m 640 -g 2000 /dev/null src/group");
    let _server = site.mount("");
    site.sh(r#"
        for n in 1 2 3; do
          alice "umask 077; for i in {1..60}; do : >mnt/a$n/\$i; : <mnt/group; done" & clients+=($!)
          bob "umask 002; for i in {1..60}; do : >mnt/b$n/\$i; if true <mnt/group; then exit 1; fi; done 2>/dev/null" & clients+=($!)
        done
        for client in "${clients[@]}"; do wait $client; done
        [[ $(stat -c '%u:%g %a' src/a?/* | sort -u) == '1001:1001 600' ]]
        [[ $(stat -c '%u:%g %a' src/b?/* | sort -u) == '1002:1002 664' ]]"#);
}
