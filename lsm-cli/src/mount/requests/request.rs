//! One request: its caller, what it has claimed, and its end at `syscall_exit`.

use std::sync::Arc;
use std::{io, mem};

use fuser::INodeNo;
use lsm_modules::{
    Arch, CapSet, Cred, Errno, Inode, PathRole, Pid, Security, Syscall, Task, TouchedPath,
};

use super::details::Details;
use crate::mount::caller::calls::Call;
use crate::mount::caller::{Caller, Extent, Thread, Waiting};
use crate::mount::disk::source::Backing;
use crate::mount::inodes::claims::Claim;
use crate::mount::inodes::handles::Handle;
use crate::mount::inodes::nodes::Name;
use crate::mount::inodes::tree::{Object, Target};
use crate::mount::messages::say;
use crate::mount::security::denials;
use crate::mount::session::server::Server;

/// Runs a request by name.
pub fn run<T>(
    server: &'static Server,
    caller: Caller,
    call: Call,
    body: impl FnOnce(&mut Op) -> io::Result<T>,
    reply: impl FnOnce(io::Result<T>),
) {
    let mut op = match Op::of_caller(server, caller, call) {
        Ok(op) => op,
        Err(error) => return reply(Err(error)),
    };
    reply(op.run(|op| {
        if !op.is_unread {
            op.require_caller()?;
        }
        body(op)
    }));
}

/// Runs a request on an open file; with no `caller` it is the kernel's, for whoever opened it.
pub fn run_on<T>(
    server: &'static Server,
    handle: &Handle,
    caller: Option<Caller>,
    call: Call,
    body: impl FnOnce(&mut Op) -> io::Result<T>,
) -> io::Result<T> {
    let mut op = match caller {
        Some(caller) => Op::of_caller(server, caller, call)?,
        None => Op::new(server, handle.opener.clone(), call),
    };
    op.subject = handle.path(&server.tree);
    op.note_node(handle.number);
    op.run(body)
}

/// An error that the kernel takes as one. A module may deny with any number, but after `ENOSYS`
/// the kernel allows that `open` or `access` and every later one without asking, and it discards
/// a reply of 512 or more, which leaves the client waiting.
fn as_refusal(error: io::Error) -> io::Error {
    match error.raw_os_error() {
        Some(libc::ENOSYS | 512..) => Errno::EOPNOTSUPP.into(),
        _ => error,
    }
}

/// Fills in what the modules may read of a caller, if `/proc` shows it.
fn describe(server: &Server, task: &mut Task) -> Option<Arc<Thread>> {
    let extent = match server.modules.watch_callers {
        true => Extent::Everything,
        false => Extent::Status,
    };
    let thread = server.proc.describe(task, extent).ok();
    task.described = thread.is_some();
    thread
}

/// A request in progress.
pub struct Op {
    pub server: &'static Server,
    pub task: Arc<Task>,
    pub call: Call,
    /// What the call returns if it succeeds.
    pub returned: u64,
    /// What keeps its checks true until it has acted.
    pub claim: Option<Claim<'static>>,
    /// `task` has only the credentials that the request gave, since nothing has needed more yet.
    is_unread: bool,
    /// Whether its caller's groups have a say in what it may do with the inodes found so far.
    pub groups_count: bool,
    thread: Option<Arc<Thread>>,
    details: Option<Arc<Details>>,
    /// The capabilities that the modules have allowed this request.
    pub granted: CapSet,
    /// That of its latest claim on a path.
    epoch: Option<u64>,
    touched: Vec<(Vec<u8>, Option<Arc<Inode>>, PathRole)>,
    /// Closed after the reply, while the caller goes on.
    spent: Vec<Arc<Backing>>,
    /// The path to name in a denial.
    subject: Vec<u8>,
}

