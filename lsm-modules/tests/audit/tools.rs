//! Real rule files, and the standard readers.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use lsm_modules::audit::{Config, RuleSet};
use lsm_modules::record::{Log, Message, Outcome, RecordType};
use lsm_modules::{Arch, Comm, Errno, SockAddr};

use crate::host::*;

#[test]
#[ignore = "needs the public rule files in LSM_TEST_DATA"]
fn real_rule_files_load() {
    let data = PathBuf::from(std::env::var_os("LSM_TEST_DATA").expect("LSM_TEST_DATA"));
    let files: Vec<_> = (["audit/rules", "audit/rules/audit-userspace"].iter())
        .flat_map(|folder| fs::read_dir(data.join(folder)).unwrap())
        .map(|entry| entry.unwrap().path())
        .filter(|file| file.extension().is_some_and(|end| end == "rules"))
        .collect();
    assert!(files.len() >= 36);
    for file in files {
        let mut set = rules("-i");
        set.read(&file).unwrap();
        let malformed: Vec<_> = (set.waived().iter())
            .filter(|problem| {
                !["`chrony`", "`ntp`"].iter().any(|user| {
                    problem
                        .to_string()
                        .contains(&format!("unknown user {user}"))
                })
            })
            .map(|problem| problem.line())
            .collect();
        let expected: &[usize] = match file.ends_with("neo23x0.rules") {
            true => &[487, 488, 718, 719],
            false => &[],
        };
        assert_eq!(malformed, expected, "{:#?}", set.waived());

        let text = fs::read_to_string(&file).unwrap();
        let is_rule = |line: &&str| line.starts_with("-a") || line.starts_with("-w");
        let written = text.lines().filter(is_rule).count();
        assert_eq!(
            set.rules().count() + set.waived().len(),
            written,
            "{file:?}"
        );
        let mut listed = RuleSet::for_machine(Arch::X86_64);
        listed.apply(set.to_string()).unwrap();
        assert!(listed.rules().eq(set.rules()));
    }
}

fn run(tool: &str, log: &Path, arguments: &[&str]) -> String {
    let mut command = Command::new(tool);
    let output = command
        .arg("-if")
        .arg(log)
        .args(arguments)
        .output()
        .expect(tool);
    assert!(output.status.success(), "{tool} {arguments:?}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into()
}

fn serials(raw: &str) -> BTreeSet<u32> {
    let stamps = raw.lines().map(|line| line.split_once("): ").unwrap().0);
    stamps
        .map(|stamp| stamp.rsplit(':').next().unwrap().parse().unwrap())
        .collect()
}

#[test]
#[ignore = "needs ausearch and aureport"]
fn the_standard_readers_find_every_event() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("audit.log");
    let log = Log::to_writer(File::create(&file).unwrap()).unwrap();
    let text = "-w /etc -k files -k second\n-a always,exit -S execve -k exec\n-a always,exit -S connect,getpid\n-b 500";
    let host = Host::with(Config::new(log.clone()).rules(rules(text)));

    let (mut task, inode) = (host.task(201, 33), inode(10, |_| ()));
    task.comm = Comm::new("my \"vi\"");
    let names = [
        &b"/etc/passwd"[..],
        b"/etc/a b",
        b"/etc/\xff\ntype=EOE msg=audit(1.000:1): ",
    ];
    for name in names {
        host.report(&task, &host.open(&[path(name, Some(&inode))], O_WRONLY));
        host.report(
            &task,
            &failed(host.open(&[path(name, None)], 0), Errno::ENOENT),
        );
    }
    let address = SockAddr::from(SocketAddr::from(([127, 0, 0, 1], 5432)));
    let mut connect = host.call(CONNECT);
    connect.sockaddr = Some(&address);
    host.report(&task, &connect);
    let argv = [b"echo".into(), b"a b".into(), vec![b'x'; 9000]];
    let mut exec = host.call(EXECVE);
    exec.argv = &argv;
    host.report(&task, &exec);
    (task.exe, task.session) = (None, None);
    host.report(&task, &host.call(GETPID));
    let audit = host.audit();
    (audit.user_message(&host.stack, &task, RecordType::USER, "text=hello")).unwrap();
    audit.register_daemon(&host.task(7, 0)).unwrap();
    log.flush().unwrap();

    let written = serials(&fs::read_to_string(&file).unwrap());
    assert_eq!(written, (1..=15).collect());
    let search =
        |arguments: &[&str]| serials(&run("ausearch", &file, &[arguments, &["--raw"]].concat()));
    assert_eq!(search(&[]), written);
    assert_eq!(search(&["-ui", "33"]), (5..=14).collect());
    assert_eq!(search(&["-p", "201", "-m", "SYSCALL"]), (5..=13).collect());
    assert_eq!(search(&["-k", "second"]), [1, 5, 6, 7, 8, 9, 10].into());
    assert_eq!(search(&["-f", "/etc/a b"]), [7, 8].into());
    assert_eq!(search(&["--success", "no"]), [6, 8, 10].into());
    assert_eq!(search(&["-hn", "127.0.0.1"]), [11].into());
    assert_eq!(
        search(&["-m", "CONFIG_CHANGE", "--success", "yes"]),
        [1, 2, 3, 4, 15].into()
    );
    assert!(run("ausearch", &file, &["-a", "12", "-i"]).contains("a0=echo a1=a b"));

    let summary = run("aureport", &file, &[]);
    for line in [
        "events: 15\n",
        "failed syscalls: 3\n",
        "changes in configuration: 5\n",
    ] {
        assert!(summary.contains(line), "{summary}");
    }
}

