//! Changing an inode's attributes, and the privileges that a file loses when it is changed.

use std::io;
use std::time::{SystemTime, UNIX_EPOCH};

use fuser::{FileAttr, FileHandle, INodeNo};
use lsm_modules::{Access, Cap, Change, Dentry, Errno, FileType, Iattr, Inode, Security, SetTime};
use rustix::fs::{self as sys, AtFlags, CWD, OFlags, Timespec, Timestamps};

use crate::mount::caller::Kind;
use crate::mount::caller::calls::Part;
use crate::mount::disk::source::Backing;
use crate::mount::inodes::tree::Object;
use crate::mount::requests::request::Op;

impl Op {
    pub fn setattr(
        &mut self,
        number: INodeNo,
        mut attr: Iattr,
        handle: Option<FileHandle>,
    ) -> io::Result<FileAttr> {
        let object = self.object(number)?;
        if attr.through_file {
            self.forget_paths();
        }
        if attr == Iattr::default() {
            // The kernel sends the same for `chown(-1, -1)` as before a write to a set-id file.
            attr.is_chown = true;
            match self.waiting_in() {
                Kind::Chown => self.change(&object, attr, handle)?,
                Kind::Allocate | Kind::Copy | Kind::Write => self.call.part = Part::Step,
                // Clearing the bits is the safe guess, and a write must not fail for it.
                _ => drop(self.change(&object, attr, handle)),
            }
        } else {
            self.change(&object, attr, handle)?;
        }
        self.attributes(&self.server.tree.refresh(&object.backing, &object.known)?)
    }

    fn change(
        &mut self,
        object: &Object,
        attr: Iattr,
        handle: Option<FileHandle>,
    ) -> io::Result<()> {
        if attr.size.is_some() && handle.is_none() {
            self.permission(object, Access::WRITE | Access::NO_OPEN)?;
        }
        self.may_change(object, attr)?;

        let (_change, path) = (
            self.server.tree.own_change(object),
            object.backing.proc_path(),
        );
        if let Some(size) = attr.size {
            self.truncate(object, size, handle)?;
        }
        if attr.changes_owner() {
            let uid = attr.uid.map(|uid| sys::Uid::from_raw(uid.0));
            let gid = attr.gid.map(|gid| sys::Gid::from_raw(gid.0));
            self.act(|| {
                Ok(sys::chownat(
                    &object.backing,
                    "",
                    uid,
                    gid,
                    AtFlags::EMPTY_PATH,
                )?)
            })?;
        }
        if let Some(mode) = attr.mode {
            let mode = sys::Mode::from_raw_mode(mode.0);
            self.server.tree.keep_label_readable(object, mode)?;
            self.act(|| Ok(sys::chmod(&path, mode)?))?;
        }
        if sets_times(&attr) {
            let times = Timestamps {
                last_access: timespec(attr.atime)?,
                last_modification: timespec(attr.mtime)?,
            };
            self.act(|| Ok(sys::utimensat(CWD, &path, &times, AtFlags::empty())?))?;
        }
        Ok(())
    }

    /// The hooks and the capabilities, in Linux's order.
    pub(super) fn may_change(&mut self, object: &Object, mut attr: Iattr) -> io::Result<()> {
        let (dentry, inode) = (object.dentry(), object.inode());
        Security::path_change(
            &self.task,
            &Change::Setattr {
                dentry,
                attr: &attr,
            },
        )?;
        if attr.size.is_some() || attr.changes_owner() {
            self.note_lost_privileges(inode, &object.backing, &mut attr)?;
        }
        let touches = [attr.atime, attr.mtime] == [Some(SetTime::Now); 2];
        if touches && self.require_owner(inode).is_err() {
            self.permission(object, Access::WRITE | Access::NO_OPEN)?;
        }
        Security::inode_setattr(&self.task, &dentry, &attr)?;

        let is_own_user = |uid| self.owns(inode) && uid == inode.uid();
        let is_own_group =
            |gid| self.owns(inode) && (gid == inode.gid() || self.task.cred.in_group(gid));
        if !(attr.uid.is_none_or(is_own_user) && attr.gid.is_none_or(is_own_group)) {
            self.require(Cap::CHOWN)?;
        }
        let loses_set_id = inode.mode().0 & attr.cleared_bits(inode.mode()) != 0;
        if attr.mode.is_some() || (loses_set_id && !attr.is_forced()) {
            self.require_owner(inode)?;
            self.may_keep_set_gid(attr.gid.unwrap_or(inode.gid()));
        }
        if sets_times(&attr) && !touches {
            self.require_owner(inode)?;
        }
        Ok(())
    }

    /// Call before a write. The file system then takes away what the modules were told of.
    pub(super) fn may_lose_privileges(
        &mut self,
        dentry: &Dentry<'_>,
        backing: &Backing,
    ) -> io::Result<()> {
        let mut attr = Iattr::default();
        self.note_lost_privileges(dentry.inode, backing, &mut attr)?;
        if attr.is_forced() {
            Security::inode_setattr(&self.task, dentry, &attr)?;
        }
        Ok(())
    }

    fn note_lost_privileges(
        &mut self,
        inode: &Inode,
        backing: &Backing,
        attr: &mut Iattr,
    ) -> io::Result<()> {
        if inode.file_type() == FileType::Directory {
            return Ok(());
        }
        let has = |bit| inode.mode().0 & bit != 0;
        let user = has(libc::S_ISUID);
        let group =
            has(libc::S_ISGID) && (has(libc::S_IXGRP) || !self.may_keep_set_gid(inode.gid()));
        if (user || group) && (attr.changes_owner() || !self.capable(Cap::FSETID)) {
            (attr.drops_setuid, attr.drops_setgid) = (user, group);
        }
        attr.drops_caps = backing.has_capabilities()?;
        Ok(())
    }

    fn truncate(&self, object: &Object, size: u64, handle: Option<FileHandle>) -> io::Result<()> {
        if object.inode().file_type() != FileType::Regular {
            return Err(Errno::EINVAL.into());
        }
        let open = handle
            .map(|handle| self.server.handles.get(handle))
            .transpose()?;
        self.act(|| match open {
            Some(open) => Ok(sys::ftruncate(&open.backing, size)?),
            None => Ok(sys::ftruncate(
                object.backing.reopen(OFlags::WRONLY)?,
                size,
            )?),
        })
    }
}

/// Truncating sets the times itself, also for a caller who may not choose them.
fn sets_times(attr: &Iattr) -> bool {
    attr.size.is_none() && (attr.atime.is_some() || attr.mtime.is_some())
}

fn timespec(time: Option<SetTime>) -> io::Result<Timespec> {
    let special = |tv_nsec| Ok(Timespec { tv_sec: 0, tv_nsec });
    match time {
        None => special(sys::UTIME_OMIT),
        Some(SetTime::Now) => special(sys::UTIME_NOW),
        Some(SetTime::At(time)) => since_epoch(time).ok_or(Errno::EINVAL.into()),
    }
}

fn since_epoch(time: SystemTime) -> Option<Timespec> {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.try_into().ok(),
        Err(before) => Timespec::default().checked_sub(before.duration().try_into().ok()?),
    }
}
