//! How a host asks for a URI's query to be seen.

#![allow(unsafe_code)]

use http::{Request, Uri, request};

/// For `#[inspect(with = lsm_core::inspect::with_query)]` on a `Uri`, a `Request` or its `Parts`:
/// the URI gains the field `query`, which is otherwise left out, as queries often carry tokens.
pub fn with_query<T: HasQuery>(value: &T) -> &WithQuery<T::Target> {
    WithQuery::of(value.target())
}

/// What [`with_query`] returns.
#[repr(transparent)]
pub struct WithQuery<T>(pub(super) T);

impl<T> WithQuery<T> {
    pub(super) fn of(value: &T) -> &Self {
        // SAFETY: `Self` is a transparent wrapper of `T`.
        unsafe { &*core::ptr::from_ref(value).cast() }
    }
}

/// A `Uri`, a `Request` or its `Parts`, or a reference to one.
pub trait HasQuery {
    /// The type behind any references.
    type Target;

    /// The value behind any references.
    fn target(&self) -> &Self::Target;
}

macro_rules! has_query {
    ($([$($generics:tt)*] $ty:ty => $target:ty, |$this:ident| $value:expr;)*) => {$(
        impl<$($generics)*> HasQuery for $ty {
            type Target = $target;

            fn target(&self) -> &Self::Target {
                let $this = self;
                $value
            }
        }
    )*};
}

has_query! {
    [] Uri => Self, |uri| uri;
    [] request::Parts => Self, |parts| parts;
    [B] Request<B> => Self, |request| request;
    [T: HasQuery] &T => T::Target, |value| T::target(value);
    [T: HasQuery] &mut T => T::Target, |value| T::target(value);
}
