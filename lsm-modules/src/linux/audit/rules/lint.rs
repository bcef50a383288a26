//! Finds rules that can never match. It may miss one, but never blames a rule that can.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::path::Path;

use super::{Action, Condition, Field, List, Listed, Op, Problems, Reading, Rule, RuleSet, Scope};
use crate::Arch;
use crate::linux::audit::Problem;
use crate::linux::audit::calls::{CLASSES, CallSet, Perm};
use crate::linux::audit::error::Cause;

/// The most earlier rules that one is compared with, so that the time is linear.
const MOST_COMPARED: usize = 256;

pub(super) fn warnings(set: &RuleSet) -> Problems {
    let silencer = (set.listed(List::Task))
        .take_while(|listed| listed.rule.action == Action::Never)
        .find(|listed| listed.rule.conditions.is_empty());
    let mut warnings = Problems::default();
    for list in List::ALL {
        let mut earlier = Earlier::default();
        for listed in set.listed(list) {
            let reason = (silencer.filter(|_| list == List::Exit))
                .map(|by| format!("it is silenced by never,task at {}", by.origin))
                .or_else(|| impossible(&listed.rule))
                .or_else(|| earlier.shadowing(&listed.rule));
            let warning = (reason.map(|reason| format!("the rule can never match: {reason}")))
                .or_else(|| surprising(&listed.rule));
            match warning {
                Some(warning) => warnings.push(Problem {
                    origin: listed.origin.clone(),
                    cause: Cause::Other(warning),
                }),
                // On the other lists, every match has the same effect.
                None if matches!(list, List::User | List::Task | List::Exit) => earlier.add(listed),
                None => {}
            }
        }
    }
    warnings
}

/// What a rule does in Linux, where that is not what it says.
fn surprising(rule: &Rule) -> Option<String> {
    let list = rule.list.name();
    let ends = |field: &dyn Display| {
        format!(
            "the {list} list cannot test {field}: as in Linux, a record that gets this far is \
             kept, and no later rule is tried"
        )
    };
    (rule.conditions.iter())
        .find_map(|condition| match condition.reading(rule.list) {
            Reading::EndsList => Some(ends(&format_args!("`{condition}`"))),
            Reading::AlwaysTrue => Some(format!(
                "as in Linux, `{condition}` is always true on the {list} list"
            )),
            Reading::Tested | Reading::AlwaysFalse => None,
        })
        .or_else(|| (rule.last_reading() == Reading::EndsList).then(|| ends(&"a key")))
}

/// The rules so far, filed under something that any rule they shadow must have too.
#[derive(Default)]
struct Earlier<'a> {
    rules: HashMap<Mark<'a>, Vec<&'a Listed>>,
    /// Of the watched paths, so that most ancestors of a deep path need no hashing.
    lengths: BTreeSet<usize>,
}

#[derive(PartialEq, Eq, Hash)]
enum Mark<'a> {
    Watch(&'a str),
    Equality(&'a Condition),
    None,
}

impl<'a> Earlier<'a> {
    fn add(&mut self, listed: &'a Listed) {
        self.lengths.extend(watched(&listed.rule).map(str::len));
        let rarest = (watched(&listed.rule).map(Mark::Watch).into_iter())
            .chain(equalities(&listed.rule))
            .min_by_key(|mark| self.rules.get(mark).map_or(0, Vec::len));
        (self.rules.entry(rarest.unwrap_or(Mark::None)).or_default()).push(listed);
    }

    fn shadowing(&self, rule: &'a Rule) -> Option<String> {
        let above = watched(rule).into_iter().flat_map(|path| {
            let is_ancestor = move |&end: &usize| {
                end == 1 || matches!(path.as_bytes().get(end), None | Some(b'/'))
            };
            (self
                .lengths
                .range(..=path.len())
                .rev()
                .copied()
                .filter(is_ancestor))
            .map(|end| &path[..end])
        });
        let marks = (above.map(Mark::Watch).chain(equalities(rule))).chain([Mark::None]);
        // Several rules may each take some of its calls.
        let mut calls = rule.calls.clone();
        let mut origins = Vec::new();
        let candidates = marks.filter_map(|mark| self.rules.get(&mark)).flatten();
        for earlier in candidates.take(MOST_COMPARED) {
            if covers(&earlier.rule, rule) && calls.remove_all(&earlier.rule.calls) {
                origins.push(earlier.origin.to_string());
                if calls == CallSet::NONE {
                    return Some(format!("it is shadowed by {}", origins.join(" and ")));
                }
            }
        }
        None
    }
}

fn watched(rule: &Rule) -> Option<&str> {
    rule.watch.as_ref().map(|watch| watch.path.as_str())
}

fn equalities(rule: &Rule) -> impl Iterator<Item = Mark<'_>> {
    (rule.conditions.iter())
        .filter(|c| matches!(c, Condition::Number(_, Op::Equal, _) | Condition::Exe(..)))
        .map(Mark::Equality)
}

