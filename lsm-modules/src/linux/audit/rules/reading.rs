//! What Linux makes of a rule on the lists that are checked outside a call. It takes more fields
//! there than it tests.

use super::{About, Condition, Field, List, Rule};

/// How a list treats a condition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::linux::audit) enum Reading {
    Tested,
    AlwaysFalse,
    AlwaysTrue,
    /// If it is reached, no further rule is tried and the record is kept.
    EndsList,
}

impl Condition {
    pub(in crate::linux::audit) fn reading(&self, list: List) -> Reading {
        use Field::{Auid, Gid, MsgType, Pid, Ppid, Uid};
        match (list, self) {
            (List::Exclude | List::User, _) => match self {
                Self::Number(Auid | Gid | MsgType | Pid | Uid, ..) => Reading::Tested,
                Self::Exe(..) | Self::Label(..) => Reading::Tested,
                _ => Reading::EndsList,
            },
            // Linux compares only the running task's program, and a new task is not running.
            (List::Task, Self::Exe(false, _)) => Reading::AlwaysTrue,
            (List::Task, Self::Exe(true, _) | Self::Number(Ppid, ..)) => Reading::AlwaysFalse,
            (List::Task, _) if self.about() != About::Task => Reading::AlwaysFalse,
            _ => Reading::Tested,
        }
    }
}

impl Rule {
    /// On the exclude and user lists, a key is a field that ends the list, and a rule without
    /// fields matches nothing. This is the reading of what follows the last condition.
    pub(in crate::linux::audit) fn last_reading(&self) -> Reading {
        match self.list {
            List::Exclude | List::User if !self.keys.is_empty() => Reading::EndsList,
            List::Exclude | List::User | List::Filesystem if self.conditions.is_empty() => {
                Reading::AlwaysFalse
            }
            _ => Reading::AlwaysTrue,
        }
    }
}
