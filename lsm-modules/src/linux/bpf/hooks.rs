//! The module: each standard hook runs the Linux hooks of that point, in Linux's order.

use std::sync::Arc;

use lsm_core::module;

use super::argument::{Above, Attributes, CallFlags, Child, Execing, Named, NewSocket, Null};
use super::argument::{Early, Newborn};
use super::argument::{Granted, Opening, Received, Sent, Shared, Through, Unknown};
use super::encoding::{self, NO_ID, int_size};
use super::signature::{self as linux, Block};
use super::subject::Exec;
use crate::bpf::loaded::attach::Attachments;
use crate::bpf::schema::Args;
use crate::{
    Access, Binprm, Cap, Change, Dentry, Dev, Errno, File, FileType, Hooks, Iattr, Inode, MapFlags,
    Mode, Prot, Signal, SockAddr, Socket, Syscall, Task, XattrName,
};

/// The module that runs attached programs. A hook with none is switched off.
///
/// Attach with [`Object::attach`](crate::bpf::Object::attach).
pub struct Bpf {
    /// For the schema that is made from `HOOKS`.
    pub(super) attachments: Attachments,
    /// Whether the host calls `path_change`.
    pub(super) gets_path_change: bool,
}

type Verdict = Result<(), Errno>;

impl Bpf {
    #[inline(always)]
    #[allow(unsafe_code)]
    fn run<B: Block>(&self, block: B) -> Verdict {
        // SAFETY: `Block` promises that this is the hook's block.
        unsafe { self.attachments.call(B::HOOK, Args::new(&block)) }
    }

    /// For a hook whose switch may be on for another's sake.
    #[inline(always)]
    fn run_any<B: Block>(&self, block: B) -> Verdict {
        match self.attachments.in_use(B::HOOK) {
            true => self.run(block),
            false => Ok(()),
        }
    }

    /// Programs never answer a query, so the module that can is always asked.
    #[inline(always)]
    fn observe<B: Block, T>(&self, block: B) -> Option<T> {
        let _ = self.run(block);
        None
    }

    /// Stands in for `path_change`, on a host that does not call it.
    #[inline(always)]
    fn run_late_path_hooks(&self, task: &Task, change: Change<'_>) -> Verdict {
        match self.gets_path_change {
            true => Ok(()),
            false => self.run_path_hooks(task, change),
        }
    }

    #[inline(always)]
    fn run_path_hooks(&self, task: &Task, change: Change<'_>) -> Verdict {
        match change {
            Change::Mknod {
                dir,
                path,
                mode,
                dev,
            } => {
                let (new, dev) = (Child::new(dir, path, None), encoding::user_dev(dev).into());
                let mode = Mode::new(mode.file_type(), mode.0).0.into();
                self.run_any(linux::path_mknod::new(task, Above(new), new, mode, dev))
            }
            Change::Mkdir { dir, path, mode } => {
                let (new, mode) = (Child::new(dir, path, None), mode.permissions().into());
                self.run_any(linux::path_mkdir::new(task, Above(new), new, mode))
            }
            Change::Symlink { dir, path, target } => {
                let new = Child::new(dir, path, None);
                self.run_any(linux::path_symlink::new(task, Above(new), new, target))
            }
            Change::Link { ref old, dir, path } => {
                let new = Child::new(dir, path, None);
                self.run_any(linux::path_link::new(task, old.into(), Above(new), new))
            }
            Change::Unlink { dir, old } => {
                let old = Child::of(dir, &old);
                self.run_any(linux::path_unlink::new(task, Above(old), old))
            }
            Change::Rmdir { dir, old } => {
                let old = Child::of(dir, &old);
                self.run_any(linux::path_rmdir::new(task, Above(old), old))
            }
            Change::Rename {
                old_dir,
                old,
                new_dir,
                new_path,
                replaced,
            } => {
                let old = Child::of(old_dir, &old);
                let new = Child::new(new_dir, new_path, replaced);
                let (from, to, flags) = (Above(old), Shared(Above(new)), CallFlags(task));
                self.run_any(linux::path_rename::new(task, from, old, to, new, flags))
            }
            Change::Setattr { dentry, attr } => self.run_path_setattr(task, (&dentry).into(), attr),
        }
    }

    #[inline(always)]
    fn run_path_setattr(&self, task: &Task, name: Named<'_>, attr: &Iattr) -> Verdict {
        match (attr.size, attr.through_file) {
            (None, _) => {}
            (_, true) => self.run_any(linux::file_truncate::new(task, Through(name)))?,
            (_, false) => self.run_any(linux::path_truncate::new(task, name))?,
        }
        if attr.changes_owner() {
            let uid = attr.uid.map_or(NO_ID, |id| id.0).into();
            let gid = attr.gid.map_or(NO_ID, |id| id.0).into();
            self.run_any(linux::path_chown::new(task, name, uid, gid))?;
        }
        attr.mode.map_or(Ok(()), |mode| {
            let mode = mode.permissions().into();
            self.run_any(linux::path_chmod::new(task, name, mode))
        })
    }
}

