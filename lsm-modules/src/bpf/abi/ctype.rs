//! The vocabulary in which the standard types are described.

use super::arg::Arg;
use super::source::Stored;
use super::view::{Kind, Step};

/// Gives the bytes of a field from `offset` on, little-endian, with zeros past its end.
pub type Getter = extern "C" fn(arg: &Arg<'_>, offset: usize) -> u64;

/// A C type, for the 64-bit BPF target.
#[derive(Clone, Copy)]
pub enum Type {
    Void,
    Int {
        name: &'static str,
        size: usize,
        signed: bool,
    },
    Typedef(&'static str, &'static Type),
    Const(&'static Type),
    Pointer(&'static Type),
    Array(&'static Type, usize),
    Record(&'static Record),
    /// A struct that is only ever pointed to.
    Opaque(&'static str),
}

/// A struct or a union.
pub struct Record {
    /// Empty for one that has only a typedef's name, or none.
    pub name: &'static str,
    pub is_union: bool,
    pub members: &'static [Member],
}

/// A member of a record, or a parameter of a hook.
pub struct Member {
    pub name: &'static str,
    pub ty: Type,
    pub source: Source,
}

/// Where a member's bytes come from.
#[derive(Clone, Copy)]
pub enum Source {
    /// From the members of its own type, or from whatever holds it.
    Parts,
    /// From the getter, or, for the same value, from where it is stored.
    Host(Getter, Option<Stored>),
    /// A pointer to another view of the same argument, or of one derived from it.
    Link {
        to: Kind,
        step: Step,
        /// It is NULL when the argument has no such view.
        optional: bool,
    },
}

impl Type {
    pub fn size(&self) -> usize {
        match *self {
            Self::Void | Self::Opaque(_) => 0,
            Self::Int { size, .. } => size,
            Self::Typedef(_, ty) | Self::Const(ty) => ty.size(),
            Self::Pointer(_) => 8,
            Self::Array(ty, len) => ty.size() * len,
            Self::Record(record) => record.size(),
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

impl Record {
    /// Each member, with its offset.
    pub fn layout(&self) -> impl Iterator<Item = (usize, &'static Member)> {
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
