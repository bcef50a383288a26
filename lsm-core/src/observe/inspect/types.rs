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
    /// `bool`.
    Bool,
    /// An enum whose variants have no fields.
    Enum {
        /// Its name, without a path.
        name: &'static str,
        /// Its variants, in the order declared.
        variants: &'static [Variant],
    },
    /// UTF-8 text.
    Str,
    /// Any bytes.
    Bytes,
    /// An IPv4 or IPv6 address.
    IpAddr,
    /// An IP address and a port.
    SocketAddr,
    /// A value that may be absent.
    Option(&'static Type),
    /// A struct.
    Struct {
        /// Its name, without a path or parameters.
        name: &'static str,
        /// The fields that are not skipped, in the order declared.
        fields: &'static [Field],
    },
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

/// A variant of an enum.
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
