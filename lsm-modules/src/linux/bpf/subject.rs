//! What a view shows: the host's objects, borrowed, with nothing looked up until a program reads it.
//!
//! `None` from a method here means that the host does not know.

use std::net::SocketAddr;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use crate::linux::objects::last_component;
use crate::{Binprm, Comm, Cred, File, FileId, Iattr, Inode, OpenFlags, Pid, SockAddr, Socket};
use crate::{Stat, Task, TaskDetails};

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// Linux has NULL here too.
    Null,
    /// Linux has something here, and the host has not said what.
    Unknown,
    Int(u64),
    Text(&'a [u8]),
    Task(Actor<'a>),
    /// A process of which only the number is known.
    Process(Pid),
    Entry(Entry<'a>),
    Exec(Exec<'a>),
    /// An exec whose new credentials Linux has yet to work out. A module may have done so here.
    EarlyExec(Exec<'a>),
    Attributes(&'a Iattr, &'a Inode),
    Socket(&'a Socket),
    /// A socket that has no address yet.
    NewSocket(&'a Socket),
    Address(&'a SockAddr),
    Sent(Option<&'a SockAddr>),
    Received,
}

/// A task. Linux has changed it by the last hooks of an exec, which the host does only afterwards.
#[derive(Clone, Copy)]
pub struct Actor<'a> {
    pub task: &'a Task,
    pub cred: &'a Cred,
    pub exec: Option<&'a Binprm>,
}

/// An inode, a name, or an open file.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub path: Option<&'a [u8]>,
    pub node: Node<'a>,
    /// The directory that holds the name, if the hook was given it.
    pub dir: Option<&'a Inode>,
    pub flags: Option<OpenFlags>,
}

/// Where an entry's inode is to be found.
#[derive(Clone, Copy)]
pub enum Node<'a> {
    /// The name is not in use.
    Negative,
    Inode(&'a Inode),
    /// It is this task's program.
    Program(&'a Task),
    /// It is a directory that this task's details may know by its path.
    Directory(Option<&'a Task>),
}

/// An exec, once Linux has gone through `stage` interpreters.
#[derive(Clone, Copy)]
pub struct Exec<'a> {
    pub task: &'a Task,
    pub bprm: &'a Binprm,
    pub stage: usize,
}

/// Asks the host about `task`. A panic cannot unwind through compiled code, so it is no answer.
pub fn detail<'a, T>(
    task: &'a Task,
    ask: impl FnOnce(&'a dyn TaskDetails, &'a Task) -> Option<T>,
) -> Option<T> {
    let details = task.details.as_deref()?;
    panic::catch_unwind(AssertUnwindSafe(|| ask(details, task))).ok()?
}

/// The directory that holds `path`. The root, and a name outside any directory, is in none.
pub fn parent(path: &[u8]) -> Option<&[u8]> {
    let slash = path.iter().rposition(|&byte| byte == b'/')?;
    Some(&path[..slash.max(1)]).filter(|parent| parent.len() < path.len())
}

impl<'a> Subject<'a> {
    #[inline(always)]
    pub fn actor(&self) -> Option<Actor<'a>> {
        match *self {
            Self::Task(actor) => Some(actor),
            Self::Exec(Exec { task, bprm, .. }) | Self::EarlyExec(Exec { task, bprm, .. }) => {
                Some(Actor {
                    cred: &bprm.cred,
                    ..Actor::new(task)
                })
            }
            _ => None,
        }
    }

    /// The task, however little is known of it.
    #[inline(always)]
    pub fn any_task(&self) -> Option<&'a Task> {
        Some(self.actor()?.task)
    }

    /// The task, if all its fields can be trusted.
    #[inline(always)]
    pub fn task(&self) -> Option<&'a Task> {
        self.any_task().filter(|task| task.described)
    }

    #[inline(always)]
    pub fn cred(&self) -> Option<&'a Cred> {
        self.task().and(self.actor()).map(|actor| actor.cred)
    }

    /// One credential. Early in an exec Linux has what `inherited` takes from the task's, and a
    /// program may expect that or the new one, so it is known only where they agree.
    #[inline(always)]
    pub fn credential(&self, get: fn(&Cred) -> u64, inherited: fn(&Cred) -> u64) -> Option<u64> {
        let value = get(self.actor()?.cred);
        match *self {
            Self::EarlyExec(_) => (value == inherited(&self.task()?.cred)).then_some(value),
            _ => Some(value),
        }
    }

    /// Early in an exec, Linux has yet to set it for a program that gains privileges.
    pub fn secure_exec(&self) -> Option<bool> {
        let is_set = self.exec()?.bprm.secure_exec;
        (!is_set || !matches!(self, Self::EarlyExec(_))).then_some(is_set)
    }

    pub fn detail<T>(
        &self,
        ask: impl FnOnce(&'a dyn TaskDetails, &'a Task) -> Option<T>,
    ) -> Option<T> {
        detail(self.any_task()?, ask)
    }

    #[inline(always)]
    pub fn pid(&self) -> Option<Pid> {
        match *self {
            Self::Process(pid) => Some(pid),
            _ => Some(self.any_task()?.pid),
        }
    }

    #[inline(always)]
    pub fn tgid(&self) -> Option<Pid> {
        match *self {
            Self::Process(pid) => Some(pid),
            _ => Some(self.task()?.tgid),
        }
    }

    pub fn comm(&self) -> Option<Comm> {
        match self.actor()?.exec {
            Some(bprm) => Some(Comm::new(last_component(given(&bprm.filename)?))),
            // An empty name is one that the host has not set, unless its details say the same.
            None => match self.task()?.comm {
                comm if comm == Comm::default() => Some(self.detail(TaskDetails::process)?.1),
                comm => Some(comm),
            },
        }
    }

    pub fn personality(&self) -> Option<u32> {
        let task = self.task()?;
        match task.details {
            Some(_) => detail(task, TaskDetails::personality),
            None => Some(task.personality),
        }
    }

    pub fn parent_task(&self) -> Self {
        let Some(task) = self.task().filter(|task| task.ppid != Pid(0)) else {
            return Self::Unknown;
        };
        match detail(task, TaskDetails::parent) {
            Some(parent) if parent.tgid == task.ppid => Self::Task(Actor::new(parent)),
            _ => Self::Process(task.ppid),
        }
    }

    pub fn program(&self) -> Option<Entry<'a>> {
        let Actor { task, exec, .. } = self.actor()?;
        if let Some(bprm) = exec {
            return Some(Entry::open(bprm.program()));
        }
        let path = &task.exe.as_ref()?.path;
        Some(Entry::new(path, Node::Program(task)))
    }

    #[inline(always)]
    pub fn entry(&self) -> Option<Entry<'a>> {
        match *self {
            Self::Entry(entry) => Some(entry),
            Self::Exec(exec) | Self::EarlyExec(exec) => Some(Entry::open(exec.file())),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn stat(&self) -> Option<Stat> {
        self.entry()?.stat()
    }

    pub fn exec(&self) -> Option<Exec<'a>> {
        match *self {
            Self::Exec(exec) | Self::EarlyExec(exec) => Some(exec),
            _ => None,
        }
    }

    pub fn attributes(&self) -> Option<(&'a Iattr, &'a Inode)> {
        match *self {
            Self::Attributes(attributes, inode) => Some((attributes, inode)),
            _ => None,
        }
    }

    pub fn socket(&self) -> Option<&'a Socket> {
        match *self {
            Self::Socket(socket) | Self::NewSocket(socket) => Some(socket),
            _ => None,
        }
    }

    /// A socket's own address and its peer's, each `None` while it has none.
    pub fn ends(&self) -> Option<[Option<SocketAddr>; 2]> {
        match *self {
            Self::NewSocket(_) => Some([None; 2]),
            _ => (self.socket()?.addresses()).map(|(local, peer)| [Some(local), peer]),
        }
    }

    pub fn address(&self) -> Option<&'a SockAddr> {
        match *self {
            Self::Address(address) => Some(address),
            Self::Sent(address) => address,
            _ => None,
        }
    }
}

