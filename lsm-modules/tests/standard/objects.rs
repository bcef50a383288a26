use std::net::UdpSocket;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};
use std::sync::Arc;

use lsm_core::Blobs;
use lsm_modules::*;

#[test]
fn a_peer_is_the_process_at_the_other_end_and_has_no_capability() {
    let (socket, _peer) = UnixStream::pair().unwrap();
    let task = Task::from_peer(&socket, Blobs::empty()).unwrap();
    assert_eq!(task.tgid, Pid(std::process::id()));
    assert!(!task.described);
    let (uid, gid) = (rustix::process::geteuid(), rustix::process::getegid());
    assert_eq!(task.cred, Cred::new(Uid(uid.as_raw()), Gid(gid.as_raw())));
}

#[test]
fn what_has_no_peer_gives_no_task() {
    assert!(Task::from_peer(UnixDatagram::unbound().unwrap(), Blobs::empty()).is_err());
    assert!(Task::from_peer(UdpSocket::bind("127.0.0.1:0").unwrap(), Blobs::empty()).is_err());
    // Linux answers for a listener with its own credentials, which are the host's.
    let dir = tempfile::tempdir().unwrap();
    let listener = UnixListener::bind(dir.path().join("socket")).unwrap();
    assert!(Task::from_peer(listener, Blobs::empty()).is_err());
    assert!(Task::from_peer(tempfile::tempfile().unwrap(), Blobs::empty()).is_err());
}

#[test]
fn an_update_changes_attributes_but_not_identity_or_kind() {
    let dir = tempfile::tempdir().unwrap();
    let metadata = dir.path().metadata().unwrap();
    let inode = Inode::from_metadata(&metadata, Blobs::empty());
    assert_eq!(inode.stat(), Stat::from(&metadata));

    inode.update(&Stat::new(
        Mode::new(FileType::Regular, 0o4711),
        Uid(7),
        Gid(8),
    ));
    assert_eq!(inode.mode(), Mode::new(FileType::Directory, 0o4711));
    assert_eq!((inode.uid(), inode.gid()), (Uid(7), Gid(8)));
    assert_eq!(
        inode.id(),
        Some(FileId {
            dev: Dev(metadata.dev()),
            ino: metadata.ino()
        })
    );
}

#[test]
fn a_child_keeps_its_login_through_fork_and_exec() {
    let mut shell = Task::new(Pid(10), Cred::root(), Blobs::empty());
    (shell.loginuid, shell.session, shell.no_new_privs) = (Uid(1000), Some(3), true);
    let mut child = shell.fork(Pid(11), Blobs::empty());

    let stat = Stat::new(Mode::new(FileType::Regular, 0o755), Uid::ROOT, Gid(0));
    let inode = Arc::new(Inode::new(&stat, Blobs::empty()));
    let program = File::new("/usr/bin/dash", inode, OpenFlags::EXEC, Blobs::empty());
    let mut bprm = Binprm::new(&child, program, Blobs::empty());
    bprm.filename = "/bin/sh".into();
    bprm.cred.euid = Uid(5);
    child.exec(&bprm);

    assert_eq!(
        (child.pid, child.tgid, child.ppid),
        (Pid(11), Pid(11), Pid(10))
    );
    assert_eq!(
        (child.loginuid, child.session, child.no_new_privs),
        (Uid(1000), Some(3), true)
    );
    assert_eq!(child.comm.as_bytes(), b"sh");
    assert_eq!(child.exe, Some(Exe::new("/usr/bin/dash", None)));
    assert_eq!(child.cred.euid, Uid(5));
}
