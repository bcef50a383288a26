//! One description of a hook's arguments, for observers, records and BPF.
//!
//! A type that implements [`Inspect`] has a [`Type`], known at compile time, and hands its parts to
//! a [`Visitor`]. That is all inlined, so a module that reads arguments this way pays for little
//! more than the loads. Code that is not in a hurry asks for a [`Value`].
//!
//! ```
//! use lsm_core::{Inspect, inspect};
//!
//! #[derive(Inspect)]
//! struct Login {
//!     user: String,
//!     attempts: Option<u8>,
//!     #[inspect(skip)]
//!     password: String,
//! }
//!
//! let login = Login { user: "ann\n".into(), attempts: Some(2), password: "hunter2".into() };
//! let text = inspect::with_value(&login, |value| value.to_string());
//! assert_eq!(text, r#"{user="ann\n" attempts=2}"#);
//! ```

mod impls;
pub(crate) mod inspector;
pub(crate) mod leaves;
mod types;
mod value;

use core::net::{IpAddr, SocketAddr};

pub use self::inspector::{Arguments, InspectedSet, Inspecting, Inspector};
pub use self::types::{Field, Type, Variant};
pub use self::value::{Fields, Value, with_value};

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
/// [`Value::Invalid`].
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
