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
    /// Returns `Result<Option<T>, E>`. The first `Err` or `Some` stops the chain.
    FallibleQuery,
}

impl HookKind {
    /// Whether a module can deny such a hook's call, by returning an `Err`.
    pub const fn can_deny(self) -> bool {
        matches!(self, Self::Decide | Self::FallibleQuery)
    }
}

/// What a result that ends the chain holds.
pub enum Reply<'a, O: Outcome> {
    /// What is in an `Err`.
    Denial(&'a O::Denial),
    /// What is in a `Some`.
    Answer(&'a O::Answer),
}

/// A type that a hook can return.
#[diagnostic::on_unimplemented(
    message = "a hook cannot return `{Self}`",
    label = "not a hook's result",
    note = "return `Result<(), E>` to decide, `Option<T>` to answer a query, \
            `Result<Option<T>, E>` for a query that can fail, or nothing to be notified"
)]
pub trait Outcome: sealed::Sealed + Sized {
    /// The kind of hook that returns this.
    const KIND: HookKind;

    /// What a module denies with.
    type Denial;
    /// What a module answers with.
    type Answer;

    /// The result when no module has anything to say.
    fn proceed() -> Self;

    /// What this result says, if it ends the chain.
    fn reply(&self) -> Option<Reply<'_, Self>>;

    /// Whether this result ends the chain.
    fn stops(&self) -> bool;
}

mod sealed {
    pub trait Sealed {}
    impl<E> Sealed for Result<(), E> {}
    impl<T> Sealed for Option<T> {}
    impl<T, E> Sealed for Result<Option<T>, E> {}
    impl Sealed for () {}
}

impl<E> Outcome for Result<(), E> {
    const KIND: HookKind = HookKind::Decide;
    type Denial = E;
    type Answer = Infallible;

    #[inline(always)]
    fn proceed() -> Self {
        Ok(())
    }

    #[inline(always)]
    fn reply(&self) -> Option<Reply<'_, Self>> {
        self.as_ref().err().map(Reply::Denial)
    }

    #[inline(always)]
    fn stops(&self) -> bool {
        self.is_err()
    }
}

impl<T> Outcome for Option<T> {
    const KIND: HookKind = HookKind::Query;
    type Denial = Infallible;
    type Answer = T;

    #[inline(always)]
    fn proceed() -> Self {
        None
    }

    #[inline(always)]
    fn reply(&self) -> Option<Reply<'_, Self>> {
        self.as_ref().map(Reply::Answer)
    }

    #[inline(always)]
    fn stops(&self) -> bool {
        self.is_some()
    }
}

impl<T, E> Outcome for Result<Option<T>, E> {
    const KIND: HookKind = HookKind::FallibleQuery;
    type Denial = E;
    type Answer = T;

    #[inline(always)]
    fn proceed() -> Self {
        Ok(None)
    }

    #[inline(always)]
    fn reply(&self) -> Option<Reply<'_, Self>> {
        match self {
            Ok(answer) => answer.as_ref().map(Reply::Answer),
            Err(denial) => Some(Reply::Denial(denial)),
        }
    }

    #[inline(always)]
    fn stops(&self) -> bool {
        !matches!(self, Ok(None))
    }
}

impl Outcome for () {
    const KIND: HookKind = HookKind::Notify;
    type Denial = Infallible;
    type Answer = Infallible;

    #[inline(always)]
    fn proceed() -> Self {}

    #[inline(always)]
    fn reply(&self) -> Option<Reply<'_, Self>> {
        None
    }

    #[inline(always)]
    fn stops(&self) -> bool {
        false
    }
}

/// A result that `#[guard]` can act on. `?` alone would also take an `Option`, and run the body
/// exactly when a module answered.
#[diagnostic::on_unimplemented(
    message = "`#[guard]` needs a hook that decides, and this one returns `{Self}`",
    label = "does not decide",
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
