//! The types that the checker gives to expressions.

use std::fmt;

use lsm_core::inspect::{Case, Field, Type};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Ty {
    Bool,
    Int,
    Uint,
    Double,
    Str,
    Bytes,
    Duration,
    Timestamp,
    Ip,
    Socket,
    Cidr,
    List(Box<Ty>),
    /// A list in no order.
    Set(Box<Ty>),
    Map(Box<Ty>, Box<Ty>),
    /// A struct, an enum or an `Option` of the host's. Only its `Type` says how to read it.
    Host(&'static Type),
    /// The fields of one variant of an enum with data.
    Case(&'static Case),
    /// An element of a literal that is empty or of mixed types. It is checked when it is used.
    Dyn,
}

impl Ty {
    pub fn of(shape: &'static Type) -> Self {
        let boxed = |inner| Box::new(Self::of(inner));
        match *shape {
            Type::Integer { signed: true, .. } => Self::Int,
            Type::Integer { signed: false, .. } => Self::Uint,
            Type::Bool => Self::Bool,
            Type::Float => Self::Double,
            Type::Str | Type::Char => Self::Str,
            Type::Bytes => Self::Bytes,
            Type::Duration => Self::Duration,
            Type::Time => Self::Timestamp,
            Type::IpAddr => Self::Ip,
            Type::SocketAddr => Self::Socket,
            Type::List(element) => Self::List(boxed(element)),
            Type::Set(element) => Self::Set(boxed(element)),
            Type::Map { key, value } => Self::Map(boxed(key), boxed(value)),
            _ => Self::Host(shape),
        }
    }

    /// What reading it gives: an `Option` stands for its contents.
    pub fn read(&self) -> Self {
        match self {
            Self::Host(Type::Option(inner)) => Self::of(inner).read(),
            _ => self.clone(),
        }
    }

    /// What `in`, `exists` and `all` range over.
    pub fn element(&self) -> Option<&Self> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element, _) => Some(element),
            Self::Dyn => Some(self),
            _ => None,
        }
    }

    pub fn is_optional(&self) -> bool {
        matches!(self, Self::Host(Type::Option(_)))
    }

    /// A struct's or a variant's fields.
    pub fn fields(&self) -> Option<&'static [Field]> {
        match self {
            Self::Host(Type::Struct { fields, .. }) | Self::Case(Case { fields, .. }) => {
                Some(fields)
            }
            _ => None,
        }
    }

    /// An enum's variants.
    pub fn variants(&self) -> Option<Vec<&'static str>> {
        match self {
            Self::Host(Type::Enum { variants, .. }) => {
                Some(variants.iter().map(|variant| variant.name).collect())
            }
            Self::Host(Type::Tagged { cases, .. }) => {
                Some(cases.iter().map(|case| case.name).collect())
            }
            _ => None,
        }
    }

    /// Whether a value says all that there is to it, so that it can be compared or put in a literal.
    /// A struct may have skipped fields, an enum with data reads as a name, and a set's order is chance.
    pub fn is_plain(&self) -> bool {
        match self {
            Self::Host(shape) => matches!(shape, Type::Enum { .. }),
            Self::Set(_) | Self::Case(_) => false,
            Self::List(element) => element.is_plain(),
            Self::Map(key, value) => key.is_plain() && value.is_plain(),
            _ => true,
        }
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::Uint | Self::Double)
    }

    /// Whether the two can ever be equal.
    pub fn equates(&self, other: &Self) -> bool {
        match (&self.read(), &other.read()) {
            (Self::Str, named) | (named, Self::Str) if named.variants().is_some() => true,
            (Self::List(a), Self::List(b)) => a.equates(b),
            (Self::Map(a, x), Self::Map(b, y)) => a.equates(b) && x.equates(y),
            (Self::Dyn, known) | (known, Self::Dyn) => known.is_plain(),
            (a, b) => a.is_number() && b.is_number() || a == b && a.is_plain(),
        }
    }

    /// Whether `<` takes the two.
    pub fn orders(&self, other: &Self) -> bool {
        use Ty::*;
        match (self, other) {
            (Dyn, Dyn) => true,
            (Dyn, known) | (known, Dyn) => known.orders(known),
            (Bool | Str | Bytes | Duration | Timestamp, _) => self == other,
            _ => self.is_number() && other.is_number(),
        }
    }

    /// The type of what may be either. Both must be plain, or the same.
    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            (a, b) if a == b => a,
            (Self::List(a), Self::List(b)) => Self::List(a.join(*b).into()),
            (Self::Map(a, x), Self::Map(b, y)) => Self::Map(a.join(*b).into(), x.join(*y).into()),
            _ => Self::Dyn,
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Uint => "uint",
            Self::Double => "double",
            Self::Str => "string",
            Self::Bytes => "bytes",
            Self::Duration => "duration",
            Self::Timestamp => "timestamp",
            Self::Ip => "ip",
            Self::Socket => "socket address",
            Self::Cidr => "cidr",
            Self::Dyn => "dyn",
            Self::List(element) => return write!(f, "list({element})"),
            Self::Set(element) => return write!(f, "set({element})"),
            Self::Map(key, value) => return write!(f, "map({key}, {value})"),
            Self::Host(Type::Option(inner)) => return write!(f, "optional({})", Self::of(inner)),
            Self::Host(
                Type::Struct { name, .. } | Type::Enum { name, .. } | Type::Tagged { name, .. },
            ) => name,
            Self::Case(case) => case.name,
            Self::Host(_) => "an unsupported type",
        })
    }
}

/// How to mend an operation that does not take these types together.
pub(super) fn advice(types: &[Ty]) -> Option<&'static str> {
    use Ty::*;
    let has = |ty| types.contains(&ty);
    Some(match types {
        _ if types.iter().any(|ty| ty.fields().is_some()) => "name one of its fields",
        [Int, Uint] | [Uint, Int] => "write an unsigned number as `1u`, or convert with `int(..)`",
        [a, b] if a.is_number() && b.is_number() && a != b => "convert with `double(..)`",
        _ if has(Bytes) && has(Str) => "write bytes as `b\"..\"`, or convert with `string(..)`",
        _ if has(Cidr) => "test an address with `cidr(..).containsIP(..)`",
        _ if has(Socket) => "take its `.ip` or `.port`",
        _ if has(Ip) => "write an address as `ip(\"10.0.0.1\")`",
        _ if has(Timestamp) => "write `timestamp(\"2030-01-01T00:00:00Z\")` or `duration(\"90s\")`",
        _ if has(Duration) => "write a duration as `duration(\"90s\")`",
        _ if types.iter().any(|ty| ty.variants().is_some()) => {
            "compare an enum with a variant's name in quotes, or convert with `string(..)`"
        }
        _ if types.iter().any(|ty| ty.element().is_some()) => {
            "look inside with `in`, `exists`, `all` or `size`"
        }
        [Str, number] | [number, Str] if number.is_number() => {
            "convert with `int(..)` or `string(..)`, or take the `size(..)`"
        }
        [Bytes, ..] => "convert with `string(..)`",
        _ => return None,
    })
}
