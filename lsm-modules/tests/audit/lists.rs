//! Where a field means something else on one list, or in one kind of rule, than on another.
//!
//! The results are model-labelled from Linux 6.12's `auditfilter.c` and `auditsc.c`, and from
//! audit-userspace 4.2.

use std::sync::Arc;

use lsm_core::{Stack, module};
use lsm_modules::audit::{Audit, Config};
use lsm_modules::record::{Log, Message, Outcome, RecordType};
use lsm_modules::{
    Arch, Dev, Errno, Gid, Hooks, Inode, LabelOrder, LabelPart, Mode, Security, Stat, Syscall,
    Task, Uid,
};

use crate::host::*;

const RENAME: u32 = 82;

/// Whether a message survives, from user 5 in group 5 who is also in group 100.
fn keeps_message(text: &str) -> bool {
    let host = Host::new(text);
    let mut task = host.task(7, 5);
    task.cred.groups = vec![Gid(100)];
    (host
        .audit()
        .user_message(&host.stack, &task, RecordType::USER, "a"))
    .unwrap();
    !host.take().is_empty()
}

#[test]
fn the_exclude_and_user_lists_test_only_linux_s_fields() {
    for list in ["exclude", "user"] {
        for (fields, kept, kept_before_a_match) in [
            ("-F gid=5", false, false),
            ("-F gid=100", true, false),
            ("-F gid!=100", false, false),
            (
                "-F pid=7 -F uid=5 -F auid=1000 -F exe=/usr/bin/vi",
                false,
                false,
            ),
            ("", true, false),
            ("-F euid=5", true, true),
            ("-F sessionid=3", true, true),
            ("-F arch=b64", true, true),
            ("-F a0=0", true, true),
            ("-F exe=/usr/bin/vi -k key", true, true),
            ("-F uid=6 -F euid=5", true, false),
            ("-F euid=5 -F uid=6", true, true),
        ] {
            let rule = format!("-a never,{list} {fields}");
            assert_eq!(keeps_message(&rule), kept, "{rule}");
            let both = format!("{rule}\n-a never,{list} -F msgtype=USER");
            assert_eq!(keeps_message(&both), kept_before_a_match, "{both}");
        }
    }
}

#[test]
fn a_supplementary_group_excludes_no_call() {
    let host = Host::new("-a always,exclude -F gid=100\n-a always,exit -F gid=100 -k in");
    let mut task = host.task(7, 5);
    task.cred.groups = vec![Gid(100)];
    assert_eq!(host.key(&task, &host.call(GETPID)).unwrap(), "in");
}

#[test]
fn a_label_that_the_log_cannot_tell_drops_no_message() {
    let (log, records) = Log::to_consumer();
    let text = "-a always,user -F subj_type=crond_t\n-a never,user -F uid=5";
    let host = Host::with(Config::new(log.clone()).rules(rules(text)));
    while records.try_recv().is_some() {}
    log.write(Some(&host.task(7, 5)), &Message::new(Outcome::Success));
    assert!(records.try_recv().is_some());
}

#[test]
fn the_task_list_knows_no_call_parent_or_program() {
    for (field, exempt) in [
        ("uid=5", true),
        ("exe=/usr/bin/vi", false),
        ("exe!=/usr/bin/vi", true),
        ("ppid=0", false),
        ("arch=b64", false),
        ("a0=0", false),
        ("obj_uid!=1", false),
    ] {
        let host = Host::new(&format!("-a never,task -F {field}\n-a always,exit"));
        let key = host.key(&host.task(7, 5), &host.call(GETPID));
        assert_eq!(key.is_none(), exempt, "{field}");
    }
}

#[test]
fn one_test_is_enough_on_the_filesystem_list() {
    let host = Host::new("-a never,filesystem -F fstype=debugfs -F fstype=cgroup2\n-w /sys");
    for (magic, hidden) in [(0x6367_7270, true), (0xef53, false)] {
        let file = inode(1, |stat| stat.fs_magic = magic);
        let paths = [path("/sys/x", Some(&file))];
        let key = host.key(&host.task(7, 0), &host.open(&paths, 0));
        assert_eq!(key.is_none(), hidden);
    }
}

