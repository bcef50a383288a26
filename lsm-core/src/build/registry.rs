//! What the linker gathers: the registered modules, and the sets that each type of module can serve.

use alloc::vec::Vec;
use core::any::TypeId;

use super::candidate::Candidate;
use crate::dispatch::stack::HookSet;
use crate::set::hook::SetId;

#[cfg(all(feature = "register", not(target_family = "wasm")))]
pub mod linked {
    //! The linkme slice, and what `#[module]` puts in it.

    use alloc::sync::Arc;
    use alloc::vec::Vec;
    use core::any::{Any, TypeId};

    pub use linkme;

    use super::{Candidate, HookSet};
    use crate::build::candidate::Source;
    use crate::set::module::Module;

    /// Every module of every hook set, but for generic ones.
    #[lsm_macros::versioned]
    #[linkme::distributed_slice]
    pub static LSM_MODULES: [Registration];

    /// Says that a type is a module of a set.
    #[derive(Debug)]
    pub struct Registration {
        pub(super) module: TypeId,
        /// The set's `dyn Trait`.
        pub(super) hooks: TypeId,
        /// Adds a registered module to its set's list of candidates. Others link no code in.
        pub(super) offer: Option<fn(&mut dyn Any)>,
    }

    /// A module that can be made from its name alone.
    #[diagnostic::on_unimplemented(
        message = "registered module `{Self}` has no `Default`",
        note = "implement `Default`, or remove `register` and pass the module to `.module(..)`"
    )]
    pub trait Registrable {
        /// Makes the module.
        fn create() -> Self;
    }

    #[diagnostic::do_not_recommend]
    impl<M: Default> Registrable for M {
        fn create() -> Self {
            Self::default()
        }
    }

    impl Registration {
        /// Only notes that `M` implements the hook trait `H`.
        pub const fn note<H: ?Sized + 'static, M: ?Sized + 'static>() -> Self {
            Self {
                module: TypeId::of::<M>(),
                hooks: TypeId::of::<H>(),
                offer: None,
            }
        }

        /// Registers `M` for the set `S`.
        pub const fn of<S: HookSet, M: Module<S> + Registrable>() -> Self {
            Self {
                offer: Some(|candidates| {
                    if let Some(candidates) = candidates.downcast_mut::<Vec<Candidate<S>>>() {
                        let make = |_: &mut _| Ok(Arc::new(M::create()));
                        candidates.push(Candidate::new(Source::Registered, make));
                    }
                }),
                ..Self::note::<S::Hooks, M>()
            }
        }
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __register {
        ($how:ident, $set:ty, $module:ty) => {
            #[$crate::__private::linked::linkme::distributed_slice(
                $crate::__private::linked::LSM_MODULES
            )]
            #[linkme(crate = $crate::__private::linked::linkme)]
            static REGISTRATION: $crate::__private::linked::Registration =
                $crate::__private::linked::Registration::$how::<$set, $module>();
        };
    }
}

#[cfg(not(all(feature = "register", not(target_family = "wasm"))))]
#[doc(hidden)]
#[macro_export]
macro_rules! __register {
    (note, $hooks:ty, $module:ty) => {};
    (of, $set:ty, $module:ty) => {
        ::core::compile_error!(
            "`register` needs lsm-core's `register` feature, which WebAssembly lacks: \
             turn it on, or remove `register` and pass the module to `.module(..)`"
        );
    };
}

/// The modules registered for `S`, by name, since the linker's order means nothing.
pub(super) fn registered<S: HookSet>() -> Vec<Candidate<S>> {
    let mut candidates: Vec<Candidate<S>> = Vec::new();
    #[cfg(all(feature = "register", not(target_family = "wasm")))]
    for offer in linked::LSM_MODULES.iter().filter_map(|entry| entry.offer) {
        offer(&mut candidates);
    }
    candidates.sort_by(|a, b| a.offer.profile.name.cmp(&b.offer.profile.name));
    candidates
}

/// Whether the type `module` implements the hooks of `set`. Generic code cannot ask the compiler that.
#[cfg(all(feature = "register", not(target_family = "wasm")))]
pub(super) fn is_known_to_serve(module: TypeId, set: SetId) -> bool {
    let mut entries = linked::LSM_MODULES.iter();
    entries.any(|entry| (entry.module, entry.hooks) == (module, set.hooks))
}

#[cfg(not(all(feature = "register", not(target_family = "wasm"))))]
pub(super) fn is_known_to_serve(_: TypeId, _: SetId) -> bool {
    false
}
