//! What programs see of the hooks' arguments.

use std::net::SocketAddr;

use lsm_core::Blobs;
use lsm_modules::bpf::{Engine, Loader, Object};
use lsm_modules::*;

use crate::host::*;
use crate::linux_values::Details;

const INO: i64 = 0x1_0000_0002;

/// The programs on each engine, and then as they were built with the first released header.
fn objects() -> impl Iterator<Item = Object> {
    let loader = Loader::new().engine(Engine::Interpreter);
    let released = loader.load(include_bytes!("programs/arguments.released.o"));
    on_each_engine("arguments").chain([released.unwrap()])
}

pub fn texts(object: &Object) -> Vec<String> {
    let text = |bytes: &[u8]| str::from_utf8(bytes).unwrap().trim_end_matches('\0').into();
    let texts = object
        .global("text")
        .unwrap()
        .chunks(32)
        .map(text)
        .collect();
    object.set_global("text", &[0; 128]).unwrap();
    texts
}

#[test]
fn a_file_and_its_directories() {
    for object in objects() {
        let open = |path| {
            seen(&object, "file", |s| {
                s.hooks().file_open(&task(), &file(path, 5))
            })
        };
        let expected = [0, 2, 3, 0o100_640, 5, 42, 1234, 8 << 20 | 1, INO, -1, 6, 1];
        assert_eq!(open("/etc/shadow"), expected);
        assert_eq!(texts(&object), ["shadow", "etc", "/", ""]);
        open("pipe:[7]");
        assert_eq!(texts(&object), ["pipe:[7]", "", "", ""]);
    }
}

#[test]
fn the_current_task() {
    let mut task = task();
    (task.cred.euid, task.cred.fsgid) = (Uid(3), Gid(4));
    task.cred.cap_effective = CapSet::NONE.with(Cap::SYS_ADMIN);
    task.exe = Some(Exe::new("/usr/bin/vi", None));
    task.details = Details::of(Some(task.fork(Pid(7), Blobs::empty())), 0);
    for object in objects() {
        let mut values = seen(&object, "task", |s| s.hooks().capable(&task, Cap::KILL));
        // The parent's `cred`, which is some address.
        assert_ne!(values.remove(6), 0);
        let (ids, owner) = (40 << 32 | 41, 100 << 32 | 1000);
        assert_eq!(values, [5, 3, 1 << 21, ids, owner, 7, 4, b'd'.into(), 0]);
        assert_eq!(texts(&object), ["ed", "editor", "vi", ""]);
    }
}

#[test]
fn no_two_credentials_are_mixed_up() {
    let mut task = task();
    let c = &mut task.cred;
    [c.uid, c.euid, c.suid, c.fsuid] = [16, 14, 12, 10].map(Uid);
    [c.gid, c.egid, c.sgid, c.fsgid] = [15, 13, 11, 9].map(Gid);
    [
        c.cap_inheritable,
        c.cap_permitted,
        c.cap_effective,
        c.cap_bounding,
        c.cap_ambient,
    ] = [8, 7, 6, 5, 4].map(CapSet::from_bits);
    (task.loginuid, task.personality) = (Uid(3), 2);
    for object in objects() {
        let values = seen(&object, "stored", |s| {
            s.hooks().file_open(&task, &file("/a", 0))
        });
        assert_eq!(values, (1..=16).rev().collect::<Vec<_>>());
    }
}

#[test]
fn each_optional_argument_is_null_and_reads_as_zero() {
    let (task, file, socket) = (task(), file("/a/old", 5), socket());
    let (dentry, inode) = (file.dentry(), &*file.inode);
    let address = SockAddr::from(SocketAddr::from(([192, 0, 2, 1], 0x1234)));
    for object in objects() {
        let map = |file| {
            seen(&object, "mapping", |s| {
                s.hooks()
                    .mmap_file(&task, file, Prot::EXEC, MapFlags::PRIVATE)
            })
        };
        assert_eq!(map(Some(&file)), [1, 5, INO, 0, 1, 4, INO]);
        assert_eq!(map(None), [0, 0, 0, -14, 0, 4, 0]);

        let rename = |replaced| {
            seen(&object, "renaming", |s| {
                (s.hooks()).inode_rename(&task, inode, &dentry, inode, b"/a/new", replaced)
            })
        };
        assert_eq!([rename(Some(inode)), rename(None)], [[1, 5], [0, 0]]);
        assert_eq!(texts(&object)[..2], ["old", "new"]);

        let create = |dir| {
            seen(&object, "creating", |s| {
                s.hooks().inode_init_security(&task, dir, &dentry)
            })
        };
        assert_eq!([create(Some(inode)), create(None)], [[1, 5], [0, 0]]);
        assert_eq!(texts(&object)[0], "old");

        let send = |to, size| {
            seen(&object, "sending", |s| {
                s.hooks().socket_sendmsg(&task, &socket, to, size)
            })
        };
        assert_eq!(send(Some(&address), 9), [2, 2, 9, 16, 0x3412]);
        assert_eq!(send(None, usize::MAX), [2, 2, i32::MAX.into(), 0, 0]);

        let target = task.fork(Pid(99), Blobs::empty());
        let values = seen(&object, "killing", |s| {
            s.hooks().task_kill(&task, &target, Signal(15))
        });
        assert_eq!(values, [99, 15, 0, 0]);
    }
}

#[test]
fn strings_and_paths() {
    let (task, file) = (task(), file("/a", 5));
    let mut bprm = Binprm::new(&task, crate::host::file("/usr/bin/true", 0), Blobs::empty());
    (bprm.filename, bprm.argv) = (b"./true".to_vec(), vec![Vec::new(); 2]);
    for object in objects() {
        let values = seen(&object, "setting", |s| {
            let name = XattrName::new(s, b"user.note");
            s.hooks()
                .inode_setxattr(&task, &file.dentry(), &name, b"a\0c")
        });
        assert_eq!(values, [3, b'c'.into()]);
        assert_eq!(texts(&object)[0], "user.note");

        let values = seen(&object, "executing", |s| {
            s.hooks().bprm_check_security(&task, &bprm)
        });
        assert_eq!(values, [2, 0, 1000, 14, -36]);
        assert_eq!(texts(&object), ["./true", "/usr/bin/true", "", ""]);
    }
}
