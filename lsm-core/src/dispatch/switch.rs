//! Hooks that a module turns on and off while other threads call them.
//!
//! A flag in memory decides, on every back end. Patching only removes the call when all of a hook's
//! flags are off, so a patch that fails cannot change a verdict. Sites that are not patched read a
//! copy of the flags, in their route's word. Only an advisory switch's flag may go untested.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::fmt;
use core::sync::atomic::{AtomicBool, Ordering, fence};

use once_cell::race::OnceBox;

use super::instance::Position;
use super::patch::SwitchedSites;
use super::word::Flags;
use crate::error::Error;

/// Brings one table's word for a hook up to date with that hook's flags. It takes no lock.
pub(super) type Mirror = Box<dyn Fn(usize, Flags<'_>) + Send + Sync>;

/// A stack's flags: a row for each hook, with a flag for each module.
pub(crate) struct Switchboard {
    flags: Box<[AtomicBool]>,
    /// Laid out alike: whether the module is told how the hook's calls end.
    following: Box<[AtomicBool]>,
    modules: usize,
    /// For the stack's own routes and, once it is booted, for the set's.
    mirrors: [OnceBox<Mirror>; 2],
    pub(crate) sites: SwitchedSites,
}

impl Switchboard {
    pub(crate) fn new(hooks: usize, modules: usize) -> Self {
        let all_off = || (0..hooks * modules).map(|_| false.into()).collect();
        Self {
            flags: all_off(),
            following: all_off(),
            modules,
            mirrors: Default::default(),
            sites: SwitchedSites::new(),
        }
    }

    pub(crate) fn row(&self, hook: usize) -> &[AtomicBool] {
        &self.flags[hook * self.modules..][..self.modules]
    }

    pub(super) fn following(&self, hook: usize) -> &[AtomicBool] {
        &self.following[hook * self.modules..][..self.modules]
    }

    /// Has `mirror` copy the flags of each of the `hooks`, now and whenever one changes.
    pub(super) fn add(&self, mirror: Mirror, hooks: usize) {
        let vacancy = self.mirrors.iter().find(|place| place.get().is_none());
        let vacancy = vacancy.expect("a stack has two tables of routes");
        vacancy.get_or_init(|| Box::new(mirror));
        (0..hooks).for_each(|hook| self.copy_flags(hook));
    }

    fn copy_flags(&self, hook: usize) {
        // Where a switch races with `add`, at least one of them sees what the other stored.
        fence(Ordering::SeqCst);
        let (on, following) = (self.row(hook), self.following(hook));
        for mirror in self.mirrors.iter().filter_map(OnceBox::get) {
            mirror(hook, Flags { on, following });
        }
    }
}

/// Turns one module's part in one hook on and off. Made by [`Init::switch`](crate::Init::switch),
/// [`Init::advisory_switch`](crate::Init::advisory_switch) or [`Init::follow`](crate::Init::follow).
#[derive(Clone)]
pub struct Switch {
    switchboard: Arc<Switchboard>,
    hook: usize,
    module: Position,
    controls: Controls,
}

/// What a switch turns on and off.
#[derive(Clone, Copy)]
pub(crate) enum Controls {
    Calls,
    Endings,
}

impl Switch {
    pub(crate) fn new(
        switchboard: Arc<Switchboard>,
        hook: usize,
        module: Position,
        controls: Controls,
        on: bool,
    ) -> Self {
        let switch = Self {
            switchboard,
            hook,
            module,
            controls,
        };
        switch.flag().store(on, Ordering::SeqCst);
        switch
    }

    fn flag(&self) -> &AtomicBool {
        let row = match self.controls {
            Controls::Calls => self.switchboard.row(self.hook),
            Controls::Endings => self.switchboard.following(self.hook),
        };
        &row[self.module.0]
    }

    /// Turns the hook on or off. Calls that start after this returns see the change, on every
    /// thread; a call already under way may still reach the module, and so may any call if the
    /// switch is [advisory](crate::Init::advisory_switch).
    ///
    /// Any thread may call this, from inside a hook too. On Linux with `std` it can take a lock and
    /// make system calls, so a signal handler must not. Elsewhere it takes no lock and allocates
    /// nothing, so an interrupt handler may.
    ///
    /// # Errors
    ///
    /// Switching on fails, and leaves the switch off, if it needs to write code and the process no
    /// longer can: see [`Builder::gated_switches`](crate::Builder::gated_switches). Switching off
    /// always succeeds.
    pub fn set(&self, on: bool) -> Result<(), Error> {
        let (switchboard, hook) = (&self.switchboard, self.hook);
        let store = || {
            let was_on = self.flag().swap(on, Ordering::SeqCst);
            switchboard.copy_flags(hook);
            was_on
        };
        if let Controls::Endings = self.controls {
            store();
            return Ok(());
        }
        let set = (switchboard.sites).set(hook, switchboard.row(hook), on, store);
        set.map_err(Error::Switch)
    }

    /// Whether the hook is on.
    pub fn is_on(&self) -> bool {
        self.flag().load(Ordering::SeqCst)
    }
}

impl fmt::Debug for Switch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Switch")
            .field("on", &self.is_on())
            .finish_non_exhaustive()
    }
}
