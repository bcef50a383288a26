//! Turns a rule set into a [`Filter`] and the state of its gate.

use std::collections::{BTreeMap, HashMap};

use super::compact::{CompactRule, Entry, Span, Subject, Test, Traits};
use super::facts::{Check, IgnoredFilesystems};
use super::gate::{self, GatePlan};
use super::watches::{Watched, Watches};
use super::{Filter, Keys, PlainRule, Slot};
use crate::linux::audit::RuleSet;
use crate::linux::audit::calls::{CALLS, CLASSES, CallSet};
use crate::linux::audit::rules::{
    About, Action, Condition, Enabled, Field, List, Op, Reading, Rule, Scope,
};
use crate::{Arch, FileId};

/// A rule with more calls than this is filed once, with a mask, so that its size stays bounded.
const MOST_INDEXED_CALLS: usize = 24;

/// Finds the file that a path in a rule names.
pub(in crate::linux::audit) type Locate<'a> = &'a dyn Fn(&str) -> Option<FileId>;

pub(in crate::linux::audit) fn compile(set: &RuleSet, locate: Locate<'_>) -> (Filter, GatePlan) {
    let enabled = set.settings.enabled != Enabled::Off;
    let mut exit = ExitList::new();
    for rule in set.list(List::Exit).filter(|_| enabled) {
        exit.add(rule, locate);
    }
    let plain = |list| -> Box<[_]> {
        set.list(list)
            .filter_map(|r| plain_rule(r, locate))
            .collect()
    };
    // Kept under `-e 0`, since a task's standing outlasts that.
    let task = plain(List::Task);
    let records_tasks = enabled && task.iter().any(|rule| rule.action == Action::Always);
    let gate = match records_tasks {
        true => GatePlan([gate::ALWAYS_OPEN; gate::CELLS]),
        false => exit.gate(),
    };

    let mut entries = Vec::new();
    let mut slots = Box::new([Slot::default(); CALLS + 1]);
    for (slot, indexed) in exit.indexed.iter().enumerate() {
        entries.extend(indexed);
        slots[slot + 1].start = entries.len() as u32;
    }
    for (calls, group) in &exit.groups {
        (calls.iter()).for_each(|slot| slots[slot].watches.add(group.watches));
    }
    let watches = Watches::new(&exit.watched, &mut entries);
    let filter = Filter {
        slots,
        classes: &CLASSES,
        entries: entries.into(),
        broad: exit.broad.into(),
        broad_traits: exit.broad_traits,
        call_sets: exit.call_sets.into(),
        watches,
        rules: exit.rules.into(),
        checks: exit.checks.into(),
        keys: exit.keys.into(),
        ignored: ignored_filesystems(set),
        silencers: silencers(set, locate),
        records_tasks,
        task,
        user: plain(List::User),
        exclude: plain(List::Exclude),
        settings: set.settings,
    };
    (filter, gate)
}

#[derive(Default)]
struct ExitList<'a> {
    rules: Vec<CompactRule>,
    checks: Vec<Check>,
    keys: Vec<Keys>,
    indexed: Vec<Vec<Entry>>,
    broad: Vec<Entry>,
    broad_traits: Traits,
    watched: BTreeMap<&'a str, Watched>,
    call_sets: Vec<CallSet>,
    groups: HashMap<&'a CallSet, Group>,
}

/// The rules that name one set of calls, taken together.
#[derive(Default)]
struct Group {
    number: Option<u16>,
    watches: Traits,
    need_paths: Traits,
    others: Traits,
}

impl<'a> ExitList<'a> {
    fn new() -> Self {
        Self {
            indexed: vec![Vec::new(); CALLS],
            ..Self::default()
        }
    }

    fn add(&mut self, rule: &'a Rule, locate: Locate<'_>) {
        let mut entry = Entry {
            traits: Traits::of_rule(rule),
            rule: self.rules.len() as u16,
            calls: Entry::ANY_CALL,
        };
        self.rules
            .push(compact(rule, entry.rule, &mut self.checks, locate));
        self.keys.push(Keys::of(rule));

        let group = self.groups.entry(&rule.calls).or_default();
        match needs_paths(rule) {
            true => group.need_paths.add(entry.traits),
            false => group.others.add(entry.traits),
        }
        if rule.watch.is_none() && rule.calls.len() <= MOST_INDEXED_CALLS {
            return (rule.calls.iter()).for_each(|slot| self.indexed[slot].push(entry));
        }
        if rule.calls != CallSet::ALL {
            entry.calls = *group.number.get_or_insert_with(|| {
                self.call_sets.push(rule.calls.clone());
                self.call_sets.len() as u16 - 1
            });
        }
        let Some(watch) = &rule.watch else {
            self.broad_traits.add(entry.traits);
            return self.broad.push(entry);
        };
        group.watches.add(entry.traits);
        let watched = self.watched.entry(&watch.path).or_insert_with(|| Watched {
            id: locate(&watch.path),
            ..Watched::default()
        });
        match watch.scope {
            Scope::File => watched.file.push(entry),
            Scope::Tree | Scope::Either => watched.tree.push(entry),
        }
    }

