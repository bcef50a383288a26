//! Versions 34 and 35, Android's flags and extended permissions.
//!
//! secilc 3.11 compiled the `.34` and `.35` files in `cases/` from `small.cil` and their namesakes.

use crate::policy::explain;
use crate::{FEATURES_35, Records};
use lsm_modules::selinux::{Client, Policy, Server};

const NEVER_AUDIT: &[u8] = include_bytes!("cases/neveraudit.35");
const CONDITIONAL: &[u8] = include_bytes!("cases/conditional-xperm.35");

#[test]
fn newer_and_android_policies_decide() {
    let small: &[u8] = include_bytes!("cases/small.34");
    let android = include_bytes!("cases/android-flags.30");
    for (bytes, source, target, allowed) in [
        (small, "u:r:t", "u:r:t", "ioctl,read"),
        (CONDITIONAL, "u:r:t", "u:r:t", "ioctl,read"),
        (NEVER_AUDIT, "u:r:n", "u:r:t", "read"),
        (android, "u:r:a_t", "u:object_r:b_t", "open,read"),
    ] {
        let policy = Policy::from_bytes(bytes).unwrap();
        let [source, target] = [source, target].map(|text| policy.context(text).unwrap());
        let class = policy.class("file").unwrap();
        let decision = policy.decide(&source, &target, &class).unwrap();
        assert_eq!(Vec::from_iter(decision.allowed()).join(","), allowed);
    }
}

#[test]
fn a_neveraudit_source_is_checked_but_leaves_no_record() {
    let records = Records::default();
    let server = Server::new(Policy::from_bytes(NEVER_AUDIT).unwrap()).with_log(records.log());
    let [n, p, t] = ["u:r:n", "u:r:p", "u:r:t"].map(|text| server.sid(text).unwrap());
    let [read, ioctl] = ["read", "ioctl"].map(|name| server.permissions("file", &[name]).unwrap());
    for enforcing in [false, true] {
        server.set_enforcing(enforcing);
        records.take();
        // An `auditallow` rule covers this one.
        assert!(server.check(n, t, read).is_ok());
        assert_eq!(server.check(n, t, ioctl).is_err(), enforcing);
        let for_client = server.check_for(&Client::new(), n, p, ioctl, b"");
        assert_eq!(for_client.is_err(), enforcing);
        assert_eq!(records.take(), [""; 0]);
    }
    assert!(server.check(t, n, read).is_err());
    assert!(server.check(p, t, read).is_ok());
    assert_eq!(records.take_checks(), ["t n:file read", "p t:file read"]);
    assert_eq!(
        explain(&server.policy(), "u:r:n", "u:r:t", "file", "read"),
        "granted
  rule: allow n t:file read;
  neveraudit type: checks of n leave no record"
    );
}

#[test]
fn explanations_name_the_extended_rules_that_limit_a_grant() {
    const APP: &str = "app_u:app_r:app_t:s0";
    let policy = Policy::from_bytes(FEATURES_35).unwrap();
    let limits = |source, target: &str, class, permission| {
        let target = format!("app_u:object_r:{target}:s0");
        let text = explain(&policy, source, &target, class, permission);
        assert!(text.starts_with("granted"), "{text}");
        let lines = text.lines().filter(|line| line.contains("xperm"));
        let mut lines = Vec::from_iter(lines.map(|line| line.trim().to_owned()));
        lines.sort();
        lines
    };
    let inactive = "inactive rule: if (c) { allowxperm app_t data:file ioctl 0x1234; }";
    assert_eq!(
        limits(APP, "data_t", "file", "ioctl"),
        [
            inactive,
            "limited to: allowxperm app_t data_t:file ioctl 0x5401;",
            "limited to: allowxperm app_t data_t:file ioctl 0x8900-0x89ff;",
        ]
    );
    assert_eq!(
        limits(APP, "log_t", "file", "ioctl"),
        [
            inactive,
            "limited to nothing, since no allowxperm goes with: \
             dontauditxperm app_t log_t:file ioctl 0x5402;"
        ]
    );
    assert_eq!(
        limits(APP, "app_t", "tcp_socket", "nlmsg"),
        ["limited to: allowxperm domain app_t:tcp_socket nlmsg { 0x0010-0x0012 0x0020 };"]
    );
    assert_eq!(limits(APP, "data_t", "file", "read"), [""; 0]);
    assert_eq!(limits(APP, "data_t", "dir", "ioctl"), [""; 0]);
    assert_eq!(
        limits("app_u:app_r:lax_t:s0", "data_t", "file", "ioctl"),
        [""; 0]
    );
}

#[test]
fn a_conditional_extended_rule_limits_only_while_in_force() {
    let mut policy = Policy::from_bytes(CONDITIONAL).unwrap();
    let why = |policy: &Policy| explain(policy, "u:r:t", "u:r:t", "file", "ioctl");
    let granted = "granted\n  rule: allow t t:file { ioctl read };";
    let limit = "limited to: if (extra) { allowxperm t t:file ioctl 0x1234; }";
    assert_eq!(why(&policy), format!("{granted}\n  {limit}"));
    policy.set_booleans(&[("extra", false)]).unwrap();
    assert_eq!(why(&policy), granted);
}