impl<'a> Actor<'a> {
    #[inline(always)]
    pub fn new(task: &'a Task) -> Self {
        Self {
            task,
            cred: &task.cred,
            exec: None,
        }
    }
}

impl<'a> Entry<'a> {
    #[inline(always)]
    pub fn new(path: &'a [u8], node: Node<'a>) -> Self {
        Self {
            path: Some(path),
            node,
            dir: None,
            flags: None,
        }
    }

    #[inline(always)]
    pub fn nameless(inode: &'a Inode) -> Self {
        Self {
            path: None,
            ..Self::new(b"", Node::Inode(inode))
        }
    }

    /// A file as it is being opened.
    #[inline(always)]
    pub fn opening(file: &'a File) -> Self {
        Self {
            flags: Some(without(file.flags, libc::O_CLOEXEC)),
            ..Self::new(&file.path, Node::Inode(&file.inode))
        }
    }

    /// An open file. Linux has dropped the flags that only opening needs.
    #[inline(always)]
    pub fn open(file: &'a File) -> Self {
        use libc::{O_CLOEXEC, O_CREAT, O_EXCL, O_NOCTTY, O_TRUNC};
        let spent = O_CLOEXEC | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC;
        let spent = spent | OpenFlags::INCOMPLETE.bits().cast_signed();
        Self {
            flags: Some(without(file.flags, spent)),
            ..Self::opening(file)
        }
    }