/// Whether `earlier` matches whenever `later` does, given that it names the call.
fn covers(earlier: &Rule, later: &Rule) -> bool {
    let mut arches = Arch::ALL.into_iter();
    let watch = match (&earlier.watch, &later.watch) {
        (None, _) => true,
        (Some(_), None) => false,
        (Some(wide), Some(narrow)) if wide.scope == Scope::File => wide == narrow,
        (Some(wide), Some(narrow)) => Path::new(&narrow.path).starts_with(&wide.path),
    };
    watch
        && arches.all(|arch| earlier.covers_arch(arch) || !later.covers_arch(arch))
        && (earlier.perm).is_none_or(|wide| later.perm.is_some_and(|narrow| wide.contains(narrow)))
        && (earlier.conditions.iter())
            .all(|wide| later.conditions.iter().any(|narrow| implies(narrow, wide)))
}

fn implies(narrow: &Condition, wide: &Condition) -> bool {
    use Op::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual};
    match (narrow, wide) {
        _ if narrow == wide => true,
        (&Condition::Number(field, op, value), &Condition::Number(other, wide_op, bound))
            if field == other && field.has_one_value() =>
        {
            let same_direction = matches!(
                (op, wide_op),
                (Equal, _)
                    | (Greater | GreaterOrEqual, Greater | GreaterOrEqual)
                    | (Less | LessOrEqual, Less | LessOrEqual)
            );
            same_direction && wide_op.holds(value, bound)
        }
        _ => false,
    }
}

fn impossible(rule: &Rule) -> Option<String> {
    let list = rule.list.name();
    if rule.list == List::IoUring {
        return Some("nothing here fires the io_uring list".into());
    }
    if rule.last_reading() == Reading::AlwaysFalse {
        return Some(format!("a rule on the {list} list needs -F"));
    }
    if rule.list == List::Filesystem {
        return (rule.action == Action::Always).then(|| format!("the {list} list needs never"));
    }
    let is_false = |condition: &&Condition| condition.reading(rule.list) == Reading::AlwaysFalse;
    if let Some(condition) = rule.conditions.iter().find(is_false) {
        return Some(format!(
            "as in Linux, `{condition}` is never true on the {list} list"
        ));
    }
    if let Some(reason) = contradiction(rule) {
        return Some(reason);
    }
    if let Some(watch) = (rule.watch.as_ref()).filter(|watch| watch.path.contains('*')) {
        let path = watch.path.escape_debug();
        return Some(format!(
            "`{path}` has a wildcard, which matches only itself"
        ));
    }
    (rule.perm)
        .filter(|&perm| !makes_access(rule, perm))
        .map(|_| "none of its calls makes that kind of access".into())
}

/// One or two tests of a field that no value passes.
fn contradiction(rule: &Rule) -> Option<String> {
    let has_one_value = |field: Field| match rule.list {
        List::Exclude | List::User => true,
        _ => field.has_one_value(),
    };
    let tests = (rule.conditions.iter())
        .take_while(|condition| condition.reading(rule.list) != Reading::EndsList)
        .filter_map(|condition| match *condition {
            Condition::Number(field, op, value) if has_one_value(field) => {
                Some((condition, field, op, value))
            }
            _ => None,
        });
    for (first, field, op, value) in tests.clone() {
        for (second, _, other_op, other) in tests.clone().filter(|test| test.1 == field) {
            // If any value passes two comparisons, one at or beside a bound does.
            let is_exact = |op| !matches!(op, Op::AnyBit | Op::AllBits);
            let decidable =
                [op, other_op].contains(&Op::Equal) || (is_exact(op) && is_exact(other_op));
            let mut near = [value, other]
                .into_iter()
                .flat_map(|bound| [bound.wrapping_sub(1), bound, bound.wrapping_add(1)]);
            if decidable && !near.any(|n| op.holds(n, value) && other_op.holds(n, other)) {
                return Some(match first == second {
                    true => format!("no number passes `{first}`"),
                    false => format!("`{first}` contradicts `{second}`"),
                });
            }
        }
    }
    None
}

fn makes_access(rule: &Rule, perm: Perm) -> bool {
    (Arch::ALL.into_iter())
        .filter(|&arch| rule.covers_arch(arch))
        .any(|arch| {
            let classes = &CLASSES[arch as usize];
            (rule.calls.iter()).any(|slot| classes[slot].possible().intersects(perm))
        })
}
