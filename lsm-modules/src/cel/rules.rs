//! All the rules of a file or a folder, checked and not yet in force.

use std::collections::HashMap;

use lsm_core::inspect::Kept;

use super::error::Error;
use super::file::{self, Source};
use super::hooks::Hooks;
use super::lang::parts_from_json;
use super::rule::{self, Chain, Finding, Rule};

const MOST_RULES: usize = 10_000;
/// A short pattern can compile to megabytes, so the limit on text does not bound this.
const MOST_PATTERN_BYTES: usize = 64 << 20;

/// Rules that an [`Interface`](super::Interface) has loaded. A [`Policy`](super::Policy) puts them
/// in force.
#[derive(Debug)]
#[must_use = "rules do nothing until a `Policy` has them"]
pub struct Rules {
    pub(super) hooks: Hooks,
    pub(super) list: Vec<Rule>,
}

impl Rules {
    pub(super) fn none(hooks: &Hooks) -> Self {
        Self {
            hooks: hooks.clone(),
            list: Vec::new(),
        }
    }

    pub(super) fn check(hooks: &Hooks, sources: &[Source]) -> Result<Self, Error> {
        // What is quick to check comes first, for every file.
        let (mut written, mut names) = (Vec::new(), HashMap::new());
        for source in sources {
            for rule in file::parse(source)? {
                if written.len() == MOST_RULES {
                    return Err(source.mistake(rule.start, "there can be at most 10,000 rules"));
                }
                let (name, place) = (&rule.name.value, source.place_in(&rule.name, 0));
                if let Some(first) = names.insert(name.clone(), place.clone()) {
                    let message = format!("`{name}` already names the rule at {first}; rename one");
                    return Err(place.mistake(message));
                }
                written.push((source, rule));
            }
        }
        let mut pattern_bytes = 0;
        let check = |(source, rule)| {
            let rule = Rule::check(hooks, source, rule)?;
            pattern_bytes += rule.pattern_bytes();
            if pattern_bytes > MOST_PATTERN_BYTES {
                let message = "with this rule, the patterns take more than 64 MiB in all";
                return Err(rule.place().clone().mistake(message));
            }
            Ok(rule)
        };
        Ok(Self {
            list: written.into_iter().map(check).collect::<Result<_, _>>()?,
            hooks: hooks.clone(),
        })
    }

    /// Each rule, in the files' order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Rule> {
        self.list.iter()
    }

    /// The rules that would act on a call of `hook`, with the arguments that a JSON object gives by
    /// name. Permissive rules come first, then the one that denies, if any, then `audit` rules.
    /// Nothing is counted or recorded. A field can be left out, and reading it is `Fault::Invalid`.
    ///
    /// Only for `lsm cel try`.
    ///
    /// # Errors
    ///
    /// If there is no such hook, or the arguments do not fit its parameters.
    #[doc(hidden)]
    pub fn try_call(&self, hook: &str, json: &str) -> Result<Vec<Finding>, Error> {
        let hook = self.hooks.find(hook).map_err(Error::Call)?;
        let json = serde_json::from_str(json.trim_start_matches('\u{feff}'));
        let json = json.map_err(|error| Error::Call(format!("the call is not JSON: {error}")))?;
        let parameters = self.hooks.0[hook].parameters;
        let arena = bumpalo::Bump::new();
        let parts = parts_from_json(&arena, parameters, &json).map_err(Error::Call)?;

        let Chain { deny, audit, .. } = &Chain::all(&self.hooks, &self.list)[hook];
        let find = |rules| rule::findings(rules, parts, &Kept::new());
        Ok([find(deny), find(audit)].concat())
    }
}
