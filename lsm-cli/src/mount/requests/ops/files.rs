//! Opening files and directories, and using them.

use std::ffi::OsStr;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use fuser::{FileHandle, INodeNo, ReplyDirectory};
use lsm_modules::{Access, Errno, File, FileType, Iattr, Mode, OpenFlags, Security, Task};
use rustix::fs::{self as sys, FallocateFlags, OFlags, RawDir, SeekFrom};
use rustix::io::ReadWriteFlags;

use crate::mount::caller::Kind;
use crate::mount::caller::calls::{Call, HIDDEN_FLAGS, Part, call};
use crate::mount::disk::source::Backing;
use crate::mount::disk::staging;
use crate::mount::inodes::handles::Handle;
use crate::mount::inodes::known::Known;
use crate::mount::inodes::tree::Object;
use crate::mount::messages::{say, shown};
use crate::mount::requests::request::Op;
use crate::mount::shares::descriptors::{Holder, Lease};

/// The flags that mean the same underneath. Each write says for itself whether it appends.
pub(super) fn backing_flags(flags: OpenFlags) -> OFlags {
    let kept = OFlags::ACCMODE | OFlags::TRUNC | OFlags::SYNC | OFlags::NOATIME | OFlags::DIRECTORY;
    OFlags::from_bits_retain(flags.bits()) & kept
}

impl Op {
    pub fn open(&mut self, number: INodeNo, flags: OpenFlags) -> io::Result<FileHandle> {
        // The kernel opens a file once more to ask for its flags. That is checked, but is not the
        // caller's call. A 64-bit open, or one by `io_uring`, would have `O_LARGEFILE`.
        let flags = if flags == OpenFlags::RDONLY && self.waiting_in() == Kind::Ioctl {
            self.call = call!(SYS_ioctl).with_part(Part::Step);
            flags
        } else {
            self.as_given(flags)
        };
        let lease = self.lease()?;
        let filename = flags.contains(OpenFlags::EXEC).then(|| self.program_name());
        let object = self.object(number)?;
        // The kernel asks for no other kind, and opening one could block or reach a device.
        if !matches!(
            object.inode().file_type(),
            FileType::Regular | FileType::Directory
        ) {
            return Err(Errno::EACCES.into());
        }
        self.permission(&object, flags.access())?;
        if backing_flags(flags).contains(OFlags::NOATIME) {
            self.require_owner(object.inode())?;
        }
        let file = self.check_open(&object, flags)?;
        let (file, backing) = match filename {
            Some(filename) => self.open_program(&object, file, filename)?,
            None => (file, self.open_backing(&object, flags)),
        };
        self.hand_out(number, object.known, file, backing.map(Arc::new), lease)
    }

    /// `flags` with those that the kernel keeps from the server, or else marked as lacking them.
    pub(super) fn as_given(&self, flags: OpenFlags) -> OpenFlags {
        if flags.contains(OpenFlags::EXEC) {
            return flags;
        }
        let waiting = self
            .server
            .modules
            .has_programs
            .then(|| self.waiting())
            .flatten();
        let given = waiting
            .filter(|it| self.call.fits(it))
            .and_then(|it| it.open_flags());
        let hidden = given.map(|given| OpenFlags::from_bits(given.cast_unsigned() & HIDDEN_FLAGS));
        flags | hidden.unwrap_or(OpenFlags::INCOMPLETE)
    }

    /// One of the caller's share of descriptors.
    pub(super) fn lease(&self) -> io::Result<Lease> {
        let caller = Holder::User(self.task.cred.fsuid);
        self.server.descriptors.lease(caller)
    }

    pub(super) fn check_open(&self, object: &Object, flags: OpenFlags) -> io::Result<File> {
        let blobs = self
            .server
            .modules
            .stack
            .blobs()
            .map_err(io::Error::other)?;
        let file = File::new(object.path.clone(), object.inode().clone(), flags, blobs);
        Security::file_open(&self.task, &file)?;
        Ok(file)
    }

