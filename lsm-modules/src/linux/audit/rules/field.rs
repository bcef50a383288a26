//! The fields and operators of `-F` and `-C`.

use std::fmt;

use super::List;
use super::value;
use crate::linux::audit::calls::Perm;
use crate::{Arch, LabelPart};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::linux::audit) enum Condition {
    Number(Field, Op, u32),
    /// `-C`, with the lesser field first. The flag is true for `=`.
    Compare(Field, bool, Field),
    /// The flag is true for `=`.
    Exe(bool, String),
    Label(Side, LabelPart, Op, String),
    Arch(ArchTest),
    Perm(Perm),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::linux::audit) struct ArchTest {
    pub(in crate::linux::audit) arch: Arch,
    pub(in crate::linux::audit) equal: bool,
}

impl ArchTest {
    pub(in crate::linux::audit) fn holds(self, arch: Arch) -> bool {
        (arch == self.arch) == self.equal
    }
}

impl Condition {
    pub(in crate::linux::audit) fn about(&self) -> About {
        match *self {
            Self::Number(field, ..) | Self::Compare(_, _, field) => field.about(),
            Self::Exe(..) | Self::Label(Side::Subject, ..) => About::Task,
            Self::Label(Side::Object, ..) => About::Files,
            Self::Arch(_) | Self::Perm(_) => About::Call,
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equality = |equal: &bool| if *equal { Op::Equal } else { Op::NotEqual };
        match self {
            Self::Number(field, op, number) => {
                write!(f, "-F {field}{op}{}", value::show(*field, *number))
            }
            Self::Compare(left, equal, right) => write!(f, "-C {left}{}{right}", equality(equal)),
            Self::Exe(equal, path) => write!(f, "-F exe{}{}", equality(equal), Word(path)),
            Self::Label(side, part, op, text) => {
                let name = name_of(LABELS, (*side, *part));
                write!(f, "-F {name}{op}{}", Word(text))
            }
            Self::Arch(ArchTest { arch, equal }) => {
                write!(f, "-F arch{}{}", equality(equal), arch.machine_name())
            }
            Self::Perm(perm) => write!(f, "-F perm={}", perm.letters()),
        }
    }
}

/// Text as one word of a rule file.
pub(super) struct Word<'a>(pub(super) &'a str);

impl fmt::Display for Word<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.replace('\\', "\\\\").replace(' ', "\\ "))
    }
}

/// A field whose value is a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::linux::audit) enum Field {
    Auid,
    Uid,
    Euid,
    Suid,
    Fsuid,
    Gid,
    Egid,
    Sgid,
    Fsgid,
    Pid,
    Ppid,
    Session,
    Personality,
    Exit,
    /// As Linux numbers it: 1 for success and 2 for failure.
    Success,
    A0,
    A1,
    A2,
    A3,
    SockFamily,
    ObjUid,
    ObjGid,
    DevMajor,
    DevMinor,
    Inode,
    FileType,
    MsgType,
    FsType,
}

/// What a [`Field`] describes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::linux::audit) enum About {
    Task,
    Call,
    /// Each file that the call touched: one match is enough.
    Files,
    Record,
    Filesystem,
}

pub(super) const FIELDS: &[(&str, Field)] = &[
    ("auid", Field::Auid),
    ("loginuid", Field::Auid),
    ("uid", Field::Uid),
    ("euid", Field::Euid),
    ("suid", Field::Suid),
    ("fsuid", Field::Fsuid),
    ("gid", Field::Gid),
    ("egid", Field::Egid),
    ("sgid", Field::Sgid),
    ("fsgid", Field::Fsgid),
    ("pid", Field::Pid),
    ("ppid", Field::Ppid),
    ("sessionid", Field::Session),
    ("pers", Field::Personality),
    ("exit", Field::Exit),
    ("success", Field::Success),
    ("a0", Field::A0),
    ("a1", Field::A1),
    ("a2", Field::A2),
    ("a3", Field::A3),
    ("saddr_fam", Field::SockFamily),
    ("obj_uid", Field::ObjUid),
    ("obj_gid", Field::ObjGid),
    ("devmajor", Field::DevMajor),
    ("devminor", Field::DevMinor),
    ("inode", Field::Inode),
    ("filetype", Field::FileType),
    ("msgtype", Field::MsgType),
    ("fstype", Field::FsType),
];

