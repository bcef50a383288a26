//! Compiled code fetches a field and the interpreter reads a view. A program can make up any
//! address, so the two must agree on every one.

#![allow(unsafe_code)]

use std::sync::Arc;

use lsm_core::Blobs;

use super::argument::{Above, Attributes, CallFlags, Child, Execing, NewSocket, Null, Opening};
use super::argument::{Early, Newborn};
use super::argument::{Granted, Sent, Shared, Through, Unknown};
use super::layout::{KINDS, LAYOUTS};
use super::signature::{self as linux, Block, HOOKS};
use super::subject::Exec;
use super::view::Call;
use super::{fields, id::Id};
use crate::bpf::schema::{Args, Size, view_at};
use crate::*;

fn compare<B: Block>(block: B) {
    let (signature, args) = (&HOOKS[B::HOOK], Args::new(&block));
    // SAFETY: `Block` promises that this is the hook's block.
    let call = unsafe { Call::new(signature, args) };
    let views =
        (0..signature.slots.len()).flat_map(|arg| KINDS.map(|(kind, _)| Id::new(arg, kind)));
    let mut compared = 0;
    for id in views {
        let (view, _) = view_at(id.address()).unwrap();
        for offset in 0..LAYOUTS.size(id.kind).max(signature.context_size()) + 8 {
            for size in [Size::Byte, Size::Half, Size::Word, Size::Double] {
                let Some(field) = fields::field(signature, view, offset, size) else {
                    continue;
                };
                // SAFETY: the field is this hook's too.
                let fetched = unsafe { field.get(args) }.map(|value| size.truncate(value));
                let mut out = [0; 8];
                let read = (call.view(view).unwrap()).read(offset, &mut out[..size.bytes()]);
                let read = read.map(|()| u64::from_le_bytes(out));
                let name = signature.name;
                assert_eq!(fetched, read, "{name}, view {view}, {size:?} at {offset}");
                compared += 1;
            }
        }
    }
    assert!(compared > 1000);
}

#[test]
fn fields_agree_with_reads() {
    let inode = |n: u32| {
        let mut stat = Stat::new(Mode(0o100_000 + n), Uid(n << 20 | 1), Gid(n << 12 | 2));
        (stat.nlink, stat.size) = (n + 3, u64::from(n) << 40 | 4);
        Arc::new(Inode::new(&stat, Blobs::empty()))
    };
    let open = |n| File::new("/a/b", inode(n), OpenFlags::RDWR, Blobs::empty());
    let (dir, file) = (&*inode(1), &open(2));
    let dentry = &file.dentry();
    let task = &Task::new(Pid(0x102), Cred::new(Uid(0x304), Gid(5)), Blobs::empty());
    let mut stranger = Task::new(Pid(6), Cred::root(), Blobs::empty());
    stranger.described = false;
    let bprm = &Binprm::new(&stranger, open(3), Blobs::empty());
    let socket = &Socket::new(Family::INET, SockType::DGRAM, Protocol(0), Blobs::empty());
    let address = SockAddr::unix(b"/s").unwrap();

    compare(linux::file_open::new(task, Opening(file.into())));
    compare(linux::task_kill::new(
        task,
        Shared(&stranger),
        Unknown,
        9,
        Null,
    ));
    for file in [Some(file), None] {
        let (file, granted) = (file.into(), Granted(task, Prot::WRITE));
        compare(linux::mmap_file::new(task, file, 1 << 40 | 1, granted, 3));
    }
    compare(linux::inode_init_security::new(
        task,
        dir,
        None,
        dentry.into(),
        Unknown,
        Unknown,
    ));
    let (old, new) = (Child::of(dir, dentry), Child::new(dir, b"/a/c", None));
    compare(linux::inode_rename::new(task, dir, old, Shared(dir), new));
    compare(linux::path_rename::new(
        task,
        Above(old),
        old,
        Shared(Above(new)),
        new,
        CallFlags(task),
    ));
    let attr = Iattr::default();
    compare(linux::inode_setattr::new(
        task,
        Unknown,
        dentry.into(),
        Attributes(&attr, dir),
    ));
    compare(linux::file_truncate::new(task, Through(dentry.into())));
    let committed = true;
    let current = Execing {
        task,
        bprm,
        committed,
    };
    compare(linux::bprm_committed_creds::new(
        current,
        Exec::last(task, bprm),
    ));
    compare(linux::socket_post_create::new(
        task,
        NewSocket(socket),
        2,
        2,
        0,
        0,
    ));
    compare(linux::socket_sendmsg::new(
        task,
        socket,
        Sent(Some(&address)),
        1,
    ));
    compare(linux::task_alloc::new(task, Newborn(task), CallFlags(task)));
    let early = Early(Exec::last(task, bprm));
    compare(linux::bprm_check_security::new(task, early));
    compare(linux::ismaclabel::new(Unknown, b"user.a"));
}
