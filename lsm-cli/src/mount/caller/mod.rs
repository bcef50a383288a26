//! Who sent a request, and in which system call.
//!
//! FUSE gives only a thread, a user and a group. The modules may need more, such as groups,
//! capabilities or the program's path, and these files read that from `/proc`.

pub mod calls;
pub mod namespaces;
mod status;
mod thread;
mod waiting;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::{fs, io};

use anyhow::{Context, ensure};
use lsm_modules::{CapSet, Gid, Identity, Namespace, Pid, Task, Uid};

pub use thread::{Extent, StartTime, Thread};
pub use waiting::{Kind, Waiting};

/// What a request's header says of its sender.
#[derive(Clone, Copy)]
pub struct Caller {
    pub pid: Pid,
    pub uid: Uid,
    pub gid: Gid,
}

/// The `/proc` of the server's own PID namespace.
pub struct Proc {
    pub own: Thread,
    user_namespace: Option<u32>,
    /// The latest callers, newest first. Only their descriptors are kept, never what they said.
    recent: Mutex<VecDeque<(Pid, Arc<Thread>)>>,
    most_recent: usize,
    identities: Mutex<Identities>,
}

#[derive(Default)]
struct Identities {
    of: HashMap<(Pid, StartTime), Identity>,
    /// How many were alive at the last count.
    alive: usize,
}

impl Proc {
    /// It keeps at most `descriptors` open.
    pub fn open(descriptors: usize) -> anyhow::Result<Self> {
        let own = fs::read_link("/proc/self").context("lsm mount needs /proc")?;
        ensure!(
            own.as_os_str() == std::process::id().to_string().as_str(),
            "/proc belongs to another PID namespace, so callers cannot be identified"
        );
        let own = Thread::open(Pid(std::process::id()))?;
        Ok(Self {
            user_namespace: own.namespace(Namespace::User),
            own,
            recent: Mutex::default(),
            most_recent: descriptors / Thread::DESCRIPTORS,
            identities: Mutex::default(),
        })
    }

    /// Fills in `task`, which holds what the request said. Unless the kernel is reading ahead,
    /// the thread waits for the reply, so its number and credentials stay its own meanwhile.
    pub fn describe(&self, task: &mut Task, extent: Extent) -> io::Result<Arc<Thread>> {
        let (fsuid, fsgid) = (task.cred.fsuid, task.cred.fsgid);
        let thread = self.read(task, extent)?;

        // Where the ids differ, the kernel acts under other credentials than the thread's, as in
        // `access(2)`.
        if (task.cred.fsuid, task.cred.fsgid) != (fsuid, fsgid) {
            (task.cred.fsuid, task.cred.fsgid) = (fsuid, fsgid);
            task.cred.cap_effective = CapSet::NONE;
        }
        self.drop_foreign_caps(&thread, task);
        Ok(thread)
    }

    /// Anyone can hold every capability in a user namespace of their own.
    pub fn drop_foreign_caps(&self, thread: &Thread, task: &mut Task) {
        if task.cred.cap_effective != CapSet::NONE
            && thread.namespace(Namespace::User) != self.user_namespace
        {
            task.cred.cap_effective = CapSet::NONE;
        }
    }

    /// The same for a thread as long as it lives, and for no other.
    pub fn identity(&self, pid: Pid, start: StartTime) -> Identity {
        let mut identities = self.identities.lock().expect("a request panicked");
        if identities.of.len() >= 2 * identities.alive.max(8) {
            identities
                .of
                .retain(|&(pid, start), _| !has_ended(pid, start));
            identities.alive = identities.of.len();
        }
        identities.of.entry((pid, start)).or_default().clone()
    }

    /// Reads from the thread that has the task's number now.
    fn read(&self, task: &mut Task, extent: Extent) -> io::Result<Arc<Thread>> {
        if let Some(thread) = self.recall(task.pid)
            && thread.describe(task, extent).is_ok()
        {
            return Ok(thread);
        }
        let thread = Arc::new(Thread::open(task.pid)?);
        thread.describe(task, extent)?;
        self.remember(task.pid, &thread);
        Ok(thread)
    }

    fn recall(&self, pid: Pid) -> Option<Arc<Thread>> {
        let mut recent = self.recent();
        let place = recent.iter().position(|known| known.0 == pid)?;
        let (_, thread) = recent.remove(place)?;
        recent.push_front((pid, thread.clone()));
        Some(thread)
    }

    fn remember(&self, pid: Pid, thread: &Arc<Thread>) {
        let mut recent = self.recent();
        recent.retain(|known| known.0 != pid);
        recent.push_front((pid, thread.clone()));
        recent.truncate(self.most_recent);
    }

    fn recent(&self) -> MutexGuard<'_, VecDeque<(Pid, Arc<Thread>)>> {
        self.recent.lock().expect("a request panicked")
    }
}

/// In doubt it has not: a thread must not lose what programs have stored for it.
fn has_ended(pid: Pid, start: StartTime) -> bool {
    match Thread::open(pid) {
        Ok(thread) => thread.start_time().is_some_and(|now| now != start),
        Err(error) => error.kind() == io::ErrorKind::NotFound,
    }
}
