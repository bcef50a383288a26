//! Every standard hook is checked by SELinux, or says here why it is not.

use crate::host::{DENIED, Host, ROOT, object};
use lsm_core::HookId;
use lsm_modules::{
    Access, Cap, Dentry, Dev, Family, FileType, Iattr, MapFlags, Mode, OpenFlags, Prot, Protocol,
    Security, Signal, SockAddr, SockType, Socket, XattrName,
};
use std::collections::BTreeSet;

const EXEMPT: &[(&str, &str)] = &[
    ("d_instantiate", "labels an inode, for no task"),
    (
        "inode_init_security",
        "labels what was checked before it was created",
    ),
    ("inode_post_setxattr", "applies what inode_setxattr checked"),
    (
        "bprm_committing_creds",
        "applies what bprm_creds_for_exec checked",
    ),
    ("path_change", "is checked at the inode hooks, as in Linux"),
    ("inode_getsecctx", "only gives a label"),
    ("task_getsecctx", "only gives a label"),
    ("audit_rule_match", "only compares labels"),
    ("ismaclabel", "only names the label's attribute"),
    (
        "file_release",
        "cannot deny, and Linux checks nothing at a close",
    ),
    ("syscall_exit", "cannot deny, and is for audit"),
];

#[test]
fn every_hook_denies_a_task_with_no_rules_or_is_exempt() {
    let host = Host::embedded();
    let (hooks, root) = (host.stack.hooks(), &host.task(ROOT));
    let task = &host.task(&object("node_t"));
    let dir = &host.inode(FileType::Directory, &object("data_t"));
    let inode = &host.inode(FileType::Regular, &object("data_t"));
    let (dentry, mode) = (&Dentry::new(b"/x", inode), Mode(0o644));
    let file = &host.open(root, inode, OpenFlags::RDONLY).unwrap();
    let name = &XattrName::new(&host.stack, b"user.a");
    let bprm = &mut host.binprm(task, &object("bin_t"));
    let blobs = host.stack.blobs().unwrap();
    let socket = &Socket::new(Family::UNIX, SockType::STREAM, Protocol(0), blobs);
    let address = &SockAddr::unix(b"/s").unwrap();
    hooks.socket_create(root, socket).unwrap();

    macro_rules! denied {
        ($($hook:ident($($argument:expr),*);)*) => {
            [$({
                assert_eq!(hooks.$hook(task, $($argument),*), DENIED, stringify!($hook));
                stringify!($hook)
            }),*]
        };
    }
    let checked = denied! {
        capable(Cap::CHOWN);
        inode_permission(dentry, Access::READ);
        inode_create(dir, b"/n", mode);
        inode_mkdir(dir, b"/n", mode);
        inode_mknod(dir, b"/n", Mode::new(FileType::Fifo, 0), Dev(0));
        inode_symlink(dir, b"/n", b"x");
        inode_link(dentry, dir, b"/n");
        inode_unlink(dir, dentry);
        inode_rmdir(dir, dentry);
        inode_rename(dir, dentry, dir, b"/n", None);
        inode_readlink(dentry);
        inode_getattr(dentry);
        inode_setattr(dentry, &Iattr::default());
        inode_getxattr(dentry, name);
        inode_listxattr(dentry);
        inode_setxattr(dentry, name, b"");
        inode_removexattr(dentry, name);
        sb_statfs(dentry);
        file_open(file);
        file_permission(file, Access::READ);
        mmap_file(Some(file), Prot::READ, MapFlags::PRIVATE);
        task_alloc(&host.bare_task());
        task_kill(root, Signal(15));
        bprm_creds_for_exec(bprm);
        bprm_check_security(bprm);
        socket_create(socket);
        socket_bind(socket, address);
        socket_connect(socket, address);
        socket_sendmsg(socket, None, 1);
        socket_recvmsg(socket, 1);
    };

    let mut rest = BTreeSet::from_iter(HookId::<Security>::all().map(HookId::name));
    for hook in checked
        .into_iter()
        .chain(EXEMPT.iter().map(|(hook, _)| *hook))
    {
        assert!(rest.remove(hook), "{hook} is no hook, or is listed twice");
    }
    assert!(
        rest.is_empty(),
        "{rest:?}: add an SELinux check, or an exemption"
    );
}
