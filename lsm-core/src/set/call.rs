//! One call to a hook, as `#[hooks]` describes it to the dispatchers.

use core::any::TypeId;

use super::hook::{Declared, HookInfo};
use super::outcome::Outcome;
use super::turn::Begin;

/// Gives a call's result type. Apart from [`Call`], so that the type may be less public than the hook.
pub trait Returns {
    /// What the hook returns.
    type Output;
}

/// The arguments of one call to a hook. The type, lifetimes aside, is the hook's identity.
pub trait Call: Returns<Output: Outcome> + Sized {
    /// The set that the hook belongs to.
    type Set: Declared;
    /// The hook's place in [`Declared::HOOKS`].
    const INDEX: usize;
    /// Whether the hook is an `async fn`.
    const AWAITED: bool;
    /// Whether the hook is declared `#[hook(unlikely)]`.
    const UNLIKELY: bool;
}

impl<S> HookInfo<S> {
    /// Describes the hook that `C` calls.
    pub const fn of<C: Call<Set = S> + 'static>(name: &'static str) -> Self {
        Self::new(name, C::Output::KIND, C::AWAITED, TypeId::of::<C>())
    }
}

/// A call to a plain hook, which a module of type `M` can take.
pub trait Invoke<'module, M: ?Sized>: Call {
    /// Passes the arguments to one module.
    fn invoke(&mut self, module: &'module M) -> Self::Output;
}

/// A call to a plain hook, which any module of its set can take.
pub trait PlainCall<'module>: Invoke<'module, <<Self as Call>::Set as Declared>::Hooks> {}

impl<'m, C: Invoke<'m, <<C as Call>::Set as Declared>::Hooks>> PlainCall<'m> for C {}

/// A call to an async hook, which any module of its set can take.
pub trait AsyncCall<'module>:
    Call + Begin<'module, <<Self as Call>::Set as Declared>::Awaited, <Self as Returns>::Output>
{
}

impl<'m, C> AsyncCall<'m> for C where
    C: Call + Begin<'m, <<C as Call>::Set as Declared>::Awaited, <C as Returns>::Output>
{
}
