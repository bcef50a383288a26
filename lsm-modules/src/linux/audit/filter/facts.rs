//! What is known about a task, a call or a record, and whether a condition holds of it.

use std::sync::Arc;

use lsm_core::Stack;

use super::label;
use crate::linux::audit::calls::{self, CLASSES};
use crate::linux::audit::rules::{About, Condition, Field, Op, Side};
use crate::record::{RecordType, SenderLabel};
use crate::{FileId, Inode, LabelOrder, LabelPart, Security, Stat, Syscall, Task, TouchedPath};

/// Where security contexts come from.
pub(in crate::linux::audit) trait Labels {
    fn subject(&self, task: &Task) -> Option<Arc<str>>;
    /// The context of the call's path number `item`.
    fn object(&self, item: usize, inode: &Inode) -> Option<Arc<str>>;
    /// The same, as the call found it.
    fn found(&self, item: usize, path: &TouchedPath<'_>) -> Option<Arc<str>> {
        match path.before {
            Some(before) => before.label.clone(),
            None => self.object(item, path.inode?),
        }
    }
    /// What a policy says of a rule's name. Without one, its text is compared.
    fn compare(&self, _context: &str, _: LabelPart, _name: &str) -> Option<LabelOrder> {
        None
    }
    /// Whether a task may have a label that this source cannot tell.
    fn is_blind(&self) -> bool {
        false
    }
}

impl Labels for Stack<Security> {
    fn subject(&self, task: &Task) -> Option<Arc<str>> {
        self.hooks().task_getsecctx(task)
    }

    fn object(&self, _: usize, inode: &Inode) -> Option<Arc<str>> {
        self.hooks().inode_getsecctx(inode)
    }

    fn compare(&self, context: &str, part: LabelPart, name: &str) -> Option<LabelOrder> {
        self.hooks().audit_rule_match(context, part, name)
    }
}

impl Labels for &dyn SenderLabel {
    fn subject(&self, _: &Task) -> Option<Arc<str>> {
        self.context()
    }

    fn object(&self, _: usize, _: &Inode) -> Option<Arc<str>> {
        None
    }

    fn compare(&self, context: &str, part: LabelPart, name: &str) -> Option<LabelOrder> {
        Some(SenderLabel::compare(*self, context, part, name))
    }
}

/// Contexts that were read from records.
#[derive(Default)]
pub(in crate::linux::audit) struct KnownLabels {
    pub(in crate::linux::audit) subject: Option<Arc<str>>,
    pub(in crate::linux::audit) objects: Vec<Option<Arc<str>>>,
}

impl Labels for KnownLabels {
    fn subject(&self, _: &Task) -> Option<Arc<str>> {
        self.subject.clone()
    }

    fn object(&self, item: usize, _: &Inode) -> Option<Arc<str>> {
        self.objects.get(item)?.clone()
    }

    fn is_blind(&self) -> bool {
        self.subject.is_none()
    }
}

/// A condition, with the file that its `exe=` names.
pub(super) struct Check {
    pub(super) condition: Condition,
    pub(super) exe: Option<FileId>,
    /// Whether it holds of a value that the host does not know, as it does in a rule that records.
    pub(super) if_unknown: bool,
}

/// A condition on something that is absent never holds, whatever its operator.
#[derive(Clone, Copy)]
pub(super) struct Facts<'a> {
    pub(super) task: Option<&'a Task>,
    pub(super) call: Option<&'a Syscall<'a>>,
    /// The path that the rule is about, if it is about one.
    pub(super) item: Option<usize>,
    pub(super) kind: Option<RecordType>,
    pub(super) labels: &'a dyn Labels,
    pub(super) ignored: &'a IgnoredFilesystems,
}