impl Op {
    fn new(server: &'static Server, task: Arc<Task>, call: Call) -> Self {
        Self {
            server,
            task,
            call,
            returned: 0,
            claim: None,
            is_unread: false,
            groups_count: false,
            thread: None,
            details: None,
            granted: CapSet::NONE,
            epoch: None,
            touched: Vec::new(),
            spent: Vec::new(),
            subject: Vec::new(),
        }
    }

    fn of_caller(server: &'static Server, caller: Caller, call: Call) -> io::Result<Self> {
        let blobs = server.modules.stack.blobs().map_err(io::Error::other)?;
        let mut task = Task::new(caller.pid, Cred::new(caller.uid, caller.gid), blobs);
        // FUSE gives 0 for a caller outside the server's PID namespace.
        let is_unread = !server.modules.watch_callers && caller.pid != Pid(0);
        let thread = if is_unread {
            task.described = false;
            task.details = Some(server.proc.clone());
            None
        } else {
            describe(server, &mut task)
        };
        let details = server.modules.has_programs.then(|| {
            let details = Details::new(server, caller.pid, thread.as_deref(), call.flags);
            task.details = Some(details.clone());
            details
        });
        server.modules.label(&task)?;
        Ok(Self {
            is_unread,
            thread,
            details,
            ..Self::new(server, Arc::new(task), call)
        })
    }

    /// Call before using more of the caller than its user and group. Tells whether that had yet to
    /// be done.
    pub fn read_caller(&mut self) -> bool {
        let was_unread = mem::take(&mut self.is_unread);
        if was_unread {
            let server = self.server;
            self.task_mut().details = None;
            self.thread = describe(server, self.task_mut());
        }
        was_unread
    }

    /// Notes the process and name of a caller that is still unread, for records made after the reply.
    pub fn name_caller(&mut self) {
        if self.is_unread {
            let task = self.task_mut();
            (task.tgid, task.comm) = task.process();
        }
    }

    /// The task, to outlive the request. Its number may then be another's, so it learns no more.
    pub fn task_to_keep(&mut self) -> Arc<Task> {
        if mem::take(&mut self.is_unread) {
            self.task_mut().details = None;
        }
        self.task.clone()
    }

    fn task_mut(&mut self) -> &mut Task {
        Arc::get_mut(&mut self.task).expect("an unread task is not shared")
    }

    /// Reads the caller. One that `/proc` does not show has unknown groups, and is refused.
    pub fn require_caller(&mut self) -> io::Result<()> {
        self.read_caller();
        if self.thread.is_none() {
            say(format_args!(
                "denied: {} uid={}, whose process /proc does not show",
                self.call.name, self.task.cred.fsuid
            ));
            return Err(Errno::EACCES.into());
        }
        Ok(())
    }

    fn run<T>(&mut self, body: impl FnOnce(&mut Self) -> io::Result<T>) -> io::Result<T> {
        denials::take();
        let result = body(self).map_err(as_refusal);
        // What is left may wait for the log.
        self.claim = None;
        self.finish(result.as_ref().err());
        self.server.modules.print_traces();
        result
    }

    /// Finds and claims what the request works on, in place of any earlier claim.
    pub fn locate<const N: usize>(&mut self, targets: [Target; N]) -> io::Result<[Object; N]> {
        self.claim = None;
        let found = self.server.tree.locate(targets)?;
        Ok(self.hold(targets, found))
    }

    /// Finds the directories of entries that are to be removed, moved or replaced. Waiting for
    /// those who use an entry holds up all later requests below it, so only a caller who passes
    /// `check` gets to wait. Its result is out of date by then.
    pub fn locate_to_change<const N: usize>(
        &mut self,
        names: [&Name; N],
        check: impl FnOnce(&mut Self, [Object; N]) -> io::Result<()>,
    ) -> io::Result<[Object; N]> {
        let targets = names.map(Target::Changed);
        self.claim = None;
        if let Some(found) = self.server.tree.try_locate(targets)? {
            return Ok(self.hold(targets, found));
        }
        let dirs = self.locate(names.map(Target::Entry))?;
        check(self, dirs)?;
        self.locate(targets)
    }

