//! What is known of an inspected type at compile time.

/// The shape of an [`Inspect`](super::Inspect) type. References, boxes and one-field tuple structs
/// have the shape of what they hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// An integer. `usize` and `isize` have 64 bits on every target.
    Integer {
        /// 8, 16, 32, 64 or 128.
        bits: u8,
        /// Whether it can be negative.
        signed: bool,
    },
    /// An `f64`, or an `f32` widened.
    Float,
    /// `bool`.
    Bool,
    /// `char`.
    Char,
    /// An enum whose variants have no fields.
    Enum {
        /// Its name, without a path.
        name: &'static str,
        /// Its variants, in the order declared.
        variants: &'static [Variant],
    },
    /// An enum in which some variant has fields.
    Tagged {
        /// Its name, without a path or parameters.
        name: &'static str,
        /// Its variants, in the order declared.
        cases: &'static [Case],
    },
    /// UTF-8 text.
    Str,
    /// Any bytes.
    Bytes,
    /// An IPv4 or IPv6 address.
    IpAddr,
    /// An IP address and a port.
    SocketAddr,
    /// A span of time.
    Duration,
    /// A moment, as `SystemTime` is.
    Time,
    /// A value that may be absent.
    Option(&'static Type),
    /// A struct, or a tuple, whose name is `Tuple`.
    Struct {
        /// Its name, without a path or parameters.
        name: &'static str,
        /// The fields that are not skipped, in the order declared.
        fields: &'static [Field],
    },
    /// Elements of this type, each with a position.
    List(&'static Type),
    /// Elements of this type, in an order that means nothing.
    Set(&'static Type),
    /// Values under keys, in an order that means nothing.
    Map {
        /// The keys' shape.
        key: &'static Type,
        /// The values' shape.
        value: &'static Type,
    },
}

impl Type {
    /// How many [`Part`](super::Part)s a value of this type has. A collection is one.
    pub const fn parts(&self) -> usize {
        match *self {
            Self::Integer { bits: 128, .. } | Self::Duration | Self::Time => 2,
            Self::Option(inner) => 1 + inner.parts(),
            Self::Struct { fields, .. } => parts_of(fields),
            Self::Tagged { mut cases, .. } => {
                let mut sum = 1;
                while let [case, rest @ ..] = cases {
                    (sum, cases) = (sum + case.parts(), rest);
                }
                sum
            }
            _ => 1,
        }
    }
}

const fn parts_of(mut fields: &[Field]) -> usize {
    let mut sum = 0;
    while let [field, rest @ ..] = fields {
        (sum, fields) = (sum + field.ty.parts(), rest);
    }
    sum
}

/// A field of a struct, or a parameter of a hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Field {
    /// Its name, without any `r#`. A tuple struct's fields are `0`, `1` and so on.
    pub name: &'static str,
    /// Its shape.
    pub ty: Type,
}

impl Field {
    /// A field called `name`.
    pub const fn new(name: &'static str, ty: Type) -> Self {
        Self { name, ty }
    }
}

/// A variant of a [`Type::Tagged`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Case {
    /// Its name, without any `r#`.
    pub name: &'static str,
    /// The fields that are not skipped, in the order declared.
    pub fields: &'static [Field],
}

impl Case {
    /// A variant called `name`.
    pub const fn new(name: &'static str, fields: &'static [Field]) -> Self {
        Self { name, fields }
    }

    /// How many [`Part`](super::Part)s its fields have.
    pub const fn parts(&self) -> usize {
        parts_of(self.fields)
    }
}

/// A variant of a [`Type::Enum`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Variant {
    /// Its name, without any `r#`.
    pub name: &'static str,
    /// Its discriminant. One above `i64::MAX` wraps.
    pub value: i64,
}

impl Variant {
    /// A variant called `name`.
    ///
    /// # Panics
    ///
    /// If `discriminant` does not fit 64 bits. In a constant, that is an error at compile time.
    pub const fn new(name: &'static str, discriminant: i128) -> Self {
        assert!(
            i64::MIN as i128 <= discriminant && discriminant <= u64::MAX as i128,
            "an inspected enum's discriminants must fit 64 bits"
        );
        let value = discriminant as i64;
        Self { name, value }
    }
}
