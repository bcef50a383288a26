use std::net::SocketAddr;
use std::sync::Arc;

use lsm_core::{Blobs, Stack, module};
use lsm_modules::capability::Capability;
use lsm_modules::*;

const ALICE: Uid = Uid(1000);
const RAW: CapSet = CapSet::NONE.with(Cap::NET_RAW);

fn stack() -> Stack<Security> {
    Stack::<Security>::builder()
        .module(Capability)
        .build()
        .unwrap()
}

fn task(cred: Cred) -> Task {
    Task::new(Pid(1), cred, Blobs::empty())
}

fn alice_with(caps: impl IntoIterator<Item = Cap>) -> Task {
    let mut cred = Cred::new(ALICE, Gid(1000));
    cred.cap_effective = caps.into_iter().collect();
    cred.cap_permitted = cred.cap_effective;
    task(cred)
}

fn roots_file(permissions: u32) -> Inode {
    let mode = Mode::new(FileType::Regular, permissions);
    Inode::new(&Stat::new(mode, Uid::ROOT, Gid(0)), Blobs::empty())
}

/// Asserts that `cap`, and no other, lets `check` pass.
#[track_caller]
fn needs(cap: Cap, denial: Errno, check: impl Fn(&Task) -> Result<(), Errno>) {
    assert_eq!(check(&alice_with([cap])), Ok(()));
    let others = (0..64).filter_map(Cap::new).filter(|&other| other != cap);
    assert_eq!(check(&alice_with(others)), Err(denial));
}

fn program(path: &str, permissions: u32) -> File {
    let inode = Arc::new(roots_file(permissions));
    File::new(path, inode, OpenFlags::EXEC, Blobs::empty())
}

fn exec(task: &Task, permissions: u32, prepare: impl FnOnce(&mut Binprm)) -> Result<Binprm, Errno> {
    let mut bprm = Binprm::new(task, program("/program", permissions), Blobs::empty());
    prepare(&mut bprm);
    stack().hooks().bprm_creds_for_exec(task, &mut bprm)?;
    stack().hooks().bprm_check_security(task, &bprm)?;
    Ok(bprm)
}

fn grant_net_raw(bprm: &mut Binprm) {
    let caps = bprm.file_caps.insert(FileCaps::default());
    (caps.permitted, caps.effective) = (RAW, true);
}

struct Labels;

#[module(name = "labels")]
impl Hooks for Labels {
    fn ismaclabel(&self, name: &[u8]) -> Option<()> {
        (name == b"security.label").then_some(())
    }
}

#[test]
fn it_runs_first_whatever_the_list_says() {
    for list in ["labels", "labels,capability"] {
        let builder = Stack::<Security>::builder()
            .module(Labels)
            .module(Capability);
        let stack = builder.order(list).build().unwrap();
        assert_eq!(
            stack.report().order().collect::<Vec<_>>(),
            ["capability", "labels"]
        );
    }
}

#[test]
fn only_the_effective_set_counts() {
    let stack = stack();
    for cap in (0..64).filter_map(Cap::new) {
        needs(cap, Errno::EPERM, |task| stack.hooks().capable(task, cap));
    }
    let mut root = task(Cred::root());
    root.cred.cap_effective = CapSet::NONE;
    assert_eq!(stack.hooks().capable(&root, Cap::CHOWN), Err(Errno::EPERM));
}

#[test]
fn privileged_attributes_need_a_capability_unless_a_module_claims_them() {
    let inode = roots_file(0o666);
    let dentry = Dentry::new(b"/file", &inode);
    let stack = stack();
    for (name, cap) in [
        ("security.label", Cap::SYS_ADMIN),
        ("trusted.x", Cap::SYS_ADMIN),
        ("security.capability", Cap::SETFCAP),
    ] {
        let name = XattrName::new(&stack, name.as_bytes());
        needs(cap, Errno::EPERM, |task| {
            stack.hooks().inode_setxattr(task, &dentry, &name, b"")
        });
        needs(cap, Errno::EPERM, |task| {
            stack.hooks().inode_removexattr(task, &dentry, &name)
        });
    }

    let stack = Stack::<Security>::builder()
        .module(Capability)
        .module(Labels)
        .build()
        .unwrap();
    for name in ["security.label", "user.x"] {
        let name = XattrName::new(&stack, name.as_bytes());
        assert_eq!(
            stack
                .hooks()
                .inode_setxattr(&alice_with([]), &dentry, &name, b""),
            Ok(())
        );
    }
}

