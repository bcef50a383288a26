//! Acting on the served directory as the caller.
//!
//! The file system underneath then applies Unix permissions, ACLs and quotas itself, and gives
//! new files their owner.

use std::cell::{Cell, RefCell};
use std::io;

use anyhow::Context;
use lsm_modules::{CapSet, Cred};
use nix::sched::{CloneFlags, unshare};
use rustix::fs::Mode;
use rustix::process::{self, Gid, Uid};
use rustix::thread::{self, CapabilitiesSecureBits, CapabilitySet, CapabilitySets};

thread_local! {
    /// The group and the supplementary groups of this thread's last caller. It may keep them
    /// between requests: see `Identity::own_groups`.
    static GROUPS: RefCell<Option<(lsm_modules::Gid, Vec<lsm_modules::Gid>)>> =
        const { RefCell::new(None) };
    /// This thread's umask, once it has one of its own.
    static UMASK: Cell<Option<u32>> = const { Cell::new(None) };
}

/// The server's own credentials.
pub struct Identity {
    uid: Uid,
    caps: CapabilitySets,
    /// Otherwise the kernel lets only the server's own user through.
    serves_others: bool,
    /// Whether the kernel clears the effective capabilities when the user changes, and restores
    /// them when it changes back: see capabilities(7).
    caps_follow_user: bool,
    /// The groups to go back to, unless its capabilities make the server's groups irrelevant.
    own_groups: Option<(lsm_modules::Gid, Vec<lsm_modules::Gid>)>,
}

impl Identity {
    pub fn current(serves_others: bool) -> anyhow::Result<Self> {
        let (uid, caps) = (process::geteuid(), thread::capabilities(None)?);
        if serves_others {
            const NEEDS_ROOT: &str = "--allow-other needs root, to act as each caller";
            let needed = CapabilitySet::SETUID | CapabilitySet::SETGID;
            anyhow::ensure!(caps.effective.contains(needed), NEEDS_ROOT);
            thread::set_thread_groups(&process::getgroups()?).context(NEEDS_ROOT)?;
        }
        let caps_follow_user = uid.is_root()
            && caps.effective == caps.permitted
            && !thread::capabilities_secure_bits()?
                .contains(CapabilitiesSecureBits::NO_SETUID_FIXUP);
        let overrides = CapabilitySet::DAC_OVERRIDE | CapabilitySet::SYS_PTRACE;
        let wrap = |gid: Gid| lsm_modules::Gid(gid.as_raw());
        let groups = process::getgroups()?.into_iter().map(wrap).collect();
        let needs_own_groups = serves_others && !caps.effective.contains(overrides);
        Ok(Self {
            own_groups: needs_own_groups.then(|| (wrap(process::getegid()), groups)),
            uid,
            caps,
            serves_others,
            caps_follow_user,
        })
    }

    /// Runs `action` on this thread with the ids of `cred`, and no capability beyond `caps`.
    pub fn act_as<T>(
        &self,
        cred: &Cred,
        caps: CapSet,
        action: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        let mut changes_user = false;
        if self.serves_others {
            // To these calls the largest id means "leave as it is".
            if cred.fsuid.0 == u32::MAX || cred.fsgid.0 == u32::MAX {
                return Err(rustix::io::Errno::OVERFLOW.into());
            }
            take_groups(cred.fsgid, &cred.groups)?;
            changes_user = cred.fsuid.0 != self.uid.as_raw();
        }
        if changes_user {
            // The real and saved ids stay, so the caller cannot signal or trace the server.
            thread::set_thread_res_uid(None, Uid::from_raw(cred.fsuid.0), None)?;
        }
        let caps_follow = changes_user && self.caps_follow_user;
        let result = if caps_follow && caps == CapSet::NONE {
            action()
        } else {
            self.limit_to(caps).and_then(|()| action())
        };

        // Serving on under a caller's identity would make every later check wrong.
        const STUCK: &str = "the server could not take back its own credentials";
        if !caps_follow {
            thread::set_capabilities(None, self.caps).expect(STUCK);
        }
        if changes_user {
            thread::set_thread_res_uid(None, self.uid, None).expect(STUCK);
        }
        if let Some((gid, groups)) = &self.own_groups {
            take_groups(*gid, groups).expect(STUCK);
        }
        result
    }

    fn limit_to(&self, caps: CapSet) -> io::Result<()> {
        let sets = CapabilitySets {
            effective: CapabilitySet::from_bits_retain(caps.bits()) & self.caps.permitted,
            ..self.caps
        };
        Ok(thread::set_capabilities(None, sets)?)
    }
}

fn take_groups(gid: lsm_modules::Gid, groups: &[lsm_modules::Gid]) -> io::Result<()> {
    GROUPS.with_borrow_mut(|held| {
        if !matches!(held, Some(held) if held.0 == gid && held.1 == groups) {
            *held = None;
            let raw: Vec<_> = groups.iter().map(|gid| Gid::from_raw(gid.0)).collect();
            thread::set_thread_groups(&raw)?;
            thread::set_thread_res_gid(None, Gid::from_raw(gid.0), None)?;
            *held = Some((gid, groups.into()));
        }
        Ok(())
    })
}

/// Sets the umask of this thread alone.
pub fn set_umask(umask: u32) -> io::Result<()> {
    if UMASK.get().is_none() {
        unshare(CloneFlags::CLONE_FS)?;
    }
    if UMASK.replace(Some(umask)) != Some(umask) {
        process::umask(Mode::from_raw_mode(umask));
    }
    Ok(())
}
