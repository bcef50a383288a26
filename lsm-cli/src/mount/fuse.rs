//! The FUSE protocol: which operation each request is, and which call it is audited as.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use fuser::{
    AccessFlags, BsdFileFlags, FileHandle, Filesystem, FopenFlags, Generation, INodeNo, InitFlags,
    KernelConfig, LockOwner, Owner, RenameFlags, ReplyAttr, ReplyCreate, ReplyData, ReplyDirectory,
    ReplyEmpty, ReplyEntry, ReplyLseek, ReplyOpen, ReplyStatfs, ReplyWrite, ReplyXattr, Request,
    TimeOrNow, WriteFlags,
};
use lsm_modules::{Access, Dev, FileType, Gid, Iattr, Mode, OpenFlags, Pid, SetTime, Uid};
use rustix::fs::{self as sys, AtFlags, FallocateFlags, XattrFlags};

use super::caller::Caller;
use super::calls::{Call, call};
use super::entries::NewMode;
use super::files::Handle;
use super::replies::{
    NEVER, UNCACHED, answer, entry_attr, send_attr, send_done, send_entry, send_usage, send_xattr,
};
use super::server::{Op, Server};
use super::tree::Name;

pub struct Fuse {
    pub server: Arc<Mutex<Server>>,
    /// The device of SOURCE itself.
    pub device: u64,
    /// Closed when the mount goes, to wake whoever waits for signals.
    pub signals: signal_hook::iterator::Handle,
}

impl Fuse {
    fn server(&self) -> MutexGuard<'_, Server> {
        self.server.lock().expect("a request panicked")
    }

    fn run<T>(
        &self,
        req: &Request,
        call: Call,
        body: impl FnOnce(&mut Op) -> io::Result<T>,
    ) -> io::Result<T> {
        self.server().run(caller(req), call, body)
    }

    fn run_on<T>(
        &self,
        req: &Request,
        fh: FileHandle,
        call: Call,
        body: impl FnOnce(&mut Op, &Handle) -> io::Result<T>,
    ) -> io::Result<T> {
        self.server().run_on(fh, Some(caller(req)), call, body)
    }
}

fn caller(req: &Request) -> Caller {
    Caller {
        pid: Pid(req.pid()),
        uid: req.uid().map_or(Uid::UNSET, Uid),
        gid: Gid(req.gid().unwrap_or(u32::MAX)),
    }
}

fn name(parent: INodeNo, name: &OsStr) -> Name {
    Name {
        parent,
        name: name.as_bytes().into(),
    }
}

fn open_flags(flags: i32) -> OpenFlags {
    OpenFlags::from_bits(flags.cast_unsigned())
}

