//! The one description of the standard types: Linux's names, and where each value comes from.
//!
//! The header, the BTF and the views are all made from it. A field that the host's types do not
//! hold is left out, so that a program that needs it is refused instead of reading a made-up value.

use super::arg::Object;
use super::source::{Getter, Kind, Member, Record, Source, Step, Type, getter, host, stored};
use crate::{Cred, Dev, File, Iattr, Inode, OpenFlags, SetTime, Task};

macro_rules! typedefs {
    ($($constant:ident $name:literal = $ty:expr;)*) => {
        $(pub const $constant: Type = Type::Typedef($name, &$ty);)*
        /// All of them: programs use more than the structs do.
        pub const TYPEDEFS: &[Type] = &[$($constant),*];
    };
}

typedefs! {
    PID "pid_t" = Type::INT;
    UID "uid_t" = Type::UINT;
    GID "gid_t" = Type::UINT;
    UMODE "umode_t" = Type::USHORT;
    FMODE "fmode_t" = Type::UINT;
    DEV "dev_t" = Type::U32;
    INO "ino_t" = Type::ULONG;
    LOFF "loff_t" = Type::LONG_LONG;
    SA_FAMILY "sa_family_t" = Type::USHORT;
}

const fn record(name: &'static str, members: &'static [Member]) -> Record {
    Record {
        name,
        is_union: false,
        members,
    }
}

const fn member(name: &'static str, ty: Type, source: Source) -> Member {
    Member { name, ty, source }
}

const fn part(name: &'static str, ty: Type) -> Member {
    member(name, ty, Source::Parts)
}

const fn link(name: &'static str, ty: Type, to: Kind, step: Step, optional: bool) -> Member {
    member(name, ty, Source::Link { to, step, optional })
}

/// A pointer to a struct.
macro_rules! pointer {
    ($record:ident) => {
        $crate::bpf::linux::source::Type::Pointer(&$crate::bpf::linux::source::Type::Record(
            &$record,
        ))
    };
    (const $record:ident) => {
        $crate::bpf::linux::source::Type::Pointer(&$crate::bpf::linux::source::Type::Const(
            &$crate::bpf::linux::source::Type::Record(&$record),
        ))
    };
}
pub(super) use pointer;

pub const INTEGER: Getter = getter!(|a| match a.object {
    Object::Int(value) => value,
    _ => 0,
});
pub const PID_TGID: Getter =
    getter!(|a| (a.pids()).map(|(pid, tgid)| u64::from(tgid.0) << 32 | u64::from(pid.0))?);
pub const UID_GID: Getter = getter!(|a| a
    .cred
    .map(|cred| u64::from(cred.gid.0) << 32 | u64::from(cred.uid.0))?);

/// The kernel's own encoding, which is not that of `stat(2)`.
pub fn kernel_dev(dev: Dev) -> u32 {
    dev.major() << 20 | dev.minor() & 0xf_ffff
}

/// The `FMODE_READ`, `FMODE_WRITE` and `FMODE_EXEC` bits.
fn file_mode(flags: OpenFlags) -> u32 {
    (flags.bits().wrapping_add(1) & 3) | (flags & OpenFlags::EXEC).bits()
}

/// The `ATTR_*` bits.
fn changed(attr: &Iattr) -> u32 {
    let given = |time| matches!(time, Some(SetTime::At(_)));
    let bits = [
        (0, attr.mode.is_some()),
        (1, attr.uid.is_some()),
        (2, attr.gid.is_some()),
        (3, attr.size.is_some()),
        (4, attr.atime.is_some()),
        (5, attr.mtime.is_some()),
        (7, given(attr.atime)),
        (8, given(attr.mtime)),
        (13, attr.through_file),
    ];
    bits.iter().map(|&(bit, set)| u32::from(set) << bit).sum()
}

const KUID_FIELDS: Type = Type::Record(&record("", &[part("val", UID)]));
const KGID_FIELDS: Type = Type::Record(&record("", &[part("val", GID)]));
const CAP_FIELDS: Type = Type::Record(&record("", &[part("val", Type::U64)]));
const KUID: Type = Type::Typedef("kuid_t", &KUID_FIELDS);
const KGID: Type = Type::Typedef("kgid_t", &KGID_FIELDS);
const CAPS: Type = Type::Typedef("kernel_cap_t", &CAP_FIELDS);

