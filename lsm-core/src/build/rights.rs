//! Who may put a stack in force: one boot, or any number of scopes, and never both.
//!
//! The state is kept here, by the set's type, and not in a static that the set points to. Patching
//! is sound only once, and a hand-written `HookSet` could point to a fresh static each time.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::TypeId;
use core::sync::atomic::{AtomicUsize, Ordering};

use once_cell::race::OnceBox;

use crate::dispatch::patch;
use crate::error::Error;
use crate::set::hook::SetId;

const IDLE: usize = 0;
/// Marks a boot. The other bits then tell the process that began it from a forked child.
const BOOTING: usize = 1;
const BOOTED: usize = 2;
/// With no boot, the state counts the scopes in these.
#[cfg(feature = "std")]
const ONE_SCOPE: usize = 4;

const NOBODY: usize = 0;

/// One hook set's entry in a list that only grows.
struct Rights {
    set: TypeId,
    /// Changed before set-up starts, so that a boot that will lose runs no module's code.
    state: AtomicUsize,
    /// The thread that is booting.
    booter: AtomicUsize,
    next: OnceBox<Self>,
}

enum Obstacle {
    Booted,
    /// With the state that says so.
    Booting(usize),
    Scopes,
}

impl Rights {
    fn of(set: TypeId) -> &'static Self {
        static FIRST: OnceBox<Rights> = OnceBox::new();
        let mut place = &FIRST;
        loop {
            let rights = place.get_or_init(|| {
                Box::new(Self {
                    set,
                    state: AtomicUsize::new(IDLE),
                    booter: AtomicUsize::new(NOBODY),
                    next: OnceBox::new(),
                })
            });
            if rights.set == set {
                return rights;
            }
            place = &rights.next;
        }
    }

    /// Changes the state, unless the set is booted, or is being, or `next` refuses.
    fn advance(&self, next: impl Fn(usize) -> Option<usize>) -> Result<(), Obstacle> {
        let next = |state| (state != BOOTED && state & BOOTING == 0).then(|| next(state))?;
        match (self.state).fetch_update(Ordering::Acquire, Ordering::Acquire, next) {
            Ok(_) => Ok(()),
            Err(BOOTED) => Err(Obstacle::Booted),
            Err(state) if state & BOOTING != 0 => Err(Obstacle::Booting(state)),
            Err(_) => Err(Obstacle::Scopes),
        }
    }

    /// Gives the boot under way some time, unless it can never end while this thread waits.
    #[cfg(feature = "std")]
    fn wait(&self, state: usize) -> Result<(), Error> {
        let own_boot = self.booter.load(Ordering::Relaxed) == this_thread();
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

/// A non-zero number that no other living thread has, found without allocating or a system call.
#[cfg(feature = "std")]
fn this_thread() -> usize {
    std::thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| core::ptr::from_ref(mark).addr())
}

fn booting_here() -> usize {
    (patch::lineage() as usize) << 1 | BOOTING
}

/// The right to boot one set. Dropped unused, by an error or a panic, it lets another boot try.
pub(super) struct Claim(&'static Rights);

impl Claim {
    /// Claims every set or none. It holds none while it waits, so boots cannot wait for each other.
    pub(super) fn take_all(sets: impl Iterator<Item = SetId>) -> Result<Vec<Self>, Error> {
        let mut sets: Vec<_> = sets.collect();
        // In one order for all, so that two boots do not keep taking what the other needs next.
        sets.sort_unstable_by_key(|set| set.id);
        'again: loop {
            let (mut claims, mut booted, mut unbooted) = (Vec::new(), None, None);
            for set in &sets {
                let rights = Rights::of(set.id);
                match rights.advance(|state| (state == IDLE).then(booting_here)) {
                    Ok(()) => {
                        #[cfg(feature = "std")]
                        (rights.booter).store(this_thread(), Ordering::Relaxed);
                        claims.push(Self(rights));
                        unbooted = Some(set.name);
                    }
                    Err(Obstacle::Booted) => booted = Some(set.name),
                    Err(Obstacle::Scopes) => return Err(Error::ScopeInForce),
                    Err(Obstacle::Booting(state)) => {
                        drop(claims);
                        rights.wait(state)?;
                        continue 'again;
                    }
                }
            }
            return match (booted, unbooted) {
                (None, _) => Ok(claims),
                (Some(_), None) => Err(Error::AlreadyBooted),
                (Some(booted), Some(unbooted)) => Err(Error::PartlyBooted { booted, unbooted }),
            };
        }
    }

    /// Records that the set is booted, for good.
    pub(super) fn spend(self) {
        self.0.state.store(BOOTED, Ordering::Release);
        core::mem::forget(self);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.booter.store(NOBODY, Ordering::Relaxed);
        self.0.state.store(IDLE, Ordering::Release);
    }
}

/// The right to have a scope. While any is held, no boot can start.
#[cfg(feature = "std")]
pub(super) struct Lease(&'static Rights);

#[cfg(feature = "std")]
impl Lease {
    pub(super) fn take(set: SetId) -> Result<Self, Error> {
        let rights = Rights::of(set.id);
        loop {
            match rights.advance(|state| state.checked_add(ONE_SCOPE)) {
                Ok(()) => return Ok(Self(rights)),
                Err(Obstacle::Booted) => return Err(Error::AlreadyBooted),
                Err(Obstacle::Booting(state)) => rights.wait(state)?,
                Err(Obstacle::Scopes) => return Err(Error::OutOfMemory),
            }
        }
    }
}

#[cfg(feature = "std")]
impl Drop for Lease {
    fn drop(&mut self) {
        self.0.state.fetch_sub(ONE_SCOPE, Ordering::Release);
    }
}
