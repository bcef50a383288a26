//! Unix permissions and capabilities.
//!
//! The file system applies modes and ACLs, while the server acts as the caller. The server asks for
//! each capability where Linux does, since the kernel underneath may leave one to its own modules.

use std::io;

use lsm_modules::{Access, Cap, Errno, Gid, Inode, Security};
use rustix::fs::{AtFlags, CWD, accessat};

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
        let ask = || {
            let (backing, flags) = (&object.backing, AtFlags::EACCESS);
            let mode = rustix::fs::Access::from_bits_retain(mode.bits() as _);
            // `.` is the quicker way there, but itself takes permission to search.
            Ok(match object.is_dir() && mask.contains(Access::EXEC) {
                true => accessat(backing, ".", mode, flags),
                false => accessat(CWD, backing.proc_path(), mode, flags),
            }?)
        };
        let only_reads = if object.is_dir() {
            !mode.contains(Access::WRITE)
        } else {
            mode == Access::READ
        };
        let overrides = [Cap::DAC_READ_SEARCH, Cap::DAC_OVERRIDE];
        let mut untried = overrides[usize::from(!only_reads)..].iter();
        loop {
            let result = self.act(ask);
            let error = result.as_ref().err().and_then(io::Error::raw_os_error);
            if error != Some(libc::EACCES) || !untried.any(|&cap| self.capable(cap)) {
                return result;
            }
        }
    }

    /// Runs `action` as the caller, with the capabilities that the modules have allowed so far.
    pub fn act<T>(&self, action: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        // The request has come this far, so whatever was denied on the way is not why it fails.
        denials::take();
        (self.server.identity).act_as(&self.task.cred, self.granted, action)
    }

    /// Asks the modules for `cap`. If they allow it, the rest of the request acts with it.
    pub fn capable(&mut self, cap: Cap) -> bool {
        if !self.granted.has(cap) && Security::capable(&self.task, cap).is_ok() {
            self.granted = self.granted.with(cap);
        }
        self.granted.has(cap)
    }

    pub fn require(&mut self, cap: Cap) -> Result<(), Errno> {
        self.capable(cap).then_some(()).ok_or(Errno::EPERM)
    }

    pub fn owns(&self, inode: &Inode) -> bool {
        inode.uid() == self.task.cred.fsuid
    }

    pub fn require_owner(&mut self, inode: &Inode) -> Result<(), Errno> {
        match self.owns(inode) {
            true => Ok(()),
            false => self.require(Cap::FOWNER),
        }
    }

    /// Whether a file of this group keeps its set-group-id bit when the caller sets its mode.
    pub fn may_keep_set_gid(&mut self, group: Gid) -> bool {
        self.task.cred.in_group(group) || self.capable(Cap::FSETID)
    }
}
