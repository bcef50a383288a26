//! Each hook checks the class and permissions that Linux checks.
//!
//! The subject here has a type with no rules at all, so permissive mode lists every check.

use crate::host::{DENIED, Host, ROOT, USER, object};
use lsm_modules::selinux::Config;
use lsm_modules::{
    Access, Cap, Dentry, Dev, Errno, FileType, Iattr, MapFlags, Mode, OpenFlags, Prot, SetTime,
    Signal, Task, Uid, XattrName,
};

pub fn host() -> (Host, Task) {
    let host = Host::new(Config::embedded().permissive(true));
    let task = host.task(&object("node_t"));
    (host, task)
}

/// Asserts that `hook` fails when enforcing, and which checks it makes when not.
#[track_caller]
pub fn assert_checks(host: &Host, mut hook: impl FnMut() -> Result<(), Errno>, expected: &[&str]) {
    host.server().set_enforcing(true);
    assert_eq!(hook(), Err(Errno::EACCES));
    host.server().set_enforcing(false);
    host.records.take();
    assert_eq!(hook(), Ok(()));
    let checks = host.records.take_checks();
    let checks: Vec<_> = checks
        .iter()
        .map(|check| check.strip_prefix("node_t ").unwrap_or(check))
        .collect();
    assert_eq!(checks, expected);
}

#[test]
fn directory_operations() {
    let (host, task) = &host();
    let hooks = host.stack.hooks();
    let [etc, tmp, sub] =
        &["etc_t", "tmp_t", "log_t"].map(|ty| host.inode(FileType::Directory, &object(ty)));
    let [file, other] = &["data_t", "bin_t"].map(|ty| host.inode(FileType::Regular, &object(ty)));
    let (file, sub, mode) = (
        &Dentry::new(b"/f", file),
        &Dentry::new(b"/d", sub),
        Mode(0o644),
    );
    let (add, remove) = ("etc_t:dir add_name search", "etc_t:dir remove_name search");

    assert_checks(
        host,
        || hooks.inode_create(task, etc, b"/n", mode),
        &[add, "etc_t:file create"],
    );
    assert_checks(
        host,
        || hooks.inode_mkdir(task, etc, b"/n", mode),
        &[add, "etc_t:dir create"],
    );
    assert_checks(
        host,
        || hooks.inode_symlink(task, etc, b"/n", b"t"),
        &[add, "etc_t:lnk_file create"],
    );
    for (kind, class) in [
        (FileType::Fifo, "fifo"),
        (FileType::Socket, "sock"),
        (FileType::CharDevice, "chr"),
        (FileType::BlockDevice, "blk"),
    ] {
        let mknod = || hooks.inode_mknod(task, etc, b"/n", Mode::new(kind, 0), Dev(0));
        assert_checks(host, mknod, &[add, &format!("etc_t:{class}_file create")]);
    }
    let odd = &host.inode(FileType::Directory, &object("port_t"));
    let expected = [
        "port_t:dir add_name search",
        "port_t:file create",
        "port_t fs_t:filesystem associate",
    ];
    assert_checks(
        host,
        || hooks.inode_create(task, odd, b"/n", mode),
        &expected,
    );

    assert_checks(
        host,
        || hooks.inode_link(task, file, etc, b"/n"),
        &[add, "data_t:file link"],
    );
    assert_checks(
        host,
        || hooks.inode_unlink(task, etc, file),
        &[remove, "data_t:file unlink"],
    );
    assert_checks(
        host,
        || hooks.inode_rmdir(task, etc, sub),
        &[remove, "log_t:dir rmdir"],
    );
    let expected = [
        remove,
        "data_t:file rename",
        "tmp_t:dir add_name remove_name search",
        "bin_t:file unlink",
    ];
    assert_checks(
        host,
        || hooks.inode_rename(task, etc, file, tmp, b"/n", Some(other)),
        &expected,
    );
    let expected = [
        remove,
        "log_t:dir rename",
        "log_t:dir reparent",
        "tmp_t:dir add_name search",
    ];
    assert_checks(
        host,
        || hooks.inode_rename(task, etc, sub, tmp, b"/n", None),
        &expected,
    );
    let expected = [
        remove,
        "log_t:dir rename",
        "etc_t:dir add_name",
        "tmp_t:dir rmdir",
    ];
    assert_checks(
        host,
        || hooks.inode_rename(task, etc, sub, etc, b"/n", Some(tmp)),
        &expected,
    );
}

