//! A program sees what the host knows, and faults on what it does not.

use std::net::SocketAddr;
use std::sync::Arc;

use lsm_core::{Blobs, Stack};
use lsm_modules::bpf::{Fault, Object};
use lsm_modules::*;

use crate::host::*;

pub fn inode(mode: u32, owner: u32) -> Arc<Inode> {
    let stat = Stat::new(Mode(mode), Uid(owner), Gid(42));
    Arc::new(Inode::new(&stat, Blobs::empty()))
}

/// Makes a call that one program must deny, and returns its fault.
pub fn fault(
    object: &Object,
    program: &str,
    call: impl FnOnce(&Stack<Security>) -> Result<(), Errno>,
) -> Option<Fault> {
    let (stack, program) = (stack(), object.program(program).unwrap());
    let before: Vec<_> = program.faults().collect();
    let _link = object.only(program.name()).unwrap().attach(&stack).unwrap();
    assert_eq!(call(&stack), Err(Errno::EPERM), "{program:?}");
    let counted = program.faults().find(|count| !before.contains(count));
    counted.map(|(fault, _)| fault)
}

fn pick(object: &Object, which: usize) {
    (object.set_global("which", &(which as u32).to_le_bytes())).unwrap();
}

/// A host that knows everything.
pub struct Details {
    parent: Option<Task>,
    names: UtsName,
    directory: Arc<Inode>,
}

impl Details {
    pub fn of(parent: Option<Task>, directory_mode: u32) -> Option<Arc<dyn TaskDetails>> {
        let mut names = UtsName::current();
        names.nodename = b"box".into();
        let mut stat = Stat::new(Mode(directory_mode), Uid::ROOT, Gid(0));
        stat.fs_magic = 0xef53;
        let directory = Arc::new(Inode::new(&stat, Blobs::empty()));
        Some(Arc::new(Self {
            parent,
            names,
            directory,
        }))
    }
}

impl TaskDetails for Details {
    fn namespace(&self, task: &Task, kind: Namespace) -> Option<u32> {
        Some(task.pid.0 * 100 + kind as u32)
    }

    fn net_cookie(&self, _: &Task) -> Option<u64> {
        Some(1 << 40)
    }

    fn cgroup_id(&self, _: &Task) -> Option<u64> {
        Some(1 << 41)
    }

    fn uts_name(&self, _: &Task) -> Option<&UtsName> {
        Some(&self.names)
    }

    fn parent(&self, _: &Task) -> Option<&Task> {
        self.parent.as_ref()
    }

    fn exe_stat(&self, _: &Task) -> Option<Stat> {
        Some(file("/bin/vi", 77).inode.stat())
    }

    fn directory(&self, _: &Task, path: &[u8]) -> Option<Arc<Inode>> {
        (path == b"/etc").then(|| self.directory.clone())
    }
}

/// In the order of `VALUES` in the program.
#[rustfmt::skip]
const VALUES: [i64; 21] = [
    77, 0x1_0000_0002,
    33, b's' as i64, 1, 702,
    4100, 4101, 4102, 4103, 4104, 4105, 4106, 1 << 40, b'o' as i64, 1 << 41,
    0o40_755, 0xef53,
    9, 8 << 20 | 1, 0x9123_683e,
];

#[test]
fn what_the_host_supplies_is_seen() {
    let mut parent = Task::new(Pid(7), Cred::new(Uid(33), Gid(33)), Blobs::empty());
    (parent.ppid, parent.comm) = (Pid(1), Comm::new("sh"));
    parent.details = Details::of(None, 0);
    let mut task = task();
    task.exe = Some(Exe::new("/bin/vi", None));
    task.details = Details::of(Some(parent), 0o40_755);
    let mut stat = Stat::new(Mode(0o100_644), Uid::ROOT, Gid(0));
    let (dev, ino) = (Dev::new(8, 1), 9);
    (stat.id, stat.fs_magic) = (Some(FileId { dev, ino }), 0x9123_683e);
    let inode = Arc::new(Inode::new(&stat, Blobs::empty()));
    let file = File::new("/etc/motd", inode, OpenFlags::RDONLY, Blobs::empty());
    for object in on_each_engine("linux_values") {
        for (which, value) in VALUES.into_iter().enumerate() {
            pick(&object, which);
            for program in ["direct", "probed"] {
                let values = seen(&object, program, |s| s.hooks().file_open(&task, &file));
                assert_eq!(values, [value], "{program} {which}");
            }
        }
    }
}

#[test]
fn what_it_does_not_supply_is_a_fault() {
    struct Silent;
    impl TaskDetails for Silent {}

    struct Broken;
    impl TaskDetails for Broken {
        fn namespace(&self, _: &Task, _: Namespace) -> Option<u32> {
            std::panic::resume_unwind(Box::new(()))
        }
    }

    let mut tasks = [task(), task(), task()];
    tasks[0].ppid = Pid(0);
    tasks[1].exe = Some(Exe::new("/bin/vi", None));
    tasks[1].details = Some(Arc::new(Silent));
    tasks[2].details = Some(Arc::new(Broken));
    let file = File::new(
        "/etc/motd",
        inode(0o644, 0),
        OpenFlags::RDONLY,
        Blobs::empty(),
    );
    for object in on_each_engine("linux_values") {
        for which in 0..VALUES.len() {
            pick(&object, which);
            for (task, program) in tasks.iter().flat_map(|t| [(t, "direct"), (t, "probed")]) {
                let fault = fault(&object, program, |s| s.hooks().file_open(task, &file));
                assert_eq!(fault, Some(Fault::Unknown), "{program} {which}");
            }
        }
        let fault = |program, call: &dyn Fn(&Stack<Security>) -> _| fault(&object, program, call);
        let capable = fault("target_namespace", &|s| {
            s.hooks().capable(&task(), Cap::KILL)
        });
        assert_eq!(capable, Some(Fault::Unknown));
        assert_eq!(fault("whole_inode", &open), Some(Fault::OutOfBounds));
    }
}

