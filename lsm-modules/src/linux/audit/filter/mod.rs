//! The compiled rules. Nothing here takes a lock or allocates while it filters.
//!
//! An exit rule is filed in one of three places: under the path that it watches, under each of its
//! few calls, or in a short list of broad rules. A search looks in all three for the earliest rule
//! that matches, watches first, and stops in each at the best position so far.
//!
//! A call takes these steps:
//!
//! 1. A table in the module has one byte for each architecture and call. It says whether an `always`
//!    rule could match, or could only if the call touched a path. Most calls end here.
//! 2. One load tells whether the task is the daemon. The compiled rules are read without a lock.
//! 3. Watches come first. The call's paths walk a tree of components, at a cost that does not depend
//!    on how many paths are watched.
//! 4. Then come the rules filed under this call, and those for more than 24 calls, as far as the best
//!    match so far. An 8-byte entry rules out the wrong architecture, access or action with one mask
//!    test. A rule's first three numeric tests share one aligned cache line.
//! 5. `never` rules and the task list are consulted only for a call that would otherwise be recorded.

mod compact;
mod compile;
mod facts;
mod files;
mod gate;
mod label;
mod watches;
mod words;

use compact::{CompactRule, Entry, Subject, Traits};
pub(super) use compile::compile;
use facts::{Check, Facts, IgnoredFilesystems};
pub(super) use facts::{KnownLabels, Labels};
pub(super) use gate::{Gate, GatePlan};
use watches::Watches;

use super::calls::{self, CALLS, CallSet, Classes};
use super::rules::{Action, Condition, Enabled, Field, Rule, Settings};
use crate::record::RecordType;
use crate::{FileId, Inode, PathRole, Syscall, Task, TouchedPath};

/// A position after every rule.
const NO_RULE: u16 = u16::MAX;

pub(super) struct Filter {
    /// One more than there are calls, since a slot's entries end where the next one's start.
    slots: Box<[Slot; CALLS + 1]>,
    classes: &'static Classes,
    entries: Box<[Entry]>,
    broad: Box<[Entry]>,
    /// Of all the broad rules.
    broad_traits: Traits,
    call_sets: Box<[CallSet]>,
    watches: Watches,
    rules: Box<[CompactRule]>,
    checks: Box<[Check]>,
    keys: Box<[Keys]>,
    ignored: IgnoredFilesystems,
    /// The files that `never` exit rules name, in order of inode number.
    silencers: Box<[(FileId, Box<str>)]>,
    /// Whether the task list has an `always` rule.
    records_tasks: bool,
    task: Box<[PlainRule]>,
    user: Box<[PlainRule]>,
    exclude: Box<[PlainRule]>,
    pub(super) settings: Settings,
}

/// What is filed under one call.
#[derive(Clone, Copy, Default)]
struct Slot {
    start: u32,
    /// Of all the watches that name this call.
    watches: Traits,
}

/// A rule of a list that is not searched on every call.
struct PlainRule {
    action: Action,
    checks: Box<[Check]>,
    keys: Keys,
}

/// A rule's keys as a record gives them: joined by 0x01, and empty if there are none.
#[derive(Clone)]
pub(super) struct Keys(Box<str>);

impl Keys {
    fn of(rule: &Rule) -> Self {
        Self(rule.joined_keys().into())
    }
}

/// What the task list says of a task.
#[derive(Clone)]
pub(super) enum Standing<K> {
    Filtered,
    Exempt,
    Recorded(K),
}

/// A call that is to be decided.
pub(super) struct Search<'t, 'a> {
    pub(super) task: &'t Task,
    pub(super) call: &'a Syscall<'a>,
    /// For a call read from a log. A live call's labels come from its stack.
    pub(super) logged: Option<&'a KnownLabels>,
}

impl Search<'_, '_> {
    fn labels(&self) -> &dyn Labels {
        self.logged.map_or(self.call.stack, |labels| labels)
    }
}

impl Filter {
    /// Whether `syscall_exit` has any work to do.
    pub(super) fn audits_calls(&self) -> bool {
        self.settings.enabled != Enabled::Off && !(self.rules.is_empty() && self.task.is_empty())
    }

