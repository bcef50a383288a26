//! The vocabulary in which a host's types are described. `S` is whatever the host keeps with a member.

/// The members of a collection's struct, whose types are those of `lsm_at` and `lsm_get`.
pub const ITEM: &str = "item";
pub const VALUE: &str = "value";

/// A C type, for the 64-bit BPF target.
pub enum Type<S: 'static> {
    Void,
    Int {
        name: &'static str,
        size: usize,
        signed: bool,
    },
    Typedef(&'static str, &'static Self),
    Const(&'static Self),
    Pointer(&'static Self),
    Array(&'static Self, usize),
    Record(&'static Record<S>),
    Enum(&'static Enum),
    /// A struct that is only ever pointed to.
    Opaque(&'static str),
}

impl<S> Clone for Type<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Type<S> {}

/// A struct or a union.
pub struct Record<S: 'static> {
    /// Empty for one that has only a typedef's name, or none.
    pub name: &'static str,
    pub is_union: bool,
    pub members: &'static [Member<S>],
}

/// A member of a record, or a parameter of a hook.
pub struct Member<S: 'static> {
    /// Empty for a struct or union whose members count as its holder's.
    pub name: &'static str,
    pub ty: Type<S>,
    pub source: S,
}

pub struct Enum {
    pub name: &'static str,
    /// 4 or 8.
    pub size: usize,
    pub values: &'static [(&'static str, i64)],
}

impl Enum {
    pub fn is_signed(&self) -> bool {
        self.values.iter().any(|&(_, value)| value < 0)
    }
}

/// A hook, as a C function.
pub struct Prototype<S: 'static> {
    pub name: &'static str,
    /// It returns `int`, not `void`.
    pub decides: bool,
    pub parameters: &'static [Member<S>],
}

/// What a header and its BTF are made from.
pub struct Declarations<S: 'static> {
    pub hooks: Vec<Prototype<S>>,
    /// Types that no parameter leads to.
    pub types: Vec<Type<S>>,
}

impl<S> Declarations<S> {
    /// The types from which all the others can be reached.
    pub fn roots(&self) -> impl Iterator<Item = Type<S>> {
        let parameters = self.hooks.iter().flat_map(|hook| hook.parameters);
        let named = Type::TYPEDEFS.iter().chain(&self.types);
        named.copied().chain(parameters.map(|member| member.ty))
    }
}

macro_rules! typedefs {
    ($($constant:ident $name:literal = $ty:expr;)*) => {
        $(pub const $constant: Self = Self::Typedef($name, &$ty);)*
        /// Every header has these: programs and libbpf's headers use them.
        const TYPEDEFS: &'static [Self] = &[$(Self::$constant),*];
    };
}

impl<S> Type<S> {
    const fn int(name: &'static str, size: usize, signed: bool) -> Self {
        Self::Int { name, size, signed }
    }

    pub const CHAR: Self = Self::int("char", 1, true);
    pub const UCHAR: Self = Self::int("unsigned char", 1, false);
    pub const SHORT: Self = Self::int("short", 2, true);
    pub const USHORT: Self = Self::int("unsigned short", 2, false);
    pub const INT: Self = Self::int("int", 4, true);
    pub const UINT: Self = Self::int("unsigned int", 4, false);
    pub const LONG: Self = Self::int("long", 8, true);
    pub const ULONG: Self = Self::int("unsigned long", 8, false);
    pub const LONG_LONG: Self = Self::int("long long", 8, true);
    pub const ULONG_LONG: Self = Self::int("unsigned long long", 8, false);
    pub const STRING: Self = Self::Pointer(&Self::Const(&Self::CHAR));
    pub const VOID_POINTER: Self = Self::Pointer(&Self::Void);

    pub const SCHAR: Self = Self::int("signed char", 1, true);
    const C_BOOL: Self = Self::int("_Bool", 1, false);

    typedefs! {
        UAPI_U8 "__u8" = Self::UCHAR;
        UAPI_U16 "__u16" = Self::USHORT;
        UAPI_U32 "__u32" = Self::UINT;
        UAPI_U64 "__u64" = Self::ULONG_LONG;
        UAPI_S8 "__s8" = Self::SCHAR;
        UAPI_S16 "__s16" = Self::SHORT;
        UAPI_S32 "__s32" = Self::INT;
        UAPI_S64 "__s64" = Self::LONG_LONG;
        U8 "u8" = Self::UAPI_U8;
        U16 "u16" = Self::UAPI_U16;
        U32 "u32" = Self::UAPI_U32;
        U64 "u64" = Self::UAPI_U64;
        S8 "s8" = Self::UAPI_S8;
        S16 "s16" = Self::UAPI_S16;
        S32 "s32" = Self::UAPI_S32;
        S64 "s64" = Self::UAPI_S64;
        UINT8 "uint8_t" = Self::U8;
        UINT16 "uint16_t" = Self::U16;
        UINT32 "uint32_t" = Self::U32;
        UINT64 "uint64_t" = Self::U64;
        INT8 "int8_t" = Self::S8;
        INT16 "int16_t" = Self::S16;
        INT32 "int32_t" = Self::S32;
        INT64 "int64_t" = Self::S64;
        BE16 "__be16" = Self::UAPI_U16;
        BE32 "__be32" = Self::UAPI_U32;
        BE64 "__be64" = Self::UAPI_U64;
        LE16 "__le16" = Self::UAPI_U16;
        LE32 "__le32" = Self::UAPI_U32;
        LE64 "__le64" = Self::UAPI_U64;
        SUM16 "__sum16" = Self::UAPI_U16;
        WSUM "__wsum" = Self::UAPI_U32;
        BOOL "bool" = Self::C_BOOL;
        SIZE "size_t" = Self::ULONG;
        SSIZE "ssize_t" = Self::LONG;
        UINTPTR "uintptr_t" = Self::ULONG;
    }

    pub fn size(&self) -> usize {
        match *self {
            Self::Void | Self::Opaque(_) => 0,
            Self::Int { size, .. } => size,
            Self::Typedef(_, ty) | Self::Const(ty) => ty.size(),
            Self::Pointer(_) => 8,
            Self::Array(ty, len) => ty.size() * len,
            Self::Record(record) => record.size(),
            Self::Enum(values) => values.size,
        }
    }

    fn align(&self) -> usize {
        match *self {
            Self::Typedef(_, ty) | Self::Const(ty) | Self::Array(ty, _) => ty.align(),
            Self::Record(record) => record.align(),
            _ => self.size(),
        }
    }
}

impl<S> Record<S> {
    /// Each member, with its offset.
    pub fn layout(&self) -> impl Iterator<Item = (usize, &'static Member<S>)> {
        self.members.iter().scan(0_usize, |end, member| {
            let offset = end.next_multiple_of(member.ty.align());
            if !self.is_union {
                *end = offset + member.ty.size();
            }
            Some((offset, member))
        })
    }

    pub fn size(&self) -> usize {
        let ends = self.layout().map(|(at, member)| at + member.ty.size());
        ends.max().unwrap_or(0).next_multiple_of(self.align())
    }

    fn align(&self) -> usize {
        let aligns = self.members.iter().map(|member| member.ty.align());
        aligns.max().unwrap_or(1)
    }

    pub fn keyword(&self) -> &'static str {
        if self.is_union { "union" } else { "struct" }
    }
}
