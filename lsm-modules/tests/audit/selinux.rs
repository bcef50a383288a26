//! The audit module and SELinux on one log.

use std::iter;
use std::sync::Arc;

use lsm_core::Stack;
use lsm_modules::record::{Log, RecordType};
use lsm_modules::selinux::{self, Selinux};
use lsm_modules::{
    Arch, Cred, Dentry, Errno, File, Gid, Inode, Mode, OpenFlags, Pid, Security, Stat, Syscall,
    Task, Uid, audit,
};

use crate::host::{OPENAT, path, rules};

const USER: &str = "user_u:user_r:user_t:s0";
const SECRET: &str = "system_u:object_r:secret_t:s0";

#[test]
fn a_denial_and_its_call_are_one_event() {
    let (log, consumer) = Log::to_consumer();
    let selinux = selinux::Config::embedded().log(log.clone());
    let audit = audit::Config::new(log).rules(rules("-w /unrelated"));
    let stack = Stack::<Security>::builder()
        .module_with(|cx| audit.init(cx))
        .module_with(|cx| selinux.init(cx))
        .build()
        .unwrap();
    let (hooks, selinux) = (stack.hooks(), stack.module::<Selinux>().unwrap());
    let blobs = stack.blobs().unwrap();
    let task = Task::new(Pid(7), Cred::new(Uid(1000), Gid(1000)), blobs);
    (selinux.set_task_sid(&task, selinux.server().sid(USER).unwrap())).unwrap();

    let name = "/x scontext=forged\ntype=AVC";
    let stat = Stat::new(Mode(0o100_644), Uid(0), Gid(0));
    let inode = Arc::new(Inode::new(&stat, stack.blobs().unwrap()));
    let dentry = Dentry::new(name.as_bytes(), &inode);
    (hooks.d_instantiate(&dentry, Some(SECRET.as_bytes()))).unwrap();
    let file = File::new(
        name,
        inode.clone(),
        OpenFlags::WRONLY,
        stack.blobs().unwrap(),
    );
    while consumer.try_recv().is_some() {}

    assert_eq!(hooks.file_open(&task, &file), Err(Errno::EACCES));
    let paths = [path(name, Some(&inode))];
    let mut call = Syscall::new(&stack, Arch::X86_64, OPENAT, [0; 4], Err(Errno::EACCES));
    call.paths = &paths;
    // The second call has no denial, and no rule matches it.
    hooks.syscall_exit(&task, &call);
    hooks.syscall_exit(&task, &call);

    let records = Vec::from_iter(iter::from_fn(|| consumer.try_recv()));
    assert_eq!(
        Vec::from_iter(records.iter().map(|record| record.kind())),
        [
            RecordType::AVC,
            RecordType::SYSCALL,
            RecordType::PATH,
            RecordType::EOE
        ]
    );
    let avc = &records[0];
    for record in &records {
        assert_eq!((record.time(), record.serial()), (avc.time(), avc.serial()));
        assert!(!record.body().contains("forged"), "{record}");
    }
    assert!((avc.body()).contains(&format!(" scontext={USER} tcontext={SECRET} ")));
    assert!((records[1].body()).ends_with(&format!(" subj={USER} key=(null)")));
    assert!(records[2].body().contains(&format!(" obj={SECRET} ")));
}
