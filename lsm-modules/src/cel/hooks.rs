//! The hooks that rules can name, from one set or several, numbered in one row.

use std::any::TypeId;
use std::ops::Range;

use lsm_core::HookId;
use lsm_core::inspect::{Field, InspectedSet};

use super::lang::did_you_mean;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hooks(pub Vec<Hook>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hook {
    pub set: &'static str,
    /// The set's type. A hook that was read from a description has none.
    pub set_type: Option<TypeId>,
    pub name: &'static str,
    pub can_deny: bool,
    pub parameters: &'static [Field],
}

impl Hook {
    fn full_name(&self) -> String {
        format!("{}::{}", self.set, self.name)
    }
}

impl Hooks {
    pub fn add<S: InspectedSet>(&mut self) {
        if self.of::<S>().is_none() {
            self.0.extend(HookId::<S>::all().map(|hook| Hook {
                set: S::NAME,
                set_type: Some(TypeId::of::<S>()),
                name: hook.name(),
                can_deny: hook.kind().can_deny(),
                parameters: hook.parameters(),
            }));
        }
    }

    /// The numbers of the hooks of `S`, if they are here.
    pub fn of<S: InspectedSet>(&self) -> Option<Range<usize>> {
        let count = HookId::<S>::all().len();
        let is_of_set = |hook: &Hook| hook.set_type == Some(TypeId::of::<S>());
        let first = (self.0.iter().position(is_of_set)).or((count == 0).then_some(0))?;
        Some(first..first + count)
    }

    /// The number of the hook called `name` or `Set::name`, or why there is none.
    pub fn find(&self, name: &str) -> Result<usize, String> {
        let (set, short) = match name.split_once("::") {
            Some((set, short)) => (Some(set), short),
            None => (None, name),
        };
        let fits = |hook: &Hook| hook.name == short && set.is_none_or(|set| set == hook.set);
        let found: Vec<_> = (self.0.iter().enumerate().filter(|(_, hook)| fits(hook))).collect();
        match found[..] {
            [(number, _)] => Ok(number),
            [] => Err(self.unknown(name, set.is_some())),
            [(_, one), (_, other), ..] if one.set == other.set => Err(format!(
                "two hook sets are called `{}`, and both have `{short}`; the host must rename one",
                one.set
            )),
            [(_, one), (_, other), ..] => Err(format!(
                "several hook sets have `{name}`; did you mean `{}` or `{}`?",
                one.full_name(),
                other.full_name()
            )),
        }
    }

    fn unknown(&self, name: &str, is_full: bool) -> String {
        let spell = |hook: &Hook| match is_full {
            true => hook.full_name(),
            false => hook.name.into(),
        };
        let names: Vec<_> = self.0.iter().map(spell).collect();
        match did_you_mean(name, names.iter().map(String::as_str)) {
            Some(advice) => format!("unknown hook `{name}`; {advice}"),
            None => format!("unknown hook `{name}`"),
        }
    }
}
