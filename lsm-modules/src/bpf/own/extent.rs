//! How much of each row a value takes when it is written down.

use lsm_core::inspect::{Field, Type};

use crate::bpf::schema::{Handle, Slot};

pub const SLOT_WORDS: usize = 2;
const HANDLE_WORDS: usize = 5;

const _: () = assert!(size_of::<Slot>() <= 8 * SLOT_WORDS && align_of::<Slot>() <= 8);
const _: () = assert!(size_of::<Option<Handle>>() <= 8 * HANDLE_WORDS && align_of::<Handle>() <= 8);

/// The lengths of the three rows. A collection has a slot and a handle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    pub words: usize,
    pub slots: usize,
    pub handles: usize,
}

impl Extent {
    const fn new(words: usize, slots: usize, handles: usize) -> Self {
        Self {
            words,
            slots,
            handles,
        }
    }

    #[inline(always)]
    pub const fn and(self, other: Self) -> Self {
        Self::new(
            self.words + other.words,
            self.slots + other.slots,
            self.handles + other.handles,
        )
    }

    pub const fn of(ty: &Type) -> Self {
        const WORD: Extent = Extent::new(1, 0, 0);
        match *ty {
            Type::Integer { bits: 128, .. } | Type::Duration | Type::Time => Self::new(2, 0, 0),
            Type::Str | Type::Bytes => Self::new(0, 1, 0),
            Type::List(_) | Type::Set(_) | Type::Map { .. } => Self::new(0, 1, 1),
            Type::IpAddr => Self::new(4, 0, 0),
            Type::SocketAddr => Self::new(6, 0, 0),
            Type::Option(inner) => WORD.and(Self::of(inner)),
            Type::Struct { fields, .. } => Self::of_all(fields),
            Type::Tagged { mut cases, .. } => {
                let mut sum = WORD;
                while let [case, rest @ ..] = cases {
                    (sum, cases) = (sum.and(Self::of_all(case.fields)), rest);
                }
                sum
            }
            _ => WORD,
        }
    }

    pub const fn of_all(mut fields: &[Field]) -> Self {
        let mut sum = Self::new(0, 0, 0);
        while let [field, rest @ ..] = fields {
            (sum, fields) = (sum.and(Self::of(&field.ty)), rest);
        }
        sum
    }

    /// The room that the rows take, in words.
    #[inline(always)]
    pub const fn room(self) -> usize {
        self.words + SLOT_WORDS * self.slots + HANDLE_WORDS * self.handles
    }
}
