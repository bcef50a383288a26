//! Which check each hook makes.
//!
//! A site may hold a copy of its hook's method. So a frequent hook has only its cached check in
//! line, and any other is one call.

use super::Selinux;
use super::classes::{dir, inode, socket};
use super::inodes::LABEL_XATTR;
use crate::{
    Access, Binprm, Cap, Dentry, Dev, Errno, File, FileType, Hooks, Iattr, Inode, LabelOrder,
    LabelPart, MapFlags, Mode, Prot, Signal, SockAddr, Socket, Task, XattrName,
};
use lsm_core::module;
use std::sync::Arc;

#[module(name = "selinux", exclusive)]
impl Hooks for Selinux {
    fn capable(&self, task: &Task, cap: Cap) -> Result<(), Errno> {
        self.check_capability(task, cap)
    }

    fn d_instantiate(&self, dentry: &Dentry<'_>, stored: Option<&[u8]>) -> Result<(), Errno> {
        match stored {
            Some(value) => self.restore_label(dentry.inode, value),
            None => self.label_by_path(dentry),
        }
    }

    fn inode_init_security(
        &self,
        task: &Task,
        dir: Option<&Inode>,
        dentry: &Dentry<'_>,
    ) -> Result<(), Errno> {
        self.label_new(task, dir, dentry)
    }

    fn inode_getsecctx(&self, inode: &Inode) -> Option<Arc<str>> {
        Some(self.server.text(self.inode(inode).ok()?))
    }

    fn inode_permission(
        &self,
        task: &Task,
        dentry: &Dentry<'_>,
        mask: Access,
    ) -> Result<(), Errno> {
        self.check_access(task, dentry, mask)
    }

    fn inode_create(&self, task: &Task, dir: &Inode, path: &[u8], _: Mode) -> Result<(), Errno> {
        self.check_create(task, dir, path, FileType::Regular)
    }

    fn inode_mkdir(&self, task: &Task, dir: &Inode, path: &[u8], _: Mode) -> Result<(), Errno> {
        self.check_create(task, dir, path, FileType::Directory)
    }

    fn inode_mknod(
        &self,
        task: &Task,
        dir: &Inode,
        path: &[u8],
        mode: Mode,
        _: Dev,
    ) -> Result<(), Errno> {
        self.check_create(task, dir, path, mode.file_type())
    }

    fn inode_symlink(&self, task: &Task, dir: &Inode, path: &[u8], _: &[u8]) -> Result<(), Errno> {
        self.check_create(task, dir, path, FileType::Symlink)
    }

    #[inline(never)]
    fn inode_link(
        &self,
        task: &Task,
        old: &Dentry<'_>,
        dir: &Inode,
        path: &[u8],
    ) -> Result<(), Errno> {
        self.check_parent(task, dir, path, dir::ADD_NAME)?;
        self.check_inode(task, old, inode::LINK)
    }

    fn inode_unlink(&self, task: &Task, dir: &Inode, dentry: &Dentry<'_>) -> Result<(), Errno> {
        self.check_remove(task, dir, dentry)
    }

    fn inode_rmdir(&self, task: &Task, dir: &Inode, dentry: &Dentry<'_>) -> Result<(), Errno> {
        self.check_remove(task, dir, dentry)
    }

    fn inode_rename(
        &self,
        task: &Task,
        old_dir: &Inode,
        old: &Dentry<'_>,
        new_dir: &Inode,
        new_path: &[u8],
        replaced: Option<&Inode>,
    ) -> Result<(), Errno> {
        self.check_rename(task, (old_dir, old), (new_dir, new_path), replaced)
    }

    #[inline(never)]
    fn inode_readlink(&self, task: &Task, dentry: &Dentry<'_>) -> Result<(), Errno> {
        self.check_inode(task, dentry, inode::READ)
    }

    fn inode_getattr(&self, task: &Task, dentry: &Dentry<'_>) -> Result<(), Errno> {
        self.check_inode(task, dentry, inode::GETATTR)
    }

    fn inode_setattr(&self, task: &Task, dentry: &Dentry<'_>, attr: &Iattr) -> Result<(), Errno> {
        self.check_setattr(task, dentry, attr)
    }

    fn ismaclabel(&self, name: &[u8]) -> Option<()> {
        (name == LABEL_XATTR).then_some(())
    }

