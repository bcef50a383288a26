//! What a reader looks for in a collection.

use core::borrow::Borrow;
use core::hash::Hash;
use core::net::IpAddr;
use core::{error, fmt};

/// An element of a list or a set, or a key of a map, to look for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Key<'k> {
    /// An integer, a `bool` as 0 or 1, a `char`, or the [value](super::Variant::value) of a variant.
    Integer(i128),
    /// Text or bytes.
    Text(&'k [u8]),
    /// An IP address. `a.b.c.d` and `::ffff:a.b.c.d` are the same.
    IpAddr(IpAddr),
}

/// Why a search has no answer. It is never to be taken for "absent".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unreadable {
    /// It met a [hidden](super::Visitor::hidden) element.
    Hidden,
    /// It met an element that is not of the key's kind.
    Invalid,
    /// It would have to compare more elements than its budget allows.
    TooLong,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hidden => "an element is hidden",
            Self::Invalid => "an element is not of the key's kind",
            Self::TooLong => "the collection is too long to search",
        })
    }
}

impl error::Error for Unreadable {}

/// A reference to a set or a map that has a look-up of its own, by any borrowed form of `K`.
pub trait Keyed<K>: Copy {
    /// What it holds under a key.
    type Found;

    /// The look-up.
    fn get<Q: Hash + Ord + ?Sized>(self, key: &Q) -> Option<Self::Found>
    where
        K: Borrow<Q>;
}

/// What came of trying a collection's own look-up.
pub enum LookUp<T> {
    /// It has the key, or has not.
    Done(Option<T>),
    /// Its keys' type cannot be made from this [`Key`], so each must be compared.
    MustScan,
}
