//! A module that has been offered to one hook set, and not yet set up.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use core::any::{Any, TypeId};

use super::init::Init;
use super::order::Profile;
use crate::dispatch::instance::Instance;
use crate::dispatch::stack::HookSet;
use crate::error::BoxError;
use crate::set::module::Module;

/// A module of whatever type, which several sets may hold.
pub(super) type AnyModule = Arc<dyn Any + Send + Sync>;

type SetUp<S> = Box<dyn FnOnce(&mut Init<S>) -> Result<AnyModule, BoxError>>;

/// What can be said of a candidate without naming its set.
#[derive(Clone)]
pub(super) struct Offer {
    pub(super) profile: Profile,
    pub(super) module_type: TypeId,
    pub(super) per_set: bool,
    pub(super) source: Source,
}

impl Offer {
    pub(super) fn is_of_same_module(&self, other: &Self) -> bool {
        self.module_type == other.module_type && self.profile.name == other.profile.name
    }
}

/// Where a module comes from. Of several offers of one module, the least makes it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    /// The host has made it, at this address.
    Made(usize),
    SetUp,
    /// The host has made it, but it has no size, so any other would do as well.
    Stateless,
    #[allow(dead_code, reason = "only with the `register` feature")]
    Registered,
    /// Another set's offer makes it.
    Joined,
}

/// A module that the order may select.
pub(super) struct Candidate<S: HookSet> {
    pub(super) offer: Offer,
    /// `None` for [`Source::Joined`], and once it has run.
    pub(super) set_up: Option<SetUp<S>>,
    pub(super) instance: fn(String, AnyModule) -> Instance<S>,
}

impl<S: HookSet> Candidate<S> {
    pub(super) fn joined<M: Module<S>>() -> Self {
        let declaration = M::__declaration();
        let offer = Offer {
            profile: Profile {
                name: declaration.name.into(),
                placement: declaration.placement,
                exclusive: declaration.exclusive,
                registered: false,
            },
            module_type: TypeId::of::<M>(),
            per_set: declaration.per_set,
            source: Source::Joined,
        };
        Self {
            offer,
            set_up: None,
            instance: |name, module| {
                let module = module
                    .downcast()
                    .expect("only offers of one type are merged");
                Instance::new::<M>(name, module)
            },
        }
    }

    pub(super) fn made<M: Module<S>>(module: Arc<M>) -> Self {
        let source = match size_of::<M>() {
            0 => Source::Stateless,
            _ => Source::Made(Arc::as_ptr(&module).addr()),
        };
        Self::new(source, |_| Ok(module))
    }

    pub(super) fn new<M: Module<S>>(
        source: Source,
        make: impl FnOnce(&mut Init<S>) -> Result<Arc<M>, BoxError> + 'static,
    ) -> Self {
        let mut candidate = Self::joined::<M>();
        candidate.offer.source = source;
        candidate.offer.profile.registered = source == Source::Registered;
        candidate.set_up = Some(Box::new(|cx| Ok(make(cx)?)));
        candidate
    }

    /// This joined candidate, under the name that another set's `offer` has.
    pub(super) fn following(&self, offer: &Offer) -> Self {
        let mut own = self.offer.clone();
        own.profile.name.clone_from(&offer.profile.name);
        own.profile.registered = offer.profile.registered;
        Self {
            offer: own,
            set_up: None,
            instance: self.instance,
        }
    }
}
