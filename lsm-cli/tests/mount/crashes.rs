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

/// The server's calls from the one that makes the inode to the reply, each with its count within
/// that request.
fn steps(site: &Site, command: &str) -> Vec<(String, usize)> {
    let server = site.mount(FLAGS);
    site.sh(&format!(
        "trace; {command} mnt/dir/new; untrace; rm -r mnt/dir/new"
    ));
    assert!(server.stop(Signal::TERM).success());

    let trace = site.read("trace");
    let lines = || trace.lines().filter_map(|line| line.split_once(' '));
    let makes = |call: &str| call.contains("\".new-entry");
    let (thread, _) = lines().find(|(_, call)| makes(call)).expect(&trace);
    let (mut counts, mut steps) = (HashMap::new(), Vec::new());
    for (_, call) in lines().filter(|line| line.0 == thread && !line.1.contains("resumed>")) {
        let name = call.trim_start().split('(').next().unwrap();
        let count = counts.entry(name).and_modify(|n| *n += 1).or_insert(1);
        if makes(call) || !steps.is_empty() {
            steps.push((name.to_owned(), *count));
        }
        match name {
            "writev" if steps.is_empty() => counts.clear(),
            "writev" => break,
            _ => {}
        }
    }
    steps
}

fn kill_at_every_step(command: &str) {
    let site = site_with_a_secret_directory();
    let mut outcomes = String::new();
    for (call, count) in steps(&site, command) {
        let server = site.mount(FLAGS);
        site.sh(&format!(
            "trace -e inject={call}:signal=KILL:when={count}; {command} mnt/dir/new || true; umount -l mnt"
        ));
        assert_eq!(server.wait().code(), None, "{call} {count}");

        let server = site.mount(FLAGS);
        outcomes += &site.sh(r#"
            left=$(ls -A src/dir)
            case $left in
              '') echo nothing ;;
              new) echo made; [[ $(label mnt/dir/new) == secret_t ]]; rm -r mnt/dir/new ;;
              *) echo leftover; refused 'No such file' stat "mnt/dir/$left"; [[ -z $(ls -A mnt/dir) ]] ;;
            esac
            [[ -z $(ls -A src/dir) ]]"#);
        assert!(server.stop(Signal::TERM).success());
    }
    for outcome in ["nothing", "leftover"] {
        assert!(outcomes.contains(outcome), "{outcomes}");
    }
    // The reply is not the first of its kind, so the state just before it is reached this way.
    let server = site.mount(FLAGS);
    site.sh(&format!("{command} mnt/dir/new"));
    server.stop(Signal::KILL);
    site.sh("umount -l mnt");
    let _server = site.mount(FLAGS);
    site.sh("[[ $(label mnt/dir/new) == secret_t ]]");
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
    site.sh("trace -e inject=setxattr:signal=KILL; ! mkdir mnt/dir/new");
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
            "trace -e inject={call}:signal=KILL; ! mv mnt/etc mnt/pub; umount -l mnt"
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