/// Every check is audited, and every socket is a task's.
const NO_OPTIONS: u64 = 0;
const NOT_KERNEL: u64 = 0;

// A hook is little more than a call to compiled code, so a frame of its own would be a tenth of it.
#[module(name = "bpf", per_set)]
impl Hooks for Bpf {
    #[inline(always)]
    fn capable(&self, task: &Task, cap: Cap) -> Verdict {
        let cap = cap.get().into();
        self.run(linux::capable::new(task, task, Unknown, cap, NO_OPTIONS))
    }

    #[inline(always)]
    fn d_instantiate(&self, dentry: &Dentry<'_>, _stored: Option<&[u8]>) -> Verdict {
        self.run(linux::d_instantiate::new(
            Unknown,
            dentry.into(),
            dentry.inode,
        ))
    }

    #[inline(always)]
    fn inode_init_security(
        &self,
        task: &Task,
        dir: Option<&Inode>,
        dentry: &Dentry<'_>,
    ) -> Verdict {
        let (inode, name) = (dentry.inode, dentry.into());
        self.run(linux::inode_init_security::new(
            task, inode, dir, name, Unknown, Unknown,
        ))
    }

    #[inline(always)]
    fn inode_getsecctx(&self, inode: &Inode) -> Option<Arc<str>> {
        self.observe(linux::inode_getsecctx::new(
            Unknown, inode, Unknown, Unknown,
        ))
    }

    #[inline(always)]
    fn inode_permission(&self, task: &Task, dentry: &Dentry<'_>, mask: Access) -> Verdict {
        let mask = encoding::permission_mask(mask, dentry.inode).into();
        self.run(linux::inode_permission::new(task, dentry.inode, mask))
    }

    #[inline(always)]
    fn path_change(&self, task: &Task, change: &Change<'_>) -> Verdict {
        match self.gets_path_change {
            true => self.run_path_hooks(task, *change),
            false => Ok(()),
        }
    }

    #[inline(always)]
    fn inode_create(&self, task: &Task, dir: &Inode, path: &[u8], mode: Mode) -> Verdict {
        let (mode, dev) = (Mode::new(FileType::Regular, mode.0), Dev(0));
        self.run_late_path_hooks(
            task,
            Change::Mknod {
                dir,
                path,
                mode,
                dev,
            },
        )?;
        let new = Child::new(dir, path, None);
        self.run_any(linux::inode_create::new(task, dir, new, mode.0.into()))
    }

    #[inline(always)]
    fn inode_mkdir(&self, task: &Task, dir: &Inode, path: &[u8], mode: Mode) -> Verdict {
        self.run_late_path_hooks(task, Change::Mkdir { dir, path, mode })?;
        let (new, mode) = (Child::new(dir, path, None), encoding::directory_mode(mode));
        self.run_any(linux::inode_mkdir::new(task, dir, new, mode.into()))
    }

    #[inline(always)]
    fn inode_mknod(&self, task: &Task, dir: &Inode, path: &[u8], mode: Mode, dev: Dev) -> Verdict {
        self.run_late_path_hooks(
            task,
            Change::Mknod {
                dir,
                path,
                mode,
                dev,
            },
        )?;
        let (new, dev) = (
            Child::new(dir, path, None),
            encoding::kernel_dev(dev).into(),
        );
        self.run_any(linux::inode_mknod::new(task, dir, new, mode.0.into(), dev))
    }

    #[inline(always)]
    fn inode_symlink(&self, task: &Task, dir: &Inode, path: &[u8], target: &[u8]) -> Verdict {
        self.run_late_path_hooks(task, Change::Symlink { dir, path, target })?;
        let new = Child::new(dir, path, None);
        self.run_any(linux::inode_symlink::new(task, dir, new, target))
    }

    #[inline(always)]
    fn inode_link(&self, task: &Task, old: &Dentry<'_>, dir: &Inode, path: &[u8]) -> Verdict {
        self.run_late_path_hooks(
            task,
            Change::Link {
                old: *old,
                dir,
                path,
            },
        )?;
        let new = Child::new(dir, path, None);
        self.run_any(linux::inode_link::new(task, old.into(), dir, new))
    }

    #[inline(always)]
    fn inode_unlink(&self, task: &Task, dir: &Inode, dentry: &Dentry<'_>) -> Verdict {
        self.run_late_path_hooks(task, Change::Unlink { dir, old: *dentry })?;
        self.run_any(linux::inode_unlink::new(task, dir, Child::of(dir, dentry)))
    }

