//! Who may put a stack in force: one boot, or any number of scopes, and never both.

use alloc::boxed::Box;
use core::sync::atomic::{AtomicUsize, Ordering};

use once_cell::race::OnceBox;

use crate::{Error, HookSet, Stack, patch};

/// In `state`, marks a boot. The other bits then tell the process that began it from a forked child.
const BOOTING: usize = 1;
/// With no boot, `state` counts the scopes in these.
#[cfg(feature = "std")]
const ONE_SCOPE: usize = 2;
const IDLE: usize = 0;
const NOBODY: usize = 0;

/// A hook set's boot-once state.
pub struct BootCell<S: HookSet> {
    /// Changed before set-up starts, so that a boot that will lose runs no module's code.
    state: AtomicUsize,
    /// The thread that is booting.
    booter: AtomicUsize,
    stack: OnceBox<Stack<S>>,
}

impl<S: HookSet> BootCell<S> {
    /// A hook set that has not been booted.
    #[expect(clippy::new_without_default, reason = "only ever a static")]
    pub const fn new() -> Self {
        Self {
            state: AtomicUsize::new(IDLE),
            booter: AtomicUsize::new(NOBODY),
            stack: OnceBox::new(),
        }
    }

    /// The booted stack, or that of this thread's scope.
    #[inline]
    pub(crate) fn in_force(&self) -> Option<&Stack<S>> {
        self.stack.get().or_else(|| self.scoped())
    }

    #[cold]
    fn scoped(&self) -> Option<&Stack<S>> {
        // A thread that has a scope sees at least its own count.
        #[cfg(feature = "std")]
        if self.state.load(Ordering::Relaxed) != IDLE {
            return super::scope::innermost();
        }
        None
    }

    /// Changes the state once no boot is under way.
    fn advance(&self, next: impl Fn(usize) -> Result<usize, Error>) -> Result<(), Error> {
        loop {
            let state = self.state.load(Ordering::Acquire);
            if self.stack.get().is_some() {
                return Err(Error::AlreadyBooted);
            }
            if state & BOOTING != 0 {
                self.wait(state)?;
                continue;
            }
            let (success, failure) = (Ordering::Acquire, Ordering::Relaxed);
            if self
                .state
                .compare_exchange(state, next(state)?, success, failure)
                .is_ok()
            {
                return Ok(());
            }
        }
    }

    /// Gives the boot under way some time, unless it can never end while this thread waits.
    #[cfg(feature = "std")]
    fn wait(&self, state: usize) -> Result<(), Error> {
        let own_boot = self.booter.load(Ordering::Relaxed) == crate::thread::token();
        if own_boot || state != booting_here() {
            return Err(Error::BootInProgress);
        }
        // Not a condition variable, whose lock a fork could leave held. Boots seldom meet.
        std::thread::sleep(core::time::Duration::from_millis(1));
        Ok(())
    }

    /// Without threads to tell apart, the boot under way may be the caller's own.
    #[cfg(not(feature = "std"))]
    fn wait(&self, _: usize) -> Result<(), Error> {
        Err(Error::BootInProgress)
    }
}

fn booting_here() -> usize {
    (patch::lineage() as usize) << 1 | BOOTING
}

/// The right to boot. Dropped unused, by an error or a panic, it lets another boot try.
pub(crate) struct Claim<S: HookSet>(&'static BootCell<S>);

impl<S: HookSet> Claim<S> {
    pub(crate) fn take() -> Result<Self, Error> {
        let cell = S::__boot_cell();
        cell.advance(|state| match state {
            IDLE => Ok(booting_here()),
            _ => Err(Error::ScopeInForce),
        })?;
        #[cfg(feature = "std")]
        cell.booter.store(crate::thread::token(), Ordering::Relaxed);
        Ok(Self(cell))
    }

    /// From here on, unpatched sites call `stack`.
    pub(crate) fn publish(self, stack: Stack<S>) -> &'static Stack<S> {
        // The claim is exclusive, so the cell is empty and takes this very stack.
        self.0.stack.get_or_init(|| Box::new(stack))
    }
}

impl<S: HookSet> Drop for Claim<S> {
    fn drop(&mut self) {
        if self.0.stack.get().is_none() {
            self.0.booter.store(NOBODY, Ordering::Relaxed);
            self.0.state.store(IDLE, Ordering::Release);
        }
    }
}

/// The right to have a scope. While any is held, no boot can start.
#[cfg(feature = "std")]
pub(super) struct Lease<S: HookSet>(&'static BootCell<S>);

#[cfg(feature = "std")]
impl<S: HookSet> Lease<S> {
    pub(super) fn take() -> Result<Self, Error> {
        let cell = S::__boot_cell();
        cell.advance(|state| state.checked_add(ONE_SCOPE).ok_or(Error::OutOfMemory))?;
        Ok(Self(cell))
    }
}

#[cfg(feature = "std")]
impl<S: HookSet> Drop for Lease<S> {
    fn drop(&mut self) {
        self.0.state.fetch_sub(ONE_SCOPE, Ordering::Release);
    }
}
