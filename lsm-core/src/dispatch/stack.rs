//! A hook set and its stacks. Each names the other, so they share this file.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::{Any, TypeId};
use core::ptr::NonNull;
use core::{fmt, iter};

use once_cell::race::{OnceBox, OnceRef};

use super::builtin::List;
use super::chains::Chains;
use super::instance::Instance;
use super::link::Link;
use super::routes::{self, Routes, Routing, SiteRoutes, Table};
use super::switch::Switchboard;
use super::word::Word;
use crate::blobs::{Blobs, Blueprints};
use crate::error::Error;
use crate::report::{Backend, Fallback, HookReport, ModuleReport, Report};
use crate::set::call::Call;
use crate::set::hook::Declared;
#[cfg(feature = "std")]
use crate::set::hook::SetId;
use crate::set::module::Module;
use crate::set::outcome::Outcome;

/// A set of hooks. [`#[hooks]`](macro@crate::hooks) implements this; do not implement it by hand.
pub trait HookSet: Declared {
    /// What [`Stack::hooks`] returns: a `Copy` value with a method for each hook.
    type View<'stack>: Copy;

    #[doc(hidden)]
    const ROUTING: Routing<Self>;

    #[doc(hidden)]
    fn __view(stack: &Stack<Self>) -> Self::View<'_>;
    #[doc(hidden)]
    fn __boot_cell() -> &'static BootCell<Self>;
    #[doc(hidden)]
    fn __routes() -> SiteRoutes<Self>;
}

