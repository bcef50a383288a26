//! Where each member of a struct gets its value.

#![allow(unsafe_code)]

use std::mem::offset_of;
use std::sync::atomic::AtomicU32;

use super::subject::Subject;
use crate::bpf::schema::{self, Known, Size};
use crate::bpf::types::ctype;
use crate::{CapSet, Gid, Inode, Pid, Task, Uid};

pub type Type = ctype::Type<Source>;
pub type Record = ctype::Record<Source>;
pub type Member = ctype::Member<Source>;

#[derive(Clone, Copy)]
pub struct Source {
    pub value: Value,
    /// If the value may be unknown: the rest of a sentence that starts with the member's name.
    pub doubt: Option<&'static str>,
}

/// A getter gives `None` for what the host does not know.
#[derive(Clone, Copy)]
pub enum Value {
    /// From the members of its own type, or from whatever holds it.
    Parts,
    /// From the getter, or, for the same value, from where it is stored.
    Int(fn(&Subject<'_>) -> Option<u64>, Option<Stored>),
    /// The getter gives eight bytes from an offset on, little-endian.
    Bytes(fn(&Subject<'_>, usize) -> Option<u64>),
    Link(Link),
}

/// A pointer to another view of the same subject, or of one that it leads to. It is NULL only where
/// Linux's is, and reading it is a fault if its target is unknown.
#[derive(Clone, Copy)]
pub struct Link {
    pub to: Kind,
    pub step: Step,
}

/// What a subject is seen as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Context,
    Text,
    Name,
    Interp,
    Task,
    Cred,
    Mm,
    Nsproxy,
    CgroupNs,
    IpcNs,
    MountNs,
    NetNs,
    PidNs,
    UserNs,
    UtsNs,
    File,
    Path,
    Dentry,
    Qstr,
    Inode,
    SuperBlock,
    Binprm,
    Iattr,
    Socket,
    Sock,
    Message,
    Address,
    /// A struct with no members here.
    Opaque,
}

/// How a pointer leads from one subject to another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Same,
    /// From a task to its parent.
    Parent,
    /// From a task to its program.
    Exe,
    /// From a name to its directory.
    Up,
}

pub const fn record(name: &'static str, members: &'static [Member]) -> Record {
    Record {
        name,
        is_union: false,
        members,
    }
}

/// A union with no name.
pub const fn union(members: &'static [Member]) -> Record {
    Record {
        is_union: true,
        ..record("", members)
    }
}

const fn member(name: &'static str, ty: Type, value: Value) -> Member {
    let source = Source { value, doubt: None };
    Member { name, ty, source }
}

pub const fn part(name: &'static str, ty: Type) -> Member {
    member(name, ty, Value::Parts)
}

pub const fn int(name: &'static str, ty: Type, get: fn(&Subject<'_>) -> Option<u64>) -> Member {
    member(name, ty, Value::Int(get, None))
}

pub const fn bytes(
    name: &'static str,
    ty: Type,
    get: fn(&Subject<'_>, usize) -> Option<u64>,
) -> Member {
    member(name, ty, Value::Bytes(get))
}

pub const fn link(name: &'static str, ty: Type, to: Kind) -> Member {
    let link = Link {
        to,
        step: Step::Same,
    };
    member(name, ty, Value::Link(link))
}

impl Member {
    pub const fn doubt(mut self, doubt: &'static str) -> Self {
        self.source.doubt = Some(doubt);
        self
    }

    pub const fn stored(mut self, stored: Stored) -> Self {
        match &mut self.source.value {
            Value::Int(_, place) => *place = Some(stored),
            _ => panic!("only an integer is stored"),
        }
        self
    }

    pub const fn step(mut self, step: Step) -> Self {
        match &mut self.source.value {
            Value::Link(link) => link.step = step,
            _ => panic!("it is not a pointer"),
        }
        self
    }
}

/// An integer that compiled code can load from where the host keeps it.
#[derive(Clone, Copy)]
pub struct Stored {
    holder: Holder,
    offset: usize,
    size: Size,
    /// It means something only in a task that is [described](Task::described).
    if_described: bool,
}

/// The objects that integers are loaded from.
#[derive(Clone, Copy)]
pub enum Holder {
    Task,
    Inode,
}

/// # Safety
///
/// `HOLDER` must name this type.
pub unsafe trait Holds {
    const HOLDER: Holder;
}

// SAFETY: it does.
unsafe impl Holds for Task {
    const HOLDER: Holder = Holder::Task;
}

// SAFETY: it does.
unsafe impl Holds for Inode {
    const HOLDER: Holder = Holder::Inode;
}

impl Stored {
    /// The closure is never called. It proves the field's type.
    ///
    /// # Safety
    ///
    /// `offset` must be that of the field that the closure gives.
    pub const unsafe fn new<T: Holds, I: Integer>(offset: usize, _: fn(&T) -> &I) -> Self {
        Self {
            holder: T::HOLDER,
            offset,
            size: Size::from_bytes(size_of::<I>() as u64).unwrap(),
            if_described: false,
        }
    }

    pub const fn if_described(mut self) -> Self {
        assert!(matches!(self.holder, Holder::Task));
        self.if_described = true;
        self
    }

    pub fn holder(self) -> Holder {
        self.holder
    }

    /// For a read of `size` bytes, when a call's block points to the holder.
    pub fn through(self, within: schema::Within, size: Size) -> Option<schema::Stored> {
        let described = Known::Flag {
            offset: offset_of!(Task, described) as u32,
            mask: 1,
        };
        (size.bytes() <= self.size.bytes() && is_aligned(self.size)).then_some(schema::Stored {
            within,
            offset: self.offset as u32,
            size: self.size,
            known: match self.if_described {
                true => described,
                false => Known::Always,
            },
        })
    }
}

/// Whether a plain integer of this size can be loaded as an atomic one. On 32-bit x86 a `u64` cannot.
pub fn is_aligned(size: Size) -> bool {
    size.bytes() <= align_of::<u64>()
}

/// A type that holds an integer.
///
/// # Safety
///
/// It must be laid out as that integer, and be written only atomically while it is shared.
pub unsafe trait Integer {}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        // SAFETY: each is an atomic integer, or a transparent wrapper of a plain one.
        unsafe impl Integer for $ty {}
    )*};
}

integers!(AtomicU32, CapSet, Gid, Pid, Uid);

/// The [`Stored`] for a field, such as `Task.cred.uid`.
macro_rules! stored {
    ($holder:ident $(.$field:ident)+) => { const {
        let offset = std::mem::offset_of!($holder, $($field).+);
        // SAFETY: the offset and the closure name the same field.
        #[allow(unsafe_code)]
        unsafe {
            $crate::linux::bpf::source::Stored::new::<$holder, _>(offset, |it| &it$(.$field)+)
        }
    }};
}

/// A pointer to a struct.
macro_rules! pointer {
    (const $record:path) => {
        Type::Pointer(&Type::Const(&Type::Record(&$record)))
    };
    ($record:path) => {
        Type::Pointer(&Type::Record(&$record))
    };
}

pub(super) use {pointer, stored};
