//! Modules: what `#[module]` declares, and a module once it is set up.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::sync::Arc;
use core::any::{Any, TypeId};
use core::marker::PhantomData;

use crate::HookSet;
use crate::call::{AsyncCall, Call, PlainCall};
use crate::hook::HookTrait;
use crate::patch::Shim;

/// A module for the hook set `S`. [`#[module]`](macro@crate::module) implements this; do not
/// implement it by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a module for `{S}`",
    label = "not a module",
    note = "put `#[module(name = \"..\")]` on the impl of the hook trait for `{Self}`",
    note = "to offer a module that is in an `Arc`, call `module_shared`",
    note = "for an `Inspecting` module such as `bpf`, every hook's error must be `From` its denial"
)]
pub trait Module<S: HookSet>: Send + Sync + 'static {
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
}

/// What `#[module]` implements, for `H = dyn Trait`. It cannot implement [`Module`] itself: it could
/// name the set only as `H::Set`, and two such impls for other crates' traits count as overlapping.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a module for this hook set",
    label = "not a module",
    note = "put `#[module(name = \"..\")]` on the impl of the hook trait for `{Self}`"
)]
pub trait Describe<H: HookTrait + ?Sized>: Sized + Send + Sync + 'static {
    /// Each hook in the impl.
    const IMPLEMENTATIONS: &'static [Implementation<H::Set, Self>];

    /// The arguments of `#[module]`.
    fn declaration() -> Declaration;
    /// `self`, as a trait object.
    fn as_hooks(&self) -> &H;
    /// `self`, as the trait object for async hooks.
    fn as_awaited(&self) -> &<H::Set as HookSet>::Awaited;
    /// An inspector's [handle](crate::inspect::Inspector::handle).
    fn handle(&self) -> Option<&dyn Any> {
        None
    }
}

#[diagnostic::do_not_recommend]
impl<S: HookSet, M: Describe<S::Hooks>> Module<S> for M {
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

/// One hook that the module type `M` implements.
pub struct Implementation<S, M> {
    hook: usize,
    identity: TypeId,
    /// None for an async hook, which is never patched in.
    shim: Option<Shim>,
    /// Invariant: the shim suits exactly this `M`.
    types: PhantomData<*mut (S, M)>,
}

impl<S: HookSet, M: Module<S>> Implementation<S, M> {
    /// `M` implements the plain hook that `C` calls.
    pub const fn plain<C: PlainCall<'static, Set = S> + 'static>() -> Self {
        Self::of::<C>(Some(Shim::of::<C, M>()))
    }

    /// `M` implements the async hook that `C` calls.
    pub const fn awaited<C: AsyncCall<'static, Set = S> + 'static>() -> Self {
        Self::of::<C>(None)
    }

    const fn of<C: Call + 'static>(shim: Option<Shim>) -> Self {
        Self {
            hook: C::INDEX,
            identity: TypeId::of::<C>(),
            shim,
            types: PhantomData,
        }
    }
}

/// Whether the module type `M` implements the hook that `C` calls.
pub(crate) const fn implements<M: Describe<<C::Set as HookSet>::Hooks>, C: Call>() -> bool {
    let mut remaining = M::IMPLEMENTATIONS;
    while let [first, rest @ ..] = remaining {
        if first.hook == C::INDEX {
            return true;
        }
        remaining = rest;
    }
    false
}

/// A module's place in its stack's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position(pub(crate) usize);

/// A module that has been set up, with its type erased.
pub(crate) struct Instance<S: HookSet> {
    pub(crate) name: String,
    /// Whether its denials are only observed.
    pub(crate) permissive: bool,
    /// An `M`, for the same `M` as the shims.
    module: Arc<dyn Any + Send + Sync>,
    as_objects: fn(&dyn Any) -> Objects<'_, S>,
    as_handle: fn(&dyn Any) -> Option<&dyn Any>,
    shims: BTreeMap<usize, Option<Shim>>,
}

/// A module, as the trait objects for its plain hooks and its async ones.
pub(crate) type Objects<'a, S> = (&'a <S as HookSet>::Hooks, &'a <S as HookSet>::Awaited);

impl<S: HookSet> Instance<S> {
    pub(crate) fn new<M: Module<S>>(name: String, module: Arc<M>) -> Self {
        let shims = M::__implementations().iter().map(|implementation| {
            let Implementation { hook, identity, .. } = *implementation;
            // Sites pass their arguments to the shim unchecked, so a hand-written `Call` must not be
            // able to put it on another hook.
            assert!(S::HOOKS[hook].identity == identity, "misnumbered hook");
            (hook, implementation.shim)
        });
        Self {
            name,
            permissive: false,
            module,
            as_objects: |module| {
                let module: &M = module.downcast_ref().expect("the module has this type");
                (module.__as_hooks(), module.__as_awaited())
            },
            as_handle: |module| module.downcast_ref::<M>()?.__handle(),
            shims: shims.collect(),
        }
    }

    pub(crate) fn downcast<M: 'static>(&self) -> Option<&M> {
        self.module.downcast_ref()
    }

    pub(crate) fn handle<T: 'static>(&self) -> Option<&T> {
        (self.as_handle)(&*self.module)?.downcast_ref()
    }

    pub(crate) fn module_type(&self) -> TypeId {
        Any::type_id(&*self.module)
    }

    /// Where the module is. No two in a stack share an address, as each is in an `Arc` of its own.
    pub(crate) fn address(&self) -> *const () {
        Arc::as_ptr(&self.module).cast()
    }

    pub(crate) fn as_objects(&self) -> Objects<'_, S> {
        (self.as_objects)(&*self.module)
    }

    /// The hooks that the module implements, by index.
    pub(crate) fn hooks(&self) -> impl Iterator<Item = usize> {
        self.shims.keys().copied()
    }

    /// The function that patched code calls for `hook`, with the module's address.
    #[allow(dead_code, reason = "only the back end that patches needs it")]
    pub(crate) fn shim(&self, hook: usize) -> Option<Shim> {
        self.shims[&hook]
    }
}
