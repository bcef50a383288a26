//! The rules in force, and their replacement while threads call the hooks.
//!
//! One cell holds the rules of every hook of every set, so one store changes them all. Switches
//! only save time: a hook's are on from before it has a rule until after it has none.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use lsm_core::inspect::InspectedSet;
use lsm_core::{HookId, Init, Switch};

use super::error::Error;
use super::file::Action;
use super::hooks::Hooks;
use super::rule::{Chain, Rule};
use super::rules::Rules;
use crate::base::rcu::Rcu;
use crate::record::Log;

pub struct Live {
    /// By the hook's number.
    pub chains: Rcu<Vec<Chain>>,
    /// There is one if any rule audits.
    pub log: Option<Log>,
    hooks: Hooks,
    /// Held while the rules and the switches change together.
    control: Mutex<Control>,
}

struct Control {
    rules: Vec<Rule>,
    modules: Vec<Weak<Switches>>,
}

/// One module's switches. Replacements work them for as long as it keeps this.
pub struct Switches {
    /// Those of its set's hooks.
    pub numbers: Range<usize>,
    /// In the order of [`Needs`].
    hooks: Vec<[Switch; 2]>,
}

/// Whether a hook needs the module called, and whether it needs the ends of its calls.
type Needs = [bool; 2];

impl Live {
    pub fn new(rules: Rules, log: Option<Log>) -> Result<Self, Error> {
        check_log(&rules.list, log.as_ref())?;
        Ok(Self {
            chains: Rcu::new(Chain::all(&rules.hooks, &rules.list)),
            log,
            hooks: rules.hooks,
            control: Mutex::new(Control {
                rules: rules.list,
                modules: Vec::new(),
            }),
        })
    }

    /// Takes a new module's switches, set for the present rules.
    pub fn enlist<S: InspectedSet>(&self, cx: &mut Init<S>) -> Result<Arc<Switches>, Error> {
        let numbers = self.hooks.of::<S>().ok_or(Error::OtherInterface)?;
        let mut control = self.control();
        let needs = self.needs(&control.rules);
        let switches = |hook: HookId<S>| {
            let [called, followed] = needs[numbers.start + hook.index()];
            [cx.advisory_switch(hook, called), cx.follow(hook, followed)]
        };
        let hooks = HookId::all().map(switches).collect();
        let switches = Arc::new(Switches { numbers, hooks });
        control.modules.retain(|module| module.strong_count() > 0);
        control.modules.push(Arc::downgrade(&switches));
        if cx.is_last_instance() {
            self.check_running(&control.rules, &control.modules())?;
        }
        Ok(switches)
    }

    pub fn replace(&self, rules: Rules) -> Result<(), Error> {
        let Rules { hooks, mut list } = rules;
        if hooks != self.hooks {
            return Err(Error::OtherInterface);
        }
        check_log(&list, self.log.as_ref())?;
        let mut control = self.control();
        let modules = control.modules();
        self.check_running(&list, &modules)?;

        let needs = self.needs(&list);
        let mut needed = switches(&modules, &needs).filter(|&(_, is_needed)| is_needed);
        if let Err(error) = needed.try_for_each(|(switch, _)| switch.set(true)) {
            rest(&modules, &self.needs(&control.rules));
            return Err(Error::Switch(error));
        }
        let old: HashMap<_, _> = (control.rules.iter().map(|old| (old.name(), old))).collect();
        for rule in &mut list {
            if let Some(old) = old.get(rule.name()) {
                rule.succeed(old);
            }
        }
        self.chains.replace(Chain::all(&self.hooks, &list));
        control.rules = list;
        rest(&modules, &needs);
        Ok(())
    }

    pub fn rules(&self) -> Vec<Rule> {
        self.control().rules.clone()
    }

    fn check_running(&self, rules: &[Rule], modules: &[Arc<Switches>]) -> Result<(), Error> {
        let runs = |hook: &usize| modules.iter().any(|module| module.numbers.contains(hook));
        match (rules.iter().map(Rule::hook_number)).find(|hook| !runs(hook)) {
            Some(hook) => Err(Error::Inactive(self.hooks.0[hook].set.into())),
            None => Ok(()),
        }
    }

    /// By the hook's number.
    fn needs(&self, rules: &[Rule]) -> Vec<Needs> {
        let mut needs = vec![Needs::default(); self.hooks.0.len()];
        for rule in rules {
            let [called, followed] = &mut needs[rule.hook_number()];
            *called = true;
            *followed |= rule.action() == Action::Audit;
        }
        needs
    }

    fn control(&self) -> MutexGuard<'_, Control> {
        self.control.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Control {
    fn modules(&self) -> Vec<Arc<Switches>> {
        self.modules.iter().filter_map(Weak::upgrade).collect()
    }
}

/// Every switch, and whether it is needed.
fn switches<'a>(
    modules: &'a [Arc<Switches>],
    needs: &'a [Needs],
) -> impl Iterator<Item = (&'a Switch, bool)> {
    let hooks =
        (modules.iter()).flat_map(|module| module.hooks.iter().zip(&needs[module.numbers.clone()]));
    hooks.flat_map(|(switches, &needs)| switches.iter().zip(needs))
}

/// Turns off the switches that are not needed.
fn rest(modules: &[Arc<Switches>], needs: &[Needs]) {
    for (switch, is_needed) in switches(modules, needs) {
        if !is_needed && switch.is_on() {
            // Switching off always succeeds.
            let _ = switch.set(false);
        }
    }
}

fn check_log(rules: &[Rule], log: Option<&Log>) -> Result<(), Error> {
    match rules.iter().find(|rule| rule.action() == Action::Audit) {
        Some(rule) if log.is_none() => {
            let message = "an `audit` rule needs a log, and the host has none";
            Err(rule.place().clone().mistake(message))
        }
        _ => Ok(()),
    }
}
