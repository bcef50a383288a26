//! The portable dispatcher: for each hook, a flat array of the modules that implement it.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::TypeId;
use core::ops::ControlFlow;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, Ordering};

use crate::call::PlainCall;
use crate::module::{Instance, Position};
use crate::outcome::Outcome;
use crate::switch::{Force, Switchboard};
use crate::{Error, HookId, HookSet};

/// Owns a stack's modules and flags, and the links that point into them. Both sit behind `Arc`s
/// and are never removed, so a link is valid for as long as its `Chains`.
pub(crate) struct Chains<S: HookSet> {
    hooks: Box<[Vec<Link<S>>]>,
    /// For each hook, how many of its first links the sites call in line.
    in_line: Box<[usize]>,
    /// For each hook, whether its last link has an advisory switch.
    ends_advisory: Box<[bool]>,
    modules: Vec<Instance<S>>,
    /// For each module.
    awaited: Vec<Awaited<S>>,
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

/// A module, as async hooks reach it.
pub struct Awaited<S: HookSet> {
    object: NonNull<S::Awaited>,
    module: *const (),
    module_type: TypeId,
}

// SAFETY: both pointers stand for shared references to a module, which is `Sync`.
unsafe impl<S: HookSet> Send for Awaited<S> {}
// SAFETY: as for `Send`.
unsafe impl<S: HookSet> Sync for Awaited<S> {}

impl<S: HookSet> Awaited<S> {
    #[inline]
    pub(crate) fn as_object(&self) -> &S::Awaited {
        // SAFETY: `self` is borrowed from the `Chains` that owns the module.
        unsafe { self.object.as_ref() }
    }

    #[inline]
    pub(crate) fn downcast<M: 'static>(&self) -> Option<&M> {
        // SAFETY: as for `as_object`, and the module has this type.
        (self.module_type == TypeId::of::<M>()).then(|| unsafe { &*self.module.cast() })
    }
}

/// A place in one hook's chain: the number of modules before it.
#[derive(Clone, Copy)]
pub(crate) struct Cursor(usize);

impl Cursor {
    pub(crate) const START: Self = Self(0);
}

impl<S: HookSet> Chains<S> {
    pub(crate) fn new(switchboard: Arc<Switchboard>) -> Self {
        Self {
            hooks: S::HOOKS.iter().map(|_| Vec::new()).collect(),
            in_line: S::HOOKS.iter().map(|_| 0).collect(),
            ends_advisory: S::HOOKS.iter().map(|_| false).collect(),
            modules: Vec::new(),
            awaited: Vec::new(),
            switchboard,
        }
    }

    /// Puts a module at the end of every hook that it implements.
    pub(crate) fn push(
        &mut self,
        instance: Instance<S>,
        switchable: &[(HookId<S>, Force)],
    ) -> Result<(), Error> {
        let foreign = |id: &&HookId<S>| instance.hooks().all(|hook| hook != id.index());
        if let Some(id) = switchable.iter().map(|(id, _)| id).find(foreign) {
            let (module, hook) = (instance.name, id.name());
            return Err(Error::ForeignSwitch { module, hook });
        }
        let position = Position(self.modules.len());
        self.modules.push(instance);
        let instance = &self.modules[position.0];
        let (plain, awaited) = instance.as_objects();
        self.awaited.push(Awaited {
            object: awaited.into(),
            module: instance.address(),
            module_type: instance.module_type(),
        });
        for hook in instance.hooks() {
            let switches = switchable.iter().filter(|(id, _)| id.index() == hook);
            let force = switches.map(|&(_, force)| force).max();
            self.ends_advisory[hook] = force == Some(Force::Advisory);
            self.hooks[hook].push(Link {
                module: plain.into(),
                flag: force.map(|_| NonNull::from(&self.switchboard.row(hook)[position.0])),
                position,
            });
        }
        Ok(())
    }

    /// Calls each module in turn, until one stops the chain.
    #[inline]
    pub(crate) fn run<'m, C: PlainCall<'m, Set = S>>(
        &'m self,
        call: &mut C,
        from: Cursor,
    ) -> ControlFlow<(Position, C::Output)> {
        for link in &self.hooks[C::INDEX][from.0..] {
            if self.is_off(link) {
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

    /// The next module that is on, in an async hook's chain. Moves `cursor` past it.
    #[inline]
    pub(crate) fn advance(
        &self,
        hook: usize,
        cursor: &mut Cursor,
    ) -> Option<(Position, &Awaited<S>)> {
        loop {
            let link = self.hooks[hook].get(cursor.0)?;
            cursor.0 += 1;
            if !self.is_off(link) {
                return Some((link.position, &self.awaited[link.position.0]));
            }
        }
    }

    pub(crate) fn after(&self, hook: usize, module: Position) -> Cursor {
        Cursor(self.hooks[hook].partition_point(|link| link.position <= module))
    }

    #[inline]
    pub(crate) fn after_in_line(&self, hook: usize) -> Cursor {
        Cursor(self.in_line[hook])
    }

    /// Leaves the first `modules` on `hook` to its sites.
    pub(crate) fn put_in_line(&mut self, hook: usize, modules: usize) {
        self.in_line[hook] = modules;
    }

    /// The modules on a hook, in order, each with its flag if it is switchable.
    pub(crate) fn links(
        &self,
        hook: usize,
        from: Cursor,
    ) -> impl Iterator<Item = (&Instance<S>, Option<&AtomicBool>)> {
        let links = self.hooks[hook][from.0..].iter();
        links.map(|link| (&self.modules[link.position.0], self.flag(link)))
    }

    /// Whether the last module on `hook` may be called while it is off.
    #[allow(dead_code, reason = "only where code is patched")]
    pub(crate) fn ends_advisory(&self, hook: usize) -> bool {
        self.ends_advisory[hook]
    }

    /// The position of the module at `address`, which a site has called.
    #[inline(never)]
    pub(crate) fn position_at(&self, address: *const ()) -> Position {
        let position = self.modules.iter().position(|m| m.address() == address);
        Position(position.expect("sites call only the booted stack's modules"))
    }

    #[inline]
    fn is_off(&self, link: &Link<S>) -> bool {
        self.flag(link)
            .is_some_and(|on| !on.load(Ordering::Acquire))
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
