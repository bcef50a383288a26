//! Checks on open files.

use super::Selinux;
use super::blobs::{Labels, blob};
use super::classes::{Class, fd, inode, process};
use super::inodes::access_bits;
use crate::selinux::server::{About, Object};
use crate::{Access, Errno, File, FileType, MapFlags, OpenFlags, Prot, Task};

#[inline]
pub(super) fn about<'a>(task: &'a Task, file: &'a File) -> About<'a> {
    About::new(
        task,
        Object::Path(&file.path, file.inode.id().map(|id| id.ino)),
    )
}

/// The permissions for reading or writing `file`. With `O_APPEND`, writing needs only `append`.
#[inline]
fn transfer_bits(file: &File, mut mask: Access) -> u32 {
    if mask.contains(Access::WRITE) && file.flags.contains(OpenFlags::APPEND) {
        mask |= Access::APPEND;
    }
    access_bits(file.inode.file_type(), mask)
}

impl Selinux {
    #[inline]
    pub(super) fn check_open(&self, task: &Task, file: &File) -> Result<(), Errno> {
        let opened = blob(self.files, &file.blobs)?;
        // Read first: a change during the check must leave the file marked as stale.
        let generation = self.server.generation();
        let (opener, object) = (self.task(task)?, self.inode(&file.inode)?);

        let access = match OpenFlags::from_bits(file.flags.bits() & 3) {
            OpenFlags::RDONLY => Access::READ,
            OpenFlags::WRONLY => Access::WRITE,
            OpenFlags::RDWR => Access::READ | Access::WRITE,
            _ => Access::NONE,
        };
        // A file that is open for neither serves only `ioctl(2)`.
        let uses = match access {
            Access::NONE => inode::IOCTL,
            _ => transfer_bits(file, access),
        };
        let file_type = file.inode.file_type();
        let is_anonymous =
            matches!(file_type, FileType::Fifo | FileType::Socket) && !file.path.starts_with(b"/");
        let open = if self.server.checks_open() && !is_anonymous {
            inode::OPEN
        } else {
            0
        };
        let request = Class::of_file(file_type).request(uses | open);
        self.server
            .permit(opener, object, request, move || about(task, file))?;
        opened.set(generation, [opener, object], file.flags, access);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn check_transfer(
        &self,
        task: &Task,
        file: &File,
        mask: Access,
    ) -> Result<(), Errno> {
        if let Some(actor) = self.tasks.try_get(&task.blobs)
            && let Some(object) = self.inodes.try_get(&file.inode.blobs)
            && let labels = Labels::load(actor, object)
            && let Some(opened) = self.files.try_get(&file.blobs)
            && opened.covers(self.server.generation(), labels, file, mask)
        {
            return Ok(());
        }
        self.recheck_transfer(task, file, mask)
    }

    #[cold]
    #[inline(never)]
    fn recheck_transfer(&self, task: &Task, file: &File, mask: Access) -> Result<(), Errno> {
        self.check_file(task, file, transfer_bits(file, mask))
    }

    pub(super) fn check_mmap(
        &self,
        task: &Task,
        file: Option<&File>,
        prot: Prot,
        flags: MapFlags,
    ) -> Result<(), Errno> {
        let actor = self.task(task)?;
        if let Some(file) = file {
            self.check_inode(task, &file.dentry(), inode::MAP)?;
        }
        let (writable, shared) = (prot.contains(Prot::WRITE), flags.contains(MapFlags::SHARED));
        let executable = prot.contains(Prot::EXEC);
        if executable && (file.is_none() || (writable && !shared)) {
            let request = Class::process.request(process::EXECMEM);
            self.server.permit(actor, actor, request, move || {
                About::new(task, Object::Unnamed)
            })?;
        }
        let write = if writable && shared { inode::WRITE } else { 0 };
        let execute = if executable { inode::EXECUTE } else { 0 };
        file.map_or(Ok(()), |file| {
            self.check_file(task, file, inode::READ | write | execute)
        })
    }

    /// Checks the use of the descriptor, if another context opened it, and then the inode.
    fn check_file(&self, task: &Task, file: &File, bits: u32) -> Result<(), Errno> {
        let (actor, opener) = (self.task(task)?, blob(self.files, &file.blobs)?.opener()?);
        if actor != opener {
            self.server
                .permit(actor, opener, Class::fd.request(fd::USE), move || {
                    about(task, file)
                })?;
        }
        self.check_inode(task, &file.dentry(), bits)
    }
}
