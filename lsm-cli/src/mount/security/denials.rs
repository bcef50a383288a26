//! Telling the administrator which module refused what.

use std::cell::{Cell, RefCell};
use std::path::Path;

use lsm_core::Stop;
use lsm_modules::{Security, Task, bpf};

use crate::mount::messages::{say, shown};

thread_local! {
    /// The object, program and result or fault of the denial to come. A `Stop` has only the program.
    static CAUSE: Cell<Option<String>> = const { Cell::new(None) };
    static LATEST: Cell<Option<Denial>> = const { Cell::new(None) };
    /// Those of permissive modules.
    static UNENFORCED: RefCell<Vec<Denial>> = const { RefCell::new(Vec::new()) };
}

pub struct Denial {
    module: String,
    hook: &'static str,
    cause: Option<String>,
    is_enforced: bool,
}

/// The stack's observer.
pub fn note(stop: Stop<'_, Security>) {
    if !stop.is_denial() {
        return;
    }
    let denial = Denial {
        module: stop.module().to_owned(),
        hook: stop.hook().name(),
        cause: CAUSE.take(),
        is_enforced: stop.enforced(),
    };
    match denial.is_enforced {
        true => LATEST.set(Some(denial)),
        false => UNENFORCED.with_borrow_mut(|denials| denials.push(denial)),
    }
}

/// The observer of the programs in the file `object`.
pub fn note_program(object: &Path, run: &bpf::Denial<'_>) {
    let cause = format!("{}: {run}", object.display());
    match run.errno() {
        Some(_) => CAUSE.set(Some(cause)),
        // It faulted on a hook that cannot deny.
        None => say(cause),
    }
}

/// This thread's latest denial since the last call.
pub fn take() -> Option<Denial> {
    LATEST.take()
}

/// What permissive modules would have denied on this thread since the last call.
pub fn take_unenforced() -> Vec<Denial> {
    UNENFORCED.take()
}

impl Denial {
    pub fn print(&self, task: &Task, operation: &str, path: &[u8]) {
        let verdict = match self.is_enforced {
            true => format!("denied by {}", self.module),
            false => format!("{} would deny", self.module),
        };
        let cause = self.cause.as_ref().map(|cause| format!(" ({cause})"));
        let (process, name) = task.process();
        say(format_args!(
            "{verdict} at {}: {operation} \"{}\" uid={} pid={process} comm={name:?}{}",
            self.hook,
            shown(path),
            task.cred.fsuid,
            cause.unwrap_or_default(),
        ));
    }
}
