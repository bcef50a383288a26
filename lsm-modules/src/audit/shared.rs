//! The module's state that its log also consults.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;

use super::config::LossHandler;
use super::daemon::Daemon;
use super::filter::{Filter, KnownLabels, Labels};
use super::rules::Failure;
use super::{Error, RuleSet};
use crate::Task;
use crate::rcu::Rcu;
use crate::record::{Auditor, Loss, RecordType, Route, SenderLabel};

thread_local! {
    /// The module whose loss handlers this thread is running.
    static REPORTING: Cell<*const Shared> = const { Cell::new(ptr::null()) };
}

pub(super) struct Shared {
    pub(super) filter: Rcu<Filter>,
    pub(super) daemon: Daemon,
    pub(super) on_loss: Option<LossHandler>,
    pub(super) on_panic: Option<LossHandler>,
}

impl Shared {
    /// Rules that ask to stop the host on a loss are refused if nothing would stop it.
    pub(super) fn accepts(&self, rules: &RuleSet) -> Result<(), Error> {
        match (rules.settings.failure, &self.on_panic) {
            (Failure::Panic, None) => Err(Error::NoPanicHandler),
            _ => Ok(()),
        }
    }
}

impl Auditor for Shared {
    fn route(
        &self,
        task: Option<&Task>,
        kind: RecordType,
        label: Option<&dyn SenderLabel>,
    ) -> Route {
        // There is no stack here to ask.
        let unknown = KnownLabels::default();
        let labels: &dyn Labels = match &label {
            Some(label) => label,
            None => &unknown,
        };
        let filter = self.filter.read();
        if filter.drops(task, kind, labels) {
            Route::Excluded
        } else if task.is_some_and(|task| self.daemon.is(task)) {
            Route::FromDaemon
        } else if filter.audits_calls() && !kind.is_user_message() {
            Route::WithCall
        } else {
            Route::Alone
        }
    }

    fn lost(&self, loss: Loss) {
        let outer = REPORTING.replace(self);
        // A handler whose own records are lost would otherwise recurse without end.
        if ptr::eq(outer, self) {
            return;
        }
        let failure = self.filter.read().settings.failure;
        let handlers = [
            self.on_loss.as_ref().filter(|_| failure != Failure::Silent),
            self.on_panic.as_ref().filter(|_| failure == Failure::Panic),
        ];
        // A report that panics, as `eprintln!` does on a full disk, must not cancel `-f 2`.
        let [reported, stopped] = handlers
            .map(|handler| catch_unwind(AssertUnwindSafe(|| handler.map(|handler| handler(loss)))));
        REPORTING.set(outer);
        if let Err(payload) = stopped.and(reported) {
            resume_unwind(payload);
        }
    }
}
