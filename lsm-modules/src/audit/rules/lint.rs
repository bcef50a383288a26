//! Finds rules that can never match. It may miss one, but never blames a rule that can.

use std::collections::HashMap;
use std::path::Path;

use super::{Action, Condition, List, Listed, Op, Rule, RuleSet, Scope};
use crate::Arch;
use crate::audit::Problem;
use crate::audit::calls::{CLASSES, CallSet, Perm};
use crate::audit::error::Cause;

pub(super) fn warnings(set: &RuleSet) -> Vec<Problem> {
    let silencer = (set.listed(List::Task))
        .take_while(|listed| listed.rule.action == Action::Never)
        .find(|listed| listed.rule.conditions.is_empty());
    let mut warnings = Vec::new();
    for list in [List::User, List::Task, List::Exit] {
        let mut earlier = Earlier::default();
        for listed in set.listed(list) {
            let reason = (silencer.filter(|_| list == List::Exit))
                .map(|by| format!("it is silenced by never,task at {}", by.origin))
                .or_else(|| impossible(&listed.rule))
                .or_else(|| earlier.shadowing(&listed.rule));
            match reason {
                Some(reason) => warnings.push(Problem {
                    origin: listed.origin.clone(),
                    cause: Cause::Other(format!("the rule can never match: {reason}")),
                }),
                None => earlier.add(listed),
            }
        }
    }
    warnings
}

/// The rules so far, filed under something that any rule they shadow must have too.
#[derive(Default)]
struct Earlier<'a>(HashMap<Mark<'a>, Vec<&'a Listed>>);

#[derive(PartialEq, Eq, Hash)]
enum Mark<'a> {
    Watch(&'a Path),
    Equality(&'a Condition),
    None,
}

impl<'a> Earlier<'a> {
    fn add(&mut self, listed: &'a Listed) {
        let rarest = (watched(&listed.rule).map(Mark::Watch).into_iter())
            .chain(equalities(&listed.rule))
            .min_by_key(|mark| self.0.get(mark).map_or(0, Vec::len));
        (self.0.entry(rarest.unwrap_or(Mark::None)).or_default()).push(listed);
    }

    fn shadowing(&self, rule: &'a Rule) -> Option<String> {
        let above = watched(rule).into_iter().flat_map(Path::ancestors);
        let marks = (above.map(Mark::Watch).chain(equalities(rule))).chain([Mark::None]);
        // Several rules may each take some of its calls.
        let mut calls = rule.calls.clone();
        let mut origins = Vec::new();
        for earlier in marks.filter_map(|mark| self.0.get(&mark)).flatten() {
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

fn watched(rule: &Rule) -> Option<&Path> {
    rule.watch.as_ref().map(|watch| Path::new(&watch.path))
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
    for fixed in &rule.conditions {
        let &Condition::Number(field, Op::Equal, value) = fixed else {
            continue;
        };
        let contradicts = |other: &&Condition| {
            matches!(**other, Condition::Number(same, op, bound)
                if same == field && field.has_one_value() && !op.holds(value, bound))
        };
        if let Some(other) = rule.conditions.iter().find(contradicts) {
            return Some(format!("`{fixed}` contradicts `{other}`"));
        }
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

fn makes_access(rule: &Rule, perm: Perm) -> bool {
    (Arch::ALL.into_iter())
        .filter(|&arch| rule.covers_arch(arch))
        .any(|arch| {
            let classes = &CLASSES[arch as usize];
            (rule.calls.iter()).any(|slot| classes[slot].possible().intersects(perm))
        })
}