#[test]
fn perm_adds_its_calls_once_the_numbering_is_known() {
    let paths = [path("/f", None)];
    for (options, unlink_is_recorded) in [
        ("-F arch=b64 -S openat -F path=/f -F perm=w", true),
        ("-F arch=b64 -F perm=w -S openat", true),
        ("-S openat -F perm=w", true),
        ("-F perm=w -F arch=b64 -S openat", false),
        ("-F arch=b64 -S openat -p w", false),
        ("-F arch=b64 -S openat -F perm=r", false),
        ("-F perm=w -F perm=a", false),
        ("-F perm=a -p w", true),
    ] {
        let text = format!("-a always,exit {options}");
        for text in [rules(&text).to_string(), text] {
            let host = Host::new(&text);
            let mut call = host.open(&paths, 0);
            call.number = UNLINK;
            let key = host.key(&host.task(7, 0), &call);
            assert_eq!(key.is_some(), unlink_is_recorded, "{text}");
        }
    }

    // The class that auditctl adds has chmod but not chown32.
    let host = Host::new("-a never,exit -F arch=b32 -F perm=a\n-a always,exit");
    for (number, recorded) in [(15, false), (212, true), (10, true)] {
        let call = Syscall::new(&host.stack, Arch::X86, number, [0; 4], Ok(0));
        assert_eq!(host.key(&host.task(7, 0), &call).is_some(), recorded);
    }
}

#[test]
fn a_rule_about_one_file_tests_no_other() {
    let folder = inode(2, |stat| stat.mode = Mode(0o40_755));
    let file = inode(9, |stat| (stat.uid, stat.gid) = (Uid(5), Gid(42)));
    let paths = [path("/d", Some(&folder)), path("/d/f", Some(&file))];
    for (rule, matches) in [
        ("-a always,exit -F path=/d/f -F obj_uid=0", false),
        ("-a always,exit -F path=/d/f -F obj_uid=5", true),
        ("-a always,exit -F path=/d -F obj_type=shadow_t", false),
        ("-a always,exit -F inode=9 -F obj_uid=0", false),
        ("-a always,exit -F inode=9 -F obj_type=shadow_t", true),
        ("-w /d/f -F obj_uid=0", false),
        ("-w /d -F obj_uid=5", true),
        ("-a always,exit -F dir=/d/f -F obj_uid=0", true),
        ("-a always,exit -F path=/d/f -C uid=obj_uid", true),
        ("-a always,exit -F path=/d/f -F filetype=dir", true),
    ] {
        let host = Host::new(rule);
        let key = host.key(&host.task(7, 0), &host.open(&paths, 0));
        assert_eq!(key.is_some(), matches, "{rule}");
    }
}

#[test]
fn moving_a_watched_file_to_a_silenced_name_is_recorded() {
    for (silencer, names, recorded) in [
        ("-F path=/tmp/x", ["/etc/passwd", "/tmp/x"], true),
        ("-F path=/tmp/x", ["/tmp/x", "/etc/passwd"], false),
        ("-F dir=/tmp", ["/etc/passwd", "/tmp/x"], false),
        (
            "-F path=/tmp/x\n-a never,exit -S rename",
            ["/etc/passwd", "/tmp/x"],
            false,
        ),
    ] {
        let host = Host::new(&format!("-a never,exit {silencer}\n-w /etc/passwd -k id"));
        let paths = names.map(|name| path(name, None));
        let mut call = host.open(&paths, 0);
        call.number = RENAME;
        let key = host.key(&host.task(7, 0), &call);
        assert_eq!(key.as_deref(), recorded.then_some("id"), "{silencer}");
    }
}

#[test]
fn so_it_is_if_a_rule_between_the_two_tests_what_the_host_does_not_know() {
    let file = inode(1, |stat| stat.id = None);
    for (between, last, expected) in [
        ("devmajor=77", "-w /etc/passwd -k id", Some("id")),
        ("a2=77", "-w /etc/passwd -k id", Some("id")),
        ("a1=0", "-w /etc/passwd -k id", None),
        ("inode=77 -k number", "", Some("number")),
    ] {
        let text = format!("-a never,exit -F path=/tmp/x\n-a always,exit -F {between}\n{last}");
        let host = Host::new(&text);
        let paths = [path("/etc/passwd", Some(&file)), path("/tmp/x", None)];
        let mut call = host.open(&paths, 0);
        (call.number, call.args[1], call.unknown_bits[2]) = (RENAME, 0, u32::MAX);
        let key = host.key(&host.task(7, 0), &call);
        assert_eq!(key.as_deref(), expected, "{between}");
    }
}

