//! Each hook's arguments and result, against Linux 6.12's.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use lsm_core::{Blobs, HookId, Stack};
use lsm_modules::bpf::{Config, Fault, Loader, Object};
use lsm_modules::*;

use crate::arguments::texts;
use crate::host::*;
use crate::linux_values::{fault, inode};

type Call<'a> = &'a dyn Fn(&Stack<Security>) -> Result<(), Errno>;

/// A task in a system call with these flags.
fn calling(flags: u64) -> Task {
    struct Flags(u64);
    impl TaskDetails for Flags {
        fn call_flags(&self, _: &Task) -> Option<u64> {
            Some(self.0)
        }
    }
    let mut task = task();
    task.details = Some(Arc::new(Flags(flags)));
    task
}

fn change(set: impl FnOnce(&mut Iattr)) -> Iattr {
    let mut attr = Iattr::default();
    set(&mut attr);
    attr
}

/// The verdict when `program` returns `-errno`.
fn verdict(object: &Object, program: &str, errno: Errno, call: Call<'_>) -> Result<(), Errno> {
    let stack = stack();
    let _link = object.only(program).unwrap().attach(&stack).unwrap();
    (object.set_global("result", &(-errno.get()).to_le_bytes())).unwrap();
    let verdict = call(&stack);
    object.set_global("result", &[0; 4]).unwrap();
    verdict
}

#[test]
fn only_an_open_has_may_open() {
    let (regular, directory, socket) = (0o100_644, 0o40_755, 0o140_777);
    let truncating = OpenFlags::WRONLY | OpenFlags::TRUNC;
    for object in on_each_engine("linux_hooks") {
        for (mode, mask, expected) in [
            (regular, OpenFlags::WRONLY.access(), 0x22),
            (
                regular,
                (OpenFlags::RDWR | OpenFlags::APPEND).access(),
                0x2e,
            ),
            (regular, truncating.access(), 0x22),
            (regular, (truncating | OpenFlags::APPEND).access(), 0x2a),
            (regular, OpenFlags::EXEC.access(), 0x21),
            (regular, Access::WRITE | Access::NO_OPEN, 0x02),
            (regular, Access::WRITE | Access::ACCESS, 0x12),
            (directory, Access::READ, 0x24),
            (directory, Access::EXEC, 0x01),
            (directory, Access::WRITE | Access::EXEC, 0x03),
            (directory, Access::EXEC | Access::CHDIR, 0x41),
            (socket, Access::WRITE, 0x02),
        ] {
            let inode = inode(mode, 0);
            let values = seen(&object, "inode_permission", |s| {
                (s.hooks()).inode_permission(&task(), &Dentry::new(b"/a", &inode), mask)
            });
            assert_eq!(values, [expected], "{mask:?}");
        }
    }
}

#[test]
fn an_access_control_list_meets_its_own_hooks_and_not_those_of_attributes() {
    let (stack, task, file) = (stack(), task(), file("/a", 0));
    let (hooks, dentry) = (stack.hooks(), &file.dentry());
    let verdicts = |name: &str| {
        let name = &XattrName::new(&stack, name.as_bytes());
        hooks.inode_post_setxattr(&task, dentry, name, b"");
        [
            hooks.inode_getxattr(&task, dentry, name),
            hooks.inode_setxattr(&task, dentry, name, b""),
            hooks.inode_removexattr(&task, dentry, name),
        ]
    };
    let (allowed, denied) = ([Ok(()); 3], [Err(Errno::EACCES); 3]);
    let lists = ["system.posix_acl_access", "system.posix_acl_default"];
    for object in on_each_engine("every_hook") {
        let _link = object.attach(&stack).unwrap();
        assert_eq!(lists.map(verdicts), [allowed; 2]);
        assert_eq!(int(&object, "runs"), 2, "only `ismaclabel` sees each name");
    }
    for object in on_each_engine("acls") {
        let _link = object.attach(&stack).unwrap();
        assert_eq!(verdicts("system.posix_acl_other"), allowed);
        assert_eq!(lists.map(verdicts), [allowed, denied]);
        assert_eq!(int(&object, "runs"), 8);
    }
}

