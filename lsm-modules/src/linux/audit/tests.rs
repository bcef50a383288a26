//! What only the crate can see: the hook's switch, and how another module's records meet a call's.

use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;
use std::{iter, thread};

use lsm_core::{Blobs, Stack};

use super::{Audit, Config, RuleSet};
use crate::base::rcu::Rcu;
use crate::record::{Body, Log, Patience, RecordType, SenderLabel};
use crate::{
    Arch, Cred, Dev, Errno, FileId, Gid, Inode, LabelOrder, LabelPart, Mode, PathRole, Pid,
    Security, Stat, Syscall, Task, TouchedPath, Uid,
};

fn deny(log: &Log, task: &Task) {
    let mut body = Body::new();
    body.text("avc:  denied")
        .field("scontext", "u:r:httpd_t:s0");
    let patience = Patience::AsRulesSay;
    log.submit(Some(task), RecordType::AVC, body, Some(&Httpd), patience);
}

struct Httpd;

impl SenderLabel for Httpd {
    fn context(&self) -> Option<Arc<str>> {
        Some("u:r:httpd_t:s0".into())
    }

    fn compare(&self, _: &str, part: LabelPart, name: &str) -> LabelOrder {
        match (part, name) {
            (LabelPart::Type, "httpd_t") => LabelOrder::Same,
            _ => LabelOrder::Different,
        }
    }
}

fn task() -> Task {
    Task::new(Pid(7), Cred::root(), Blobs::empty())
}

/// The records, as `TYPE:EVENT`, of a call with two denials and then of a call with none.
fn denied_call(rules: &str, prepare: impl FnOnce(&Audit)) -> String {
    let (log, consumer) = Log::to_consumer();
    let config = Config::new(log.clone()).rules(RuleSet::parse(rules).unwrap());
    let builder = Stack::<Security>::builder().module_with(|cx| config.init(cx));
    let (stack, task) = (builder.build().unwrap(), task());
    prepare(stack.module().unwrap());
    let drain = || iter::from_fn(|| consumer.try_recv()).collect::<Vec<_>>();
    let before = drain().len() as u32;

    deny(&log, &task);
    deny(&log, &task);
    let mut records = drain();
    for _ in 0..2 {
        let call = Syscall::new(&stack, Arch::X86_64, 39, [0; 4], Err(Errno::EACCES));
        stack.hooks().syscall_exit(&task, &call);
    }
    let later = drain();
    assert!(later.iter().all(|record| record.kind() != RecordType::AVC));
    records.extend(later);
    for pair in records
        .windows(2)
        .filter(|pair| pair[0].serial() == pair[1].serial())
    {
        assert_eq!(pair[0].time(), pair[1].time());
    }
    let shown = records
        .iter()
        .map(|r| format!("{}:{}", r.kind(), r.serial() - before));
    shown.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_denial_is_sent_at_once_and_its_call_joins_it() {
    for (rules, expected) in [
        ("-w /other", "AVC:1 AVC:1 SYSCALL:1 EOE:1"),
        (
            "-a always,exit",
            "AVC:1 AVC:1 SYSCALL:1 EOE:1 SYSCALL:2 EOE:2",
        ),
        ("-a never,exit", "AVC:1 AVC:1"),
        ("-a never,task", "AVC:1 AVC:1"),
        ("", "AVC:1 AVC:2"),
        ("-a always,exit\n-e 0", "AVC:1 AVC:2"),
        ("-w /other\n-a never,exclude -F subj_type=httpd_t", ""),
    ] {
        assert_eq!(denied_call(rules, |_| ()), expected, "{rules}");
    }
}

#[test]
fn the_daemon_s_denials_stand_alone_and_pass_the_limits() {
    let register = |audit: &Audit| audit.register_daemon(&task()).unwrap();
    assert_eq!(
        denied_call("-a always,exit\n-b 1\n-r 1", register),
        "AVC:1 AVC:2"
    );
}

#[test]
fn a_log_needs_no_audit_module() {
    let ((log, consumer), task) = (Log::to_consumer(), task());
    deny(&log, &task);
    let line = consumer.try_recv().unwrap().to_string();
    assert!(line.starts_with("type=AVC msg=audit("));
    assert!(line.ends_with(":1): avc:  denied scontext=u:r:httpd_t:s0"));
    assert!(!task.event.is_open());
}

#[test]
fn the_hook_is_on_only_while_there_are_rules_for_calls() {
    denied_call("", |audit| {
        assert!(!audit.switch.is_on());
        for (change, on) in [
            ("-a never,exclude -F msgtype=CWD", false),
            ("-w /a", true),
            ("-e 0", false),
            ("-e 1", true),
            ("-D", false),
        ] {
            audit.apply(None, change).unwrap();
            assert_eq!(audit.switch.is_on(), on, "{change}");
        }
    });
}

#[test]
fn a_call_that_ends_long_after_its_denial_is_still_recorded() {
    let ((log, consumer), task) = (Log::to_consumer(), task());
    let config = Config::new(log.clone()).rules(RuleSet::parse("-w /other").unwrap());
    let builder = Stack::<Security>::builder().module_with(|cx| config.init(cx));
    let stack = builder.build().unwrap();
    deny(&log, &task);
    task.event.expire();
    let call = Syscall::new(&stack, Arch::X86_64, 39, [0; 4], Err(Errno::EACCES));
    stack.hooks().syscall_exit(&task, &call);
    let records = iter::from_fn(|| consumer.try_recv());
    let shown = Vec::from_iter(records.map(|r| format!("{}:{}", r.kind(), r.serial())));
    assert_eq!(shown, ["CONFIG_CHANGE:1", "AVC:2", "SYSCALL:3", "EOE:3"]);
}

#[test]
fn a_retired_value_s_destructor_may_call_the_module() {
    static STACK: OnceLock<Stack<Security>> = OnceLock::new();
    fn audit() -> &'static Audit {
        STACK.get().unwrap().module().unwrap()
    }

    struct ListsRules(mpsc::Sender<usize>);

    impl Drop for ListsRules {
        fn drop(&mut self) {
            self.0.send(audit().rules().rules().count()).unwrap();
        }
    }

    // Another module retires a value during a read that is made under the lock.
    let (listed, lists) = mpsc::channel();
    let cell = Rcu::new(ListsRules(listed.clone()));
    let config = Config::new(Log::to_fn(|_| ())).locate_with(move |_| {
        let _reading = cell.read();
        cell.replace(ListsRules(listed.clone()));
        None
    });
    let builder = Stack::<Security>::builder().module_with(|cx| config.init(cx));
    let stack = STACK.get_or_init(|| builder.build().unwrap());
    thread::spawn(|| {
        audit().apply(None, "-w /a").unwrap();
        // The watched path turns out to name a file, so it is looked up again.
        let mut stat = Stat::new(Mode(0o100_644), Uid(0), Gid(0));
        let dev = Dev::new(8, 1);
        stat.id = Some(FileId { dev, ino: 2 });
        let inode = Inode::new(&stat, Blobs::empty());
        let paths = [TouchedPath::new(b"/a", Some(&inode), PathRole::Normal)];
        let mut call = Syscall::new(stack, Arch::X86_64, 257, [0; 4], Ok(3));
        call.paths = &paths;
        stack.hooks().syscall_exit(&task(), &call);
    });
    for _ in 0..2 {
        assert_eq!(lists.recv_timeout(Duration::from_secs(30)), Ok(1));
    }
}