#[test]
fn device_nodes_need_mknod() {
    let (stack, dir) = (stack(), roots_file(0o777));
    let mknod = |task: &Task, kind, dev| {
        stack
            .hooks()
            .inode_mknod(task, &dir, b"/node", Mode::new(kind, 0o600), dev)
    };
    needs(Cap::MKNOD, Errno::EPERM, |task| {
        mknod(task, FileType::CharDevice, Dev::new(1, 3))
    });
    needs(Cap::MKNOD, Errno::EPERM, |task| {
        mknod(task, FileType::BlockDevice, Dev(0))
    });
    assert_eq!(mknod(&alice_with([]), FileType::CharDevice, Dev(0)), Ok(()));
    assert_eq!(mknod(&alice_with([]), FileType::Fifo, Dev(0)), Ok(()));
}

#[test]
fn signalling_another_user_needs_kill() {
    let stack = stack();
    let mut target = task(Cred::root());
    target.cred.euid = ALICE;
    needs(Cap::KILL, Errno::EPERM, |task| {
        stack.hooks().task_kill(task, &target, Signal(15))
    });
    target.cred.suid = ALICE;
    assert_eq!(
        stack
            .hooks()
            .task_kill(&alice_with([]), &target, Signal(15)),
        Ok(())
    );
    // Its real and saved users are not known.
    target.described = false;
    needs(Cap::KILL, Errno::EPERM, |task| {
        stack.hooks().task_kill(task, &target, Signal(15))
    });
}

#[test]
fn raw_sockets_and_low_ports_need_their_capabilities() {
    let stack = stack();
    let socket = |family, kind| Socket::new(family, kind, Protocol::DEFAULT, Blobs::empty());
    for raw in [
        socket(Family::INET6, SockType::RAW),
        socket(Family::PACKET, SockType::DGRAM),
    ] {
        needs(Cap::NET_RAW, Errno::EPERM, |task| {
            stack.hooks().socket_create(task, &raw)
        });
    }
    let netlink = socket(Family::NETLINK, SockType::RAW);
    assert_eq!(
        stack.hooks().socket_create(&alice_with([]), &netlink),
        Ok(())
    );

    let tcp = socket(Family::INET, SockType::STREAM);
    let port = |port| SockAddr::from(SocketAddr::from(([0; 4], port)));
    let unspecified = SockAddr::from_bytes(&[&[0, 0], &port(80).as_bytes()[2..]].concat()).unwrap();
    for low in [port(1), port(1023), unspecified] {
        needs(Cap::NET_BIND_SERVICE, Errno::EACCES, |task| {
            stack.hooks().socket_bind(task, &tcp, &low)
        });
    }
    for free in [port(0), port(1024)] {
        assert_eq!(
            stack.hooks().socket_bind(&alice_with([]), &tcp, &free),
            Ok(())
        );
    }
}

#[test]
fn a_plain_exec_keeps_only_ambient_capabilities() {
    let mut alice = alice_with([Cap::NET_RAW, Cap::KILL]);
    (alice.cred.cap_inheritable, alice.cred.cap_ambient) = (RAW, RAW);
    let plain = exec(&alice, 0o755, |_| ()).unwrap();
    assert_eq!(
        (plain.cred.cap_permitted, plain.cred.cap_effective),
        (RAW, RAW)
    );
    assert!(!plain.secure_exec);

    let set_gid = exec(&alice, 0o2755, |_| ()).unwrap();
    assert_eq!(
        (set_gid.cred.fsgid, set_gid.cred.cap_permitted),
        (Gid(0), CapSet::NONE)
    );
    assert_eq!(exec(&alice, 0o2745, |_| ()).unwrap().cred, plain.cred);
}

