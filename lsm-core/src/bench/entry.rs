//! A module's hook as a function pointer, which a list calls with or without a retpoline.

#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::pin::pin;
use core::task::Poll;
use core::{mem, ptr};

use super::tools::list::{self, Spare};
use super::waiter::{Stalled, Waiter};
use crate::set::call::{Call, Invoke};
use crate::set::outcome::{Outcome, unlikely};
use crate::set::turn::{Begin, Lender, Turn};

/// How one module's part in a call ended.
pub type End<T> = Result<T, Stalled>;

/// A module, and a function into which its hook is inlined.
pub trait Entry<C: Call> {
    /// Runs the hook to its end.
    fn follow<const RETPOLINE: bool>(&self, call: &mut C, waiter: &Waiter) -> End<C::Output>;
}

/// What to call in order to reach `$function`, and the first argument to give it.
macro_rules! target {
    ($function:expr, $retpoline:expr) => {
        match $retpoline {
            false => ($function, Spare::uninit()),
            true => (list::retpoline(), Spare::new($function as usize)),
        }
    };
}

/// The entry for a plain hook.
pub struct Plain<'m, C: Call> {
    function: Invoker<C, C::Output>,
    module: *const (),
    borrow: PhantomData<&'m ()>,
}

/// Returns true if the call goes on, and otherwise fills in its last argument.
type Invoker<C, T> = unsafe extern "C-unwind" fn(Spare, *const (), &mut C, &mut Option<T>) -> bool;

impl<'m, C: Call> Plain<'m, C> {
    /// The hook of `module` that `C` calls.
    pub fn new<M>(module: &'m M) -> Self
    where
        C: Invoke<'m, M>,
    {
        Self {
            function: invoke::<C, M>,
            module: ptr::from_ref(module).cast(),
            borrow: PhantomData,
        }
    }

    /// Runs the hook with no entry.
    #[inline(always)]
    pub fn run<M: ?Sized>(call: &mut C, module: &'m M, _: &Waiter) -> End<C::Output>
    where
        C: Invoke<'m, M>,
    {
        Ok(call.invoke(module))
    }
}

/// # Safety
///
/// `module` must be an `&'m M`.
unsafe extern "C-unwind" fn invoke<'m, C: Invoke<'m, M>, M: 'm>(
    _: Spare,
    module: *const (),
    call: &mut C,
    stop: &mut Option<C::Output>,
) -> bool {
    // SAFETY: the caller's promise.
    let outcome = call.invoke(unsafe { &*module.cast() });
    if !outcome.stops() {
        return true;
    }
    unlikely();
    // It was `None`, and a test for that would be timed.
    mem::forget(stop.replace(outcome));
    false
}

impl<C: Call> Entry<C> for Plain<'_, C> {
    #[inline(always)]
    fn follow<const RETPOLINE: bool>(&self, call: &mut C, _: &Waiter) -> End<C::Output> {
        let mut stop = None;
        // SAFETY: the function takes a `Spare` first and returns in a register. `new` paired it with
        // a module of its type, which is still borrowed.
        let goes_on = unsafe {
            let (target, spare) = target!(self.function, RETPOLINE);
            target(spare, self.module, call, &mut stop)
        };
        if goes_on {
            mem::forget(stop);
            return Ok(C::Output::proceed());
        }
        Ok(stop.expect("the module gave its result"))
    }
}

/// The entry for an async hook. As in the real dispatcher, the future goes in the caller's room.
pub struct Awaited<'m, C: Call> {
    function: Beginner<C, C::Output>,
    module: *const (),
    borrow: PhantomData<&'m ()>,
}

/// Puts the result of the first poll in its last argument.
#[allow(improper_ctypes_definitions, reason = "only Rust calls it")]
type Beginner<C, T> = for<'call> unsafe extern "C-unwind" fn(
    Spare,
    *const (),
    &'call mut C,
    Turn<'_, '_, 'call, T>,
    &mut Poll<T>,
);

impl<'m, C: Call> Awaited<'m, C> {
    /// The hook of `module` that `C` calls.
    pub fn new<M>(module: &'m M) -> Self
    where
        C: Begin<'m, M, C::Output>,
    {
        Self {
            function: begin::<C, M>,
            module: ptr::from_ref(module).cast(),
            borrow: PhantomData,
        }
    }

    /// Runs the hook to its end with no entry.
    #[inline(always)]
    pub fn run<M: ?Sized>(call: &mut C, module: &'m M, waiter: &Waiter) -> End<C::Output>
    where
        C: Begin<'m, M, C::Output>,
    {
        lend(Borrowed(call), module, waiter)
    }
}

/// # Safety
///
/// `module` must be an `&'m M`.
#[allow(improper_ctypes_definitions, reason = "only Rust calls it")]
unsafe extern "C-unwind" fn begin<'m, 'call, C: Call + Begin<'m, M, C::Output>, M: 'm>(
    _: Spare,
    module: *const (),
    call: &'call mut C,
    turn: Turn<'_, '_, 'call, C::Output>,
    poll: &mut Poll<C::Output>,
) {
    // SAFETY: the caller's promise.
    let first = call.begin(unsafe { &*module.cast() }, turn);
    // It was `Pending`, and a test for that would be timed.
    mem::forget(mem::replace(poll, first));
}

impl<C: Call> Entry<C> for Awaited<'_, C> {
    #[inline(always)]
    fn follow<const RETPOLINE: bool>(&self, call: &mut C, waiter: &Waiter) -> End<C::Output> {
        lend(Listed::<C, RETPOLINE>(call), self, waiter)
    }
}

#[inline(always)]
fn lend<'m, M: ?Sized, R>(call: impl Begin<'m, M, R>, module: &'m M, waiter: &Waiter) -> End<R> {
    let mut lender = pin!(Lender::new(call));
    let first = lender.as_mut().begin(module, &mut waiter.context());
    waiter.go_on(first, |context| lender.as_mut().resume(context))
}

/// A call that a lender has for one module only.
struct Borrowed<'a, C>(&'a mut C);

impl<'m, C: Begin<'m, M, R>, M: ?Sized, R> Begin<'m, M, R> for Borrowed<'_, C> {
    #[inline(always)]
    fn begin<'call>(&'call mut self, module: &'m M, turn: Turn<'_, '_, 'call, R>) -> Poll<R> {
        self.0.begin(module, turn)
    }
}

/// The same, for a module that is reached through its entry.
struct Listed<'a, C, const RETPOLINE: bool>(&'a mut C);

impl<'e, 'm, C: Call, const RETPOLINE: bool> Begin<'e, Awaited<'m, C>, C::Output>
    for Listed<'_, C, RETPOLINE>
{
    #[inline(always)]
    fn begin<'call>(
        &'call mut self,
        entry: &'e Awaited<'m, C>,
        turn: Turn<'_, '_, 'call, C::Output>,
    ) -> Poll<C::Output> {
        let mut poll = Poll::Pending;
        // SAFETY: the function takes a `Spare` first and returns nothing. `new` paired it with a
        // module of its type, which is still borrowed.
        unsafe {
            let (target, spare) = target!(entry.function, RETPOLINE);
            target(spare, entry.module, self.0, turn, &mut poll);
        }
        poll
    }
}
