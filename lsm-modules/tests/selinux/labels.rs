//! How the module labels objects, and what it does with those that it could not.

use crate::host::{DENIED, Host, ROOT, object};
use lsm_modules::selinux::{Config, FileContexts};
use lsm_modules::{
    Access, Cap, Dentry, Errno, Family, FileType, Mode, OpenFlags, Protocol, SockType, Socket,
};

#[test]
fn a_stored_label_beats_the_path() {
    let host = Host::embedded();
    let label = |path: &str, stored: Option<&[u8]>| {
        let inode = host.bare_inode(FileType::Regular);
        host.stack
            .hooks()
            .d_instantiate(&Dentry::new(path.as_bytes(), &inode), stored)
            .unwrap();
        host.label(&inode)
    };
    assert_eq!(label("/etc/shadow", None), object("secret_t"));
    assert_eq!(
        label("/tmp/x", Some(b"system_u:object_r:secret_t:s0\0")),
        object("secret_t")
    );
    assert_eq!(label("/tmp/x", Some(b"u:r:future_t:s0")), "u:r:future_t:s0");
    assert_eq!(label("/tmp/x", Some(b"\xff")), object("unlabeled_t"));
    assert_eq!(label("/tmp/x", Some(b"")), object("unlabeled_t"));
    host.selinux().set_file_contexts(FileContexts::default());
    assert_eq!(label("/etc/shadow", None), object("unlabeled_t"));
}

#[test]
fn new_objects_take_after_their_directory_name_or_creator() {
    let host = Host::embedded();
    let (hooks, task) = (host.stack.hooks(), host.task(ROOT));
    let etc = host.inode(FileType::Directory, &object("etc_t"));
    let create = |dir, path: &str, kind| {
        let inode = host.bare_inode(kind);
        hooks
            .inode_init_security(&task, dir, &Dentry::new(path.as_bytes(), &inode))
            .unwrap();
        host.label(&inode)
    };
    assert_eq!(
        create(Some(&etc), "/etc/motd", FileType::Regular),
        "unconfined_u:object_r:etc_t:s0"
    );
    assert_eq!(
        create(Some(&etc), "/etc/shadow", FileType::Regular),
        "unconfined_u:object_r:secret_t:s0"
    );
    assert_eq!(create(None, "pipe:[1]", FileType::Fifo), ROOT);

    let child = host.bare_task();
    hooks.task_alloc(&task, &child).unwrap();
    assert_eq!(
        host.selinux().task_sid(&child),
        host.server().sid(ROOT).ok()
    );
    assert_eq!(
        host.exec(&child, &object("bin_t")),
        Ok((ROOT.into(), false))
    );
}

#[test]
fn what_was_never_labelled_is_denied_even_when_permissive() {
    let [host, other] = [(); 2].map(|()| Host::new(Config::embedded().permissive(true)));
    let (hooks, root) = (host.stack.hooks(), host.task(ROOT));
    let inode = host.inode(FileType::Regular, &object("data_t"));
    let file = host.open(&root, &inode, OpenFlags::RDONLY).unwrap();
    for task in [host.bare_task(), other.task(ROOT)] {
        assert_eq!(hooks.capable(&task, Cap::CHOWN), DENIED);
        assert_eq!(hooks.file_permission(&task, &file, Access::READ), DENIED);
        assert_eq!(hooks.task_getsecctx(&task), None);
    }
    for inode in [
        host.bare_inode(FileType::Regular),
        other.inode(FileType::Regular, &object("data_t")),
    ] {
        assert_eq!(
            hooks.inode_getattr(&root, &Dentry::new(b"/x", &inode)),
            DENIED
        );
    }
    assert_eq!(
        hooks.file_permission(&root, &host.file(&inode, OpenFlags::RDONLY), Access::READ),
        DENIED
    );
    let socket = Socket::new(
        Family::UNIX,
        SockType::STREAM,
        Protocol(0),
        host.stack.blobs().unwrap(),
    );
    assert_eq!(hooks.socket_recvmsg(&root, &socket, 1), DENIED);
    assert_eq!(
        hooks.bprm_check_security(&root, &host.binprm(&root, &object("bin_t"))),
        DENIED
    );
    assert!(
        host.selinux()
            .set_task_sid(&root, other.server().sid(ROOT).unwrap())
            .is_err()
    );
}

#[test]
fn a_full_table_denies_and_refused_labels_do_not_fill_it() {
    let host = Host::new(Config::embedded().max_contexts(4));
    let (hooks, root) = (host.stack.hooks(), host.task(ROOT));
    let dir = host.inode(FileType::Directory, &object("data_t"));
    for category in 0..20 {
        assert_eq!(
            host.relabel(&root, &dir, &format!("{}:c{category}", object("port_t"))),
            DENIED
        );
    }
    for ty in ["tmp_t", "etc_t"] {
        assert_eq!(host.relabel(&root, &dir, &object(ty)), Ok(()));
    }
    assert_eq!(
        host.relabel(&root, &dir, &object("bin_t")),
        Err(Errno::ENOMEM)
    );
    assert_eq!(
        hooks.inode_create(&root, &dir, b"/x/new", Mode(0)),
        Err(Errno::ENOMEM)
    );
    let inode = host.bare_inode(FileType::Regular);
    let dentry = Dentry::new(b"/etc/shadow", &inode);
    assert_eq!(hooks.d_instantiate(&dentry, None), Err(Errno::ENOMEM));
    assert_eq!(hooks.inode_getattr(&root, &dentry), DENIED);
}
