//! What a site reads: for each hook, a word, and the addresses that the word vouches for.
//!
//! A hook set has one table of routes in a static, which boot fills in for the set's own functions.
//! Each stack has another for `stack.hooks()`. So one piece of code serves both.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::TypeId;
use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::ops::Deref;
use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicU8, Ordering};

use super::builtin::List;
use super::chains::Chains;
use super::link::Link;
use super::switch::Mirror;
use super::word::{AtomicWord, Entry, Wire, Word};
use crate::set::hook::Declared;

/// A route for each hook of `S`, whose `builtin` list is `L`.
pub struct Routes<S: Declared, L, const HOOKS: usize, const ENTRIES: usize> {
    pub(super) hooks: [Route<S, [Once<*const ()>; ENTRIES]>; HOOKS],
    connected: AtomicBool,
    list: PhantomData<fn(L) -> L>,
}

/// Someone may observe a stop, or it may not be enforced.
const OBSERVED: u8 = 1 << 0;
/// A module has followed the hook. It is never cleared, so racing switches cannot lose it.
const FOLLOWED: u8 = 1 << 1;

/// What the sites of one hook read.
#[repr(C)]
pub struct Route<S: Declared, Modules: ?Sized = [Once<*const ()>]> {
    word: AtomicWord,
    /// The reasons why a stop may need more than returning.
    watched: AtomicU8,
    /// If the word says that they are all on, the first link that follows those in line.
    rest: Once<*const Link<S>>,
    /// If the word says that an entry runs, its module, which has the entry's type in the list.
    modules: Modules,
}

/// Not an atomic, whose load the compiler would keep for a module that never looks at `self`.
pub struct Once<T>(UnsafeCell<T>);

// SAFETY: a cell is written once, before the word that lets sites read it. It stands for shared
// references to modules and links, which are `Sync`.
unsafe impl<T> Sync for Once<T> {}
// SAFETY: as for `Sync`.
unsafe impl<T> Send for Once<T> {}

impl<S: Declared> Route<S> {
    /// # Safety
    ///
    /// This route's word must have said that the entry at `index` runs.
    #[inline(always)]
    pub(super) unsafe fn module(&self, index: usize) -> *const () {
        // SAFETY: the cell was written before that word, and never again.
        unsafe { *self.modules[index].0.get() }
    }

    #[inline(always)]
    pub(super) fn word(&self) -> Word {
        self.word.load()
    }

    #[inline(always)]
    pub(super) fn is_watched(&self) -> bool {
        self.watched.load(Ordering::Relaxed) != 0
    }

    /// The first link that is not in line.
    ///
    /// # Safety
    ///
    /// This route's word must have said that the rest are all on.
    #[inline(always)]
    pub(super) unsafe fn rest(&self) -> *const Link<S> {
        // SAFETY: the cell was written before that word, and never again.
        unsafe { *self.rest.0.get() }
    }
}

impl<S: Declared, L: List, const HOOKS: usize, const ENTRIES: usize> Routes<S, L, HOOKS, ENTRIES> {
    /// How a stack gets routes of this type.
    pub const ROUTING: Routing<S> = Routing {
        table_type: TypeId::of::<Self>(),
        new: || Arc::new(Self::new()),
    };

    /// Routes that send every call to the general loop.
    #[expect(clippy::new_without_default, reason = "needed only as a constant")]
    pub const fn new() -> Self {
        Self {
            hooks: [const {
                Route {
                    word: AtomicWord::unconnected(),
                    watched: AtomicU8::new(OBSERVED),
                    rest: Once(UnsafeCell::new(ptr::null())),
                    modules: [const { Once(UnsafeCell::new(ptr::null())) }; ENTRIES],
                }
            }; HOOKS],
            connected: AtomicBool::new(false),
            list: PhantomData,
        }
    }

    /// These routes, without the list's types, which may be less public than the hook set.
    #[inline(always)]
    pub fn erased(&'static self) -> SiteRoutes<S> {
        SiteRoutes(self)
    }
}

/// The routes that a set's own functions read.
pub struct SiteRoutes<S: Declared>(pub(crate) &'static dyn Table<S>);

/// Makes routes of the type that a set's sites have, without naming it.
pub struct Routing<S: Declared> {
    pub(super) table_type: TypeId,
    pub(super) new: fn() -> Arc<dyn Table<S>>,
}

/// [`Routes`], whatever its list.
pub(crate) trait Table<S: Declared>: Send + Sync {
    fn types(&self) -> Vec<TypeId>;
    fn route(&self, hook: usize) -> &Route<S>;
    fn connected(&self) -> &AtomicBool;
}

impl<S: Declared, L: List, const HOOKS: usize, const ENTRIES: usize> Table<S>
    for Routes<S, L, HOOKS, ENTRIES>
{
    fn types(&self) -> Vec<TypeId> {
        let mut types = Vec::new();
        L::push_types(&mut types);
        types
    }

    #[inline(always)]
    fn route(&self, hook: usize) -> &Route<S> {
        &self.hooks[hook]
    }

    fn connected(&self) -> &AtomicBool {
        &self.connected
    }
}

/// The entry of `types` that calls each of the hook's first modules, for as long as they are in order.
pub(super) fn entries<S: Declared>(
    chains: &Chains<S>,
    hook: usize,
    types: &[TypeId],
) -> Vec<Entry> {
    let mut later = Entry::all().zip(types);
    let entries = chains.instances(hook).map_while(|module| {
        later.find_map(|(entry, listed)| (*listed == module.module_type()).then_some(entry))
    });
    entries.collect()
}

/// Points `table` at the modules of `chains`, and has its words follow their switches.
///
/// # Safety
///
/// No site may read `table` once `chains` has been changed or dropped.
pub(super) unsafe fn connect<S: Declared>(
    table: impl Deref<Target = dyn Table<S>> + Clone + Send + Sync + 'static,
    chains: &Chains<S>,
) {
    let connected_before = table.connected().swap(true, Ordering::Relaxed);
    assert!(!connected_before, "these routes lead to another stack");
    let types = table.types();
    let wiring = (0..S::HOOKS.len()).map(|hook| {
        let (route, links) = (table.route(hook), chains.links(hook));
        let entries = entries(chains, hook, &types);
        // SAFETY: only this call writes the cells, and no site reads one until the switchboard,
        // below, has set the words.
        unsafe {
            for (entry, link) in entries.iter().zip(links) {
                *route.modules[entry.index()].0.get() = link.module();
            }
            *route.rest.0.get() = links[entries.len()..].as_ptr();
        }
        let wires = links.iter().enumerate().map(|(place, link)| Wire {
            module: link.position,
            switchable: link.flag().is_some(),
            entry: entries.get(place).copied(),
        });
        wires.collect::<Vec<_>>()
    });
    let wiring: Vec<_> = wiring.collect();
    let mirrored = table.clone();
    let mirror: Mirror = Box::new(move |hook, flags| {
        let route = mirrored.route(hook);
        if flags.following.iter().any(|on| on.load(Ordering::SeqCst)) {
            route.watched.fetch_or(FOLLOWED, Ordering::SeqCst);
        }
        route.word.refresh(&wiring[hook], flags);
    });
    chains.switchboard().add(mirror, S::HOOKS.len());
    // Only now, since patched sites may be running, and the hook may be followed.
    for hook in (0..S::HOOKS.len()).filter(|&hook| !chains.is_watched(hook)) {
        (table.route(hook).watched).fetch_and(!OBSERVED, Ordering::SeqCst);
    }
}