    /// Only `always` rules open the gate: with no other match, a `never` rule changes nothing.
    fn gate(&self) -> GatePlan {
        let mut cells = [gate::SHUT; gate::CELLS];
        for (calls, group) in &self.groups {
            for slot in calls.iter() {
                for arch in Arch::ALL {
                    let traits = Traits::of_call(arch, CLASSES[arch as usize][slot].possible());
                    let cell = &mut cells[gate::cell(arch, slot as u32)];
                    if group.others.meets(traits) {
                        *cell = gate::ALWAYS_OPEN;
                    } else if group.need_paths.meets(traits) {
                        *cell = gate::WITH_PATHS.min(*cell);
                    }
                }
            }
        }
        GatePlan(cells)
    }
}

fn needs_paths(rule: &Rule) -> bool {
    rule.watch.is_some()
        || rule.conditions.iter().any(|condition| match *condition {
            Condition::Number(Field::FileType, Op::NotEqual, _) => false,
            _ => condition.about() == About::Files,
        })
}

/// Orders the conditions so that those likely to fail cheaply come first.
fn compact(rule: &Rule, position: u16, checks: &mut Vec<Check>, locate: Locate<'_>) -> CompactRule {
    let perm = (rule.perm.filter(|_| rule.action == Action::Never)).map(Condition::Perm);
    let mut conditions: Vec<_> = perm.iter().chain(&rule.conditions).collect();
    conditions.sort_by_key(|condition| match condition {
        Condition::Number(field, Op::Equal, _) if field.has_one_value() => 0,
        Condition::Number(field, ..) if field.has_one_value() => 1,
        Condition::Label(..) => 3,
        _ => 2,
    });
    let mut conditions = conditions.into_iter().peekable();
    let tests = std::array::from_fn(|_| match **conditions.peek()? {
        Condition::Number(field, op, value) if field.has_one_value() => {
            conditions.next();
            Some(Test::new(field, op, value, rule.action == Action::Always))
        }
        _ => None,
    });
    let checks = Span::push(
        checks,
        conditions.map(|condition| check(condition, rule.action, locate)),
    );
    let inode = rule
        .conditions
        .iter()
        .find_map(|condition| match *condition {
            Condition::Number(Field::Inode, Op::Equal, number) => Some(Subject::Inode(number)),
            _ => None,
        });
    let subject = match (rule.watch.as_ref().map(|watch| watch.scope), inode) {
        (Some(Scope::File), _) => Subject::File(position),
        (_, Some(inode)) => inode,
        (Some(Scope::Either), None) => Subject::FileOrTree(position),
        _ => Subject::Call,
    };
    CompactRule {
        tests,
        checks,
        subject,
    }
}

/// `None` for a rule that Linux never matches.
fn plain_rule(rule: &Rule, locate: Locate<'_>) -> Option<PlainRule> {
    let (mut tested, mut ending) = (Vec::new(), rule.last_reading());
    for condition in &rule.conditions {
        match condition.reading(rule.list) {
            Reading::Tested => tested.push(condition),
            Reading::AlwaysTrue => {}
            early => {
                ending = early;
                break;
            }
        }
    }
    let action = match (ending, rule.list) {
        (Reading::AlwaysFalse, _) => return None,
        (Reading::EndsList, _) => Action::Always,
        (_, List::Exclude) => Action::Never,
        _ => rule.action,
    };
    Some(PlainRule {
        action,
        checks: (tested
            .into_iter()
            .map(|condition| check(condition, action, locate)))
        .collect(),
        keys: Keys::of(rule),
    })
}

fn check(condition: &Condition, action: Action, locate: Locate<'_>) -> Check {
    let exe = match condition {
        Condition::Exe(_, path) => locate(path),
        _ => None,
    };
    Check {
        condition: condition.clone(),
        exe,
        if_unknown: action == Action::Always,
    }
}

fn silencers(set: &RuleSet, locate: Locate<'_>) -> Box<[(FileId, Box<str>)]> {
    let mut files: Vec<_> = (set.list(List::Exit))
        .filter(|rule| rule.action == Action::Never)
        .flat_map(Rule::paths)
        .filter_map(|path| Some((locate(path)?, Box::<str>::from(path))))
        .collect();
    files.sort_by(|a, b| (a.0.ino, &a.1).cmp(&(b.0.ino, &b.1)));
    files.dedup();
    files.into()
}

fn ignored_filesystems(set: &RuleSet) -> IgnoredFilesystems {
    let never = (set.list(List::Filesystem)).filter(|rule| rule.action == Action::Never);
    let tests =
        (never.flat_map(|rule| &rule.conditions)).filter_map(|condition| match *condition {
            Condition::Number(_, op, magic) => Some((op, magic)),
            _ => None,
        });
    IgnoredFilesystems(tests.collect())
}
