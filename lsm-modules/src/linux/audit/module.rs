//! The module: its hooks, and the handle that changes it while they run.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, TryLockError, Weak};

use lsm_core::{Init, Key, Stack, Switch, module};

use super::changes::Changes;
use super::config::{Config, Locate};
use super::daemon::Daemon;
use super::filter::{self, Filter, Gate, GatePlan, Keys, KnownLabels, Search, Standing};
use super::rules::{Enabled, List};
use super::shared::Shared;
use super::{Error, Problem, Rule, RuleSet, event};
use crate::base::rcu::{Guard, Rcu};
use crate::record::{Body, ClosedEvent, Log, Patience, Record, RecordType};
use crate::{Errno, FileId, Hooks, Pid, Security, Syscall, Task};

/// Leaves room in a line that the standard readers accept, even in hex.
const MAX_MESSAGE_BYTES: usize = 4096;

/// The `audit` module, and through `stack.module::<Audit>()` its handle.
///
/// The handle checks no privilege. Linux asks `CAP_AUDIT_CONTROL` of a task that changes rules or
/// registers, and `CAP_AUDIT_WRITE` of one that sends a message; that is the host's to ask.
pub struct Audit {
    gate: Gate,
    /// Dropped before `shared`, whose handlers hear of what the last writes lose.
    log: Log,
    shared: Arc<Shared>,
    at_fork: Key<Task, OnceLock<Standing<Keys>>>,
    pub(super) switch: Switch,
    locate: Locate,
    /// Held by whoever changes the filter. Calls never wait for it.
    source: Mutex<Source>,
}

/// What the filter in force was compiled from.
struct Source {
    rules: RuleSet,
    /// The files that the rules' paths name, for those that exist.
    files: HashMap<String, FileId>,
}

/// The lock on the [`Source`], inside a read section.
///
/// The end of a thread's outermost read runs the destructors of what any module has retired, and
/// one of those may call [`Audit`]. This read outlasts the lock, so that no other is outermost.
struct Changing<'a> {
    source: MutexGuard<'a, Source>,
    _reading: Guard<'a, Filter>,
}

impl Source {
    fn new(rules: RuleSet, locate: &Locate) -> Self {
        let files = (rules.rules().flat_map(Rule::paths))
            .filter_map(|path| Some((path.into(), locate(Path::new(path))?)))
            .collect();
        Self { rules, files }
    }

    fn compile(&self) -> (Filter, GatePlan) {
        filter::compile(&self.rules, &|path| self.files.get(path).copied())
    }
}

#[module(name = "audit", last)]
impl Hooks for Audit {
    fn task_alloc(&self, _parent: &Task, child: &Task) -> Result<(), Errno> {
        self.check_task_list(child);
        Ok(())
    }

    fn syscall_exit(&self, task: &Task, call: &Syscall<'_>) {
        if self.may_record(task, call) {
            self.filter_and_record(task, call);
        }
    }
}

impl Audit {
    pub(super) fn new(config: Config, cx: &mut Init<Security>) -> Result<Self, Error> {
        let source = Source::new(config.rules, &config.locate);
        let (filter, gate) = source.compile();
        let switch = cx.switch(Security::SYSCALL_EXIT, filter.audits_calls());
        let shared = Arc::new(Shared {
            filter: Rcu::new(filter),
            daemon: Daemon::new(),
            on_loss: config.on_loss,
            on_panic: config.on_panic,
        });
        shared.accepts(&source.rules)?;
        let auditor: Weak<Shared> = Arc::downgrade(&shared);
        if !config.log.attach(auditor) {
            return Err(Error::LogInUse);
        }
        config.log.set_limits(source.rules.settings.limits);
        let changes = Changes::made(None).between(&RuleSet::new(), &source.rules);
        let audit = Self {
            gate: Gate::new(&gate),
            shared,
            at_fork: cx.blob(),
            log: config.log,
            switch,
            locate: config.locate,
            source: Mutex::new(source),
        };
        if audit.logs_changes(None) {
            audit.send_changes(None, audit.stamp_changes(changes));
        }
        Ok(audit)
    }

