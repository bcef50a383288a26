//! An async hook's call. It is never patched: each module's future is made and polled in the caller's.

#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::mem;
use core::ops::ControlFlow;
use core::pin::Pin;
use core::task::{Context, Poll};

use super::chains::Chains;
use super::in_line::{AwaitInLine, Awaited};
use super::instance::Position;
use super::link::Link;
use super::routes::{Route, Routes};
use super::stack::{HookSet, InForce, Source, Stack, before_boot};
use super::word::Word;
use crate::observe::stop::Observed;
use crate::set::call::{AsyncCall, Call};
use crate::set::outcome::Outcome;
use crate::set::turn::Lender;

/// A call that an async hook's future can make.
pub trait AwaitedCall<'m>: AsyncCall<'m> + Observed + Call<Set: HookSet> + Send {}

impl<'m, C: AsyncCall<'m> + Observed + Call<Set: HookSet> + Send> AwaitedCall<'m> for C {}

/// Calls an async hook on the stack that is in force when the future is first polled.
#[inline(always)]
pub fn await_booted<'m, C, L, const HOOKS: usize, const ENTRIES: usize>(
    routes: &'static Routes<C::Set, L, HOOKS, ENTRIES>,
    call: C,
) -> impl Future<Output = C::Output> + Send
where
    C: AwaitedCall<'m>,
    L: AwaitInLine<'m, C>,
{
    // SAFETY: static routes lead only to the booted stack, which is never dropped.
    unsafe { Awaiting::<C, L, _>::new(InForce, &routes.hooks[C::INDEX], call) }
}

/// Calls an async hook on `stack`. The set's routes only give their type.
#[inline(always)]
pub fn await_on<'m, C, L, const HOOKS: usize, const ENTRIES: usize>(
    _: &'static Routes<C::Set, L, HOOKS, ENTRIES>,
    stack: &'m Stack<C::Set>,
    call: C,
) -> impl Future<Output = C::Output> + Send
where
    C: AwaitedCall<'m>,
    L: AwaitInLine<'m, C>,
{
    let route = &stack.routes::<L, HOOKS, ENTRIES>().hooks[C::INDEX];
    // SAFETY: a stack's own routes lead to its modules.
    unsafe { Awaiting::<C, L, _>::new(stack, route, call) }
}

/// Written by hand, so that a call in which no module waits saves next to nothing.
struct Awaiting<'m, C: AwaitedCall<'m>, L, K> {
    /// Pinned.
    lender: Lender<'m, C, C::Output>,
    step: Step<'m, C::Set, K>,
    list: PhantomData<fn() -> L>,
}

enum Step<'m, S: HookSet, K> {
    First(K, &'m Route<S>),
    Waiting(Place<'m, S>),
    Done,
}

/// The module whose turn it is, and those after it.
struct Place<'m, S: HookSet> {
    chains: &'m Chains<S>,
    module: Position,
    later: &'m [Link<S>],
}

impl<'m, C: AwaitedCall<'m>, L, K> Awaiting<'m, C, L, K> {
    /// # Safety
    ///
    /// `route` must be in a table whose list is `L`, and what it leads to must live for `'m`.
    #[inline(always)]
    unsafe fn new(source: K, route: &'m Route<C::Set>, call: C) -> Self {
        Self {
            lender: Lender::new(call),
            step: Step::First(source, route),
            list: PhantomData,
        }
    }
}

impl<'m, C, L, K> Future for Awaiting<'m, C, L, K>
where
    C: AwaitedCall<'m>,
    L: AwaitInLine<'m, C>,
    K: Source<'m, C::Set>,
{
    type Output = C::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<C::Output> {
        // SAFETY: the lender is never moved out.
        let (lender, step) = unsafe {
            let Self { lender, step, .. } = self.get_unchecked_mut();
            (Pin::new_unchecked(lender), step)
        };
        let mut call = Awaited { lender, context };
        let Step::First(source, route) = *step else {
            return resume(call, step);
        };
        *step = Step::Done;

        let word = route.word();
        // SAFETY: the promise made to `new`.
        match unsafe { L::run(&mut call, word, route, 0) } {
            ControlFlow::Continue(()) if word.is_settled() => Poll::Ready(C::Output::proceed()),
            ControlFlow::Continue(()) => run_rest(call, step, source, word),
            ControlFlow::Break((_, stop @ Poll::Ready(_))) if !route.is_watched() => stop,
            ControlFlow::Break((module, poll)) => halted_in_line(call, step, source, module, poll),
        }
    }
}

