//! The subject of every check.

use std::os::fd::AsFd;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::{fmt, io};

use lsm_core::Blobs;

use super::identity::OwnIdentity;
use super::peer;
use crate::record::OpenEvent;
use crate::{Binprm, Comm, Cred, File, FileId, Gid, Inode, Pid, TaskDetails, Uid};

/// Whoever acts: a thread, a process, or a client of the host.
///
/// A new task has no label. It gets one from its parent in
/// [`task_alloc`](crate::Hooks::task_alloc), or from the host through the labelling module's
/// handle. Until then that module denies it everything.
#[non_exhaustive]
pub struct Task {
    /// The thread.
    pub pid: Pid,
    /// The process: what `getpid(2)` returns.
    pub tgid: Pid,
    /// The parent process; 0 if there is none.
    pub ppid: Pid,
    /// Users, groups and capabilities.
    pub cred: Cred,
    /// The short name.
    pub comm: Comm,
    /// The program that it runs, if known.
    pub exe: Option<Exe>,
    /// The user who logged in, audit's `auid`; [`Uid::UNSET`] if none did.
    pub loginuid: Uid,
    /// The login session, if there is one.
    pub session: Option<u32>,
    /// The controlling terminal's name, such as `pts0`.
    pub tty: Option<String>,
    /// The value of `personality(2)`.
    pub personality: u32,
    /// Whether an exec may no longer grant privileges: `PR_SET_NO_NEW_PRIVS`.
    pub no_new_privs: bool,
    /// Clear it if the host has learnt no more than `pid`, `cred.fsuid` and `cred.fsgid`. A BPF
    /// program that reads any other field then faults, which denies. A test of one holds in an
    /// audit rule that records, and fails in one that silences. Through `Inspect`, its `comm` and
    /// `cred` are `None`.
    pub described: bool,
    /// Where modules ask for its namespaces, its cgroup and the like. A child inherits it.
    pub details: Option<Arc<dyn TaskDetails>>,
    /// The modules' state.
    pub blobs: Blobs<Task>,
    /// Ties the records of the operation in progress into one event.
    pub(crate) event: OpenEvent,
    pub(crate) identity: OwnIdentity,
}

impl Task {
    /// A process with one thread and no parent, name or login.
    pub fn new(pid: Pid, cred: Cred, blobs: Blobs<Task>) -> Self {
        Self {
            pid,
            tgid: pid,
            ppid: Pid(0),
            cred,
            comm: Comm::default(),
            exe: None,
            loginuid: Uid::UNSET,
            session: None,
            tty: None,
            personality: 0,
            no_new_privs: false,
            described: true,
            details: None,
            blobs,
            event: OpenEvent::default(),
            identity: OwnIdentity::default(),
        }
    }

    /// The process at the other end of a Unix socket, as it was when it connected.
    ///
    /// `SO_PEERCRED` tells only of its effective user and group, which stand in every role, and of its
    /// number, which is 0 outside the host's PID namespace. So it has no supplementary group and no
    /// capability, and is not [`described`](Self::described). A host that fills in the rest sets that too.
    ///
    /// # Errors
    ///
    /// If `socket` is not a socket, is a listener, or has no peer with credentials.
    pub fn from_peer(socket: impl AsFd, blobs: Blobs<Task>) -> io::Result<Self> {
        let peer = peer::credentials(socket.as_fd())?;
        // The call succeeds for TCP and unconnected sockets, naming nobody, and for a listener,
        // naming the host itself.
        if Uid(peer.uid) == Uid::UNSET || rustix::net::sockopt::socket_acceptconn(&socket)? {
            return Err(io::Error::from_raw_os_error(libc::ENOTCONN));
        }
        let cred = Cred::new(Uid(peer.uid), Gid(peer.gid));
        Ok(Self {
            described: false,
            ..Self::new(Pid(peer.pid.cast_unsigned()), cred, blobs)
        })
    }