#[test]
fn inode_operations() {
    let (host, task) = &host();
    let hooks = host.stack.hooks();
    let inodes = [FileType::Regular, FileType::Directory, FileType::Symlink]
        .map(|kind| host.inode(kind, &object("etc_t")));
    let [file, dir, link] = &inodes.each_ref().map(|inode| Dentry::new(b"/x", inode));
    let all = Access::READ | Access::WRITE | Access::EXEC;

    assert_checks(
        host,
        || hooks.inode_permission(task, file, all),
        &["etc_t:file read write execute"],
    );
    assert_checks(
        host,
        || hooks.inode_permission(task, file, Access::WRITE | Access::APPEND),
        &["etc_t:file append"],
    );
    assert_checks(
        host,
        || hooks.inode_permission(task, dir, all),
        &["etc_t:dir read write search"],
    );
    assert_checks(
        host,
        || hooks.inode_readlink(task, link),
        &["etc_t:lnk_file read"],
    );
    assert_checks(
        host,
        || hooks.inode_getattr(task, file),
        &["etc_t:file getattr"],
    );

    let setattr = |change: fn(&mut Iattr), expected| {
        let mut attr = Iattr::default();
        change(&mut attr);
        assert_checks(
            host,
            || hooks.inode_setattr(task, file, &attr),
            &[&format!("etc_t:file {expected}")],
        );
    };
    setattr(|attr| attr.mode = Some(Mode(0)), "setattr");
    setattr(|attr| attr.uid = Some(Uid(1)), "setattr");
    setattr(
        |attr| attr.mtime = Some(SetTime::At(std::time::UNIX_EPOCH)),
        "setattr",
    );
    setattr(
        |attr| (attr.atime, attr.mtime) = (Some(SetTime::Now), Some(SetTime::Now)),
        "write",
    );
    setattr(|attr| attr.size = Some(0), "write open");
    setattr(
        |attr| (attr.size, attr.through_file) = (Some(0), true),
        "write",
    );
    setattr(
        |attr| (attr.size, attr.mode) = (Some(0), Some(Mode(0))),
        "write setattr open",
    );

    assert_checks(
        host,
        || hooks.sb_statfs(task, file),
        &["fs_t:filesystem getattr"],
    );

    let [name, label] =
        &[&b"user.a"[..], b"security.selinux"].map(|name| XattrName::new(&host.stack, name));
    assert_checks(
        host,
        || hooks.inode_getxattr(task, file, name),
        &["etc_t:file getattr"],
    );
    assert_checks(
        host,
        || hooks.inode_listxattr(task, file),
        &["etc_t:file getattr"],
    );
    assert_checks(
        host,
        || hooks.inode_setxattr(task, file, name, b""),
        &["etc_t:file setattr"],
    );
    assert_checks(
        host,
        || hooks.inode_removexattr(task, file, name),
        &["etc_t:file setattr"],
    );
    let expected = [
        "etc_t:file relabelfrom",
        "port_t:file relabelto",
        "port_t fs_t:filesystem associate",
    ];
    assert_checks(
        host,
        || hooks.inode_setxattr(task, file, label, object("port_t").as_bytes()),
        &expected,
    );
    assert_eq!(
        hooks.inode_removexattr(task, file, label),
        Err(Errno::EACCES)
    );
}

#[test]
fn open_files() {
    let (host, task) = &host();
    let hooks = host.stack.hooks();
    let inode = &host.inode(FileType::Regular, &object("etc_t"));
    for (flags, expected) in [
        (OpenFlags::RDONLY, "etc_t:file read open"),
        (OpenFlags::EXEC, "etc_t:file read open"),
        (OpenFlags::RDWR, "etc_t:file read write open"),
        (
            OpenFlags::WRONLY | OpenFlags::APPEND,
            "etc_t:file append open",
        ),
    ] {
        assert_checks(
            host,
            || host.open(task, inode, flags).map(drop),
            &[expected],
        );
    }

    let file = &host
        .open(&host.task(ROOT), inode, OpenFlags::RDWR | OpenFlags::APPEND)
        .unwrap();
    let (fd, map) = ("unconfined_t:fd use", "etc_t:file map");
    assert_checks(
        host,
        || hooks.file_permission(task, file, Access::READ),
        &[fd, "etc_t:file read"],
    );
    assert_checks(
        host,
        || hooks.file_permission(task, file, Access::WRITE),
        &[fd, "etc_t:file append"],
    );
    let mmap = |file, prot, flags| move || hooks.mmap_file(task, file, prot, flags);
    assert_checks(
        host,
        mmap(Some(file), Prot::WRITE, MapFlags::PRIVATE),
        &[map, fd, "etc_t:file read"],
    );
    assert_checks(
        host,
        mmap(Some(file), Prot::WRITE, MapFlags::SHARED),
        &[map, fd, "etc_t:file read write"],
    );
    let expected = [map, "node_t:process execmem", fd, "etc_t:file read execute"];
    assert_checks(
        host,
        mmap(Some(file), Prot::WRITE | Prot::EXEC, MapFlags::PRIVATE),
        &expected,
    );
    assert_checks(
        host,
        mmap(None, Prot::EXEC, MapFlags::PRIVATE),
        &["node_t:process execmem"],
    );
}