    /// The directory that holds it, as `asker` sees it.
    pub fn up(&self, asker: Option<&'a Task>) -> Option<Self> {
        let node = self.dir.map_or(Node::Directory(asker), Node::Inode);
        Some(Self::new(parent(self.path?)?, node))
    }

    pub fn name(&self) -> Option<&'a [u8]> {
        self.path.map(last_component)
    }

    #[inline(always)]
    pub fn with_inode<T>(&self, with: impl FnOnce(&Inode) -> T) -> Option<T> {
        match self.node {
            Node::Negative => None,
            Node::Inode(inode) => Some(with(inode)),
            Node::Program(task) => task.exe.as_ref()?.inode().map(with),
            Node::Directory(asker) => self.directory(asker?).as_deref().map(with),
        }
    }

    fn directory(&self, asker: &Task) -> Option<Arc<Inode>> {
        detail(asker, |details, task| details.directory(task, self.path?))
    }

    #[inline(always)]
    pub fn stat(&self) -> Option<Stat> {
        match (self.with_inode(Inode::stat), self.node) {
            (None, Node::Program(task)) => detail(task, TaskDetails::exe_stat),
            (stat, _) => stat,
        }
    }

    #[inline(always)]
    pub fn id(&self) -> Option<FileId> {
        match self.node {
            Node::Program(task) => (task.exe.as_ref()?.id).or_else(|| self.stat()?.id),
            _ => self.with_inode(Inode::id)?,
        }
    }

    /// An entry with an inode on the same file system.
    #[inline(always)]
    pub fn on_same_device(&self) -> Option<Self> {
        match self.node {
            Node::Negative => self.dir.map(Self::nameless),
            _ => Some(*self),
        }
    }
}

/// Nothing runs by an empty name, so that is one which the host does not know.
fn given(filename: &[u8]) -> Option<&[u8]> {
    (!filename.is_empty()).then_some(filename)
}

#[inline(always)]
fn without(flags: OpenFlags, dropped: libc::c_int) -> OpenFlags {
    OpenFlags::from_bits(flags.bits() & !dropped.cast_unsigned())
}

impl<'a> Exec<'a> {
    /// At its end, with the program that will run.
    pub fn last(task: &'a Task, bprm: &'a Binprm) -> Self {
        let stage = bprm.interpreters.len();
        Self { task, bprm, stage }
    }

    fn interpreters(&self) -> &'a [crate::Interpreter] {
        &self.bprm.interpreters[..self.stage]
    }

    pub fn file(&self) -> &'a File {
        (self.interpreters().last()).map_or(&self.bprm.file, |last| &last.file)
    }

    /// The name by which `file` was found.
    pub fn interp(&self) -> Option<&'a [u8]> {
        given((self.interpreters().last()).map_or(&self.bprm.filename, |last| &last.filename))
    }

    pub fn filename(&self) -> Option<&'a [u8]> {
        given(&self.bprm.filename)
    }

    /// Linux never has none, so an empty list is one that the host has not filled.
    pub fn argc(&self) -> Option<usize> {
        let added = (self.interpreters().iter()).map(|i| 1 + usize::from(i.argument.is_some()));
        let given = self.bprm.argv.len();
        (given != 0).then(|| given + added.sum::<usize>())
    }
}