#[test]
fn root_gets_its_bounding_set() {
    let mut root = task(Cred::new(Uid::ROOT, Gid(0)));
    root.cred.cap_bounding = RAW;
    let bprm = exec(&root, 0o755, |_| ()).unwrap();
    assert_eq!((bprm.cred.cap_effective, bprm.secure_exec), (RAW, false));

    let bprm = exec(&alice_with([]), 0o4755, |_| ()).unwrap();
    assert_eq!(
        (bprm.cred.uid, bprm.cred.euid, bprm.cred.suid),
        (ALICE, Uid::ROOT, Uid::ROOT)
    );
    assert_eq!(
        (bprm.cred.cap_effective, bprm.secure_exec),
        (CapSet::ALL, true)
    );
}

#[test]
fn file_capabilities_are_granted_whole_or_not_at_all() {
    let mut alice = alice_with([]);
    for permissions in [0o755, 0o4755] {
        let bprm = exec(&alice, permissions, grant_net_raw).unwrap();
        assert_eq!((bprm.cred.cap_effective, bprm.secure_exec), (RAW, true));
    }
    alice.cred.cap_bounding = CapSet::ALL.without(Cap::NET_RAW);
    assert_eq!(exec(&alice, 0o755, grant_net_raw).err(), Some(Errno::EPERM));
}

#[test]
fn nosuid_and_no_new_privs_grant_nothing() {
    let mut alice = alice_with([]);
    let on_nosuid = exec(&alice, 0o6755, |bprm| {
        grant_net_raw(bprm);
        bprm.nosuid = true;
    });
    assert_eq!(on_nosuid.unwrap().cred, alice.cred);
    alice.no_new_privs = true;
    assert_eq!(
        exec(&alice, 0o6755, grant_net_raw).unwrap().cred,
        alice.cred
    );
}

#[test]
fn a_script_grants_nothing() {
    let mut alice = alice_with([]);
    let bprm = exec(&alice, 0o6755, |bprm| {
        grant_net_raw(bprm);
        // Nor does an interpreter that is itself a script.
        let chain = [program("/wrapper", 0o4755), program("/bin/sh", 0o755)];
        bprm.interpreters = chain.map(Interpreter::new).into();
    })
    .unwrap();
    assert_eq!((&bprm.cred, bprm.secure_exec), (&alice.cred, false));

    alice.exec(&bprm);
    assert_eq!(alice.comm, Comm::new("program"));
    assert_eq!(alice.exe, Some(Exe::new("/bin/sh", None)));
}

#[test]
fn an_interpreter_grants_what_its_own_file_and_mount_allow() {
    let alice = alice_with([]);
    let run = |permissions, has_caps: bool, nosuid: bool| {
        let mut interpreter = Interpreter::new(program("/bin/sh", permissions));
        let bprm = exec(&alice, 0o755, |bprm| {
            grant_net_raw(bprm);
            interpreter.file_caps = bprm.file_caps.take().filter(|_| has_caps);
            (interpreter.nosuid, bprm.nosuid) = (nosuid, !nosuid);
            bprm.interpreters.push(interpreter);
        });
        let cred = bprm.unwrap().cred;
        (cred.euid, cred.cap_effective)
    };
    assert_eq!(run(0o4755, false, false), (Uid::ROOT, CapSet::ALL));
    assert_eq!(run(0o755, true, false), (ALICE, RAW));
    assert_eq!(run(0o4755, true, true), (ALICE, CapSet::NONE));
}

#[test]
fn a_script_that_is_found_out_late_keeps_no_privilege() {
    let (stack, alice) = (stack(), alice_with([]));
    let late: [fn(&mut Binprm); 2] = [
        |bprm| bprm.file = program("/bin/sh", 0o755),
        |bprm| (bprm.interpreters).push(Interpreter::new(program("/bin/sh", 0o755))),
    ];
    for name_interpreter in late {
        let mut plain = exec(&alice, 0o755, |_| ()).unwrap();
        name_interpreter(&mut plain);
        assert_eq!(stack.hooks().bprm_check_security(&alice, &plain), Ok(()));

        let mut bprm = exec(&alice, 0o4755, |_| ()).unwrap();
        name_interpreter(&mut bprm);
        let verdict = stack.hooks().bprm_check_security(&alice, &bprm);
        assert_eq!(verdict, Err(Errno::EPERM));

        (stack.hooks().bprm_creds_for_exec(&alice, &mut bprm)).unwrap();
        assert_eq!(stack.hooks().bprm_check_security(&alice, &bprm), Ok(()));
        assert_eq!(bprm.cred, alice.cred);
    }
}