pub static CRED: Record = record(
    "cred",
    &[
        stored!(uid: KUID, cred: Cred.uid),
        stored!(gid: KGID, cred: Cred.gid),
        stored!(suid: KUID, cred: Cred.suid),
        stored!(sgid: KGID, cred: Cred.sgid),
        stored!(euid: KUID, cred: Cred.euid),
        stored!(egid: KGID, cred: Cred.egid),
        stored!(fsuid: KUID, cred: Cred.fsuid),
        stored!(fsgid: KGID, cred: Cred.fsgid),
        stored!(cap_inheritable: CAPS, cred: Cred.cap_inheritable),
        stored!(cap_permitted: CAPS, cred: Cred.cap_permitted),
        stored!(cap_effective: CAPS, cred: Cred.cap_effective),
        stored!(cap_bset: CAPS, cred: Cred.cap_bounding),
        stored!(cap_ambient: CAPS, cred: Cred.cap_ambient),
    ],
);

#[rustfmt::skip]
pub static TASK: Record = record("task_struct", &[
    host!(pid: PID, |a| a.pids()?.0.0),
    host!(tgid: PID, |a| a.pids()?.1.0),
    link("real_parent", pointer!(TASK), Kind::Task, Step::Parent, true),
    link("parent", pointer!(TASK), Kind::Task, Step::Parent, true),
    link("real_cred", pointer!(const CRED), Kind::Cred, Step::Same, false),
    link("cred", pointer!(const CRED), Kind::Cred, Step::Same, false),
    link("mm", pointer!(MM), Kind::Mm, Step::Same, false),
    host!(comm: Type::Array(&Type::CHAR, 16), bytes |a| a.task?.comm.padded()),
    stored!(loginuid: KUID, task: Task.loginuid),
    host!(sessionid: Type::UINT, |a| a.task?.session.unwrap_or(u32::MAX)),
    stored!(personality: Type::UINT, task: Task.personality),
]);

#[rustfmt::skip]
pub static MM: Record = record("mm_struct", &[
    link("exe_file", pointer!(FILE), Kind::File, Step::Exe, true),
]);

pub static SUPER_BLOCK: Record = record(
    "super_block",
    &[
        host!(s_dev: DEV, |a| kernel_dev(a.file_id()?.dev)),
        host!(s_magic: Type::ULONG, |a| a.inode?.stat().fs_magic),
    ],
);

#[rustfmt::skip]
pub static INODE: Record = record("inode", &[
    stored!(i_mode: UMODE, inode: Inode.mode),
    stored!(i_uid: KUID, inode: Inode.uid),
    stored!(i_gid: KGID, inode: Inode.gid),
    link("i_sb", pointer!(SUPER_BLOCK), Kind::SuperBlock, Step::Same, false),
    host!(i_ino: Type::ULONG, |a| a.file_id()?.ino),
    stored!(i_nlink: Type::UINT, inode: Inode.nlink),
    host!(i_rdev: DEV, |a| kernel_dev(a.inode?.stat().rdev)),
    stored!(i_size: LOFF, inode: Inode.size),
]);

#[rustfmt::skip]
pub static QSTR: Record = record("qstr", &[
    host!(len: Type::U32, |a| a.name()?.len()),
    link("name", Type::Pointer(&Type::Const(&Type::UCHAR)), Kind::Name, Step::Same, false),
]);

#[rustfmt::skip]
pub static DENTRY: Record = record("dentry", &[
    link("d_parent", pointer!(DENTRY), Kind::Dentry, Step::Up, true),
    part("d_name", Type::Record(&QSTR)),
    link("d_inode", pointer!(INODE), Kind::Inode, Step::Same, true),
    link("d_sb", pointer!(SUPER_BLOCK), Kind::SuperBlock, Step::Same, true),
]);

#[rustfmt::skip]
pub static PATH: Record = record("path", &[
    link("dentry", pointer!(DENTRY), Kind::Dentry, Step::Same, false),
]);

/// `f_path` comes first, so that a pointer to it is a pointer to the file: see `View::as_path`.
#[rustfmt::skip]
pub static FILE: Record = record("file", &[
    part("f_path", Type::Record(&PATH)),
    link("f_inode", pointer!(INODE), Kind::Inode, Step::Same, false),
    stored!(f_flags: Type::UINT, file: File.flags),
    host!(f_mode: FMODE, |a| file_mode(a.file?.flags)),
]);

