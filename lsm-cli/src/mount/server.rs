//! One request's way through the checks: Unix permissions, the hooks, then `syscall_exit`.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use fuser::{FileHandle, INodeNo};
use lsm_modules::{
    Access, Arch, Cap, CapSet, Cred, Errno, Inode, PathRole, Security, Syscall, Task, TouchedPath,
};
use rustix::fs::{AtFlags, CWD};

use super::caller::{Caller, Proc};
use super::calls::Call;
use super::denials;
use super::files::Handle;
use super::identity::Identity;
use super::modules::Modules;
use super::tree::{Object, Tree};
use crate::say;

/// Requests run one at a time, so nothing that a client does comes between a check and its action.
pub struct Server {
    pub modules: Modules,
    pub tree: Tree,
    pub handles: HashMap<FileHandle, Arc<Handle>>,
    pub last_handle: u64,
    pub identity: Identity,
    pub proc: Proc,
}

impl Server {
    /// Runs a request by name. A caller that `/proc` does not show has unknown groups, and is
    /// refused.
    pub fn run<T>(
        &mut self,
        caller: Caller,
        call: Call,
        body: impl FnOnce(&mut Op) -> io::Result<T>,
    ) -> io::Result<T> {
        let (task, is_known) = self.task(caller)?;
        self.run_as(task, call, |op| {
            if !is_known {
                say(format_args!(
                    "denied: {} uid={}, whose process /proc does not show",
                    call.name, caller.uid
                ));
                return Err(Errno::EACCES.into());
            }
            body(op)
        })
    }

    /// Runs a request on an open file; with no `caller` it is the kernel's, for whoever opened it.
    pub fn run_on<T>(
        &mut self,
        handle: FileHandle,
        caller: Option<Caller>,
        call: Call,
        body: impl FnOnce(&mut Op, &Handle) -> io::Result<T>,
    ) -> io::Result<T> {
        let handle = self.handles.get(&handle).ok_or(Errno::EBADF)?.clone();
        let task = match caller {
            Some(caller) => self.task(caller)?.0,
            None => handle.opener.clone(),
        };
        self.run_as(task, call, |op| {
            op.subject.clone_from(&handle.file.path);
            body(op, &handle)
        })
    }

    fn task(&self, caller: Caller) -> io::Result<(Arc<Task>, bool)> {
        let blobs = self.modules.stack.blobs().map_err(io::Error::other)?;
        let mut task = Task::new(caller.pid, Cred::new(caller.uid, caller.gid), blobs);
        let is_known = self.proc.describe(&mut task).is_ok();
        self.modules.label(&task)?;
        Ok((Arc::new(task), is_known))
    }

    fn run_as<T>(
        &mut self,
        task: Arc<Task>,
        call: Call,
        body: impl FnOnce(&mut Op) -> io::Result<T>,
    ) -> io::Result<T> {
        denials::take();
        let mut op = Op {
            server: self,
            task,
            call,
            granted: CapSet::NONE,
            touched: Vec::new(),
            subject: Vec::new(),
            returned: 0,
        };
        let result = body(&mut op).map_err(as_refusal);
        op.finish(result.as_ref().err());
        self.modules.print_traces();
        result
    }
}

/// An error that the kernel takes as one. A module may deny with any number, but after `ENOSYS`
/// the kernel allows that `open` or `access` and every later one without asking, and it discards
/// a reply of 512 or more, which leaves the client waiting.
fn as_refusal(error: io::Error) -> io::Error {
    match error.raw_os_error() {
        Some(libc::ENOSYS | 512..) => Errno::EOPNOTSUPP.into(),
        _ => error,
    }
}

/// A request in progress.
pub struct Op<'a> {
    pub server: &'a mut Server,
    pub task: Arc<Task>,
    pub call: Call,
    /// What the call returns if it succeeds.
    pub returned: u64,
    /// The capabilities that the modules have allowed this request.
    granted: CapSet,
    touched: Vec<(Vec<u8>, Option<Arc<Inode>>, PathRole)>,
    /// The path to name in a denial.
    subject: Vec<u8>,
}

