//! What a log asks of the audit module.

use std::sync::Arc;

use super::{Loss, RecordType, Sender};
use crate::{LabelOrder, LabelPart};

/// The audit module, as a log sees it.
pub(crate) trait Auditor: Send + Sync {
    /// Decides about another module's record.
    fn route(
        &self,
        sender: Option<&dyn Sender>,
        kind: RecordType,
        label: Option<&dyn SenderLabel>,
    ) -> Route;
    /// Whether a loss would reach a handler, or the rules ask for silence.
    fn handles_losses(&self) -> bool;
    /// Follows the failure mode.
    fn lost(&self, loss: Loss);
}

/// The label of the task that a record is about, for the exclude list, which has no stack to ask.
pub(crate) trait SenderLabel {
    /// The task's own context, which an AVC's `scontext` need not be.
    fn context(&self) -> Option<Arc<str>>;
    /// How that part of `context` stands to a rule's `name`, by the policy.
    fn compare(&self, context: &str, part: LabelPart, name: &str) -> LabelOrder;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    Excluded,
    /// The record is an event of its own.
    Alone,
    /// The record shares an event with the task's current call.
    WithCall,
    /// The record is the audit daemon's: alone, and exempt from the limits.
    FromDaemon,
}
