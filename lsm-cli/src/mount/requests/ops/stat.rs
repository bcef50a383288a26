//! Reading an inode's attributes and permissions, its file system's, and a symbolic link.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;

use fuser::{FileAttr, INodeNo};
use lsm_modules::{Access, Errno, Security};
use rustix::fs as sys;

use crate::mount::caller::Kind;
use crate::mount::caller::calls::Part;
use crate::mount::inodes::handles::Handle;
use crate::mount::requests::request::Op;

impl Op {
    pub fn getattr(&mut self, number: INodeNo) -> io::Result<FileAttr> {
        let object = self.object(number)?;
        match self.waiting_in() {
            // The kernel asks for its own use. A caller that disguises its call gets no more than
            // a lookup and `AT_STATX_DONT_SYNC` give it.
            kind @ (Kind::Access | Kind::Copy | Kind::Exec | Kind::Read | Kind::Seek) => {
                self.call.part = Part::Step;
                // The kernel would refuse this itself, with no record.
                if kind == Kind::Exec && object.metadata.mode() & 0o111 == 0 {
                    return Err(Errno::EACCES.into());
                }
            }
            _ => Security::inode_getattr(&self.task, &object.dentry())?,
        }
        self.guard_link_count(number);
        self.attributes(&object.metadata)
    }

    pub fn statfs(&mut self, number: INodeNo) -> io::Result<sys::StatVfs> {
        let object = self.object(number)?;
        if self.server.modules.watch_callers && self.waiting().is_some_and(|it| !it.takes_path()) {
            self.forget_paths();
        }
        Security::sb_statfs(&self.task, &object.dentry())?;
        Ok(sys::fstatvfs(&object.backing)?)
    }

    /// Only the flags that `lsattr` shows are served. No hook could check any other command.
    pub fn ioctl(&mut self, handle: &Handle, command: u32) -> io::Result<Vec<u8>> {
        if command != libc::FS_IOC_GETFLAGS as u32 {
            return Err(rustix::io::Errno::NOTTY.into());
        }
        self.hold_open(handle)?;
        handle.show(&self.server.tree, |file| {
            Security::inode_getattr(&self.task, &file.dentry())
        })?;
        let flags = sys::ioctl_getflags(&*handle.backing)?;
        Ok(flags.bits().to_ne_bytes().into())
    }

    pub(super) fn attributes(&self, metadata: &Metadata) -> io::Result<FileAttr> {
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
        // The kernel sends the same for `chdir` as for `access`. In doubt, it must pass as both.
        let may_enter = object.is_dir() && mask == Access::EXEC;
        if may_enter && self.waiting_in() != Kind::Access {
            self.permission(&object, mask | Access::CHDIR)?;
        }
        if !may_enter || self.waiting_in() != Kind::Chdir {
            self.permission(&object, mask | Access::ACCESS)?;
        }
        Ok(())
    }

    pub fn readlink(&mut self, number: INodeNo) -> io::Result<Vec<u8>> {
        let object = self.object(number)?;
        if self.server.modules.watch_callers && self.waiting().is_some_and(|it| !it.may_read_link())
        {
            self.call.part = Part::Step;
        }
        Security::inode_readlink(&self.task, &object.dentry())?;
        Ok(sys::readlinkat(&object.backing, "", Vec::new())?.into_bytes())
    }
}
