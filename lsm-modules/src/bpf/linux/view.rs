//! Views: a hook's arguments as read-only structs in a program's address space.
//!
//! Nothing is built for a call. An address says which argument it belongs to and which struct it
//! is seen as, and a read fetches just the fields that it covers.

use std::sync::LazyLock;

use super::arg::{Arg, Object};
use super::signature::Signature;
use super::source::{Kind, Record, Source, Step, Type};
use super::structs as s;
use crate::bpf::engine::address;
use crate::bpf::engine::error::Fault;
use crate::bpf::engine::schema::{self, Bytes, Contents, Field, Found, Nul, Size};

pub const CURRENT_TASK: u64 = Id::new(0, Kind::Task).address();
const _: () = assert!(Id::new(0, Kind::Context).address() == schema::CONTEXT);

/// Programs copy fixed amounts from strings, so zeros can be read this far past the end of one.
const STRING_SLACK: usize = 4096;

/// Each kind, in order, with the struct that it is.
static KINDS: [(Kind, Option<&Record>); 18] = [
    (Kind::Context, None),
    (Kind::Text, None),
    (Kind::Name, None),
    (Kind::Task, Some(&s::TASK)),
    (Kind::Cred, Some(&s::CRED)),
    (Kind::Mm, Some(&s::MM)),
    (Kind::File, Some(&s::FILE)),
    (Kind::Path, Some(&s::PATH)),
    (Kind::Dentry, Some(&s::DENTRY)),
    (Kind::Qstr, Some(&s::QSTR)),
    (Kind::Inode, Some(&s::INODE)),
    (Kind::SuperBlock, Some(&s::SUPER_BLOCK)),
    (Kind::Binprm, Some(&s::BINPRM)),
    (Kind::Iattr, Some(&s::IATTR)),
    (Kind::Socket, Some(&s::SOCKET)),
    (Kind::Sock, Some(&s::SOCK)),
    (Kind::Message, Some(&s::MSGHDR)),
    (Kind::Address, Some(&s::ADDRESS_BYTES)),
];

const _: () = {
    let mut index = 0;
    while index < KINDS.len() {
        assert!(KINDS[index].0 as usize == index);
        index += 1;
    }
    assert!(KINDS.len() <= 1 << KIND_BITS);
    assert!(1 << (PREFIX_SHIFT + PREFIX_BITS) <= address::ITEMS);
};

const ARG_BITS: u32 = 3;
const KIND_BITS: u32 = 5;
const ORIGIN_BITS: u32 = 2;
const PREFIX_BITS: u32 = 14;
const ORIGIN_SHIFT: u32 = ARG_BITS + KIND_BITS;
const PREFIX_SHIFT: u32 = ORIGIN_SHIFT + ORIGIN_BITS;
/// In one call, the current task included.
pub const MOST_ARGS: usize = 1 << ARG_BITS;

/// A view's number.
#[derive(Clone, Copy)]
struct Id {
    /// An index into the arguments, where 0 is the current task.
    arg: u32,
    kind: Kind,
    /// `Same`, `Parent` or `Exe`.
    origin: Step,
    /// How much of the path is left, for one of its directories; 0 for all of it.
    prefix: u32,
}

impl Id {
    const fn new(arg: usize, kind: Kind) -> Self {
        Self {
            arg: arg as u32,
            kind,
            origin: Step::Same,
            prefix: 0,
        }
    }

    const fn address(self) -> u64 {
        let (kind, origin) = (self.kind as u32, self.origin as u32);
        schema::address(
            self.arg | kind << ARG_BITS | origin << ORIGIN_SHIFT | self.prefix << PREFIX_SHIFT,
        )
    }

    fn decode(view: u32) -> Option<Self> {
        let bits = |shift: u32, count: u32| view >> shift & ((1 << count) - 1);
        let origins = [Step::Same, Step::Parent, Step::Exe];
        Some(Self {
            arg: bits(0, ARG_BITS),
            kind: KINDS.get(bits(ARG_BITS, KIND_BITS) as usize)?.0,
            origin: *origins.get(bits(ORIGIN_SHIFT, ORIGIN_BITS) as usize)?,
            prefix: bits(PREFIX_SHIFT, PREFIX_BITS),
        })
    }