impl Filesystem for Fuse {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        // Truncation, the umask and clearing set-id bits are left to the server.
        let needed = InitFlags::FUSE_ATOMIC_O_TRUNC
            | InitFlags::FUSE_DONT_MASK
            | InitFlags::FUSE_HANDLE_KILLPRIV_V2;
        config
            .add_capabilities(needed)
            .map_err(|_| io::Error::other("lsm mount needs Linux 5.11 or later"))?;
        // Before Linux 6.6 shared mappings fail instead.
        let _ = config.add_capabilities(InitFlags::FUSE_DIRECT_IO_ALLOW_MMAP);
        Ok(())
    }

    fn destroy(&self) {
        self.signals.close();
    }

    fn lookup(&self, req: &Request, parent: INodeNo, entry: &OsStr, reply: ReplyEntry) {
        let entry = self.run(req, Call::lookup(), |op| op.lookup(name(parent, entry)));
        send_entry(reply, entry);
    }

    fn forget(&self, _: &Request, ino: INodeNo, lookups: u64) {
        self.server().tree.forget(ino, lookups);
    }

    fn getattr(&self, req: &Request, ino: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        let metadata = self.run(req, call!(SYS_newfstatat).at(), |op| op.getattr(ino));
        send_attr(reply, self.device, metadata);
    }

    fn setattr(
        &self,
        req: &Request,
        ino: INodeNo,
        mode: Option<u32>,
        uid: Option<u32>,
        gid: Option<u32>,
        size: Option<u64>,
        atime: Option<TimeOrNow>,
        mtime: Option<TimeOrNow>,
        _ctime: Option<SystemTime>,
        fh: Option<FileHandle>,
        _crtime: Option<SystemTime>,
        _chgtime: Option<SystemTime>,
        _bkuptime: Option<SystemTime>,
        _: Option<BsdFileFlags>,
        _kill_suid_gid: bool,
        reply: ReplyAttr,
    ) {
        let time = |time| match time {
            TimeOrNow::Now => SetTime::Now,
            TimeOrNow::SpecificTime(time) => SetTime::At(time),
        };
        let mut attr = Iattr::default();
        (attr.mode, attr.uid, attr.gid) = (mode.map(Mode), uid.map(Uid), gid.map(Gid));
        (attr.atime, attr.mtime) = (atime.map(time), mtime.map(time));
        (attr.size, attr.through_file) = (size, fh.is_some());
        let metadata = self.run(req, Call::setattr(&attr), |op| op.setattr(ino, &attr, fh));
        send_attr(reply, self.device, metadata);
    }

    fn access(&self, req: &Request, ino: INodeNo, mask: AccessFlags, reply: ReplyEmpty) {
        let mask = Access::from_bits(mask.bits().cast_unsigned());
        let call = call!(SYS_faccessat, 0, 0, mask.bits()).at();
        send_done(reply, self.run(req, call, |op| op.access(ino, mask)));
    }

    fn readlink(&self, req: &Request, ino: INodeNo, reply: ReplyData) {
        let target = self.run(req, call!(SYS_readlinkat).at(), |op| op.readlink(ino));
        answer!(reply, target, target => reply.data(&target));
    }

    fn mknod(
        &self,
        req: &Request,
        parent: INodeNo,
        entry: &OsStr,
        mode: u32,
        umask: u32,
        rdev: u32,
        _: Owner,
        reply: ReplyEntry,
    ) {
        let call = call!(SYS_mknodat, 0, 0, mode, rdev).at();
        let mode = NewMode {
            mode: Mode(mode),
            umask,
        };
        let entry = self.run(req, call, |op| {
            op.mknod(&name(parent, entry), mode, Dev(rdev.into()))
        });
        send_entry(reply, entry);
    }

    fn mkdir(
        &self,
        req: &Request,
        parent: INodeNo,
        entry: &OsStr,
        mode: u32,
        umask: u32,
        _: Owner,
        reply: ReplyEntry,
    ) {
        let call = call!(SYS_mkdirat, 0, 0, mode).at();
        let mode = NewMode {
            mode: Mode::new(FileType::Directory, mode),
            umask,
        };
        let entry = self.run(req, call, |op| op.mkdir(&name(parent, entry), mode));
        send_entry(reply, entry);
    }

    fn symlink(
        &self,
        req: &Request,
        parent: INodeNo,
        entry: &OsStr,
        target: &Path,
        _: Owner,
        reply: ReplyEntry,
    ) {
        let target = target.as_os_str().as_bytes();
        let entry = self.run(req, call!(SYS_symlinkat), |op| {
            op.symlink(&name(parent, entry), target)
        });
        send_entry(reply, entry);
    }

    fn link(&self, req: &Request, ino: INodeNo, parent: INodeNo, entry: &OsStr, reply: ReplyEntry) {
        let entry = self.run(req, call!(SYS_linkat).at(), |op| {
            op.link(ino, name(parent, entry))
        });
        send_entry(reply, entry);
    }

    fn unlink(&self, req: &Request, parent: INodeNo, entry: &OsStr, reply: ReplyEmpty) {
        let call = call!(SYS_unlinkat).at();
        let done = self.run(req, call, |op| {
            op.remove(&name(parent, entry), AtFlags::empty())
        });
        send_done(reply, done);
    }

    fn rmdir(&self, req: &Request, parent: INodeNo, entry: &OsStr, reply: ReplyEmpty) {
        let call = call!(SYS_unlinkat, 0, 0, libc::AT_REMOVEDIR).at();
        let done = self.run(req, call, |op| {
            op.remove(&name(parent, entry), AtFlags::REMOVEDIR)
        });
        send_done(reply, done);
    }

    fn rename(
        &self,
        req: &Request,
        parent: INodeNo,
        entry: &OsStr,
        new_parent: INodeNo,
        new_entry: &OsStr,
        flags: RenameFlags,
        _: Option<Owner>,
        reply: ReplyEmpty,
    ) {
        let (from, to) = (name(parent, entry), name(new_parent, new_entry));
        let done = self.run(req, Call::rename(flags), |op| op.rename(from, to, flags));
        send_done(reply, done);
    }

    fn open(
        &self,
        req: &Request,
        ino: INodeNo,
        flags: fuser::OpenFlags,
        _kill_suid_gid: bool,
        reply: ReplyOpen,
    ) {
        let flags = open_flags(flags.0);
        let handle = self.run(req, Call::open(flags, 0), |op| op.open(ino, flags));
        answer!(reply, handle, handle => reply.opened(handle, UNCACHED));
    }

    fn opendir(&self, req: &Request, ino: INodeNo, flags: fuser::OpenFlags, reply: ReplyOpen) {
        let flags = open_flags(flags.0);
        let handle = self.run(req, Call::open(flags, 0), |op| op.open(ino, flags));
        answer!(reply, handle, handle => reply.opened(handle, FopenFlags::empty()));
    }

    fn create(
        &self,
        req: &Request,
        parent: INodeNo,
        entry: &OsStr,
        mode: u32,
        umask: u32,
        flags: i32,
        _kill_suid_gid: bool,
        _: Owner,
        reply: ReplyCreate,
    ) {
        let (mode, flags) = (Mode::new(FileType::Regular, mode), open_flags(flags));
        let created = self.run(req, Call::open(flags, mode.permissions()), |op| {
            let (entry, handle) =
                op.create(&name(parent, entry), NewMode { mode, umask }, flags)?;
            Ok((entry_attr(&entry)?, handle))
        });
        answer!(reply, created, (attr, handle) => reply.created(NEVER, &attr, Generation(0), handle, UNCACHED));
    }

    fn read(
        &self,
        req: &Request,
        _: INodeNo,
        fh: FileHandle,
        offset: u64,
        size: u32,
        _: fuser::OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        let call = call!(SYS_read, 0, 0, size);
        let data = self.run_on(req, fh, call, |op, handle| op.read(handle, offset, size));
        answer!(reply, data, data => reply.data(&data));
    }

    fn write(
        &self,
        req: &Request,
        _: INodeNo,
        fh: FileHandle,
        offset: u64,
        data: &[u8],
        write_flags: WriteFlags,
        flags: fuser::OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        // The kernel writes the pages of a shared mapping back on its own.
        let caller = (!write_flags.contains(WriteFlags::FUSE_WRITE_CACHE)).then(|| caller(req));
        let appends = caller.is_some() && open_flags(flags.0).contains(OpenFlags::APPEND);
        let offset = (!appends).then_some(offset);
        let call = call!(SYS_write, 0, 0, data.len());
        let written = self.server().run_on(fh, caller, call, |op, handle| {
            op.write(handle, offset, data)
        });
        answer!(reply, written, written => reply.written(written));
    }

    fn fallocate(
        &self,
        req: &Request,
        _: INodeNo,
        fh: FileHandle,
        offset: u64,
        len: u64,
        mode: i32,
        reply: ReplyEmpty,
    ) {
        let call = call!(SYS_fallocate, 0, mode, offset, len);
        let mode = FallocateFlags::from_bits_retain(mode.cast_unsigned());
        let done = self.run_on(req, fh, call, |op, handle| {
            op.fallocate(handle, mode, offset, len)
        });
        send_done(reply, done);
    }

    fn readdir(
        &self,
        req: &Request,
        _: INodeNo,
        fh: FileHandle,
        offset: u64,
        mut reply: ReplyDirectory,
    ) {
        let listed = self.run_on(req, fh, call!(SYS_getdents64), |op, handle| {
            op.readdir(handle, offset, &mut reply)
        });
        answer!(reply, listed, () => reply.ok());
    }

    fn lseek(
        &self,
        req: &Request,
        _: INodeNo,
        fh: FileHandle,
        offset: i64,
        whence: i32,
        reply: ReplyLseek,
    ) {
        let call = call!(SYS_lseek, 0, offset, whence);
        let found = self.run_on(req, fh, call, |op, handle| op.seek(handle, offset, whence));
        answer!(reply, found, found => reply.offset(found));
    }

    fn fsync(&self, req: &Request, _: INodeNo, fh: FileHandle, data_only: bool, reply: ReplyEmpty) {
        let done = if data_only {
            self.run_on(req, fh, call!(SYS_fdatasync), |_, open| {
                Ok(sys::fdatasync(&open.backing)?)
            })
        } else {
            self.run_on(req, fh, call!(SYS_fsync), |_, open| {
                Ok(sys::fsync(&open.backing)?)
            })
        };
        send_done(reply, done);
    }

    fn fsyncdir(
        &self,
        req: &Request,
        ino: INodeNo,
        fh: FileHandle,
        data_only: bool,
        reply: ReplyEmpty,
    ) {
        self.fsync(req, ino, fh, data_only, reply);
    }

    fn release(
        &self,
        _: &Request,
        _: INodeNo,
        fh: FileHandle,
        _: fuser::OpenFlags,
        _: Option<LockOwner>,
        _flush: bool,
        reply: ReplyEmpty,
    ) {
        self.server().release(fh);
        reply.ok();
    }

    fn releasedir(
        &self,
        _: &Request,
        _: INodeNo,
        fh: FileHandle,
        _: fuser::OpenFlags,
        reply: ReplyEmpty,
    ) {
        self.server().release(fh);
        reply.ok();
    }

    fn statfs(&self, req: &Request, _: INodeNo, reply: ReplyStatfs) {
        let usage = self.run(req, call!(SYS_statfs), |op| {
            Ok(sys::fstatvfs(&op.server.tree.source.root)?)
        });
        send_usage(reply, usage);
    }

    fn getxattr(&self, req: &Request, ino: INodeNo, name: &OsStr, room: u32, reply: ReplyXattr) {
        let call = call!(SYS_getxattr, 0, 0, 0, room);
        let value = self.run(req, call, |op| op.getxattr(ino, name.as_bytes()));
        send_xattr(reply, room, value);
    }

    fn listxattr(&self, req: &Request, ino: INodeNo, room: u32, reply: ReplyXattr) {
        let value = self.run(req, call!(SYS_listxattr, 0, 0, room), |op| {
            op.listxattr(ino)
        });
        send_xattr(reply, room, value);
    }

    fn setxattr(
        &self,
        req: &Request,
        ino: INodeNo,
        name: &OsStr,
        value: &[u8],
        flags: i32,
        _position: u32,
        reply: ReplyEmpty,
    ) {
        let call = call!(SYS_setxattr, 0, 0, 0, value.len());
        let flags = XattrFlags::from_bits_retain(flags.cast_unsigned());
        let done = self.run(req, call, |op| {
            op.setxattr(ino, name.as_bytes(), value, flags)
        });
        send_done(reply, done);
    }

    fn removexattr(&self, req: &Request, ino: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let done = self.run(req, call!(SYS_removexattr), |op| {
            op.removexattr(ino, name.as_bytes())
        });
        send_done(reply, done);
    }
}