    /// The rules and settings in force.
    pub fn rules(&self) -> RuleSet {
        self.source().rules.clone()
    }

    /// Puts `rules` and their settings in place of those in force. `by` is the task that asked.
    ///
    /// A call is filtered by the old rules or by the new, never by a mixture, and does not wait.
    /// Each difference is logged.
    ///
    /// # Errors
    ///
    /// [`Error::Locked`], which is logged; [`Error::NoPanicHandler`]; [`Error::Stack`] if the hook
    /// cannot be switched on. The old rules then stay.
    pub fn replace(&self, by: Option<&Task>, rules: RuleSet) -> Result<(), Error> {
        self.change(by, |_| Ok(rules)).map(drop)
    }

    /// Runs auditctl commands, one to a line, on the rules in force: all of them, or on an error
    /// none. Returns the lines that were skipped because of a `-i` among them.
    ///
    /// # Errors
    ///
    /// [`Error::Rules`], or as [`replace`](Self::replace).
    pub fn apply(&self, by: Option<&Task>, text: impl AsRef<[u8]>) -> Result<Vec<Problem>, Error> {
        self.change(by, |old| {
            let mut rules = old.reopened();
            rules.apply(text).map(|()| rules)
        })
    }

    /// Whether [`syscall_exit`](Hooks::syscall_exit) would record this call, unless the exclude
    /// list drops its records. It takes no lock and allocates nothing.
    #[inline]
    pub fn would_record(&self, task: &Task, call: &Syscall<'_>) -> bool {
        self.may_record(task, call) && self.filter_only(task, call)
    }

    /// Makes `task`'s process the audit daemon. Its calls are not recorded, and its records pass
    /// the backlog and rate limits. Unregister it before its process number can be used again.
    ///
    /// # Errors
    ///
    /// `EEXIST` if there is a daemon; `EINVAL` for process number 0.
    pub fn register_daemon(&self, task: &Task) -> Result<(), Errno> {
        let old = self.daemon();
        let outcome = self.shared.daemon.register(task);
        self.log_daemon(task, task.tgid, old, outcome)
    }

    /// Ends `task`'s time as the audit daemon.
    ///
    /// # Errors
    ///
    /// `EACCES` unless it is the daemon.
    pub fn unregister_daemon(&self, task: &Task) -> Result<(), Errno> {
        let old = self.daemon();
        let outcome = self.shared.daemon.unregister(task);
        self.log_daemon(task, Pid(0), old, outcome)
    }

    /// The audit daemon's process, if there is one.
    pub fn daemon(&self) -> Option<Pid> {
        self.shared.daemon.pid()
    }

    /// Records a message from `task`, such as a `USER_LOGIN`, unless the user list or the exclude
    /// list drops it or auditing is off. `stack` gives the task's label.
    ///
    /// # Errors
    ///
    /// `EINVAL` if `kind` is not one that programs may send, or `text` is over 4,096 bytes.
    pub fn user_message(
        &self,
        stack: &Stack<Security>,
        task: &Task,
        kind: RecordType,
        text: impl AsRef<[u8]>,
    ) -> Result<(), Errno> {
        let text = text.as_ref();
        if !kind.is_user_message() || text.len() > MAX_MESSAGE_BYTES {
            return Err(Errno::EINVAL);
        }
        let filter = self.shared.filter.read();
        let is_off = filter.settings.enabled == Enabled::Off && kind != RecordType::USER_AVC;
        if is_off || filter.drops(Some(task), kind, stack) {
            return Ok(());
        }
        drop(filter);
        let body = event::user_message(task, stack, text);
        let record = Record::new(kind, self.log.stamp(), body);
        self.log.send(vec![record], self.patience_of(Some(task)));
        Ok(())
    }
}

/// The path of a call.
impl Audit {
    /// All that a call costs when no rule can match it.
    #[inline(always)]
    fn may_record(&self, task: &Task, call: &Syscall<'_>) -> bool {
        (self.gate.admits(call) || task.event.is_open()) && !self.shared.daemon.is(task)
    }