#[rustfmt::skip]
pub static BINPRM: Record = record("linux_binprm", &[
    link("file", pointer!(FILE), Kind::File, Step::Same, false),
    link("cred", pointer!(CRED), Kind::Cred, Step::Same, false),
    link("filename", Type::STRING, Kind::Text, Step::Same, false),
    link("interp", Type::STRING, Kind::Text, Step::Same, false),
    host!(argc: Type::INT, |a| a.as_binprm()?.argv.len()),
    host!(secureexec: Type::UINT, |a| a.as_binprm()?.secure_exec),
]);

pub static IATTR: Record = record(
    "iattr",
    &[
        host!(ia_valid: Type::UINT, |a| changed(a.attributes()?)),
        host!(ia_mode: UMODE, |a| a.attributes()?.mode?.0),
        host!(ia_uid: KUID, |a| a.attributes()?.uid?.0),
        host!(ia_gid: KGID, |a| a.attributes()?.gid?.0),
        host!(ia_size: LOFF, |a| a.attributes()?.size?),
    ],
);

static SOCK_COMMON: Record = record(
    "sock_common",
    &[host!(skc_family: Type::USHORT, |a| a.as_socket()?.family.0)],
);

pub static SOCK: Record = record(
    "sock",
    &[
        part("__sk_common", Type::Record(&SOCK_COMMON)),
        host!(sk_type: Type::U16, |a| a.as_socket()?.kind.get()),
        host!(sk_protocol: Type::U16, |a| a.as_socket()?.protocol.0),
    ],
);

pub static SOCKET: Record = record(
    "socket",
    &[
        host!(type: Type::SHORT, |a| a.as_socket()?.kind.get()),
        link("sk", pointer!(SOCK), Kind::Sock, Step::Same, false),
    ],
);

pub static MSGHDR: Record = record(
    "msghdr",
    &[
        link(
            "msg_name",
            Type::VOID_POINTER,
            Kind::Address,
            Step::Same,
            true,
        ),
        host!(msg_namelen: Type::INT, |a| a.address()?.as_bytes().len()),
    ],
);

/// What every socket address is viewed as. Programs cast it to the structs below.
pub static ADDRESS_BYTES: Record = record(
    "",
    &[host!(bytes: Type::Array(&Type::UCHAR, 128), bytes |a| a.address()?.as_bytes())],
);

pub static SOCKADDR: Record = record(
    "sockaddr",
    &[
        part("sa_family", SA_FAMILY),
        part("sa_data", Type::Array(&Type::CHAR, 14)),
    ],
);

static IN_ADDR: Record = record("in_addr", &[part("s_addr", Type::BE32)]);

static SOCKADDR_IN: Record = record(
    "sockaddr_in",
    &[
        part("sin_family", SA_FAMILY),
        part("sin_port", Type::BE16),
        part("sin_addr", Type::Record(&IN_ADDR)),
        part("__pad", Type::Array(&Type::UCHAR, 8)),
    ],
);

static IN6_UNION: Record = Record {
    name: "",
    is_union: true,
    members: &[
        part("u6_addr8", Type::Array(&Type::UAPI_U8, 16)),
        part("u6_addr16", Type::Array(&Type::BE16, 8)),
        part("u6_addr32", Type::Array(&Type::BE32, 4)),
    ],
};

static IN6_ADDR: Record = record("in6_addr", &[part("in6_u", Type::Record(&IN6_UNION))]);

static SOCKADDR_IN6: Record = record(
    "sockaddr_in6",
    &[
        part("sin6_family", Type::USHORT),
        part("sin6_port", Type::BE16),
        part("sin6_flowinfo", Type::BE32),
        part("sin6_addr", Type::Record(&IN6_ADDR)),
        part("sin6_scope_id", Type::UAPI_U32),
    ],
);

static SOCKADDR_UN: Record = record(
    "sockaddr_un",
    &[
        part("sun_family", SA_FAMILY),
        part("sun_path", Type::Array(&Type::CHAR, 108)),
    ],
);

/// Types that programs reach only by a cast.
pub static CAST_TARGETS: [Type; 3] = [
    Type::Record(&SOCKADDR_IN),
    Type::Record(&SOCKADDR_IN6),
    Type::Record(&SOCKADDR_UN),
];