/// Where a hook set's booted stack is kept.
pub struct BootCell<S: HookSet>(OnceRef<'static, Stack<S>>);

impl<S: HookSet> BootCell<S> {
    /// A hook set that has not been booted.
    #[expect(clippy::new_without_default, reason = "only ever a static")]
    pub const fn new() -> Self {
        Self(OnceRef::new())
    }
}

/// An ordered set of modules for the hook set `S`.
///
/// One stack can be [booted](crate::Builder::boot), and the hook set's own functions then call it.
/// Any number can be [built](crate::Builder::build) and called through [`hooks`](Self::hooks), for
/// tests or for one policy per tenant.
pub struct Stack<S: HookSet> {
    routes: OwnRoutes<S>,
    pub(crate) chains: Chains<S>,
    blueprints: Blueprints,
    report: Report,
    /// Replaces `report` if patching fails after other threads can see the stack.
    amended_report: OnceBox<Report>,
    /// The first of several joined stacks owns the others.
    joined: Vec<Box<dyn AnyStack>>,
    /// Where this set's hooks start in `report`.
    first_hook: usize,
}

/// A table made by `S::ROUTING`, with its address ready for a site to load.
struct OwnRoutes<S: HookSet> {
    address: NonNull<()>,
    _table: Arc<dyn Table<S>>,
}

// SAFETY: the address stands for the table, which is `Send + Sync`.
unsafe impl<S: HookSet> Send for OwnRoutes<S> {}
// SAFETY: as for `Send`.
unsafe impl<S: HookSet> Sync for OwnRoutes<S> {}

impl<S: HookSet> Stack<S> {
    /// The stack that the hook set's functions call: the booted one, or that of this thread's scope.
    #[inline]
    pub fn booted() -> Option<&'static Self> {
        let booted = S::__boot_cell().0.get();
        #[cfg(feature = "std")]
        let booted = booted.or_else(super::entered::innermost);
        booted
    }

    pub(crate) fn new(
        mut chains: Chains<S>,
        blueprints: Blueprints,
        modules: Vec<ModuleReport>,
    ) -> Self {
        let table = (S::ROUTING.new)();
        let (types, backend) = (table.types(), Backend::Portable(Fallback::NotBooted));
        let hooks = S::HOOKS.iter().enumerate().map(|(hook, info)| {
            let in_line = routes::entries(&chains, hook, &types).len();
            chains.put_in_line(hook, in_line);
            let modules: Vec<_> = chains.instances(hook).map(|m| m.name.clone()).collect();
            HookReport {
                set: S::NAME,
                name: info.name,
                in_line: modules[..in_line].to_vec(),
                modules,
                awaited: info.awaited,
                backend: backend.clone(),
                sites: 0,
            }
        });
        let report = Report {
            sets: Vec::from([S::NAME]),
            modules,
            hooks: hooks.collect(),
            backend,
            writer: None,
            gated_switches: true,
            flipped_switches: false,
        };
        // SAFETY: sites reach this table only through the stack, which keeps `chains` as they are.
        unsafe { routes::connect(Arc::clone(&table), &chains) };
        Self {
            routes: OwnRoutes {
                address: NonNull::from_ref(&*table).cast(),
                _table: table,
            },
            chains,
            blueprints,
            report,
            amended_report: OnceBox::new(),
            joined: Vec::new(),
            first_hook: 0,
        }
    }

    /// Gives all the `stacks` one report, and the others to the first, which is for `S`.
    pub(crate) fn unite(mut stacks: Vec<Box<dyn AnyStack>>) -> Box<Self> {
        let mut report = stacks[0].report_mut().clone();
        for stack in &mut stacks[1..] {
            stack.set_first_hook(report.hooks.len());
            report.append(stack.report_mut());
        }
        for stack in &mut stacks {
            stack.report_mut().clone_from(&report);
        }
        let first: Box<dyn Any> = stacks.remove(0);
        let mut first: Box<Self> = first.downcast().expect("the first stack is for this set");
        first.joined = stacks;
        first
    }

    /// This stack, then those that it owns.
    pub(crate) fn with_joined(&self) -> impl DoubleEndedIterator<Item = &dyn AnyStack> {
        iter::once(self as &dyn AnyStack).chain(self.joined.iter().map(|stack| &**stack))
    }

    /// The stack for the set `T`, if its builder was [joined](crate::Builder::and) to this stack's.
    /// Only the first set's stack, which the builder returns, leads to the others.
    pub fn joined<T: HookSet>(&self) -> Option<&Stack<T>> {
        self.with_joined()
            .find_map(|stack| (stack as &dyn Any).downcast_ref())
    }

    /// This stack's hooks, as methods: `stack.hooks().file_open(..)`. These calls run built-in
    /// modules in line, and make an indirect call to each of the others, on the booted stack too.
    #[inline]
    pub fn hooks(&self) -> S::View<'_> {
        S::__view(self)
    }

    /// The first running module of type `M`.
    pub fn module<M: Module<S>>(&self) -> Option<&M> {
        self.chains.modules().iter().find_map(Instance::downcast)
    }

    /// Every running module of type `M`, in order, with its name.
    pub fn modules<M: Module<S>>(&self) -> impl Iterator<Item = (&str, &M)> {
        let modules = self.chains.modules().iter();
        modules.filter_map(|module| Some((module.name.as_str(), module.downcast()?)))
    }

    /// The running module called `name`, if it has the type `M`.
    pub fn module_named<M: Module<S>>(&self, name: &str) -> Option<&M> {
        let mut modules = self.chains.modules().iter();
        modules.find(|module| module.name == name)?.downcast()
    }

    /// Every [handle](crate::inspect::Inspector::handle) of type `T`, in order, with its module's name.
    pub fn handles<T: 'static>(&self) -> impl Iterator<Item = (&str, &T)> {
        let modules = self.chains.modules().iter();
        modules.filter_map(|module| Some((module.name.as_str(), module.handle()?)))
    }

    /// Builds every running module's state for one new object of type `O`, in joined sets too.
    ///
    /// # Errors
    ///
    /// When a module fails to build its state, or memory runs out. What was already built is
    /// dropped, and the host should refuse to create the object.
    pub fn blobs<O: 'static>(&self) -> Result<Blobs<O>, Error> {
        self.blueprints.build()
    }

    /// What this stack runs, and how. Joined stacks have one report, on all their sets.
    pub fn report(&self) -> &Report {
        self.amended_report.get().unwrap_or(&self.report)
    }

    #[cfg(feature = "bench")]
    pub(crate) fn hook_report(&self, hook: usize) -> &HookReport {
        &self.report().hooks[self.first_hook + hook]
    }

    #[inline(always)]
    pub(super) fn routes<L: List, const HOOKS: usize, const ENTRIES: usize>(
        &self,
    ) -> &Routes<S, L, HOOKS, ENTRIES> {
        // Both are constants, so this costs nothing.
        let asked = TypeId::of::<Routes<S, L, HOOKS, ENTRIES>>();
        assert!(S::ROUTING.table_type == asked, "not this set's routes");
        // SAFETY: the table was made by `S::ROUTING`, so it has this type, and `self` keeps it.
        unsafe { self.routes.address.cast().as_ref() }
    }

    /// The modules that a site has yet to call, once it has run those that `word` put in line.
    #[inline]
    pub(super) fn links_left(&self, hook: usize, word: Word) -> &[Link<S>] {
        match word.is_connected() {
            true => self.chains.rest(hook),
            false => self.chains.links(hook),
        }
    }
}