    /// The keys to record the call with, or `None` if it is not recorded.
    ///
    /// `auditable` says that the call has made a record of its own, such as an AVC. `at_fork` gives
    /// the task's standing, if the task list was checked when it was made. `silenced` is called if
    /// only an exemption or a `never` rule keeps the call from being recorded.
    #[inline(always)]
    pub(super) fn decide<'a>(
        &'a self,
        search: &Search<'a, '_>,
        auditable: impl Fn(&Task) -> bool,
        at_fork: impl FnOnce(&'a Task) -> Option<&'a Standing<Keys>>,
        silenced: impl FnOnce(),
    ) -> Option<&'a str> {
        let (arch, slot) = (search.call.arch, calls::slot(search.call.number));
        let traits = Traits::of_call(arch, self.classes[arch as usize][slot].access(search.call));
        let always = self.first_match(search, slot, traits, NO_RULE);
        if always == NO_RULE && !self.records_tasks && !auditable(search.task) {
            return None;
        }
        let keys = self.confirm(
            search,
            traits,
            always,
            auditable(search.task),
            at_fork(search.task),
        );
        if keys.is_none() {
            silenced();
        }
        keys
    }

    /// Exemptions and `never` rules matter only to a call that would otherwise be recorded.
    #[cold]
    fn confirm<'a>(
        &'a self,
        search: &Search<'_, '_>,
        traits: Traits,
        always: u16,
        auditable: bool,
        at_fork: Option<&'a Standing<Keys>>,
    ) -> Option<&'a str> {
        if !self.audits_calls() {
            return None;
        }
        let standing = match at_fork {
            Some(Standing::Exempt) => Standing::Exempt,
            Some(Standing::Recorded(keys)) if self.records_tasks => Standing::Recorded(keys),
            Some(_) => Standing::Filtered,
            None => self.standing(search.task, search.labels()),
        };
        match standing {
            Standing::Exempt => return None,
            Standing::Recorded(keys) => return Some(&keys.0),
            Standing::Filtered => {}
        }
        if always == NO_RULE && !auditable {
            return None;
        }
        let (slot, never) = (
            calls::slot(search.call.number),
            Traits::of_never(search.call.arch),
        );
        let winner = match self.first_match(search, slot, never, always) {
            first if first == always => always,
            silencer => self.outranking(search, traits, silencer)?,
        };
        Some(
            self.keys
                .get(usize::from(winner))
                .map_or("", |keys| &keys.0),
        )
    }

    /// The earliest rule before `best` that has these traits and matches, or else `best`.
    #[inline(always)]
    fn first_match(
        &self,
        search: &Search<'_, '_>,
        slot: usize,
        traits: Traits,
        mut best: u16,
    ) -> u16 {
        if self.slots[slot].watches.meets(traits) {
            best = self.first_watch(search, traits, best);
        }
        best = scan(self.indexed(slot), traits, best, |entry| {
            self.matches(search, &self.rules[usize::from(entry.rule)])
        });
        if self.broad_traits.meets(traits) {
            best = self.scan_masked(search, traits, best, &self.broad);
        }
        best
    }

    #[inline(never)]
    fn first_watch(&self, search: &Search<'_, '_>, traits: Traits, mut best: u16) -> u16 {
        for path in search.call.paths {
            if self.watches.may_hold(path.path) {
                best = self.first_by_text(search, traits, best, path);
            }
            if (path.inode.and_then(Inode::id)).is_some_and(|id| self.watches.may_be(id)) {
                best = self.first_by_id(search, traits, best, path);
            }
        }
        best
    }

    #[inline(never)]
    fn first_by_text(
        &self,
        search: &Search<'_, '_>,
        traits: Traits,
        best: u16,
        path: &TouchedPath<'_>,
    ) -> u16 {
        match self.watches.by_text(search.call.cwd, path.path) {
            Some(found) if !self.ignored.hide(path) => found.fold(best, |best, rules| {
                self.scan_masked(search, traits, best, &self.entries[rules.range()])
            }),
            _ => best,
        }
    }

    #[inline(never)]
    fn first_by_id(
        &self,
        search: &Search<'_, '_>,
        traits: Traits,
        best: u16,
        path: &TouchedPath<'_>,
    ) -> u16 {
        match path.inode.and_then(|inode| self.watches.by_id(inode.id()?)) {
            Some(rules) if !self.ignored.hide(path) => {
                self.scan_masked(search, traits, best, &self.entries[rules.range()])
            }
            _ => best,
        }
    }

    /// Scans entries that were not filed by call, and so may be for other calls.
    #[inline(never)]
    fn scan_masked(
        &self,
        search: &Search<'_, '_>,
        traits: Traits,
        best: u16,
        entries: &[Entry],
    ) -> u16 {
        scan(entries, traits, best, |entry| {
            self.names_call(entry, calls::slot(search.call.number))
                && self.matches(search, &self.rules[usize::from(entry.rule)])
        })
    }

    #[inline(never)]
    fn matches(&self, search: &Search<'_, '_>, rule: &CompactRule) -> bool {
        let Search { task, call, .. } = *search;
        for test in &rule.tests {
            match test {
                None => break,
                Some(test) if test.passes(task, call) => {}
                Some(_) => return false,
            }
        }
        rule.checks.is_empty() || self.passes_checks(rule, search)
    }

    #[inline(never)]
    fn passes_checks(&self, rule: &CompactRule, search: &Search<'_, '_>) -> bool {
        if rule.subject == Subject::Call {
            return self.checks_hold(rule, search, None);
        }
        let mut items = self.items_of(rule, search.call).peekable();
        match items.peek() {
            None => self.checks_hold(rule, search, None),
            Some(_) => items.any(|item| self.checks_hold(rule, search, Some(item))),
        }
    }

    #[inline(always)]
    fn checks_hold(
        &self,
        rule: &CompactRule,
        search: &Search<'_, '_>,
        item: Option<usize>,
    ) -> bool {
        let facts = Facts {
            call: Some(search.call),
            item,
            ..self.facts(Some(search.task), None, search.labels())
        };
        (self.checks[rule.checks.range()].iter()).all(|check| facts.satisfy(check))
    }

    /// The entries that are filed under one call.
    #[inline(always)]
    fn indexed(&self, slot: usize) -> &[Entry] {
        &self.entries[self.slots[slot].start as usize..self.slots[slot + 1].start as usize]
    }

    #[inline(always)]
    fn names_call(&self, entry: &Entry, slot: usize) -> bool {
        (self.call_sets.get(usize::from(entry.calls))).is_none_or(|calls| calls.contains(slot))
    }

    pub(super) fn task_list_needs_labels(&self) -> bool {
        (self.task.iter().flat_map(|rule| &rule.checks))
            .any(|check| matches!(check.condition, Condition::Label(..)))
    }

    pub(super) fn standing(&self, task: &Task, labels: &dyn Labels) -> Standing<&Keys> {
        let facts = self.facts(Some(task), None, labels);
        let holds = |rule: &&PlainRule| rule.checks.iter().all(|check| facts.satisfy(check));
        match self.task.iter().find(holds) {
            None => Standing::Filtered,
            Some(rule) if rule.action == Action::Never => Standing::Exempt,
            Some(rule) => Standing::Recorded(&rule.keys),
        }
    }

    /// Whether the exclude list, or for a program's message the user list, drops a record.
    pub(super) fn drops(&self, task: Option<&Task>, kind: RecordType, labels: &dyn Labels) -> bool {
        let facts = self.facts(task, Some(kind), labels);
        // A label or a task that cannot be had here must not cost a record that it would have kept.
        let may_keep = |check: &Check| match check.condition {
            Condition::Number(Field::MsgType, ..) => false,
            Condition::Label(..) if labels.is_blind() => true,
            _ => task.is_none(),
        };
        let drops = |list: &[PlainRule]| {
            let first = list.iter().find(|rule| {
                let keeps = rule.action == Action::Always;
                (rule.checks.iter()).all(|check| facts.satisfy(check) || (keeps && may_keep(check)))
            });
            first.is_some_and(|rule| rule.action == Action::Never)
        };
        drops(&self.exclude) || (kind.is_user_message() && drops(&self.user))
    }

    /// The call's paths, less those that the filesystem list hides.
    #[inline]
    pub(super) fn visible<'a>(
        &self,
        call: &Syscall<'a>,
    ) -> impl Iterator<Item = &'a TouchedPath<'a>> {
        call.paths.iter().filter(|path| !self.ignored.hide(path))
    }

    /// The position of a rule on each watched path that no longer names the file that it did.
    pub(super) fn stale_watches(&self, call: &Syscall<'_>) -> impl Iterator<Item = usize> {
        call.paths.iter().filter_map(|path| {
            let id = path.inode.and_then(Inode::id)?;
            let rule = self.entries[self.watches.exactly(call.cwd, path.path)?.range()][0].rule;
            let bound = self.watches.by_id(id).unwrap_or_default();
            let is_bound = self.entries[bound.range()].iter().any(|e| e.rule == rule);
            let is_gone = path.role == PathRole::Delete && call.result.is_ok();
            (is_bound == is_gone).then_some(rule.into())
        })
    }

    /// The paths of `never` rules that the call's program or files match by identity alone.
    pub(super) fn silencing_aliases<'a>(
        &'a self,
        task: &'a Task,
        call: &'a Syscall<'a>,
    ) -> impl Iterator<Item = &'a (FileId, Box<str>)> {
        let program = (task.exe.iter()).filter_map(|exe| Some((exe.id?, &exe.path[..])));
        let files = (call.paths.iter()).filter_map(|path| Some((path.inode?.id()?, path.path)));
        program.chain(files).flat_map(|(id, name)| {
            let first = self.silencers.partition_point(|file| file.0.ino < id.ino);
            (self.silencers[first..].iter())
                .take_while(move |file| file.0.ino == id.ino)
                .filter(move |file| file.0 == id && file.1.as_bytes() != name)
        })
    }

    fn facts<'a>(
        &'a self,
        task: Option<&'a Task>,
        kind: Option<RecordType>,
        labels: &'a dyn Labels,
    ) -> Facts<'a> {
        Facts {
            task,
            call: None,
            item: None,
            kind,
            labels,
            ignored: &self.ignored,
        }
    }
}

/// The first of `entries` before `best` that matches, or else `best`.
///
/// Whatever depends on the call alone is already in `traits`, so an entry that does not apply costs
/// one test, and the work for one that does is out of line.
#[inline(always)]
fn scan(entries: &[Entry], traits: Traits, best: u16, matches: impl Fn(&Entry) -> bool) -> u16 {
    (entries.iter().filter(|entry| entry.traits.meets(traits)))
        .take_while(|entry| entry.rule < best)
        .find(|entry| matches(entry))
        .map_or(best, |entry| entry.rule)
}