/// Starts the modules that follow those in line.
#[inline(never)]
fn run_rest<'m, C: AwaitedCall<'m>, K: Source<'m, C::Set>>(
    call: Awaited<'_, '_, 'm, C>,
    step: &mut Step<'m, C::Set, K>,
    source: K,
    word: Word,
) -> Poll<C::Output> {
    match source.stack() {
        Some(stack) => run(call, step, &stack.chains, stack.links_left(C::INDEX, word)),
        None => Poll::Ready(before_boot::<C>()),
    }
}

/// Starts each of `links` that is on, until one ends the call or has to wait.
#[inline]
fn run<'m, C: AwaitedCall<'m>, K>(
    mut call: Awaited<'_, '_, 'm, C>,
    step: &mut Step<'m, C::Set, K>,
    chains: &'m Chains<C::Set>,
    mut links: &'m [Link<C::Set>],
) -> Poll<C::Output> {
    while let Some(link) = links.split_off_first() {
        if link.is_on() {
            let poll = call.lender.as_mut().begin(link.awaited(), call.context);
            let place = Place {
                chains,
                module: link.position,
                later: links,
            };
            if let ControlFlow::Break(poll) = judge(&mut call, step, place, poll) {
                return poll;
            }
        }
    }
    Poll::Ready(C::Output::proceed())
}

/// What follows from one poll of a module's future.
#[inline(always)]
fn judge<'m, C: AwaitedCall<'m>, K>(
    call: &mut Awaited<'_, '_, 'm, C>,
    step: &mut Step<'m, C::Set, K>,
    place: Place<'m, C::Set>,
    poll: Poll<C::Output>,
) -> ControlFlow<Poll<C::Output>> {
    let Poll::Ready(outcome) = poll else {
        *step = Step::Waiting(place);
        return ControlFlow::Break(Poll::Pending);
    };
    let arguments = call.lender.as_mut().call();
    match outcome.stops() && place.chains.observe(arguments, place.module, &outcome) {
        true => ControlFlow::Break(Poll::Ready(outcome)),
        false => ControlFlow::Continue(()),
    }
}

/// Goes on from the module at `place`, whose future has just given `poll`.
fn carry_on<'m, C: AwaitedCall<'m>, K>(
    mut call: Awaited<'_, '_, 'm, C>,
    step: &mut Step<'m, C::Set, K>,
    place: Place<'m, C::Set>,
    poll: Poll<C::Output>,
) -> Poll<C::Output> {
    let Place { chains, later, .. } = place;
    match judge(&mut call, step, place, poll) {
        ControlFlow::Break(poll) => poll,
        ControlFlow::Continue(()) => run(call, step, chains, later),
    }
}

#[cold]
#[inline(never)]
fn halted_in_line<'m, C: AwaitedCall<'m>, K: Source<'m, C::Set>>(
    call: Awaited<'_, '_, 'm, C>,
    step: &mut Step<'m, C::Set, K>,
    source: K,
    address: *const (),
    poll: Poll<C::Output>,
) -> Poll<C::Output> {
    let chains = &source.connected().chains;
    let (module, later) = chains.split_at(C::INDEX, address);
    let place = Place {
        chains,
        module,
        later,
    };
    carry_on(call, step, place, poll)
}

#[inline(never)]
fn resume<'m, C: AwaitedCall<'m>, K>(
    mut call: Awaited<'_, '_, 'm, C>,
    step: &mut Step<'m, C::Set, K>,
) -> Poll<C::Output> {
    let Step::Waiting(place) = mem::replace(step, Step::Done) else {
        panic!("a hook's future was polled after it ended");
    };
    let poll = call.lender.as_mut().resume(call.context);
    carry_on(call, step, place, poll)
}
