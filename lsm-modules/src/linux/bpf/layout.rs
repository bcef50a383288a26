//! Each kind of view, flattened into runs of bytes that have one source.

use std::sync::LazyLock;

use super::source::{Kind, Record, Source, Type, Value};
use super::structs::{files, sockets, tasks};
use super::subject::Subject;

/// Each kind, in order, with the struct that it is.
pub static KINDS: [(Kind, Option<&Record>); Kind::Opaque as usize + 1] = [
    (Kind::Context, None),
    (Kind::Text, None),
    (Kind::Name, None),
    (Kind::Interp, None),
    (Kind::Task, Some(&tasks::TASK)),
    (Kind::Cred, Some(&tasks::CRED)),
    (Kind::Mm, Some(&tasks::MM)),
    (Kind::Nsproxy, Some(&tasks::NSPROXY)),
    (Kind::CgroupNs, Some(&tasks::CGROUP_NS)),
    (Kind::IpcNs, Some(&tasks::IPC_NS)),
    (Kind::MountNs, Some(&tasks::MOUNT_NS)),
    (Kind::NetNs, Some(&tasks::NET_NS)),
    (Kind::PidNs, Some(&tasks::PID_NS)),
    (Kind::UserNs, Some(&tasks::USER_NS)),
    (Kind::UtsNs, Some(&tasks::UTS_NS)),
    (Kind::File, Some(&files::FILE)),
    (Kind::Path, Some(&files::PATH)),
    (Kind::Dentry, Some(&files::DENTRY)),
    (Kind::Qstr, Some(&files::QSTR)),
    (Kind::Inode, Some(&files::INODE)),
    (Kind::SuperBlock, Some(&files::SUPER_BLOCK)),
    (Kind::Binprm, Some(&tasks::BINPRM)),
    (Kind::Iattr, Some(&files::IATTR)),
    (Kind::Socket, Some(&sockets::SOCKET)),
    (Kind::Sock, Some(&sockets::SOCK)),
    (Kind::Message, Some(&sockets::MSGHDR)),
    (Kind::Address, Some(&sockets::ADDRESS_BYTES)),
    (Kind::Opaque, None),
];

const _: () = {
    let mut index = 0;
    while index < KINDS.len() {
        assert!(KINDS[index].0 as usize == index);
        index += 1;
    }
};

#[derive(Clone, Copy)]
pub struct Leaf {
    pub name: &'static str,
    /// The name of the struct that it is in.
    pub within: &'static str,
    pub offset: usize,
    pub size: usize,
    pub source: Source,
}

impl Leaf {
    /// Its bytes from `offset` on, unless it is a pointer. `None` if they are unknown.
    #[inline(always)]
    pub fn get(&self, subject: &Subject<'_>, offset: usize) -> Option<u64> {
        match self.source.value {
            Value::Int(get, _) => Some(get(subject)? >> (8 * offset)),
            Value::Bytes(get) => get(subject, offset),
            Value::Parts | Value::Link(_) => None,
        }
    }
}

pub struct Layouts {
    /// Those of every kind, so that one number names each.
    pub leaves: Vec<Leaf>,
    /// By kind: where its leaves are, and its size.
    kinds: Vec<(std::ops::Range<usize>, usize)>,
}

pub static LAYOUTS: LazyLock<Layouts> = LazyLock::new(|| {
    let (mut leaves, mut kinds) = (Vec::new(), Vec::new());
    for &(kind, record) in &KINDS {
        let start = leaves.len();
        record.inspect(|record| flatten(record, 0, &mut leaves));
        let size = match kind {
            // Programs copy whole paths, and Linux's also points to a mount.
            Kind::Path => 16,
            _ => record.map_or(0, Record::size),
        };
        kinds.push((start..leaves.len(), size));
    }
    Layouts { leaves, kinds }
});

fn flatten(record: &Record, base: usize, leaves: &mut Vec<Leaf>) {
    for (offset, member) in record.layout() {
        match (member.source.value, member.ty) {
            (Value::Parts, Type::Record(inner)) => flatten(inner, base + offset, leaves),
            // Another name for bytes that have a source.
            (Value::Parts, _) => {}
            _ => leaves.push(Leaf {
                name: member.name,
                within: record.name,
                offset: base + offset,
                size: member.ty.size(),
                source: member.source,
            }),
        }
    }
}

impl Layouts {
    pub fn size(&self, kind: Kind) -> usize {
        self.kinds[kind as usize].1
    }

    /// The leaf that holds byte `offset`, with its number.
    pub fn leaf(&self, kind: Kind, offset: usize) -> Option<(usize, &Leaf)> {
        let numbers = self.kinds[kind as usize].0.clone();
        let mut leaves = numbers.map(|number| (number, &self.leaves[number]));
        leaves.find(|(_, leaf)| (leaf.offset..leaf.offset + leaf.size).contains(&offset))
    }
}
