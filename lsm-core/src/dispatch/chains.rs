//! A stack's modules, hook by hook, and the general loop over them.
//!
//! That loop handles every case: it tests each switch, tells the observers, carries on past a
//! permissive module, and tells the modules that follow a hook how each call ends. Sites do the usual
//! cases themselves, and come here for the rest.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, Ordering};

use super::instance::{Instance, Position};
use super::link::Link;
use super::reporter::Observers;
use super::requests::Requests;
use super::switch::Switchboard;
use crate::error::Error;
use crate::observe::stop::blame::{Author, PartName};
use crate::observe::stop::{Effect, Ending, Observed, Observer, Origin};
use crate::set::call::PlainCall;
use crate::set::hook::{Declared, HookId, hook_id};
use crate::set::outcome::{Outcome, Reply};

/// Owns a stack's modules and flags, and the links that point into them. Both sit behind `Arc`s
/// and are never removed, so a link is valid for as long as its `Chains`.
pub(crate) struct Chains<S: Declared> {
    hooks: Box<[Vec<Link<S>>]>,
    /// For each hook, how many of its first links the sites call in line.
    in_line: Box<[usize]>,
    modules: Vec<Instance<S>>,
    observers: Arc<Observers<S>>,
    /// Whether any module may ask how a call ends.
    has_followers: bool,
    /// Whether there are observers or followers, for the modules' reporters.
    is_heard: Arc<AtomicBool>,
    switchboard: Arc<Switchboard>,
}

impl<S: Declared> Chains<S> {
    pub(crate) fn new(switchboard: Arc<Switchboard>, observers: Vec<Observer<S>>) -> Self {
        Self {
            hooks: S::HOOKS.iter().map(|_| Vec::new()).collect(),
            in_line: S::HOOKS.iter().map(|_| 0).collect(),
            modules: Vec::new(),
            is_heard: Arc::new((!observers.is_empty()).into()),
            observers: Arc::new(Observers(observers.into())),
            has_followers: false,
            switchboard,
        }
    }

    /// Puts a module at the end of every hook that it implements.
    pub(crate) fn push(
        &mut self,
        mut instance: Instance<S>,
        requests: Requests<S>,
    ) -> Result<(), Error> {
        let Requests {
            switches,
            follows,
            reporters,
        } = requests;
        let foreign = |id: &&HookId<S>| instance.hooks().all(|(hook, _)| hook != id.index());
        let mut switched = switches.iter().map(|(id, _)| id).chain(&follows);
        if let Some(id) = switched.find(foreign) {
            let (module, hook) = (instance.name, id.name());
            return Err(Error::ForeignSwitch { module, hook });
        }
        if !follows.is_empty() && instance.follower.is_none() {
            let cause = "only an `Inspector` whose `FOLLOWS` is true can follow a hook".into();
            let module = instance.name;
            return Err(Error::Setup { module, cause });
        }
        if !follows.is_empty() {
            self.has_followers = true;
            self.is_heard.store(true, Ordering::Relaxed);
        }
        for (reporter, module_type) in reporters {
            // A module that wraps another may drop its denial, and later make one of its own.
            let is_its_own = module_type == instance.module_type();
            let author = is_its_own.then(|| *instance.author.get_or_insert_with(Author::new));
            reporter.connect(&instance.name, author, &self.is_heard, &self.observers);
        }
        let position = self.next();
        self.modules.push(instance);
        let instance = &self.modules[position.0];
        for (hook, shim) in instance.hooks() {
            let own = switches.iter().filter(|(id, _)| id.index() == hook);
            let force = own.map(|&(_, force)| force).max();
            let switch = force.map(|force| (&self.switchboard.row(hook)[position.0], force));
            let (chain, observed) = (&mut self.hooks[hook], !self.observers.0.is_empty());
            // SAFETY: links are only lent out, and `self` keeps the module and the switchboard.
            unsafe { Link::push(chain, (instance, position), shim, switch, observed) };
        }
        if self.has_followers {
            // A name that nobody picked up would go to a later denial, so each is, followed or not.
            for link in self.hooks.iter_mut().flatten() {
                link.watched |= self.modules[link.position.0].author.is_some();
            }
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
        self.passed(call)
    }

    /// Ends a call that no module has stopped.
    #[inline(always)]
    pub(super) fn passed<C: Observed<Set = S>>(&self, call: &C) -> C::Output {
        if self.has_followers {
            self.tell_followers(call, Ending::Passed);
        }
        C::Output::proceed()
    }

    #[inline(never)]
    fn tell_followers<C: Observed<Set = S>>(&self, call: &C, ending: Ending<'_>) {
        let following = self.switchboard.following(C::INDEX);
        for link in &self.hooks[C::INDEX] {
            if following[link.position.0].load(Ordering::Acquire)
                && link.is_on()
                && let Some(follower) = &self.modules[link.position.0].follower
            {
                call.tell(&**follower, ending);
            }
        }
    }

    /// Ends a call that the module at `address` has stopped, or carries on past it if it is permissive
    /// or only follows the call.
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

    /// Tells the observers if `module` has stopped a call. True if that ends it, which its followers
    /// are then told.
    #[inline]
    pub(crate) fn observe<C: Observed<Set = S>>(
        &self,
        call: &C,
        module: Position,
        outcome: &C::Output,
    ) -> bool {
        let Some(reply) = outcome.reply() else {
            return false;
        };
        let instance = &self.modules[module.0];
        let effect = match reply {
            Reply::Answer(_) => Effect::Answered,
            Reply::Denial(_) if instance.permissive => Effect::WouldDeny,
            Reply::Denial(_) => Effect::Denied,
        };
        let name;
        let part = match instance.author {
            Some(author) if effect != Effect::Answered => {
                name = author.take();
                name.as_ref().map(PartName::as_str)
            }
            _ => None,
        };
        let origin = Origin {
            hook: hook_id(C::INDEX),
            module: &instance.name,
            part,
            effect,
        };
        (self.observers).tell(&origin, |show| call.show(outcome, show));
        if self.has_followers
            && let Some(ending) = origin.ending()
        {
            self.tell_followers(call, ending);
        }
        effect != Effect::WouldDeny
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

    /// The position of the next module to be pushed.
    pub(crate) fn next(&self) -> Position {
        Position(self.modules.len())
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
