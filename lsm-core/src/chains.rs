//! The portable dispatcher: for each hook, a flat array of the modules that implement it.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ops::ControlFlow;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, Ordering};

use crate::hook::Call;
use crate::module::{Instance, Position};
use crate::outcome::Outcome;
use crate::switch::Switchboard;
use crate::{Error, HookId, HookSet};

/// Owns a stack's modules and flags, and the links that point into them. Both sit behind `Arc`s
/// and are never removed, so a link is valid for as long as its `Chains`.
pub(crate) struct Chains<S: HookSet> {
    hooks: Box<[Vec<Link<S>>]>,
    modules: Vec<Instance<S>>,
    switchboard: Arc<Switchboard>,
}

struct Link<S: HookSet> {
    module: NonNull<S::Hooks>,
    flag: Option<NonNull<AtomicBool>>,
    position: Position,
}

// SAFETY: a link stands for `&S::Hooks` and `&AtomicBool`, and both referents are `Sync`.
unsafe impl<S: HookSet> Send for Link<S> {}
// SAFETY: as for `Send`.
unsafe impl<S: HookSet> Sync for Link<S> {}

impl<S: HookSet> Chains<S> {
    pub(crate) fn new(switchboard: Arc<Switchboard>) -> Self {
        Self {
            hooks: S::HOOKS.iter().map(|_| Vec::new()).collect(),
            modules: Vec::new(),
            switchboard,
        }
    }

    /// Puts a module at the end of every hook that it implements.
    pub(crate) fn push(
        &mut self,
        instance: Instance<S>,
        switchable: &[HookId<S>],
    ) -> Result<(), Error> {
        let foreign = |id: &&HookId<S>| instance.hooks().all(|hook| hook != id.index());
        if let Some(id) = switchable.iter().find(foreign) {
            let (module, hook) = (instance.name, id.name());
            return Err(Error::ForeignSwitch { module, hook });
        }
        let position = Position(self.modules.len());
        self.modules.push(instance);
        let instance = &self.modules[position.0];
        for hook in instance.hooks() {
            let switched = switchable.iter().any(|id| id.index() == hook);
            self.hooks[hook].push(Link {
                module: instance.as_hooks().into(),
                flag: switched.then(|| NonNull::from(&self.switchboard.row(hook)[position.0])),
                position,
            });
        }
        Ok(())
    }

    /// Calls each module in turn, until one stops the chain.
    #[inline]
    pub(crate) fn run<'m, C: Call<'m, Set = S>>(
        &'m self,
        call: &mut C,
    ) -> ControlFlow<(Position, C::Output)> {
        for link in &self.hooks[C::INDEX] {
            if self
                .flag(link)
                .is_some_and(|on| !on.load(Ordering::Acquire))
            {
                continue;
            }
            // SAFETY: `push` borrowed this from a module in `self.modules`, which is still there.
            let outcome = call.invoke(unsafe { link.module.as_ref() });
            if outcome.stops() {
                return ControlFlow::Break((link.position, outcome));
            }
        }
        ControlFlow::Continue(())
    }

    /// The modules on a hook, in order, each with its flag if it is switchable.
    pub(crate) fn links(
        &self,
        hook: usize,
    ) -> impl Iterator<Item = (&Instance<S>, Option<&AtomicBool>)> {
        let links = self.hooks[hook].iter();
        links.map(|link| (&self.modules[link.position.0], self.flag(link)))
    }

    #[inline]
    fn flag(&self, link: &Link<S>) -> Option<&AtomicBool> {
        // SAFETY: callers pass links of `self`, and `push` borrowed their flags from
        // `self.switchboard`.
        link.flag.map(|flag| unsafe { flag.as_ref() })
    }

    pub(crate) fn modules(&self) -> &[Instance<S>] {
        &self.modules
    }

    #[allow(dead_code, reason = "only the back end that patches needs it")]
    pub(crate) fn switchboard(&self) -> &Switchboard {
        &self.switchboard
    }
}

impl<S: HookSet> Drop for Chains<S> {
    fn drop(&mut self) {
        // Last set up, first dropped.
        self.modules.reverse();
    }
}