impl Facts<'_> {
    pub(super) fn satisfy(&self, check: &Check) -> bool {
        if self.is_unknown(&check.condition) {
            return check.if_unknown;
        }
        match check.condition {
            Condition::Number(field, op, value) => self.number_holds(field, op, value),
            Condition::Compare(left, equal, right) => self.any(left, |left| {
                (self.of_all_files()).any(right, |right| (left == right) == equal)
            }),
            Condition::Arch(test) => self.call.is_some_and(|call| test.holds(call.arch)),
            Condition::Perm(perm) => self.call.is_some_and(|call| {
                let class = CLASSES[call.arch as usize][calls::slot(call.number)];
                class.access(call).intersects(perm)
            }),
            Condition::Exe(equal, ref path) => self.task.is_some_and(|task| {
                let runs_it = task.exe.as_ref().is_some_and(|exe| {
                    exe.path == path.as_bytes() || (exe.id.is_some() && exe.id == check.exe)
                });
                runs_it == equal
            }),
            Condition::Label(side, part, op, ref text) => {
                let holds = |context: Arc<str>| {
                    let order = self.labels.compare(&context, part, text);
                    label::holds(
                        op,
                        order.unwrap_or_else(|| label::by_text(&context, part, text)),
                    )
                };
                match side {
                    Side::Subject => (self.task)
                        .and_then(|task| self.labels.subject(task))
                        .is_some_and(holds),
                    Side::Object => (self.files())
                        .filter_map(|(item, path)| self.labels.found(item, path))
                        .any(holds),
                }
            }
        }
    }

    pub(super) fn is_unknown(&self, condition: &Condition) -> bool {
        let lacks = |field: Field, mask| {
            let is_present =
                field.about() == About::Task || (field.has_one_value() && self.call.is_some());
            let is_hidden = |task| value(field, mask, task, self.call).is_none();
            is_present && self.task.is_some_and(is_hidden)
        };
        let lacks_id =
            |(_, path): (_, &TouchedPath<'_>)| path.stat().is_some_and(|it| it.id.is_none());
        match *condition {
            Condition::Number(Field::Inode | Field::DevMajor | Field::DevMinor, ..) => {
                self.files().any(lacks_id)
            }
            Condition::Number(field, Op::AnyBit | Op::AllBits, mask) => lacks(field, mask),
            Condition::Number(field, ..) => lacks(field, u32::MAX),
            Condition::Compare(left, _, right) => lacks(left, u32::MAX) || lacks(right, u32::MAX),
            Condition::Exe(..) => self.task.is_some_and(|task| !task.described),
            _ => false,
        }
    }

    fn number_holds(&self, field: Field, op: Op, value: u32) -> bool {
        match (field, op, self.task) {
            // The lists that judge records pass over the supplementary groups.
            (Field::Gid | Field::Egid, Op::Equal | Op::NotEqual, Some(task))
                if self.kind.is_none() =>
            {
                let member = self::value(field, 0, task, None) == Some(value)
                    || task.cred.groups.iter().any(|group| group.0 == value);
                member == (op == Op::Equal)
            }
            (Field::FileType, ..) => {
                self.of_all_files().any(field, |found| found == value) == (op == Op::Equal)
            }
            _ => self.any(field, |found| op.holds(found, value)),
        }
    }

    /// In Linux, `-C` and `filetype` look at every file even in a rule about one.
    fn of_all_files(&self) -> Self {
        Self {
            item: None,
            ..*self
        }
    }

    /// Whether any value of `field` passes `test`.
    fn any(&self, field: Field, test: impl Fn(u32) -> bool) -> bool {
        match (field.about(), self.task, self.call) {
            (About::Task, Some(task), _) => value(field, 0, task, None).is_some_and(test),
            (About::Call, _, Some(call)) if field == Field::SockFamily => {
                (call.sockaddr).is_some_and(|address| test(address.family().0.into()))
            }
            (About::Call, Some(task), call) => value(field, 0, task, call).is_some_and(test),
            (About::Files, _, Some(call)) => self.files().any(|(_, path)| match path.stat() {
                Some(stat) => {
                    file_value(field, &stat).is_some_and(&test)
                        || device_value(field, &stat).is_some_and(&test)
                }
                // As in Linux, a name that a failed call did not find or make counts as root's.
                None => {
                    matches!(field, Field::ObjUid | Field::ObjGid)
                        && call.result.is_err()
                        && test(0)
                }
            }),
            (About::Record, ..) => self.kind.is_some_and(|kind| test(kind.number().into())),
            _ => false,
        }
    }

    fn files(&self) -> impl Iterator<Item = (usize, &TouchedPath<'_>)> {
        let paths = self.call.map_or(&[][..], |call| call.paths);
        (paths.iter().enumerate())
            .filter(|(item, _)| self.item.is_none_or(|only| only == *item))
            .filter(|(_, path)| !self.ignored.hide(path))
    }
}

