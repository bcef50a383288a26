//! How a value hands over its parts.

use core::borrow::Borrow;
use core::net::{IpAddr, SocketAddr};

use super::collection::{List, Map};
use super::kept::Kept;
use super::key::{Key, Keyed, LookUp};
use super::types::Type;

/// A type that observers, records and BPF programs can look into. Usually
/// [derived](macro@crate::Inspect).
///
/// By hand, make the calls that [`TYPE`](Self::TYPE) stands for:
///
/// ```
/// use lsm_core::inspect::{Inspect, Type, Visitor};
///
/// struct Timeout(std::time::Duration);
///
/// impl Inspect for Timeout {
///     const TYPE: Type = u64::TYPE;
///
///     fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
///         visitor.integer(self.0.as_secs());
///     }
/// }
/// ```
///
/// Memory safety does not rest on the two agreeing. If they do not, readers get wrong values or
/// [`Value::Invalid`](crate::inspect::Value::Invalid).
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say what observers, records and BPF may see of it",
    label = "not `Inspect`",
    note = "put `#[derive(Inspect)]` on the type, convert this with `#[inspect(with = function)]`, or hide it with `#[inspect(skip)]`"
)]
pub trait Inspect {
    /// What every value of this type looks like.
    const TYPE: Type;

    /// Hands `visitor` each part of `self`, in the order of [`TYPE`](Self::TYPE).
    fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>);

    // The rest stands in for specialisation, and is not part of the API.

    /// The shape of `[Self]`, which is bytes for `u8`.
    #[doc(hidden)]
    const __SLICE: Type = Type::List(&Self::TYPE);

    #[doc(hidden)]
    #[inline(always)]
    fn __inspect_slice<'a>(slice: &'a [Self], visitor: &mut impl Visitor<'a>)
    where
        Self: Sized + Sync,
    {
        visitor.list(List::of(slice));
    }

    /// Finds `key` in a set or a map of `Self`, by its own look-up.
    #[doc(hidden)]
    #[inline(always)]
    fn __look_up<C: Keyed<Self>>(collection: C, key: Key<'_>) -> LookUp<C::Found>
    where
        Self: Sized,
    {
        Self::__look_up_behind::<Self, C>(collection, key)
    }

    /// The same, where the keys are `Self` or pointers to it.
    #[doc(hidden)]
    #[inline(always)]
    fn __look_up_behind<K: Borrow<Self>, C: Keyed<K>>(_: C, _: Key<'_>) -> LookUp<C::Found> {
        LookUp::MustScan
    }

    /// The same, where the keys are slices of `Self`.
    #[doc(hidden)]
    #[inline(always)]
    fn __look_up_slice<K: Borrow<[Self]>, C: Keyed<K>>(_: C, _: Key<'_>) -> LookUp<C::Found>
    where
        Self: Sized,
    {
        LookUp::MustScan
    }
}

/// Takes the parts of a value. A struct has no call of its own: its fields follow one another.
/// A [`Type::Tagged`] is the index of its case, then the fields of every case, of which all but that
/// one's are [absent](Self::absent).
///
/// Any code can implement [`Inspect`], so a visitor must be sound whichever calls it gets.
pub trait Visitor<'a> {
    /// A number, or half of one.
    ///
    /// | Type | Is given as |
    /// |---|---|
    /// | [`Type::Integer`] | Itself, extended by its sign if it has one. 128 bits take two calls, the low half first. |
    /// | [`Type::Bool`], [`Type::Char`] | 0 or 1, and the code point |
    /// | [`Type::Enum`] | Its variant's value |
    /// | [`Type::Float`] | The bits of an `f64` |
    /// | [`Type::Duration`] | Two calls: whole seconds, then the nanoseconds past them |
    /// | [`Type::Time`] | The same since 1970 began in UTC. The seconds are signed. |
    fn integer(&mut self, bits: u64);

    /// A [`Type::Str`].
    fn str(&mut self, text: &'a str);

    /// A [`Type::Bytes`].
    fn bytes(&mut self, bytes: &'a [u8]);

    /// A [`Type::IpAddr`].
    fn ip_addr(&mut self, address: IpAddr);

    /// A [`Type::SocketAddr`].
    fn socket_addr(&mut self, address: SocketAddr);

    /// A [`Type::Option`]. The visitor inspects what is inside.
    fn option<T: Inspect + ?Sized>(&mut self, value: Option<&'a T>);

    /// A [`Type::List`] or a [`Type::Set`].
    fn list(&mut self, list: List<'a>);

    /// A [`Type::Map`].
    fn map(&mut self, map: Map<'a>);

    /// In place of text, bytes or a collection that is there, and may not be seen. Reading it is an
    /// error: it must not pass for empty or absent.
    fn hidden(&mut self);

    /// In place of all the calls for a `T`, in a case that the enum does not hold.
    fn absent<T: Inspect + ?Sized>(&mut self);

    /// Where to put a value that is computed, so that its parts can be handed over.
    fn kept(&self) -> &'a Kept;
}
