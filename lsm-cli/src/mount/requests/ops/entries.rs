//! Looking up and removing the entries of directories.

use std::io;
use std::os::unix::fs::MetadataExt;

use fuser::FileAttr;
use lsm_modules::{Access, Cap, Errno, FileType, OpenFlags, PathRole, Security};
use rustix::fs::{self as sys, AtFlags};

use crate::mount::caller::Waiting;
use crate::mount::disk::staging;
use crate::mount::inodes::nodes::{Name, Orphan};
use crate::mount::inodes::tree::{Object, Target, entry_path};
use crate::mount::requests::request::Op;
use crate::mount::shares::descriptors::Holder;

impl Op {
    pub fn lookup(&mut self, name: Name) -> io::Result<FileAttr> {
        let [dir] = self.locate([Target::Entry(&name)])?;
        self.touch_path(&entry_path(&dir, &name.name)?, None, PathRole::Unknown);
        self.permission(&dir, Access::EXEC)?;
        let object = self.server.tree.child_even_if_undecided(&dir, &name.name)?;
        self.close_later(&object);
        let needs_stand_in = match object.inode().file_type() {
            FileType::Fifo | FileType::Socket if object.is_undecided => true,
            FileType::Fifo => !self.may_reach(&object, Access::READ | Access::WRITE)?,
            FileType::Socket => !self.may_reach(&object, Access::WRITE)?,
            _ => false,
        };
        let mut entry = self.enter(&object, name)?;
        if needs_stand_in {
            entry.ino = self.server.tree.nodes().stand_in(entry.ino);
        }
        Ok(entry)
    }

    /// The kernel opens pipes and connects to sockets without asking, so a lookup is the last
    /// chance to refuse. Only a caller who passes the checks for `access` reaches the real inode.
    /// One who seems not to be opening it gets a stand-in, which is joined to nobody.
    fn may_reach(&mut self, object: &Object, access: Access) -> io::Result<bool> {
        self.require_caller()?;
        let waiting = self.waiting();
        if matches!(waiting, Some(Waiting::InChown | Waiting::WithoutOpening)) {
            return Ok(false);
        }
        let may_be_chmod = matches!(waiting, None | Some(Waiting::ForPathOnly));
        match self.unix_permission(object, access) {
            // Its owner could change its mode, and must be able to find it to do so.
            Err(_) if may_be_chmod && object.inode().uid() == self.task.cred.fsuid => Ok(false),
            permitted => {
                permitted?;
                Security::inode_permission(&self.task, &object.dentry(), access)?;
                if object.inode().file_type() == FileType::Fifo {
                    // The server will not hear of the close either.
                    Security::file_release(&self.task, &self.check_open(object, OpenFlags::RDWR)?);
                }
                Ok(true)
            }
        }
    }

    /// Tells the kernel of `object` as `name`.
    pub(super) fn enter(&self, object: &Object, name: Name) -> io::Result<FileAttr> {
        let attr = FileAttr::try_from(&object.metadata)?;
        let ino = self.server.tree.nodes().remember(&object.known, name);
        self.guard_link_count(ino);
        Ok(FileAttr { ino, ..attr })
    }

    /// `unlink`, or with `AtFlags::REMOVEDIR` `rmdir`.
    pub fn remove(&mut self, name: &Name, flags: AtFlags) -> io::Result<()> {
        let [dir] = self.locate_to_change([name], |op, [dir]| {
            let object = op.may_remove(&dir, name, flags)?;
            op.may_take_from(&dir, &object)
        })?;
        let object = self.may_remove(&dir, name, flags)?;
        self.before_unlinking(&object);
        let _change = self.server.tree.own_change(&object);
        self.act(&[Cap::FOWNER], || {
            Ok(sys::unlinkat(&dir.backing, &name.name[..], flags)?)
        })?;
        self.unlinked(&object, name);
        Ok(())
    }

    fn may_remove(&mut self, dir: &Object, name: &Name, flags: AtFlags) -> io::Result<Object> {
        self.touch(dir, PathRole::Parent);
        let object = self.server.tree.child(dir, &name.name)?;
        self.touch(&object, PathRole::Delete);
        self.permission(dir, Access::WRITE | Access::EXEC)?;
        if flags.contains(AtFlags::REMOVEDIR) {
            Security::inode_rmdir(&self.task, dir.inode(), &object.dentry())?;
        } else {
            Security::inode_unlink(&self.task, dir.inode(), &object.dentry())?;
        }
        Ok(object)
    }

    /// Foresees the refusals of a sticky directory and of `chattr`.
    pub(super) fn may_take_from(&mut self, dir: &Object, entry: &Object) -> io::Result<()> {
        let is_stranger = ![dir, entry]
            .map(|object| object.metadata.uid())
            .contains(&self.task.cred.fsuid.0);
        let is_sticky = dir.metadata.mode() & libc::S_ISVTX != 0;
        if (is_sticky && is_stranger && !self.capable(Cap::FOWNER))
            || dir.backing.is_pinned()?
            || entry.backing.is_pinned()?
        {
            return Err(Errno::EPERM.into());
        }
        Ok(())
    }

    pub(super) fn before_unlinking(&self, object: &Object) {
        if object.is_dir() {
            staging::clear(&object.backing);
        } else if object.metadata.nlink() > 1 {
            self.server.tree.nodes().losing_name(object.id());
        }
    }

    pub(super) fn unlinked(&self, object: &Object, name: &Name) {
        // Whoever has it open may be left with no name for it. The removal stands if this one is not stored.
        if !object.is_dir() && object.metadata.nlink() > 1 {
            let _ = self.server.tree.keep_label(object);
        } else {
            object.known.seen().is_removed = true;
            self.server.tree.labels.hidden.forget(object.id());
        }
        // A directory that lives on, swapped behind the server's back, could yet leave SOURCE.
        let may_hold =
            !object.is_dir() || object.backing.metadata().is_ok_and(|now| now.nlink() == 0);
        let lease = self.server.descriptors.lease(Holder::RemovedFiles).ok();
        let orphan = lease.filter(|_| may_hold).map(|_lease| Orphan {
            backing: object.backing.clone(),
            _lease,
        });
        self.server.tree.nodes().unlinked(object.id(), name, orphan);
    }
}
