//! Adding the module to a stack, on the standard hooks or on a host's own.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use lsm_core::inspect::{InspectedSet, Inspecting};
use lsm_core::{HookId, HookSet, Init};

use super::DefaultHooks;
use super::error::Error;
use super::loaded::called::{Calls, Reporter};
use super::loaded::program::Program;
use super::own::Programs;
use crate::Errno;

/// The settings of the `bpf` module, for the hooks `S`.
pub struct Config<S = DefaultHooks> {
    pub(crate) calls: Calls,
    set: PhantomData<fn() -> S>,
}

impl<S: HookSet> Config<S> {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the hooks that this host calls; by default it is taken to call them all.
    ///
    /// A program for any other would never run, so attaching it is an error, unless
    /// [`on_uncalled`](Self::on_uncalled) is set.
    #[must_use]
    pub fn calls(mut self, hooks: impl IntoIterator<Item = HookId<S>>) -> Self {
        let names = hooks.into_iter().map(|hook| hook.name());
        self.calls.hooks.get_or_insert_default().extend(names);
        self
    }

    /// Lets a program be attached to a hook that is not among the [`calls`](Self::calls), and has
    /// `report` told of it.
    #[must_use]
    pub fn on_uncalled(mut self, report: impl Fn(&Program) + Send + Sync + 'static) -> Self {
        self.calls.reporter = Some(Reporter(Arc::new(report)));
        self
    }
}

impl<S: InspectedSet> Config<S> {
    /// Makes the module for a `#[hooks(Security, inspect)]` set, with every hook switched off. Use
    /// it as `.module_with(|cx| Config::new().init_for(cx, Denied::Bpf))`.
    ///
    /// `deny` turns a program's errno into the host's error. Each hook that can deny converts that
    /// to its own error type as `?` does, so `|errno| errno` serves all that are `From<Errno>`.
    ///
    /// # Errors
    ///
    /// See [`Interface::of`](super::Interface::of).
    pub fn init_for<E: 'static>(
        self,
        cx: &mut Init<S>,
        deny: impl Fn(Errno) -> E + Send + Sync + 'static,
    ) -> Result<Inspecting<Programs<S, E>>, Error> {
        Programs::new(cx, self.calls, Box::new(deny))
    }
}

impl<S> Default for Config<S> {
    fn default() -> Self {
        let (calls, set) = Default::default();
        Self { calls, set }
    }
}

impl<S> Clone for Config<S> {
    fn clone(&self) -> Self {
        let calls = self.calls.clone();
        Self { calls, ..*self }
    }
}

impl<S> fmt::Debug for Config<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Config").field(&self.calls).finish()
    }
}