#[test]
fn no_order_of_rules_lets_an_unknown_value_silence_a_call() {
    let (unknown, fifth) = (inode(1, |stat| stat.id = None), inode(5, |_| ()));
    let (a, b) = (path("/a", Some(&unknown)), path("/b", Some(&fifth)));
    let paths = [a, b, path("/c", None)];
    for text in [
        "-a never,exit -F inode=5\n-w /a -k id",
        "-a never,exit -F path=/c\n-a always,exit -F a2=77\n-w /b -k id
         -a always,exit -F a3=77\n-a never,exit -F path=/a",
    ] {
        let host = Host::new(text);
        let mut call = host.open(&paths, 0);
        (call.number, call.unknown_bits) = (RENAME, [u32::MAX; 4]);
        let key = host.key(&host.task(7, 0), &call);
        assert_eq!(key.as_deref(), Some("id"), "{text}");
    }
}

#[test]
fn a_never_rule_does_not_silence_its_inode_number_on_another_device() {
    let host = Host::new("-a never,exit -F inode=5 -F devminor=2\n-w /a -k id");
    let on_second = |stat: &mut Stat| stat.id.as_mut().unwrap().dev = Dev::new(8, 2);
    let (watched, silenced) = (inode(5, |_| ()), inode(5, on_second));
    let paths = [path("/a", Some(&watched)), path("/b", Some(&silenced))];
    let key = host.key(&host.task(7, 0), &host.open(&paths, 0));
    assert_eq!(key.as_deref(), Some("id"));
}

#[test]
fn failure_ranks_above_success() {
    for (test, expected) in [
        ("=7", [true, false]),
        (">1", [false, true]),
        ("<0", [true, false]),
        (">=1", [true, true]),
        (">0", [false, false]),
    ] {
        let host = Host::new(&format!("-a always,exit -F success{test}"));
        let calls = [host.call(GETPID), failed(host.call(GETPID), Errno::EPERM)];
        let matched = calls.map(|call| host.key(&host.task(7, 0), &call).is_some());
        assert_eq!(matched, expected, "{test}");
    }
}

#[test]
fn each_architecture_has_its_own_rules_and_classes() {
    let host = Host::new(
        "-a never,exit -F arch=arm -F perm=w -F uid=5\n-a always,exit -F arch=armv7l -F perm=wx -k arm
         -a always,exit -F arch!=b64 -F arch!=aarch64 -k narrow",
    );
    for (arch, number, uid, expected) in [
        (Arch::Arm, 11, 5, Some("arm")),
        (Arch::Arm, 10, 0, Some("arm")),
        (Arch::Arm, 10, 5, None),
        (Arch::X86, 10, 5, Some("narrow")),
        (Arch::X86_64, 10, 0, None),
        (Arch::Aarch64, 10, 0, None),
    ] {
        let call = Syscall::new(&host.stack, arch, number, [0; 4], Ok(0));
        assert_eq!(host.key(&host.task(7, uid), &call).as_deref(), expected);
    }
}

/// Has the type `real_t`, its alias `alias_t`, and `other_t`.
struct Policy;

#[module(name = "policy")]
impl Hooks for Policy {
    fn inode_getsecctx(&self, _: &Inode) -> Option<Arc<str>> {
        Some("u:r:real_t:s0".into())
    }

    fn audit_rule_match(&self, _: &str, part: LabelPart, name: &str) -> Option<LabelOrder> {
        Some(match (part, name) {
            (LabelPart::Type, "real_t" | "alias_t") => LabelOrder::Same,
            (LabelPart::Type, "other_t") => LabelOrder::Different,
            (LabelPart::Low, "secret") => LabelOrder::Below,
            _ => LabelOrder::Undefined,
        })
    }
}

#[test]
fn the_policy_says_what_a_label_s_name_means() {
    for (field, expected) in [
        ("obj_type=alias_t", true),
        ("obj_type!=alias_t", false),
        ("obj_type!=other_t", true),
        ("obj_type!=unknown_t", false),
        ("obj_lev_low<secret", true),
        ("obj_lev_low>=secret", false),
    ] {
        let set = rules(&format!("-a always,exit -F {field}"));
        let config = Config::new(Log::to_fn(|_| ())).rules(set);
        let builder = Stack::<Security>::builder().module_with(|cx| config.init(cx));
        let stack = builder.module(Policy).build().unwrap();
        let (task, file): (Task, _) = (Host::new("").task(7, 0), inode(1, |_| ()));
        let paths = [path("/f", Some(&file))];
        let mut call = Syscall::new(&stack, Arch::X86_64, OPENAT, [0; 4], Ok(0));
        call.paths = &paths;
        let audit = stack.module::<Audit>().unwrap();
        assert_eq!(audit.would_record(&task, &call), expected, "{field}");
    }
}
