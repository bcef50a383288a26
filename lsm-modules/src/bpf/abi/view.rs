//! Views: a hook's arguments as read-only structs in a program's address space.
//!
//! Nothing is built for a call. An address says which argument it belongs to and which struct it
//! is seen as, and a read fetches just the fields that it covers.

use std::sync::LazyLock;

use super::arg::{Arg, Object};
use super::ctype::{Getter, Record, Source, Type};
use super::hooks::Signature;
use super::source::Stored;
use super::structs as s;
use crate::bpf::address::{self, Area};
use crate::bpf::vm::insn::Size;

/// The array of a hook's arguments that a program starts with.
pub const CONTEXT: u64 = Id::new(0, Kind::Context).address();
pub const CURRENT_TASK: u64 = Id::new(0, Kind::Task).address();
pub const PID_TGID: Field = Field::whole(s::PID_TGID, 0);
pub const UID_GID: Field = Field::whole(s::UID_GID, 0);

/// Programs copy fixed amounts from strings, so zeros can be read this far past the end of one.
const STRING_SLACK: usize = 4096;

macro_rules! kinds {
    ($($kind:ident = $record:expr,)*) => {
        /// What an argument is seen as.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Kind { $($kind),* }
        static KINDS: &[(Kind, Option<&Record>)] = &[$((Kind::$kind, $record)),*];
    };
}

kinds! {
    Context = None,
    Text = None,
    Name = None,
    Task = Some(&s::TASK),
    Cred = Some(&s::CRED),
    Mm = Some(&s::MM),
    File = Some(&s::FILE),
    Path = Some(&s::PATH),
    Dentry = Some(&s::DENTRY),
    Qstr = Some(&s::QSTR),
    Inode = Some(&s::INODE),
    SuperBlock = Some(&s::SUPER_BLOCK),
    Binprm = Some(&s::BINPRM),
    Iattr = Some(&s::IATTR),
    Socket = Some(&s::SOCKET),
    Sock = Some(&s::SOCK),
    Message = Some(&s::MSGHDR),
    Address = Some(&s::ADDRESS_BYTES),
}

/// How a pointer leads from one argument to one derived from it.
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

