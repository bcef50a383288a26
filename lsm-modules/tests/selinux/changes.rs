//! What follows when labels or the policy change.

use crate::host::{DENIED, Host, ROOT, USER, object};
use crate::{FEATURES, features, with_unknown};
use lsm_modules::selinux::{Config, Policy};
use lsm_modules::{Access, CapSet, Errno, FileType, OpenFlags, Uid};

#[test]
fn open_files_feel_every_kind_of_change() {
    let host = Host::embedded();
    let (user, root) = (host.task(USER), host.task(ROOT));
    let secret = host.inode(FileType::Regular, &object("secret_t"));
    let read = |file| {
        host.stack
            .hooks()
            .file_permission(&user, file, Access::READ)
    };
    let open = |inode| {
        let file = host.open(&user, inode, OpenFlags::RDONLY).unwrap();
        assert_eq!(
            host.stack
                .hooks()
                .file_permission(&user, &file, Access::READ),
            Ok(())
        );
        file
    };

    let mut granting = Policy::embedded();
    granting
        .set_booleans(&[("user_read_secrets", true)])
        .unwrap();
    host.server().reload(granting).unwrap();
    let file = open(&secret);
    host.server().reload(Policy::embedded()).unwrap();
    assert_eq!(read(&file), DENIED);

    host.server()
        .set_booleans(&[("user_read_secrets", true)])
        .unwrap();
    assert_eq!(read(&file), Ok(()));
    let file = open(&secret);
    host.server()
        .set_booleans(&[("user_read_secrets", false)])
        .unwrap();
    assert_eq!(read(&file), DENIED);

    host.server().set_enforcing(false);
    let file = open(&secret);
    host.server().set_enforcing(true);
    assert_eq!(read(&file), DENIED);

    let config = host.inode(FileType::Regular, &object("etc_t"));
    let file = open(&config);
    assert_eq!(
        host.stack
            .hooks()
            .file_permission(&user, &file, Access::WRITE),
        DENIED
    );
    host.relabel(&root, &config, "system_u:object_r:etc_t:s0:c1")
        .unwrap();
    assert_eq!(read(&file), DENIED);

    let file = host.open(&root, &secret, OpenFlags::RDONLY).unwrap();
    assert_eq!(read(&file), DENIED);
}

#[test]
fn a_file_that_stops_appending_needs_write() {
    let host = Host::embedded();
    let (hooks, user) = (host.stack.hooks(), host.task(USER));
    let log = host.inode(FileType::Regular, &object("log_t"));
    let mut file = host
        .open(&user, &log, OpenFlags::WRONLY | OpenFlags::APPEND)
        .unwrap();
    assert_eq!(hooks.file_permission(&user, &file, Access::WRITE), Ok(()));
    file.flags = OpenFlags::WRONLY;
    assert_eq!(hooks.file_permission(&user, &file, Access::WRITE), DENIED);
}

#[test]
fn a_label_that_a_reload_invalidates_is_unlabelled() {
    let host = Host::new(Config::new(features()));
    let inode = host.inode(FileType::Regular, "app_u:object_r:data_t:s0");
    host.server().reload(Policy::embedded()).unwrap();
    assert!(
        host.open(&host.task(USER), &inode, OpenFlags::RDONLY)
            .is_err()
    );
    assert_eq!(
        host.records.take_checks(),
        ["user_t unlabeled_t:file read open"]
    );
    assert_eq!(host.label(&inode), "app_u:object_r:data_t:s0");
}

#[test]
fn relabelling_needs_ownership_and_a_valid_label() {
    let host = Host::embedded();
    let (mut root, inode) = (
        host.task(ROOT),
        host.inode(FileType::Regular, &object("data_t")),
    );
    assert_eq!(
        host.relabel(&host.task(USER), &inode, &object("tmp_t")),
        DENIED
    );
    root.cred.fsuid = Uid(5);
    assert_eq!(
        host.relabel(&root, &inode, &object("tmp_t")),
        Err(Errno::EPERM)
    );
    root.cred.cap_effective = CapSet::ALL;
    for bad in ["", "nonsense", "system_u:object_r:tmp_t:s0\0x"] {
        assert_eq!(host.relabel(&root, &inode, bad), Err(Errno::EINVAL));
        let record = host.records.take().pop().unwrap();
        assert!(record.contains("op=setxattr invalid_context="), "{record}");
    }
    assert_eq!(host.label(&inode), object("data_t"));
    assert_eq!(host.relabel(&root, &inode, &object("tmp_t")), Ok(()));
    assert_eq!(host.label(&inode), object("tmp_t"));
}

#[test]
fn validatetrans_limits_relabelling() {
    let host = Host::new(Config::new(with_unknown(FEATURES, "allow")));
    let (app, admin) = (
        host.task("app_u:app_r:app_t:s0"),
        host.task("admin_u:admin_r:admin_t:s0"),
    );
    let inode = host.inode(FileType::Regular, "app_u:object_r:data_t:s0");
    for new in ["admin_u:object_r:data_t:s0", "admin_u:object_r:data_t:s1"] {
        assert_eq!(host.relabel(&app, &inode, new), Err(Errno::EPERM));
        assert!(host.records.take()[0].contains("op=security_validate_transition seresult=denied"));
        assert_eq!(host.relabel(&admin, &inode, new), Ok(()));
    }
}
