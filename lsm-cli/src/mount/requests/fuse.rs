//! The FUSE protocol: which operation each request is, and which call it is audited as.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;
use std::time::SystemTime;

use fuser::{
    AccessFlags, BsdFileFlags, FileHandle, Filesystem, FopenFlags, INodeNo, InitFlags, IoctlFlags,
    KernelConfig, LockOwner, Owner, RenameFlags, ReplyAttr, ReplyCreate, ReplyData, ReplyDirectory,
    ReplyEmpty, ReplyEntry, ReplyIoctl, ReplyLseek, ReplyOpen, ReplyStatfs, ReplyWrite, ReplyXattr,
    Request, TimeOrNow, WriteFlags,
};
use lsm_modules::{
    Access, Dev, FileType, Gid, Iattr, Mode, OpenFlags, Pid, Security, SetTime, Uid,
};
use rustix::fs::{self as sys, AtFlags, FallocateFlags, XattrFlags};

use super::ops::create::NewMode;
use super::replies::{Reply, UNCACHED};
use super::request::{self, Op};
use crate::mount::caller::Caller;
use crate::mount::caller::calls::{ANY, Call, Part, call};
use crate::mount::disk::source::shorten_proc_paths;
use crate::mount::inodes::handles::Handle;
use crate::mount::inodes::nodes::Name;
use crate::mount::session::server::Server;
use crate::mount::shares::turns::Lane;

pub struct Fuse {
    pub server: &'static Server,
    /// Closed when the mount goes or a request panics, to wake whoever waits for signals.
    pub signals: signal_hook::iterator::Handle,
}

impl Fuse {
    fn take_turn(&self, lane: Lane, data: &[u8], job: impl FnOnce(&[u8]) + Send + 'static) {
        shorten_proc_paths();
        let serve = AssertUnwindSafe(|| self.server.turns.serve(lane, data, job));
        if let Err(panic) = catch_unwind(serve) {
            self.signals.close();
            resume_unwind(panic);
        }
    }

    fn run<R: Reply>(
        &self,
        req: &Request,
        call: Call,
        reply: R,
        body: impl FnOnce(&mut Op) -> io::Result<R::Value> + Send + 'static,
    ) {
        let (server, caller) = (self.server, caller(req));
        self.take_turn(Lane::Names(caller.uid), &[], move |_| {
            request::run(server, caller, call, body, |result| reply.send(result));
        });
    }

    fn run_on<R: Reply>(
        &self,
        req: &Request,
        fh: FileHandle,
        call: Call,
        reply: R,
        body: impl FnOnce(&mut Op, &Handle) -> io::Result<R::Value> + Send + 'static,
    ) {
        let (server, caller) = (self.server, caller(req));
        self.take_turn(Lane::OpenFiles(caller.uid), &[], move |_| {
            reply.send(server.handles.get(fh).and_then(|handle| {
                request::run_on(server, &handle, Some(caller), call, |op| body(op, &handle))
            }));
        });
    }

    /// The kernel closes a file later and on its own, so the hook gets the task that opened it.
    fn close(&self, fh: FileHandle, reply: ReplyEmpty) {
        let server = self.server;
        let handle = server.handles.remove(fh);
        // Nobody waits for this reply, but until then it counts against the limit set in `init`.
        reply.ok();
        let Some(handle) = handle else { return };
        self.take_turn(Lane::OpenFiles(handle.opener.cred.fsuid), &[], move |_| {
            let claim = server.tree.claims.take(Vec::new());
            handle.show(&server.tree, |file| {
                Security::file_release(&handle.opener, file)
            });
            drop(claim);
            let orphan = server.tree.nodes().closed(handle.number);
            drop(orphan);
        });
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
        // All users share this limit on reading ahead and writing back. At the default of 16, those
        // that wait for one user's turn would stop everyone's page faults.
        let _ = config.set_max_background(u16::MAX);
        let _ = config.add_capabilities(InitFlags::FUSE_PARALLEL_DIROPS);
        // Before Linux 6.6 shared mappings fail instead.
        let _ = config.add_capabilities(InitFlags::FUSE_DIRECT_IO_ALLOW_MMAP);
        Ok(())
    }

    fn destroy(&self) {
        self.signals.close();
    }

    fn lookup(&self, req: &Request, parent: INodeNo, entry: &OsStr, reply: ReplyEntry) {
        let name = name(parent, entry);
        self.run(req, Call::lookup(), reply, |op| op.lookup(name));
    }

