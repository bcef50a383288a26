//! The `cel` module: what a hook's call does with the rules in force.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use lsm_core::inspect::{
    self, Arguments, Deniable, Ending, InspectedSet, Inspecting, Inspector, Value,
};
use lsm_core::{Init, Inspect, Reporter};

use super::audit;
use super::error::Error;
use super::file::Action;
use super::lang::Fault;
use super::live::{Live, Switches};
use super::rule::{self, Chain, Finding, Rule};
use crate::Errno;

/// Runs a policy's rules on the hooks `S`, and denies with an `E`. A hook with none is switched off.
///
/// Made by [`Policy::module`](super::Policy::module).
pub struct Module<S, E> {
    live: Arc<Live>,
    /// The number that `live` has for the first hook of `S`.
    first: usize,
    _switches: Arc<Switches>,
    reporter: Reporter,
    deny: Box<dyn Fn(Errno) -> E + Send + Sync>,
    set: PhantomData<fn(S) -> S>,
}

impl<S: InspectedSet, E: 'static> Module<S, E> {
    pub(super) fn new(
        cx: &mut Init<S>,
        live: Arc<Live>,
        deny: Box<dyn Fn(Errno) -> E + Send + Sync>,
    ) -> Result<Inspecting<Self>, Error> {
        let switches = live.enlist(cx)?;
        Ok(Inspecting(Self {
            live,
            first: switches.numbers.start,
            _switches: switches,
            reporter: cx.reporter::<Inspecting<Self>>(),
            deny,
            set: PhantomData,
        }))
    }

    /// Counts a denial, which may not be enforced, and gives its error.
    fn denial(&self, rule: &Rule, fault: Option<Fault>) -> E {
        rule.count(fault);
        (self.deny)(fault.map_or(Errno::EACCES, |_| Errno::EPERM))
    }

    #[cold]
    #[inline(never)]
    fn enforce(&self, rule: &Rule, fault: Option<Fault>) -> E {
        let denial = self.denial(rule, fault);
        self.reporter.blame(rule.name());
        denial
    }

    /// Out of line, so that a call that needs none of this does not pay for its frame.
    #[inline(never)]
    fn check_enforced(&self, rules: &[Rule], arguments: &impl Inspect) -> Result<(), E> {
        match inspect::with_parts(arguments, |parts, kept| rule::first(rules, parts, kept)) {
            Some((rule, fault)) => Err(self.enforce(rule, fault)),
            None => Ok(()),
        }
    }

    #[inline(never)]
    fn check_with_permissive<A: Deniable<S, E>>(&self, arguments: &A) -> Result<(), E> {
        for Finding { rule, fault } in self.findings(arguments, |chain| &chain.deny) {
            if rule.action() == Action::Deny {
                return Err(self.enforce(&rule, fault));
            }
            let denial = self.denial(&rule, fault);
            self.reporter.would_deny(arguments, rule.name(), denial);
        }
        Ok(())
    }

    /// The read of the rules is over before anyone is told of these. An observer or a log can wait,
    /// and while a thread reads, no policy that the process replaces is freed.
    fn findings<A: Arguments<S>>(
        &self,
        arguments: &A,
        choose: impl FnOnce(&Chain) -> &[Rule],
    ) -> Vec<Finding> {
        let chains = self.live.chains.read();
        let rules = choose(&chains[self.first + A::HOOK.index()]);
        inspect::with_parts(arguments, |parts, kept| rule::findings(rules, parts, kept))
    }
}

impl<S: InspectedSet, E: 'static> Inspector<S> for Module<S, E> {
    const NAME: &'static str = "cel";
    const FOLLOWS: bool = true;
    type Denial = E;

    #[inline(always)]
    fn check<A: Deniable<S, E>>(&self, arguments: &A) -> Result<(), E> {
        let chains = self.live.chains.read();
        let chain = &chains[self.first + A::HOOK.index()];
        match rule::undecided(&chain.deny, arguments) {
            [] => Ok(()),
            _ if chain.has_permissive => {
                drop(chains);
                self.check_with_permissive(arguments)
            }
            rules => self.check_enforced(rules, arguments),
        }
    }

    fn ended<A: Arguments<S>>(&self, arguments: &A, ending: Ending<'_>) {
        let Some(log) = &self.live.log else { return };
        for Finding { rule, fault } in self.findings(arguments, |chain| &chain.audit) {
            rule.count(fault);
            let describe =
                |all: Value<'_>| audit::describe(A::HOOK.name(), &rule, fault, ending, all);
            log.write_from(None, &inspect::with_value(arguments, describe));
        }
    }
}

impl<S, E> fmt::Debug for Module<S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module").field(&self.live.rules()).finish()
    }
}