/// The pairs that `field_compare=` numbers from 1, as `AUDIT_COMPARE_*` does.
#[rustfmt::skip]
pub(super) const COMPARISONS: &[(Field, Field)] = {
    use Field::*;
    &[
        (Uid, ObjUid), (Gid, ObjGid), (Euid, ObjUid), (Egid, ObjGid), (Auid, ObjUid),
        (Suid, ObjUid), (Sgid, ObjGid), (Fsuid, ObjUid), (Fsgid, ObjGid), (Uid, Auid), (Uid, Euid),
        (Uid, Fsuid), (Uid, Suid), (Auid, Fsuid), (Auid, Suid), (Auid, Euid), (Euid, Suid),
        (Euid, Fsuid), (Suid, Fsuid), (Gid, Egid), (Gid, Fsgid), (Gid, Sgid), (Egid, Fsgid),
        (Egid, Sgid), (Sgid, Fsgid),
    ]
};

impl Field {
    /// Whether a rule on `list` may name this field, which is not to say that it is tested there.
    pub(super) fn is_taken_on(self, list: List) -> bool {
        use Field::*;
        match self {
            FsType => list == List::Filesystem,
            MsgType => matches!(list, List::Exclude | List::User),
            Exit | Success | DevMajor | DevMinor | Inode | FileType => list == List::Exit,
            _ => list != List::Filesystem,
        }
    }

    pub(in crate::linux::audit) fn about(self) -> About {
        use Field::*;
        match self {
            Auid | Uid | Euid | Suid | Fsuid | Gid | Egid | Sgid | Fsgid => About::Task,
            Pid | Ppid | Session | Personality => About::Task,
            Exit | Success | A0 | A1 | A2 | A3 | SockFamily => About::Call,
            ObjUid | ObjGid | DevMajor | DevMinor | Inode | FileType => About::Files,
            MsgType => About::Record,
            FsType => About::Filesystem,
        }
    }

    pub(super) fn is_user(self) -> bool {
        use Field::*;
        matches!(self, Auid | Uid | Euid | Suid | Fsuid | ObjUid)
    }

    pub(super) fn is_group(self) -> bool {
        use Field::*;
        matches!(self, Gid | Egid | Sgid | Fsgid | ObjGid)
    }

    /// Whether a test of this field looks at exactly one number. `gid=` and `egid=` also search the
    /// supplementary groups, as in Linux.
    pub(in crate::linux::audit) fn has_one_value(self) -> bool {
        matches!(self.about(), About::Task | About::Call)
            && !matches!(self, Self::Gid | Self::Egid | Self::SockFamily)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(name_of(FIELDS, *self))
    }
}

/// Whose security context a rule tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::linux::audit) enum Side {
    Subject,
    Object,
}

pub(super) const LABELS: &[(&str, (Side, LabelPart))] = &[
    ("subj_user", (Side::Subject, LabelPart::User)),
    ("subj_role", (Side::Subject, LabelPart::Role)),
    ("subj_type", (Side::Subject, LabelPart::Type)),
    ("subj_sen", (Side::Subject, LabelPart::Low)),
    ("subj_clr", (Side::Subject, LabelPart::High)),
    ("obj_user", (Side::Object, LabelPart::User)),
    ("obj_role", (Side::Object, LabelPart::Role)),
    ("obj_type", (Side::Object, LabelPart::Type)),
    ("obj_lev_low", (Side::Object, LabelPart::Low)),
    ("obj_lev_high", (Side::Object, LabelPart::High)),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::linux::audit) enum Op {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    AnyBit,
    AllBits,
}

/// The longer of two operators that start alike comes first.
pub(super) const OPS: &[(&str, Op)] = &[
    ("!=", Op::NotEqual),
    ("<=", Op::LessOrEqual),
    (">=", Op::GreaterOrEqual),
    ("&=", Op::AllBits),
    ("=", Op::Equal),
    ("<", Op::Less),
    (">", Op::Greater),
    ("&", Op::AnyBit),
];

impl Op {
    pub(in crate::linux::audit) fn holds(self, left: u32, right: u32) -> bool {
        match self {
            Self::Equal => left == right,
            Self::NotEqual => left != right,
            Self::Less => left < right,
            Self::LessOrEqual => left <= right,
            Self::Greater => left > right,
            Self::GreaterOrEqual => left >= right,
            Self::AnyBit => left & right != 0,
            Self::AllBits => left & right == right,
        }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(name_of(OPS, *self))
    }
}

pub(super) fn named<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    let entry = table
        .iter()
        .find(|entry| entry.0.eq_ignore_ascii_case(name));
    entry.map(|entry| entry.1)
}

/// The first name of `value`, or "" if it has none.
pub(super) fn name_of<T: PartialEq>(table: &[(&'static str, T)], value: T) -> &'static str {
    let entry = table.iter().find(|entry| entry.1 == value);
    entry.map_or("", |entry| entry.0)
}
