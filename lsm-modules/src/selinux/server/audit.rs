//! What audit rules ask about labels, and the sending of records that they may exclude.

use super::{Server, SidIndex};
use crate::record::{Body, Patience, RecordType, SenderLabel};
use crate::{LabelOrder, LabelPart, Task};
use std::sync::Arc;

/// Reads a task's label, which the module keeps.
pub(crate) type TaskSids = Box<dyn Fn(&Task) -> Option<SidIndex> + Send + Sync>;

impl Server {
    pub(crate) fn with_task_sids(mut self, task_sids: TaskSids) -> Self {
        self.task_sids = Some(task_sids);
        self
    }

    /// A context that is invalid counts as unlabelled here too.
    pub(crate) fn compare(&self, context: &str, part: LabelPart, name: &str) -> LabelOrder {
        let state = self.read();
        let parsed;
        let label = match state.sids.find_text(context) {
            Some(sid) => state.sids.label(sid),
            None => {
                parsed = state.policy.label(context).ok();
                parsed.as_ref().or(state.policy.unlabeled())
            }
        };
        label.map_or(LabelOrder::Undefined, |label| {
            state.policy.compare(label, part, name)
        })
    }

    /// This can run the host's code, which may call back: hold no lock.
    pub(super) fn submit(&self, task: Option<&Task>, kind: RecordType, body: Body) {
        let Some(log) = &self.log else { return };
        // Only what Linux's own SELinux would send waits as long as in Linux.
        let is_hosts_own = self.task_sids.is_none() || (task.is_none() && kind == RecordType::AVC);
        let patience = match is_hosts_own {
            true => Patience::WhileMoving,
            false => Patience::AsRulesSay,
        };
        let label = TaskLabel { server: self, task };
        log.submit(
            task.map(|task| task as _),
            kind,
            body,
            Some(&label),
            patience,
        );
    }
}

struct TaskLabel<'a> {
    server: &'a Server,
    task: Option<&'a Task>,
}

impl SenderLabel for TaskLabel<'_> {
    fn context(&self) -> Option<Arc<str>> {
        let sid = self.server.task_sids.as_ref()?(self.task?)?;
        Some(self.server.text(sid))
    }

    fn compare(&self, context: &str, part: LabelPart, name: &str) -> LabelOrder {
        self.server.compare(context, part, name)
    }
}
