//! `lsm audit check` and `lsm audit replay`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The exit status, standard output and standard error of `lsm audit ARGUMENTS`, run in `folder`.
fn lsm(folder: &Path, arguments: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lsm"));
    let command = command
        .current_dir(folder)
        .arg("audit")
        .args(arguments.split(' '));
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

fn with_files(files: &[(&str, &str)], arguments: &str) -> (i32, String, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    lsm(folder.path(), arguments)
}

#[test]
fn check_lists_rules_and_warns() {
    let files = [("a", "-w /etc/ -k etc\r\n"), ("b", "\n-w /etc/passwd -p w")];
    let (status, out, err) = with_files(&files, "check a b");
    assert_eq!(
        (status, &*out),
        (0, "-w /etc -p rwxa -k etc\n-w /etc/passwd -p w\n")
    );
    assert_eq!(
        err,
        "warning: b:2: the rule can never match: it is shadowed by a:1\n"
    );
}

#[test]
fn check_fails_unless_the_error_is_waived() {
    for (first, expected, rules) in [("", 1, 0), ("-c", 1, 1), ("-i", 0, 1)] {
        let text = format!("{first}\n-w relative\n-w /a\n");
        let (status, out, err) = with_files(&[("a", &text)], "check a");
        assert_eq!((status, out.lines().count()), (expected, rules));
        assert!(
            err.contains("a:2: the path `relative` must start with /"),
            "{err}"
        );
    }
    let (status, _, err) = with_files(&[], "check missing");
    assert!(
        status == 1 && err.contains("missing: No such file"),
        "{err}"
    );
    assert_eq!(with_files(&[], "check").0, 2);
}

#[test]
fn closed_outputs_do_not_change_the_verdict() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("rules");
    for (first, expected) in [("-i", 0), ("-c", 1)] {
        fs::write(&file, format!("{first}\nbad\n-w /a\n-w /a/b\n")).unwrap();
        let closed = || std::io::pipe().unwrap().1;
        let mut command = Command::new(env!("CARGO_BIN_EXE_lsm"));
        command.args(["audit", "check"]).arg(&file);
        let status = command.stdout(closed()).stderr(closed()).status().unwrap();
        assert_eq!(status.code(), Some(expected));
    }
}

#[test]
fn replay_prints_serials_and_keys() {
    let log = "type=USER_LOGIN msg=audit(1.000:4): pid=1 uid=0 msg='res=success'
type=SYSCALL msg=audit(1.000:5): arch=c00000b7 syscall=172 success=yes exit=1 a0=0 a1=0 a2=0 a3=0 exe=\"/a\"
type=SYSCALL msg=audit(1.000:6): arch=c00000b7 syscall=160 success=yes exit=0 a0=0 a1=0 a2=0 a3=0 exe=\"/a\"
";
    let rules = "-a always,exit -F arch=b64 -S getpid -k a -k b\n-a always,exit -S uname";
    let damaged = format!("{log}oops\n");
    let files = [("rules", rules), ("log", log), ("damaged", &damaged)];
    let replay = |rest| with_files(&files, &format!("replay --arch aarch64 --rules {rest}"));
    assert_eq!(
        replay("rules log"),
        (0, "5\ta,b\n6\t-\n".into(), String::new())
    );
    assert_eq!(replay("rules --all log").1, "4\t-\n5\ta,b\n6\t-\n");
    let (status, out, err) = replay("rules damaged");
    assert_eq!((status, &*out), (1, "5\ta,b\n6\t-\n"));
    assert!(err.contains("damaged: line 4: "), "{err}");
    let (status, out, _) = replay("log log");
    assert_eq!((status, &*out), (1, ""));
}

#[test]
fn replay_knows_32_bit_arm_and_says_what_it_could_not_judge() {
    let log = "type=SYSCALL msg=audit(1.000:1): arch=40000028 syscall=11 success=yes exit=0 a0=0 a1=0 a2=0 a3=0 exe=\"/a\"
type=SYSCALL msg=audit(1.000:2): arch=c00000b7 syscall=35 success=yes exit=0 a0=4 a1=0 a2=0 a3=0 exe=\"/a\"
type=PATH msg=audit(1.000:2): item=0 name=\"f\" nametype=DELETE
";
    let rules = "-a always,exit -F arch=b32 -S execve -k run32\n-w /srv/data -p wa -k data";
    let files = [("rules", rules), ("log", log)];
    let (status, out, err) = with_files(&files, "replay --arch aarch64 --rules rules log");
    assert_eq!((status, &*out), (0, "1\trun32\n"));
    assert!(
        err.starts_with("warning: log: 1 event could not be judged"),
        "{err}"
    );
}

#[test]
#[ignore = "needs the cases in LSM_TEST_DATA"]
fn every_shared_case_matches() {
    let data =
        PathBuf::from(std::env::var_os("LSM_TEST_DATA").expect("LSM_TEST_DATA")).join("audit");
    let mut cases = 0;
    for entry in fs::read_dir(data.join("cases")).unwrap() {
        let file = entry.unwrap().path();
        let rules = match file
            .file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .strip_suffix(".expected")
        {
            None => continue,
            Some("stig") => "rules/audit-userspace/30-stig.rules".into(),
            Some(name) => format!("cases/{name}.rules"),
        };
        let outcome = lsm(
            &data,
            &format!("replay --arch x86_64 --rules {rules} events.log"),
        );
        assert_eq!(
            outcome,
            (0, fs::read_to_string(&file).unwrap(), String::new()),
            "{rules}"
        );
        cases += 1;
    }
    assert!(cases >= 7);
}
