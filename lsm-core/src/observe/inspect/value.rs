//! An inspected value, for code that does not know its type.

use core::net::{IpAddr, SocketAddr};
use core::ops::ControlFlow;
use core::time::Duration;

use super::collection::{List, Map};
use super::kept::Kept;
use super::part::{Part, with_parts};
use super::traits::Inspect;
use super::types::{Case, Field, Type};

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// Lends `subject` as a [`Value`], which allocates no more than [`with_parts`] does.
pub fn with_value<T: Inspect + ?Sized, R>(subject: &T, read: impl FnOnce(Value<'_>) -> R) -> R {
    with_parts(subject, |row, _| read(Value::of(&T::TYPE, row)))
}

/// What can be seen of one value. `Some(x)` is seen as `x`.
///
/// `Display` and `Debug` give one line, in which text is quoted and escaped. They cut a text short
/// after 1,024 bytes, and a collection after 64 elements or 1,024 bytes of text.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// An unsigned integer of any width.
    Unsigned(u128),
    /// A signed integer of any width, or a value of an enum that has no name for it.
    Signed(i128),
    /// A floating-point number.
    Float(Float),
    /// A `bool`.
    Bool(bool),
    /// A `char`.
    Char(char),
    /// The name of an enum's variant that has no fields to see.
    Variant(&'static str),
    /// The name of an enum's variant, and its fields.
    Case(&'static str, Fields<'a>),
    /// Text.
    Str(&'a str),
    /// Bytes.
    Bytes(&'a [u8]),
    /// An IP address.
    IpAddr(IpAddr),
    /// An IP address and a port.
    SocketAddr(SocketAddr),
    /// A span of time.
    Duration(Duration),
    /// A moment, in nanoseconds since 1970 began in UTC.
    Time(i128),
    /// An `Option` that is `None`.
    None,
    /// A struct or a tuple.
    Struct(Fields<'a>),
    /// A list or a set.
    List(Elements<'a>),
    /// A map.
    Map(Entries<'a>),
    /// Something that is there, and may not be seen, such as a credential in a header.
    Hidden,
    /// A hand-written [`Inspect`] did not give what its type promised.
    Invalid,
}

impl<'a> Value<'a> {
    /// The value of type `ty` that has these parts.
    pub fn new(ty: &Type, row: &'a [Part<'a>]) -> Self {
        match row.len() == ty.parts() {
            true => Self::of(ty, row),
            false => Self::Invalid,
        }
    }

    /// `row` is as long as `ty` has parts.
    #[inline]
    pub(crate) fn of(ty: &Type, row: &'a [Part<'a>]) -> Self {
        Self::of_constant(ty, row)
    }

    /// [`of`](Self::of), where the compiler knows `ty` and so keeps only its arm.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn of_constant(ty: &Type, row: &'a [Part<'a>]) -> Self {
        use Part::Integer;
        match (*ty, row) {
            (Type::Integer { signed, .. }, &[Integer(bits)]) => match signed {
                true => Self::Signed(bits.cast_signed().into()),
                false => Self::Unsigned(bits.into()),
            },
            (Type::Integer { signed, .. }, &[Integer(low), Integer(high)]) => {
                let bits = u128::from(high) << 64 | u128::from(low);
                match signed {
                    true => Self::Signed(bits.cast_signed()),
                    false => Self::Unsigned(bits),
                }
            }
            (Type::Float, &[Integer(bits)]) => Self::Float(Float(f64::from_bits(bits))),
            (Type::Bool, &[Integer(bit @ (0 | 1))]) => Self::Bool(bit == 1),
            (Type::Char, &[Integer(code)]) => {
                let character = u32::try_from(code).ok().and_then(char::from_u32);
                character.map_or(Self::Invalid, Self::Char)
            }
            (Type::Enum { variants, .. }, &[Integer(bits)]) => {
                let variant = variants.iter().find(|v| v.value == bits.cast_signed());
                let unnamed = Self::Signed(bits.cast_signed().into());
                variant.map_or(unnamed, |variant| Self::Variant(variant.name))
            }
            (Type::Tagged { cases, .. }, &[Integer(index), ref rest @ ..]) => {
                Self::case(cases, index, rest).unwrap_or(Self::Invalid)
            }
            (Type::Str, &[Part::Str(text)]) => Self::Str(text),
            (Type::Bytes, &[Part::Bytes(bytes)]) => Self::Bytes(bytes),
            (Type::IpAddr, &[Part::IpAddr(address)]) => Self::IpAddr(address),
            (Type::SocketAddr, &[Part::SocketAddr(address)]) => Self::SocketAddr(address),
            (Type::Duration, &[Integer(seconds), Integer(nanos @ ..NANOS_PER_SECOND)]) => {
                Self::Duration(Duration::new(seconds, nanos as u32))
            }
            (Type::Time, &[Integer(seconds), Integer(nanos @ ..NANOS_PER_SECOND)]) => {
                let whole = i128::from(seconds.cast_signed()) * i128::from(NANOS_PER_SECOND);
                Self::Time(whole + i128::from(nanos))
            }
            (Type::Option(_), [Part::Present(false), ..]) => Self::None,
            (Type::Option(inner), [Part::Present(true), rest @ ..]) => Self::of(inner, rest),
            (Type::Struct { fields, .. }, _) => Self::Struct(Fields { fields, row }),
            (Type::List(element) | Type::Set(element), &[Part::List(list)]) => {
                let is_set = matches!(ty, Type::Set(_));
                Self::List(Elements {
                    list,
                    element,
                    is_set,
                })
            }
            (Type::Map { key, value }, &[Part::Map(map)]) => Self::Map(Entries { map, key, value }),
            (_, [Part::Hidden]) => Self::Hidden,
            _ => Self::Invalid,
        }
    }

    /// `row` has the fields of every case.
    fn case(cases: &[Case], index: u64, row: &'a [Part<'a>]) -> Option<Self> {
        let (before, rest) = cases.split_at_checked(index.try_into().ok()?)?;
        let case @ &Case { name, fields } = rest.first()?;
        let row = &row[before.iter().map(Case::parts).sum()..][..case.parts()];
        Some(match fields {
            [] => Self::Variant(name),
            _ => Self::Case(name, Fields { fields, row }),
        })
    }
}

/// An `f64`, or an `f32` widened. Two are equal if their bits are.
#[derive(Clone, Copy, Debug)]
pub struct Float(pub f64);

impl PartialEq for Float {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Float {}

/// The fields of a struct, or the arguments of a call, less those that are skipped.
///
/// `Display` and `Debug` give `name=value` for each, with spaces between.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    fields: &'static [Field],
    row: &'a [Part<'a>],
}

impl<'a> Fields<'a> {
    /// Each name and value, in the order declared.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&'static str, Value<'a>)> + use<'a> {
        let mut rest = self.row;
        self.fields.iter().map(move |field| {
            let own;
            (own, rest) = rest.split_at(field.ty.parts());
            (field.name, Value::of(&field.ty, own))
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

/// The elements of a list or a set. Sets are equal whatever their order, which takes quadratic time.
#[derive(Clone, Copy)]
pub struct Elements<'a> {
    list: List<'a>,
    element: &'static Type,
    is_set: bool,
}

impl Elements<'_> {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Reads the one at `index`, if there is one.
    pub fn get<R>(&self, index: usize, read: impl FnOnce(Value<'_>) -> R) -> Option<R> {
        (self.list).get(index, &Kept::new(), |row| {
            read(Value::new(self.element, row))
        })
    }

    /// Reads each, in the collection's own order, until `read` breaks.
    pub fn each<B>(&self, mut read: impl FnMut(Value<'_>) -> ControlFlow<B>) -> ControlFlow<B> {
        (self.list).each(&Kept::new(), |row| read(Value::new(self.element, row)))
    }

    /// A set is a map whose values have no parts.
    fn entries(&self) -> Entries<'_> {
        const NOTHING: &Type = &Type::Struct {
            name: "",
            fields: &[],
        };
        Entries {
            map: Map(self.list.0),
            key: self.element,
            value: NOTHING,
        }
    }
}

impl PartialEq for Elements<'_> {
    fn eq(&self, other: &Self) -> bool {
        let same_at = |at| self.get(at, |own| other.get(at, |theirs| own == theirs));
        match (self.is_set, other.is_set) {
            (true, true) => self.entries() == other.entries(),
            (false, false) if self.len() == other.len() => {
                (0..self.len()).all(|at| same_at(at) == Some(Some(true)))
            }
            _ => false,
        }
    }
}

impl Eq for Elements<'_> {}

/// The entries of a map. Maps are equal whatever their order, which takes quadratic time.
#[derive(Clone, Copy)]
pub struct Entries<'a> {
    map: Map<'a>,
    key: &'static Type,
    value: &'static Type,
}

impl Entries<'_> {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.map.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.map.is_empty()
    }

    /// Reads each key and its value, in the map's own order, until `read` breaks.
    pub fn each<B>(
        &self,
        mut read: impl FnMut(Value<'_>, Value<'_>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        self.map.each(&Kept::new(), |key, value| {
            read(Value::new(self.key, key), Value::new(self.value, value))
        })
    }

    /// How many entries look like this one. Keys that differ in a skipped field look alike.
    fn count(&self, entry: (Value<'_>, Value<'_>)) -> usize {
        let mut count = 0;
        let _ = self.each(|key, value| {
            count += usize::from((key, value) == entry);
            ControlFlow::<()>::Continue(())
        });
        count
    }
}

impl PartialEq for Entries<'_> {
    fn eq(&self, other: &Self) -> bool {
        let differs = |key: Value<'_>, value: Value<'_>| match self.count((key, value))
            == other.count((key, value))
        {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        self.len() == other.len() && self.each(differs).is_continue()
    }
}

impl Eq for Entries<'_> {}
