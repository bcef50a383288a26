//! Refuses a hook trait as a supertrait of another. Its hooks belong to its own set, so booting the
//! other set would report a module as on and never call them.
//!
//! Every hook trait requires [`DeclaresHooks`], which is never in scope. For each of the user's bounds,
//! `#[hooks]` looks `Self::__lsm_kind` up where `Self` has that bound alone. If it is a hook trait,
//! under whatever name and through however many others, that finds the function of `DeclaresHooks`.
//! If not, it finds that of [`Ordinary`].

/// Marks a hook trait.
pub trait DeclaresHooks {
    /// Something that is not `NotHooks`.
    fn __lsm_kind() -> bool
    where
        Self: Sized,
    {
        true
    }
}

impl<T: ?Sized> DeclaresHooks for T {}

/// What look-up falls back to, as a type's bounds come before the traits in scope.
pub trait Ordinary {
    /// Something that is `NotHooks`.
    fn __lsm_kind() {}
}

impl<T: ?Sized> Ordinary for T {}

/// What only [`Ordinary`] gives.
#[diagnostic::on_unimplemented(
    message = "a hook trait cannot be a supertrait of another",
    label = "this is a hook trait, or requires one",
    note = "its hooks belong to its own set, so booting this set would not run them",
    note = "remove this bound, and join the two builders with `.and(..)`: one list then boots both sets"
)]
pub trait NotHooks {}

#[diagnostic::do_not_recommend]
impl NotHooks for () {}

/// Compiles only for the function of [`Ordinary`].
pub fn refuse_hooks<T: NotHooks>(_: fn() -> T) {}