    fn forget(&self, _: &Request, ino: INodeNo, lookups: u64) {
        let orphan = self.server.tree.nodes().forget(ino, lookups);
        if let Some(orphan) = orphan {
            // The rest of a batch of these may be waiting for this thread, so it must not rest.
            self.server.turns.run(Lane::Freeing, &[], |_| drop(orphan));
        }
    }

    fn getattr(&self, req: &Request, ino: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        self.run(req, call!(SYS_newfstatat), reply, move |op| op.getattr(ino));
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
        self.run(req, Call::setattr(&attr), reply, move |op| {
            op.setattr(ino, attr, fh)
        });
    }

    fn access(&self, req: &Request, ino: INodeNo, mask: AccessFlags, reply: ReplyEmpty) {
        let mask = Access::from_bits(mask.bits().cast_unsigned());
        let call = call!(SYS_faccessat, ANY, ANY, mask.bits());
        self.run(req, call, reply, move |op| op.access(ino, mask));
    }

    fn readlink(&self, req: &Request, ino: INodeNo, reply: ReplyData) {
        self.run(req, call!(SYS_readlinkat), reply, move |op| {
            op.readlink(ino)
        });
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
        let call = call!(SYS_mknodat, ANY, ANY, mode, rdev);
        let mode = NewMode {
            mode: Mode(mode),
            umask,
        };
        let name = name(parent, entry);
        self.run(req, call, reply, move |op| {
            op.mknod(&name, mode, Dev(rdev.into()))
        });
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
        let call = call!(SYS_mkdirat, ANY, ANY, mode);
        let mode = NewMode {
            mode: Mode::new(FileType::Directory, mode),
            umask,
        };
        let name = name(parent, entry);
        self.run(req, call, reply, move |op| op.mkdir(&name, mode));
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
        let (name, target) = (name(parent, entry), target.as_os_str().as_bytes().to_vec());
        self.run(req, call!(SYS_symlinkat), reply, move |op| {
            op.symlink(&name, &target)
        });
    }

    fn link(&self, req: &Request, ino: INodeNo, parent: INodeNo, entry: &OsStr, reply: ReplyEntry) {
        let name = name(parent, entry);
        self.run(req, call!(SYS_linkat), reply, move |op| op.link(ino, name));
    }

    fn unlink(&self, req: &Request, parent: INodeNo, entry: &OsStr, reply: ReplyEmpty) {
        let call = call!(SYS_unlinkat, ANY, ANY, 0);
        let name = name(parent, entry);
        self.run(req, call, reply, move |op| {
            op.remove(&name, AtFlags::empty())
        });
    }

    fn rmdir(&self, req: &Request, parent: INodeNo, entry: &OsStr, reply: ReplyEmpty) {
        let call = call!(SYS_unlinkat, ANY, ANY, libc::AT_REMOVEDIR);
        let name = name(parent, entry);
        self.run(req, call, reply, move |op| {
            op.remove(&name, AtFlags::REMOVEDIR)
        });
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
        self.run(req, Call::rename(flags), reply, move |op| {
            op.rename(from, to, flags)
        });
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
        self.run(req, Call::open(flags, None), reply, move |op| {
            Ok((op.open(ino, flags)?, UNCACHED))
        });
    }

    fn opendir(&self, req: &Request, ino: INodeNo, flags: fuser::OpenFlags, reply: ReplyOpen) {
        let flags = open_flags(flags.0);
        self.run(req, Call::open(flags, None), reply, move |op| {
            Ok((op.open(ino, flags)?, FopenFlags::empty()))
        });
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
        let (name, call) = (
            name(parent, entry),
            Call::open(flags, Some(mode.permissions())),
        );
        self.run(req, call, reply, move |op| {
            op.create(&name, NewMode { mode, umask }, flags)
        });
    }

    fn tmpfile(
        &self,
        req: &Request,
        parent: INodeNo,
        mode: u32,
        umask: u32,
        flags: i32,
        _kill_suid_gid: bool,
        _: Owner,
        reply: ReplyCreate,
    ) {
        let (mode, flags) = (Mode::new(FileType::Regular, mode), open_flags(flags));
        let call = Call::open(flags, Some(mode.permissions()));
        self.run(req, call, reply, move |op| {
            op.create_nameless(parent, NewMode { mode, umask }, flags)
        });
    }

