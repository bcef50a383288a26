//! The module's state that its log also consults.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::config::LossHandler;
use super::daemon::Daemon;
use super::filter::{Filter, KnownLabels, Labels};
use super::rules::Failure;
use super::{Error, RuleSet};
use crate::Task;
use crate::base::rcu::Rcu;
use crate::record::{Auditor, Loss, RecordType, Route, Sender, SenderLabel};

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
        sender: Option<&dyn Sender>,
        kind: RecordType,
        label: Option<&dyn SenderLabel>,
    ) -> Route {
        let task = sender.and_then(|sender| (sender as &dyn Any).downcast_ref::<Task>());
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

    fn handles_losses(&self) -> bool {
        self.on_loss.is_some() || self.filter.read().settings.failure == Failure::Silent
    }

    fn lost(&self, loss: Loss) {
        let failure = self.filter.read().settings.failure;
        let handlers = [
            self.on_loss.as_ref().filter(|_| failure != Failure::Silent),
            self.on_panic.as_ref().filter(|_| failure == Failure::Panic),
        ];
        // A report that panics, as `eprintln!` does on a full disk, must not cancel `-f 2`.
        let [reported, stopped] = handlers
            .map(|handler| catch_unwind(AssertUnwindSafe(|| handler.map(|handler| handler(loss)))));
        if let Err(payload) = stopped.and(reported) {
            resume_unwind(payload);
        }
    }
}