    #[inline(never)]
    fn filter_only(&self, task: &Task, call: &Syscall<'_>) -> bool {
        let filter = self.shared.filter.read();
        (self.decide(&filter, task, call, |task| task.event.is_open(), || ())).is_some()
    }

    #[inline(never)]
    fn filter_and_record(&self, task: &Task, call: &Syscall<'_>) {
        let begun = task.event.close();
        let filter = self.shared.filter.read();
        let mut silenced = false;
        if let Some(keys) =
            self.decide(&filter, task, call, |_| begun.is_some(), || silenced = true)
        {
            let records = event::records(&filter, task, call, keys);
            self.record(filter, call, begun, records);
        } else if silenced {
            self.reconsider(filter, task, call, begun);
        }
    }

    /// Inode numbers are used again, so a `never` rule may have matched an unrelated file.
    #[cold]
    fn reconsider(
        &self,
        filter: Guard<'_, Filter>,
        task: &Task,
        call: &Syscall<'_>,
        begun: Option<ClosedEvent>,
    ) {
        let stale: Vec<String> = (filter.silencing_aliases(task, call))
            .filter(|(id, path)| (self.locate)(Path::new(&**path)) != Some(*id))
            .map(|(_, path)| path.to_string())
            .collect();
        drop(filter);
        if stale.is_empty() {
            return;
        }
        let rebound = self.rebind(|_| stale);
        let filter = self.shared.filter.read();
        let keys = self.decide(&filter, task, call, |_| begun.is_some(), || ());
        // A record with no key is better than waiting for a change of rules, or than no record.
        if let Some(keys) = keys.or((!rebound).then_some("")) {
            let records = event::records(&filter, task, call, keys);
            self.record(filter, call, begun, records);
        }
    }

    #[inline(always)]
    fn decide<'a>(
        &self,
        filter: &'a Filter,
        task: &'a Task,
        call: &Syscall<'_>,
        auditable: impl Fn(&Task) -> bool,
        silenced: impl FnOnce(),
    ) -> Option<&'a str> {
        let logged = None;
        let at_fork = |task: &'a Task| self.at_fork.try_get(&task.blobs)?.get();
        filter.decide(&Search { task, call, logged }, auditable, at_fork, silenced)
    }

    #[cold]
    fn record(
        &self,
        filter: Guard<'_, Filter>,
        call: &Syscall<'_>,
        begun: Option<ClosedEvent>,
        records: event::Records,
    ) {
        let stale: Vec<_> = filter.stale_watches(call).collect();
        // Sending can wait, and can run the host's code.
        drop(filter);
        if !stale.is_empty() {
            // If a change is under way, the next record of the path tries again.
            self.rebind(|rules| {
                (stale.iter())
                    .filter_map(|&position| rules.list(List::Exit).nth(position)?.watch.as_ref())
                    .map(|watch| watch.path.clone())
                    .collect()
            });
        }
        if !records.is_empty() {
            let stamp = (begun.and_then(ClosedEvent::stamp)).unwrap_or_else(|| self.log.stamp());
            let event = (records.into_iter()).map(|(kind, body)| Record::new(kind, stamp, body));
            self.log.send(event.collect(), Patience::AsRulesSay);
        }
    }

    fn check_task_list(&self, child: &Task) {
        let filter = self.shared.filter.read();
        // This hook has no stack to ask for labels, so such rules are left to each call.
        if let Some(at_fork) = self.at_fork.try_get(&child.blobs)
            && !filter.task_list_needs_labels()
        {
            at_fork.get_or_init(|| match filter.standing(child, &KnownLabels::default()) {
                Standing::Filtered => Standing::Filtered,
                Standing::Exempt => Standing::Exempt,
                Standing::Recorded(keys) => Standing::Recorded(keys.clone()),
            });
        }
    }
}

/// Changes of configuration.
impl Audit {
    fn source(&self) -> MutexGuard<'_, Source> {
        self.source.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn changing<'a>(&'a self, source: MutexGuard<'a, Source>) -> Changing<'a> {
        let _reading = self.shared.filter.read();
        Changing { source, _reading }
    }

