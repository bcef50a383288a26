//! A server that is killed leaves nothing under a name without its label.

use std::collections::HashMap;

use rustix::process::Signal;

use crate::site::Site;

/// By its path the new entry would be `data_t`; from its directory it gets `secret_t`.
fn site_with_a_secret_directory() -> Site {
    let site = Site::new();
    site.sh(r#"
        mkdir src/dir; setfattr -n trusted.lsm.label -v system_u:object_r:secret_t:s0 src/dir
        echo '/.* system_u:object_r:data_t:s0' >contexts"#);
    site
}

const FLAGS: &str = "--file-contexts contexts";

/// Starts `command`, and stops the server just after the call that makes the inode. A tracer that
/// attaches now counts calls from there.
fn begin(command: &str) -> String {
    format!(
        r#"trace -P .new-entry-being-labelled-5d1e7a90 -e inject=all:delay_enter=120s
        {command} mnt/dir/new & client=$!; await held 1; cut -d' ' -f1 trace >thread
        kill -STOP "$(<server.pid)"; await grep -q 'stopped by' trace; untrace
        is_stopped() {{ ! grep -L '^State:.T' /proc/"$(<server.pid)"/task/*/status | grep -q .; }}
        await is_stopped
        resume() {{ kill -CONT "$(<server.pid)"; wait $client; }}"#
    )
}

/// The server's calls from there to its reply, each with its count.
fn steps(site: &Site, command: &str) -> Vec<(String, usize)> {
    let server = site.mount(FLAGS);
    let begin = begin(command);
    site.sh(&format!(
        "{begin}\ntrace; resume; untrace; rm -r mnt/dir/new"
    ));
    assert!(server.stop(Signal::TERM).success());

    let (trace, thread) = (site.read("trace"), site.read("thread"));
    let (mut counts, mut steps) = (HashMap::new(), Vec::new());
    for name in calls_of(&trace, &thread) {
        let count = counts.entry(name).and_modify(|n| *n += 1).or_insert(1);
        steps.push((name.to_owned(), *count));
        if name == "writev" {
            return steps;
        }
    }
    panic!("no reply: {trace}");
}

/// Leaves out those for memory and locks, which vary from run to run.
fn calls_of<'a>(trace: &'a str, thread: &str) -> Vec<&'a str> {
    let varying = ["brk", "futex", "madvise", "mmap", "mprotect", "munmap"];
    let lines = trace.lines().filter_map(|line| line.split_once(' '));
    lines
        .filter(|line| line.0 == thread.trim())
        .filter_map(|(_, call)| Some(call.trim_start().split_once('(')?.0))
        .filter(|name| !name.contains(' ') && !varying.contains(name))
        .collect()
}

fn kill_at_every_step(command: &str) {
    let site = site_with_a_secret_directory();
    let (begin, mut outcomes) = (begin(command), Vec::new());
    for (step, (call, count)) in steps(&site, command).into_iter().enumerate() {
        let server = site.mount(FLAGS);
        site.sh(&format!(
            "{begin}\ntrace -e inject={call}:signal=KILL:when={count}
            if resume; then exit 1; fi; wait $tracer || true; umount -l mnt"
        ));
        assert_eq!(server.wait().code(), None, "{call} {count}");
        let trace = site.read("trace");
        let made = calls_of(&trace, &site.read("thread"));
        assert_eq!(made[step..], [call], "{trace}");

        let server = site.mount(FLAGS);
        outcomes.push(site.sh(r#"
            left=$(ls -A src/dir)
            case $left in
              new) echo named; [[ $(label mnt/dir/new) == secret_t ]]; rm -r mnt/dir/new ;;
              *) getfattr -h -n trusted.lsm.label "src/dir/$left" &>/dev/null && echo labelled || echo bare
                 refused 'No such file' stat "mnt/dir/$left"; [[ -z $(ls -A mnt/dir) ]]
                 [[ $(ls -A src/dir) == "$left" ]]; touch mnt/dir/next; rm mnt/dir/next ;;
            esac
            [[ -z $(ls -A src/dir) ]]"#));
        assert!(server.stop(Signal::TERM).success());
    }
    outcomes.dedup();
    assert_eq!(outcomes.concat(), "bare\nlabelled\nnamed\n");
}

#[test]
#[ignore = "needs root, /dev/fuse and strace"]
fn a_kill_at_every_step_of_creating_a_file() {
    kill_at_every_step("touch");
}

#[test]
#[ignore = "needs root, /dev/fuse and strace"]
fn a_kill_at_every_step_of_making_a_directory() {
    kill_at_every_step("mkdir");
}

#[test]
#[ignore = "needs root, /dev/fuse and strace"]
fn a_kill_at_every_step_of_making_a_link() {
    kill_at_every_step("ln -s nowhere");
}

#[test]
#[ignore = "needs root, /dev/fuse and strace"]
fn a_kill_at_every_step_of_making_a_node() {
    kill_at_every_step("mkfifo");
}

#[test]
#[ignore = "needs root, /dev/fuse and strace"]
fn a_leftover_stands_in_nobodys_way() {
    let site = site_with_a_secret_directory();
    let server = site.mount(FLAGS);
    site.sh("trace -e inject=setxattr:signal=KILL; fails mkdir mnt/dir/new");
    server.wait();
    site.sh(r#"
        refused 'umount -l mnt' ./lsm mount src mnt; umount -l mnt
        for copy in removed replaced; do cp -a src/dir src/$copy; done; mkdir src/other; chmod 1777 src/dir"#);
    let _server = site.mount(FLAGS);
    site.sh(r#"
        left=$(ls -A src/dir)
        refused 'not permitted' touch "mnt/$left"; refused 'not permitted' mv mnt/other "mnt/$left"
        alice 'touch mnt/dir/new'; [[ $(ls -A src/dir) == new ]]
        rmdir mnt/removed; mv -T mnt/other mnt/replaced"#);
}

#[test]
#[ignore = "needs root, /dev/fuse and strace"]
fn a_kill_within_a_rename_changes_no_label() {
    let site = Site::new();
    site.sh("mkdir -p src/etc; touch src/etc/{shadow,passwd}");
    for call in ["setxattr:when=2", "renameat,renameat2"] {
        let server = site.mount("");
        site.sh(&format!(
            "trace -e inject={call}:signal=KILL; fails mv mnt/etc mnt/pub; umount -l mnt"
        ));
        assert_eq!(server.wait().code(), None, "{call}");
    }
    let _server = site.mount("");
    site.sh("mv mnt/etc mnt/pub; [[ $(label mnt/pub/shadow) == secret_t && $(label mnt/pub/passwd) == etc_t ]]");
}

#[test]
#[ignore = "needs root, /dev/fuse and chattr"]
fn a_file_in_an_append_only_directory_is_born_labelled() {
    let site = Site::new();
    site.sh(r#"
        mount -t tmpfs none src; mkdir -m 777 src/dir
        setfattr -n trusted.lsm.label -v system_u:object_r:secret_t:s0 src/dir; chattr +a src/dir"#);
    let _server = site.mount("");
    site.sh(r#"
        alice 'umask 277; echo text >mnt/dir/file'; refused 'not permitted' mkdir mnt/dir/sub
        [[ $(label mnt/dir/file) == secret_t && $(stat -c '%a %u %h' mnt/dir/file) == '400 1001 1' ]]
        [[ $(ls -A src/dir) == file && $(<mnt/dir/file) == text ]]"#);
}
