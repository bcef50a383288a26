//! Attaching and detaching.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use lsm_core::{Blobs, HookId, Stack};
use lsm_modules::bpf::{Bytecode, Config, Error, Link, Loader, Map, Object, Program};
use lsm_modules::*;

use crate::host::*;

// Hosts hand all of these to other threads, with either engine built in.
const _: &(dyn Send + Sync) =
    &None::<(Bytecode, Config, Error, Link, Loader, Map, Object, Program)>;

#[test]
fn attaching_needs_bpf_in_the_order() {
    let builder = Stack::<Security>::builder().module_with(|cx| Config::new().init(cx));
    let stack = builder.order("none").build().unwrap();
    let object = Loader::new().load(&object_file("eperm.v3")).unwrap();
    assert!(matches!(object.attach(&stack), Err(Error::Inactive)));
}

#[test]
fn one_of_two_instances_must_be_named() {
    let object = Loader::new().load(&object_file("eperm.v3")).unwrap();
    for order in ["trial,bpf", "bpf,trial"] {
        let builder = Stack::<Security>::builder().module_with(|cx| Config::new().init(cx));
        let builder = builder.module_with_as("trial", |cx| Config::new().init(cx));
        let stack = builder.permissive("trial").order(order).build().unwrap();
        let unnamed = object.attach(&stack);
        assert!(matches!(unnamed, Err(Error::Ambiguous(names)) if names.join(",") == order));
        let misspelt = object.attach_named(&stack, "trail");
        assert!(matches!(misspelt, Err(Error::NoSuchModule(_))));
        let _trial = object.attach_named(&stack, "trial").unwrap();
        assert_eq!(open(&stack), Ok(()));
        let _enforced = object.attach_named(&stack, "bpf").unwrap();
        assert_eq!(open(&stack), Err(Errno::EPERM));
    }
}

#[test]
fn a_link_outlives_its_object_and_its_stack() {
    let (stack, other) = (stack(), stack());
    let attach = || {
        Loader::new()
            .load(&object_file("eperm.v3"))
            .unwrap()
            .attach(&stack)
            .unwrap()
    };
    let (old, new) = (attach(), attach());
    drop(old);
    assert_eq!((open(&stack), open(&other)), (Err(Errno::EPERM), Ok(())));
    drop(new);
    assert_eq!(open(&stack), Ok(()));
    let last = attach();
    drop(stack);
    drop(last);
}

#[test]
fn an_observer_may_own_another_link() {
    let (done, finished) = mpsc::channel();
    thread::spawn(move || {
        let (stack, bytes) = (stack(), object_file("eperm.v3"));
        let owned = Loader::new().load(&bytes).unwrap().attach(&stack).unwrap();
        let loader = Loader::new().on_denial(move |_| _ = std::hint::black_box(&owned));
        let link = loader.load(&bytes).unwrap().attach(&stack).unwrap();
        drop(loader);
        drop(link);
        // Until they leave, threads that are reading any cell keep what it has retired.
        while open(&stack).is_err() {
            thread::yield_now();
        }
        done.send(()).unwrap();
    });
    finished.recv_timeout(Duration::from_secs(60)).unwrap();
}

#[test]
fn every_standard_hook_takes_a_program() {
    let (stack, task, file, socket) = (stack(), task(), file("/a", 0), socket());
    let (t, d, i, mode) = (&task, &file.dentry(), &*file.inode, Mode(0));
    let mut bprm = Binprm::new(t, crate::host::file("/b", 0), Blobs::empty());
    let (name, address) = (
        XattrName::new(&stack, b"user.a"),
        SockAddr::unix(b"/s").unwrap(),
    );
    for object in on_each_engine("every_hook") {
        let hooks = object.programs().iter().map(|program| program.hook());
        // One is between modules. The other runs the programs of several of Linux's hooks.
        let all = HookId::<Security>::all().map(|hook| hook.name());
        assert!(hooks.eq(all.filter(|name| !["audit_rule_match", "path_change"].contains(name))));
        let (_link, h) = (object.attach(&stack).unwrap(), stack.hooks());
        let verdicts = [
            h.capable(t, Cap::KILL),
            h.inode_init_security(t, None, d),
            h.inode_permission(t, d, Access::READ),
            h.inode_create(t, i, b"/c", mode),
            h.inode_mkdir(t, i, b"/c", mode),
            h.inode_mknod(t, i, b"/c", mode, Dev(0)),
            h.inode_symlink(t, i, b"/c", b"a"),
            h.inode_link(t, d, i, b"/c"),
            h.inode_unlink(t, i, d),
            h.inode_rmdir(t, i, d),
            h.inode_rename(t, i, d, i, b"/c", None),
            h.inode_readlink(t, d),
            h.inode_getattr(t, d),
            h.inode_setattr(t, d, &Iattr::default()),
            h.inode_getxattr(t, d, &name),
            h.inode_listxattr(t, d),
            h.inode_setxattr(t, d, &name, b""),
            h.inode_removexattr(t, d, &name),
            h.sb_statfs(t, d),
            h.file_open(t, &file),
            h.file_permission(t, &file, Access::READ),
            h.mmap_file(t, None, Prot::READ, MapFlags::PRIVATE),
            h.task_alloc(t, t),
            h.task_kill(t, t, Signal(0)),
            h.bprm_creds_for_exec(t, &mut bprm),
            h.bprm_check_security(t, &bprm),
            h.socket_create(t, &socket),
            h.socket_bind(t, &socket, &address),
            h.socket_connect(t, &socket, &address),
            h.socket_sendmsg(t, &socket, None, 0),
            h.socket_recvmsg(t, &socket, 0),
        ];
        assert_eq!(verdicts, [Err(Errno::EACCES); _]);
        let answers = (
            h.inode_getsecctx(i),
            h.task_getsecctx(t),
            h.ismaclabel(b"a"),
        );
        assert_eq!(answers, (None, None, None));
        assert_eq!(h.d_instantiate(d, None), Ok(()));
        h.inode_post_setxattr(t, d, &name, b"");
        h.file_release(t, &file);
        h.bprm_committing_creds(t, &bprm);
        h.syscall_exit(t, &Syscall::new(&stack, Arch::X86_64, 0, [0; 4], Ok(0)));
        assert_eq!(int(&object, "runs") as usize, object.programs().len());
    }
}
