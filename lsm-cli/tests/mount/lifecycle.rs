//! Starting, refusing to start, and stopping.

use std::fs;
use std::process::Command;

use rustix::process::Signal;

use crate::site::Site;

#[test]
fn bad_input_is_refused_before_anything_is_mounted() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("junk"), "junk\n").unwrap();
    for (args, status, cause) in [
        ("absent .", 1, "absent"),
        ("junk .", 1, "junk"),
        (". absent", 1, "absent"),
        (". junk", 1, "not a directory"),
        (". . --lsm selinx", 1, "did you mean `selinux`"),
        (". . --lsm bpf --permissive", 1, "selinux"),
        ("--permissive . . --lsm bpf", 1, "selinux"),
        (". . --permissive=bfp", 1, "bfp"),
        (". . --permissive=capability", 1, "capability"),
        (". . --lsm selinux --permissive=bpf", 1, "bpf"),
        (". . --bpf junk", 1, "junk"),
        (". . --bpf /dev/zero", 1, "limit"),
        (". . --audit-rules junk", 1, "junk"),
        (". . --audit-log absent/log", 1, "absent/log"),
        (". . --file-contexts junk", 1, "junk"),
        (". . --selinux-policy junk --context u:r:t", 1, "junk"),
        (". . --context no_u:no_r:no_t", 1, "no_u"),
        (". . --context 7=u:r:a --context 7=u:r:b", 1, "twice"),
        (". . --selinux-policy junk", 2, "--context"),
        (". . --context alice=u:r:t", 2, "number"),
    ] {
        let mut lsm = Command::new(env!("CARGO_BIN_EXE_lsm"));
        lsm.current_dir(&dir)
            .env_remove("LSM")
            .arg("mount")
            .args(args.split(' '));
        let output = lsm.output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{args}: {error}");
        assert!(error.contains(cause), "{args}: {error}");
        assert!(!error.contains("crate"), "{args}: {error}");
    }
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn the_list_comes_from_the_flag_or_else_the_variable() {
    let site = Site::new();
    for (command, has_labels) in [
        ("./lsm mount src mnt", true),
        ("env LSM=bpf ./lsm mount src mnt", false),
        ("env LSM=bpf ./lsm mount src mnt --lsm selinux", true),
    ] {
        let server = site.serve(command);
        assert!(server.report.contains("capability"), "{}", server.report);
        assert_eq!(
            site.sh("label mnt || true").ends_with("_t\n"),
            has_labels,
            "{command}"
        );
        assert!(server.stop(Signal::TERM).success());
    }
    site.sh("refused none env LSM= ./lsm mount src mnt");
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn the_mount_points_path_may_lead_through_itself() {
    let site = Site::new();
    site.sh(r#"
        mkdir mnt/below; echo text >src/file
        timeout -s KILL 90 ./lsm mount src mnt/below/.. >report & await grep -q serving report
        cat mnt/file; umount mnt; wait $!"#);
}

#[test]
#[ignore = "needs root, /dev/fuse and strace"]
fn calls_are_patched_on_a_kernel_that_refuses_forced_writes() {
    let site = Site::new();
    let server = site.serve(
        "strace -D -qq -o trace -e trace=pwrite64 -e inject=pwrite64:error=EIO ./lsm mount src mnt",
    );
    let report = &server.report;
    assert!(
        report.contains("\ncode writer: mremap\nback end: patched (direct calls)\n"),
        "{report}"
    );
    site.sh("ls mnt");
}

#[test]
#[ignore = "needs root, /dev/fuse and LSM_TEST_POLICIES"]
fn flags_that_leave_files_or_callers_without_a_label_get_a_warning() {
    let site = Site::new();
    site.sh("echo '/.* system_u:object_r:root_t:s0' >contexts; cp \"$LSM_TEST_POLICIES/default/policy.33\" .");
    for (flags, warnings) in [
        ("", &[][..]),
        ("--file-contexts contexts", &["root_t"]),
        (
            "--selinux-policy policy.33 --context 33=system_u:system_r:httpd_t:s0",
            &["no --file-contexts", "every other user"],
        ),
    ] {
        assert!(site.mount(flags).stop(Signal::TERM).success());
        let said = site.read("stderr");
        assert_eq!(said.lines().count(), warnings.len(), "{said}");
        assert!(
            warnings.iter().all(|warning| said.contains(warning)),
            "{said}"
        );
    }
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn stopping_unmounts_and_loses_no_record() {
    let site = Site::new();
    site.sh(
        "echo '-a always,exit -S mkdir,mkdirat -F dir=/made -k made' >audit.rules; mkdir src/made",
    );
    for signal in [Some(Signal::INT), Some(Signal::TERM), None] {
        let server = site.mount("--audit-rules audit.rules --audit-log audit.log");
        site.sh(
            r#"cd mnt/made; mkdir $(seq 49) "$(printf 'x\ntype=SYSCALL key="made"')"; rmdir ./*"#,
        );
        let status = match signal {
            Some(signal) => server.stop(signal),
            None => {
                site.sh("umount mnt");
                server.wait()
            }
        };
        assert!(status.success(), "{}", site.read("stderr"));
        site.sh("[[ -z $(ls mnt) ]]");
    }
    let log = site.read("audit.log");
    assert_eq!(
        log.lines()
            .filter(|line| line.starts_with("type=SYSCALL"))
            .count(),
        150
    );
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_mount_in_use_still_stops() {
    let site = Site::new();
    site.sh("echo text >src/file");
    let server = site.mount("");
    site.sh(r#"
        exec 3<mnt/file; kill -TERM "$(cat server.pid)"
        timeout 60 bash -c 'while stat -L /dev/fd/3; do sleep 0.1; done'
        refused 'not connected' cat <&3; [[ -z $(ls mnt) ]]"#);
    assert!(server.wait().success(), "{}", site.read("stderr"));
}