    fn read(
        &self,
        req: &Request,
        _: INodeNo,
        fh: FileHandle,
        offset: u64,
        size: u32,
        _: fuser::OpenFlags,
        owner: Option<LockOwner>,
        reply: ReplyData,
    ) {
        let part = owner.map_or(Part::Background, |_| Part::Whole);
        let call = call!(SYS_read, ANY, ANY, size).with_part(part);
        self.run_on(req, fh, call, reply, move |op, handle| match owner {
            Some(_) => op.read(handle, offset, size),
            None => op.fetch_pages(handle, offset, size),
        });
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
        if caller.is_none() {
            self.server.mappings.note_sent(data.len());
        }
        let call = call!(SYS_write, ANY, ANY, data.len());
        let (server, handle) = match self.server.handles.get(fh) {
            Ok(handle) => (self.server, handle),
            Err(error) => return reply.send(Err(error)),
        };
        let uid = caller.map_or(handle.opener.cred.fsuid, |caller| caller.uid);
        self.take_turn(Lane::OpenFiles(uid), data, move |data| {
            reply.send(request::run_on(
                server,
                &handle,
                caller,
                call,
                |op| match caller {
                    Some(_) => op.write(&handle, (!appends).then_some(offset), data),
                    None => op.write_back(&handle, offset, data),
                },
            ));
        });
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
        let call = call!(SYS_fallocate, ANY, mode, offset, len);
        let mode = FallocateFlags::from_bits_retain(mode.cast_unsigned());
        self.run_on(req, fh, call, reply, move |op, handle| {
            op.fallocate(handle, mode, offset, len)
        });
    }

    fn ioctl(
        &self,
        req: &Request,
        _: INodeNo,
        fh: FileHandle,
        _: IoctlFlags,
        command: u32,
        _: &[u8],
        _room: u32,
        reply: ReplyIoctl,
    ) {
        let call = call!(SYS_ioctl, ANY, command);
        self.run_on(req, fh, call, reply, move |op, handle| {
            op.ioctl(handle, command)
        });
    }

    fn readdir(
        &self,
        req: &Request,
        _: INodeNo,
        fh: FileHandle,
        offset: u64,
        mut reply: ReplyDirectory,
    ) {
        let (server, caller, call) = (self.server, caller(req), call!(SYS_getdents64));
        self.take_turn(Lane::Names(caller.uid), &[], move |_| {
            let listed = server.handles.get(fh).and_then(|handle| {
                request::run_on(server, &handle, Some(caller), call, |op| {
                    op.readdir(&handle, offset, &mut reply)
                })
            });
            match listed {
                Ok(()) => reply.ok(),
                Err(error) => reply.error(error.into()),
            }
        });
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
        let call = call!(SYS_lseek, ANY, offset, whence);
        self.run_on(req, fh, call, reply, move |op, handle| {
            op.seek(handle, offset, whence)
        });
    }

    fn fsync(&self, req: &Request, _: INodeNo, fh: FileHandle, data_only: bool, reply: ReplyEmpty) {
        if data_only {
            self.run_on(req, fh, call!(SYS_fdatasync), reply, |_, open| {
                Ok(sys::fdatasync(&open.backing)?)
            });
        } else {
            self.run_on(req, fh, call!(SYS_fsync), reply, |_, open| {
                Ok(sys::fsync(&open.backing)?)
            });
        }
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
        self.close(fh, reply);
    }

    fn releasedir(
        &self,
        _: &Request,
        _: INodeNo,
        fh: FileHandle,
        _: fuser::OpenFlags,
        reply: ReplyEmpty,
    ) {
        self.close(fh, reply);
    }

    fn statfs(&self, req: &Request, ino: INodeNo, reply: ReplyStatfs) {
        self.run(req, call!(SYS_statfs), reply, move |op| op.statfs(ino));
    }

    fn getxattr(&self, req: &Request, ino: INodeNo, name: &OsStr, room: u32, reply: ReplyXattr) {
        let call = call!(SYS_getxattr, ANY, ANY, ANY, room);
        let name = name.as_bytes().to_vec();
        self.run(req, call, reply, move |op| {
            Ok((op.getxattr(ino, &name)?, room))
        });
    }

    fn listxattr(&self, req: &Request, ino: INodeNo, room: u32, reply: ReplyXattr) {
        let call = call!(SYS_listxattr, ANY, ANY, room);
        self.run(req, call, reply, move |op| Ok((op.listxattr(ino)?, room)));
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
        let flags = XattrFlags::from_bits_retain(flags.cast_unsigned());
        let call = call!(SYS_setxattr, ANY, ANY, ANY, value.len()).with_flags(flags.bits());
        let (name, value) = (name.as_bytes().to_vec(), value.to_vec());
        self.run(req, call, reply, move |op| {
            op.setxattr(ino, &name, &value, flags)
        });
    }

    fn removexattr(&self, req: &Request, ino: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let name = name.as_bytes().to_vec();
        self.run(req, call!(SYS_removexattr), reply, move |op| {
            op.removexattr(ino, &name)
        });
    }
}
