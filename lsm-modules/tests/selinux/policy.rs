//! The engine, on the features that Debian's policy lacks.

use crate::features;
use crate::tools::checkpolicy;
use lsm_modules::Protocol;
use lsm_modules::selinux::{Error, Policy};

const ADMIN: &str = "admin_u:admin_r:admin_t:s0-s2:c0.c4";
const APP: &str = "app_u:app_r:app_t:s0";

fn object(ty: &str) -> String {
    format!("app_u:object_r:{ty}:s0")
}

pub fn explain(
    policy: &Policy,
    source: &str,
    target: &str,
    class: &str,
    permission: &str,
) -> String {
    let [source, target] = [source, target].map(|text| policy.context(text).unwrap());
    policy
        .explain(&source, &target, &policy.class(class).unwrap(), permission)
        .unwrap()
        .to_string()
}

fn transition(
    policy: &Policy,
    source: &str,
    target: &str,
    class: &str,
    name: &str,
) -> Result<String, Error> {
    let [source, target] = [source, target].map(|text| policy.context(text).unwrap());
    let name = (!name.is_empty()).then_some(name.as_bytes());
    policy
        .transition(&source, &target, &policy.class(class)?, name)
        .map(|new| new.to_string())
}

#[test]
fn contexts_print_in_canonical_form() {
    let policy = features();
    for (typed, canonical) in [
        ("app_u:app_r:old_app_t:s0-s0", APP),
        (
            "app_u:app_r:app_t:s0:c1,c0-secret:c2,red,c0",
            "app_u:app_r:app_t:s0:c0,c1-s1:c0.c2",
        ),
        (
            "app_u:object_r:log_t:s2:c0.c1,c3.c4",
            "app_u:object_r:log_t:s2:c0,c1,c3,c4",
        ),
    ] {
        assert_eq!(policy.context(typed).unwrap().to_string(), canonical);
        assert_eq!(
            policy.context(typed).unwrap(),
            policy.context(canonical).unwrap()
        );
    }
}

#[test]
fn invalid_contexts_say_why() {
    let policy = features();
    for (text, reason) in [
        ("app_t", "expected user:role:type:level"),
        ("app_u:app_r:app_t", "needs a level"),
        ("app_u:app_r:nope_t:s0", "no type \"nope_t\""),
        ("app_u:object_r:domain:s0", "is an attribute"),
        ("app_u:app_r:admin_t:s0", "may not have type"),
        ("app_u:admin_r:admin_t:s0", "may not have role"),
        ("app_u:app_r:app_t:s2", "outside that of user"),
        ("app_u:app_r:app_t:s1-s0", "does not dominate"),
        ("app_u:object_r:log_t:s0:c4", "not allowed with s0"),
        ("app_u:object_r:log_t:s0:c1.c1", "do not ascend"),
        ("app_u:object_r:log_t:s0:", "no category"),
        (
            &format!("app_u:object_r:log_t:s0:{}c1", "c1,".repeat(3000)),
            "longer than 8192",
        ),
    ] {
        let message = policy.context(text).unwrap_err().to_string();
        assert!(message.contains(reason) && message.len() < 300, "{message}");
    }
}

#[test]
fn explanations_name_the_cause() {
    let policy = features();
    let why = |source: &str, target: &str, class, permission| {
        explain(&policy, source, target, class, permission)
    };
    assert_eq!(
        why(ADMIN, &object("data_t"), "file", "write"),
        "granted
  rule: allow admin_t data_t:file { relabelfrom relabelto write };
  audit rule: auditallow admin_t data:file write;"
    );
    assert_eq!(
        why(APP, &object("exec_t"), "file", "read"),
        "denied
  missing rule: allow app_t exec_t:file read;
  inactive rule: if (a && b) { allow app_t exec_t:file read; }
  boolean: a=1 would reverse this
  audit rule: if (!a) { dontaudit app_t exec_t:file read; }"
    );
    assert_eq!(
        why(APP, "app_u:object_r:data_t:s1", "file", "read"),
        "denied
  rule: allow domain data:file { getattr read };
  failed constraint: constrain file read (l1 dom l2 or t1 == trusted);"
    );
    assert!(
        why(APP, ADMIN, "process", "transition")
            .ends_with("missing role rule: allow app_r admin_r;")
    );
    assert!(
        why("app_u:app_r:lax_t:s0", &object("exec_t"), "file", "read")
            .ends_with("lax_t are not enforced")
    );
}

#[test]
fn a_bounded_type_gets_no_more_than_its_parent() {
    let policy = features();
    let create = |source: &str, target| {
        explain(
            &policy,
            &format!("app_u:app_r:{source}:s0"),
            &object(target),
            "file",
            "create",
        )
    };
    assert!(create("child_t", "log_t").contains("the parent, app_t, is denied this"));
    assert!(create("grandchild_t", "log_t").contains("the parent, child_t, is denied this"));
    // The parent is asked about the target's parent.
    assert!(create("app_t", "child_data_t").starts_with("granted"));
    assert!(create("child_t", "child_data_t").starts_with("denied"));
}

