//! Modules registered at link time.

use alloc::vec::Vec;

use super::candidate::Candidate;
use crate::dispatch::stack::HookSet;

#[cfg(all(feature = "register", not(target_family = "wasm")))]
pub mod linked {
    //! The linkme slice, and what `#[module(register)]` puts in it.

    use alloc::vec::Vec;
    use core::any::Any;

    pub use linkme;

    use super::{Candidate, HookSet};
    use crate::set::module::Module;

    /// Every registered module of every hook set.
    #[lsm_macros::versioned]
    #[linkme::distributed_slice]
    pub static LSM_MODULES: [Registration];

    /// Adds a module to a list of candidates, if the list is for the module's hook set.
    #[derive(Debug)]
    pub struct Registration(pub(super) fn(&mut dyn Any));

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
        /// Registers `M` for the set `S`.
        pub const fn of<S: HookSet, M: Module<S> + Registrable>() -> Self {
            Self(|candidates| {
                if let Some(candidates) = candidates.downcast_mut::<Vec<Candidate<S>>>() {
                    let mut candidate = Candidate::new(|_| Ok(M::create()));
                    candidate.profile.registered = true;
                    candidates.push(candidate);
                }
            })
        }
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __register {
        ($set:ty, $module:ty) => {
            #[$crate::__private::linked::linkme::distributed_slice(
                $crate::__private::linked::LSM_MODULES
            )]
            #[linkme(crate = $crate::__private::linked::linkme)]
            static REGISTRATION: $crate::__private::linked::Registration =
                $crate::__private::linked::Registration::of::<$set, $module>();
        };
    }
}

#[cfg(not(all(feature = "register", not(target_family = "wasm"))))]
#[doc(hidden)]
#[macro_export]
macro_rules! __register {
    ($set:ty, $module:ty) => {
        ::core::compile_error!(
            "`register` needs lsm-core's `register` feature, which WebAssembly lacks: \
             turn it on, or remove `register` and pass the module to `.module(..)`"
        );
    };
}

/// The modules registered for `S`, by name, since the linker's order means nothing.
pub(crate) fn registered<S: HookSet>() -> Vec<Candidate<S>> {
    let mut candidates: Vec<Candidate<S>> = Vec::new();
    #[cfg(all(feature = "register", not(target_family = "wasm")))]
    for registration in linked::LSM_MODULES {
        registration.0(&mut candidates);
    }
    candidates.sort_by(|a, b| a.profile.name.cmp(&b.profile.name));
    candidates
}
