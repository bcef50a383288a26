//! What an observer sees of the standard hooks.

use std::net::SocketAddr;
use std::sync::{Arc, mpsc};

use lsm_core::{Blobs, Stack, module};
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
    for end in [
        "cap=CAP_KILL): EPERM",
        r#"file={path=b"/etc/shadow" inode={id=None mode=33152 uid=1 gid=2 nlink=1 size=0 rdev=0 fs_magic=0} flags=0}, mask=4): EACCES"#,
        "socket={family=2 kind=1 protocol=6}, address=192.0.2.1:80): 4000",
    ] {
        let line = lines.try_recv().unwrap();
        let task = r#"(task={pid=10 comm=b"cat" cred={uid=7 gid=8 euid=7 "#;
        assert!(line.contains(task) && line.ends_with(end), "{line}");
    }
}
