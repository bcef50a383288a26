//! Changing the module while it runs.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use lsm_core::Stack;
use lsm_modules::audit::{Config, Error};
use lsm_modules::record::{Log, RecordType};
use lsm_modules::{Errno, Pid, Security};

use crate::host::*;

#[test]
fn changes_take_effect_and_are_logged() {
    let host = Host::new("");
    let (audit, admin) = (host.audit(), host.task(7, 0));
    assert_eq!(host.key_of_open("/a", 0), None);
    audit.apply(Some(&admin), "-w /a -k a\n-b 9").unwrap();
    assert_eq!(
        host.lines(),
        [
            "CONFIG_CHANGE auid=1000 ses=3 op=add_rule key=\"a\" list=4 res=1",
            "CONFIG_CHANGE op=set audit_backlog_limit=9 old=8192 auid=1000 ses=3 res=1",
        ]
    );
    assert_eq!(audit.rules().to_string(), "-b 9\n-w /a -p rwxa -k a\n");
    assert_eq!(host.key_of_open("/a", 0).unwrap(), "a");
    audit.apply(None, "-e 0").unwrap();
    assert_eq!(host.key_of_open("/a", 0), None);
    audit.apply(None, "-e 1").unwrap();
    assert_eq!(host.key_of_open("/a", 0).unwrap(), "a");
    audit.apply(None, "-W /a -k a").unwrap();
    assert!(host.lines()[0].contains("op=remove_rule key=\"a\""));
    assert_eq!(host.key_of_open("/a", 0), None);
}

#[test]
fn a_failed_change_changes_nothing() {
    let host = Host::new("-i\n-w /a -k a");
    let audit = host.audit();
    assert!(matches!(audit.apply(None, "-D\nbad"), Err(Error::Rules(_))));
    assert!(matches!(
        audit.apply(None, "-D\n-f 2"),
        Err(Error::NoPanicHandler)
    ));
    assert_eq!(host.key_of_open("/a", 0).unwrap(), "a");
    assert_eq!(audit.apply(None, "-i\nbad").unwrap().len(), 1);
}

#[test]
fn a_locked_configuration_refuses_and_logs_changes() {
    let host = Host::new("-w /a -k a\n-e 2");
    let audit = host.audit();
    assert!(matches!(audit.apply(None, "-D"), Err(Error::Locked)));
    assert_eq!(
        host.lines(),
        ["CONFIG_CHANGE auid=4294967295 ses=4294967295 op=remove_rule key=\"a\" list=4 res=0"]
    );
    for text in ["-e 0", "-e 1", "-i\n-b 1", "bad"] {
        assert!(matches!(audit.apply(None, text), Err(Error::Locked)));
        assert!(host.lines()[0].ends_with("res=0"));
    }
    assert!(matches!(audit.replace(None, rules("")), Err(Error::Locked)));
    assert_eq!(host.key_of_open("/a", 0).unwrap(), "a");
}

#[test]
fn no_call_falls_between_two_rule_sets() {
    let sets = ["-w /a -k x", "-a always,exit -S openat -k x"].map(rules);
    let host = Host::new("-w /a -k x");
    let (paths, done) = ([path("/a", None)], AtomicBool::new(false));
    thread::scope(|scope| {
        let caller = scope.spawn(|| {
            let (task, mut calls) = (host.task(7, 0), 0);
            while calls == 0 || !done.load(Relaxed) {
                host.report(&task, &host.open(&paths, 0));
                calls += 1;
            }
            calls
        });
        for set in sets.iter().cycle().take(60) {
            host.audit().replace(None, set.clone()).unwrap();
        }
        done.store(true, Relaxed);
        let calls: usize = caller.join().unwrap();
        let records = host.take();
        assert_eq!(
            records
                .iter()
                .filter(|r| r.kind() == RecordType::SYSCALL)
                .count(),
            calls
        );
    });
}

#[test]
fn one_daemon_registers_and_is_exempt() {
    let host = Host::new("-a always,exit");
    let (audit, daemon, other) = (host.audit(), host.task(7, 0), host.task(8, 0));
    let recorded = |task| host.key(task, &host.call(GETPID)).is_some();
    let unknown = host.task(0, 0);
    assert!(recorded(&unknown));
    assert_eq!(audit.register_daemon(&unknown), Err(Errno::EINVAL));
    assert_eq!(audit.unregister_daemon(&daemon), Err(Errno::EACCES));
    host.take();

    assert_eq!(audit.register_daemon(&daemon), Ok(()));
    assert_eq!(
        host.lines(),
        ["CONFIG_CHANGE op=set audit_pid=7 old=0 auid=1000 ses=3 res=1"]
    );
    assert_eq!(audit.register_daemon(&other), Err(Errno::EEXIST));
    assert_eq!(audit.unregister_daemon(&other), Err(Errno::EACCES));
    assert_eq!(audit.daemon(), Some(Pid(7)));
    let mut its_thread = host.task(9, 0);
    its_thread.tgid = Pid(7);
    assert!(!recorded(&daemon) && !recorded(&its_thread) && recorded(&other));

    assert_eq!(audit.unregister_daemon(&daemon), Ok(()));
    assert!(recorded(&daemon));
    assert_eq!(audit.register_daemon(&other), Ok(()));
}

#[test]
fn audit_runs_last() {
    let host = Host::new("");
    assert_eq!(
        host.stack.report().order().collect::<Vec<_>>(),
        ["labeller", "audit"]
    );
}

#[test]
fn a_log_has_one_audit_module_at_a_time() {
    let log = Log::to_fn(|_| ());
    let build = || {
        let config = Config::new(log.clone());
        Stack::<Security>::builder()
            .module_with(|cx| config.init(cx))
            .build()
    };
    let first = build().unwrap();
    assert!(build().is_err());
    drop(first);
    assert!(build().is_ok());
}

#[test]
fn a_change_cannot_hide_itself() {
    let host = Host::new("-w /a -k a");
    let audit = host.audit();
    let hidden = "-D\n--loginuid-immutable\n-a never,exclude -F msgtype=CONFIG_CHANGE";
    audit.apply(None, hidden).unwrap();
    let lines = host.lines();
    assert_eq!(lines.len(), 3);
    assert!(lines[0].contains("op=remove_rule key=\"a\""));
    assert!(lines[2].contains("op=set loginuid_immutable=1 old=0"));
    audit.apply(None, "-w /b").unwrap();
    assert!(host.lines().is_empty());
}
