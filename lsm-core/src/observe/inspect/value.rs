//! An inspected value, for code that does not know its type.

use core::fmt;
use core::net::{IpAddr, SocketAddr};

use super::leaves::{self, Leaf};
use super::traits::Inspect;
use super::types::{Field, Type};

/// Lends `subject` as a [`Value`]. It allocates only for a type with more than 32 parts.
pub fn with_value<T: Inspect + ?Sized, R>(subject: &T, read: impl FnOnce(Value<'_>) -> R) -> R {
    let count = const { leaves::count(&T::TYPE) };
    read(Value::of(subject, leaves::Room::new().take(count)))
}

/// What can be seen of one value. `Some(x)` is seen as `x`.
///
/// `Display` and `Debug` give one line, in which text is quoted and escaped.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// An unsigned integer of any width.
    Unsigned(u128),
    /// A signed integer of any width, or a value of an enum that has no name for it.
    Signed(i128),
    /// A `bool`.
    Bool(bool),
    /// The name of an enum's variant.
    Variant(&'static str),
    /// Text.
    Str(&'a str),
    /// Bytes.
    Bytes(&'a [u8]),
    /// An IP address.
    IpAddr(IpAddr),
    /// An IP address and a port.
    SocketAddr(SocketAddr),
    /// An `Option` that is `None`.
    None,
    /// A struct.
    Struct(Fields<'a>),
    /// A hand-written [`Inspect`] did not give what its type promised.
    Invalid,
}

impl<'a> Value<'a> {
    /// `leaves` are as many as `T` has.
    pub(crate) fn of<T: Inspect + ?Sized>(subject: &'a T, leaves: &'a mut [Leaf<'a>]) -> Self {
        if !leaves::record(subject, leaves) {
            // Any of them may be under another's name.
            leaves.fill(Leaf::Unset);
        }
        Self::new(&T::TYPE, leaves)
    }

    /// `leaves` are as many as `ty` has.
    #[inline]
    fn new(ty: &Type, leaves: &'a [Leaf<'a>]) -> Self {
        match (*ty, leaves) {
            (Type::Integer { signed, .. }, &[Leaf::Integer(bits)]) => match signed {
                true => Self::Signed(bits.cast_signed().into()),
                false => Self::Unsigned(bits.into()),
            },
            (Type::Integer { signed, .. }, &[Leaf::Integer(low), Leaf::Integer(high)]) => {
                let bits = u128::from(high) << 64 | u128::from(low);
                match signed {
                    true => Self::Signed(bits.cast_signed()),
                    false => Self::Unsigned(bits),
                }
            }
            (Type::Bool, &[Leaf::Integer(bit @ (0 | 1))]) => Self::Bool(bit == 1),
            (Type::Enum { variants, .. }, &[Leaf::Integer(bits)]) => {
                let variant = variants.iter().find(|v| v.value == bits.cast_signed());
                let unnamed = Self::Signed(bits.cast_signed().into());
                variant.map_or(unnamed, |variant| Self::Variant(variant.name))
            }
            (Type::Str, &[Leaf::Str(text)]) => Self::Str(text),
            (Type::Bytes, &[Leaf::Bytes(bytes)]) => Self::Bytes(bytes),
            (Type::IpAddr, &[Leaf::IpAddr(address)]) => Self::IpAddr(address),
            (Type::SocketAddr, &[Leaf::SocketAddr(address)]) => Self::SocketAddr(address),
            (Type::Option(_), [Leaf::Present(false), ..]) => Self::None,
            (Type::Option(inner), [Leaf::Present(true), rest @ ..]) => Self::new(inner, rest),
            (Type::Struct { fields, .. }, _) => Self::Struct(Fields { fields, leaves }),
            _ => Self::Invalid,
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsigned(number) => write!(f, "{number}"),
            Self::Signed(number) => write!(f, "{number}"),
            Self::Bool(truth) => write!(f, "{truth}"),
            Self::Variant(name) => write!(f, "{}", name.escape_debug()),
            Self::Str(text) => write!(f, "{text:?}"),
            Self::Bytes(bytes) => write!(f, "b\"{}\"", bytes.escape_ascii()),
            Self::IpAddr(address) => write!(f, "{address}"),
            Self::SocketAddr(address) => write!(f, "{address}"),
            Self::None => f.write_str("None"),
            Self::Struct(fields) => write!(f, "{{{fields}}}"),
            Self::Invalid => f.write_str("?"),
        }
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The fields of a struct, or the arguments of a call, less those that are skipped.
///
/// `Display` and `Debug` give `name=value` for each, with spaces between.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    fields: &'static [Field],
    leaves: &'a [Leaf<'a>],
}

impl<'a> Fields<'a> {
    /// Each name and value, in the order declared.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&'static str, Value<'a>)> + use<'a> {
        let mut rest = self.leaves;
        self.fields.iter().map(move |field| {
            let own;
            (own, rest) = rest.split_at(leaves::count(&field.ty));
            (field.name, Value::new(&field.ty, own))
        })
    }

    /// The value called `name`.
    pub fn get(&self, name: &str) -> Option<Value<'a>> {
        (self.iter()).find_map(|(field, value)| (field == name).then_some(value))
    }
}

impl PartialEq for Fields<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Fields<'_> {}

impl fmt::Display for Fields<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (name, value)) in self.iter().enumerate() {
            let space = if index == 0 { "" } else { " " };
            write!(f, "{space}{}={value}", name.escape_debug())?;
        }
        Ok(())
    }
}

impl fmt::Debug for Fields<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