    fn open_backing(&mut self, object: &Object, flags: OpenFlags) -> io::Result<Backing> {
        if flags.contains(OpenFlags::TRUNC) {
            let mut attr = Iattr::default();
            (attr.size, attr.through_file, attr.on_open) = (Some(0), true, true);
            self.may_change(object, attr)?;
        }
        let _change = self.server.tree.own_change(object);
        self.act(|| object.backing.reopen(backing_flags(flags)))
    }

    /// Gives the client a file that passed `file_open`, or releases it if the rest failed.
    pub(super) fn hand_out(
        &mut self,
        number: INodeNo,
        known: Arc<Known>,
        file: File,
        backing: io::Result<Arc<Backing>>,
        lease: Lease,
    ) -> io::Result<FileHandle> {
        let backing = backing.inspect_err(|_| Security::file_release(&self.task, &file))?;
        self.server.tree.nodes().opened(number, &backing);
        let handle = Handle {
            number,
            backing,
            known,
            file: file.into(),
            opener: self.task.clone(),
            _lease: lease,
            session: Default::default(),
        };
        let key = self.server.handles.add(handle);
        // Only now, so that a first fetch of pages either finds it or has been noted.
        self.keep_session_if_mappable(&*self.server.handles.get(key)?);
        Ok(key)
    }

    fn keep_session_if_mappable(&self, handle: &Handle) {
        if handle.is_mappable() {
            (handle.session).get_or_init(|| self.server.kernel().keep_session());
        }
    }

    pub fn read(&mut self, handle: &Handle, offset: u64, size: u32) -> io::Result<Vec<u8>> {
        self.hold_open(handle)?;
        self.may_read(&self.task, handle)?;
        self.read_unchecked(handle, offset, size)
    }

    /// A read for the page cache. Its caller need not wait for it, so may since have run another
    /// program, or ended and left its number to another. Hence the opener must be allowed too.
    pub fn fetch_pages(&mut self, handle: &Handle, offset: u64, size: u32) -> io::Result<Vec<u8>> {
        // Noted first: a server that seals after this check must know of the pages.
        if !handle.known.has_pages.swap(true, SeqCst) {
            for handle in self.server.handles.on(handle.number) {
                self.keep_session_if_mappable(&handle);
            }
        }
        if self.server.mappings.is_sealed() {
            return Err(Errno::EIO.into());
        }
        self.hold_open(handle)?;
        self.may_read(&self.task, handle)?;
        if !are_alike(&self.task, &handle.opener) {
            self.may_read(&handle.opener, handle)?;
        }
        self.read_unchecked(handle, offset, size)
    }

    fn may_read(&self, task: &Task, handle: &Handle) -> Result<(), Errno> {
        // The kernel reads a program to run it, which was checked when it was opened.
        if handle.file.flags.contains(OpenFlags::EXEC) {
            return Ok(());
        }
        handle.show(&self.server.tree, |file| {
            Security::file_permission(task, file, Access::READ)
        })
    }

    fn read_unchecked(&mut self, handle: &Handle, offset: u64, size: u32) -> io::Result<Vec<u8>> {
        let mut data = vec![0; size as usize];
        let len = rustix::io::pread(&*handle.backing, &mut data[..], offset)?;
        data.truncate(len);
        self.returned = len as u64;
        Ok(data)
    }

    /// Writes at `offset`, or with `None` at the end.
    pub fn write(&mut self, handle: &Handle, offset: Option<u64>, data: &[u8]) -> io::Result<u32> {
        let opened = handle.file.flags.bits() & !OpenFlags::APPEND.bits();
        let now =
            OpenFlags::from_bits(opened) | offset.map_or(OpenFlags::APPEND, |_| OpenFlags::NONE);
        self.may_write(handle, now, offset.is_none())?;
        let flags = if offset.is_none() {
            ReadWriteFlags::APPEND
        } else {
            ReadWriteFlags::empty()
        };
        let data = [IoSlice::new(data)];
        let _change = handle.own_change(&self.server.tree);
        let len = self.act(|| {
            Ok(rustix::io::pwritev2(
                &*handle.backing,
                &data,
                offset.unwrap_or(0),
                flags,
            )?)
        })?;
        self.returned = len as u64;
        Ok(len as u32)
    }