#[test]
fn transitions_follow_rules_names_and_defaults() {
    let mut policy = features();
    let source = "admin_u:app_r:app_t:s0:c1-s1:c1,c2";
    let target = "app_u:object_r:data_t:s1-s2:c4";
    for (class, name, expected) in [
        ("file", "", "admin_u:object_r:data_t:s0:c1"),
        ("file", "app.log", "admin_u:object_r:log_t:s0:c1"),
        ("file", "app.log2", "admin_u:object_r:data_t:s0:c1"),
        ("dir", "other", "admin_u:object_r:log_t:s0:c1"),
        ("dir", "app.log", "admin_u:object_r:child_data_t:s0:c1"),
        ("process", "", source),
        ("tcp_socket", "", source),
        ("db_row", "", target),
        ("db_view", "", source),
        ("db_blob", "", "admin_u:object_r:data_t:s1"),
        ("db_proc", "", "admin_u:object_r:data_t:s2:c4"),
        ("db_column", "", "admin_u:object_r:data_t:s1:c1,c2"),
    ] {
        assert_eq!(
            transition(&policy, source, target, class, name).unwrap(),
            expected,
            "{class} {name}"
        );
    }
    let exec = |source| transition(&policy, source, &object("exec_t"), "process", "");
    assert_eq!(exec(ADMIN).unwrap(), "admin_u:app_r:app_t:s0-s1:c1");
    assert!(matches!(exec(APP), Err(Error::InvalidContext { .. })));
    assert_eq!(
        transition(&policy, ADMIN, &object("log_t"), "db_table", "").ok(),
        None
    );

    for (value, ty) in [(false, "exec_t"), (true, "data_t")] {
        policy.set_booleans(&[("c", value)]).unwrap();
        let new = transition(&policy, APP, &object("log_t"), "file", "").unwrap();
        assert_eq!(new, format!("app_u:object_r:{ty}:s2:c0.c4"));
    }
}

#[test]
#[ignore = "needs checkpolicy"]
fn glblub_takes_the_overlap_of_two_ranges() {
    let output = tempfile::NamedTempFile::new().unwrap();
    let source = include_str!("features.conf").replace("db_blob target low", "db_blob glblub");
    checkpolicy(&source, &["-M"], output.path());
    let policy = Policy::open(output.path()).unwrap();
    let new = |source| {
        transition(
            &policy,
            source,
            "app_u:object_r:data_t:s1-s2:c1.c4",
            "db_blob",
            "",
        )
    };
    assert_eq!(
        new("app_u:app_r:app_t:s0-s1:c0.c2").unwrap(),
        "app_u:object_r:data_t:s1-s1:c1,c2"
    );
    assert!(new(APP).is_err());
}

#[test]
fn ports_fall_back_to_the_initial_sid() {
    let policy = features();
    let port = |protocol, number| policy.port(protocol, number).unwrap().to_string();
    assert_eq!(port(Protocol::TCP, 80), "admin_u:object_r:http_port_t:s0");
    assert_eq!(
        port(Protocol::UDP, 8080),
        "admin_u:object_r:http_port_t:s1:c0,c4"
    );
    assert_eq!(port(Protocol::UDP, 80), "admin_u:object_r:port_t:s0");
}

#[test]
fn an_unknown_boolean_changes_nothing() {
    let mut policy = features();
    assert!(matches!(
        policy.set_booleans(&[("a", true), ("z", true)]),
        Err(Error::UnknownBoolean(_))
    ));
    assert!(policy.booleans().eq(features().booleans()));
}

#[test]
fn a_context_of_another_policy_is_refused() {
    let (policy, other) = (features(), features());
    let [ours, theirs] = [&policy, &other].map(|policy| policy.context(APP).unwrap());
    let [class, their_class] = [&policy, &other].map(|policy| policy.class("file").unwrap());
    assert!(policy.clone().decide(&ours, &ours, &class).is_ok());
    for (source, target, class) in [
        (&theirs, &ours, &class),
        (&ours, &theirs, &class),
        (&ours, &ours, &their_class),
    ] {
        let errors = [
            policy.decide(source, target, class).err(),
            policy.explain(source, target, class, "read").err(),
            policy.transition(source, target, class, None).err(),
        ];
        assert!(
            errors
                .iter()
                .all(|error| matches!(error, Some(Error::Foreign)))
        );
    }
}

#[test]
#[ignore = "needs checkpolicy"]
fn handle_unknown_is_read_as_the_compiler_writes_it() {
    let output = tempfile::NamedTempFile::new().unwrap();
    for setting in ["Deny", "Reject", "Allow"] {
        checkpolicy(
            include_str!("features.conf"),
            &["-M", "-U", setting],
            output.path(),
        );
        let policy = format!("{:?}", Policy::open(output.path()).unwrap());
        assert!(
            policy.contains(&format!("handle_unknown: {setting}")),
            "{policy}"
        );
    }
}
