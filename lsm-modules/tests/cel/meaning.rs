//! What rules do to a call.

use lsm_core::Stack;
use lsm_modules::Errno;
use lsm_modules::cel::{Fault, Interface, Policy};

use crate::host::{Host, Http, Kv, ann, load, now, rule};

const DENIED: Result<(), Errno> = Err(Errno::EACCES);

#[test]
fn the_first_true_rule_denies_and_is_named() {
    let rules = [
        rule("big", "set", "deny", "size > 64"),
        rule("prod", "set", "deny", r#"key.startsWith("prod/")"#),
        rule("ops", "del", "deny", r#"!("ops" in client.groups)"#),
    ];
    let host = Host::new("cel", &rules);
    let hooks = host.stack.hooks();
    assert_eq!(hooks.set("a", 64), Ok(()));
    assert_eq!(hooks.set("prod/a", 65), DENIED);
    assert_eq!(hooks.set("prod/a", 1), DENIED);
    assert_eq!(hooks.del(&ann(), "a"), DENIED);
    assert_eq!(host.counts(), [(1, 0); 3]);
    let stops = host.stops.take();
    assert_eq!(stops.len(), 3);
    for (line, name) in stops.iter().zip(["big", "prod", "ops"]) {
        let is_named = line.starts_with("cel denied ") && line.ends_with(&format!(" by {name}"));
        assert!(is_named, "{line}");
    }
}

#[test]
fn async_hooks_and_fallible_queries_are_denied_too() {
    let rules = ["auth", "tier"].map(|hook| rule(hook, hook, "deny", r#"user == "eve""#));
    let host = Host::new("cel,native", &rules);
    let hooks = host.stack.hooks();
    assert_eq!(now(hooks.auth("eve", "")), DENIED);
    assert_eq!(now(hooks.auth("ann", "")), Ok(()));
    assert_eq!(hooks.tier("eve"), Err(Errno::EACCES));
    assert_eq!(hooks.tier("ann"), Ok(Some(3)));
}

#[test]
fn a_permissive_rule_is_reported_and_later_rules_and_modules_still_run() {
    let rules = [
        rule("trial", "set", "permissive", "size > 0"),
        rule("broken", "set", "permissive", "1 / (size - 1) > 9"),
        rule("big", "set", "deny", "size > 64"),
    ];
    let host = Host::new("cel,native", &rules);
    let hooks = host.stack.hooks();
    assert_eq!(hooks.set("a", 1), Ok(()));
    let stops = host.stops.take();
    assert_eq!(stops.len(), 2);
    for (line, name) in stops.iter().zip(["trial", "broken"]) {
        let is_named = line.starts_with("cel would deny set(") && line.ends_with(name);
        assert!(is_named, "{line}");
    }
    assert_eq!(hooks.set("a", 65), DENIED);
    assert_eq!(hooks.set("sys", 2), Err(Errno::EROFS));
    assert_eq!(host.counts(), [(3, 0), (0, 1), (1, 0)]);
}

#[test]
fn an_error_in_evaluation_denies_or_records_and_is_counted() {
    let rules = ["deny", "audit"].map(|action| rule(action, "set", action, "1 / size > 9"));
    let host = Host::new("cel", &rules);
    assert_eq!(host.stack.hooks().set("a", 1), Ok(()));
    assert_eq!(host.stack.hooks().set("a", 0), Err(Errno::EPERM));
    assert_eq!(host.counts(), [(0, 1); 2]);
    let fault = host.policy.rules()[0].last_error();
    assert_eq!(fault, Some(Fault::DivisionByZero));
    assert_eq!(
        host.records.take(),
        [
            r#"hook=set rule="audit" fault=DivisionByZero module=cel by="deny" key="a" size=0 res=failed"#
        ]
    );
}

#[test]
fn too_much_work_denies_unless_it_is_a_permissive_or_audit_rules() {
    let numbers = vec![1; 2000];
    let slow = "numbers.exists(a, numbers.exists(b, a != b))";
    let quick = rule("quick", "scan", "deny", "numbers.exists(a, a > 1)");
    for (action, verdict) in [
        ("deny", Err(Errno::EPERM)),
        ("permissive", Ok(())),
        ("audit", Ok(())),
    ] {
        let host = Host::new("cel", &[rule("slow", "scan", action, slow), quick.clone()]);
        assert_eq!(host.stack.hooks().scan(&numbers), verdict, "{action}");
        assert_eq!(host.counts(), [(0, 1), (0, 0)], "{action}");
    }
}

#[test]
fn an_audit_rule_has_the_outcome_wherever_the_module_stands() {
    let rules = [
        rule("big", "set", "deny", "size > 64"),
        rule("trial", "set", "permissive", "size == 2"),
        rule("watch", "set", "audit", "size > 0"),
        rule("logins", "auth", "audit", "true"),
    ];
    for order in ["cel,native", "native,cel"] {
        let host = Host::new(order, &rules);
        let hooks = host.stack.hooks();
        let calls = [("a", 0), ("a", 2), ("a", 65), ("sys", 1)];
        let verdicts = calls.map(|(key, size)| hooks.set(key, size));
        assert_eq!(verdicts, [Ok(()), Ok(()), DENIED, Err(Errno::EROFS)]);
        assert_eq!(now(hooks.auth("ann", "hunter2")), Ok(()));
        assert_eq!(now(hooks.auth("root", "hunter2")), Err(Errno::EROFS));
        assert_eq!(
            host.records.take(),
            [
                r#"hook=set rule="watch" key="a" size=2 res=success"#,
                r#"hook=set rule="watch" module=cel by="big" key="a" size=65 res=failed"#,
                r#"hook=set rule="watch" module=native key="sys" size=1 res=failed"#,
                r#"hook=auth rule="logins" user="ann" res=success"#,
                r#"hook=auth rule="logins" module=native user="root" res=failed"#,
            ],
            "{order}"
        );
    }
}

#[test]
fn any_hook_can_be_audited_and_no_argument_forges_a_field() {
    let rules =
        ["tier", "owner", "closed", "del"].map(|hook| rule("x res=0", hook, "audit", "true"));
    let records = rules.map(|rule| {
        let host = Host::new("native,cel", &[rule]);
        let hooks = host.stack.hooks();
        assert_eq!((hooks.tier("a"), hooks.owner("k")), (Ok(Some(3)), None));
        hooks.closed("r", 1, true);
        assert_eq!(hooks.del(&ann(), "k"), Ok(()));
        host.records.take().concat()
    });
    let name = "rule=78207265733D30";
    assert_eq!(
        records[..3],
        [
            format!(r#"hook=tier {name} user="a" res=success"#),
            format!(r#"hook=owner {name} key="k" res=success"#),
            format!(r#"hook=closed {name} rule_="r" module_=1 permissive_=true res=success"#),
        ]
    );
    assert!(records[3].contains(r#"client.user="ann""#) && !records[3].contains("hunter2"));
}

#[test]
fn rules_that_could_not_act_are_refused() {
    let audit = load(&[rule("watch", "set", "audit", "true")]);
    let error = Policy::new(audit, None).unwrap_err().to_string();
    assert!(error.starts_with("r.toml:1:1: an `audit` rule needs a log"));

    let policy = Policy::new(Interface::of::<Kv>().no_rules(), None).unwrap();
    let other = Stack::<Http>::builder().module_with(policy.module(|errno| errno));
    assert!(other.build().is_err());
}
