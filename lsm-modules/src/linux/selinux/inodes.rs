//! Checks on inodes, and their labelling.

use super::Selinux;
use super::blobs::blob;
use super::classes::{Class, dir, filesystem, inode};
use crate::selinux::server::{About, Object, Party, Request, SidIndex, errno};
use crate::{Access, Cap, Dentry, Errno, FileType, Iattr, Inode, SetTime, Task};

/// The extended attribute that holds labels.
pub(super) const LABEL_XATTR: &[u8] = b"security.selinux";

/// The permissions that an access mask stands for.
#[inline]
pub(super) fn access_bits(file_type: FileType, mask: Access) -> u32 {
    let bit = |access, bit| if mask.contains(access) { bit } else { 0 };
    let read = bit(Access::READ, inode::READ);
    if file_type == FileType::Directory {
        read | bit(Access::EXEC, dir::SEARCH) | bit(Access::WRITE, inode::WRITE)
    } else if mask.contains(Access::APPEND) {
        read | bit(Access::EXEC, inode::EXECUTE) | inode::APPEND
    } else {
        read | bit(Access::EXEC, inode::EXECUTE) | bit(Access::WRITE, inode::WRITE)
    }
}

#[inline]
fn access_request(inode: &Inode, mask: Access) -> Request {
    Class::of_file(inode.file_type()).request(access_bits(inode.file_type(), mask))
}

#[inline]
fn about<'a>(task: &'a Task, dentry: &Dentry<'a>) -> About<'a> {
    About::new(
        task,
        Object::Path(dentry.path, dentry.inode.id().map(|id| id.ino)),
    )
}

/// A label without the NUL that C programs store after it.
fn without_nul(value: &[u8]) -> &[u8] {
    value.strip_suffix(b"\0").unwrap_or(value)
}

fn label_text(value: &[u8]) -> Option<&str> {
    str::from_utf8(without_nul(value)).ok()
}

impl Selinux {
    #[inline(always)]
    pub(super) fn check_inode(&self, task: &Task, dentry: &Dentry, bits: u32) -> Result<(), Errno> {
        let request = Class::of_file(dentry.inode.file_type()).request(bits);
        let (actor, object) = (self.task(task)?, self.inode(dentry.inode)?);
        self.server
            .permit(actor, object, request, move || about(task, dentry))
    }

    #[inline]
    pub(super) fn check_access(
        &self,
        task: &Task,
        dentry: &Dentry,
        mask: Access,
    ) -> Result<(), Errno> {
        let request = access_request(dentry.inode, mask);
        let (actor, object) = (self.task(task)?, self.inode(dentry.inode)?);
        match self.server.cached(actor, object, request) {
            Some(verdict) => verdict,
            None => self.check_access_uncached(task, dentry, mask),
        }
    }

    /// Starts again from the hook's arguments, so that a hit keeps nothing else for it.
    #[cold]
    #[inline(never)]
    fn check_access_uncached(
        &self,
        task: &Task,
        dentry: &Dentry,
        mask: Access,
    ) -> Result<(), Errno> {
        let parties = [self.task(task)?, self.inode(dentry.inode)?].map(Party::Sid);
        let mut about = about(task, dentry);
        if mask.contains(Access::ACCESS) {
            about.hidden_by = inode::AUDIT_ACCESS;
        }
        self.server
            .permit_uncached(parties, access_request(dentry.inode, mask), about)
    }

    /// Checks `bits` and `search` on the directory that holds, or is to hold, `path`.
    pub(super) fn check_parent(
        &self,
        task: &Task,
        parent: &Inode,
        path: &[u8],
        bits: u32,
    ) -> Result<(), Errno> {
        let request = Class::dir.request(bits | dir::SEARCH);
        let about = move || About::new(task, Object::Path(path, None));
        self.server
            .permit(self.task(task)?, self.inode(parent)?, request, about)
    }

    pub(super) fn check_create(
        &self,
        task: &Task,
        parent: &Inode,
        path: &[u8],
        file_type: FileType,
    ) -> Result<(), Errno> {
        self.check_parent(task, parent, path, dir::ADD_NAME)?;
        let new = self.new_inode_sid(task, parent, path, file_type)?;
        let about = move || About::new(task, Object::Path(path, None));
        self.server.permit(
            self.task(task)?,
            new,
            Class::of_file(file_type).request(inode::CREATE),
            about,
        )?;
        self.server.permit(
            new,
            SidIndex::FILESYSTEM,
            Class::filesystem.request(filesystem::ASSOCIATE),
            about,
        )
    }

    pub(super) fn check_remove(
        &self,
        task: &Task,
        parent: &Inode,
        dentry: &Dentry,
    ) -> Result<(), Errno> {
        self.check_parent(task, parent, dentry.path, dir::REMOVE_NAME)?;
        self.check_inode(task, dentry, removal_bit(dentry.inode))
    }

    pub(super) fn check_rename(
        &self,
        task: &Task,
        (old_parent, old): (&Inode, &Dentry),
        (new_parent, new_path): (&Inode, &[u8]),
        replaced: Option<&Inode>,
    ) -> Result<(), Errno> {
        self.check_parent(task, old_parent, old.path, dir::REMOVE_NAME)?;
        self.check_inode(task, old, inode::RENAME)?;
        if old.inode.file_type() == FileType::Directory && !std::ptr::eq(old_parent, new_parent) {
            self.check_inode(task, old, dir::REPARENT)?;
        }
        let Some(replaced) = replaced else {
            return self.check_parent(task, new_parent, new_path, dir::ADD_NAME);
        };
        self.check_parent(task, new_parent, new_path, dir::ADD_NAME | dir::REMOVE_NAME)?;
        self.check_inode(
            task,
            &Dentry::new(new_path, replaced),
            removal_bit(replaced),
        )
    }

