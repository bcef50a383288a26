//! The types that a hook may take and return, with the errors that explain the rest.

use core::convert::Infallible;

/// How a hook combines its modules' results. It follows from the hook's return type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HookKind {
    /// Returns `Result<(), E>`. The first `Err` stops the chain.
    Decide,
    /// Returns `Option<T>`. The first `Some` stops the chain.
    Query,
    /// Returns nothing. Every module runs.
    Notify,
}

/// A type that a hook can return.
#[diagnostic::on_unimplemented(
    message = "a hook cannot return `{Self}`",
    label = "not a hook's result",
    note = "return `Result<(), E>` to decide, `Option<T>` to answer a query, or nothing to be notified"
)]
pub trait Outcome: sealed::Sealed {
    /// The kind of hook that returns this.
    const KIND: HookKind;

    /// The denial or the answer.
    type Payload;

    /// The result when no module has anything to say.
    fn proceed() -> Self;

    /// What this result says, if it ends the chain.
    fn payload(&self) -> Option<&Self::Payload>;

    /// Whether this result ends the chain.
    #[inline(always)]
    fn stops(&self) -> bool {
        self.payload().is_some()
    }
}

mod sealed {
    pub trait Sealed {}
    impl<E> Sealed for Result<(), E> {}
    impl<T> Sealed for Option<T> {}
    impl Sealed for () {}
}

impl<E> Outcome for Result<(), E> {
    const KIND: HookKind = HookKind::Decide;
    type Payload = E;

    #[inline(always)]
    fn proceed() -> Self {
        Ok(())
    }

    #[inline(always)]
    fn payload(&self) -> Option<&E> {
        self.as_ref().err()
    }
}

impl<T> Outcome for Option<T> {
    const KIND: HookKind = HookKind::Query;
    type Payload = T;

    #[inline(always)]
    fn proceed() -> Self {
        None
    }

    #[inline(always)]
    fn payload(&self) -> Option<&T> {
        self.as_ref()
    }
}

impl Outcome for () {
    const KIND: HookKind = HookKind::Notify;
    type Payload = Infallible;

    #[inline(always)]
    fn proceed() -> Self {}

    #[inline(always)]
    fn payload(&self) -> Option<&Infallible> {
        None
    }
}

/// A result that `#[guard]` can act on. `?` alone would also take an `Option`, and run the body
/// exactly when a module answered.
#[diagnostic::on_unimplemented(
    message = "`#[guard]` needs a hook that decides, and this one returns `{Self}`",
    label = "cannot deny",
    note = "guard with a hook that returns `Result<(), E>`, and call this one in the function's body",
    note = "if the hook is `async`, write `.await` after its call"
)]
pub trait Decision {
    /// The denial.
    type Error;

    /// The result, unchanged.
    fn decision(self) -> Result<(), Self::Error>;
}

impl<E> Decision for Result<(), E> {
    type Error = E;

    #[inline(always)]
    fn decision(self) -> Self {
        self
    }
}

/// Lets the closure round a guarded body give away what it borrows.
#[inline(always)]
pub fn call_once<T>(body: impl FnOnce() -> T) -> T {
    body()
}

/// The future of a guarded function that was denied at the call.
pub async fn denied<T, E: From<D>, D>(denial: D) -> Result<T, E> {
    Err(denial.into())
}

/// A type that a hook can take by value.
#[diagnostic::on_unimplemented(
    message = "a hook cannot take `{Self}` by value",
    label = "not `Copy`",
    note = "every module receives the same argument: take it by reference, as `&{Self}` or `&mut {Self}`"
)]
pub trait Argument {
    /// One module's copy.
    fn copy(&self) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Copy> Argument for T {
    #[inline(always)]
    fn copy(&self) -> Self {
        *self
    }
}

/// One module's copy of an argument.
#[inline(always)]
pub fn copy<T: Argument>(argument: &T) -> T {
    argument.copy()
}

/// Marks the path that calls it as seldom taken.
#[cold]
#[inline]
pub(crate) fn unlikely() {}
