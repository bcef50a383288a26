//! A module that enforces an SELinux policy on the kernel's hooks.

#![forbid(unsafe_code)]

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use lsm_core::module;
use lsm_modules::selinux::{Error, Permissions, Policy, Server, Sid};

use crate::machine::measure_stack;
use crate::security::{Access, File, Hooks, Task, Verdict};

/// Keeps denials off the console.
pub static QUIET: AtomicBool = AtomicBool::new(false);

/// The labels are those of Debian's policies.
pub struct Selinux {
    pub server: Server,
    root: Sid,
    user: Sid,
    /// In the order of [`File`].
    files: [Sid; 4],
    /// In the order of [`Access`].
    accesses: [Permissions; 2],
    /// What the timer asks: whether the user may signal itself.
    signal: Permissions,
}

impl Selinux {
    /// Loads the policy, and then loads it again to show what a reload takes.
    pub fn load(policy: &[u8]) -> Result<Self, Error> {
        let (server, stack) = measure_stack(|| Policy::from_bytes(policy).map(Server::new));
        println!("selinux: loading took {stack} bytes of stack");
        let server = server?.on_denial(|denial| {
            if !QUIET.load(Relaxed) {
                println!("{denial}");
            }
        });
        // A label that this policy lacks counts as unlabelled.
        let module = Self {
            root: server.restore("root:sysadm_r:sysadm_t:s0")?,
            user: server.restore("user_u:user_r:user_t:s0")?,
            files: [
                server.restore("system_u:object_r:etc_t:s0")?,
                server.restore("system_u:object_r:shadow_t:s0")?,
                server.restore("system_u:object_r:memory_device_t:s0")?,
                server.restore("root:object_r:user_tmp_t:s0")?,
            ],
            accesses: [
                server.permissions("file", &["open", "read"])?,
                server.permissions("file", &["open", "write"])?,
            ],
            signal: server.permissions("process", &["signal"])?,
            server,
        };
        let (reloaded, stack) = measure_stack(|| module.server.reload(Policy::from_bytes(policy)?));
        println!("selinux: reloading took {stack} bytes of stack");
        reloaded.map(|()| module)
    }

    /// Fills the cache for [`may_signal`](Self::may_signal).
    pub fn prepare_signal(&self) -> Verdict {
        self.access(self.user, self.user, self.signal)
    }

    /// For an interrupt, which may have come while the server's lock or the heap's was held.
    pub fn may_signal(&self) -> bool {
        self.server.check_cached(self.user, self.user, self.signal) == Some(Ok(()))
    }
}

#[module(name = "selinux")]
impl Hooks for Selinux {
    fn file_open(&self, task: &Task, file: File, access: Access) -> Verdict {
        let subject = if task.uid == 0 { self.root } else { self.user };
        self.access(
            subject,
            self.files[file as usize],
            self.accesses[access as usize],
        )
    }

    fn access(&self, subject: Sid, object: Sid, wanted: Permissions) -> Verdict {
        (self.server.check(subject, object, wanted)).map_err(|_| "selinux")
    }
}