    pub(super) fn check_setattr(
        &self,
        task: &Task,
        dentry: &Dentry,
        attr: &Iattr,
    ) -> Result<(), Errno> {
        let chooses_time = match (attr.atime, attr.mtime) {
            (None, None) | (Some(SetTime::Now), Some(SetTime::Now)) => false,
            // Truncation itself sets the modification time.
            (None, Some(SetTime::Now)) => attr.size.is_none(),
            _ => true,
        };
        let mode = dentry.inode.mode();
        let sets_mode =
            attr.mode.is_some() || (attr.is_chown && mode.0 & attr.cleared_bits(mode) != 0);
        let sets = sets_mode || attr.uid.is_some() || attr.gid.is_some() || chooses_time;
        // The set-id bits that a write takes away need no permission.
        let changes_more = sets || attr.size.is_some() || attr.atime.is_some() || attr.drops_caps;
        if attr.is_forced() && !changes_more {
            return Ok(());
        }
        // Linux never meets a truncation and a chmod in one call. A host may join them.
        let writes = attr.size.is_some() || !sets;
        let opens = attr.size.is_some() && !attr.through_file && self.server.checks_open();
        let bit = |needed, bit| if needed { bit } else { 0 };
        let bits = bit(sets, inode::SETATTR) | bit(writes, inode::WRITE) | bit(opens, inode::OPEN);
        self.check_inode(task, dentry, bits)
    }

    pub(super) fn check_relabel(
        &self,
        task: &Task,
        dentry: &Dentry,
        value: &[u8],
    ) -> Result<(), Errno> {
        let (actor, old) = (self.task(task)?, self.inode(dentry.inode)?);
        if task.cred.fsuid != dentry.inode.uid() && !self.has_capability(task, Cap::FOWNER) {
            return Err(Errno::EPERM);
        }
        self.check_inode(task, dentry, inode::RELABELFROM)?;
        let text = label_text(value)
            .filter(|text| !text.is_empty())
            .filter(|text| self.server.is_valid(text) || self.has_capability(task, Cap::MAC_ADMIN))
            .ok_or_else(|| self.server.refuse_label(task, without_nul(value)))?;

        let class = Class::of_file(dentry.inode.file_type());
        let about = about(task, dentry);
        let new = Party::Proposed(text);
        self.server.permit_uncached(
            [Party::Sid(actor), new],
            class.request(inode::RELABELTO),
            about,
        )?;
        self.server
            .permit_relabel(task, [actor, old], text, class.index())?;
        let associate = Class::filesystem.request(filesystem::ASSOCIATE);
        self.server
            .permit_uncached([new, Party::Sid(SidIndex::FILESYSTEM)], associate, about)?;
        // Once the label is stored it is too late to find the table full.
        self.server.restored_sid(text).map(drop).map_err(errno)
    }

    pub(super) fn check_statfs(&self, task: &Task, dentry: &Dentry) -> Result<(), Errno> {
        let request = Class::filesystem.request(filesystem::GETATTR);
        let about = move || about(task, dentry);
        self.server
            .permit(self.task(task)?, SidIndex::FILESYSTEM, request, about)
    }

    /// Gives an inode a stored label. On failure it has none, and is denied everything.
    pub(super) fn restore_label(&self, inode: &Inode, value: &[u8]) -> Result<(), Errno> {
        let label = blob(self.inodes, &inode.blobs)?;
        let sid = label_text(value).map_or(Ok(SidIndex::UNLABELED), |text| {
            self.server.restored_sid(text)
        });
        label.set(*sid.as_ref().unwrap_or(&SidIndex::NONE));
        sid.map(drop).map_err(errno)
    }

    pub(super) fn label_by_path(&self, dentry: &Dentry) -> Result<(), Errno> {
        let contexts = self.file_contexts.read();
        let Ok(context) = contexts.try_lookup(dentry.path, Some(dentry.inode.file_type())) else {
            // Not `unlabeled`, which some task may be allowed where the right label is denied.
            blob(self.inodes, &dentry.inode.blobs)?.set(SidIndex::NONE);
            return Err(Errno::EACCES);
        };
        self.restore_label(dentry.inode, context.unwrap_or_default().as_bytes())
    }

    pub(super) fn label_new(
        &self,
        task: &Task,
        parent: Option<&Inode>,
        dentry: &Dentry,
    ) -> Result<(), Errno> {
        let sid = match parent {
            Some(parent) => {
                self.new_inode_sid(task, parent, dentry.path, dentry.inode.file_type())?
            }
            None => self.task(task)?,
        };
        blob(self.inodes, &dentry.inode.blobs).map(|label| label.set(sid))
    }

    fn new_inode_sid(
        &self,
        task: &Task,
        parent: &Inode,
        path: &[u8],
        file_type: FileType,
    ) -> Result<SidIndex, Errno> {
        let name = Dentry::new(path, parent).name();
        let sids = [self.task(task)?, self.inode(parent)?];
        self.server
            .new_sid(task, sids, Class::of_file(file_type).index(), Some(name))
    }
}

fn removal_bit(target: &Inode) -> u32 {
    if target.file_type() == FileType::Directory {
        dir::RMDIR
    } else {
        inode::UNLINK
    }
}
