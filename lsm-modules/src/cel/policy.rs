//! The host's handle on the rules in force.

use std::fmt;
use std::sync::Arc;

use lsm_core::Init;
use lsm_core::inspect::{InspectedSet, Inspecting};

use super::error::Error;
use super::live::Live;
use super::module::Module;
use super::rule::Rule;
use super::rules::Rules;
use crate::Errno;
use crate::record::Log;

/// The rules that the `cel` module enforces, in one hook set or several.
///
/// It is made from rules that have loaded, so no call is judged without them. Clones are the same
/// policy, and dropping them all leaves the rules in force.
#[derive(Clone)]
pub struct Policy(Arc<Live>);

impl Policy {
    /// A policy that starts with `rules`. Its `audit` rules write to `log`.
    ///
    /// # Errors
    ///
    /// If there is an `audit` rule and no log.
    pub fn new(rules: Rules, log: Option<Log>) -> Result<Self, Error> {
        Ok(Self(Arc::new(Live::new(rules, log)?)))
    }

    /// Sets up the module for one hook set. Use it as `.module_with(policy.module(Denied))`, on each
    /// of the joined sets of the rules' [`Interface`](super::Interface). The set-up fails for any
    /// other set, or if a rule is left with no module to run it.
    ///
    /// `deny` turns an errno into the host's error: `EACCES` for a condition that is true, and
    /// `EPERM` for one that cannot be evaluated. Each hook that can deny converts that to its own
    /// error type as `?` does.
    pub fn module<S, E, F>(
        &self,
        deny: F,
    ) -> impl FnOnce(&mut Init<S>) -> Result<Inspecting<Module<S, E>>, Error> + use<S, E, F>
    where
        S: InspectedSet,
        E: 'static,
        F: Fn(Errno) -> E + Send + Sync + 'static,
    {
        let live = Arc::clone(&self.0);
        move |cx| Module::new(cx, live, Box::new(deny))
    }

    /// Puts `rules` in place of the old ones, on every hook at once. Other threads may be calling:
    /// each call is judged by the old `deny` rules or by the new, and one that starts after this
    /// returns by the new. A rule that has not changed keeps its counts.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new), or if the rules are for another interface, name a hook on which
    /// the module does not run (as before boot), or need one that cannot be switched on. Then the
    /// old rules stay.
    pub fn replace(&self, rules: Rules) -> Result<(), Error> {
        self.0.replace(rules)
    }

    /// The rules in force, in order, with their counts.
    pub fn rules(&self) -> Vec<Rule> {
        self.0.rules()
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Policy").field(&self.rules()).finish()
    }
}
