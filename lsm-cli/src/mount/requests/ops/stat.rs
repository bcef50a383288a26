//! Reading and changing an inode's attributes.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::{SystemTime, UNIX_EPOCH};

use fuser::{FileAttr, FileHandle, INodeNo};
use lsm_modules::{Access, Cap, Errno, FileType, Iattr, Security, SetTime};
use rustix::fs::{self as sys, AtFlags, CWD, OFlags, Timespec, Timestamps};

use crate::mount::caller::Waiting;
use crate::mount::inodes::tree::Object;
use crate::mount::requests::request::Op;

impl Op {
    pub fn getattr(&mut self, number: INodeNo) -> io::Result<FileAttr> {
        let object = self.object(number)?;
        Security::inode_getattr(&self.task, &object.dentry())?;
        self.guard_link_count(number);
        self.attributes(&object.metadata)
    }

    fn attributes(&self, metadata: &Metadata) -> io::Result<FileAttr> {
        // Subvolumes and overlay layers number their inodes apart, but all share one device here.
        let layer = metadata.dev() ^ self.server.tree.source.device;
        Ok(FileAttr {
            ino: INodeNo(metadata.ino() ^ layer.reverse_bits()),
            ..FileAttr::try_from(metadata)?
        })
    }

    /// Call between reading a node's attributes and replying with them. The kernel lowers its own
    /// count of links after an unlink. Told the lower count just before that, it would reach 0 and
    /// refuse to link a file that still has a name.
    pub(super) fn guard_link_count(&self, number: INodeNo) {
        let is_losing_name = self.server.tree.nodes().is_losing_name(number);
        if is_losing_name {
            self.server.kernel().keep_own_attributes(number);
        }
    }

    pub fn access(&mut self, number: INodeNo, mask: Access) -> io::Result<()> {
        let object = self.object(number)?;
        self.permission(&object, mask | Access::ACCESS)
    }

    pub fn readlink(&mut self, number: INodeNo) -> io::Result<Vec<u8>> {
        let object = self.object(number)?;
        Security::inode_readlink(&self.task, &object.dentry())?;
        Ok(sys::readlinkat(&object.backing, "", Vec::new())?.into_bytes())
    }

    pub fn setattr(
        &mut self,
        number: INodeNo,
        attr: &Iattr,
        handle: Option<FileHandle>,
    ) -> io::Result<FileAttr> {
        let object = self.object(number)?;
        if attr.size.is_some() && handle.is_none() {
            self.permission(&object, Access::WRITE | Access::NO_OPEN)?;
        }
        Security::inode_setattr(&self.task, &object.dentry(), attr)?;

        let _change = self.server.tree.own_change(&object);
        if let Some(size) = attr.size {
            self.truncate(&object, size, handle)?;
        }
        if attr.uid.is_some() || attr.gid.is_some() {
            self.chown(&object, attr)?;
        } else if *attr == Iattr::default() {
            // The kernel sends the same for `chown(-1, -1)` as before a write to a set-id file.
            self.require_caller()?;
            match self.waiting() {
                Some(Waiting::InChown) => self.chown(&object, attr)?,
                Some(_) => {}
                // Clearing the bits is the safe guess, and a write must not fail for it.
                None => drop(self.chown(&object, attr)),
            }
        }
        if let Some(mode) = attr.mode {
            self.keep_set_gid_if_capable(&object, mode)?;
            let mode = sys::Mode::from_raw_mode(mode.0);
            self.server.tree.keep_label_readable(&object, mode)?;
            self.act(&[Cap::FOWNER], || {
                Ok(sys::chmod(object.backing.proc_path(), mode)?)
            })?;
        }
        // Truncating sets the times itself, also for a caller who may not choose them.
        if attr.size.is_none() && (attr.atime.is_some() || attr.mtime.is_some()) {
            let times = Timestamps {
                last_access: timespec(attr.atime)?,
                last_modification: timespec(attr.mtime)?,
            };
            self.act(&[Cap::FOWNER], || {
                Ok(sys::utimensat(
                    CWD,
                    object.backing.proc_path(),
                    &times,
                    AtFlags::empty(),
                )?)
            })?;
        }

        self.attributes(&self.server.tree.refresh(&object.backing, &object.known)?)
    }

    fn chown(&mut self, object: &Object, attr: &Iattr) -> io::Result<()> {
        let uid = attr.uid.map(|uid| sys::Uid::from_raw(uid.0));
        let gid = attr.gid.map(|gid| sys::Gid::from_raw(gid.0));
        // Clearing the set-id bits of another's file is a change of mode.
        self.act(&[Cap::CHOWN, Cap::FOWNER], || {
            Ok(sys::chownat(
                &object.backing,
                "",
                uid,
                gid,
                AtFlags::EMPTY_PATH,
            )?)
        })
    }

    fn truncate(
        &mut self,
        object: &Object,
        size: u64,
        handle: Option<FileHandle>,
    ) -> io::Result<()> {
        if object.inode().file_type() != FileType::Regular {
            return Err(Errno::EINVAL.into());
        }
        self.keep_set_id_if_capable(object.inode().mode().0);
        match handle {
            Some(handle) => {
                let open = self.server.handles.get(handle)?;
                self.act(&[], || Ok(sys::ftruncate(&open.backing, size)?))
            }
            None => self.act(&[], || {
                Ok(sys::ftruncate(
                    object.backing.reopen(OFlags::WRONLY)?,
                    size,
                )?)
            }),
        }
    }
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
