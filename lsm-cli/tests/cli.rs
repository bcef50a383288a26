//! What every subcommand shares, and `lsm order`.

use std::process::{Command, Output};

fn lsm(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lsm"));
    command.args(args);
    command
}

fn run(args: &[&str]) -> (Option<i32>, String, String) {
    let Output {
        status,
        stdout,
        stderr,
    } = lsm(args).output().unwrap();
    (
        status.code(),
        String::from_utf8(stdout).unwrap(),
        String::from_utf8(stderr).unwrap(),
    )
}

#[test]
fn the_order_comes_first_however_the_list_is_typed() {
    for (list, order) in [
        ("selinux,bpf", "capability,selinux,bpf,audit"),
        (
            "audit,bpf,selinux,capability,bpf",
            "capability,bpf,selinux,audit",
        ),
        (" Capability, SELinux ,,bpf", "capability,selinux,bpf,audit"),
        ("lsm=capability,bpf\r\n", "capability,bpf,audit"),
        ("\"selinux,bpf\"", "capability,selinux,bpf,audit"),
        ("none", "capability,audit"),
    ] {
        let (status, out, _) = run(&["order", list]);
        assert_eq!(
            (status, out.lines().next()),
            (Some(0), Some(order)),
            "{list:?}"
        );
        for module in ["capability", "selinux", "bpf", "audit"] {
            assert!(
                out.contains(&format!("\n{module}: ")),
                "no reason for {module} in {out}"
            );
        }
    }
}

#[test]
fn a_bad_list_exits_1_and_says_why() {
    for (list, hint) in [
        ("selinx", "selinux"),
        ("“selinux”", "“"),
        (" , ", "none"),
        ("", "none"),
    ] {
        let (status, out, error) = run(&["order", list]);
        assert_eq!((status, out.as_str()), (Some(1), ""), "{list:?}");
        assert!(error.contains(hint), "{error}");
    }
}

#[test]
fn a_distributions_list_needs_lenient() {
    let list =
        "landlock,lockdown,yama,loadpin,safesetid,integrity,apparmor,selinux,smack,tomoyo,bpf,ipe";
    let (status, _, error) = run(&["order", list]);
    assert_eq!(status, Some(1));
    assert!(error.ends_with("add --lenient\n"), "{error}");
    assert!(!error.contains("crate"), "{error}");
    let (status, out, _) = run(&["order", list, "--lenient"]);
    assert_eq!(
        (status, out.lines().next()),
        (Some(0), Some("capability,selinux,bpf,audit"))
    );
    assert!(out.contains("\nlandlock: "), "{out}");
}

#[test]
fn bad_usage_exits_2() {
    for args in [
        &[][..],
        &["order"],
        &["frobnicate"],
        &["order", "bpf", "--strict"],
        #[cfg(feature = "mount")]
        &["mount", "."],
    ] {
        assert_eq!(run(args).0, Some(2), "{args:?}");
    }
}

#[test]
fn help_has_examples() {
    for command in [
        "",
        "order",
        #[cfg(feature = "mount")]
        "mount",
        "selinux decide",
        "selinux explain",
        "selinux label",
        "bpf header",
        "bpf check",
        "bpf run",
        "audit check",
        "audit replay",
    ] {
        let args: Vec<_> = command.split_whitespace().chain(["--help"]).collect();
        let (status, out, _) = run(&args);
        assert_eq!(status, Some(0));
        assert!(out.contains("Example"), "{out}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    for args in [["order", "bpf"], ["bpf", "header"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = lsm(&args).stdout(writer).output().unwrap();
        assert_eq!(
            (output.status.code(), &output.stderr[..]),
            (Some(0), &b""[..])
        );
    }
}
