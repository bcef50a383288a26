//! Tasks, their credentials and namespaces, and execs.

use super::files::FILE;
use super::scalars::{CAPS, KGID, KUID, PID, word_at};
use crate::linux::bpf::source::{Kind, Record, Step, Type};
use crate::linux::bpf::source::{bytes, int, link, part, pointer, record, stored};
use crate::{Namespace, Task, TaskDetails};

/// A member of `struct cred`, from the field of `Cred`. An exec starts with the second field in it.
macro_rules! credential {
    ($name:literal, CAPS, $field:ident) => {
        int($name, CAPS, |s| {
            s.task()
                .and(s.credential(|c| c.$field.bits(), |c| c.$field.bits()))
        })
        .stored(stored!(Task.cred.$field).if_described())
    };
    ($name:literal, $ty:ident, $field:ident, $inherited:ident) => {
        int($name, $ty, |s| {
            s.task()
                .and(s.credential(|c| c.$field.0.into(), |c| c.$inherited.0.into()))
        })
        .stored(stored!(Task.cred.$field).if_described())
    };
}

#[rustfmt::skip]
pub static CRED: Record = record("cred", &[
    credential!("uid", KUID, uid, uid),
    credential!("gid", KGID, gid, gid),
    credential!("suid", KUID, suid, euid),
    credential!("sgid", KGID, sgid, egid),
    credential!("euid", KUID, euid, euid),
    credential!("egid", KGID, egid, egid),
    int("fsuid", KUID, |s| s.credential(|c| c.fsuid.0.into(), |c| c.euid.0.into()))
        .stored(stored!(Task.cred.fsuid)),
    int("fsgid", KGID, |s| s.credential(|c| c.fsgid.0.into(), |c| c.egid.0.into()))
        .stored(stored!(Task.cred.fsgid)),
    credential!("cap_inheritable", CAPS, cap_inheritable),
    credential!("cap_permitted", CAPS, cap_permitted),
    credential!("cap_effective", CAPS, cap_effective),
    credential!("cap_bset", CAPS, cap_bounding),
    credential!("cap_ambient", CAPS, cap_ambient),
    link("user_ns", pointer!(USER_NS), Kind::UserNs),
]);

const OF_PARENT: &str = "has more than its `pid` and `tgid` only if the host describes parents";

#[rustfmt::skip]
pub static TASK: Record = record("task_struct", &[
    int("pid", PID, |s| Some(s.pid()?.0.into())).stored(stored!(Task.pid)),
    int("tgid", PID, |s| Some(s.tgid()?.0.into())).stored(stored!(Task.tgid).if_described()),
    link("real_parent", pointer!(TASK), Kind::Task).step(Step::Parent).doubt(OF_PARENT),
    link("parent", pointer!(TASK), Kind::Task).step(Step::Parent).doubt(OF_PARENT),
    link("real_cred", pointer!(const CRED), Kind::Cred),
    link("cred", pointer!(const CRED), Kind::Cred),
    link("mm", pointer!(MM), Kind::Mm),
    bytes("comm", Type::Array(&Type::CHAR, 16), |s, at| Some(word_at(s.comm()?.padded(), at))),
    int("loginuid", KUID, |s| Some(s.task()?.loginuid.0.into()))
        .stored(stored!(Task.loginuid).if_described()),
    int("sessionid", Type::UINT, |s| Some(s.task()?.session.unwrap_or(u32::MAX).into())),
    int("personality", Type::UINT, |s| s.personality().map(u64::from)),
    link("nsproxy", pointer!(NSPROXY), Kind::Nsproxy),
]);

#[rustfmt::skip]
pub static MM: Record = record("mm_struct", &[
    link("exe_file", pointer!(FILE), Kind::File).step(Step::Exe)
        .doubt("is known only if the host names the task's program, and its inode only if the host describes that"),
]);

#[rustfmt::skip]
pub static BINPRM: Record = record("linux_binprm", &[
    link("file", pointer!(FILE), Kind::File),
    link("cred", pointer!(CRED), Kind::Cred),
    link("filename", Type::STRING, Kind::Text),
    link("interp", Type::STRING, Kind::Interp),
    int("argc", Type::INT, |s| Some(s.exec()?.argc()? as u64))
        .doubt("is known only once the host has filled in the arguments"),
    int("secureexec", Type::UINT, |s| s.secure_exec().map(u64::from)),
]);

#[rustfmt::skip]
pub static NSPROXY: Record = record("nsproxy", &[
    link("uts_ns", pointer!(UTS_NS), Kind::UtsNs),
    link("ipc_ns", pointer!(IPC_NS), Kind::IpcNs),
    link("mnt_ns", pointer!(MOUNT_NS), Kind::MountNs),
    link("pid_ns_for_children", pointer!(PID_NS), Kind::PidNs),
    link("net_ns", pointer!(NET_NS), Kind::NetNs),
    link("cgroup_ns", pointer!(CGROUP_NS), Kind::CgroupNs),
]);

static NS_COMMON: Record = record("ns_common", &[part("inum", Type::UINT)]);

const OF_NAMESPACE: &str = "is known only if the host describes the task's namespaces";

/// The member that every namespace has.
macro_rules! ns {
    ($kind:ident) => {
        int("ns", Type::Record(&NS_COMMON), |s| {
            let number = s.detail(|details, task| details.namespace(task, Namespace::$kind));
            number.map(u64::from)
        })
        .doubt(OF_NAMESPACE)
    };
}

pub static CGROUP_NS: Record = record("cgroup_namespace", &[ns!(Cgroup)]);
pub static IPC_NS: Record = record("ipc_namespace", &[ns!(Ipc)]);
pub static MOUNT_NS: Record = record("mnt_namespace", &[ns!(Mount)]);
pub static PID_NS: Record = record("pid_namespace", &[ns!(PidForChildren)]);
pub static USER_NS: Record = record("user_namespace", &[ns!(User)]);

#[rustfmt::skip]
pub static NET_NS: Record = record("net", &[
    ns!(Net),
    int("net_cookie", Type::U64, |s| s.detail(TaskDetails::net_cookie)).doubt(OF_NAMESPACE),
]);

const UTS_LEN: usize = 64;

macro_rules! uts_name {
    ($($name:ident),*) => {
        [$(bytes(stringify!($name), Type::Array(&Type::CHAR, UTS_LEN + 1), |s, at| {
            let name = &s.detail(TaskDetails::uts_name)?.$name;
            Some(word_at(&name[..name.len().min(UTS_LEN)], at))
        })
        .doubt(OF_NAMESPACE)),*]
    };
}

static UTS_NAME: Record = record(
    "new_utsname",
    &uts_name!(sysname, nodename, release, version, machine, domainname),
);

pub static UTS_NS: Record = record(
    "uts_namespace",
    &[part("name", Type::Record(&UTS_NAME)), ns!(Uts)],
);
