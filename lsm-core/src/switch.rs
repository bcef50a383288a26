//! Hooks that a module turns on and off while other threads call them.
//!
//! A flag in memory decides, on every back end. Patching only removes the call when all of a hook's
//! flags are off, so a patch that fails cannot change a verdict.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::fmt;
use core::sync::atomic::{AtomicBool, Ordering};

use crate::Error;
use crate::module::Position;
use crate::patch::SwitchedSites;

/// A stack's flags: a row for each hook, with a flag for each module.
pub(crate) struct Switchboard {
    flags: Box<[AtomicBool]>,
    modules: usize,
    pub(crate) sites: SwitchedSites,
}

impl Switchboard {
    pub(crate) fn new(hooks: usize, modules: usize) -> Self {
        Self {
            flags: (0..hooks * modules).map(|_| false.into()).collect(),
            modules,
            sites: SwitchedSites::new(),
        }
    }

    pub(crate) fn row(&self, hook: usize) -> &[AtomicBool] {
        &self.flags[hook * self.modules..][..self.modules]
    }
}

/// Turns one module's part in one hook on and off. Made by [`Init::switch`](crate::Init::switch).
#[derive(Clone)]
pub struct Switch {
    switchboard: Arc<Switchboard>,
    hook: usize,
    module: Position,
}

impl Switch {
    pub(crate) fn new(
        switchboard: Arc<Switchboard>,
        hook: usize,
        module: Position,
        on: bool,
    ) -> Self {
        switchboard.row(hook)[module.0].store(on, Ordering::SeqCst);
        Self {
            switchboard,
            hook,
            module,
        }
    }

    /// Turns the hook on or off. Calls that start after this returns see the change, on every
    /// thread; a call already under way may still reach the module.
    ///
    /// Any thread may call this, from inside a hook too. It can take a lock and make system calls,
    /// so a signal handler must not.
    ///
    /// # Errors
    ///
    /// Switching on fails, and leaves the switch off, if it needs to write code and the process no
    /// longer can: see [`Builder::gated_switches`](crate::Builder::gated_switches). Switching off
    /// always succeeds.
    pub fn set(&self, on: bool) -> Result<(), Error> {
        let row = self.switchboard.row(self.hook);
        let sites = &self.switchboard.sites;
        sites
            .set(self.hook, row, self.module, on)
            .map_err(Error::Switch)
    }

    /// Whether the hook is on.
    pub fn is_on(&self) -> bool {
        self.switchboard.row(self.hook)[self.module.0].load(Ordering::SeqCst)
    }
}

impl fmt::Debug for Switch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Switch")
            .field("on", &self.is_on())
            .finish_non_exhaustive()
    }
}
