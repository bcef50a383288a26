//! Reading and changing an inode's attributes.

use std::fs::Metadata;
use std::io;
use std::time::{SystemTime, UNIX_EPOCH};

use fuser::{FileHandle, INodeNo};
use lsm_modules::{Access, Cap, Errno, FileType, Iattr, Mode, Security, SetTime, Stat};
use rustix::fs::{self as sys, AtFlags, CWD, OFlags, Timespec, Timestamps};

use super::server::Op;
use super::tree::Object;

impl Op<'_> {
    pub fn getattr(&mut self, number: INodeNo) -> io::Result<Metadata> {
        let object = self.object(number)?;
        Security::inode_getattr(&self.task, &object.dentry())?;
        Ok(object.metadata)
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
    ) -> io::Result<Metadata> {
        let object = self.object(number)?;
        if attr.size.is_some() && handle.is_none() {
            self.permission(&object, Access::WRITE)?;
        }
        Security::inode_setattr(&self.task, &object.dentry(), attr)?;

        if let Some(size) = attr.size {
            self.truncate(&object, size, handle)?;
        }
        if attr.uid.is_some() || attr.gid.is_some() {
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
            })?;
        }
        if let Some(mode) = attr.mode {
            self.keep_set_gid_if_capable(&object, mode);
            let mode = sys::Mode::from_raw_mode(mode.0);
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

        let metadata = object.backing.metadata()?;
        object.inode.update(&Stat::from(&metadata));
        Ok(metadata)
    }

    /// Setting a mode drops its set-group-id bit for a caller outside the file's group.
    pub fn keep_set_gid_if_capable(&mut self, object: &Object, mode: Mode) {
        if !self.task.cred.in_group(object.inode.gid()) {
            self.keep_set_id_if_capable(mode.0 & libc::S_ISGID);
        }
    }

    fn truncate(
        &mut self,
        object: &Object,
        size: u64,
        handle: Option<FileHandle>,
    ) -> io::Result<()> {
        if object.inode.file_type() != FileType::Regular {
            return Err(Errno::EINVAL.into());
        }
        self.keep_set_id_if_capable(object.inode.mode().0);
        match handle {
            Some(handle) => {
                let open = self
                    .server
                    .handles
                    .get(&handle)
                    .ok_or(Errno::EBADF)?
                    .backing
                    .clone();
                self.act(&[], || Ok(sys::ftruncate(&*open, size)?))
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

pub fn kind(mode: Mode) -> fuser::FileType {
    match mode.file_type() {
        FileType::Regular => fuser::FileType::RegularFile,
        FileType::Directory => fuser::FileType::Directory,
        FileType::Symlink => fuser::FileType::Symlink,
        FileType::CharDevice => fuser::FileType::CharDevice,
        FileType::BlockDevice => fuser::FileType::BlockDevice,
        FileType::Fifo => fuser::FileType::NamedPipe,
        FileType::Socket => fuser::FileType::Socket,
    }
}
