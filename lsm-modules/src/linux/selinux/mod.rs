//! The `selinux` module, which enforces a policy on the standard hooks. It keeps each object's
//! label, and turns each hook into the checks that Linux makes. The decisions are the engine's.

mod blobs;
mod classes;
mod files;
mod hooks;
mod inodes;
mod sockets;
mod tasks;

use crate::base::rcu::Rcu;
use crate::record::{Body, Log};
use crate::selinux::server::{Actor, SidIndex};
use crate::selinux::{Error, FileContexts, Policy, Server, Sid};
use crate::{Binprm, Cap, Errno, File, Inode, Security, Socket, Task};
use blobs::{FileBlob, LabelBlob, SocketBlob, blob};
use lsm_core::{Init, Key};
use std::any::Any;
use std::fmt;

/// How to set up the [`Selinux`] module.
///
/// ```
/// use lsm_core::Stack;
/// use lsm_modules::selinux::{Config, Selinux};
/// use lsm_modules::{Cred, Pid, Security, Task};
///
/// let stack = Stack::<Security>::builder()
///     .module_with(|cx| Config::embedded().init(cx))
///     .build()?;
/// let selinux = stack.module::<Selinux>().unwrap();
///
/// let task = Task::new(Pid(1), Cred::root(), stack.blobs()?);
/// selinux.set_task_sid(&task, selinux.server().sid(Config::EMBEDDED_CONTEXT)?)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Config {
    policy: Policy,
    file_contexts: FileContexts,
    log: Option<Log>,
    permissive: bool,
    max_contexts: usize,
}

impl Config {
    /// The context in which the embedded policy lets a task do everything ordinary.
    pub const EMBEDDED_CONTEXT: &str = "unconfined_u:unconfined_r:unconfined_t:s0-s0:c0.c1023";

    /// Enforces `policy`, with no file contexts and no log.
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            file_contexts: FileContexts::default(),
            log: None,
            permissive: false,
            max_contexts: usize::MAX,
        }
    }

    /// Enforces the embedded policy, with its file contexts.
    pub fn embedded() -> Self {
        Self::new(Policy::embedded()).file_contexts(FileContexts::embedded())
    }

    /// Labels by path the inodes that have no stored label. Without a match they are unlabelled.
    pub fn file_contexts(self, file_contexts: FileContexts) -> Self {
        Self {
            file_contexts,
            ..self
        }
    }

    /// Where AVC records go.
    pub fn log(self, log: Log) -> Self {
        Self {
            log: Some(log),
            ..self
        }
    }

    /// Whether to start in permissive mode, where denials are logged but not enforced.
    pub fn permissive(self, permissive: bool) -> Self {
        Self { permissive, ..self }
    }

    /// Lowers the number of contexts from 65,000. A hook that needs one more fails with `ENOMEM`.
    pub fn max_contexts(self, max_contexts: usize) -> Self {
        Self {
            max_contexts,
            ..self
        }
    }

    /// Makes the module, for `Builder::module_with`.
    ///
    /// Fails if the policy has `handle_unknown reject` and lacks something that a hook checks.
    pub fn init(self, cx: &mut Init<Security>) -> Result<Selinux, Error> {
        let mut server = Server::new(self.policy).with_max_contexts(self.max_contexts);
        classes::register(&server)?;
        server.set_enforcing(!self.permissive);
        if let Some(log) = self.log {
            server = server.with_log(log);
        }
        let tasks: Key<Task, LabelBlob> = cx.blob();
        let task_sid = move |task: &dyn Actor| {
            let task: &Task = (task as &dyn Any).downcast_ref()?;
            tasks.try_get(&task.blobs)?.sid().ok()
        };
        Ok(Selinux {
            server: server.with_task_sids(Box::new(task_sid)),
            file_contexts: Rcu::new(self.file_contexts),
            tasks,
            inodes: cx.blob(),
            files: cx.blob(),
            sockets: cx.blob(),
            execs: cx.blob(),
        })
    }
}

/// The `selinux` module, made by [`Config::init`]. It is exclusive.
///
/// A task has no label until the host gives it one, or it inherits one in
/// [`task_alloc`](crate::Hooks::task_alloc). Until then it is denied everything, even in
/// permissive mode.
pub struct Selinux {
    server: Server,
    file_contexts: Rcu<FileContexts>,
    tasks: Key<Task, LabelBlob>,
    inodes: Key<Inode, LabelBlob>,
    files: Key<File, FileBlob>,
    sockets: Key<Socket, SocketBlob>,
    execs: Key<Binprm, LabelBlob>,
}

impl Selinux {
    /// The server behind the hooks: for SIDs, reloads, booleans, the mode, and a host's own classes.
    #[inline]
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// Labels a task. This is the host's own act, so the policy is not asked.
    #[inline]
    pub fn set_task_sid(&self, task: &Task, sid: Sid) -> Result<(), Error> {
        let Some(label) = self.tasks.try_get(&task.blobs) else {
            return Err(Error::Foreign);
        };
        label.set(self.server.index(sid)?);
        Ok(())
    }

    /// A task's label, if it has one.
    pub fn task_sid(&self, task: &Task) -> Option<Sid> {
        self.task(task).ok().map(|sid| self.server.wrap(sid))
    }

    /// An inode's label, if it has one.
    pub fn inode_sid(&self, inode: &Inode) -> Option<Sid> {
        self.inode(inode).ok().map(|sid| self.server.wrap(sid))
    }

    /// What `task` is to read as an inode's `security.selinux`. A label that the policy does not
    /// know is shown as the unlabelled one, unless the task may use `CAP_MAC_ADMIN`.
    pub fn shown_label(&self, task: &Task, inode: &Inode) -> Option<std::sync::Arc<str>> {
        let text = self.server.text(self.inode(inode).ok()?);
        // As in Linux, merely reading a label makes no record of this.
        let may_use =
            |sid| (self.server).would_permit([sid; 2], classes::capability(Cap::MAC_ADMIN));
        let is_shown = self.server.is_valid(&text)
            || (task.cred.cap_effective.has(Cap::MAC_ADMIN) && self.task(task).is_ok_and(may_use));
        Some(match is_shown {
            true => text,
            false => self.server.text(SidIndex::UNLABELED),
        })
    }

    /// Replaces the file contexts. Inodes that have a label keep it.
    pub fn set_file_contexts(&self, file_contexts: FileContexts) {
        self.file_contexts.replace(file_contexts);
    }

    #[inline(always)]
    fn task(&self, task: &Task) -> Result<SidIndex, Errno> {
        blob(self.tasks, &task.blobs)?.sid()
    }

    #[inline(always)]
    fn inode(&self, inode: &Inode) -> Result<SidIndex, Errno> {
        blob(self.inodes, &inode.blobs)?.sid()
    }
}

impl Actor for Task {
    fn describe(&self, body: &mut Body) {
        let (process, name) = self.process();
        body.field("pid", process)
            .untrusted("comm", name.as_bytes());
    }
}

impl fmt::Debug for Selinux {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Selinux")
            .field("server", &self.server)
            .finish_non_exhaustive()
    }
}
