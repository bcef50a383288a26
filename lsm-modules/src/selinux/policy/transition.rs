//! The context of a new process or object.

use super::Policy;
use super::condition::Guard;
use super::label::{Label, Level, Range};
use super::symbols::{ClassId, DefaultRange, RoleId, Side, TypeId};
use crate::selinux::Error;
use crate::selinux::HashMap;
use alloc::boxed::Box;
use alloc::vec::Vec;

/// A source type, a target type and a class.
pub(super) type Key = (TypeId, TypeId, ClassId);

#[derive(Default)]
pub(super) struct Transitions {
    /// Sorted, so an unconditional rule comes before the conditional ones.
    pub types: Vec<(Key, Guard, TypeId)>,
    /// Each list is sorted.
    pub by_name: HashMap<Box<[u8]>, Vec<(Key, TypeId)>>,
    pub roles: HashMap<(RoleId, TypeId, ClassId), RoleId>,
    pub ranges: HashMap<Key, Range>,
}

impl Policy {
    /// `class` is `None` for a class of object that the policy does not define.
    pub(crate) fn new_label(
        &self,
        source: &Label,
        target: &Label,
        class: Option<ClassId>,
        name: Option<&[u8]>,
    ) -> Result<Label, Error> {
        let label = match class {
            Some(class) => self.apply_rules(source, target, class, name),
            None => Label {
                user: source.user,
                role: RoleId::OBJECT,
                ty: target.ty,
                range: Range::single(&source.range.low),
            },
        };
        match self.db.symbols.validate(&label) {
            Ok(()) => Ok(label),
            Err(reason) => Err(Error::invalid_context(&self.text(&label), reason)),
        }
    }

    fn apply_rules(
        &self,
        source: &Label,
        target: &Label,
        class: ClassId,
        name: Option<&[u8]>,
    ) -> Label {
        let rules = &self.db.transitions;
        let info = &self.db.symbols.classes[class];
        let key = (source.ty, target.ty, class);
        let pick = |side| match side {
            Side::Source => source,
            Side::Target => target,
        };
        let creator = info.is_subject.then_some(Side::Source);

        let role = match rules.roles.get(&(source.role, target.ty, class)) {
            Some(&role) => role,
            None => info
                .default_role
                .or(creator)
                .map_or(RoleId::OBJECT, |side| pick(side).role),
        };
        let ty = name
            .and_then(|name| self.type_by_name(key, name))
            .or_else(|| self.type_by_rule(key))
            .unwrap_or_else(|| info.default_type.or(creator).map_or(target, pick).ty);
        let range = match (rules.ranges.get(&key), info.default_range) {
            (Some(range), _) => range.clone(),
            (None, Some(DefaultRange::Low(side))) => Range::single(&pick(side).range.low),
            (None, Some(DefaultRange::High(side))) => Range::single(&pick(side).range.high),
            (None, Some(DefaultRange::Whole(side))) => pick(side).range.clone(),
            (None, Some(DefaultRange::Overlap)) => overlap(&source.range, &target.range),
            (None, None) if info.is_subject => source.range.clone(),
            (None, None) => Range::single(&source.range.low),
        };
        Label {
            user: info.default_user.map_or(source, pick).user,
            role,
            ty,
            range,
        }
    }

    fn type_by_name(&self, key: Key, name: &[u8]) -> Option<TypeId> {
        let rules = self.db.transitions.by_name.get(name)?;
        let index = rules.binary_search_by_key(&key, |rule| rule.0).ok()?;
        Some(rules[index].1)
    }

    fn type_by_rule(&self, key: Key) -> Option<TypeId> {
        let rules = &self.db.transitions.types;
        let first = rules.partition_point(|rule| rule.0 < key);
        let mut matches = rules[first..].iter().take_while(|rule| rule.0 == key);
        matches
            .find(|rule| self.settings.enables(rule.1))
            .map(|rule| rule.2)
    }
}

/// Ranges with no sensitivity in common give a low level above the high one, which is invalid.
fn overlap(a: &Range, b: &Range) -> Range {
    Range {
        low: Level {
            sensitivity: a.low.sensitivity.max(b.low.sensitivity),
            categories: a.low.categories.intersection(&b.low.categories),
        },
        high: Level {
            sensitivity: a.high.sensitivity.min(b.high.sensitivity),
            categories: a.high.categories.intersection(&b.high.categories),
        },
    }
}
