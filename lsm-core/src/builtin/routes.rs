//! Where boot leaves the built-in modules' addresses, and the site that calls them.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::any::TypeId;
use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::ops::ControlFlow;
use core::ptr;
use core::sync::atomic::{AtomicBool, Ordering};

use super::list::{End, List, Then};
use super::word::{AtomicWord, Ending, Entry, Wire, Wiring, Word};
use crate::call::{Call, Invoke, PlainCall};
use crate::chains::{Chains, Cursor};
use crate::module::{Describe, implements};
use crate::outcome::{Outcome, unlikely};
use crate::{HookSet, patch, portable};

/// A route for each hook of `S`, whose `builtin` list is `L`.
pub struct Routes<S, L, const HOOKS: usize, const ENTRIES: usize> {
    hooks: [Route<[ModuleCell; ENTRIES]>; HOOKS],
    connected: AtomicBool,
    types: Invariant<(S, L)>,
}

type Invariant<T> = PhantomData<fn(T) -> T>;

/// If `word` says that an entry runs, that entry's cell holds a `&'static M`, where `M` is the
/// entry's type in the list.
#[repr(C)]
struct Route<Cells: ?Sized> {
    word: AtomicWord,
    modules: Cells,
}

/// Not an atomic, whose load the compiler would keep for a module that never looks at `self`.
pub struct ModuleCell(UnsafeCell<*const ()>);

// SAFETY: a cell is written once, before the word that lets sites read it, and modules are `Sync`.
unsafe impl Sync for ModuleCell {}

impl<S: HookSet, L: List, const HOOKS: usize, const ENTRIES: usize> Routes<S, L, HOOKS, ENTRIES> {
    /// Routes that send every call to the portable dispatcher.
    #[expect(clippy::new_without_default, reason = "only ever a static")]
    pub const fn new() -> Self {
        Self {
            hooks: [const {
                Route {
                    word: AtomicWord::unbooted(),
                    modules: [const { ModuleCell(UnsafeCell::new(ptr::null())) }; ENTRIES],
                }
            }; HOOKS],
            connected: AtomicBool::new(false),
            types: PhantomData,
        }
    }

    /// These routes, without the list's types, which may be less public than the hook set.
    #[inline]
    pub fn table(&'static self) -> RouteTable<S> {
        RouteTable(self, PhantomData)
    }
}

trait AnyRoutes {
    fn push_types(&self, types: &mut Vec<TypeId>);
    fn route(&self, hook: usize) -> &Route<[ModuleCell]>;
    fn connected(&self) -> &AtomicBool;
}

impl<S, L: List, const HOOKS: usize, const ENTRIES: usize> AnyRoutes
    for Routes<S, L, HOOKS, ENTRIES>
{
    fn push_types(&self, types: &mut Vec<TypeId>) {
        L::push_types(types);
    }

    #[inline]
    fn route(&self, hook: usize) -> &Route<[ModuleCell]> {
        &self.hooks[hook]
    }

    fn connected(&self) -> &AtomicBool {
        &self.connected
    }
}

/// The routes of `S`, as boot sees them.
pub struct RouteTable<S>(&'static dyn AnyRoutes, Invariant<S>);

impl<S: HookSet> RouteTable<S> {
    /// Whether the set is booted, and no module on `hook` is on but those in line.
    #[inline(always)]
    pub(crate) fn is_settled(&self, hook: usize) -> bool {
        self.0.route(hook).word.load().is_settled()
    }

    /// The `builtin` list.
    pub(super) fn types(&self) -> Vec<TypeId> {
        let mut types = Vec::new();
        self.0.push_types(&mut types);
        types
    }

    /// Fills the routes in. `in_line` gives the entries for a hook's first modules.
    pub(super) fn connect(
        &self,
        chains: &'static Chains<S>,
        in_line: impl Fn(usize) -> Vec<Entry>,
    ) {
        assert!(
            !self.0.connected().swap(true, Ordering::Relaxed),
            "booted twice"
        );
        let types = self.types();
        let wiring = (0..S::HOOKS.len()).map(|hook| {
            let route = self.0.route(hook);
            let mut entries = in_line(hook).into_iter();
            let wires = chains.links(hook, Cursor::START).map(|(module, flag)| {
                let entry = entries.next();
                if let Some(index) = entry.map(Entry::index) {
                    assert!(types[index] == module.module_type(), "misplaced module");
                    // SAFETY: only this call writes the cells, and no site reads one until the
                    // switchboard, below, has set the words.
                    unsafe { *route.modules[index].0.get() = module.address() };
                }
                let flag = flag.map(|_| chains.position_at(module.address()));
                Wire { flag, entry }
            });
            Wiring::new(&route.word, wires.collect())
        });
        chains.switchboard().connect(wiring.collect());
    }
}

/// A list whose types can all take the call `C`.
pub trait InLine<'m, C: Call>: List {
    /// The index of the last that implements the hook.
    const LAST: Option<usize>;

    /// Calls each module that `word` says is on, until one stops the chain, and gives its address.
    ///
    /// # Safety
    ///
    /// `word` and `modules` must be from one route, of a list that has this one from `index` on.
    unsafe fn run(
        call: &mut C,
        word: Word,
        modules: &[ModuleCell],
        index: usize,
    ) -> ControlFlow<(*const (), C::Output)>;
}