    #[inline(always)]
    fn inode_rmdir(&self, task: &Task, dir: &Inode, dentry: &Dentry<'_>) -> Verdict {
        self.run_late_path_hooks(task, Change::Rmdir { dir, old: *dentry })?;
        self.run_any(linux::inode_rmdir::new(task, dir, Child::of(dir, dentry)))
    }

    #[inline(always)]
    fn inode_rename(
        &self,
        task: &Task,
        old_dir: &Inode,
        old: &Dentry<'_>,
        new_dir: &Inode,
        new_path: &[u8],
        replaced: Option<&Inode>,
    ) -> Verdict {
        let change = Change::Rename {
            old_dir,
            old: *old,
            new_dir,
            new_path,
            replaced,
        };
        self.run_late_path_hooks(task, change)?;
        let (old, to) = (Child::of(old_dir, old), Shared(new_dir));
        let new = Child::new(new_dir, new_path, replaced);
        self.run_any(linux::inode_rename::new(task, old_dir, old, to, new))
    }

    #[inline(always)]
    fn inode_readlink(&self, task: &Task, dentry: &Dentry<'_>) -> Verdict {
        self.run(linux::inode_readlink::new(task, dentry.into()))
    }

    #[inline(always)]
    fn inode_getattr(&self, task: &Task, dentry: &Dentry<'_>) -> Verdict {
        self.run(linux::inode_getattr::new(task, dentry.into()))
    }

    #[inline(always)]
    fn inode_setattr(&self, task: &Task, dentry: &Dentry<'_>, attr: &Iattr) -> Verdict {
        self.run_late_path_hooks(
            task,
            Change::Setattr {
                dentry: *dentry,
                attr,
            },
        )?;
        let attr = Attributes(attr, dentry.inode);
        self.run_any(linux::inode_setattr::new(
            task,
            Unknown,
            dentry.into(),
            attr,
        ))
    }

    #[inline(always)]
    fn ismaclabel(&self, name: &[u8]) -> Option<()> {
        self.observe(linux::ismaclabel::new(Unknown, name))
    }

    #[inline(always)]
    fn inode_getxattr(&self, task: &Task, dentry: &Dentry<'_>, name: &XattrName<'_>) -> Verdict {
        let (dentry, is_acl, name) = (dentry.into(), name.is_acl(), name.as_bytes());
        match is_acl {
            true => self.run_any(linux::inode_get_acl::new(task, Unknown, dentry, name)),
            false => self.run_any(linux::inode_getxattr::new(task, dentry, name)),
        }
    }

    #[inline(always)]
    fn inode_listxattr(&self, task: &Task, dentry: &Dentry<'_>) -> Verdict {
        self.run(linux::inode_listxattr::new(task, dentry.into()))
    }

    #[inline(always)]
    fn inode_setxattr(
        &self,
        task: &Task,
        dentry: &Dentry<'_>,
        name: &XattrName<'_>,
        value: &[u8],
    ) -> Verdict {
        let (dentry, is_acl, name) = (dentry.into(), name.is_acl(), name.as_bytes());
        let (size, flags) = (value.len() as u64, CallFlags(task));
        match is_acl {
            true => self.run_any(linux::inode_set_acl::new(
                task, Unknown, dentry, name, Unknown,
            )),
            false => self.run_any(linux::inode_setxattr::new(
                task, Unknown, dentry, name, value, size, flags,
            )),
        }
    }

    #[inline(always)]
    fn inode_post_setxattr(
        &self,
        task: &Task,
        dentry: &Dentry<'_>,
        name: &XattrName<'_>,
        value: &[u8],
    ) {
        let (dentry, is_acl, name) = (dentry.into(), name.is_acl(), name.as_bytes());
        let (size, flags) = (value.len() as u64, CallFlags(task));
        let _ = match is_acl {
            true => self.run_any(linux::inode_post_set_acl::new(task, dentry, name, Unknown)),
            false => self.run_any(linux::inode_post_setxattr::new(
                task, dentry, name, value, size, flags,
            )),
        };
    }

    #[inline(always)]
    fn inode_removexattr(&self, task: &Task, dentry: &Dentry<'_>, name: &XattrName<'_>) -> Verdict {
        let (dentry, is_acl, name) = (dentry.into(), name.is_acl(), name.as_bytes());
        match is_acl {
            true => self.run_any(linux::inode_remove_acl::new(task, Unknown, dentry, name)),
            false => self.run_any(linux::inode_removexattr::new(task, Unknown, dentry, name)),
        }
    }

    #[inline(always)]
    fn sb_statfs(&self, task: &Task, dentry: &Dentry<'_>) -> Verdict {
        self.run(linux::sb_statfs::new(task, dentry.into()))
    }

