//! What a call stores for each argument. It is paid for on every call, so it is a few words.

#![allow(unsafe_code)]

use std::mem::offset_of;

use super::encoding::protection;
use super::subject::{Actor, Entry, Exec, Node, Subject, detail, parent};
use crate::{Binprm, Dentry, File, Iattr, Inode, Prot, SockAddr, Socket, Task, TaskDetails};

/// What is true of an argument on every call.
#[derive(Clone, Copy)]
pub struct Facts {
    pub presence: Presence,
    /// Where it has a `&Task`, if it shows just that task.
    pub task: Option<usize>,
    /// Where it has the `&Inode` that it shows: an `Option` of one if it [may lack](Self::may_lack_inode) it.
    pub inode: Option<usize>,
    /// It is a name that may not be in use.
    pub may_be_negative: bool,
    /// It is a `u64`, which is its value.
    pub is_word: bool,
    /// Members that other arguments of its kind have, and that are unknown in this one.
    pub lacks: &'static [&'static str],
}

impl Facts {
    pub fn may_lack_inode(self) -> bool {
        self.may_be_negative || self.presence == Presence::WithInode
    }
}

/// When a pointer to an argument is other than NULL.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Always,
    /// Always, and it may be the same object as an earlier argument.
    Shared,
    /// When it has an inode.
    WithInode,
    Never,
    Unknown,
}

const PLAIN: Facts = Facts {
    presence: Presence::Always,
    task: None,
    inode: None,
    may_be_negative: false,
    is_word: false,
    lacks: &[],
};

const fn with_inode(offset: usize) -> Facts {
    let inode = Some(offset);
    Facts { inode, ..PLAIN }
}

/// # Safety
///
/// `FACTS` must be right about where things are: compiled code loads them from there. It tests the
/// inode for `None` only if [`Facts::may_lack_inode`].
pub unsafe trait Argument {
    const FACTS: Facts;
    fn subject(&self) -> Subject<'_>;
}

macro_rules! arguments {
    ($($ty:ty: $facts:expr, |$this:ident| $subject:expr;)*) => {$(
        // SAFETY: each offset below is that of a field of the right type, or is 0 in a type that
        // is nothing but that field. Each inode in an `Option` is `WithInode` or `may_be_negative`.
        unsafe impl Argument for $ty {
            const FACTS: Facts = $facts;

            #[inline(always)]
            fn subject(&self) -> Subject<'_> {
                let $this = self;
                $subject
            }
        }
    )*};
}

/// A pointer that is NULL in Linux too.
pub struct Null;

/// Something that Linux has and no host gives.
pub struct Unknown;

/// The flags of the system call that a task is in.
pub struct CallFlags<'a>(pub &'a Task);

/// What a task's mapping will allow, given what it asked for.
pub struct Granted<'a>(pub &'a Task, pub Prot);

/// An object that may be an earlier argument too, whose address it then has.
#[repr(transparent)]
pub struct Shared<T>(pub T);

/// The current task in the last hooks of an exec.
pub struct Execing<'a> {
    pub task: &'a Task,
    pub bprm: &'a Binprm,
    pub committed: bool,
}

/// An exec before Linux has granted what set-id bits and file capabilities do.
pub struct Early<'a>(pub Exec<'a>);

/// A new task. Linux's still has its creator's numbers and parent, and the host's has its own.
#[repr(transparent)]
pub struct Newborn<'a>(pub &'a Task);

/// A name in use.
#[derive(Clone, Copy)]
pub struct Named<'a> {
    pub dentry: &'a Dentry<'a>,
    pub inode: &'a Inode,
}

impl<'a> From<&'a Dentry<'a>> for Named<'a> {
    #[inline(always)]
    fn from(dentry: &'a Dentry<'a>) -> Self {
        let inode = dentry.inode;
        Self { dentry, inode }
    }
}

/// The file that a name in use is open as.
#[repr(transparent)]
pub struct Through<'a>(pub Named<'a>);

/// A name in a known directory, in use or not.
#[derive(Clone, Copy)]
pub struct Child<'a> {
    pub dir: &'a Inode,
    pub path: &'a [u8],
    pub inode: Option<&'a Inode>,
}

impl<'a> Child<'a> {
    #[inline(always)]
    pub fn new(dir: &'a Inode, path: &'a [u8], inode: Option<&'a Inode>) -> Self {
        Self { dir, path, inode }
    }

    #[inline(always)]
    pub fn of(dir: &'a Inode, dentry: &Dentry<'a>) -> Self {
        Self::new(dir, dentry.path, Some(dentry.inode))
    }
}

/// The directory of a name.
#[repr(transparent)]
pub struct Above<'a>(pub Child<'a>);

pub struct Open<'a> {
    file: &'a File,
    inode: &'a Inode,
}

impl<'a> From<&'a File> for Open<'a> {
    #[inline(always)]
    fn from(file: &'a File) -> Self {
        let inode = &*file.inode;
        Self { file, inode }
    }
}

/// A file that is being opened.
#[repr(transparent)]
pub struct Opening<'a>(pub Open<'a>);

/// What is mapped: a file, or nothing.
pub struct Mapped<'a> {
    file: Option<&'a File>,
    inode: Option<&'a Inode>,
}

