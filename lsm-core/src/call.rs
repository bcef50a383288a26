//! One call to a hook, as `#[hooks]` describes it to the dispatchers.

use core::task::Poll;

use crate::HookSet;
use crate::awaited::Turn;
use crate::outcome::Outcome;
use crate::stop::{Show, Shown};

/// Gives a call's result type. Apart from [`Call`], so that the type may be less public than the hook.
pub trait Returns {
    /// What the hook returns.
    type Output;
}

/// The arguments of one call to a hook. The type, lifetimes aside, is the hook's identity.
pub trait Call: Returns<Output: Outcome> + Sized {
    /// The set that the hook belongs to.
    type Set: HookSet;
    /// The hook's place in [`HookSet::HOOKS`].
    const INDEX: usize;
    /// Whether the hook is an `async fn`.
    const AWAITED: bool;
    /// Whether the hook is declared `#[hook(unlikely)]`.
    const UNLIKELY: bool;

    /// Passes `show` what observers may see of the arguments and of a result that stopped the chain.
    fn show(&self, _result: &<Self::Output as Outcome>::Payload, show: &mut Show<'_>) {
        show(&[], Shown::HIDDEN);
    }
}

/// A call to a plain hook, which a module of type `M` can take.
pub trait Invoke<'module, M: ?Sized>: Call {
    /// Passes the arguments to one module.
    fn invoke(&mut self, module: &'module M) -> Self::Output;
}

/// A call to a plain hook, which any module of its set can take.
pub trait PlainCall<'module>: Invoke<'module, <<Self as Call>::Set as HookSet>::Hooks> {}

impl<'m, C: Invoke<'m, <<C as Call>::Set as HookSet>::Hooks>> PlainCall<'m> for C {}

/// A call to an async hook, which a module of type `M` can take.
pub trait Begin<'module, M: ?Sized>: Call {
    /// Passes the arguments to one module, and its future to `turn`.
    fn begin<'call>(
        &'call mut self,
        module: &'module M,
        turn: Turn<'_, '_, 'call, Self::Output>,
    ) -> Poll<Self::Output>;
}

/// A call to an async hook, which any module of its set can take.
pub trait AsyncCall<'module>: Begin<'module, <<Self as Call>::Set as HookSet>::Awaited> {}

impl<'m, C: Begin<'m, <<C as Call>::Set as HookSet>::Awaited>> AsyncCall<'m> for C {}
