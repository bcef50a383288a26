//! A stack with the module, and objects to pass to its hooks.

use crate::Records;
use lsm_core::Stack;
use lsm_modules::selinux::{Config, Selinux, Server};
use lsm_modules::{
    Binprm, Comm, Cred, Dentry, Errno, File, FileType, Gid, Inode, Mode, OpenFlags, Pid, Security,
    Stat, Task, Uid, XattrName,
};
use std::sync::Arc;

pub const USER: &str = "user_u:user_r:user_t:s0";
pub const ROOT: &str = Config::EMBEDDED_CONTEXT;

pub const DENIED: Result<(), Errno> = Err(Errno::EACCES);

pub fn object(ty: &str) -> String {
    format!("system_u:object_r:{ty}:s0")
}

pub struct Host {
    pub stack: Stack<Security>,
    pub records: Records,
}

impl Host {
    pub fn new(config: Config) -> Self {
        let records = Records::default();
        let config = config.log(records.log());
        let stack = Stack::builder()
            .module_with(|cx| config.init(cx))
            .build()
            .unwrap();
        Self { stack, records }
    }

    pub fn embedded() -> Self {
        Self::new(Config::embedded())
    }

    pub fn selinux(&self) -> &Selinux {
        self.stack.module().unwrap()
    }

    pub fn server(&self) -> &Server {
        self.selinux().server()
    }

    pub fn bare_task(&self) -> Task {
        let mut task = Task::new(
            Pid(7),
            Cred::new(Uid(1000), Gid(1000)),
            self.stack.blobs().unwrap(),
        );
        task.comm = Comm::new("test");
        task
    }

    pub fn task(&self, context: &str) -> Task {
        let task = self.bare_task();
        self.selinux()
            .set_task_sid(&task, self.server().sid(context).unwrap())
            .unwrap();
        task
    }

    pub fn bare_inode(&self, file_type: FileType) -> Arc<Inode> {
        let stat = Stat::new(Mode::new(file_type, 0o777), Uid(1000), Gid(1000));
        Arc::new(Inode::new(&stat, self.stack.blobs().unwrap()))
    }

    pub fn inode(&self, file_type: FileType, context: &str) -> Arc<Inode> {
        let inode = self.bare_inode(file_type);
        self.stack
            .hooks()
            .d_instantiate(&Dentry::new(b"/x", &inode), Some(context.as_bytes()))
            .unwrap();
        inode
    }

    pub fn label(&self, inode: &Inode) -> String {
        self.stack
            .hooks()
            .inode_getsecctx(inode)
            .unwrap()
            .to_string()
    }

    pub fn file(&self, inode: &Arc<Inode>, flags: OpenFlags) -> File {
        File::new("/x", inode.clone(), flags, self.stack.blobs().unwrap())
    }

    pub fn open(&self, task: &Task, inode: &Arc<Inode>, flags: OpenFlags) -> Result<File, Errno> {
        let file = self.file(inode, flags);
        self.stack.hooks().file_open(task, &file).map(|()| file)
    }

    /// An exec of a program that is open, whatever the policy says of opening it.
    pub fn binprm(&self, task: &Task, program: &str) -> Binprm {
        let enforcing = self.server().is_enforcing();
        self.server().set_enforcing(false);
        let inode = self.inode(FileType::Regular, program);
        let file = self.open(task, &inode, OpenFlags::EXEC).unwrap();
        self.server().set_enforcing(enforcing);
        self.records.take();
        Binprm::new(task, file, self.stack.blobs().unwrap())
    }

    /// Returns the task's context afterwards, and whether the exec is a secure one.
    pub fn exec(&self, task: &Task, program: &str) -> Result<(String, bool), Errno> {
        let (hooks, mut bprm) = (self.stack.hooks(), self.binprm(task, program));
        let before = hooks.task_getsecctx(task);
        hooks.bprm_creds_for_exec(task, &mut bprm)?;
        hooks.bprm_check_security(task, &bprm)?;
        assert_eq!(hooks.task_getsecctx(task), before);
        hooks.bprm_committing_creds(task, &bprm);
        Ok((
            hooks.task_getsecctx(task).unwrap().to_string(),
            bprm.secure_exec,
        ))
    }

    pub fn relabel(&self, task: &Task, inode: &Inode, context: &str) -> Result<(), Errno> {
        let (dentry, name) = (
            Dentry::new(b"/x", inode),
            XattrName::new(&self.stack, b"security.selinux"),
        );
        assert!(name.is_label());
        self.stack
            .hooks()
            .inode_setxattr(task, &dentry, &name, context.as_bytes())?;
        self.stack
            .hooks()
            .inode_post_setxattr(task, &dentry, &name, context.as_bytes());
        Ok(())
    }
}
