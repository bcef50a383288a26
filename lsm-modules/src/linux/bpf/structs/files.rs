//! Inodes, their names, and open files.

use super::scalars::{DEV, FMODE, KGID, KUID, LOFF, UMODE};
use crate::linux::bpf::encoding::{NO_ID, changes, file_mode, kernel_dev, new_mode};
use crate::linux::bpf::source::{Kind, Record, Step, Type};
use crate::linux::bpf::source::{int, link, part, pointer, record, stored, union};
use crate::linux::bpf::subject::Subject;
use crate::{Inode, OpenFlags, Stat};

const OF_ID: &str = "is known only if the host gives inodes their device and number";

#[rustfmt::skip]
pub static SUPER_BLOCK: Record = record("super_block", &[
    int("s_dev", DEV, |s| Some(kernel_dev(s.entry()?.on_same_device()?.id()?.dev).into())).doubt(OF_ID),
    int("s_magic", Type::ULONG, magic).doubt("is known only if the host gives the file system's type"),
]);

fn magic(subject: &Subject<'_>) -> Option<u64> {
    let magic = subject.entry()?.on_same_device()?.stat()?.fs_magic;
    (magic != 0).then_some(magic.into())
}

fn given<T: PartialEq>(value: T, unknown: T) -> Option<T> {
    (value != unknown).then_some(value)
}

fn open_flags(subject: &Subject<'_>) -> Option<u64> {
    let flags = subject.entry()?.flags?;
    (!flags.contains(OpenFlags::INCOMPLETE)).then_some(flags.bits().into())
}

static LINKS: Record = union(&[part("i_nlink", Type::UINT), part("__i_nlink", Type::UINT)]);

#[rustfmt::skip]
pub static INODE: Record = record("inode", &[
    int("i_mode", UMODE, |s| Some(s.stat()?.mode.0.into())).stored(stored!(Inode.mode)),
    int("i_uid", KUID, |s| Some(s.stat()?.uid.0.into())).stored(stored!(Inode.uid)),
    int("i_gid", KGID, |s| Some(s.stat()?.gid.0.into())).stored(stored!(Inode.gid)),
    link("i_sb", pointer!(SUPER_BLOCK), Kind::SuperBlock),
    int("i_ino", Type::ULONG, |s| Some(s.entry()?.id()?.ino)).doubt(OF_ID),
    int("", Type::Record(&LINKS), |s| given(s.stat()?.nlink, Stat::UNKNOWN_NLINK).map(u64::from)),
    int("i_rdev", DEV, |s| Some(kernel_dev(given(s.stat()?.rdev, Stat::UNKNOWN_RDEV)?).into())),
    int("i_size", LOFF, |s| given(s.stat()?.size, Stat::UNKNOWN_SIZE)),
]);

#[rustfmt::skip]
pub static QSTR: Record = record("qstr", &[
    int("len", Type::U32, |s| Some(s.entry()?.name()?.len() as u64)),
    link("name", Type::Pointer(&Type::Const(&Type::UCHAR)), Kind::Name),
]);

#[rustfmt::skip]
pub static DENTRY: Record = record("dentry", &[
    link("d_parent", pointer!(DENTRY), Kind::Dentry).step(Step::Up)
        .doubt("has an inode only if the host describes directories"),
    part("d_name", Type::Record(&QSTR)),
    link("d_inode", pointer!(INODE), Kind::Inode),
    link("d_sb", pointer!(SUPER_BLOCK), Kind::SuperBlock),
]);

pub static PATH: Record = record("path", &[link("dentry", pointer!(DENTRY), Kind::Dentry)]);

/// `f_path` comes first, so that a pointer to it is a pointer to the file: see `View::as_path`.
#[rustfmt::skip]
pub static FILE: Record = record("file", &[
    part("f_path", Type::Record(&PATH)),
    link("f_inode", pointer!(INODE), Kind::Inode),
    int("f_flags", Type::UINT, open_flags),
    int("f_mode", FMODE, |s| Some(file_mode(s.entry()?.flags?).into())),
]);

/// Where Linux leaves a member unset, it has a value that no task could have asked for, or, for the
/// mode, the one that the inode will have.
#[rustfmt::skip]
pub static IATTR: Record = record("iattr", &[
    int("ia_valid", Type::UINT, |s| s.attributes().map(|(attr, inode)| changes(attr, inode).into())),
    int("ia_mode", UMODE, |s| s.attributes().map(|(attr, inode)| new_mode(attr, inode).into())),
    int("ia_uid", KUID, |s| Some(s.attributes()?.0.uid.map_or(NO_ID, |id| id.0).into())),
    int("ia_gid", KGID, |s| Some(s.attributes()?.0.gid.map_or(NO_ID, |id| id.0).into())),
    int("ia_size", LOFF, |s| Some(s.attributes()?.0.size.unwrap_or(u64::MAX))),
]);
