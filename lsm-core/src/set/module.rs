//! Modules, as `#[module]` declares them.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::any::{Any, TypeId};
use core::marker::PhantomData;

use super::call::{AsyncCall, Call};
use super::hook::{Declared, HookTrait};
use super::shim::{self, Shim};

/// A module for the hook set `S`. [`#[module]`](macro@crate::module) implements this; do not
/// implement it by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a module for `{S}`",
    label = "not a module",
    note = "put `#[module(name = \"..\")]` on the impl of the hook trait for `{Self}`",
    note = "to offer a module that is in an `Arc`, call `module_shared`"
)]
pub trait Module<S: Declared>: Send + Sync + 'static {
    #[doc(hidden)]
    fn __declaration() -> Declaration
    where
        Self: Sized;

    #[doc(hidden)]
    fn __implementations() -> &'static [Implementation<S, Self>]
    where
        Self: Sized;

    #[doc(hidden)]
    fn __as_hooks(&self) -> &S::Hooks
    where
        Self: Sized;

    #[doc(hidden)]
    fn __as_awaited(&self) -> &S::Awaited
    where
        Self: Sized;

    #[doc(hidden)]
    fn __handle(&self) -> Option<&dyn Any>
    where
        Self: Sized;

    #[doc(hidden)]
    fn __follows() -> bool
    where
        Self: Sized,
    {
        false
    }

    #[doc(hidden)]
    fn __follower(_module: &Arc<Self>) -> Option<Follower>
    where
        Self: Sized,
    {
        None
    }
}

/// A module that is told how calls end, in a form that only its set's calls can open.
pub type Follower = Box<dyn Any + Send + Sync>;

/// What `#[module]` implements, for `H = dyn Trait`. It cannot implement [`Module`] itself: it could
/// name the set only as `H::Set`, and two such impls for other crates' traits count as overlapping.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a module for this hook set",
    label = "not a module",
    note = "put `#[module(name = \"..\")]` on the impl of the hook trait for `{Self}`",
    note = "to offer a module that is in an `Arc`, call `module_shared`"
)]
pub trait Describe<H: HookTrait + ?Sized>: Sized + Send + Sync + 'static {
    /// Each hook in the impl.
    const IMPLEMENTATIONS: &'static [Implementation<H::Set, Self>];
    /// Whether it is an inspector that [follows](crate::inspect::Inspector::FOLLOWS) calls.
    const FOLLOWS: bool = false;

    /// The arguments of `#[module]`.
    fn declaration() -> Declaration;
    /// `self`, as a trait object.
    fn as_hooks(&self) -> &H;
    /// `self`, as the trait object for async hooks.
    fn as_awaited(&self) -> &<H::Set as Declared>::Awaited;
    /// An inspector's [handle](crate::inspect::Inspector::handle).
    fn handle(&self) -> Option<&dyn Any> {
        None
    }
    /// `module`, if it follows calls.
    fn follower(_module: &Arc<Self>) -> Option<Follower> {
        None
    }
}

impl<S: Declared, M: Describe<S::Hooks>> Module<S> for M {
    fn __declaration() -> Declaration {
        M::declaration()
    }

    fn __implementations() -> &'static [Implementation<S, Self>] {
        M::IMPLEMENTATIONS
    }

    #[inline(always)]
    fn __as_hooks(&self) -> &S::Hooks {
        self.as_hooks()
    }

    fn __as_awaited(&self) -> &S::Awaited {
        self.as_awaited()
    }

    fn __handle(&self) -> Option<&dyn Any> {
        self.handle()
    }

    #[inline(always)]
    fn __follows() -> bool {
        M::FOLLOWS
    }

    fn __follower(module: &Arc<Self>) -> Option<Follower> {
        M::follower(module)
    }
}

/// Explains the `Send + Sync` bound on modules.
#[diagnostic::on_unimplemented(
    message = "module `{Self}` cannot be shared between threads",
    label = "not `Send + Sync`",
    note = "any thread may call a hook: use atomics, `Mutex` and `Arc` in place of `Cell`, `RefCell` and `Rc`"
)]
pub trait Shareable {}

#[diagnostic::do_not_recommend]
impl<T: Send + Sync> Shareable for T {}

/// Compiles only for a type that threads can share.
pub fn assert_shareable<T: Shareable>() {}

/// The arguments of `#[module]`.
#[derive(Clone, Copy, Debug)]
pub struct Declaration {
    /// What a list calls the module.
    pub name: &'static str,
    /// Where it stands in the order.
    pub placement: Placement,
    /// Whether it refuses to run beside another exclusive module.
    pub exclusive: bool,
    /// Whether it may share its name with a module of another type in a joined set.
    pub per_set: bool,
}

/// Where a module stands in the order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Placement {
    /// Always on, before the list.
    First,
    /// Where the list puts it.
    Listed,
    /// Always on, after the list.
    Last,
}

/// One hook that the module type `M` implements.
pub struct Implementation<S, M> {
    pub(crate) hook: usize,
    pub(crate) identity: TypeId,
    pub(crate) shim: Shim,
    /// Invariant: the shim suits exactly this `M`.
    types: PhantomData<*mut (S, M)>,
}

impl<S: Declared, M: Module<S>> Implementation<S, M> {
    /// `M` implements the async hook that `C` calls.
    pub const fn awaited<C: AsyncCall<'static, Set = S> + 'static>() -> Self {
        Self::of::<C>(shim::absent)
    }

    /// `shim` must be for `C` and `M`, or must not read its arguments.
    pub(crate) const fn of<C: Call + 'static>(shim: Shim) -> Self {
        Self {
            hook: C::INDEX,
            identity: TypeId::of::<C>(),
            shim,
            types: PhantomData,
        }
    }
}

/// Whether the module type `M` implements the hook that `C` calls.
pub(crate) const fn implements<M: Describe<<C::Set as Declared>::Hooks>, C: Call>() -> bool {
    let mut remaining = M::IMPLEMENTATIONS;
    while let [first, rest @ ..] = remaining {
        if first.hook == C::INDEX {
            return true;
        }
        remaining = rest;
    }
    false
}
