//! The one stack that a hook set's functions call.

use alloc::boxed::Box;
use core::sync::atomic::{AtomicBool, Ordering};

use once_cell::race::OnceBox;

use crate::hook::Call;
use crate::outcome::Outcome;
use crate::{Error, Fallback, HookSet, Report, Stack, patch};

/// A hook set's boot-once state.
pub struct BootCell<S: HookSet> {
    /// Held from before set-up starts, so that a boot that will lose runs no module's code.
    claimed: AtomicBool,
    stack: OnceBox<Stack<S>>,
}

impl<S: HookSet> BootCell<S> {
    /// A hook set that has not been booted.
    #[expect(clippy::new_without_default, reason = "only ever a static")]
    pub const fn new() -> Self {
        Self {
            claimed: AtomicBool::new(false),
            stack: OnceBox::new(),
        }
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<&Stack<S>> {
        self.stack.get()
    }
}

/// The right to boot. Dropped unused, by an error or a panic, it lets another boot try.
pub(crate) struct Claim<S: HookSet>(&'static BootCell<S>);

impl<S: HookSet> Claim<S> {
    pub(crate) fn take() -> Result<Self, Error> {
        let cell = S::__boot_cell();
        if cell.claimed.swap(true, Ordering::Acquire) {
            return Err(Error::AlreadyBooted);
        }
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
        if self.0.get().is_none() {
            self.0.claimed.store(false, Ordering::Release);
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BootOptions {
    pub(crate) portable: bool,
    pub(crate) require_patched: bool,
    pub(crate) gated_switches: bool,
    pub(crate) allow_remap: bool,
}

pub(crate) fn boot<S: HookSet>(
    options: BootOptions,
    build: impl FnOnce() -> Result<Stack<S>, Error>,
) -> Result<&'static Report, Error> {
    let claim = Claim::take()?;
    let mut stack = build()?;
    let reason = if options.portable {
        Fallback::Requested
    } else {
        match patch::stage(stack, options) {
            Ok(staged) => return Ok(staged.commit(claim).report()),
            Err(refused) => {
                let reason;
                (stack, reason) = *refused;
                reason
            }
        }
    };
    if options.require_patched {
        return Err(Error::NotPatched(reason));
    }
    stack.report.fall_back(&reason);
    Ok(claim.publish(stack).report())
}

/// What every site does until it is patched.
#[inline]
pub(crate) fn call_portable<'m, C: Call<'m>>(call: &mut C) -> C::Output {
    match Stack::<C::Set>::booted() {
        Some(stack) => stack.call(call),
        None if C::Set::ALLOW_BEFORE_BOOT => C::Output::proceed(),
        None => not_booted(C::Set::NAME, C::Set::HOOKS[C::INDEX].name),
    }
}

#[cold]
#[inline(never)]
fn not_booted(set: &str, hook: &str) -> ! {
    panic!(
        "`{set}::{hook}` was called before boot: call `Stack::<{set}>::builder()...boot()` first, \
         or declare `#[hooks({set}, before_boot = allow)]`"
    )
}
