//! What depends on the whole process, each test in one of its own.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};
use std::{env, thread};

use lsm_core::{Backend, Stack};
use lsm_modules::cel::{Error, Interface, Policy};
use lsm_modules::record::Log;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::host::{Kv, ann, load, rule};

fn in_own_process(test: impl FnOnce()) {
    const IS_CHILD: &str = "LSM_TEST_CEL_ALONE";
    if env::var_os(IS_CHILD).is_some() {
        return test();
    }
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env(IS_CHILD, "1")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(said.contains("ok. 1 passed"), "{output:?}");
}

fn without<T>(resource: Resource, run: impl FnOnce() -> T) -> T {
    let limit = getrlimit(resource);
    let current = Some(0);
    setrlimit(resource, Rlimit { current, ..limit }).unwrap();
    let result = run();
    setrlimit(resource, limit).unwrap();
    result
}

#[test]
fn a_hook_that_cannot_be_switched_on_leaves_all_the_old_rules() {
    in_own_process(|| {
        let policy = Policy::new(load(&[rule("old", "set", "deny", "size == 1")]), None).unwrap();
        let builder = Stack::<Kv>::builder().module_with(policy.module(|errno| errno));
        let report = builder.boot().unwrap();
        let writes_code = *report.backend() == Backend::Patched && !report.gated_switches();
        let new = [
            rule("changed", "set", "deny", "size == 2"),
            rule("added", "del", "deny", "true"),
        ];
        let denied = || [Kv::set("", 1), Kv::set("", 2), Kv::del(&ann(), "")].map(|r| r.is_err());

        // One way of writing code needs a descriptor, and the other a mapping.
        let rules = load(&new);
        let replace = || without(Resource::As, || policy.replace(rules));
        let replaced = without(Resource::Nofile, replace);
        if writes_code {
            assert!(matches!(replaced, Err(Error::Switch(_))), "{replaced:?}");
            assert_eq!(denied(), [true, false, false]);
            assert_eq!(policy.rules()[0].name(), "old");
            policy.replace(load(&new)).unwrap();
        }
        assert_eq!(denied(), [false, true, true]);
    });
}

/// If rules are not freed meanwhile, a stalled log keeps everything that any module replaces.
#[test]
fn an_observer_or_a_log_can_replace_the_rules_and_does_not_keep_the_old_ones() {
    in_own_process(|| {
        for action in ["permissive", "audit"] {
            let other = Interface::of::<Kv>().parse("other", rule("r", "del", "deny", "true"));
            let other = other.unwrap();
            let file = Arc::downgrade(&other.iter().next().unwrap().place().file);
            let other = Policy::new(other, None).unwrap();

            let own = Arc::new(OnceLock::<Policy>::new());
            let is_freed = Arc::new(Mutex::new(Vec::new()));
            let (policy, seen) = (Arc::clone(&own), Arc::clone(&is_freed));
            let replace = move || {
                for policy in [policy.get().unwrap(), &other] {
                    policy.replace(Interface::of::<Kv>().no_rules()).unwrap();
                }
                seen.lock().unwrap().push(file.strong_count() == 0);
            };
            let from_log = replace.clone();
            let log = Log::to_fn(move |_| from_log());
            let rules = load(&[rule("r", "set", action, "true")]);
            let policy = own.get_or_init(|| Policy::new(rules, Some(log)).unwrap());
            let builder = Stack::<Kv>::builder().module_with(policy.module(|errno| errno));
            let stack = builder.on_stop(move |_| replace()).build().unwrap();

            for _ in 0..2 {
                assert_eq!(stack.hooks().set("a", 1), Ok(()));
            }
            assert_eq!(*is_freed.lock().unwrap(), [true], "{action}");
        }
    });
}