    /// The argument that this is a view of.
    fn resolve<'a>(self, args: &[Arg<'a>]) -> Option<Arg<'a>> {
        let mut arg = *args.get(self.arg as usize)?;
        if self.origin == Step::Parent {
            let parent = Some(arg.task?.ppid).filter(|pid| pid.0 != 0)?;
            arg = Arg::of(Object::Parent(parent));
        } else if self.origin == Step::Exe {
            let exe = arg.task?.exe.as_ref()?;
            arg = Arg::entry(&exe.path, None);
            arg.object = Object::Exe(exe);
        }
        if self.prefix != 0 {
            arg = Arg::entry(arg.path?.get(..self.prefix as usize)?, None);
        }
        Some(arg)
    }

    fn follow(self, arg: &Arg<'_>, kind: Kind, step: Step) -> Option<Self> {
        let mut id = Self { kind, ..self };
        match step {
            Step::Same => {}
            Step::Parent | Step::Exe if self.origin == Step::Same => id.origin = step,
            Step::Parent | Step::Exe => return None,
            // As in Linux, the root, and a name outside any directory, is its own parent.
            Step::Up => {
                let path = arg.path?;
                let slash = path.iter().rposition(|&byte| byte == b'/');
                if let Some(len) = slash.map(|at| at.max(1)).filter(|&len| len < path.len()) {
                    id.prefix = u32::try_from(len)
                        .ok()
                        .filter(|&len| len < 1 << PREFIX_BITS)?;
                }
            }
        }
        Some(id)
    }
}

/// Whether a pointer to this kind of view of `arg` is other than NULL.
fn exists(kind: Kind, arg: &Arg<'_>) -> bool {
    match (kind, arg.object) {
        (Kind::Task, _) => arg.pids().is_some(),
        (Kind::Mm, _) => arg.task.is_some(),
        (Kind::Cred, _) => arg.cred.is_some(),
        (Kind::File | Kind::Inode | Kind::SuperBlock, Object::Exe(_)) => true,
        (Kind::File, _) => arg.file.is_some(),
        (Kind::Inode | Kind::SuperBlock, _) => arg.inode.is_some(),
        (Kind::Address, _) => arg.address().is_some(),
        (Kind::Name | Kind::Dentry | Kind::Qstr | Kind::Path, _) => arg.path.is_some(),
        (_, object) => !matches!(object, Object::None),
    }
}

/// A run of a view's bytes that has one source.
#[derive(Clone, Copy)]
struct Leaf {
    offset: usize,
    size: usize,
    source: Source,
}

#[derive(Default)]
struct Layout {
    size: usize,
    leaves: Vec<Leaf>,
}

/// By kind.
static LAYOUTS: LazyLock<Vec<Layout>> = LazyLock::new(|| {
    fn flatten(record: &Record, base: usize, leaves: &mut Vec<Leaf>) {
        for (offset, member) in record.layout() {
            match (member.source, member.ty) {
                (Source::Parts, Type::Record(inner)) => flatten(inner, base + offset, leaves),
                (source, ty) => leaves.push(Leaf {
                    offset: base + offset,
                    size: ty.size(),
                    source,
                }),
            }
        }
    }
    let layout = |record: &Record| {
        let (size, mut leaves) = (record.size(), Vec::new());
        flatten(record, 0, &mut leaves);
        Layout { size, leaves }
    };
    let records = KINDS.iter().map(|&(_, record)| record);
    records.map(|r| r.map(layout).unwrap_or_default()).collect()
});

/// The leaf that holds byte `offset`, and the view that its source is relative to.
fn leaf(signature: &Signature, id: Id, offset: usize) -> Option<(Leaf, Id)> {
    if id.kind == Kind::Context {
        let leaf = Leaf {
            offset: offset & !7,
            size: 8,
            source: signature.parameters.get(offset / 8)?.source,
        };
        return Some((leaf, Id::new(offset / 8 + 1, id.kind)));
    }
    let mut leaves = LAYOUTS[id.kind as usize].leaves.iter();
    let holds = |leaf: &&Leaf| (leaf.offset..leaf.offset + leaf.size).contains(&offset);
    Some((*leaves.find(holds)?, id))
}

