//! An async hook's call. It is never patched: each module's future is made and polled in the caller's.

#![allow(unsafe_code)]

use core::hint::assert_unchecked;
use core::marker::PhantomData;
use core::mem;
use core::ops::ControlFlow;
use core::pin::Pin;
use core::task::{Context, Poll};

use super::chains::Chains;
use super::in_line::{AwaitInLine, Awaited, Caller};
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

/// Calls an async hook on the stack that is in force when the future is first polled. The routes come
/// from a closure, which takes no room in the future.
#[inline(always)]
pub fn await_booted<'m, C, L, const HOOKS: usize, const ENTRIES: usize>(
    routes: impl Fn() -> &'static Routes<C::Set, L, HOOKS, ENTRIES> + Copy + Send,
    call: C,
) -> impl Future<Output = C::Output> + Send
where
    C: AwaitedCall<'m>,
    L: AwaitInLine<'m, C>,
{
    let route = move || -> &'m Route<C::Set> { &routes().hooks[C::INDEX] };
    // SAFETY: static routes lead only to the booted stack, which is never dropped.
    unsafe { Awaiting::<C, L, _, _>::new(InForce, route, call) }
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
    let route =
        move || -> &'m Route<C::Set> { &stack.routes::<L, HOOKS, ENTRIES>().hooks[C::INDEX] };
    // SAFETY: a stack's own routes lead to its modules.
    unsafe { Awaiting::<C, L, _, _>::new(stack, route, call) }
}

/// Written by hand, so that a call in which no module waits saves next to nothing.
struct Awaiting<'m, C: AwaitedCall<'m>, L, K, R> {
    /// Pinned.
    lender: Lender<'m, C, C::Output>,
    step: Step<'m, C::Set>,
    source: K,
    route: R,
    list: PhantomData<fn() -> L>,
}

enum Step<'m, S: HookSet> {
    First,
    Waiting(Place<'m, S>),
    Done,
}

/// The module whose turn it is, and those after it.
struct Place<'m, S: HookSet> {
    chains: &'m Chains<S>,
    module: Position,
    later: &'m [Link<S>],
}

impl<'m, C: AwaitedCall<'m>, L, K, R> Awaiting<'m, C, L, K, R> {
    /// # Safety
    ///
    /// `route` must give one in a table whose list is `L`, and what that leads to must live for `'m`.
    #[inline(always)]
    unsafe fn new(source: K, route: R, call: C) -> Self {
        Self {
            lender: Lender::new(call),
            step: Step::First,
            source,
            route,
            list: PhantomData,
        }
    }
}

impl<'m, C, L, K, R> Future for Awaiting<'m, C, L, K, R>
where
    C: AwaitedCall<'m>,
    L: AwaitInLine<'m, C>,
    K: Source<'m, C::Set>,
    R: Fn() -> &'m Route<C::Set> + Copy,
{
    type Output = C::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<C::Output> {
        let (source, route) = (self.source, self.route);
        // SAFETY: the lender is never moved out.
        let (lender, step) = unsafe {
            let Self { lender, step, .. } = self.get_unchecked_mut();
            (Pin::new_unchecked(lender), step)
        };
        let mut call = Awaited { lender, context };
        if !matches!(step, Step::First) {
            return resume(call, step);
        }
        *step = Step::Done;

        let route = route();
        let word = route.word();
        // SAFETY: nothing is lent before the first poll. The compiler forgets that at the word's load.
        unsafe { assert_unchecked(call.lender.is_vacant()) };
        // SAFETY: the promise made to `new`.
        let (module, poll) = match unsafe { L::run(&mut call, word, route, 0) } {
            ControlFlow::Break(halt) => halt,
            ControlFlow::Continue(()) if word.is_settled() => {
                return Poll::Ready(C::Output::proceed());
            }
            ControlFlow::Continue(()) if word.rest_is_on() => {
                // SAFETY: the word says so, and `new` was promised that the links live.
                match unsafe { start_rest(&mut call, route) } {
                    ControlFlow::Break(halt) => halt,
                    ControlFlow::Continue(()) => return Poll::Ready(C::Output::proceed()),
                }
            }
            ControlFlow::Continue(()) => return through_chains(call, step, source, word),
        };
        if poll.is_ready() && !route.is_watched() {
            return poll;
        }
        halted(call, step, source, module, poll)
    }
}

/// Starts each module that follows those in line, until one stops the chain or has to wait.
///
/// # Safety
///
/// The route's word must have said that they are all on, and they must live for `'m`.
#[inline(always)]
unsafe fn start_rest<'m, C: AwaitedCall<'m>>(
    call: &mut Awaited<'_, '_, 'm, C>,
    route: &Route<C::Set>,
) -> ControlFlow<(*const (), Poll<C::Output>)> {
    // SAFETY: the caller's promise.
    let mut next = Some(unsafe { route.rest() });
    while let Some(at) = next {
        // SAFETY: it is in a chain that lives for `'m`.
        let link: &'m Link<C::Set> = unsafe { &*at };
        call.call(link.awaited())
            .map_break(|halt| (link.module(), halt))?;
        // SAFETY: as above, and the route's pointer is to the whole chain.
        next = unsafe { Link::next(at) };
    }
    ControlFlow::Continue(())
}

/// The general loop: before boot, in a scope, and while the hook is followed or only some of its
/// modules are switched on.
#[cold]
#[inline(never)]
fn through_chains<'m, C: AwaitedCall<'m>, K: Source<'m, C::Set>>(
    call: Awaited<'_, '_, 'm, C>,
    step: &mut Step<'m, C::Set>,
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
fn run<'m, C: AwaitedCall<'m>>(
    mut call: Awaited<'_, '_, 'm, C>,
    step: &mut Step<'m, C::Set>,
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
    Poll::Ready(chains.passed(call.lender.as_mut().call()))
}

/// What follows from one poll of a module's future.
#[inline(always)]
fn judge<'m, C: AwaitedCall<'m>>(
    call: &mut Awaited<'_, '_, 'm, C>,
    step: &mut Step<'m, C::Set>,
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
fn carry_on<'m, C: AwaitedCall<'m>>(
    mut call: Awaited<'_, '_, 'm, C>,
    step: &mut Step<'m, C::Set>,
    place: Place<'m, C::Set>,
    poll: Poll<C::Output>,
) -> Poll<C::Output> {
    let Place { chains, later, .. } = place;
    match judge(&mut call, step, place, poll) {
        ControlFlow::Break(poll) => poll,
        ControlFlow::Continue(()) => run(call, step, chains, later),
    }
}

/// Goes on from the module at `address`, which has to wait, or whose stop is watched.
#[cold]
#[inline(never)]
fn halted<'m, C: AwaitedCall<'m>, K: Source<'m, C::Set>>(
    call: Awaited<'_, '_, 'm, C>,
    step: &mut Step<'m, C::Set>,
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
fn resume<'m, C: AwaitedCall<'m>>(
    mut call: Awaited<'_, '_, 'm, C>,
    step: &mut Step<'m, C::Set>,
) -> Poll<C::Output> {
    let Step::Waiting(place) = mem::replace(step, Step::Done) else {
        panic!("a hook's future was polled after it ended");
    };
    let poll = call.lender.as_mut().resume(call.context);
    carry_on(call, step, place, poll)
}
