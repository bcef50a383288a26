//! Audit rules on labels, which the policy judges.

use crate::features;
use crate::host::Host;
use lsm_modules::LabelOrder::{Above, Below, Different, Same, Undefined};
use lsm_modules::LabelPart::{High, Low, Role, Type, User};
use lsm_modules::selinux::{Config, Policy};

const APP: &str = "app_u:app_r:app_t:s0:c1-s1:c0,c1";

#[test]
fn names_are_resolved_and_levels_ordered() {
    let host = Host::new(Config::new(features()));
    let cases = [
        (User, "app_u", Same),
        (User, "admin_u", Different),
        (User, "app_r", Undefined),
        (Role, "app_r", Same),
        (Role, "object_r", Different),
        (Type, "app_t", Same),
        (Type, "old_app_t", Same),
        (Type, "domain", Different),
        (Type, "typo_t", Undefined),
        (Low, "s0:red", Same),
        (Low, "s0", Above),
        (Low, "secret:c0.c2", Below),
        (Low, "s1", Different),
        // Linux does not ask whether the sensitivity may have the category.
        (Low, "s0:c1,c4", Below),
        (High, "secret:red,c0", Same),
        (High, "s0:c1", Above),
        (High, "s0-s1", Undefined),
        (High, "s1:c9", Undefined),
        (High, "", Undefined),
    ];
    // First as mere text, then with a SID.
    for _ in 0..2 {
        for (part, name, expected) in cases {
            let order = host.stack.hooks().audit_rule_match(APP, part, name);
            assert_eq!(order, Some(expected), "{part:?} {name}");
        }
        host.server().sid(APP).unwrap();
    }
}

#[test]
fn an_invalid_context_is_unlabelled() {
    let host = Host::new(Config::new(features()));
    let order = |context, name| host.stack.hooks().audit_rule_match(context, Type, name);
    assert_eq!(order("app_u:app_r:admin_t:s0", "admin_t"), Some(Different));
    host.server().sid(APP).unwrap();
    host.server().reload(Policy::embedded()).unwrap();
    assert_eq!(order(APP, "unlabeled_t"), Some(Same));
    assert_eq!(order(APP, "app_t"), Some(Undefined));
}

#[test]
fn without_mls_no_level_is_defined() {
    let policy = Policy::from_bytes(include_bytes!("cases/small.34")).unwrap();
    let host = Host::new(Config::new(policy));
    let order = |part, name| host.stack.hooks().audit_rule_match("u:r:t", part, name);
    assert_eq!(order(Type, "t"), Some(Same));
    assert_eq!(order(Low, "s0"), Some(Undefined));
}

#[cfg(feature = "audit")]
mod with_audit {
    use super::APP;
    use crate::host::Host;
    use crate::{Records, features};
    use lsm_core::Stack;
    use lsm_modules::selinux::Config;
    use lsm_modules::{Access, Arch, Dentry, FileType, PathRole, Syscall, TouchedPath, audit};

    /// The records of one call, in which `APP` is denied a file of its own type.
    fn records(rule: &str) -> Vec<String> {
        let records = Records::default();
        let log = records.log();
        let mut rules = audit::RuleSet::for_machine(Arch::X86_64);
        rules.apply(rule).unwrap();
        let audit = audit::Config::new(log.clone()).rules(rules);
        let stack = Stack::builder()
            .module_with(|cx| audit.init(cx))
            .module_with(|cx| Config::new(features()).log(log).init(cx));
        let stack = stack.build().unwrap();
        let host = Host { stack, records };
        let task = host.task(APP);
        let inode = host.inode(FileType::Regular, "app_u:object_r:app_t:s1");
        let (hooks, dentry) = (host.stack.hooks(), Dentry::new(b"/x", &inode));
        host.records.take();
        assert!(
            hooks
                .inode_permission(&task, &dentry, Access::READ)
                .is_err()
        );
        let paths = [TouchedPath::new(b"/x", Some(&inode), PathRole::Normal)];
        let mut call = Syscall::new(&host.stack, Arch::X86_64, 257, [0; 4], Ok(0));
        call.paths = &paths;
        hooks.syscall_exit(&task, &call);
        host.records.take()
    }

    #[test]
    fn a_rule_may_name_an_alias_or_compare_levels() {
        for (field, matches) in [
            ("obj_type=old_app_t", true),
            ("obj_type!=old_app_t", false),
            ("subj_type=old_app_t", true),
            ("obj_lev_low=secret", true),
            ("obj_lev_low>s0", true),
            ("subj_clr>=s1:red", true),
            ("subj_sen>=s1", false),
        ] {
            let records = records(&format!("-a always,exit -F {field} -k hit"));
            let hit = records.iter().any(|record| record.contains("key=\"hit\""));
            assert_eq!(hit, matches, "{field}: {records:?}");
        }
    }

    #[test]
    fn the_exclude_list_sees_the_label_of_a_denied_task() {
        for (field, kept) in [
            ("subj_type=old_app_t", false),
            ("subj_type!=old_app_t", true),
            ("subj_type=admin_t", true),
        ] {
            let records = records(&format!("-a always,exclude -F msgtype=AVC -F {field}"));
            let has_avc = records.iter().any(|record| record.starts_with("type=AVC"));
            assert_eq!(has_avc, kept, "{field}: {records:?}");
        }
    }
}
