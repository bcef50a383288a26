//! Async hooks. They are never patched: each module's future is made and polled in the caller's.

mod in_place;

use core::task::Poll;

use in_place::InPlace;
pub use in_place::Turn;

use crate::builtin::{End, List, Routes, Then};
use crate::call::{AsyncCall, Begin, Call};
use crate::chains::{Awaited, Cursor};
use crate::module::{Describe, implements};
use crate::outcome::Outcome;
use crate::{HookSet, Stack, portable};

/// Calls an async hook on the stack that is in force when the future is first polled.
#[inline]
pub fn await_booted<'m, C, L, const HOOKS: usize, const ENTRIES: usize>(
    routes: &'static Routes<C::Set, L, HOOKS, ENTRIES>,
    call: C,
) -> impl Future<Output = C::Output> + Send
where
    C: AsyncCall<'m> + Send,
    L: ByName<'m, C>,
{
    run::<C, L>(call, || {
        if routes.table().is_settled(C::INDEX) {
            return Err(C::Output::proceed());
        }
        Stack::booted().ok_or_else(portable::before_boot::<C>)
    })
}

/// Calls an async hook on `stack`.
#[inline]
pub fn await_on<'m, C: AsyncCall<'m> + Send>(
    stack: &'m Stack<C::Set>,
    call: C,
) -> impl Future<Output = C::Output> + Send {
    run::<C, End>(call, move || Ok(stack))
}

/// `choose` gives the stack, or else the result.
#[inline]
#[expect(
    clippy::manual_async_fn,
    reason = "an `async fn` would hold its arguments twice"
)]
fn run<'m, C: AsyncCall<'m> + Send, L: ByName<'m, C>>(
    mut call: C,
    choose: impl FnOnce() -> Result<&'m Stack<C::Set>, C::Output> + Send,
) -> impl Future<Output = C::Output> + Send {
    async move {
        let stack = match choose() {
            Ok(stack) => stack,
            Err(outcome) => return outcome,
        };
        let mut cursor = Cursor::START;
        while let Some((position, module)) = stack.chains.advance(C::INDEX, &mut cursor) {
            let lent = &mut call;
            let outcome = InPlace::new(move |turn| L::begin(lent, module, turn)).await;
            if outcome.stops() && stack.observe(&call, position, &outcome) {
                return outcome;
            }
        }
        C::Output::proceed()
    }
}

/// A `builtin` list whose types can all take the call `C`.
pub trait ByName<'m, C: Call>: List {
    /// Starts `module` by a direct call if it has one of the types, and as a trait object if not.
    fn begin<'call>(
        call: &'call mut C,
        module: &'m Awaited<C::Set>,
        turn: Turn<'_, '_, 'call, C::Output>,
    ) -> Poll<C::Output>;
}

impl<'m, C: AsyncCall<'m>> ByName<'m, C> for End {
    #[inline(always)]
    fn begin<'call>(
        call: &'call mut C,
        module: &'m Awaited<C::Set>,
        turn: Turn<'_, '_, 'call, C::Output>,
    ) -> Poll<C::Output> {
        call.begin(module.as_object(), turn)
    }
}

impl<'m, C, M, Rest> ByName<'m, C> for Then<M, Rest>
where
    C: Begin<'m, M>,
    M: Describe<<C::Set as HookSet>::Hooks>,
    Rest: ByName<'m, C>,
{
    #[inline(always)]
    fn begin<'call>(
        call: &'call mut C,
        module: &'m Awaited<C::Set>,
        turn: Turn<'_, '_, 'call, C::Output>,
    ) -> Poll<C::Output> {
        if const { implements::<M, C>() }
            && let Some(module) = module.downcast::<M>()
        {
            return call.begin(module, turn);
        }
        Rest::begin(call, module, turn)
    }
}