    #[inline(always)]
    fn file_open(&self, task: &Task, file: &File) -> Verdict {
        self.run(linux::file_open::new(task, Opening(file.into())))
    }

    #[inline(always)]
    fn file_permission(&self, task: &Task, file: &File, mask: Access) -> Verdict {
        self.run(linux::file_permission::new(
            task,
            file.into(),
            mask.bits().into(),
        ))
    }

    #[inline(always)]
    fn file_release(&self, task: &Task, file: &File) {
        let _ = self.run(linux::file_release::new(task, file.into()));
    }

    #[inline(always)]
    fn mmap_file(&self, task: &Task, file: Option<&File>, prot: Prot, flags: MapFlags) -> Verdict {
        let [asked, flags] = [prot.bits(), flags.bits()].map(u64::from);
        self.run(linux::mmap_file::new(
            task,
            file.into(),
            asked,
            Granted(task, prot),
            flags,
        ))
    }

    #[inline(always)]
    fn task_alloc(&self, task: &Task, child: &Task) -> Verdict {
        self.run(linux::task_alloc::new(
            task,
            Newborn(child),
            CallFlags(task),
        ))
    }

    #[inline(always)]
    fn task_kill(&self, task: &Task, target: &Task, signal: Signal) -> Verdict {
        let (target, signal) = (Shared(target), signal.0.into());
        self.run(linux::task_kill::new(task, target, Unknown, signal, Null))
    }

    #[inline(always)]
    fn task_getsecctx(&self, task: &Task) -> Option<Arc<str>> {
        self.observe(linux::task_getsecctx::new(Unknown, task))
    }

    #[inline(always)]
    fn bprm_creds_for_exec(&self, task: &Task, bprm: &mut Binprm) -> Verdict {
        let stage = 0;
        self.run(linux::bprm_creds_for_exec::new(
            task,
            Early(Exec { task, bprm, stage }),
        ))
    }

    #[inline(always)]
    fn bprm_check_security(&self, task: &Task, bprm: &Binprm) -> Verdict {
        // Linux checks a script, and then each interpreter.
        for stage in 0..=bprm.interpreters.len() {
            self.run_any(linux::bprm_check_security::new(
                task,
                Early(Exec { task, bprm, stage }),
            ))?;
        }
        let (exec, program) = (Exec::last(task, bprm), bprm.program().into());
        self.run_any(linux::bprm_creds_from_file::new(task, exec, program))
    }

    #[inline(always)]
    fn bprm_committing_creds(&self, task: &Task, bprm: &Binprm) {
        let exec = Exec::last(task, bprm);
        let [before, after] = [false, true].map(|committed| Execing {
            task,
            bprm,
            committed,
        });
        let _ = self.run_any(linux::bprm_committing_creds::new(before, exec));
        let _ = self.run_any(linux::bprm_committed_creds::new(after, exec));
    }

    #[inline(always)]
    fn socket_create(&self, task: &Task, socket: &Socket) -> Verdict {
        let family = socket.linux_family().0.into();
        let (kind, protocol) = (socket.kind.get().into(), socket.protocol.0.into());
        self.run_any(linux::socket_create::new(
            task, family, kind, protocol, NOT_KERNEL,
        ))?;
        let new = NewSocket(socket);
        self.run_any(linux::socket_post_create::new(
            task, new, family, kind, protocol, NOT_KERNEL,
        ))
    }

    #[inline(always)]
    fn socket_bind(&self, task: &Task, socket: &Socket, address: &SockAddr) -> Verdict {
        let len = address.as_bytes().len() as u64;
        self.run(linux::socket_bind::new(task, socket, address, len))
    }

    #[inline(always)]
    fn socket_connect(&self, task: &Task, socket: &Socket, address: &SockAddr) -> Verdict {
        let len = address.as_bytes().len() as u64;
        self.run(linux::socket_connect::new(task, socket, address, len))
    }

    #[inline(always)]
    fn socket_sendmsg(
        &self,
        task: &Task,
        socket: &Socket,
        address: Option<&SockAddr>,
        size: usize,
    ) -> Verdict {
        self.run(linux::socket_sendmsg::new(
            task,
            socket,
            Sent(address),
            int_size(size),
        ))
    }

    #[inline(always)]
    fn socket_recvmsg(&self, task: &Task, socket: &Socket, size: usize) -> Verdict {
        let (size, flags) = (int_size(size), CallFlags(task));
        self.run(linux::socket_recvmsg::new(
            task, socket, Received, size, flags,
        ))
    }

    #[inline(always)]
    fn syscall_exit(&self, task: &Task, call: &Syscall<'_>) {
        let (number, result) = (call.number.into(), call.exit().cast_unsigned());
        let _ = self.run(linux::syscall_exit::new(task, number, result));
    }
}