/// The middle three bytes of a view's address.
#[derive(Clone, Copy)]
struct Id {
    /// An index into the arguments, where 0 is the current task. 3 bits.
    arg: u32,
    /// 5 bits.
    kind: Kind,
    /// `Same`, `Parent` or `Exe`. 2 bits.
    origin: Step,
    /// How much of the path is left, for one of its directories; 0 for all of it. 14 bits.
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
        Area::View.item(self.arg | kind << 3 | origin << 8 | self.prefix << 10)
    }

    fn decode(address: u64) -> Option<(Self, usize)> {
        let (id, offset) = address::split(address);
        let id = Self {
            arg: id & 7,
            kind: KINDS.get(id as usize >> 3 & 31)?.0,
            origin: *[Step::Same, Step::Parent, Step::Exe].get(id as usize >> 8 & 3)?,
            prefix: id >> 10,
        };
        (Area::of(address) == Some(Area::View)).then_some((id, offset))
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
                    id.prefix = u32::try_from(len).ok().filter(|&len| len < 1 << 14)?;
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

/// A value that can be had without going through a view.
#[derive(Clone, Copy)]
pub enum Field {
    Const(u64),
    /// `get(&args[arg], offset)`, which the reader cuts to size.
    Host {
        get: Getter,
        arg: u8,
        offset: u8,
        #[cfg_attr(not(feature = "bpf-jit"), expect(dead_code))]
        stored: Option<Stored>,
    },
}

impl Field {
    const fn whole(get: Getter, arg: u8) -> Self {
        Self::Host {
            get,
            arg,
            offset: 0,
            stored: None,
        }
    }

    pub fn get(self, args: &[Arg<'_>]) -> u64 {
        match self {
            Self::Const(value) => value,
            Self::Host {
                get, arg, offset, ..
            } => get(&args[usize::from(arg)], offset.into()),
        }
    }
}

/// What every read of `size` bytes at `address` finds, where that is one field.
pub fn field(signature: &Signature, address: u64, size: Size) -> Option<Field> {
    let (id, offset) = Id::decode(address)?;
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
        Source::Host(get, stored) => Some(Field::Host {
            get,
            arg: id.arg as u8,
            offset: offset.try_into().ok()?,
            stored: stored.filter(|stored| offset == 0 && size.bytes() <= stored.size),
        }),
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

/// A position in a view, during one call.
pub struct View<'a> {
    signature: &'a Signature,
    args: &'a [Arg<'a>],
    id: Id,
    arg: Arg<'a>,
    offset: usize,
}

impl<'a> View<'a> {
    pub fn new(signature: &'a Signature, args: &'a [Arg<'a>], address: u64) -> Option<Self> {
        let (id, offset) = Id::decode(address)?;
        Some(Self {
            signature,
            args,
            id,
            arg: id.resolve(args)?,
            offset,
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

    /// If this points into a string, or to its NUL: the string from there on.
    pub fn rest_of_string(&self) -> Option<&'a [u8]> {
        self.string()?.get(self.offset..)
    }

    /// The path, if this points to a `struct path`.
    pub fn as_path(&self) -> Option<&'a [u8]> {
        let is_path = matches!(self.id.kind, Kind::File | Kind::Path) && self.offset == 0;
        self.arg.path.filter(|_| is_path)
    }

    pub fn room(&self) -> usize {
        let size = match self.string() {
            Some(string) => string.len() + STRING_SLACK,
            None if self.id.kind == Kind::Context => self.signature.context_size(),
            None => LAYOUTS[self.id.kind as usize].size,
        };
        size.saturating_sub(self.offset)
    }

    pub fn load(&self, size: Size) -> u64 {
        if let Some((leaf, id)) = leaf(self.signature, self.id, self.offset)
            && self.offset + size.bytes() <= leaf.offset + leaf.size
        {
            let word = self.fetch(leaf.source, id, self.offset - leaf.offset);
            return size.truncate(word.unwrap_or(0));
        }
        let mut bytes = [0; 8];
        self.read(&mut bytes[..size.bytes()]);
        u64::from_le_bytes(bytes)
    }

    /// Padding reads as zero.
    pub fn read(&self, out: &mut [u8]) {
        out.fill(0);
        if let Some(string) = self.string() {
            let string = string.get(self.offset..).unwrap_or_default();
            let len = string.len().min(out.len());
            return out[..len].copy_from_slice(&string[..len]);
        }
        let mut done = 0;
        while done < out.len() {
            let at = self.offset + done;
            let Some((leaf, id)) = leaf(self.signature, self.id, at) else {
                done += 1;
                continue;
            };
            let offset = at - leaf.offset;
            let len = (leaf.size - offset).min(out.len() - done).min(8);
            let word = self.fetch(leaf.source, id, offset).unwrap_or(0);
            out[done..][..len].copy_from_slice(&word.to_le_bytes()[..len]);
            done += len;
        }
    }

    fn fetch(&self, source: Source, id: Id, offset: usize) -> Option<u64> {
        let arg = match id.kind {
            Kind::Context => self.args.get(id.arg as usize)?,
            _ => &self.arg,
        };
        match source {
            Source::Parts => None,
            Source::Host(get, _) => Some(get(arg, offset)),
            Source::Link { to, step, optional } => {
                let target = id.follow(arg, to, step)?;
                // `field` promises a constant for the others.
                let may_be_null = optional || id.origin == Step::Parent;
                if may_be_null && !exists(to, &target.resolve(self.args)?) {
                    return None;
                }
                Some(target.address() >> (8 * offset))
            }
        }
    }
}
