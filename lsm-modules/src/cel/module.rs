//! The `cel` module: what a hook's call does with the rules in force.

use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;
use std::ops::ControlFlow;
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
use super::rule::{self, Rule};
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

    #[cold]
    #[inline(never)]
    fn refuse<A: Deniable<S, E>>(
        &self,
        arguments: &A,
        rule: &Rule,
        fault: Option<Fault>,
    ) -> ControlFlow<E> {
        rule.count(fault);
        let denial = (self.deny)(fault.map_or(Errno::EACCES, |_| Errno::EPERM));
        if rule.action() == Action::Permissive {
            self.reporter.would_deny(arguments, rule.name(), denial);
            return ControlFlow::Continue(());
        }
        self.reporter.blame(rule.name());
        ControlFlow::Break(denial)
    }
}

impl<S: InspectedSet, E: 'static> Inspector<S> for Module<S, E> {
    const NAME: &'static str = "cel";
    const FOLLOWS: bool = true;
    type Denial = E;

    #[inline(always)]
    fn check<A: Deniable<S, E>>(&self, arguments: &A) -> Result<(), E> {
        let chains = self.live.chains.read();
        let rules = &chains[self.first + A::HOOK.index()].deny;
        let verdict = run(rules, arguments, |rule, fault| {
            self.refuse(arguments, rule, fault)
        });
        verdict.break_value().map_or(Ok(()), Err)
    }

    fn ended<A: Arguments<S>>(&self, arguments: &A, ending: Ending<'_>) {
        let Some(log) = &self.live.log else { return };
        let chains = self.live.chains.read();
        let rules = &chains[self.first + A::HOOK.index()].audit;
        let ControlFlow::<Infallible>::Continue(()) = run(rules, arguments, |rule, fault| {
            rule.count(fault);
            let describe =
                |all: Value<'_>| audit::describe(A::HOOK.name(), rule, fault, ending, all);
            let message = inspect::with_value(arguments, describe);
            log.write_from(None, &message);
            ControlFlow::Continue(())
        });
    }
}

#[inline(always)]
fn run<B>(
    rules: &[Rule],
    arguments: &impl Inspect,
    act: impl FnMut(&Rule, Option<Fault>) -> ControlFlow<B>,
) -> ControlFlow<B> {
    match rule::undecided(rules, arguments) {
        [] => ControlFlow::Continue(()),
        rules => run_in_full(rules, arguments, act),
    }
}

/// Out of line, so that a call that needs none of this does not pay for its frame.
#[inline(never)]
fn run_in_full<B>(
    rules: &[Rule],
    arguments: &impl Inspect,
    act: impl FnMut(&Rule, Option<Fault>) -> ControlFlow<B>,
) -> ControlFlow<B> {
    inspect::with_parts(arguments, |parts, kept| rule::run(rules, parts, kept, act))
}

impl<S, E> fmt::Debug for Module<S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module").field(&self.live.rules()).finish()
    }
}
