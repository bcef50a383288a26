//! What a host can find out about a task when a module asks.

use std::sync::Arc;

use crate::{Comm, Identity, Inode, Pid, Stat, Task};

/// Facts that few modules want and that may be costly to learn. Set [`Task::details`] to supply
/// them; one value can serve many tasks.
///
/// A method runs inside a hook, each time that a module reads its value, so it should remember a
/// costly answer and must not call a hook. `None` means that the host does not know: a BPF program
/// that reads the value then faults, which denies. A panic aborts the process if a compiled
/// program asked.
#[expect(unused_variables)]
pub trait TaskDetails: Send + Sync {
    /// The `tgid` and `comm` of a task that is not [`described`](Task::described). SELinux asks
    /// when it writes a record, so a host need not learn them for an operation that makes none.
    /// Audit's records do not ask: they give the task's fields as they stand.
    fn process(&self, task: &Task) -> Option<(Pid, Comm)> {
        None
    }

    /// The inode number of one of the task's namespaces, as `/proc/PID/ns` shows it.
    fn namespace(&self, task: &Task, kind: Namespace) -> Option<u32> {
        None
    }

    /// The cookie of its network namespace: `SO_NETNS_COOKIE` of a socket there.
    fn net_cookie(&self, task: &Task) -> Option<u64> {
        None
    }

    /// The id of its cgroup in the version 2 hierarchy: the inode number of that directory.
    fn cgroup_id(&self, task: &Task) -> Option<u64> {
        None
    }

    /// What `uname(2)` tells it.
    fn uts_name(&self, task: &Task) -> Option<&UtsName> {
        None
    }

    /// The process that [`Task::ppid`] names. Any other answer counts as `None`.
    fn parent(&self, task: &Task) -> Option<&Task> {
        None
    }

    /// The attributes of its program, for an [`Exe`](crate::Exe) that has no inode.
    fn exe_stat(&self, task: &Task) -> Option<Stat> {
        None
    }

    /// The directory at `path`, which is above a path that a hook was given for this task. Give
    /// the very [`Inode`] that hooks get for it.
    fn directory(&self, task: &Task, path: &[u8]) -> Option<Arc<Inode>> {
        None
    }

    /// The `flags` argument of the `setxattr(2)`, `renameat2(2)`, `recvmsg(2)` or `clone(2)` that
    /// the task is in; 0 for their variants that have none.
    fn call_flags(&self, task: &Task) -> Option<u64> {
        None
    }

    /// The value of `personality(2)`, for a host that does not fill [`Task::personality`].
    fn personality(&self, task: &Task) -> Option<u32> {
        Some(task.personality)
    }

    /// What BPF task storage belongs to. A host that makes several `Task`s for one thread must
    /// give them one identity and keep it until the thread ends, or else answer `None`.
    fn identity(&self, task: &Task) -> Option<Identity> {
        Some(task.identity.get().clone())
    }
}

/// A kind of namespace, by its name in `/proc/PID/ns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Namespace {
    /// `cgroup`.
    Cgroup,
    /// `ipc`.
    Ipc,
    /// `mnt`.
    Mount,
    /// `net`.
    Net,
    /// `pid_for_children`.
    PidForChildren,
    /// `user`.
    User,
    /// `uts`.
    Uts,
}

impl Namespace {
    /// The name in `/proc/PID/ns`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Cgroup => "cgroup",
            Self::Ipc => "ipc",
            Self::Mount => "mnt",
            Self::Net => "net",
            Self::PidForChildren => "pid_for_children",
            Self::User => "user",
            Self::Uts => "uts",
        }
    }
}

/// The names that `uname(2)` gives. Only the first 64 bytes of each count.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UtsName {
    /// The system's name: `Linux`.
    pub sysname: Vec<u8>,
    /// The host name.
    pub nodename: Vec<u8>,
    /// The kernel's release.
    pub release: Vec<u8>,
    /// The kernel's build.
    pub version: Vec<u8>,
    /// The kind of processor.
    pub machine: Vec<u8>,
    /// The NIS domain.
    pub domainname: Vec<u8>,
}

impl UtsName {
    /// The calling thread's own. Change the names that differ for a task.
    pub fn current() -> Self {
        let names = rustix::system::uname();
        Self {
            sysname: names.sysname().to_bytes().into(),
            nodename: names.nodename().to_bytes().into(),
            release: names.release().to_bytes().into(),
            version: names.version().to_bytes().into(),
            machine: names.machine().to_bytes().into(),
            domainname: names.domainname().to_bytes().into(),
        }
    }
}
