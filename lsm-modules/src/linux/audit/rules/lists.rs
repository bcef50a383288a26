//! The ordered lists of rules, with the indexes that keep each change quick.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::{List, Rule};
use crate::linux::audit::error::{Cause, Origin};

/// The compiled filter numbers rules with 16 bits.
const MAX_RULES: usize = 65_000;
/// The filter has a node for each name in a watched path.
const MAX_NAMES: usize = 2_000_000;

/// Appending takes a position above every other, and prepending one below.
type Place = (List, i64);

#[derive(Clone, Debug, Default)]
pub(super) struct Lists {
    rules: BTreeMap<Place, Listed>,
    places: HashMap<Arc<Rule>, Place>,
    by_key: HashMap<String, BTreeSet<Place>>,
    added: i64,
    names: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Listed {
    pub(super) rule: Arc<Rule>,
    pub(super) origin: Origin,
}

#[derive(Clone, Copy)]
pub(super) enum End {
    Front,
    Back,
}

impl Lists {
    pub(super) fn of(&self, list: List) -> impl Iterator<Item = &Listed> {
        let range = self.rules.range((list, i64::MIN)..=(list, i64::MAX));
        range.map(|(_, listed)| listed)
    }

    pub(super) fn contains(&self, rule: &Rule) -> bool {
        self.places.contains_key(rule)
    }

    pub(super) fn add(&mut self, end: End, rule: Rule, origin: &Origin) -> Result<(), Cause> {
        if let Some(twin) = self.find(&rule) {
            return Err(Cause::Duplicate(self.rules[&twin].origin.clone()));
        }
        if self.rules.len() == MAX_RULES {
            return Err(Cause::Other(format!("there are already {MAX_RULES} rules")));
        }
        let names = self.names + watched_names(&rule);
        if names > MAX_NAMES {
            let cause = format!("the watched paths can have at most {MAX_NAMES} components in all");
            return Err(Cause::Other(cause));
        }
        self.names = names;
        self.added += 1;
        let place = match end {
            End::Front => (rule.list, -self.added),
            End::Back => (rule.list, self.added),
        };
        for key in &rule.keys {
            self.by_key.entry(key.clone()).or_default().insert(place);
        }
        let (rule, origin) = (Arc::new(rule), origin.clone());
        self.places.insert(Arc::clone(&rule), place);
        self.rules.insert(place, Listed { rule, origin });
        Ok(())
    }

    pub(super) fn delete(&mut self, rule: &Rule) -> Result<(), Cause> {
        self.remove(self.find(rule).ok_or(Cause::NoSuchRule)?);
        Ok(())
    }

    pub(super) fn delete_by_key(&mut self, key: &str) {
        for place in self.by_key.remove(key).unwrap_or_default() {
            self.remove(place);
        }
    }

    fn find(&self, rule: &Rule) -> Option<Place> {
        (rule.spellings()).find_map(|rule| self.places.get(&rule).copied())
    }

    fn remove(&mut self, place: Place) {
        let Some(Listed { rule, .. }) = self.rules.remove(&place) else {
            return;
        };
        self.places.remove(&rule);
        self.names -= watched_names(&rule);
        for key in &rule.keys {
            if let Some(places) = self.by_key.get_mut(key)
                && places.remove(&place)
                && places.is_empty()
            {
                self.by_key.remove(key);
            }
        }
    }
}

fn watched_names(rule: &Rule) -> usize {
    (rule.watch.as_ref()).map_or(0, |watch| watch.path.matches('/').count())
}
