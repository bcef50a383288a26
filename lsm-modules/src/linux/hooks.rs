//! The standard hook set.

use std::sync::Arc;

use lsm_core::hooks;

use crate::{
    Access, Binprm, Cap, Change, Dentry, Dev, Errno, File, Iattr, Inode, LabelOrder, LabelPart,
    MapFlags, Mode, Prot, Signal, SockAddr, Socket, Syscall, Task, XattrName,
};

/// Linux's security hooks, for a file server, a sandbox or a small kernel.
///
/// `task` is always the task that acts: Linux's `current`. Paths are in the form of
/// [`Dentry::path`]. A host makes its own checks first, such as Unix permissions; then it calls
/// the hook, and on an error fails the operation with that error, having changed nothing.
///
/// A module that keeps state in an object denies when the object's blobs come from another stack,
/// or when the hook that labels the object has not run.
///
/// A module writes only the hooks that it needs, so a later version may add hooks. A denial may
/// carry any [`Errno`]: a host that forwards it must see that its protocol takes it as a refusal.
#[hooks(
    Security,
    builtin(
        #[cfg(feature = "capability")]
        crate::capability::Capability,
        #[cfg(feature = "selinux")]
        crate::selinux::Selinux,
    )
)]
pub trait Hooks {
    /// Call whenever an operation needs a privilege, and only once it is known to need it. Do not
    /// wait for a kernel underneath to refuse: it may leave that to its own modules.
    fn capable(&self, task: &Task, cap: Cap) -> Result<(), Errno>;

