//! What an observer sees of the standard hooks.

use std::net::SocketAddr;
use std::sync::{Arc, mpsc};

use lsm_core::{Blobs, Inspect, Stack, inspect, module};
use lsm_modules::*;

struct Deny;

#[module(name = "deny")]
impl Hooks for Deny {
    fn capable(&self, _: &Task, _: Cap) -> Result<(), Errno> {
        Err(Errno::EPERM)
    }

    fn file_permission(&self, _: &Task, _: &File, _: Access) -> Result<(), Errno> {
        Err(Errno::EACCES)
    }

    fn path_change(&self, _: &Task, _: &Change<'_>) -> Result<(), Errno> {
        Err(Errno::EROFS)
    }

    fn socket_bind(&self, _: &Task, _: &Socket, _: &SockAddr) -> Result<(), Errno> {
        Err(Errno::new(4000).unwrap())
    }
}

#[test]
fn a_denial_shows_the_task_the_objects_and_the_error() {
    let (sender, lines) = mpsc::channel();
    let builder = Stack::<Security>::builder().module(Deny);
    let builder = builder.on_stop(move |stop| sender.send(stop.to_string()).unwrap());
    let stack = builder.build().unwrap();

    let mut task = Task::new(Pid(10), Cred::new(Uid(7), Gid(8)), Blobs::empty());
    task.comm = Comm::new("cat");
    let mut stat = Stat::new(Mode::new(FileType::Regular, 0o600), Uid(1), Gid(2));
    (stat.nlink, stat.size) = (1, 0);
    let inode = Arc::new(Inode::new(&stat, Blobs::empty()));
    let file = File::new("/etc/shadow", inode, OpenFlags::RDONLY, Blobs::empty());
    let socket = Socket::new(Family(2), SockType::new(1), Protocol(6), Blobs::empty());
    let address = SocketAddr::from(([192, 0, 2, 1], 80)).into();

    let hooks = stack.hooks();
    assert!(hooks.capable(&task, Cap::KILL).is_err());
    assert!(hooks.file_permission(&task, &file, Access::READ).is_err());
    assert!(hooks.socket_bind(&task, &socket, &address).is_err());
    let change = Change::Symlink {
        dir: &file.inode,
        path: b"/a",
        target: b"b",
    };
    assert!(hooks.path_change(&task, &change).is_err());
    for end in [
        "cap=CAP_KILL): EPERM",
        r#"file={path=b"/etc/shadow" inode={id=None mode=33152 uid=1 gid=2 nlink=1 size=0 rdev=0 fs_magic=None} access=4 flags=0}, mask=4): EACCES"#,
        "socket={family=2 kind=1 protocol=6}, address=192.0.2.1:80): 4000",
        r#"fs_magic=None} path=b"/a" target=b"b"}): EROFS"#,
    ] {
        let line = lines.try_recv().unwrap();
        let task = r#"(task={pid=10 fsuid=7 fsgid=8 comm=b"cat" cred={uid=7 gid=8 euid=7 "#;
        assert!(line.contains(task) && line.ends_with(end), "{line}");
    }
}

fn shown(value: &impl Inspect) -> String {
    inspect::with_value(value, |value| value.to_string())
}

fn device(flags: OpenFlags) -> File {
    let stat = Stat::new(Mode::new(FileType::CharDevice, 0), Uid(1), Gid(2));
    let inode = Arc::new(Inode::new(&stat, Blobs::empty()));
    File::new("/a", inode, flags, Blobs::empty())
}

#[test]
fn what_the_host_does_not_know_is_none() {
    let mut task = Task::new(Pid(10), Cred::new(Uid(7), Gid(8)), Blobs::empty());
    assert!(shown(&task).contains(" comm=None cred={uid=7 "));
    let exec = |task: &Task| shown(&Binprm::new(task, device(OpenFlags::EXEC), Blobs::empty()));
    assert!(exec(&task).contains(" cred={uid=7 "));

    (task.described, task.comm) = (false, Comm::new("cat"));
    assert_eq!(shown(&task), "{pid=10 fsuid=7 fsgid=8 comm=None cred=None}");
    assert!(exec(&task).ends_with(" cred=None}"));
    assert_eq!(
        shown(&device(OpenFlags::WRONLY | OpenFlags::INCOMPLETE)),
        r#"{path=b"/a" inode={id=None mode=8192 uid=1 gid=2 nlink=None size=None rdev=None fs_magic=None} access=2 flags=None}"#
    );
}

#[cfg(feature = "cel")]
#[test]
fn a_rule_that_reads_what_the_host_does_not_know_denies() {
    use lsm_modules::cel::{Interface, Policy};

    #[lsm_core::hooks(Own, inspect)]
    trait OwnHooks {
        fn serve(&self, task: &Task, file: &File) -> Result<(), Errno>;
    }

    let mut task = Task::new(Pid(10), Cred::new(Uid(7), Gid(8)), Blobs::empty());
    let allows_with = |task: &Task, flags, denied: &str| {
        let file = device(flags);
        let text = format!("[[rule]]\nname = 'r'\nhook = 'serve'\ndeny = '{denied}'\n");
        let rules = Interface::of::<Own>().parse("r.toml", text).unwrap();
        let policy = Policy::new(rules, None).unwrap();
        let builder = Stack::<Own>::builder().module_with(policy.module(|errno| errno));
        builder.build().unwrap().hooks().serve(task, &file).is_ok()
    };
    for (flags, access) in [
        (OpenFlags::RDONLY, 4),
        (OpenFlags::WRONLY, 10),
        (OpenFlags::WRONLY | OpenFlags::TRUNC, 2),
    ] {
        let denied = format!("file.access != {access}");
        assert!(allows_with(&task, flags | OpenFlags::APPEND, &denied));
    }
    let allows = |task: &Task, denied| allows_with(task, OpenFlags::INCOMPLETE, denied);
    assert!(allows(&task, "task.cred.uid == 0"));
    task.described = false;
    assert!(allows(&task, "task.fsuid == 0 || file.access == 2"));
    assert!(!allows(&task, "task.cred.uid == 0"));
    assert!(!allows(&task, "file.inode.nlink == 0"));
    assert!(!allows(&task, "file.flags == 64"));
}
