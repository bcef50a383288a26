//! Telling the administrator which module refused what.

use std::cell::Cell;

use lsm_core::{HookKind, Stop};
use lsm_modules::{Security, Task};

use crate::say;

thread_local! {
    static LATEST: Cell<Option<Denial>> = const { Cell::new(None) };
}

pub struct Denial {
    module: String,
    hook: &'static str,
}

/// The stack's observer.
pub fn note(stop: Stop<'_, Security>) {
    // An answer to a query stops its hook too.
    if stop.hook().kind() == HookKind::Decide {
        LATEST.set(Some(Denial {
            module: stop.module().to_owned(),
            hook: stop.hook().name(),
        }));
    }
}

/// This thread's latest denial since the last call.
pub fn take() -> Option<Denial> {
    LATEST.take()
}

impl Denial {
    pub fn print(&self, task: &Task, operation: &str, path: &[u8]) {
        say(format_args!(
            "denied by {} at {}: {operation} \"{}\" uid={} pid={} comm={:?}",
            self.module,
            self.hook,
            path.escape_ascii(),
            task.cred.fsuid,
            task.tgid,
            task.comm,
        ));
    }
}
