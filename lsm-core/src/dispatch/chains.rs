//! A stack's modules, hook by hook, and the general loop over them.
//!
//! That loop handles every case: it tests each switch, tells the observers, and carries on past a
//! permissive module. Sites do the usual cases themselves, and come here for the rest.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::instance::{Instance, Position};
use super::link::{Force, Link};
use super::switch::Switchboard;
use crate::error::Error;
use crate::observe::stop::{Observed, Observer, Stop};
use crate::set::call::PlainCall;
use crate::set::hook::{Declared, HookId, hook_id};
use crate::set::outcome::{HookKind, Outcome};

/// Owns a stack's modules and flags, and the links that point into them. Both sit behind `Arc`s
/// and are never removed, so a link is valid for as long as its `Chains`.
pub(crate) struct Chains<S: Declared> {
    hooks: Box<[Vec<Link<S>>]>,
    /// For each hook, how many of its first links the sites call in line.
    in_line: Box<[usize]>,
    modules: Vec<Instance<S>>,
    observers: Vec<Observer<S>>,
    switchboard: Arc<Switchboard>,
}

impl<S: Declared> Chains<S> {
    pub(crate) fn new(switchboard: Arc<Switchboard>, observers: Vec<Observer<S>>) -> Self {
        Self {
            hooks: S::HOOKS.iter().map(|_| Vec::new()).collect(),
            in_line: S::HOOKS.iter().map(|_| 0).collect(),
            modules: Vec::new(),
            observers,
            switchboard,
        }
    }

    /// Puts a module at the end of every hook that it implements.
    pub(crate) fn push(
        &mut self,
        instance: Instance<S>,
        switchable: &[(HookId<S>, Force)],
    ) -> Result<(), Error> {
        let foreign = |id: &&HookId<S>| instance.hooks().all(|(hook, _)| hook != id.index());
        if let Some(id) = switchable.iter().map(|(id, _)| id).find(foreign) {
            let (module, hook) = (instance.name, id.name());
            return Err(Error::ForeignSwitch { module, hook });
        }
        let position = Position(self.modules.len());
        self.modules.push(instance);
        let instance = &self.modules[position.0];
        for (hook, shim) in instance.hooks() {
            let switches = switchable.iter().filter(|(id, _)| id.index() == hook);
            let force = switches.map(|&(_, force)| force).max();
            let switch = force.map(|force| (&self.switchboard.row(hook)[position.0], force));
            let (chain, observed) = (&mut self.hooks[hook], !self.observers.is_empty());
            // SAFETY: links are only lent out, and `self` keeps the module and the switchboard.
            unsafe { Link::push(chain, (instance, position), shim, switch, observed) };
        }
        Ok(())
    }

    /// Calls each of `links` that is on, until one stops the chain and that is enforced.
    #[inline(never)]
    pub(super) fn run<'m, C: PlainCall<'m, Set = S> + Observed>(
        &self,
        call: &mut C,
        links: &'m [Link<S>],
    ) -> C::Output {
        for link in links.iter().filter(|link| link.is_on()) {
            let outcome = call.invoke(link.hooks());
            if outcome.stops() && self.observe(call, link.position, &outcome) {
                return outcome;
            }
        }
        C::Output::proceed()
    }

    /// Ends a call that the module at `address` has stopped, or carries on past it if it is permissive.
    pub(super) fn stopped<'m, C: PlainCall<'m, Set = S> + Observed>(
        &'m self,
        call: &mut C,
        address: *const (),
        outcome: C::Output,
    ) -> C::Output {
        let (stopper, later) = self.split_at(C::INDEX, address);
        if self.observe(call, stopper, &outcome) {
            return outcome;
        }
        drop(outcome);
        self.run(call, later)
    }

    /// Tells the observers that `module` stopped a call. True if that is enforced.
    pub(crate) fn observe<C: Observed<Set = S>>(
        &self,
        call: &C,
        module: Position,
        outcome: &C::Output,
    ) -> bool {
        let module = &self.modules[module.0];
        let enforced = !(module.permissive && C::Output::KIND == HookKind::Decide);
        if let Some(result) = outcome.payload().filter(|_| !self.observers.is_empty()) {
            call.show(result, &mut |arguments, result| {
                for observer in &self.observers {
                    observer(Stop {
                        hook: hook_id(C::INDEX),
                        module: &module.name,
                        enforced,
                        arguments,
                        result,
                    });
                }
            });
        }
        enforced
    }

    /// Whether a stop on `hook` needs more than returning it.
    pub(crate) fn is_watched(&self, hook: usize) -> bool {
        self.hooks[hook].iter().any(|link| link.watched)
    }

    #[inline]
    pub(crate) fn links(&self, hook: usize) -> &[Link<S>] {
        &self.hooks[hook]
    }

    /// The links that follow those in line.
    #[inline]
    pub(crate) fn rest(&self, hook: usize) -> &[Link<S>] {
        &self.hooks[hook][self.in_line[hook]..]
    }

    /// The position of the module at `address`, which a site has called, and the links after it.
    pub(super) fn split_at(&self, hook: usize, address: *const ()) -> (Position, &[Link<S>]) {
        let mut links = self.hooks[hook].iter();
        let link = links.find(|link| link.module() == address);
        let link = link.expect("a site calls only the modules on its hook");
        (link.position, links.as_slice())
    }

    /// Leaves the first `modules` on `hook` to its sites.
    pub(super) fn put_in_line(&mut self, hook: usize, modules: usize) {
        self.in_line[hook] = modules;
    }

    /// The modules on `hook`, in order.
    pub(super) fn instances(&self, hook: usize) -> impl Iterator<Item = &Instance<S>> {
        let links = self.hooks[hook].iter();
        links.map(|link| &self.modules[link.position.0])
    }

    pub(super) fn modules(&self) -> &[Instance<S>] {
        &self.modules
    }

    pub(crate) fn switchboard(&self) -> &Switchboard {
        &self.switchboard
    }
}

impl<S: Declared> Drop for Chains<S> {
    fn drop(&mut self) {
        // Last set up, first dropped.
        self.modules.reverse();
    }
}
