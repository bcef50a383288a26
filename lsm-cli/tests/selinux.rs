//! `lsm selinux`.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

const USER: &str = "user_u:user_r:user_t:s0";
const SECRET: &str = "system_u:object_r:secret_t:s0";

/// The exit status, standard output and standard error.
fn selinux(args: &[&str], input: &str) -> (i32, String, String) {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    file.rewind().unwrap();
    let mut lsm = Command::new(env!("CARGO_BIN_EXE_lsm"));
    let output = lsm.arg("selinux").args(args).stdin(file).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

#[test]
fn decide_prints_a_line_for_each_query() {
    let input = format!(
        "\u{feff}# comment\r\n\r\n {USER}  {SECRET}\tfile more\r\n{USER} x file\n{USER} {SECRET} x"
    );
    let expected = |allowed| {
        format!(
            "{USER}\t{SECRET}\tfile\t{allowed}\t-\taudit_access\n{USER}\tx\tfile\tinvalid\n{USER}\t{SECRET}\tx\tunknown-class\n"
        )
    };
    assert_eq!(
        selinux(&["decide"], &input),
        (0, expected("getattr"), String::new())
    );
    let (_, output, _) = selinux(&["decide", "--bool", "user_read_secrets=1"], &input);
    assert_eq!(output, expected("getattr,map,open,read"));
}

#[test]
fn explain_names_the_boolean() {
    let (status, output, _) = selinux(&["explain", USER, SECRET, "file", "read,getattr"], "");
    assert_eq!(status, 0);
    assert!(
        output.starts_with("read: denied\n") && output.contains("user_read_secrets=1"),
        "{output}"
    );
    assert!(
        output.ends_with("getattr: granted\n  rule: allow domain file_type:file getattr;\n"),
        "{output}"
    );
}

#[test]
fn label_honours_the_type_and_keeps_to_one_line() {
    let (_, output, _) = selinux(&["label", "/etc/shadow", "/secret/a\nb"], "");
    assert_eq!(
        output,
        format!("/etc/shadow\t{SECRET}\n\"/secret/a\\nb\"\t{SECRET}\n")
    );
    let (_, output, _) = selinux(&["label", "/etc/./shadow"], "");
    assert_eq!(output, format!("/etc/./shadow\t{SECRET}\n"));
    let (_, output, _) = selinux(&["label", "--type", "dir", "/etc/shadow"], "");
    assert_eq!(output, "/etc/shadow\tsystem_u:object_r:etc_t:s0\n");
}

#[test]
fn bad_input_is_status_1_and_bad_usage_2() {
    let text = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    for (args, input, expected, cause) in [
        (&["decide"][..], "\na b\n", 1, "line 2"),
        (&["decide"], "# a\ra b c\r", 1, "CR alone"),
        (&["decide"], &"x".repeat(100_000), 1, "longer than"),
        (
            &["decide", "--bool", "nope=1"],
            "",
            1,
            "no boolean \"nope\"",
        ),
        (&["decide", "--policy", text], "", 1, "checkpolicy"),
        (
            &["decide", "--policy", "/nonexistent"],
            "",
            1,
            "lsm: cannot read /nonexistent: No such",
        ),
        (
            &["explain", USER, "x", "file", "read"],
            "",
            1,
            "invalid context",
        ),
        (
            &["explain", USER, SECRET, "file", "fly"],
            "",
            1,
            "no permission \"fly\"",
        ),
        (&["label", "etc"], "", 1, "absolute"),
        (&["label", "/tmp/../etc/shadow"], "", 1, "`..`"),
        (
            &["label", "--file-contexts", text, "/"],
            "",
            1,
            "Cargo.toml:1",
        ),
        (&["decide", "--bool", "user_network=2"], "", 2, "NAME=0"),
        (&["label"], "", 2, "PATHS"),
    ] {
        let (status, _, error) = selinux(args, input);
        assert!(
            status == expected && error.contains(cause),
            "{args:?}: {status} {error}"
        );
    }
}

#[test]
#[ignore = "needs the test data and Debian's policies"]
fn decide_reproduces_the_answer_files() {
    let [data, policies] = ["LSM_TEST_DATA", "LSM_TEST_POLICIES"]
        .map(|name| PathBuf::from(std::env::var_os(name).expect(name)));
    for (file, flavour) in [
        ("default.tsv", "default"),
        ("edge.tsv", "default"),
        ("mls.tsv", "mls"),
    ] {
        let answers = std::fs::read_to_string(data.join("selinux").join(file)).unwrap();
        let policy = policies.join(flavour).join("policy.33");
        let (status, output, _) =
            selinux(&["decide", "--policy", policy.to_str().unwrap()], &answers);
        assert!(status == 0 && output == answers, "{file}");
    }
}

#[test]
#[ignore = "slow"]
fn label_answers_from_400_000_patterns_in_little_memory() {
    let lines = (0..400_000).map(|n| format!("/.*/a{n}(/.*)? u:r:t:s0\n"));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, String::from_iter(lines)).unwrap();
    let script = r#"ulimit -v 500000 && exec "$0" selinux label --file-contexts "$1" /x/a7/y /x/b"#;
    let mut sh = Command::new("sh");
    sh.args(["-c", script, env!("CARGO_BIN_EXE_lsm")]);
    let output = sh.arg(file.path()).output().unwrap();
    assert_eq!(
        output.stdout, b"/x/a7/y\tu:r:t:s0\n/x/b\t<<none>>\n",
        "{output:?}"
    );
}