#[test]
fn having_no_label_to_store_is_no_denial() {
    let (task, file) = (task(), file("/a", 0));
    let create: Call<'_> = &|s| s.hooks().inode_init_security(&task, None, &file.dentry());
    for object in on_each_engine("linux_hooks") {
        let create = |errno| verdict(&object, "inode_init_security", errno, create);
        assert_eq!(create(Errno::EOPNOTSUPP), Ok(()));
        assert_eq!(create(Errno::EACCES), Err(Errno::EACCES));
        let open = verdict(&object, "file_open", Errno::EOPNOTSUPP, &open);
        assert_eq!(open, Err(Errno::EOPNOTSUPP));
    }
}

#[test]
fn modes_and_flags_are_in_the_kernels_form() {
    let (mut task, dir, mut file) = (task(), inode(0o40_755, 0), file("/a", 0));
    task.personality = 0x40_0000;
    let spent = libc::O_CREAT | libc::O_EXCL | libc::O_TRUNC;
    let flags = libc::O_WRONLY | libc::O_APPEND | libc::O_CLOEXEC | spent;
    file.flags = OpenFlags::from_bits(flags as u32);
    let (t, kept) = (&task, i64::from(libc::O_WRONLY | libc::O_APPEND));
    let packet = Socket::new(Family::INET, SockType::new(10), Protocol(8), Blobs::empty());
    let device = Dev::new(8, 0x101);
    #[rustfmt::skip]
    let cases: [(&str, Call<'_>, &[i64]); 7] = [
        ("inode_create", &|s| s.hooks().inode_create(t, &dir, b"/b", Mode(0o644)), &[0o100_644]),
        ("inode_mkdir", &|s| s.hooks().inode_mkdir(t, &dir, b"/b", Mode(0o47_755)), &[0o1755]),
        ("inode_mknod", &|s| s.hooks().inode_mknod(t, &dir, b"/b", Mode(0o60_600), device), &[0o60_600, 0x80_0101]),
        ("file_open", &|s| s.hooks().file_open(t, &file), &[kept | i64::from(spent)]),
        ("file_permission", &|s| s.hooks().file_permission(t, &file, Access::WRITE), &[kept]),
        ("mmap_file", &|s| s.hooks().mmap_file(t, None, Prot::READ, MapFlags::PRIVATE), &[1, 5]),
        ("socket_create", &|s| s.hooks().socket_create(t, &packet), &[17]),
    ];
    for object in on_each_engine("linux_hooks") {
        for (program, call, expected) in cases {
            assert_eq!(seen(&object, program, call), expected, "{program}");
        }
    }
}

#[test]
fn a_mapping_has_the_personality_that_the_details_give() {
    struct Personality(Option<u32>);
    impl lsm_modules::TaskDetails for Personality {
        fn personality(&self, _: &lsm_modules::Task) -> Option<u32> {
            self.0
        }
    }
    let [mut old, mut unknown] = [task(), task()];
    old.details = Some(std::sync::Arc::new(Personality(Some(0x40_0000))));
    unknown.details = Some(std::sync::Arc::new(Personality(None)));
    for object in on_each_engine("linux_hooks") {
        for (task, asked, expected) in [(&old, Prot::READ, [1, 5]), (&unknown, Prot::WRITE, [2, 2])]
        {
            let call: Call<'_> = &|s| s.hooks().mmap_file(task, None, asked, MapFlags::PRIVATE);
            assert_eq!(seen(&object, "mmap_file", call), expected);
        }
        let stack = stack();
        let _link = object.attach(&stack).unwrap();
        let verdict = stack
            .hooks()
            .mmap_file(&unknown, None, Prot::READ, MapFlags::PRIVATE);
        assert_eq!(verdict, Err(Errno::EPERM));
    }
}

#[test]
fn a_change_of_attributes_has_the_kernels_bits() {
    let (now, then) = (
        Some(SetTime::Now),
        Some(SetTime::At(SystemTime::UNIX_EPOCH)),
    );
    let truncate = |a: &mut Iattr| (a.size, a.through_file, a.on_open) = (Some(0), true, true);
    #[rustfmt::skip]
    let cases = [
        (0o100_644, change(|a| a.mode = Some(Mode(0o600))), [0x41, 0o100_600, -1, -1]),
        (0o100_644, change(|a| a.uid = Some(Uid(5))), [0x842, 0o100_644, 5, -1]),
        (0o106_755, change(|a| a.gid = Some(Gid(5))), [0x1845, 0o100_755, -1, -1]),
        (0o42_755, change(|a| a.gid = Some(Gid(5))), [0x44, 0o42_755, -1, -1]),
        (0o100_644, change(|a| a.size = Some(7)), [0x8, 0o100_644, -1, 7]),
        (0o100_644, change(truncate), [0xa068, 0o100_644, -1, 0]),
        (0o100_644, change(|a| (a.atime, a.mtime) = (now, now)), [0x2_0070, 0o100_644, -1, -1]),
        (0o100_644, change(|a| a.mtime = then), [0x1_0160, 0o100_644, -1, -1]),
    ];
    for object in on_each_engine("linux_hooks") {
        for (mode, attr, expected) in cases {
            let inode = inode(mode, 0);
            let values = seen(&object, "inode_setattr", |s| {
                (s.hooks()).inode_setattr(&task(), &Dentry::new(b"/a", &inode), &attr)
            });
            assert_eq!(values, expected, "{attr:?}");
        }
    }
}

#[test]
fn a_calls_flags_come_from_the_host_or_are_a_fault() {
    let (file, socket) = (file("/a", 0), socket());
    let call = |program, task: &Task, s: &Stack<Security>| match program {
        "task_alloc" => s.hooks().task_alloc(task, task),
        "socket_recvmsg" => s.hooks().socket_recvmsg(task, &socket, 1),
        _ => (s.hooks()).inode_setxattr(task, &file.dentry(), &XattrName::new(s, b"user.a"), b""),
    };
    for object in on_each_engine("linux_hooks") {
        for program in ["task_alloc", "socket_recvmsg", "inode_setxattr"] {
            assert_eq!(
                seen(&object, program, |s| call(program, &calling(2), s)),
                [2]
            );
            let fault = fault(&object, program, |s| call(program, &task(), s));
            assert_eq!(fault, Some(Fault::Unknown));
        }
    }
}

#[test]
fn one_object_has_one_address() {
    let (task, other, old) = (task(), task(), file("/a/old", 0));
    let (here, there) = (file("/a", 0).inode, file("/b", 0).inode);
    for object in on_each_engine("linux_hooks") {
        for (same, dir, target) in [(1, &here, &task), (0, &there, &other)] {
            let values = seen(&object, "inode_rename", |s| {
                (s.hooks()).inode_rename(&task, &here, &old.dentry(), dir, b"/a/new", None)
            });
            assert_eq!(values, [same, 1, 1, 8 << 20 | 1]);
            let kill = |s: &Stack<Security>| s.hooks().task_kill(&task, target, Signal(9));
            assert_eq!(seen(&object, "task_kill", kill), [same]);
        }
    }
}

#[test]
fn linuxs_other_hooks_ride_on_the_standard_ones() {
    let (task, dir, from, file) = (
        calling(1),
        inode(0o40_755, 3),
        inode(0o40_755, 4),
        file("/d/old", 5),
    );
    let (t, d, new) = (&task, &file.dentry(), b"/d/new");
    let chmod = change(|a| a.mode = Some(Mode(0o104_755)));
    let chown = change(|a| a.gid = Some(Gid(9)));
    let truncate = change(|a| a.size = Some(0));
    let ftruncate = change(|a| (a.size, a.through_file) = (Some(0), true));
    let tcp = Socket::new(
        Family::INET,
        SockType::STREAM,
        Protocol::DEFAULT,
        Blobs::empty(),
    );
    let device = Dev::new(8, 0x101);
    let (made, removed, changed) = (["/d", "new"], ["/d", "old"], ["/d/old", ""]);
    #[rustfmt::skip]
    let cases: [(&str, Call<'_>, &[i64], [&str; 2]); 13] = [
        ("path_mknod", &|s| s.hooks().inode_create(t, &dir, new, Mode(0o644)), &[3, 0, 0o100_644, 0], made),
        ("path_mknod", &|s| s.hooks().inode_mknod(t, &dir, new, Mode(0o60_600), device), &[3, 0, 0o60_600, 0x10_0801], made),
        ("path_mkdir", &|s| s.hooks().inode_mkdir(t, &dir, b"/new", Mode(0o40_755)), &[3, 0, 0o755], ["/", "new"]),
        ("path_symlink", &|s| s.hooks().inode_symlink(t, &dir, new, b"A"), &[3, 0, 65], made),
        ("path_link", &|s| s.hooks().inode_link(t, d, &dir, new), &[3, 0, 5], made),
        ("path_rename", &|s| s.hooks().inode_rename(t, &from, d, &dir, new, None), &[3, 0, 4, 5, 1], made),
        ("path_unlink", &|s| s.hooks().inode_unlink(t, &dir, d), &[3, 1], removed),
        ("path_rmdir", &|s| s.hooks().inode_rmdir(t, &dir, d), &[3, 1], removed),
        ("path_chmod", &|s| s.hooks().inode_setattr(t, d, &chmod), &[0o4755], changed),
        ("path_chown", &|s| s.hooks().inode_setattr(t, d, &chown), &[-1, 9], changed),
        ("path_truncate", &|s| s.hooks().inode_setattr(t, d, &truncate), &[5], changed),
        ("file_truncate", &|s| s.hooks().inode_setattr(t, d, &ftruncate), &[1234], changed),
        ("socket_post_create", &|s| s.hooks().socket_create(t, &tcp), &[2, 1, 0, 0, 6, 0], ["", ""]),
    ];
    for object in on_each_engine("linux_hooks") {
        for (program, call, values, names) in cases {
            assert_eq!(
                verdict(&object, program, Errno::EROFS, call),
                Err(Errno::EROFS),
                "{program}"
            );
            assert_eq!(seen(&object, program, call), values, "{program}");
            assert_eq!(texts(&object)[..2], names, "{program}");
            for (_, other, ..) in cases.iter().filter(|case| case.0 != program) {
                assert_eq!(
                    verdict(&object, program, Errno::EROFS, other),
                    Ok(()),
                    "{program}"
                );
            }
            texts(&object);
        }
    }
}

#[test]
fn detaching_one_rider_leaves_the_others_on() {
    let (task, dir) = (task(), inode(0o40_755, 3));
    let object = Loader::new().load(&object_file("linux_hooks")).unwrap();
    object
        .set_global("result", &(-1_i32).to_le_bytes())
        .unwrap();
    let stack = stack();
    let attach = |name| object.only(name).unwrap().attach(&stack).unwrap();
    let mknod = || (stack.hooks()).inode_mknod(&task, &dir, b"/a", Mode(0o10_600), Dev(0));
    for names in [["path_mknod", "inode_mknod"], ["inode_mknod", "path_mknod"]] {
        let [first, second] = names.map(attach);
        drop(first);
        assert_eq!(mknod(), Err(Errno::EPERM));
        drop(second);
        assert_eq!(mknod(), Ok(()));
    }
}

#[test]
fn an_exec_goes_through_the_script_and_then_its_interpreter() {
    let task = task();
    let script = || {
        let mut bprm = Binprm::new(&task, file("/srv/job", 5), Blobs::empty());
        (bprm.filename, bprm.argv) = (b"./job".into(), vec![b"job".into()]);
        let mut shell = Interpreter::new(file("/usr/bin/dash", 6));
        (shell.filename, shell.argument) = (b"/bin/sh".into(), Some(b"-e".into()));
        bprm.interpreters.push(shell);
        bprm.cred.euid = Uid(8);
        bprm
    };
    let check: Call<'_> = &|s| s.hooks().bprm_check_security(&task, &script());
    let commit: Call<'_> = &|s| {
        s.hooks().bprm_committing_creds(&task, &script());
        Ok(())
    };
    let shell = |comm| ["/usr/bin/dash", "/bin/sh", "./job", comm];
    #[rustfmt::skip]
    let cases: [(&str, Call<'_>, &[i64], [&str; 4]); 5] = [
        ("bprm_creds_for_exec", &|s| s.hooks().bprm_creds_for_exec(&task, &mut script()), &[5, 1], ["/srv/job", "./job", "./job", ""]),
        ("bprm_check_security", check, &[5, 1, 6, 3], shell("")),
        ("bprm_creds_from_file", check, &[6, 3, 6, 8], shell("")),
        ("bprm_committing_creds", commit, &[6, 3, 1000, 6], shell("job")),
        ("bprm_committed_creds", commit, &[6, 3, 8, 6], shell("job")),
    ];
    for object in on_each_engine("linux_hooks") {
        for (program, call, values, names) in cases {
            assert_eq!(seen(&object, program, call), values, "{program}");
            assert_eq!(texts(&object), names, "{program}");
        }
        let verdict = verdict(&object, "bprm_creds_from_file", Errno::EACCES, check);
        assert_eq!(verdict, Err(Errno::EACCES));
    }
}

#[test]
fn a_program_that_the_host_would_never_run_is_reported() {
    let object = Loader::new().load(&object_file("linux_hooks")).unwrap();
    let calls = ["file_open", "inode_mknod"].map(|name| HookId::from_name(name).unwrap());
    let build = |config: Config| {
        let builder = Stack::<Security>::builder().module_with(|cx| config.init(cx));
        builder.build().unwrap()
    };
    let attach = |stack, name| object.only(name).unwrap().attach(stack).map(drop);

    let strict = build(Config::new().calls(calls));
    attach(&strict, "file_open").unwrap();
    attach(&strict, "path_mknod").unwrap();
    let error = attach(&strict, "socket_post_create").unwrap_err();
    assert!(
        error
            .to_string()
            .ends_with("never calls `socket_post_create`")
    );
    assert!(object.attach(&strict).is_err());
    assert_eq!((open(&strict), int(&object, "count")), (Ok(()), 0));

    let told = Arc::new(Mutex::new(Vec::new()));
    let list = told.clone();
    let config = Config::new().calls(calls);
    let lenient = build(config.on_uncalled(move |p| list.lock().unwrap().push(p.hook())));
    attach(&lenient, "file_open").unwrap();
    attach(&lenient, "path_unlink").unwrap();
    assert_eq!(*told.lock().unwrap(), ["path_unlink"]);
}

#[test]
fn a_path_hook_runs_once_whether_or_not_the_host_calls_path_change() {
    let (task, dir, path, mode) = (task(), inode(0o40_755, 0), &b"/new"[..], Mode(0o777));
    for object in on_each_engine("linux_hooks") {
        (object.set_global("result", &(-Errno::EROFS.get()).to_le_bytes())).unwrap();
        for is_early in [false, true] {
            let builder = Stack::<Security>::builder().module_with(move |cx| match is_early {
                true => Config::new().init_with_path_change(cx),
                false => Config::new().init(cx),
            });
            let stack = builder.build().unwrap();
            let _link = object.only("path_mkdir").unwrap().attach(&stack).unwrap();
            let early = (stack.hooks()).path_change(
                &task,
                &Change::Mkdir {
                    dir: &dir,
                    path,
                    mode,
                },
            );
            let late = stack.hooks().inode_mkdir(&task, &dir, path, mode);
            let (ran, idle) = if is_early {
                (early, late)
            } else {
                (late, early)
            };
            assert_eq!((ran, idle), (Err(Errno::EROFS), Ok(())));
        }
    }
}