/// A [`Stack`] for any set.
pub(crate) trait AnyStack: Any + Send + Sync {
    #[cfg(feature = "std")]
    fn set(&self) -> SetId;
    fn switchboard(&self) -> &Switchboard;
    fn report_mut(&mut self) -> &mut Report;
    fn set_first_hook(&mut self, first_hook: usize);
    fn report_partly_patched(&self, reason: Fallback);
    /// Makes this the booted stack.
    fn publish(&'static self);
    /// Lets the set's own functions call this stack's modules without looking it up.
    fn connect_sites(&'static self);
}

impl<S: HookSet> AnyStack for Stack<S> {
    #[cfg(feature = "std")]
    fn set(&self) -> SetId {
        SetId::of::<S>()
    }

    fn switchboard(&self) -> &Switchboard {
        self.chains.switchboard()
    }

    fn report_mut(&mut self) -> &mut Report {
        &mut self.report
    }

    fn set_first_hook(&mut self, first_hook: usize) {
        self.first_hook = first_hook;
    }

    fn report_partly_patched(&self, reason: Fallback) {
        (self.amended_report).get_or_init(|| Box::new(self.report.partly_patched(reason)));
    }

    fn publish(&'static self) {
        // The set is booted only once, so the cell is empty and takes this very stack.
        S::__boot_cell().0.get_or_init(|| self);
    }

    fn connect_sites(&'static self) {
        // SAFETY: the chains are borrowed for ever.
        unsafe { routes::connect(S::__routes().0, &self.chains) };
    }
}

impl<S: HookSet> fmt::Debug for Stack<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stack")
            .field("order", &self.report.order().collect::<Vec<_>>())
            .field("backend", self.report().backend())
            .finish_non_exhaustive()
    }
}

/// The stack that a site calls, which only its cold paths have to find.
pub(super) trait Source<'m, S: HookSet>: Copy + Send {
    /// Whether boot patches this kind of site.
    const HAS_SLOTS: bool;

    fn stack(self) -> Option<&'m Stack<S>>;

    /// The stack of a module that the site has called.
    fn connected(self) -> &'m Stack<S> {
        self.stack().expect("a site calls modules only after boot")
    }
}

/// The booted stack, or that of this thread's scope.
#[derive(Clone, Copy)]
pub(super) struct InForce;

impl<'m, S: HookSet> Source<'m, S> for InForce {
    const HAS_SLOTS: bool = true;

    #[inline]
    fn stack(self) -> Option<&'m Stack<S>> {
        Stack::booted()
    }
}

impl<'m, S: HookSet> Source<'m, S> for &'m Stack<S> {
    const HAS_SLOTS: bool = false;

    #[inline]
    fn stack(self) -> Option<&'m Stack<S>> {
        Some(self)
    }
}

/// The result of a call with no stack in force.
#[inline]
pub(super) fn before_boot<C: Call>() -> C::Output {
    if !C::Set::ALLOW_BEFORE_BOOT {
        not_booted(C::Set::NAME, C::Set::HOOKS[C::INDEX].name);
    }
    C::Output::proceed()
}

#[cold]
#[inline(never)]
fn not_booted(set: &str, hook: &str) -> ! {
    panic!(
        "`{set}::{hook}` was called before boot: call `Stack::<{set}>::builder()...boot()` first, \
         or declare `#[hooks({set}, before_boot = allow)]`"
    )
}