/// The value of a field of the task or the call, unless the host has said that it does not know
/// some bit of `mask`. Linux compares the low 32 bits.
// One `match`, so that a test makes one jump.
#[inline(always)]
pub(super) fn value(
    field: Field,
    mask: u32,
    task: &Task,
    call: Option<&Syscall<'_>>,
) -> Option<u32> {
    use Field::*;
    let argument = |nth: usize| {
        let call = call.filter(|call| call.unknown_bits[nth] & mask == 0)?;
        Some(call.args[nth] as u32)
    };
    let described = || task.described.then_some(task);
    Some(match field {
        Exit => call?.exit() as u32,
        Success => 1 + u32::from(call?.result.is_err()),
        A0 => argument(0)?,
        A1 => argument(1)?,
        A2 => argument(2)?,
        A3 => argument(3)?,
        Fsuid => task.cred.fsuid.0,
        Fsgid => task.cred.fsgid.0,
        Auid => described()?.loginuid.0,
        Uid => described()?.cred.uid.0,
        Euid => described()?.cred.euid.0,
        Suid => described()?.cred.suid.0,
        Gid => described()?.cred.gid.0,
        Egid => described()?.cred.egid.0,
        Sgid => described()?.cred.sgid.0,
        Pid => described()?.tgid.0,
        Ppid => described()?.ppid.0,
        Session => described()?.session.unwrap_or(u32::MAX),
        Personality => described()?.personality,
        ObjUid | ObjGid | DevMajor | DevMinor | Inode | FileType | MsgType | FsType => return None,
        SockFamily => return None,
    })
}

fn file_value(field: Field, stat: &Stat) -> Option<u32> {
    match field {
        Field::ObjUid => Some(stat.uid.0),
        Field::ObjGid => Some(stat.gid.0),
        Field::FileType => Some(stat.mode.0 & libc::S_IFMT),
        Field::DevMajor => stat.id.map(|id| id.dev.major()),
        Field::DevMinor => stat.id.map(|id| id.dev.minor()),
        Field::Inode => stat.id.map(|id| id.ino as u32),
        _ => None,
    }
}

/// As in Linux, `devmajor` and `devminor` also test the device that a special file stands for.
fn device_value(field: Field, stat: &Stat) -> Option<u32> {
    match field {
        _ if stat.rdev == Stat::UNKNOWN_RDEV => None,
        Field::DevMajor => Some(stat.rdev.major()),
        Field::DevMinor => Some(stat.rdev.minor()),
        _ => None,
    }
}

/// The `never` rules of the filesystem list, as tests on `f_type`. One that passes is enough.
pub(super) struct IgnoredFilesystems(pub(super) Vec<(Op, u32)>);

impl IgnoredFilesystems {
    /// Whether rules and records pass over this path.
    #[inline]
    pub(super) fn hide(&self, path: &TouchedPath<'_>) -> bool {
        !self.0.is_empty() && path.inode.is_some_and(|inode| self.hold(inode))
    }

    #[inline(never)]
    fn hold(&self, inode: &Inode) -> bool {
        let magic = inode.stat().fs_magic;
        magic != 0 && self.0.iter().any(|&(op, other)| op.holds(magic, other))
    }
}
