//! One request: its caller, what it has claimed, and its end at `syscall_exit`.

use std::cell::OnceCell;
use std::io;
use std::sync::Arc;

use fuser::INodeNo;
use lsm_modules::{
    Arch, CapSet, Cred, Errno, Inode, PathRole, Security, Snapshot, Syscall, Task, TouchedPath, Uid,
};

use super::details::Details;
use crate::mount::caller::calls::{Call, Part};
use crate::mount::caller::{Caller, Extent, Kind, Thread, Waiting};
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
        op.require_caller()?;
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
        None => Op::new(
            server,
            handle.opener.clone(),
            call.with_part(Part::Background),
        ),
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

/// A path for the audit record.
struct Touched {
    path: Vec<u8>,
    inode: Option<(Arc<Inode>, Snapshot)>,
    role: PathRole,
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
    /// `None` for a caller that `/proc` does not show.
    pub thread: Option<Arc<Thread>>,
    waiting: OnceCell<Option<Waiting>>,
    details: Option<Arc<Details>>,
    /// The capabilities that the modules have allowed this request.
    pub granted: CapSet,
    /// That of its latest claim on a path.
    epoch: Option<u64>,
    touched: Vec<Touched>,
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
            waiting: OnceCell::new(),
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
        let extent = match server.modules.watch_callers {
            true => Extent::Everything,
            false => Extent::Status,
        };
        let thread = server.proc.describe(&mut task, extent).ok();
        task.described = thread.is_some();
        let waiting = OnceCell::new();
        // `access(2)` leaves capabilities to a real root only.
        if task.cred.cap_effective != CapSet::NONE
            && task.cred.uid != Uid::ROOT
            && call.part != Part::Background
            && let Some(thread) = &thread
            && waiting
                .get_or_init(|| Waiting::of(thread))
                .is_some_and(|it| it.asks_as_real_user())
        {
            task.cred.cap_effective = CapSet::NONE;
        }
        let details = server.modules.has_programs.then(|| {
            let details = Details::new(server, caller.pid, thread.as_deref(), call.flags);
            task.details = Some(details.clone());
            details
        });
        server.modules.label(&task)?;
        Ok(Self {
            waiting,
            thread,
            details,
            ..Self::new(server, Arc::new(task), call)
        })
    }

    /// One that `/proc` does not show has unknown groups, and is refused.
    fn require_caller(&self) -> io::Result<()> {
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
        }
        self.claim = Some(claim);
        for target in targets {
            self.note_node(target.number());
        }
        objects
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

    /// The system call that the caller seems to be in.
    pub fn waiting(&self) -> Option<Waiting> {
        let thread = (self.thread.as_ref()).filter(|_| self.call.part != Part::Background)?;
        *self.waiting.get_or_init(|| Waiting::of(thread))
    }

    pub fn waiting_in(&self) -> Kind {
        self.waiting().map_or(Kind::Other, |waiting| waiting.kind)
    }

    pub fn touch(&mut self, object: &Object, role: PathRole) {
        self.touch_path(&object.path, Some(object.inode()), role);
    }

    /// Notes a path for the audit record, in place of an earlier note of it in the same role.
    pub fn touch_path(&mut self, path: &[u8], inode: Option<&Arc<Inode>>, role: PathRole) {
        if self.server.modules.watch_callers {
            let stack = self.server.modules.stack;
            (self.touched).retain(|noted| (&noted.path[..], noted.role) != (path, role));
            self.touched.push(Touched {
                path: path.into(),
                inode: inode.map(|inode| (inode.clone(), Snapshot::new(stack, inode))),
                role,
            });
        }
        path.clone_into(&mut self.subject);
    }

    /// For a call that Linux records with no path.
    pub fn forget_paths(&mut self) {
        self.touched.clear();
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
        if self.call.part == Part::Step && !is_denied {
            return;
        }
        let Server { modules, .. } = self.server;
        let made = self
            .call
            .as_made(modules.watch_callers.then(|| self.waiting()).flatten());
        let result = errno.map_or(Ok(self.returned), Err);
        let mut call = Syscall::new(
            modules.stack,
            Arch::NATIVE,
            made.number as u32,
            made.args,
            result,
        );
        call.unknown_bits = made.unknown_bits;
        call.open_how = made.open_flags.filter(|_| made.number == libc::SYS_openat2);
        let paths: Vec<_> = self.touched.iter().map(Touched::borrowed).collect();
        call.paths = &paths;
        call.cwd = (paths.iter().all(|it| it.inode.is_some())).then_some(b"/");
        Security::syscall_exit(&self.task, &call);
    }
}

impl Touched {
    fn borrowed(&self) -> TouchedPath<'_> {
        let (inode, before) = self
            .inode
            .as_ref()
            .map(|(now, before)| (&**now, before))
            .unzip();
        // Linux matches no watch against a name with no inode. Nor does one match a relative path,
        // in a call with no working directory.
        let path = &self.path[usize::from(inode.is_none())..];
        let mut path = TouchedPath::new(path, inode, self.role);
        path.before = before;
        path
    }
}