    fn hold<const N: usize>(
        &mut self,
        targets: [Target; N],
        (claim, objects): (Claim<'static>, [Object; N]),
    ) -> [Object; N] {
        // The modules that allowed them may have been replaced between two claims.
        if self.epoch.replace(claim.epoch) != Some(claim.epoch) {
            self.granted = CapSet::NONE;
        }
        // What an earlier claim found may have moved or gone.
        self.touched.clear();
        self.spent.clear();
        for object in &objects {
            self.close_later(object);
            self.note_owner(object);
        }
        self.claim = Some(claim);
        for target in targets {
            self.note_node(target.number());
        }
        objects
    }

    /// Call for each inode whose permissions the request depends on.
    pub fn note_owner(&mut self, object: &Object) {
        let (shortcuts, user) = (&self.server.tree.shortcuts, self.task.cred.fsuid);
        self.groups_count |= !shortcuts.ignores_groups(user, &object.metadata);
    }

    pub fn close_later(&mut self, object: &Object) {
        self.spent.push(object.backing.clone());
    }

    /// Claims an open file, in place of any earlier claim. If its label is in doubt, claims its path
    /// too and reads the label again.
    pub fn hold_open(&mut self, handle: &Handle) -> io::Result<()> {
        self.claim = None;
        self.claim = Some(self.server.tree.claims.take(Vec::new()));
        let is_in_doubt = handle.known.seen().is_in_doubt();
        if is_in_doubt {
            self.locate([Target::Node(handle.number)])?;
        }
        Ok(())
    }

    /// The inode that the request is about.
    pub fn object(&mut self, number: INodeNo) -> io::Result<Object> {
        let [object] = self.locate([Target::Node(number)])?;
        self.touch(&object, PathRole::Normal);
        Ok(object)
    }

    fn note_node(&self, number: INodeNo) {
        if let Some(details) = &self.details {
            details.add_node(number);
        }
    }

    /// The kind of system call that the caller seems to be in. Require the caller first.
    pub fn waiting(&self) -> Option<Waiting> {
        Waiting::of(self.thread.as_ref()?)
    }

    pub fn touch(&mut self, object: &Object, role: PathRole) {
        self.touch_path(&object.path, Some(object.inode()), role);
    }

    /// Notes a path for the audit record, in place of an earlier note of it in the same role.
    pub fn touch_path(&mut self, path: &[u8], inode: Option<&Arc<Inode>>, role: PathRole) {
        if self.server.modules.watch_callers {
            self.touched
                .retain(|(noted, _, noted_role)| (&noted[..], *noted_role) != (path, role));
            self.touched.push((path.into(), inode.cloned(), role));
        }
        path.clone_into(&mut self.subject);
    }

    fn finish(&self, error: Option<&io::Error>) {
        let errno = error.map(|error| {
            error
                .raw_os_error()
                .and_then(Errno::new)
                .unwrap_or(Errno::EIO)
        });
        let denial = denials::take().filter(|_| errno.is_some());
        for denial in denials::take_unenforced().iter().chain(&denial) {
            denial.print(&self.task, self.call.name, &self.subject);
        }
        let is_denied = denial.is_some() || matches!(errno, Some(Errno::EACCES | Errno::EPERM));
        if self.call.only_if_denied && !is_denied {
            return;
        }
        let paths: Vec<_> = self
            .touched
            .iter()
            .map(|(path, inode, role)| TouchedPath::new(path, inode.as_deref(), *role))
            .collect();
        let result = errno.map_or(Ok(self.returned), Err);
        let stack = self.server.modules.stack;
        let mut call = Syscall::new(
            stack,
            Arch::NATIVE,
            self.call.number,
            self.call.args,
            result,
        );
        call.paths = &paths;
        call.cwd = Some(b"/");
        Security::syscall_exit(&self.task, &call);
    }
}
