//! Rules about one file. Linux files them under its inode, and so tries them file by file.

use super::compact::{CompactRule, Entry, Subject, Traits};
use super::facts::Facts;
use super::{Filter, NO_RULE, Search};
use crate::linux::audit::calls;
use crate::{FileType, Inode, Syscall};

impl Filter {
    /// The numbers of the call's paths that name the rule's file.
    pub(super) fn items_of<'a>(
        &'a self,
        rule: &'a CompactRule,
        call: &'a Syscall<'a>,
    ) -> impl Iterator<Item = usize> {
        (0..call.paths.len()).filter(move |&item| self.is_about(rule, call, item))
    }

    fn is_about(&self, rule: &CompactRule, call: &Syscall<'_>, item: usize) -> bool {
        let path = &call.paths[item];
        let id = path.inode.and_then(Inode::id);
        let is_directory = |inode: &Inode| inode.file_type() == FileType::Directory;
        let is_watched_by = |position: u16| {
            let by_id = id.and_then(|id| self.watches.by_id(id));
            let by_text = self.watches.exactly(call.cwd, path.path);
            by_id.into_iter().chain(by_text).any(|rules| {
                let rules = &self.entries[rules.range()];
                rules.binary_search_by_key(&position, |e| e.rule).is_ok()
            })
        };
        let is_its_file = match rule.subject {
            Subject::Call => false,
            // One with no number may be it.
            Subject::Inode(number) => id.map_or(path.inode.is_some(), |id| id.ino as u32 == number),
            Subject::FileOrTree(_) if path.inode.is_some_and(is_directory) => false,
            Subject::File(position) | Subject::FileOrTree(position) => is_watched_by(position),
        };
        is_its_file && !self.ignored.hide(path)
    }

    /// The `always` rule that records a call although the earliest match is a `never` rule.
    ///
    /// Of the rules about one file, Linux heeds only those for the first file that has a match. So
    /// moving a watched file to a silenced name is recorded.
    #[cold]
    pub(super) fn outranking(
        &self,
        search: &Search<'_, '_>,
        always: Traits,
        silencer: u16,
    ) -> Option<u16> {
        let (call, slot) = (search.call, calls::slot(search.call.number));
        let rule = |entry: &Entry| &self.rules[usize::from(entry.rule)];
        let silencer = &self.rules[usize::from(silencer)];
        let mut silenced = self.items_of(silencer, call);
        if silenced.find(|&item| self.checks_hold(silencer, search, Some(item)))? == 0 {
            return None;
        }
        let mut either = Traits::of_never(call.arch);
        either.add(always);
        let candidates = || {
            let watched = self.visible(call).flat_map(|path| {
                let by_id = path.inode.and_then(|inode| self.watches.by_id(inode.id()?));
                (self
                    .watches
                    .by_text(call.cwd, path.path)
                    .into_iter()
                    .flatten())
                .chain(by_id)
            });
            (watched.flat_map(|rules| &self.entries[rules.range()]))
                .chain(self.indexed(slot))
                .chain(&self.broad)
                .filter(move |entry| entry.traits.meets(either) && self.names_call(entry, slot))
                .filter(|entry| self.matches(search, rule(entry)))
        };
        // The first rule about the whole call cuts off later ones. If it matched only in doubt, the
        // cut may come at any other, up to the first that surely matches.
        let of_call = || candidates().filter(|e| self.items_of(rule(e), call).next().is_none());
        let sure = of_call().filter(|entry| !self.tests_unknown(rule(entry), search));
        let last_cut = sure.map(|entry| entry.rule).min().unwrap_or(NO_RULE);
        // A file's rule is heeded only if the cut leaves no rule of an earlier file.
        let mut latest = last_cut;
        (0..call.paths.len()).find_map(|item| {
            let first = candidates()
                .filter(|entry| entry.rule < latest && self.is_about(rule(entry), call, item))
                .filter(|entry| self.checks_hold(rule(entry), search, Some(item)))
                .min_by_key(|entry| entry.rule)?;
            let mut cuts = of_call().map(|entry| entry.rule).chain([last_cut]);
            let is_heeded = cuts.any(|cut| first.rule < cut && cut <= latest);
            latest = first.rule;
            (is_heeded && first.traits.meets(always)).then_some(first.rule)
        })
    }

    fn tests_unknown(&self, rule: &CompactRule, search: &Search<'_, '_>) -> bool {
        let facts = Facts {
            call: Some(search.call),
            ..self.facts(Some(search.task), None, search.labels())
        };
        (rule.tests.iter().flatten()).any(|test| test.value(search.task, search.call).is_none())
            || (self.checks[rule.checks.range()].iter()).any(|it| facts.is_unknown(&it.condition))
    }
}