#[test]
fn a_task_that_is_not_described_has_only_its_thread_and_file_ids() {
    let (mut task, file) = (task(), file("/a", 0));
    task.described = false;
    let open = |s: &Stack<Security>| s.hooks().file_open(&task, &file);
    for object in on_each_engine("linux_values") {
        assert_eq!(seen(&object, "who", open), [41, 1000, 100]);
        for which in 1..8 {
            pick(&object, which);
            assert_eq!(fault(&object, "who", open), Some(Fault::Unknown), "{which}");
        }
    }
}

#[test]
fn a_hook_with_no_task_makes_none_up() {
    let file = file("/a", 0);
    for object in on_each_engine("linux_values") {
        for which in 0..4 {
            pick(&object, which);
            let (stack, program) = (stack(), object.program("nobody").unwrap());
            let _link = object.only(program.name()).unwrap().attach(&stack).unwrap();
            assert_eq!(stack.hooks().d_instantiate(&file.dentry(), None), Ok(()));
            let faults = Vec::from_iter(program.faults());
            assert_eq!(faults, [(Fault::Unknown, which as u64 + 1)]);
        }
    }
}

#[test]
fn a_constructors_default_is_not_taken_for_a_value() {
    let (task, file) = (
        task(),
        File::new("/a", inode(0o644, 0), OpenFlags::INCOMPLETE, Blobs::empty()),
    );
    let mut attr = Iattr::default();
    (attr.size, attr.through_file) = (Some(0), true);
    let open = |s: &Stack<Security>| s.hooks().file_open(&task, &file);
    for object in on_each_engine("linux_values") {
        assert_eq!(fault(&object, "links", open), Some(Fault::Unknown));
    }
    for object in on_each_engine("linux_hooks") {
        let truncate = |s: &Stack<Security>| s.hooks().inode_setattr(&task, &file.dentry(), &attr);
        assert_eq!(
            fault(&object, "file_truncate", truncate),
            Some(Fault::Unknown)
        );
        assert_eq!(fault(&object, "file_open", open), Some(Fault::Unknown));
        // An open file has lost the flags in doubt.
        let read = |s: &Stack<Security>| s.hooks().file_permission(&task, &file, Access::READ);
        assert_eq!(seen(&object, "file_permission", read), [0]);
    }
}

#[test]
fn the_link_count_has_both_its_names() {
    let file = file("/a", 0);
    let mut stat = file.inode.stat();
    stat.nlink = 3;
    file.inode.update(&stat);
    for object in on_each_engine("linux_values") {
        assert_eq!(
            seen(&object, "links", |s| s.hooks().file_open(&task(), &file)),
            [3; 3]
        );
    }
}

#[test]
fn a_socket_has_the_protocol_and_the_addresses_that_linux_would_give_it() {
    let (task, to) = (task(), SockAddr::unix(b"/s").unwrap());
    let socket = |family, kind, n| Socket::new(family, kind, Protocol(n), Blobs::empty());
    let at = |text: &str| text.parse::<SocketAddr>().unwrap();
    for object in on_each_engine("linux_values") {
        let see = |program, socket: &Socket| {
            seen(&object, program, |s| {
                s.hooks().socket_connect(&task, socket, &to)
            })
        };
        for (family, kind, asked, expected) in [
            (Family::INET, SockType::STREAM, 0, [6, 1, 2]),
            (Family::INET6, SockType::DGRAM, 0, [17, 2, 10]),
            (Family::INET, SockType::DGRAM, 1, [1, 2, 2]),
            (Family::INET, SockType::new(10), 8, [0, 10, 17]),
            (Family::UNIX, SockType::RAW, 1, [0, 2, 1]),
        ] {
            assert_eq!(see("protocol", &socket(family, kind, asked)), expected);
        }

        let [v4, v6] = [Family::INET, Family::INET6].map(|f| socket(f, SockType::STREAM, 0));
        let fault = fault(&object, "ends", |s| {
            s.hooks().socket_connect(&task, &v4, &to)
        });
        assert_eq!(fault, Some(Fault::Unknown));
        v4.set_addresses(at("192.0.2.1:80"), None);
        assert_eq!(see("ends", &v4), [80, 0, 0x0102_00c0, 0]);
        v4.set_addresses(at("0.0.0.0:80"), Some(at("192.0.2.2:443")));
        assert_eq!(see("ends", &v4), [80, 0xbb01, 0, 0x0202_00c0]);
        v6.set_addresses(at("[::1]:80"), Some(at("[2001:db8::]:443")));
        assert_eq!(see("ends", &v6), [80, 0xbb01, 1, 0xb80d_0120]);
    }
}