    /// Call on each [`Inode`] made for an object that already exists, before any other hook sees
    /// it. `stored` is the label that the host kept for it, if any; without one a module may
    /// choose a label by the path. Calling it again replaces the label.
    fn d_instantiate(&self, dentry: &Dentry<'_>, stored: Option<&[u8]>) -> Result<(), Errno>;

    /// Call once on the [`Inode`] of an object that `task` has just created in `dir`, before any
    /// other task can reach it; then store what [`inode_getsecctx`](Self::inode_getsecctx) gives.
    /// On an error, remove the object. A pipe has no `dir`, and an `O_TMPFILE` file an empty path.
    fn inode_init_security(
        &self,
        task: &Task,
        dir: Option<&Inode>,
        dentry: &Dentry<'_>,
    ) -> Result<(), Errno>;

    /// Call for an inode's label as text, to store or show it. It checks nothing.
    fn inode_getsecctx(&self, inode: &Inode) -> Option<Arc<str>>;

    /// Call with [`Access::EXEC`] on each directory searched on the way to a name; with
    /// `WRITE | EXEC` on a directory before an entry is added or removed; with
    /// [`OpenFlags::access`](crate::OpenFlags::access) before an existing object is opened; with
    /// `WRITE | NO_OPEN` before one is truncated by name; with [`Access::NONE`] before a file that
    /// was just created is opened; with [`Access::ACCESS`] for `access(2)`; and with
    /// `EXEC | CHDIR` for `chdir(2)`.
    fn inode_permission(&self, task: &Task, dentry: &Dentry<'_>, mask: Access)
    -> Result<(), Errno>;

    /// Optional: where Linux has its `path_*` hooks. Call once the names of a change are found, and
    /// before its permissions are checked. A host that calls it must do so for every change, and
    /// make its `bpf` module with `bpf::Config::init_with_path_change`. No other module of this
    /// crate uses it, and one that must hold on every host uses the `inode_` hooks.
    #[hook(unlikely)]
    fn path_change(&self, task: &Task, change: &Change<'_>) -> Result<(), Errno>;

    /// Call before creating the regular file `path` in `dir`. Here and in the next two hooks,
    /// `mode` is what the task asked for, **before its umask**: a default ACL overrides that.
    fn inode_create(&self, task: &Task, dir: &Inode, path: &[u8], mode: Mode) -> Result<(), Errno>;

    /// Call before creating the directory `path` in `dir`.
    fn inode_mkdir(&self, task: &Task, dir: &Inode, path: &[u8], mode: Mode) -> Result<(), Errno>;

    /// Call before creating `path` in `dir` as the device node, named pipe or socket name that
    /// `mode` says.
    fn inode_mknod(
        &self,
        task: &Task,
        dir: &Inode,
        path: &[u8],
        mode: Mode,
        dev: Dev,
    ) -> Result<(), Errno>;

    /// Call before creating `path` in `dir` as a symbolic link to `target`.
    fn inode_symlink(
        &self,
        task: &Task,
        dir: &Inode,
        path: &[u8],
        target: &[u8],
    ) -> Result<(), Errno>;

    /// Call before giving `old` the further name `path` in `dir`.
    fn inode_link(
        &self,
        task: &Task,
        old: &Dentry<'_>,
        dir: &Inode,
        path: &[u8],
    ) -> Result<(), Errno>;

    /// Call before removing from `dir` an entry that is not a directory.
    fn inode_unlink(&self, task: &Task, dir: &Inode, dentry: &Dentry<'_>) -> Result<(), Errno>;

    /// Call before removing a directory from `dir`.
    fn inode_rmdir(&self, task: &Task, dir: &Inode, dentry: &Dentry<'_>) -> Result<(), Errno>;

    /// Call before moving `old` to `new_path`, where it takes the place of `replaced`. Within one
    /// directory, pass the same reference as `old_dir` and `new_dir`. For an exchange, call once
    /// in each direction.
    fn inode_rename(
        &self,
        task: &Task,
        old_dir: &Inode,
        old: &Dentry<'_>,
        new_dir: &Inode,
        new_path: &[u8],
        replaced: Option<&Inode>,
    ) -> Result<(), Errno>;

    /// Call before reading or following a symbolic link.
    fn inode_readlink(&self, task: &Task, dentry: &Dentry<'_>) -> Result<(), Errno>;

    /// Call before telling a task an inode's attributes, as `stat(2)` does.
    fn inode_getattr(&self, task: &Task, dentry: &Dentry<'_>) -> Result<(), Errno>;

    /// Call before changing an inode's mode, owner, size or times, and before a write that takes
    /// away its [set-id bits](Iattr::drops_setuid) or capabilities. Afterwards call
    /// [`Inode::update`].
    fn inode_setattr(&self, task: &Task, dentry: &Dentry<'_>, attr: &Iattr) -> Result<(), Errno>;

    /// Whether a module keeps its labels in the extended attribute `name`. [`XattrName::new`]
    /// calls it.
    fn ismaclabel(&self, name: &[u8]) -> Option<()>;

    /// Call before reading an extended attribute. The value of a
    /// [label](XattrName::is_label) is what [`inode_getsecctx`](Self::inode_getsecctx) gives.
    fn inode_getxattr(
        &self,
        task: &Task,
        dentry: &Dentry<'_>,
        name: &XattrName<'_>,
    ) -> Result<(), Errno>;

    /// Call before listing an inode's extended attributes.
    fn inode_listxattr(&self, task: &Task, dentry: &Dentry<'_>) -> Result<(), Errno>;

    /// Call before setting an extended attribute. This is where relabelling is checked.
    fn inode_setxattr(
        &self,
        task: &Task,
        dentry: &Dentry<'_>,
        name: &XattrName<'_>,
        value: &[u8],
    ) -> Result<(), Errno>;

    /// Call once an extended attribute has been stored. This is where a new label takes effect.
    fn inode_post_setxattr(
        &self,
        task: &Task,
        dentry: &Dentry<'_>,
        name: &XattrName<'_>,
        value: &[u8],
    );

    /// Call before removing an extended attribute.
    fn inode_removexattr(
        &self,
        task: &Task,
        dentry: &Dentry<'_>,
        name: &XattrName<'_>,
    ) -> Result<(), Errno>;

    /// Call before telling a task about the file system that holds `dentry`, as `statfs(2)` does.
    fn sb_statfs(&self, task: &Task, dentry: &Dentry<'_>) -> Result<(), Errno>;

    /// Call once on each new [`File`], after [`inode_permission`](Self::inode_permission) or the
    /// hooks that created the object, and before truncating it or handing it to the task.
    fn file_open(&self, task: &Task, file: &File) -> Result<(), Errno>;

    /// Call before every read or listing, with [`Access::READ`], and every write, with
    /// [`Access::WRITE`]. Labels and policy may have changed since the file was opened. That the
    /// file is open for that access is the host's own check.
    fn file_permission(&self, task: &Task, file: &File, mask: Access) -> Result<(), Errno>;

    /// Call at the last close of a file that passed [`file_open`](Self::file_open).
    #[hook(unlikely)]
    fn file_release(&self, task: &Task, file: &File);

    /// Call before mapping a file, or with `None` anonymous memory.
    fn mmap_file(
        &self,
        task: &Task,
        file: Option<&File>,
        prot: Prot,
        flags: MapFlags,
    ) -> Result<(), Errno>;

    /// Call before `task` starts `child`, made by [`Task::fork`]. The child inherits its label
    /// here.
    fn task_alloc(&self, task: &Task, child: &Task) -> Result<(), Errno>;

    /// Call before `task` sends `target` a signal.
    fn task_kill(&self, task: &Task, target: &Task, signal: Signal) -> Result<(), Errno>;

    /// Call for a task's label as text. It checks nothing.
    fn task_getsecctx(&self, task: &Task) -> Option<Arc<str>>;

    /// How a part of `context` stands to `name` in the policy, with its aliases and its order of
    /// levels. The audit module calls it for rules on labels, and without an answer compares text.
    fn audit_rule_match(&self, context: &str, part: LabelPart, name: &str) -> Option<LabelOrder>;

    /// Call once for each exec, after [`file_open`](Self::file_open) on the program. Modules
    /// work out the credentials and the label that it will run with.
    ///
    /// **For a script, first add its interpreter to [`Binprm::interpreters`]**, opened through
    /// `inode_permission` and `file_open` as the script was. As in Linux, set-id bits and file
    /// capabilities then come from the interpreter, and the label from the script. Modules do not
    /// read files: a script with no interpreter named passes for a program, and its own set-id
    /// bits count. A host that cannot tell the two apart must set [`Binprm::nosuid`].
    fn bprm_creds_for_exec(&self, task: &Task, bprm: &mut Binprm) -> Result<(), Errno>;

    /// Call after [`bprm_creds_for_exec`](Self::bprm_creds_for_exec), with the arguments filled
    /// in: the last chance to refuse an exec.
    fn bprm_check_security(&self, task: &Task, bprm: &Binprm) -> Result<(), Errno>;

    /// Call once an exec can no longer fail, and then [`Task::exec`]. The task takes on its new
    /// label here.
    fn bprm_committing_creds(&self, task: &Task, bprm: &Binprm);

    /// Call once on each new [`Socket`], before creating the real one. It is labelled here.
    fn socket_create(&self, task: &Task, socket: &Socket) -> Result<(), Errno>;

    /// Call before binding a socket to an address.
    fn socket_bind(
        &self,
        task: &Task,
        socket: &Socket,
        #[inspect(debug)] address: &SockAddr,
    ) -> Result<(), Errno>;

    /// Call before connecting a socket to an address.
    fn socket_connect(
        &self,
        task: &Task,
        socket: &Socket,
        #[inspect(debug)] address: &SockAddr,
    ) -> Result<(), Errno>;

    /// Call before sending `size` bytes, to `address` if the task named one.
    fn socket_sendmsg(
        &self,
        task: &Task,
        socket: &Socket,
        #[inspect(debug)] address: Option<&SockAddr>,
        size: usize,
    ) -> Result<(), Errno>;

    /// Call before receiving up to `size` bytes.
    fn socket_recvmsg(&self, task: &Task, socket: &Socket, size: usize) -> Result<(), Errno>;

    /// Call at the end of every operation, failed and denied ones too. Pass the very [`Task`] that
    /// its other hooks got, and run one operation at a time on it: that is how the record of a
    /// denial joins the record of its call. An inode that the operation has changed needs a
    /// [`Snapshot`](crate::Snapshot) from before the change.
    #[hook(unlikely)]
    fn syscall_exit(&self, task: &Task, call: &Syscall<'_>);
}
