//! How a site reaches the stack in force when no patched code takes it there.

use crate::call::{Call, PlainCall};
use crate::chains::Cursor;
use crate::outcome::Outcome;
use crate::{HookSet, Stack};

/// Calls every module on the hook.
#[inline(always)]
pub(crate) fn call<'m, C: PlainCall<'m>>(call: C) -> C::Output {
    // Moved, so that the arguments are put in memory only on this path.
    out_of_line(&mut { call })
}

/// Calls the modules that follow those in line.
#[inline(always)]
#[allow(dead_code, reason = "only the back end that cannot patch needs it")]
pub(crate) fn call_rest<'m, C: PlainCall<'m>>(call: C) -> C::Output {
    rest_out_of_line(&mut { call })
}

#[cold]
#[inline(never)]
pub(crate) fn out_of_line<'m, C: PlainCall<'m>>(call: &mut C) -> C::Output {
    match Stack::<C::Set>::booted() {
        Some(stack) => stack.call(call, Cursor::START),
        None => before_boot::<C>(),
    }
}

#[cold]
#[inline(never)]
pub(crate) fn rest_out_of_line<'m, C: PlainCall<'m>>(call: &mut C) -> C::Output {
    let stack = booted::<C::Set>();
    stack.call(call, stack.chains.after_in_line(C::INDEX))
}

/// Ends a call that the module at `address` has stopped, having been called directly.
#[inline]
pub(crate) fn stopped_at<'m, C: PlainCall<'m>>(
    call: &mut C,
    address: *const (),
    outcome: C::Output,
) -> C::Output {
    let stack = booted::<C::Set>();
    if stack.has_plain_stops() {
        return outcome;
    }
    stack.stopped(call, stack.chains.position_at(address), outcome)
}

#[inline]
fn booted<S: HookSet>() -> &'static Stack<S> {
    Stack::booted().expect("a site calls modules directly only after boot")
}

/// The result of a call with no stack in force.
#[inline]
pub(crate) fn before_boot<C: Call>() -> C::Output {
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