#[test]
fn tasks() {
    let (host, task) = &host();
    let hooks = host.stack.hooks();
    let target = &host.task(&object("fs_t"));
    assert_checks(
        host,
        || hooks.capable(task, Cap::SETFCAP),
        &["node_t:capability setfcap"],
    );
    assert_checks(
        host,
        || hooks.capable(task, Cap::SYSLOG),
        &["node_t:capability2 syslog"],
    );
    assert_checks(
        host,
        || hooks.task_alloc(task, &host.bare_task()),
        &["node_t:process fork"],
    );
    for (signal, name) in [
        (0, "signull"),
        (libc::SIGKILL, "sigkill"),
        (libc::SIGSTOP, "sigstop"),
        (libc::SIGCHLD, "sigchld"),
        (libc::SIGTERM, "signal"),
    ] {
        assert_checks(
            host,
            || hooks.task_kill(task, target, Signal(signal as u32)),
            &[&format!("fs_t:process {name}")],
        );
    }
    let mut bprm = host.binprm(task, &object("bin_t"));
    assert_checks(
        host,
        || hooks.bprm_creds_for_exec(task, &mut bprm),
        &["bin_t:file execute_no_trans"],
    );
}

#[test]
fn records_name_the_task_and_the_path_but_not_mere_questions() {
    let host = Host::embedded();
    let (user, secret) = (
        host.task(USER),
        host.inode(FileType::Regular, &object("secret_t")),
    );
    let ask = |mask| {
        host.stack
            .hooks()
            .inode_permission(&user, &Dentry::new(b"/etc/shadow", &secret), mask)
    };
    assert_eq!(ask(Access::READ | Access::ACCESS), DENIED);
    assert_eq!(ask(Access::READ), DENIED);
    let [line] = &host.records.take()[..] else {
        panic!("expected one record")
    };
    assert!(
        line.contains(
            r#"denied  { read } for  pid=7 comm="test" path="/etc/shadow" scontext=user_u"#
        ),
        "{line}"
    );
}

#[test]
fn odd_opens_and_lost_privileges() {
    let (host, task) = &host();
    let (hooks, inode) = (
        host.stack.hooks(),
        &host.inode(FileType::Regular, &object("data_t")),
    );
    inode.update(&lsm_modules::Stat::new(
        Mode(0o4755),
        inode.uid(),
        inode.gid(),
    ));
    let dentry = &Dentry::new(b"/f", inode);
    let appending = OpenFlags::APPEND.access();
    assert_checks(
        host,
        || hooks.inode_permission(task, dentry, appending),
        &["data_t:file read append"],
    );
    let neither = OpenFlags::from_bits(3);
    assert_checks(
        host,
        || host.open(task, inode, neither).map(drop),
        &["data_t:file open ioctl"],
    );

    let [mut chown, mut write] = [Iattr::default(); 2];
    (chown.is_chown, write.drops_setuid) = (true, true);
    assert_checks(
        host,
        || hooks.inode_setattr(task, dentry, &chown),
        &["data_t:file setattr"],
    );
    let mut touch = write;
    (touch.atime, touch.mtime) = (Some(SetTime::Now), Some(SetTime::Now));
    assert_checks(
        host,
        || hooks.inode_setattr(task, dentry, &touch),
        &["data_t:file write"],
    );
    host.server().set_enforcing(true);
    assert_eq!(hooks.inode_setattr(task, dentry, &write), Ok(()));
    write.drops_caps = true;
    assert_checks(
        host,
        || hooks.inode_setattr(task, dentry, &write),
        &["data_t:file write"],
    );
}
