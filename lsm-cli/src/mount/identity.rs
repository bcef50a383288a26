//! Acting on the served directory as the caller.
//!
//! The file system underneath then applies Unix permissions, ACLs and quotas itself, and gives
//! new files their owner.

use std::io;

use anyhow::Context;
use lsm_modules::{CapSet, Cred};
use rustix::process::{self, Gid, Uid};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

/// The server's own credentials.
pub struct Identity {
    uid: Uid,
    gid: Gid,
    groups: Vec<Gid>,
    caps: CapabilitySets,
    /// Otherwise the kernel lets only the server's own user through.
    serves_others: bool,
}

impl Identity {
    pub fn current(serves_others: bool) -> anyhow::Result<Self> {
        let own = Self {
            uid: process::geteuid(),
            gid: process::getegid(),
            groups: process::getgroups()?,
            caps: thread::capabilities(None)?,
            serves_others,
        };
        if serves_others {
            const NEEDS_ROOT: &str = "--allow-other needs root, to act as each caller";
            let needed = CapabilitySet::SETUID | CapabilitySet::SETGID;
            anyhow::ensure!(own.caps.effective.contains(needed), NEEDS_ROOT);
            thread::set_thread_groups(&own.groups).context(NEEDS_ROOT)?;
        }
        Ok(own)
    }

    /// Runs `action` on this thread with the ids of `cred`, and no capability beyond `caps`.
    pub fn act_as<T>(
        &self,
        cred: &Cred,
        caps: CapSet,
        action: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        let result = self.assume(cred, caps).and_then(|()| action());
        // Serving on under a caller's identity would make every later check wrong.
        self.resume()
            .expect("the server could not take back its own credentials");
        result
    }

    fn assume(&self, cred: &Cred, caps: CapSet) -> io::Result<()> {
        if self.serves_others {
            // To these calls the largest id means "leave as it is".
            if cred.fsuid.0 == u32::MAX || cred.fsgid.0 == u32::MAX {
                return Err(rustix::io::Errno::OVERFLOW.into());
            }
            let groups: Vec<_> = cred.groups.iter().map(|gid| Gid::from_raw(gid.0)).collect();
            // The real and saved ids stay, so the caller cannot signal or trace the server.
            thread::set_thread_groups(&groups)?;
            thread::set_thread_res_gid(None, Gid::from_raw(cred.fsgid.0), None)?;
            thread::set_thread_res_uid(None, Uid::from_raw(cred.fsuid.0), None)?;
        }
        let effective = CapabilitySet::from_bits_retain(caps.bits()) & self.caps.permitted;
        Ok(thread::set_capabilities(
            None,
            CapabilitySets {
                effective,
                ..self.caps
            },
        )?)
    }

    fn resume(&self) -> rustix::io::Result<()> {
        thread::set_capabilities(None, self.caps)?;
        if self.serves_others {
            thread::set_thread_res_uid(None, self.uid, None)?;
            thread::set_thread_res_gid(None, self.gid, None)?;
            thread::set_thread_groups(&self.groups)?;
        }
        Ok(())
    }
}
