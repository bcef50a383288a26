//! Linux's capabilities: the checks that go with the sets in [`Cred`].

use std::sync::Arc;

use lsm_core::module;

use crate::{
    Binprm, Cap, CapSet, Cred, Dentry, Dev, Errno, Family, FileCaps, FileType, Hooks, Inode, Mode,
    Signal, SockAddr, SockType, Socket, Task, Uid, XattrName,
};

const FIRST_UNPRIVILEGED_PORT: u16 = 1024;

/// The `capability` module. It has no state, and runs first wherever the list names it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capability;

#[module(name = "capability", first)]
impl Hooks for Capability {
    fn capable(&self, task: &Task, cap: Cap) -> Result<(), Errno> {
        require(task, cap)
    }

    fn inode_mknod(
        &self,
        task: &Task,
        _: &Inode,
        _: &[u8],
        mode: Mode,
        dev: Dev,
    ) -> Result<(), Errno> {
        match mode.file_type() {
            // Character device 0:0 is a whiteout, which anyone may make.
            FileType::CharDevice if dev == Dev(0) => Ok(()),
            FileType::CharDevice | FileType::BlockDevice => require(task, Cap::MKNOD),
            _ => Ok(()),
        }
    }

    fn inode_setxattr(
        &self,
        task: &Task,
        _: &Dentry<'_>,
        name: &XattrName<'_>,
        _: &[u8],
    ) -> Result<(), Errno> {
        may_change_xattr(task, name)
    }

    fn inode_removexattr(
        &self,
        task: &Task,
        _: &Dentry<'_>,
        name: &XattrName<'_>,
    ) -> Result<(), Errno> {
        may_change_xattr(task, name)
    }

    fn task_kill(&self, task: &Task, target: &Task, _: Signal) -> Result<(), Errno> {
        let owns = |uid| uid == target.cred.uid || uid == target.cred.suid;
        if target.described && (owns(task.cred.uid) || owns(task.cred.euid)) {
            return Ok(());
        }
        require(task, Cap::KILL)
    }

    fn bprm_creds_for_exec(&self, task: &Task, bprm: &mut Binprm) -> Result<(), Errno> {
        // A host may call again for a script's interpreter. What the script granted goes.
        if bprm.privileged_by.take().is_some() {
            bprm.cred.clone_from(&task.cred);
        }
        let (program, file_caps, nosuid) = match bprm.interpreters.last() {
            Some(last) => (&last.file.inode, last.file_caps, last.nosuid),
            None => (&bprm.file.inode, bprm.file_caps, bprm.nosuid),
        };
        let file_caps = file_caps.filter(|_| !nosuid);
        let sets_id = !nosuid && !task.no_new_privs && apply_set_id(program, &mut bprm.cred);
        if sets_id || file_caps.is_some() {
            bprm.privileged_by = Some(program.clone());
        }
        transform(task, bprm, file_caps)
    }

    fn bprm_check_security(&self, _: &Task, bprm: &Binprm) -> Result<(), Errno> {
        // If another program is to run by now, the privileges were a script's.
        match &bprm.privileged_by {
            Some(source) if !Arc::ptr_eq(source, &bprm.program().inode) => Err(Errno::EPERM),
            _ => Ok(()),
        }
    }

    fn socket_create(&self, task: &Task, socket: &Socket) -> Result<(), Errno> {
        const OLD_PACKET: SockType = SockType::new(10);
        match (socket.family, socket.kind) {
            (Family::PACKET, _)
            | (Family::INET, OLD_PACKET)
            | (Family::INET | Family::INET6, SockType::RAW) => require(task, Cap::NET_RAW),
            _ => Ok(()),
        }
    }

    fn socket_bind(&self, task: &Task, socket: &Socket, address: &SockAddr) -> Result<(), Errno> {
        // The socket's family counts, not the address's: IPv4 sockets also bind to `AF_UNSPEC`.
        if let (Family::INET | Family::INET6, &[_, _, high, low, ..]) =
            (socket.family, address.as_bytes())
            && (1..FIRST_UNPRIVILEGED_PORT).contains(&u16::from_be_bytes([high, low]))
        {
            return require(task, Cap::NET_BIND_SERVICE).or(Err(Errno::EACCES));
        }
        Ok(())
    }
}

#[inline]
fn require(task: &Task, cap: Cap) -> Result<(), Errno> {
    if task.cred.cap_effective.has(cap) {
        Ok(())
    } else {
        Err(Errno::EPERM)
    }
}

fn may_change_xattr(task: &Task, name: &XattrName<'_>) -> Result<(), Errno> {
    match name.as_bytes() {
        _ if name.is_label() => Ok(()),
        b"security.capability" => require(task, Cap::SETFCAP),
        name if name.starts_with(b"security.") || name.starts_with(b"trusted.") => {
            require(task, Cap::SYS_ADMIN)
        }
        _ => Ok(()),
    }
}

/// Returns whether the program has a set-id bit.
fn apply_set_id(program: &Inode, cred: &mut Cred) -> bool {
    // Without the group's execute bit, the set-group-id bit means something else.
    const SET_GID: u32 = libc::S_ISGID | libc::S_IXGRP;
    let stat = program.stat();
    let sets_user = stat.mode.0 & libc::S_ISUID != 0;
    let sets_group = stat.mode.0 & SET_GID == SET_GID;
    if sets_user {
        cred.euid = stat.uid;
    }
    if sets_group {
        cred.egid = stat.gid;
    }
    sets_user || sets_group
}

/// "Transformation of capabilities during execve()" in capabilities(7).
fn transform(task: &Task, bprm: &mut Binprm, file_caps: Option<FileCaps>) -> Result<(), Errno> {
    let (old, new) = (&task.cred, &mut bprm.cred);
    let file = file_caps.unwrap_or_default();

    let mut permitted =
        (file.permitted & old.cap_bounding) | (file.inheritable & old.cap_inheritable);
    let mut effective = file.effective;
    // Such a program does not look at what it got, so it must not start with less than it needs.
    if effective && !permitted.contains(file.permitted) {
        return Err(Errno::EPERM);
    }

    // A set-user-id-root program with file capabilities gets only those.
    let runs_as_root = new.euid == Uid::ROOT;
    if new.uid == Uid::ROOT || (runs_as_root && file_caps.is_none()) {
        permitted = old.cap_bounding | old.cap_inheritable;
        effective |= runs_as_root;
    }

    let changes_id = new.euid != old.uid || new.egid != old.gid;
    if task.no_new_privs && (changes_id || !old.cap_permitted.contains(permitted)) {
        (new.euid, new.egid) = (new.uid, new.gid);
        permitted = permitted & old.cap_permitted;
    }
    (new.suid, new.fsuid) = (new.euid, new.euid);
    (new.sgid, new.fsgid) = (new.egid, new.egid);

    if file_caps.is_some() || changes_id {
        new.cap_ambient = CapSet::NONE;
    }
    new.cap_permitted = permitted | new.cap_ambient;
    new.cap_effective = if effective {
        new.cap_permitted
    } else {
        new.cap_ambient
    };

    let gains = effective || !new.cap_ambient.contains(new.cap_permitted);
    bprm.secure_exec |= changes_id || (new.uid != Uid::ROOT && gains);
    Ok(())
}