    /// Writes a mapping's pages. The kernel would take a short write for a whole one.
    pub fn write_back(&mut self, handle: &Handle, offset: u64, data: &[u8]) -> io::Result<u32> {
        let mut done = 0;
        while done < data.len() {
            let written = match self.write(handle, Some(offset + done as u64), &data[done..]) {
                Ok(0) => Err(Errno::EIO.into()),
                written => written,
            };
            let len = written.inspect_err(|error| {
                let path = shown(&handle.path(&self.server.tree));
                say(format_args!(
                    "bytes stored in a mapping of \"{path}\" did not reach SOURCE: {error}"
                ));
            })? as usize;
            self.server.mappings.note_written(len);
            done += len;
        }
        self.returned = done as u64;
        Ok(done as u32)
    }

    /// Finds data or a hole. The kernel serves the other kinds of seek itself.
    pub fn seek(&mut self, handle: &Handle, offset: i64, whence: i32) -> io::Result<i64> {
        let target = match whence {
            libc::SEEK_DATA => SeekFrom::Data(offset.cast_unsigned()),
            libc::SEEK_HOLE => SeekFrom::Hole(offset.cast_unsigned()),
            _ => return Err(Errno::EINVAL.into()),
        };
        self.returned = sys::seek(&*handle.backing, target)?;
        Ok(self.returned.cast_signed())
    }

    pub fn fallocate(
        &mut self,
        handle: &Handle,
        mode: FallocateFlags,
        offset: u64,
        len: u64,
    ) -> io::Result<()> {
        self.may_write(
            handle,
            handle.file.flags,
            FallocateFlags::KEEP_SIZE.contains(mode),
        )?;
        let _change = handle.own_change(&self.server.tree);
        self.act(|| Ok(sys::fallocate(&*handle.backing, mode, offset, len)?))
    }

    fn may_write(
        &mut self,
        handle: &Handle,
        flags: OpenFlags,
        only_appends: bool,
    ) -> io::Result<()> {
        self.hold_open(handle)?;
        let tree = &self.server.tree;
        tree.refresh(&handle.backing, &handle.known)?;
        handle.show_with(tree, flags, |file| {
            Security::file_permission(&self.task, file, Access::WRITE)?;
            // `fcntl` drops `O_APPEND`, and a mapping ignores it, without a word to the server.
            if handle.file.flags.contains(OpenFlags::APPEND) && !only_appends {
                let access = Access::WRITE | Access::NO_OPEN;
                Security::inode_permission(&self.task, &file.dentry(), access)?;
            }
            self.may_lose_privileges(&file.dentry(), &handle.backing)
        })
    }

    pub fn readdir(
        &mut self,
        handle: &Handle,
        offset: u64,
        reply: &mut ReplyDirectory,
    ) -> io::Result<()> {
        self.hold_open(handle)?;
        self.may_read(&self.task, handle)?;
        sys::seek(&*handle.backing, SeekFrom::Start(offset))?;
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let mut entries = RawDir::new(&*handle.backing, &mut buffer);
        while let Some(entry) = entries.next() {
            let entry = entry?;
            let name = entry.file_name().to_bytes();
            if staging::is_name(name) {
                continue;
            }
            let mode = match entry.file_type() {
                sys::FileType::Unknown => {
                    let found = sys::statat(&*handle.backing, name, sys::AtFlags::SYMLINK_NOFOLLOW);
                    found.map_or(0, |stat| stat.st_mode)
                }
                known => known.as_raw_mode(),
            };
            let (number, next) = (INodeNo(entry.ino()), entry.next_entry_cookie());
            let is_full = reply.add(number, next, kind(Mode(mode)), OsStr::from_bytes(name));
            if is_full {
                break;
            }
        }
        Ok(())
    }
}

/// As a process and its forked child are, which may well outlive it.
fn are_alike(one: &Task, other: &Task) -> bool {
    let [program, other_program] = [one, other].map(|task| task.exe.as_ref().map(|exe| &exe.path));
    (&one.cred, one.comm, one.session, program)
        == (&other.cred, other.comm, other.session, other_program)
}

fn kind(mode: Mode) -> fuser::FileType {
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