impl<'a> From<Option<&'a File>> for Mapped<'a> {
    #[inline(always)]
    fn from(file: Option<&'a File>) -> Self {
        let inode = file.map(|file| &*file.inode);
        Self { file, inode }
    }
}

/// The name of a new inode. One with an empty path, as from `O_TMPFILE`, has none.
pub struct NewName<'a> {
    dentry: &'a Dentry<'a>,
    inode: Option<&'a Inode>,
}

impl<'a> From<&'a Dentry<'a>> for NewName<'a> {
    #[inline(always)]
    fn from(dentry: &'a Dentry<'a>) -> Self {
        let inode = (!dentry.path.is_empty()).then_some(dentry.inode);
        Self { dentry, inode }
    }
}

pub struct Attributes<'a>(pub &'a Iattr, pub &'a Inode);
pub struct NewSocket<'a>(pub &'a Socket);
pub struct Sent<'a>(pub Option<&'a SockAddr>);
pub struct Received;

#[inline(always)]
fn named<'a>(dentry: &Dentry<'a>) -> Subject<'a> {
    Subject::Entry(Entry::new(dentry.path, Node::Inode(dentry.inode)))
}

arguments! {
    Null: Facts { presence: Presence::Never, ..PLAIN }, |_it| Subject::Null;
    Unknown: Facts { presence: Presence::Unknown, ..PLAIN }, |_it| Subject::Unknown;
    u64: Facts { is_word: true, ..PLAIN }, |it| Subject::Int(*it);
    CallFlags<'_>: PLAIN, |it| {
        detail(it.0, TaskDetails::call_flags).map_or(Subject::Unknown, Subject::Int)
    };
    Granted<'_>: PLAIN, |it| {
        let granted = protection(it.1, || it.0.subject().personality());
        granted.map_or(Subject::Unknown, |prot| Subject::Int(prot.bits().into()))
    };
    &[u8]: PLAIN, |it| Subject::Text(it);

    &Task: Facts { task: Some(0), ..PLAIN }, |it| Subject::Task(Actor::new(it));
    Shared<&Task>: Facts { presence: Presence::Shared, ..<&Task>::FACTS }, |it| it.0.subject();
    Execing<'_>: PLAIN, |it| Subject::Task(Actor {
        task: it.task,
        cred: if it.committed { &it.bprm.cred } else { &it.task.cred },
        exec: Some(it.bprm),
    });
    Newborn<'_>: Facts { lacks: &["pid", "tgid", "parent", "real_parent"], ..<&Task>::FACTS }, |it| {
        it.0.subject()
    };
    Exec<'_>: PLAIN, |it| Subject::Exec(*it);
    Early<'_>: PLAIN, |it| Subject::EarlyExec(it.0);

    &Inode: with_inode(0), |it| Subject::Entry(Entry::nameless(it));
    Shared<&Inode>: Facts { presence: Presence::Shared, ..with_inode(0) }, |it| it.0.subject();
    Option<&Inode>: Facts { presence: Presence::WithInode, ..with_inode(0) }, |it| {
        it.as_ref().map_or(Subject::Null, Argument::subject)
    };
    Named<'_>: with_inode(offset_of!(Self, inode)), |it| named(it.dentry);
    NewName<'_>: Facts { presence: Presence::WithInode, ..with_inode(offset_of!(Self, inode)) }, |it| {
        it.inode.map_or(Subject::Null, |_| named(it.dentry))
    };
    Through<'_>: Facts { lacks: &["f_flags", "f_mode"], ..Named::FACTS }, |it| it.0.subject();
    Child<'_>: Facts { may_be_negative: true, ..with_inode(offset_of!(Self, inode)) }, |it| {
        let entry = Entry::new(it.path, it.inode.map_or(Node::Negative, Node::Inode));
        Subject::Entry(Entry { dir: Some(it.dir), ..entry })
    };
    Above<'_>: with_inode(offset_of!(Child<'_>, dir)), |it| {
        Subject::Entry(Entry { path: parent(it.0.path), ..Entry::nameless(it.0.dir) })
    };
    Shared<Above<'_>>: Facts { presence: Presence::Shared, ..Above::FACTS }, |it| it.0.subject();
    Open<'_>: with_inode(offset_of!(Self, inode)), |it| Subject::Entry(Entry::open(it.file));
    Opening<'_>: Open::FACTS, |it| Subject::Entry(Entry::opening(it.0.file));
    Mapped<'_>: Facts { presence: Presence::WithInode, ..with_inode(offset_of!(Self, inode)) }, |it| {
        it.file.map_or(Subject::Null, |file| Subject::Entry(Entry::open(file)))
    };
    Attributes<'_>: PLAIN, |it| Subject::Attributes(it.0, it.1);

    &Socket: PLAIN, |it| Subject::Socket(it);
    NewSocket<'_>: PLAIN, |it| Subject::NewSocket(it.0);
    &SockAddr: PLAIN, |it| Subject::Address(it);
    Sent<'_>: PLAIN, |it| Subject::Sent(it.0);
    Received: Facts { lacks: &["msg_name"], ..PLAIN }, |_it| Subject::Received;
}