impl<C: Call> InLine<'_, C> for End {
    const LAST: Option<usize> = None;

    #[inline(always)]
    unsafe fn run(
        _: &mut C,
        _: Word,
        _: &[ModuleCell],
        _: usize,
    ) -> ControlFlow<(*const (), C::Output)> {
        ControlFlow::Continue(())
    }
}

impl<'m, C, M, Rest> InLine<'m, C> for Then<M, Rest>
where
    C: Invoke<'m, M>,
    M: Describe<<C::Set as HookSet>::Hooks>,
    Rest: InLine<'m, C>,
{
    const LAST: Option<usize> = match Rest::LAST {
        Some(index) => Some(index + 1),
        None if implements::<M, C>() => Some(0),
        None => None,
    };

    #[inline(always)]
    unsafe fn run(
        call: &mut C,
        word: Word,
        modules: &[ModuleCell],
        index: usize,
    ) -> ControlFlow<(*const (), C::Output)> {
        if const { implements::<M, C>() } && Entry::at(index).is_some_and(|entry| word.runs(entry))
        {
            // SAFETY: the word says that this entry runs, so the cell is no longer written.
            let module = || unsafe { *modules[index].0.get() };
            // SAFETY: and it holds a `&'static M`, since `M` is the list's type at `index`.
            let outcome = call.invoke(unsafe { &*module().cast::<M>() });
            if outcome.stops() {
                unlikely();
                return ControlFlow::Break((module(), outcome));
            }
        }
        // SAFETY: `Rest` is the same list from the next index on.
        unsafe { Rest::run(call, word, modules, index + 1) }
    }
}

/// Calls a hook on the stack in force.
#[inline(always)]
pub fn call<'m, C: PlainCall<'m>, L: InLine<'m, C>, const HOOKS: usize, const ENTRIES: usize>(
    routes: &'static Routes<C::Set, L, HOOKS, ENTRIES>,
    mut call: C,
) -> C::Output {
    if const { patch::PATCHES && L::LAST.is_none() } {
        return patch::call(call);
    }
    let route = &routes.hooks[C::INDEX];
    let word = route.word.load();
    macro_rules! run {
        ($word:expr) => {
            // SAFETY: this word runs no entry that the route's own does not, and the list is `L`.
            let ran = unsafe { L::run(&mut call, $word, &route.modules, 0) };
            if let ControlFlow::Break((module, outcome)) = ran {
                return stopped(Stopped {
                    call,
                    module,
                    outcome,
                });
            }
        };
    }
    // A small module's time goes on branches, so the last entry shares one with the test for the rest.
    if let Some(last) = const { last_entry(L::LAST) } {
        run!(word.without(last));
        match word.ending(last) {
            Ending::Last => {
                run!(Word::only(last));
                return C::Output::proceed();
            }
            Ending::Nothing => return C::Output::proceed(),
            Ending::Unsettled if word.runs(last) => {
                run!(Word::only(last));
            }
            Ending::Unsettled => {}
        }
    } else {
        run!(word);
        if word.is_settled() {
            return C::Output::proceed();
        }
    }
    unlikely();
    if !word.is_booted() {
        unlikely();
        return portable::call(call);
    }
    patch::call_rest(call)
}

const fn last_entry(index: Option<usize>) -> Option<Entry> {
    match index {
        Some(index) => Entry::at(index),
        None => None,
    }
}

/// A value of its own, so that the arguments are put in memory only once a module has stopped.
struct Stopped<C: Call> {
    call: C,
    module: *const (),
    outcome: C::Output,
}

#[cold]
#[inline(never)]
fn stopped<'m, C: PlainCall<'m>>(mut stopped: Stopped<C>) -> C::Output {
    portable::stopped_at(&mut stopped.call, stopped.module, stopped.outcome)
}