    fn change(
        &self,
        by: Option<&Task>,
        edit: impl FnOnce(&RuleSet) -> Result<RuleSet, Error>,
    ) -> Result<Vec<Problem>, Error> {
        let mut changing = self.changing(self.source());
        let source = &mut *changing.source;
        let edited = edit(&source.rules);
        // A change cannot hide itself by excluding its own records.
        let was_logged = self.logs_changes(by);
        let (changes, outcome) = if source.rules.settings.enabled == Enabled::Locked {
            let attempt = Changes::refused(by).of_locked(&source.rules, edited.ok());
            (attempt, Err(Error::Locked))
        } else {
            let new = Source::new(edited?, &self.locate);
            self.shared.accepts(&new.rules)?;
            self.publish(&new)?;
            let changes = Changes::made(by).between(&source.rules, &new.rules);
            *source = new;
            (changes, Ok(source.rules.waived().to_vec()))
        };
        if was_logged || self.logs_changes(by) {
            let records = self.stamp_changes(changes);
            drop(changing);
            self.send_changes(by, records);
        }
        outcome
    }

    fn publish(&self, source: &Source) -> Result<(), Error> {
        let (filter, gate) = source.compile();
        let audits_calls = filter.audits_calls();
        if audits_calls {
            self.switch.set(true)?;
        }
        self.log.set_limits(filter.settings.limits);
        (self.gate).change(&gate, || self.shared.filter.replace(filter));
        if !audits_calls {
            // Switching off cannot fail.
            self.switch.set(false)?;
        }
        Ok(())
    }

    /// Follows these paths to the files that they now name. Returns false if the rules are busy.
    fn rebind(&self, paths: impl FnOnce(&RuleSet) -> Vec<String>) -> bool {
        let mut changing = self.changing(match self.source.try_lock() {
            Ok(source) => source,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => return false,
        });
        let Source { rules, files } = &mut *changing.source;
        let mut changed = false;
        for path in paths(rules) {
            let now = (self.locate)(Path::new(&path));
            let before = match now {
                Some(id) => files.insert(path, id),
                None => files.remove(&path),
            };
            changed |= before != now;
        }
        if changed {
            self.shared.filter.replace(changing.source.compile().0);
        }
        true
    }

    fn log_daemon(
        &self,
        task: &Task,
        new: Pid,
        old: Option<Pid>,
        outcome: Result<(), Errno>,
    ) -> Result<(), Errno> {
        let by = Some(task);
        let changes = outcome.map_or(Changes::refused(by), |()| Changes::made(by));
        let body = changes.setting("audit_pid", new.0, old.map_or(0, |old| old.0));
        if self.logs_changes(by) {
            // The daemon drains the backlog, so it must not wait for room as it comes or goes.
            let patience = outcome.map_or(Patience::AsRulesSay, |()| Patience::Exempt);
            self.log.send(self.stamp_changes(vec![body]), patience);
        }
        outcome
    }

    fn logs_changes(&self, by: Option<&Task>) -> bool {
        let filter = self.shared.filter.read();
        !filter.drops(by, RecordType::CONFIG_CHANGE, &KnownLabels::default())
    }

    fn stamp_changes(&self, changes: Vec<Body>) -> Vec<Record> {
        let record = |body| Record::new(RecordType::CONFIG_CHANGE, self.log.stamp(), body);
        changes.into_iter().map(record).collect()
    }

    /// Sends them together, so that a long rule file cannot wait on a backlog that it filled.
    fn send_changes(&self, by: Option<&Task>, records: Vec<Record>) {
        if !records.is_empty() {
            self.log.send(records, self.patience_of(by));
        }
    }

    fn patience_of(&self, task: Option<&Task>) -> Patience {
        match task.is_some_and(|task| self.shared.daemon.is(task)) {
            true => Patience::Exempt,
            false => Patience::AsRulesSay,
        }
    }
}

impl fmt::Debug for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Audit")
            .field("daemon", &self.daemon())
            .field("log", &self.log)
            .finish_non_exhaustive()
    }
}
