//! A module once it is set up.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::sync::Arc;
use core::any::{Any, TypeId};

use crate::observe::stop::blame::Author;
use crate::set::hook::Declared;
use crate::set::module::{Follower, Implementation, Module};
use crate::set::shim::Shim;

/// A module's place in its stack's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position(pub(crate) usize);

/// A module that has been set up, with its type erased.
pub(crate) struct Instance<S: Declared> {
    pub(crate) name: String,
    /// Whether its denials are only observed.
    pub(crate) permissive: bool,
    /// Who it is to its reporters, if it names its denials.
    pub(super) author: Option<Author>,
    pub(super) follower: Option<Follower>,
    /// An `M`, for the same `M` as the shims.
    module: Arc<dyn Any + Send + Sync>,
    as_objects: fn(&dyn Any) -> Objects<'_, S>,
    as_handle: fn(&dyn Any) -> Option<&dyn Any>,
    shims: BTreeMap<usize, Shim>,
}

/// A module, as the trait objects for its plain hooks and its async ones.
pub(crate) type Objects<'a, S> = (&'a <S as Declared>::Hooks, &'a <S as Declared>::Awaited);

impl<S: Declared> Instance<S> {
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
            author: None,
            follower: M::__follower(&module),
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

    /// The hooks that the module implements, by index, each with its shim.
    pub(crate) fn hooks(&self) -> impl Iterator<Item = (usize, Shim)> {
        self.shims.iter().map(|(&hook, &shim)| (hook, shim))
    }
}
