//! `CONFIG_CHANGE` records.

use super::event::{session, text_or_null};
use super::rules::Enabled;
use super::{Rule, RuleSet};
use crate::record::Body;
use crate::{Task, Uid};

/// Describes the changes that a task asked for, and whether they were made.
pub(super) struct Changes<'a> {
    by: Option<&'a Task>,
    made: bool,
}

impl<'a> Changes<'a> {
    pub(super) fn made(by: Option<&'a Task>) -> Self {
        Self { by, made: true }
    }

    pub(super) fn refused(by: Option<&'a Task>) -> Self {
        Self { by, made: false }
    }

    /// An attempt on locked rules leaves a record even if it was malformed or changed nothing.
    pub(super) fn of_locked(&self, old: &RuleSet, wanted: Option<RuleSet>) -> Vec<Body> {
        let locked = Enabled::Locked as u32;
        let mut records = wanted.map_or_else(Vec::new, |mut wanted| {
            // Commands were tried on an unlocked copy, so `-e 1` is not the caller's doing.
            if wanted.settings.enabled == Enabled::On {
                wanted.settings.enabled = Enabled::Locked;
            }
            self.between(old, &wanted)
        });
        if records.is_empty() {
            records.push(self.setting("audit_enabled", locked, locked));
        }
        records
    }

    /// A record for each rule that is removed or added, and for each setting that changes.
    pub(super) fn between(&self, old: &RuleSet, new: &RuleSet) -> Vec<Body> {
        // A change of order changes what is recorded, so it counts as replacing every rule.
        let same_order = (old.rules().filter(|rule| new.contains(rule)))
            .eq(new.rules().filter(|rule| old.contains(rule)));
        let removed = (old.rules()).filter(|rule| !(same_order && new.contains(rule)));
        let added = (new.rules()).filter(|rule| !(same_order && old.contains(rule)));
        let settings = (old.settings.numbers().into_iter())
            .zip(new.settings.numbers())
            .filter(|(old, new)| old != new)
            .map(|((_, name, old), (_, _, new))| self.setting(name, new, old));
        let [was, is] = [old, new].map(|set| u32::from(set.loginuid_immutable()));
        (removed.map(|rule| self.rule("remove_rule", rule)))
            .chain(added.map(|rule| self.rule("add_rule", rule)))
            .chain((was != is).then(|| self.setting("loginuid_immutable", is, was)))
            .chain(settings)
            .collect()
    }

    pub(super) fn setting(&self, name: &str, new: u32, old: u32) -> Body {
        let mut body = Body::new();
        body.field("op", "set").field(name, new).field("old", old);
        self.actor(&mut body).field("res", u8::from(self.made));
        body
    }

    fn rule(&self, operation: &str, rule: &Rule) -> Body {
        let mut body = Body::new();
        self.actor(&mut body).field("op", operation);
        text_or_null(&mut body, "key", rule.joined_keys().as_bytes());
        body.field("list", rule.list.number())
            .field("res", u8::from(self.made));
        body
    }

    fn actor<'b>(&self, body: &'b mut Body) -> &'b mut Body {
        body.field("auid", self.by.map_or(Uid::UNSET, |task| task.loginuid))
            .field("ses", self.by.map_or(u32::MAX, session))
    }
}
