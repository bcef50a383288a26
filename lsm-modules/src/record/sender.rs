//! Whom a record is from.

use std::any::Any;
use std::process;

use super::{OpenEvent, os};

/// Linux's number for a user or a session that is not known.
const UNSET: u32 = u32::MAX;

/// Whoever makes calls that leave records. Only the audit rules need to know its real type.
pub(crate) trait Sender: Any {
    fn ids(&self) -> SenderIds;
    /// Ties the records of its current call together.
    fn event(&self) -> &OpenEvent;
}

/// The numbers that begin a program's message.
#[derive(Clone, Copy)]
pub(crate) struct SenderIds {
    pub(crate) pid: u32,
    pub(crate) uid: u32,
    pub(crate) auid: u32,
    pub(crate) session: u32,
}

impl SenderIds {
    pub(super) fn of_this_process() -> Self {
        Self {
            pid: process::id(),
            uid: os::user().unwrap_or(UNSET),
            auid: UNSET,
            session: UNSET,
        }
    }
}
