//! Modules: what `#[module]` declares, and a module once it is set up.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::sync::Arc;
use core::any::{Any, TypeId};
use core::marker::PhantomData;

use crate::HookSet;
use crate::hook::{Call, HookTrait};
use crate::patch::Shim;

/// A module for the hook set `S`. [`#[module]`](macro@crate::module) implements this; do not
/// implement it by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a module for `{S}`",
    label = "not a module",
    note = "put `#[module(name = \"..\")]` on the impl of the hook trait for `{Self}`"
)]
pub trait Module<S: HookSet>: Send + Sync + 'static {
    #[doc(hidden)]
    fn __declaration() -> Declaration
    where
        Self: Sized;

    #[doc(hidden)]
    fn __list_hooks(implemented: &mut Implemented<S, Self>)
    where
        Self: Sized;

    #[doc(hidden)]
    fn __as_hooks(&self) -> &S::Hooks
    where
        Self: Sized;
}

/// What `#[module]` implements, for `H = dyn Trait`. It cannot implement [`Module`] itself: it could
/// name the set only as `H::Set`, and two such impls for other crates' traits count as overlapping.
pub trait Describe<H: HookTrait + ?Sized>: Sized + Send + Sync + 'static {
    /// The arguments of `#[module]`.
    fn declaration() -> Declaration;
    /// Adds each hook in the impl.
    fn list_hooks(implemented: &mut Implemented<H::Set, Self>);
    /// `self`, as a trait object.
    fn as_hooks(&self) -> &H;
}

#[diagnostic::do_not_recommend]
impl<S: HookSet, M: Describe<S::Hooks>> Module<S> for M {
    fn __declaration() -> Declaration {
        M::declaration()
    }

    fn __list_hooks(implemented: &mut Implemented<S, Self>) {
        M::list_hooks(implemented);
    }

    #[inline(always)]
    fn __as_hooks(&self) -> &S::Hooks {
        self.as_hooks()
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

/// The hooks that the module type `M` implements.
pub struct Implemented<S, M> {
    shims: BTreeMap<usize, Shim>,
    /// Invariant: the shims suit exactly this `M`.
    types: PhantomData<*mut (S, M)>,
}

impl<S: HookSet, M: Module<S>> Implemented<S, M> {
    /// Records that `M` implements the hook that `C` calls.
    pub fn add<C: Call<'static, Set = S> + 'static>(&mut self, _hook: PhantomData<C>) {
        self.insert(C::INDEX, TypeId::of::<C>(), Shim::of::<C, M>());
    }

    fn insert(&mut self, hook: usize, identity: TypeId, shim: Shim) {
        // Sites pass their arguments to the shim unchecked, so a hand-written `Call` must not be
        // able to put it on another hook.
        assert!(S::HOOKS[hook].identity == identity, "misnumbered hook");
        self.shims.insert(hook, shim);
    }
}

/// A module's place in its stack's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position(pub(crate) usize);

/// A module beside its position, so that one pointer gives a shim both.
#[repr(C)]
pub(crate) struct Held<M> {
    pub(crate) module: M,
    pub(crate) position: Position,
}

/// A module that has been set up, with its type erased.
pub(crate) struct Instance<S: HookSet> {
    pub(crate) name: String,
    /// A `Held<M>`, for the same `M` as the shims.
    held: Arc<dyn Any + Send + Sync>,
    as_hooks: fn(&dyn Any) -> &S::Hooks,
    shims: BTreeMap<usize, Shim>,
}

impl<S: HookSet> Instance<S> {
    pub(crate) fn new<M: Module<S>>(name: String, module: M, position: Position) -> Self {
        let mut implemented = Implemented {
            shims: BTreeMap::new(),
            types: PhantomData,
        };
        M::__list_hooks(&mut implemented);
        Self {
            name,
            held: Arc::new(Held { module, position }),
            as_hooks: |held| {
                let held = held.downcast_ref::<Held<M>>();
                held.expect("`held` has this type").module.__as_hooks()
            },
            shims: implemented.shims,
        }
    }

    pub(crate) fn downcast<M: 'static>(&self) -> Option<&M> {
        self.held.downcast_ref().map(|held: &Held<M>| &held.module)
    }

    pub(crate) fn as_hooks(&self) -> &S::Hooks {
        (self.as_hooks)(&*self.held)
    }

    /// The hooks that the module implements, by index.
    pub(crate) fn hooks(&self) -> impl Iterator<Item = usize> {
        self.shims.keys().copied()
    }

    /// The function that patched code calls for `hook`, and the `Held<M>` that it expects.
    #[allow(dead_code, reason = "only the back end that patches needs it")]
    pub(crate) fn entry(&self, hook: usize) -> (Shim, *const ()) {
        (self.shims[&hook], Arc::as_ptr(&self.held).cast())
    }
}
