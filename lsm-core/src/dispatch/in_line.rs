//! Calls the built-in modules by name: one test of the word, and one direct call, for each type.

#![allow(unsafe_code)]

use core::ops::ControlFlow;
use core::pin::Pin;
use core::task::{Context, Poll};

use super::builtin::{End, List, Then};
use super::routes::Route;
use super::word::{Entry, Word};
use crate::set::call::{Call, Invoke};
use crate::set::hook::Declared;
use crate::set::module::{Describe, implements};
use crate::set::outcome::{Outcome, unlikely};
use crate::set::turn::{Begin, Lender};

/// A way to call a module of type `M`.
pub trait Caller<'m, M: ?Sized> {
    /// What keeps the chain from going on.
    type Halt;

    /// Calls the module.
    fn call(&mut self, module: &'m M) -> ControlFlow<Self::Halt>;
}

/// Makes a plain hook's call.
pub struct Plain<'a, C>(pub(super) &'a mut C);

impl<'m, C: Invoke<'m, M>, M> Caller<'m, M> for Plain<'_, C> {
    type Halt = C::Output;

    #[inline(always)]
    fn call(&mut self, module: &'m M) -> ControlFlow<C::Output> {
        match self.0.invoke(module) {
            outcome if outcome.stops() => ControlFlow::Break(outcome),
            _ => ControlFlow::Continue(()),
        }
    }
}

/// Starts an async hook's call, and halts too if the module has to wait.
pub struct Awaited<'a, 'waker, 'm, C: Call> {
    pub(super) lender: Pin<&'a mut Lender<'m, C, C::Output>>,
    pub(super) context: &'a mut Context<'waker>,
}

impl<'m, C: Call + Begin<'m, M, C::Output>, M: ?Sized> Caller<'m, M> for Awaited<'_, '_, 'm, C> {
    type Halt = Poll<C::Output>;

    #[inline(always)]
    fn call(&mut self, module: &'m M) -> ControlFlow<Self::Halt> {
        match self.lender.as_mut().begin(module, self.context) {
            Poll::Ready(outcome) if !outcome.stops() => ControlFlow::Continue(()),
            halt => ControlFlow::Break(halt),
        }
    }
}

/// A `builtin` list whose types can all take a plain hook's call `C`.
pub trait InLine<'m, C: Call>: List {
    /// The index of the last that implements the hook.
    const LAST: Option<usize>;

    /// Calls each module that `word` says is on, until one stops the chain, and gives its address.
    ///
    /// # Safety
    ///
    /// `word` must run no entry that a word of `route` did not. The route's list must have this one
    /// from `index` on, and its modules must live for `'m`.
    unsafe fn run(
        call: &mut C,
        word: Word,
        route: &Route<C::Set>,
        index: usize,
    ) -> ControlFlow<(*const (), C::Output)>;
}

/// The same for an async hook's.
pub trait AwaitInLine<'m, C: Call>: List {
    /// Starts each module that `word` says is on, until one stops the chain or has to wait.
    ///
    /// # Safety
    ///
    /// As for [`InLine::run`].
    unsafe fn run(
        call: &mut Awaited<'_, '_, 'm, C>,
        word: Word,
        route: &Route<C::Set>,
        index: usize,
    ) -> ControlFlow<(*const (), Poll<C::Output>)>;
}

/// Calls the entry at `index`, if its type `M` implements the hook and `word` says that it runs.
///
/// # Safety
///
/// As for [`InLine::run`], with `M` the list's type at `index`.
#[inline(always)]
unsafe fn run_entry<'m, C: Call, M: Describe<<C::Set as Declared>::Hooks>, K: Caller<'m, M>>(
    caller: &mut K,
    word: Word,
    route: &Route<C::Set>,
    index: usize,
) -> ControlFlow<(*const (), K::Halt)> {
    if const { implements::<M, C>() } && Entry::at(index).is_some_and(|entry| word.runs(entry)) {
        // SAFETY: the word says that this entry runs.
        let module = || unsafe { route.module(index) };
        // SAFETY: it is a live `M`, by the caller's promise.
        if let ControlFlow::Break(halt) = caller.call(unsafe { &*module().cast::<M>() }) {
            unlikely();
            return ControlFlow::Break((module(), halt));
        }
    }
    ControlFlow::Continue(())
}

impl<C: Call> InLine<'_, C> for End {
    const LAST: Option<usize> = None;

    #[inline(always)]
    unsafe fn run(
        _: &mut C,
        _: Word,
        _: &Route<C::Set>,
        _: usize,
    ) -> ControlFlow<(*const (), C::Output)> {
        ControlFlow::Continue(())
    }
}

impl<'m, C, M, Rest> InLine<'m, C> for Then<M, Rest>
where
    C: Invoke<'m, M>,
    M: Describe<<C::Set as Declared>::Hooks>,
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
        route: &Route<C::Set>,
        index: usize,
    ) -> ControlFlow<(*const (), C::Output)> {
        // SAFETY: the caller's promise. `Rest` is the same list from the next index on.
        unsafe {
            run_entry::<C, M, _>(&mut Plain(call), word, route, index)?;
            Rest::run(call, word, route, index + 1)
        }
    }
}

impl<'m, C: Call> AwaitInLine<'m, C> for End {
    #[inline(always)]
    unsafe fn run(
        _: &mut Awaited<'_, '_, 'm, C>,
        _: Word,
        _: &Route<C::Set>,
        _: usize,
    ) -> ControlFlow<(*const (), Poll<C::Output>)> {
        ControlFlow::Continue(())
    }
}

impl<'m, C, M, Rest> AwaitInLine<'m, C> for Then<M, Rest>
where
    C: Call + Begin<'m, M, C::Output>,
    M: Describe<<C::Set as Declared>::Hooks>,
    Rest: AwaitInLine<'m, C>,
{
    #[inline(always)]
    unsafe fn run(
        call: &mut Awaited<'_, '_, 'm, C>,
        word: Word,
        route: &Route<C::Set>,
        index: usize,
    ) -> ControlFlow<(*const (), Poll<C::Output>)> {
        // SAFETY: the caller's promise. `Rest` is the same list from the next index on.
        unsafe {
            run_entry::<C, M, _>(call, word, route, index)?;
            Rest::run(call, word, route, index + 1)
        }
    }
}