    #[inline(never)]
    fn inode_getxattr(
        &self,
        task: &Task,
        dentry: &Dentry<'_>,
        _: &XattrName<'_>,
    ) -> Result<(), Errno> {
        self.check_inode(task, dentry, inode::GETATTR)
    }

    #[inline(never)]
    fn inode_listxattr(&self, task: &Task, dentry: &Dentry<'_>) -> Result<(), Errno> {
        self.check_inode(task, dentry, inode::GETATTR)
    }

    #[inline(never)]
    fn inode_setxattr(
        &self,
        task: &Task,
        dentry: &Dentry<'_>,
        name: &XattrName<'_>,
        value: &[u8],
    ) -> Result<(), Errno> {
        match name.as_bytes() {
            LABEL_XATTR => self.check_relabel(task, dentry, value),
            _ => self.check_inode(task, dentry, inode::SETATTR),
        }
    }

    #[inline(never)]
    fn inode_post_setxattr(
        &self,
        _: &Task,
        dentry: &Dentry<'_>,
        name: &XattrName<'_>,
        value: &[u8],
    ) {
        if name.as_bytes() == LABEL_XATTR {
            // A failure leaves the inode denied to all, which is the only way to report it.
            let _ = self.restore_label(dentry.inode, value);
        }
    }

    #[inline(never)]
    fn inode_removexattr(
        &self,
        task: &Task,
        dentry: &Dentry<'_>,
        name: &XattrName<'_>,
    ) -> Result<(), Errno> {
        match name.as_bytes() {
            LABEL_XATTR => Err(Errno::EACCES),
            _ => self.check_inode(task, dentry, inode::SETATTR),
        }
    }

    fn sb_statfs(&self, task: &Task, dentry: &Dentry<'_>) -> Result<(), Errno> {
        self.check_statfs(task, dentry)
    }

    fn file_open(&self, task: &Task, file: &File) -> Result<(), Errno> {
        self.check_open(task, file)
    }

    fn file_permission(&self, task: &Task, file: &File, mask: Access) -> Result<(), Errno> {
        self.check_transfer(task, file, mask)
    }

    fn mmap_file(
        &self,
        task: &Task,
        file: Option<&File>,
        prot: Prot,
        flags: MapFlags,
    ) -> Result<(), Errno> {
        self.check_mmap(task, file, prot, flags)
    }

    fn task_alloc(&self, task: &Task, child: &Task) -> Result<(), Errno> {
        self.check_fork(task, child)
    }

    fn task_kill(&self, task: &Task, target: &Task, signal: Signal) -> Result<(), Errno> {
        self.check_signal(task, target, signal)
    }

    fn task_getsecctx(&self, task: &Task) -> Option<Arc<str>> {
        Some(self.server.text(self.task(task).ok()?))
    }

    fn audit_rule_match(&self, context: &str, part: LabelPart, name: &str) -> Option<LabelOrder> {
        Some(self.server.compare(context, part, name))
    }

    fn bprm_creds_for_exec(&self, task: &Task, bprm: &mut Binprm) -> Result<(), Errno> {
        self.check_exec(task, bprm)
    }

    fn bprm_check_security(&self, _: &Task, bprm: &Binprm) -> Result<(), Errno> {
        self.recheck_exec(bprm)
    }

    fn bprm_committing_creds(&self, task: &Task, bprm: &Binprm) {
        self.commit_exec(task, bprm);
    }

    fn socket_create(&self, task: &Task, socket: &Socket) -> Result<(), Errno> {
        self.check_socket_create(task, socket)
    }

    fn socket_bind(&self, task: &Task, socket: &Socket, address: &SockAddr) -> Result<(), Errno> {
        self.check_bind(task, socket, address)
    }

    fn socket_connect(
        &self,
        task: &Task,
        socket: &Socket,
        address: &SockAddr,
    ) -> Result<(), Errno> {
        self.check_connect(task, socket, address)
    }

    fn socket_sendmsg(
        &self,
        task: &Task,
        socket: &Socket,
        address: Option<&SockAddr>,
        _: usize,
    ) -> Result<(), Errno> {
        self.check_socket(task, socket, socket::WRITE)?;
        address.map_or(Ok(()), |address| self.check_send_to(task, socket, address))
    }

    fn socket_recvmsg(&self, task: &Task, socket: &Socket, _: usize) -> Result<(), Errno> {
        self.check_socket(task, socket, socket::READ)
    }
}
