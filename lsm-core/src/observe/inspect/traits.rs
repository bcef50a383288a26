//! How a value hands over its parts.

use core::net::{IpAddr, SocketAddr};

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
    note = "put `#[derive(Inspect)]` on the type, or hide this with `#[inspect(skip)]`"
)]
pub trait Inspect {
    /// What every value of this type looks like.
    const TYPE: Type;

    /// Hands `visitor` each part of `self`, in the order of [`TYPE`](Self::TYPE).
    fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>);
}

/// Takes the parts of a value. A struct has no call of its own: its fields follow one another.
///
/// Any code can implement [`Inspect`], so a visitor must be sound whichever calls it gets.
pub trait Visitor<'a> {
    /// A [`Type::Integer`], extended by its sign if it has one; a [`Type::Bool`], as 0 or 1; or a
    /// [`Type::Enum`], as its variant's value. 128 bits take two calls, the low half first.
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
}
