//! Unix permissions and capabilities, which the file system applies while the server acts as the caller.

use std::io;

use lsm_modules::{Access, Cap, Mode, Security};
use rustix::fs::{AtFlags, CWD, accessat};

use crate::mount::disk::shortcuts::Owner;
use crate::mount::inodes::handles::Handle;
use crate::mount::inodes::tree::Object;
use crate::mount::requests::request::Op;
use crate::mount::security::denials;

impl Op {
    /// Unix permissions, then `inode_permission`.
    pub fn permission(&mut self, object: &Object, mask: Access) -> io::Result<()> {
        self.unix_permission(object, mask)?;
        Ok(Security::inode_permission(
            &self.task,
            &object.dentry(),
            mask,
        )?)
    }

    pub fn unix_permission(&mut self, object: &Object, mask: Access) -> io::Result<()> {
        let mode = mask & (Access::READ | Access::WRITE | Access::EXEC);
        // A change may store labels before it acts, so its refusal must come now.
        if mode.contains(Access::WRITE) {
            self.require_groups_that_count()?;
        }
        let ask = || {
            let (backing, flags) = (&object.backing, AtFlags::EACCESS);
            let mode = rustix::fs::Access::from_bits_retain(mode.bits() as _);
            // `.` is the quicker way there, but itself takes permission to search.
            Ok(match object.is_dir() && mask.contains(Access::EXEC) {
                true => accessat(backing, ".", mode, flags),
                false => accessat(CWD, backing.proc_path(), mode, flags),
            }?)
        };
        let shortcuts = &self.server.tree.shortcuts;
        match shortcuts.for_owner(self.task.cred.fsuid, mode, &object.metadata) {
            Some(Owner::May) => return Ok(()),
            Some(Owner::MayIfAnyoneMay) if ask().is_ok() => return Ok(()),
            _ => {}
        }

        self.note_owner(object);
        self.require_groups_that_count()?;
        let only_reads = if object.is_dir() {
            !mode.contains(Access::WRITE)
        } else {
            mode == Access::READ
        };
        let overrides = [Cap::DAC_READ_SEARCH, Cap::DAC_OVERRIDE];
        self.escalate(&overrides[usize::from(!only_reads)..], &[], ask)
    }

    /// Runs `action` as the caller. If the file system answers `EPERM`, tries again with each of
    /// `privileges` that `capable` allows.
    pub fn act<T>(
        &mut self,
        privileges: &[Cap],
        action: impl Fn() -> io::Result<T>,
    ) -> io::Result<T> {
        self.require_groups_that_count()?;
        self.escalate(&[Cap::DAC_OVERRIDE], privileges, action)
    }

    /// Runs `action`, which changes an open file, as the caller. Its permissions were settled when
    /// it was opened, so a caller that `/proc` does not show is not refused.
    pub fn act_on_open_file<T>(
        &mut self,
        handle: &Handle,
        action: impl Fn() -> io::Result<T>,
    ) -> io::Result<T> {
        let mode = self.server.tree.shortcuts.present_mode(&handle.backing);
        // Another file system may ask for groups at any time.
        if mode.is_none() {
            self.read_caller();
        }
        self.keep_set_id_if_capable(mode.unwrap_or_else(|| handle.known.inode.mode()).0);
        self.escalate(&[Cap::DAC_OVERRIDE], &[], action)
    }

    /// Trying without them is not safe: a group may be denied what others are allowed, and a
    /// set-group-id bit would be dropped with no error.
    fn require_groups_that_count(&mut self) -> io::Result<()> {
        match self.groups_count {
            true => self.require_caller(),
            false => Ok(()),
        }
    }

    /// Starts without privilege, so that modules are asked for a capability only when it is needed.
    /// A caller that is still unread starts without its supplementary groups too.
    fn escalate<T>(
        &mut self,
        on_eacces: &[Cap],
        on_eperm: &[Cap],
        action: impl Fn() -> io::Result<T>,
    ) -> io::Result<T> {
        let (mut on_eacces, mut on_eperm) = (on_eacces.iter(), on_eperm.iter());
        loop {
            let identity = &self.server.identity;
            let result = identity.act_as(&self.task.cred, self.granted, &action);
            let error = result.as_ref().err().and_then(io::Error::raw_os_error);
            // A file may be given to one of those groups, and ext4 may reserve blocks for one.
            if matches!(error, Some(libc::EACCES | libc::EPERM | libc::ENOSPC))
                && self.read_caller()
                && !self.task.cred.groups.is_empty()
            {
                continue;
            }
            let untried = match error {
                Some(libc::EACCES) => &mut on_eacces,
                Some(libc::EPERM) => &mut on_eperm,
                _ => {
                    denials::take();
                    return result;
                }
            };
            if !untried.any(|&cap| self.capable(cap)) {
                return result;
            }
        }
    }

    /// Asks the modules for `cap`. If they allow it, the rest of the request acts with it.
    pub fn capable(&mut self, cap: Cap) -> bool {
        self.read_caller();
        if !self.granted.has(cap) && Security::capable(&self.task, cap).is_ok() {
            self.granted = self.granted.with(cap);
        }
        self.granted.has(cap)
    }

    /// Changing a set-id file clears those bits, unless the caller has the privilege or the group to
    /// keep them. Asking for the one reads the other too.
    pub fn keep_set_id_if_capable(&mut self, mode: u32) {
        if mode & (libc::S_ISUID | libc::S_ISGID) != 0 {
            self.capable(Cap::FSETID);
        }
    }

    /// Setting a mode drops its set-group-id bit for a caller outside the file's group.
    pub fn keep_set_gid_if_capable(&mut self, object: &Object, mode: Mode) -> io::Result<()> {
        if mode.0 & libc::S_ISGID != 0 {
            self.require_caller()?;
            if !self.task.cred.in_group(object.inode().gid()) {
                self.capable(Cap::FSETID);
            }
        }
        Ok(())
    }
}
