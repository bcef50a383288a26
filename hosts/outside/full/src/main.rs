//! A host with the standard hooks and SELinux's embedded policy.

use lsm_core::Stack;
use lsm_modules::capability::Capability;
use lsm_modules::selinux::{Config, Selinux};
use lsm_modules::{
    Access, Cred, Dentry, Errno, FileType, Gid, Inode, Mode, Pid, Security, Stat, Task, Uid,
};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let stack = Stack::<Security>::builder()
        .module(Capability)
        .module_with(|cx| Config::embedded().init(cx))
        .order("selinux")
        .boot_stack()?;
    println!("{}", stack.report());
    let selinux: &Selinux = stack.module().ok_or("no SELinux")?;

    let task = Task::new(Pid(1), Cred::new(Uid(1000), Gid(1000)), stack.blobs()?);
    selinux.set_task_sid(&task, selinux.server().sid("user_u:user_r:user_t:s0")?)?;
    for (path, verdict) in [("/etc/motd", Ok(())), ("/etc/shadow", Err(Errno::EACCES))] {
        let stat = Stat::new(Mode::new(FileType::Regular, 0o644), Uid::ROOT, Gid(0));
        let inode = Inode::new(&stat, stack.blobs()?);
        let dentry = Dentry::new(path.as_bytes(), &inode);
        Security::d_instantiate(&dentry, None)?;
        assert_eq!(
            Security::inode_permission(&task, &dentry, Access::READ),
            verdict
        );
    }
    Ok(())
}