/// What every read of `size` bytes at `offset` finds, where that is one field.
pub fn field(signature: &Signature, view: u32, offset: usize, size: Size) -> Option<Field> {
    let id = Id::decode(view)?;
    if id.origin != Step::Same || id.prefix != 0 || id.arg as usize >= signature.arg_count() {
        return None;
    }
    let end = offset + size.bytes();
    if id.kind == Kind::Context && offset / 8 == signature.parameters.len() {
        // The previous result: a denial would have ended the call.
        return (end <= signature.context_size()).then_some(Field::Const(0));
    }
    let (leaf, id) =
        leaf(signature, id, offset).filter(|(leaf, _)| end <= leaf.offset + leaf.size)?;
    let offset = offset - leaf.offset;
    match leaf.source {
        Source::Host(get, stored) => {
            let at = id.arg * size_of::<Arg<'_>>() as u32;
            let stored = stored
                .filter(|_| offset == 0)
                .and_then(|s| s.in_block(at, size));
            Some(stored.map_or(Field::call(get, at, offset as u64), Field::Stored))
        }
        Source::Link {
            to: kind,
            step: Step::Same,
            optional: false,
        } => {
            let pointer = Id { kind, ..id }.address();
            Some(Field::Const(size.truncate(pointer >> (8 * offset))))
        }
        _ => None,
    }
}

/// A view, during one call.
pub struct View<'s, 'a> {
    signature: &'s Signature,
    args: &'a [Arg<'a>],
    id: Id,
    arg: Arg<'a>,
}

impl<'s, 'a> View<'s, 'a> {
    pub fn new(signature: &'s Signature, args: &'a [Arg<'a>], view: u32) -> Option<Self> {
        let id = Id::decode(view)?;
        Some(Self {
            signature,
            args,
            id,
            arg: id.resolve(args)?,
        })
    }

    fn string(&self) -> Option<&'a [u8]> {
        match (self.id.kind, self.arg.object) {
            (Kind::Name, _) => self.arg.name(),
            (Kind::Text, Object::Text(text)) => Some(text),
            (Kind::Text, Object::Binprm(bprm)) => Some(&bprm.filename),
            _ => None,
        }
    }

    /// The path, if this is a `struct path`.
    pub fn as_path(&self) -> Option<&'a [u8]> {
        (self.arg.path).filter(|_| matches!(self.id.kind, Kind::File | Kind::Path))
    }

    pub fn contents(&self) -> Contents<'a> {
        let size = match self.string() {
            Some(bytes) => {
                return Contents::Bytes(Bytes {
                    bytes,
                    zeros: STRING_SLACK,
                    nul: Nul::Ends,
                });
            }
            None if self.id.kind == Kind::Context => self.signature.context_size(),
            None => LAYOUTS[self.id.kind as usize].size,
        };
        Contents::Record { size }
    }

    /// Reads a record. Padding is left as it is.
    pub fn read(&self, start: usize, out: &mut [u8]) -> Result<Found, Fault> {
        let mut done = 0;
        while done < out.len() {
            let at = start + done;
            let Some((leaf, id)) = leaf(self.signature, self.id, at) else {
                done += 1;
                continue;
            };
            let offset = at - leaf.offset;
            let len = (leaf.size - offset).min(out.len() - done).min(8);
            let word = self.fetch(leaf.source, id, offset)?;
            out[done..][..len].copy_from_slice(&word.to_le_bytes()[..len]);
            done += len;
        }
        Ok(Found::Value)
    }

    fn fetch(&self, source: Source, id: Id, offset: usize) -> Result<u64, Fault> {
        let arg = match id.kind {
            Kind::Context => &self.args[id.arg as usize],
            _ => &self.arg,
        };
        match source {
            Source::Parts => Ok(0),
            Source::Host(get, _) => get(arg, offset as u64).result(),
            Source::Link { to, step, optional } => {
                // `field` promises a constant for the others.
                let may_be_null = optional || id.origin == Step::Parent;
                let is_there = |target: &Id| {
                    !may_be_null || (target.resolve(self.args)).is_some_and(|arg| exists(to, &arg))
                };
                let target = id.follow(arg, to, step).filter(is_there);
                Ok(target.map_or(0, |target| target.address() >> (8 * offset)))
            }
        }
    }
}
