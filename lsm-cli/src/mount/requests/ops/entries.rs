//! Looking up and removing the entries of directories.

use std::io;
use std::os::unix::fs::MetadataExt;

use fuser::FileAttr;
use lsm_modules::{Access, Change, Errno, FileType, OpenFlags, PathRole, Security};
use rustix::fs::{self as sys, AtFlags, OFlags};

use crate::mount::caller::Kind;
use crate::mount::caller::calls::Part;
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
        let found = self.server.tree.child_even_if_undecided(&dir, &name.name);
        let object = found.inspect_err(|error| self.note_failed_lookup(&dir, &name, error))?;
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

    /// Has a call recorded that ends because a name cannot be found.
    fn note_failed_lookup(&mut self, dir: &Object, name: &Name, error: &io::Error) {
        if error.kind() != io::ErrorKind::NotFound || !self.server.modules.watch_callers {
            return;
        }
        self.claim = None;
        let (Some(waiting), Some(thread)) = (self.waiting(), &self.thread) else {
            return;
        };
        if !waiting.may_create(thread, &name.name) {
            self.call.part = Part::Last;
            if matches!(waiting.kind, Kind::Rename | Kind::Unlink) {
                self.touch(dir, PathRole::Parent);
            }
        }
    }

    /// The kernel opens pipes and connects to sockets without asking, so a lookup is the last
    /// chance to refuse. Only a caller who passes the checks for `access` reaches the real inode.
    /// One who seems not to be opening it gets a stand-in, which is joined to nobody.
    fn may_reach(&mut self, object: &Object, access: Access) -> io::Result<bool> {
        let waiting = self.waiting();
        let has = |flags| waiting.is_some_and(|waiting| waiting.opens_with(flags));
        let must_fail =
            has(libc::O_DIRECTORY) || (has(libc::O_CREAT | libc::O_EXCL) && !has(libc::O_PATH));
        if must_fail || !matches!(self.waiting_in(), Kind::Open | Kind::Other) {
            return Ok(false);
        }
        // Its owner could change its mode, and must be able to find it to do so.
        let may_be_chmod = waiting.is_none() || has(libc::O_PATH | libc::O_NOFOLLOW);
        if may_be_chmod
            && self.owns(object.inode())
            && self.unix_permission(object, access).is_err()
        {
            return Ok(false);
        }
        self.forget_paths();
        self.touch(object, PathRole::Normal);
        if object.inode().file_type() == FileType::Socket {
            return self.permission(object, access).map(|()| true);
        }

        self.call.part = Part::Last;
        let asked = waiting
            .and_then(|waiting| waiting.open_flags())
            .filter(|_| !has(libc::O_PATH));
        let asked = asked
            .map(|flags| OpenFlags::from_bits(flags.cast_unsigned() | OFlags::LARGEFILE.bits()));
        if let Some(flags) = asked {
            self.check_pipe_open(object, flags)?;
        }
        // Whoever holds it can open it again in any way, through `/proc`.
        match asked {
            Some(flags)
                if flags.bits() & OFlags::ACCMODE.bits() == OFlags::RDWR.bits()
                    && flags.access() == access => {}
            Some(_) => self.check_pipe_open(object, OpenFlags::RDWR)?,
            None => self.check_pipe_open(object, OpenFlags::RDWR | OpenFlags::INCOMPLETE)?,
        }
        Ok(true)
    }

    fn check_pipe_open(&mut self, pipe: &Object, flags: OpenFlags) -> io::Result<()> {
        self.permission(pipe, flags.access())?;
        // The server will not hear of the close either.
        Security::file_release(&self.task, &self.check_open(pipe, flags)?);
        Ok(())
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
            op.may_remove(&dir, name, flags).map(drop)
        })?;
        let object = self.may_remove(&dir, name, flags)?;
        self.before_unlinking(&object);
        let _change = self.server.tree.own_change(&object);
        self.act(|| Ok(sys::unlinkat(&dir.backing, &name.name[..], flags)?))?;
        self.unlinked(&object, name);
        Ok(())
    }

    fn may_remove(&mut self, dir: &Object, name: &Name, flags: AtFlags) -> io::Result<Object> {
        self.touch(dir, PathRole::Parent);
        let object = self.server.tree.child(dir, &name.name)?;
        self.touch(&object, PathRole::Delete);
        let (is_rmdir, parent, old) = (
            flags.contains(AtFlags::REMOVEDIR),
            dir.inode(),
            object.dentry(),
        );
        let change = match is_rmdir {
            true => Change::Rmdir { dir: parent, old },
            false => Change::Unlink { dir: parent, old },
        };
        Security::path_change(&self.task, &change)?;
        self.may_take_from(dir, &object)?;
        match is_rmdir {
            true => Security::inode_rmdir(&self.task, parent, &old)?,
            false => Security::inode_unlink(&self.task, parent, &old)?,
        }
        Ok(object)
    }

    /// The directory's permission, its sticky bit, and `chattr`.
    pub(super) fn may_take_from(&mut self, dir: &Object, entry: &Object) -> io::Result<()> {
        self.permission(dir, Access::WRITE | Access::EXEC)?;
        if dir.is_sticky() && !self.owns(dir.inode()) {
            self.require_owner(entry.inode())?;
        }
        if dir.backing.is_pinned()? || entry.backing.is_pinned()? {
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
        self.hold_without_name(object, name);
    }

    /// Keeps `object` within reach of those who are using it, once `name` no longer leads to it.
    pub(super) fn hold_without_name(&self, object: &Object, name: &Name) {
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
