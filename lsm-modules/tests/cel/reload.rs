//! Replacing rules, and one policy for joined sets.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};
use std::thread;

use lsm_core::inspect::{Inspect, Type, Visitor};
use lsm_core::{Stack, hooks};
use lsm_modules::Errno;
use lsm_modules::cel::{Error, Interface, Policy, Rules};
use lsm_modules::record::Log;

use crate::host::{Host, Http, Kv, ann, load, rule};

fn joined(rules: &[String]) -> Result<Rules, Error> {
    (Interface::of::<Kv>().and::<Http>()).parse("r.toml", rules.concat())
}

#[test]
fn a_replacement_changes_every_hook_and_unchanged_rules_keep_their_counts() {
    let kept = rule("kept", "set", "deny", "size == 1");
    let old = [rule("changed", "set", "deny", "size == 2"), kept.clone()];
    let host = Host::new("cel", &old);
    let hooks = host.stack.hooks();
    assert!(hooks.set("a", 1).is_err() && hooks.set("a", 2).is_err());

    let changed = rule("changed", "set", "deny", "size == 3");
    let new = [kept, changed, rule("new", "del", "audit", "true")];
    host.policy.replace(load(&new)).unwrap();
    assert_eq!(host.counts(), [(1, 0), (0, 0), (0, 0)]);
    assert!(hooks.set("a", 2).is_ok() && hooks.set("a", 3).is_err());
    assert_eq!(hooks.del(&ann(), "a"), Ok(()));
    assert_eq!(host.records.take().len(), 1);

    let none = Interface::of::<Kv>().no_rules();
    host.policy.replace(none).unwrap();
    assert!(hooks.set("a", 1).is_ok() && hooks.del(&ann(), "a").is_ok());
    assert_eq!((host.records.take(), host.counts()), (vec![], vec![]));
}

#[test]
fn a_replacement_that_fails_leaves_the_old_rules() {
    let policy = Policy::new(load(&[rule("old", "set", "deny", "true")]), None).unwrap();
    let builder = Stack::<Kv>::builder().module_with(policy.module(|errno| errno));
    let stack = builder.build().unwrap();
    let described = Interface::from_json(&Interface::of::<Kv>().to_json()).unwrap();
    for rules in [
        load(&[rule("unlogged", "del", "audit", "true")]),
        Interface::of::<Http>().no_rules(),
        described.no_rules(),
    ] {
        assert!(policy.replace(rules).is_err());
        assert_eq!(stack.hooks().set("a", 1), Err(Errno::EACCES));
        assert_eq!(policy.rules()[0].name(), "old");
    }
}

#[test]
fn rules_are_not_accepted_for_a_module_that_is_off() {
    let host = Host::new("native", &[rule("old", "set", "deny", "true")]);
    let replaced = (host.policy).replace(load(&[rule("new", "set", "deny", "true")]));
    assert!(matches!(replaced, Err(Error::Inactive(set)) if set == "Kv"));
}

#[test]
fn a_hook_with_no_rule_does_not_look_at_its_arguments() {
    #[derive(Default)]
    pub struct Looks(AtomicUsize);

    impl Inspect for Looks {
        const TYPE: Type = u64::TYPE;

        fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
            self.0.fetch_add(1, SeqCst);
            visitor.integer(0);
        }
    }

    #[hooks(Watched, inspect)]
    trait Hooks {
        fn one(&self, looks: &Looks) -> Result<(), Errno>;
        fn other(&self, looks: &Looks) -> Result<(), Errno>;
    }

    let on = |hook| Interface::of::<Watched>().parse("r", rule("r", hook, "deny", "looks > 0"));
    let policy = Policy::new(on("one").unwrap(), None).unwrap();
    let builder = Stack::<Watched>::builder().module_with(policy.module(|errno| errno));
    let stack = builder.build().unwrap();
    let looked = || {
        let (one, other) = (Looks::default(), Looks::default());
        assert!(stack.hooks().one(&one).is_ok() && stack.hooks().other(&other).is_ok());
        [one, other].map(|looks| looks.0.into_inner() > 0)
    };
    assert_eq!(looked(), [true, false]);
    policy.replace(on("other").unwrap()).unwrap();
    assert_eq!(looked(), [false, true]);
}

#[test]
fn a_name_that_two_sets_share_needs_its_set() {
    let error = joined(&[rule("r", "set", "deny", "true")]).unwrap_err();
    let advice = "did you mean `Kv::set` or `Http::set`?";
    assert!(error.to_string().ends_with(advice), "{error}");
}

#[test]
fn boot_fails_if_a_set_with_rules_was_not_given_the_module() {
    let rules = joined(&[rule("r", "Http::set", "deny", "true")]).unwrap();
    let policy = Policy::new(rules, None).unwrap();
    let builder = Stack::<Kv>::builder().module_with(policy.module(|errno| errno));
    let error = builder.and(Stack::<Http>::builder()).build().unwrap_err();
    let error = format!("{:#}", anyhow::Error::new(error));
    assert!(
        error.contains("does not run on the hooks of `Http`"),
        "{error}"
    );
}

/// The only test here that boots, so that switches rewrite code under the callers.
#[test]
fn under_load_every_call_sees_one_generation_of_rules_across_hooks_and_sets() {
    // `Kv::set` tells the generation. The other two hooks take turns to have a rule.
    let generation = |n: i64| {
        let turn = ["request", "del"][n as usize % 2];
        let rules = [
            rule("which", "Kv::set", "deny", &format!("size == {n}")),
            rule("turn", turn, "deny", "true"),
            rule("always", "Http::set", "deny", "true"),
            rule("watch", "Http::set", "audit", "true"),
        ];
        joined(&rules).unwrap()
    };
    static RECORDS: AtomicUsize = AtomicUsize::new(0);
    let log = Log::to_fn(|_| _ = RECORDS.fetch_add(1, SeqCst));
    let policy = Policy::new(generation(0), Some(log)).unwrap();
    let http = Stack::<Http>::builder().module_with(policy.module(|errno| errno));
    let kv = Stack::<Kv>::builder().module_with(policy.module(|errno| errno));
    kv.and(http).order("cel").boot().unwrap();

    let (latest, done) = (AtomicI64::new(0), AtomicBool::new(false));
    let probe = || {
        let n = latest.load(SeqCst);
        for n in [n, n + 1] {
            let before = Kv::set("", n).is_err();
            let turns = [Http::request(0).is_err(), Kv::del(&ann(), "").is_err()];
            if before && Kv::set("", n).is_err() {
                assert_eq!(turns, [n % 2 == 0, n % 2 == 1], "generation {n}");
            }
        }
        assert_eq!(Http::set(""), Err(Errno::EACCES));
    };
    let call = || {
        let rounds = std::iter::repeat_with(probe);
        1 + rounds.take_while(|()| !done.load(SeqCst)).count()
    };
    let (rounds, is_prompt) = thread::scope(|scope| {
        let callers = [scope.spawn(call), scope.spawn(call)];
        let is_prompt = (1..=200).all(|n| {
            let replaced = policy.replace(generation(n));
            latest.store(n, SeqCst);
            replaced.is_ok() && Kv::set("", n).is_err()
        });
        done.store(true, SeqCst);
        let rounds = callers.map(|caller| caller.join().unwrap());
        (rounds[0] + rounds[1], is_prompt)
    });
    assert!(is_prompt);
    assert_eq!(RECORDS.load(SeqCst), rounds);
    assert_eq!(policy.rules()[2].matches(), rounds as u64);
}
