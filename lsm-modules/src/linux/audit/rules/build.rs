//! A rule from the options of its line.

use super::field::{
    About, ArchTest, COMPARISONS, Condition, FIELDS, Field, LABELS, Op, Side, named,
};
use super::rule::{Action, List, Rule, Scope, Watch};
use super::value;
use crate::linux::audit::calls::{CALLS, CallSet, Perm};
use crate::linux::audit::error::quoted;
use crate::linux::audit::names::RING_OPERATIONS;
use crate::{Arch, LabelPart};

/// Linux's `AUDIT_MAX_FIELDS` and `AUDIT_MAX_KEY_LEN`.
const MAX_FIELDS: usize = 64;
const MAX_KEY_BYTES: usize = 256;

/// A name, an operator and a value.
pub(super) type Test<'a> = (&'a str, Op, &'a str);

/// An option that describes a rule.
#[derive(Clone, Copy)]
pub(super) enum Part<'a> {
    /// `-S`.
    Calls(&'a str),
    /// `-F` or `-k`.
    Field(Test<'a>),
    /// `-C`.
    Comparison(Test<'a>),
    /// `-p`.
    Perm(&'a str),
}

/// The rule that `parts` describe. `watched` is the path of `-w`.
pub(super) fn rule(
    (list, action): (List, Action),
    watched: Option<&str>,
    parts: &[Part<'_>],
    machine: Arch,
) -> Result<Rule, String> {
    let is_field = |part: &&Part<'_>| !matches!(part, Part::Calls(_));
    if parts.iter().filter(is_field).count() > MAX_FIELDS {
        return Err(format!("a rule can have at most {MAX_FIELDS} fields"));
    }
    let mut rule = Rule {
        list,
        action,
        machine,
        arch: None,
        calls: CallSet::ALL,
        watch: None,
        perm: None,
        conditions: Vec::new(),
        keys: Vec::new(),
    };
    if let Some(path) = watched {
        let (path, scope) = (value::path(path)?, Scope::Either);
        rule.watch = Some(Watch { path, scope });
    }
    let (mut names, mut implied) = (Vec::new(), Perm::empty());
    for part in parts {
        match *part {
            Part::Calls(text) => names.push(text),
            Part::Comparison(test) => rule.conditions.push(comparison(list, test)?),
            Part::Perm(letters) => {
                (rule.conditions).retain(|condition| !matches!(condition, Condition::Perm(_)));
                add_field(&mut rule, ("perm", Op::Equal, letters))?;
            }
            Part::Field(test) => {
                let before = rule.conditions.len();
                add_field(&mut rule, test)?;
                // Once auditctl knows whose numbers to use, `perm=` names its class's calls too.
                if let [Condition::Perm(perm)] = rule.conditions[before..]
                    && (!names.is_empty() || rule.conditions.iter().any(is_arch))
                {
                    implied |= perm;
                }
            }
        }
    }
    if rule.joined_keys().len() > MAX_KEY_BYTES {
        return Err(format!("the keys are longer than {MAX_KEY_BYTES} bytes"));
    }
    if list.has_calls() {
        lift_indexed_fields(&mut rule);
    } else if !names.is_empty() {
        return Err(format!("-S cannot be used on the {} list", list.name()));
    }
    let mut calls = call_set(&names, &rule)?;
    if watched.is_some() {
        if rule.arch.is_some() {
            return Err("a watch takes no arch; use -a always,exit -F path=...".into());
        }
        rule.perm.get_or_insert(Perm::all());
    } else if !names.is_empty() || (list == List::Exit && action == Action::Never) {
        // An `always` rule without `-S` keeps the few calls that auditctl's classes leave out.
        calls.add_all(&CallSet::of_class(rule.numbering(), implied));
        if calls != CallSet::NONE {
            rule.calls = calls;
        }
    }
    Ok(rule)
}

fn is_arch(condition: &Condition) -> bool {
    matches!(condition, Condition::Arch(_))
}

/// Takes out the last `arch` and the first `perm`, and orders the rest as a listing does.
fn lift_indexed_fields(rule: &mut Rule) {
    let conditions = &mut rule.conditions;
    conditions.sort_by_key(|condition| match condition {
        Condition::Perm(_) => 0,
        Condition::Arch(_) => 1,
        Condition::Compare(..) => 3,
        _ => 2,
    });
    if let Some(last) = conditions.iter().rposition(is_arch)
        && let Condition::Arch(test) = conditions.remove(last)
    {
        rule.arch = Some(test);
    }
    if let Some(&Condition::Perm(perm)) = conditions.first() {
        conditions.remove(0);
        rule.perm = Some(perm);
    }
}

fn add_field(rule: &mut Rule, (name, op, text): Test<'_>) -> Result<(), String> {
    let name = &*name.to_ascii_lowercase();
    let require = |allowed: bool| match allowed {
        true => Ok(()),
        false => Err(format!(
            "{name} cannot be used on the {} list",
            rule.list.name()
        )),
    };
    let (list, has_task) = (rule.list, rule.list != List::Filesystem);
    let condition = if let Some(field) = named(FIELDS, name) {
        require(field.is_taken_on(list))?;
        if field == Field::FileType {
            equality(name, op)?;
        }
        Condition::Number(field, op, value::parse(field, text)?)
    } else if let Some((side, part)) = named(LABELS, name) {
        require(list == List::Exit || (side == Side::Subject && has_task))?;
        if !matches!(part, LabelPart::Low | LabelPart::High) {
            equality(name, op)?;
        } else if matches!(op, Op::AnyBit | Op::AllBits) {
            return Err(format!("{name} cannot be tested with {op}"));
        }
        Condition::Label(side, part, op, text.into())
    } else {
        match name {
            "key" | "path" | "dir" | "perm" if op != Op::Equal => {
                return Err(format!("{name} takes only =, not {op}"));
            }
            "key" => {
                rule.keys.push(text.into());
                return Ok(());
            }
            "path" | "dir" => {
                require(list == List::Exit)?;
                return add_watch(rule, name, text);
            }
            "exe" => {
                require(has_task)?;
                Condition::Exe(equality(name, op)?, value::path(text)?)
            }
            "arch" => {
                require(has_task)?;
                let (arch, equal) = (value::arch(text, rule.machine)?, equality(name, op)?);
                Condition::Arch(ArchTest { arch, equal })
            }
            "perm" => {
                require(has_task && list != List::IoUring)?;
                Condition::Perm(value::perm(text)?)
            }
            "field_compare" => {
                require(has_task)?;
                let &(left, right) = value::number(text)
                    .and_then(|number| COMPARISONS.get((number as usize).checked_sub(1)?))
                    .ok_or("field_compare needs a number from 1 to 25; -C takes names")?;
                Condition::Compare(left.min(right), equality(name, op)?, left.max(right))
            }
            _ => return Err(format!("unknown field {}", quoted(name))),
        }
    };
    rule.conditions.push(condition);
    Ok(())
}

fn add_watch(rule: &mut Rule, name: &str, text: &str) -> Result<(), String> {
    let scope = match name {
        "dir" => Scope::Tree,
        _ if text.ends_with('/') => return Err("path names a file; for a tree use dir".into()),
        _ => Scope::File,
    };
    let path = value::path(text)?;
    match rule.watch.replace(Watch { path, scope }) {
        Some(_) => Err("a rule can have only one path or dir".into()),
        None => Ok(()),
    }
}

fn comparison(list: List, (left, op, right): Test<'_>) -> Result<Condition, String> {
    let id = |name: &str| {
        let field = named(FIELDS, name).filter(|field| field.is_user() || field.is_group());
        let field = field.ok_or_else(|| format!("-C cannot compare {}", quoted(name)))?;
        match list == List::Exit || (field.about() == About::Task && field.is_taken_on(list)) {
            true => Ok(field),
            false => Err(format!("{name} cannot be used on the {} list", list.name())),
        }
    };
    let (left, right) = (id(left)?, id(right)?);
    if left == right || left.is_user() != right.is_user() {
        return Err(format!("-C cannot compare {left} with {right}"));
    }
    let equal = equality("-C", op)?;
    Ok(Condition::Compare(left.min(right), equal, left.max(right)))
}

fn call_set(lists: &[&str], rule: &Rule) -> Result<CallSet, String> {
    let mut calls = CallSet::NONE;
    for list in lists {
        let mut names = list.split(',').filter(|name| !name.is_empty()).peekable();
        names.peek().ok_or("-S needs a call")?;
        for name in names {
            let (known, place) = match (rule.list, rule.numbering()) {
                (List::IoUring, _) => (named(RING_OPERATIONS, name), "io_uring"),
                (_, arch) => (
                    arch.call_number(&name.to_ascii_lowercase()),
                    arch.machine_name(),
                ),
            };
            match known.or_else(|| value::number(name).map(|number| number as usize)) {
                _ if name == "all" => calls = CallSet::ALL,
                Some(number) if number < CALLS - 1 => calls.insert(number),
                Some(_) => return Err(format!("call numbers end at {}, below {name}", CALLS - 2)),
                None => return Err(format!("unknown system call {} on {place}", quoted(name))),
            }
        }
    }
    Ok(calls)
}

/// True for `=`, false for `!=`.
fn equality(name: &str, op: Op) -> Result<bool, String> {
    match op {
        Op::Equal | Op::NotEqual => Ok(op == Op::Equal),
        _ => Err(format!("{name} takes only = and !=, not {op}")),
    }
}
