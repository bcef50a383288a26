//! A module that has been offered, and not yet set up.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use core::any::TypeId;

use super::init::Init;
use super::order::Profile;
use crate::dispatch::instance::Instance;
use crate::dispatch::stack::HookSet;
use crate::error::BoxError;
use crate::set::module::Module;

type SetUp<S> = Box<dyn FnOnce(&mut Init<S>, String) -> Result<Instance<S>, BoxError>>;

/// A module that the order may select.
pub(crate) struct Candidate<S: HookSet> {
    pub(crate) profile: Profile,
    pub(super) module_type: TypeId,
    pub(super) set_up: SetUp<S>,
}

impl<S: HookSet> Candidate<S> {
    pub(crate) fn new<M: Module<S>>(
        make: impl FnOnce(&mut Init<S>) -> Result<M, BoxError> + 'static,
    ) -> Self {
        Self::shared(|cx| make(cx).map(Arc::new))
    }

    pub(super) fn shared<M: Module<S>>(
        make: impl FnOnce(&mut Init<S>) -> Result<Arc<M>, BoxError> + 'static,
    ) -> Self {
        let declaration = M::__declaration();
        Self {
            profile: Profile {
                name: declaration.name.into(),
                placement: declaration.placement,
                exclusive: declaration.exclusive,
                registered: false,
            },
            module_type: TypeId::of::<M>(),
            set_up: Box::new(|cx, name| Ok(Instance::new(name, make(cx)?))),
        }
    }
}