    /// Its `tgid` and `comm`, for a record. Unless it is `described`, its
    /// [details](TaskDetails::process) are asked first.
    pub fn process(&self) -> (Pid, Comm) {
        let details = self.details.as_ref().filter(|_| !self.described);
        (details.and_then(|details| details.process(self))).unwrap_or((self.tgid, self.comm))
    }

    /// A child process, to be passed to [`task_alloc`](crate::Hooks::task_alloc). For a thread,
    /// set its `tgid` and `ppid` to this task's.
    pub fn fork(&self, pid: Pid, blobs: Blobs<Task>) -> Self {
        Self {
            pid,
            tgid: pid,
            ppid: self.tgid,
            cred: self.cred.clone(),
            exe: self.exe.clone(),
            tty: self.tty.clone(),
            details: self.details.clone(),
            blobs,
            event: OpenEvent::default(),
            identity: OwnIdentity::default(),
            ..*self
        }
    }

    /// Takes on the credentials, name and program of an exec, after
    /// [`bprm_committing_creds`](crate::Hooks::bprm_committing_creds). A script gives the name,
    /// and its interpreter is the program.
    pub fn exec(&mut self, bprm: &Binprm) {
        self.cred.clone_from(&bprm.cred);
        self.comm = Comm::new(super::inode::last_component(&bprm.filename));
        self.exe = Some(Exe::from_file(bprm.program()));
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("pid", &self.pid)
            .field("comm", &self.comm)
            .field("cred", &self.cred)
            .finish_non_exhaustive()
    }
}

/// The program that a task runs.
#[derive(Clone)]
#[non_exhaustive]
pub struct Exe {
    /// Its absolute path.
    pub path: Vec<u8>,
    /// Its device and inode number, if the host has them.
    pub id: Option<FileId>,
    inode: Option<Arc<Inode>>,
}

impl Exe {
    /// The program at `path`.
    pub fn new(path: impl Into<Vec<u8>>, id: Option<FileId>) -> Self {
        Self {
            path: path.into(),
            id,
            inode: None,
        }
    }

    /// The program that is open as `file`, whose inode it keeps.
    pub fn from_file(file: &File) -> Self {
        Self {
            inode: Some(file.inode.clone()),
            ..Self::new(file.path.clone(), file.inode.id())
        }
    }

    /// Its inode, if it was made from a file and still has that file's [`id`](Self::id).
    pub fn inode(&self) -> Option<&Inode> {
        self.inode.as_deref().filter(|inode| inode.id() == self.id)
    }
}

impl PartialEq for Exe {
    fn eq(&self, other: &Self) -> bool {
        (&self.path, self.id) == (&other.path, other.id)
    }
}

impl Eq for Exe {}

// Only the inode's blobs stand in the way, and an `Exe` does nothing with them.
impl UnwindSafe for Exe {}
impl RefUnwindSafe for Exe {}

impl fmt::Debug for Exe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exe")
            .field("path", &self.path)
            .field("id", &self.id)
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use lsm_core::Stack;

    use super::*;
    use crate::Security;

    #[test]
    fn only_a_task_that_is_not_described_asks_for_its_process() {
        struct Host;

        impl TaskDetails for Host {
            fn process(&self, task: &Task) -> Option<(Pid, Comm)> {
                (task.pid == Pid(7)).then(|| (Pid(5), Comm::new("leader")))
            }
        }

        let stack = Stack::<Security>::builder().build().unwrap();
        let process = |pid, described| {
            let mut task = Task::new(Pid(pid), Cred::new(Uid(1), Gid(1)), stack.blobs().unwrap());
            task.described = described;
            task.details = Some(Arc::new(Host));
            task.process()
        };
        assert_eq!(process(7, false), (Pid(5), Comm::new("leader")));
        assert_eq!(process(7, true), (Pid(7), Comm::default()));
        assert_eq!(process(8, false), (Pid(8), Comm::default()));
    }
}
