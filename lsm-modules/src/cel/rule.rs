//! One checked rule with its counts, and the order in which a hook's rules run.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use lsm_core::Inspect;
use lsm_core::inspect::{Kept, Part, with_parts};

use super::error::{Error, Place};
use super::file::{Action, Source, Written};
use super::hooks::Hooks;
use super::lang::{Call, Condition, Fault};

/// A rule that has been checked against its hook. A clone shares its counts.
#[derive(Clone)]
pub struct Rule {
    checked: Arc<Checked>,
    counts: Arc<Counts>,
}

struct Checked {
    condition: Condition,
    action: Action,
    name: String,
    hook: usize,
    hook_name: String,
    text: String,
    place: Place,
}

#[derive(Default)]
struct Counts {
    matches: AtomicU64,
    errors: AtomicU64,
    last_error: Mutex<Option<Fault>>,
}

impl Rule {
    pub(super) fn check(hooks: &Hooks, source: &Source, rule: Written<'_>) -> Result<Self, Error> {
        let about_hook = |message| source.place_in(&rule.hook, 0).mistake(message);
        let number = hooks.find(&rule.hook.value).map_err(about_hook)?;
        let hook = &hooks.0[number];
        if rule.action != Action::Audit && !hook.can_deny {
            let name = hook.name;
            let message = format!("the hook `{name}` cannot deny; did you mean `audit`?");
            return Err(about_hook(message));
        }
        let condition = Condition::compile(&rule.condition.value, hook.parameters);
        let condition = condition.map_err(|mistake| {
            let place = source.place_in(&rule.condition, mistake.offset);
            match mistake.suggestion {
                Some(advice) => place.mistake(format!("{}; {advice}", mistake.message)),
                None => place.mistake(mistake.message),
            }
        })?;
        let checked = Checked {
            condition,
            action: rule.action,
            name: rule.name.value.into(),
            hook: number,
            hook_name: rule.hook.value.into(),
            text: rule.condition.value.into(),
            place: source.place(rule.start),
        };
        Ok(Self {
            checked: Arc::new(checked),
            counts: Arc::default(),
        })
    }

    /// Its name, which no other of the rules has.
    pub fn name(&self) -> &str {
        &self.checked.name
    }

    /// Its hook, as the file names it.
    pub fn hook(&self) -> &str {
        &self.checked.hook_name
    }

    /// What it does.
    pub fn action(&self) -> Action {
        self.checked.action
    }

    /// The text of its `deny` or `audit`.
    pub fn condition(&self) -> &str {
        &self.checked.text
    }

    /// Where it starts.
    pub fn place(&self) -> &Place {
        &self.checked.place
    }

    /// How many calls made its condition true.
    pub fn matches(&self) -> u64 {
        self.counts.matches.load(Relaxed)
    }

    /// For how many calls its condition could not be evaluated. It acted on those too.
    pub fn errors(&self) -> u64 {
        self.counts.errors.load(Relaxed)
    }

    /// The last of those [errors](Self::errors).
    pub fn last_error(&self) -> Option<Fault> {
        *(self.counts.last_error.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn hook_number(&self) -> usize {
        self.checked.hook
    }

    pub(super) fn pattern_bytes(&self) -> usize {
        self.checked.condition.bytes()
    }

    /// Counts a call that the rule acts on.
    pub(super) fn count(&self, fault: Option<Fault>) {
        let counts = &*self.counts;
        if fault.is_none() {
            counts.matches.fetch_add(1, Relaxed);
            return;
        }
        // A call does not wait for another, whose error is as recent.
        if let Ok(mut last) = counts.last_error.try_lock() {
            *last = fault;
        }
        counts.errors.fetch_add(1, Relaxed);
    }

    /// Goes on with the counts of `old`, if that is the same rule.
    pub(super) fn succeed(&mut self, old: &Self) {
        if self.hook_number() == old.hook_number()
            && self.action() == old.action()
            && self.condition() == old.condition()
        {
            self.counts = Arc::clone(&old.counts);
        }
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rule")
            .field("name", &self.name())
            .field("hook", &self.hook())
            .field("action", &self.action())
            .field("matches", &self.matches())
            .field("errors", &self.errors())
            .finish_non_exhaustive()
    }
}

/// The rules on one hook, each kind in the files' order.
#[derive(Default)]
pub(super) struct Chain {
    /// Permissive ones too.
    pub deny: Vec<Rule>,
    pub has_permissive: bool,
    pub audit: Vec<Rule>,
}

impl Chain {
    /// One for each hook.
    pub fn all(hooks: &Hooks, rules: &[Rule]) -> Vec<Self> {
        let mut chains: Vec<_> = hooks.0.iter().map(|_| Self::default()).collect();
        for rule in rules {
            let chain = &mut chains[rule.hook_number()];
            chain.has_permissive |= rule.action() == Action::Permissive;
            match rule.action() {
                Action::Deny | Action::Permissive => chain.deny.push(rule.clone()),
                Action::Audit => chain.audit.push(rule.clone()),
            }
        }
        chains
    }
}

/// `rules`, less the first few that a comparison of integers shows to be false. That takes no call,
/// and no row of parts.
#[inline(always)]
pub(super) fn undecided<'r>(mut rules: &'r [Rule], arguments: &impl Inspect) -> &'r [Rule] {
    if (rules.first()).is_some_and(|rule| rule.checked.condition.has_premise()) {
        with_parts(
            arguments,
            #[inline(always)]
            |parts, _| {
                while let [rule, rest @ ..] = rules
                    && rule.checked.condition.is_plainly_false(parts)
                {
                    rules = rest;
                }
            },
        );
    }
    rules
}

/// A rule that acts on a call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The rule.
    pub rule: Rule,
    /// Why its condition could not be evaluated. With none, it is true.
    pub fault: Option<Fault>,
}

/// The first of `rules` whose condition is true or fails.
#[inline(always)]
pub(super) fn first<'r, 'a>(
    rules: &'r [Rule],
    parts: &'a [Part<'a>],
    kept: &'a Kept,
) -> Option<(&'r Rule, Option<Fault>)> {
    let mut call = Call::new(parts, kept);
    for rule in rules {
        match rule.checked.condition.holds(&mut call) {
            Ok(false) => {}
            found => return Some((rule, found.err())),
        }
    }
    None
}

/// Each of `rules` whose condition is true or fails, up to the first that denies.
pub(super) fn findings<'a>(rules: &[Rule], parts: &'a [Part<'a>], kept: &'a Kept) -> Vec<Finding> {
    // Apart, or a permissive rule could deny by using up the work of an enforced one.
    let (mut call, mut trial) = (Call::new(parts, kept), Call::new(parts, kept));
    let mut findings = Vec::new();
    for rule in rules {
        let call = match rule.action() {
            Action::Permissive => &mut trial,
            Action::Deny | Action::Audit => &mut call,
        };
        let fault = match rule.checked.condition.holds(call) {
            Ok(false) => continue,
            found => found.err(),
        };
        findings.push(Finding {
            rule: rule.clone(),
            fault,
        });
        if rule.action() == Action::Deny {
            break;
        }
    }
    findings
}