impl Op<'_> {
    /// The inode that the request is about.
    pub fn object(&mut self, number: INodeNo) -> io::Result<Object> {
        let object = self.server.tree.get(number)?;
        self.touch(&object, PathRole::Normal);
        Ok(object)
    }

    pub fn touch(&mut self, object: &Object, role: PathRole) {
        self.touch_path(&object.path, Some(&object.inode), role);
    }

    /// Notes a path for the audit record, in place of an earlier note of it in the same role.
    pub fn touch_path(&mut self, path: &[u8], inode: Option<&Arc<Inode>>, role: PathRole) {
        self.touched
            .retain(|(noted, _, noted_role)| (&noted[..], *noted_role) != (path, role));
        self.touched.push((path.into(), inode.cloned(), role));
        path.clone_into(&mut self.subject);
    }

    /// Unix permissions, then `inode_permission`.
    pub fn permission(&mut self, object: &Object, mask: Access) -> io::Result<()> {
        self.unix_permission(object, mask)?;
        Ok(Security::inode_permission(
            &self.task,
            &object.dentry(),
            mask,
        )?)
    }

    pub fn unix_permission(&mut self, object: &Object, mask: Access) -> io::Result<()> {
        let mode = mask & (Access::READ | Access::WRITE | Access::EXEC);
        let only_reads = if object.is_dir() {
            !mode.contains(Access::WRITE)
        } else {
            mode == Access::READ
        };
        let overrides = [Cap::DAC_READ_SEARCH, Cap::DAC_OVERRIDE];
        let mode = rustix::fs::Access::from_bits_retain(mode.bits() as _);
        self.escalate(&overrides[usize::from(!only_reads)..], &[], || {
            Ok(rustix::fs::accessat(
                CWD,
                object.backing.proc_path(),
                mode,
                AtFlags::EACCESS,
            )?)
        })
    }

    /// Runs `action` as the caller. If the file system answers `EPERM`, tries again with each of
    /// `privileges` that `capable` allows.
    pub fn act<T>(
        &mut self,
        privileges: &[Cap],
        action: impl Fn() -> io::Result<T>,
    ) -> io::Result<T> {
        self.escalate(&[Cap::DAC_OVERRIDE], privileges, action)
    }

    /// Starts without privilege, so that modules are asked for a capability only when it is needed.
    fn escalate<T>(
        &mut self,
        on_eacces: &[Cap],
        on_eperm: &[Cap],
        action: impl Fn() -> io::Result<T>,
    ) -> io::Result<T> {
        let (mut on_eacces, mut on_eperm) = (on_eacces.iter(), on_eperm.iter());
        loop {
            let result = self
                .server
                .identity
                .act_as(&self.task.cred, self.granted, &action);
            let untried = match result.as_ref().map_err(io::Error::raw_os_error) {
                Err(Some(libc::EACCES)) => &mut on_eacces,
                Err(Some(libc::EPERM)) => &mut on_eperm,
                _ => {
                    denials::take();
                    return result;
                }
            };
            if !untried.any(|&cap| self.capable(cap)) {
                return result;
            }
        }
    }

    /// Asks the modules for `cap`. If they allow it, the rest of the request acts with it.
    pub fn capable(&mut self, cap: Cap) -> bool {
        if !self.granted.has(cap) && Security::capable(&self.task, cap).is_ok() {
            self.granted = self.granted.with(cap);
        }
        self.granted.has(cap)
    }

    /// Changing a set-id file clears those bits, unless the caller has the privilege to keep them.
    pub fn keep_set_id_if_capable(&mut self, mode: u32) {
        if mode & (libc::S_ISUID | libc::S_ISGID) != 0 {
            self.capable(Cap::FSETID);
        }
    }

    fn finish(self, error: Option<&io::Error>) {
        let errno = error.map(|error| {
            error
                .raw_os_error()
                .and_then(Errno::new)
                .unwrap_or(Errno::EIO)
        });
        let denial = denials::take().filter(|_| errno.is_some());
        if let Some(denial) = &denial {
            denial.print(&self.task, self.call.name, &self.subject);
        }
        let is_denied = denial.is_some() || matches!(errno, Some(Errno::EACCES | Errno::EPERM));
        if self.call.only_if_denied && !is_denied {
            return;
        }
        let paths: Vec<_> = self
            .touched
            .iter()
            .map(|(path, inode, role)| TouchedPath::new(path, inode.as_deref(), *role))
            .collect();
        let result = errno.map_or(Ok(self.returned), Err);
        let stack = self.server.modules.stack;
        let mut call = Syscall::new(
            stack,
            Arch::NATIVE,
            self.call.number,
            self.call.args,
            result,
        );
        call.paths = &paths;
        call.cwd = Some(b"/");
        Security::syscall_exit(&self.task, &call);
    }
}