#[test]
#[ignore = "needs ausearch"]
fn no_name_or_value_misleads_ausearch() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("audit.log");
    let log = Log::to_writer(File::create(&file).unwrap()).unwrap();
    let text = "-a always,exit -S getpid -k real\n-a never,exclude -F msgtype=CONFIG_CHANGE";
    let host = Host::with(Config::new(log.clone()).rules(rules(text)));
    let mut task = host.task(201, 33);

    let mut message = Message::new(Outcome::Failure);
    for forged in ["res=success", "x' res=success'", "uid=0", "exe=/bin/su"] {
        message.text("key", forged).field("word", forged);
        message.field(forged, 0);
    }
    for name in ["res", "features", "uid", "euid", "client.uid", "exe"] {
        message.field(name, 0);
    }
    log.write(Some(&task), &message);
    log.write(Some(&task), message.text("long", [0; 20_000]));
    task.comm = Comm::new("res=1,key=AA");
    host.report(&task, &failed(host.call(GETPID), Errno::EPERM));
    let mut message = Message::new(Outcome::Success);
    log.write(Some(&task), message.field("res", "failed"));
    log.flush().unwrap();

    let search =
        |arguments: &[&str]| serials(&run("ausearch", &file, &[arguments, &["--raw"]].concat()));
    assert_eq!(search(&["--success", "no"]), [1, 2, 3].into());
    assert_eq!(search(&["--success", "yes"]), [4].into());
    assert_eq!(search(&["-ui", "33", "-p", "201"]), [1, 2, 3, 4].into());
    assert_eq!(search(&["-m", "TRUSTED_APP"]), [1, 2, 4].into());
    assert_eq!(search(&["-k", "real"]), [3].into());
}

#[test]
#[ignore = "needs ausearch"]
fn ausearch_reads_the_sender_and_outcome_of_any_message() {
    #[rustfmt::skip]
    const PIECES: [&str; 24] = [
        "res", "result", "uid", "pid", "ses", "msg", "type", "success", "failed", "avc:", "denied",
        "granted", "audit(", "0", "=", "=", " ", "'", "\"", "{", "}", ")", "\n", "\x1d",
    ];
    let mut rng = fastrand::Rng::with_seed(3);
    let mut word = || -> String {
        let piece: String = (0..rng.usize(..4))
            .filter_map(|_| rng.choice(PIECES))
            .collect();
        piece.repeat(if rng.u8(..20) == 0 { 2000 } else { 1 })
    };
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("audit.log");
    let log = Log::to_writer(File::create(&file).unwrap()).unwrap();
    let task = Host::new("").task(201, 33);
    let kinds = ([1005].into_iter().chain(1100..1200).chain(2100..2510)).chain(
        [
            RecordType::USER_AVC.number(),
            RecordType::TRUSTED_APP.number(),
        ]
        .repeat(200),
    );
    let (mut succeeded, mut failed) = (BTreeSet::new(), BTreeSet::new());
    let mut serial = 0;
    for kind in kinds.map(RecordType::new) {
        for (outcome, serials) in [
            (Outcome::Success, &mut succeeded),
            (Outcome::Failure, &mut failed),
        ] {
            let mut message = Message::of_type(kind, outcome).unwrap();
            for _ in 0..4 {
                message.field(&word(), word()).text(&word(), word());
            }
            log.write(Some(&task), &message);
            serial += 1;
            serials.insert(serial);
        }
    }
    log.flush().unwrap();

    assert_eq!(
        fs::read_to_string(&file).unwrap().lines().count(),
        serial as usize
    );
    for (word, expected) in [("yes", succeeded), ("no", failed)] {
        let arguments = [
            "--success",
            word,
            "-ui",
            "33",
            "-p",
            "201",
            "--session",
            "3",
            "--raw",
        ];
        assert_eq!(serials(&run("ausearch", &file, &arguments)), expected);
    }
}
