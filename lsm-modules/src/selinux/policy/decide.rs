//! Access decisions.

use super::Policy;
use super::constraint::Constraint;
use super::label::Label;
use super::rules::Effect;
use super::symbols::{ClassId, Id};

/// Permission bits, numbered as in the policy.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Vectors {
    pub allowed: u32,
    pub audit_allow: u32,
    pub dont_audit: u32,
}

impl Policy {
    pub(crate) fn vectors(&self, source: &Label, target: &Label, class: ClassId) -> Vectors {
        let db = &*self.db;
        let mut bits = [0; 3];
        db.rules.for_each(source.ty, target.ty, class, |rule| {
            if self.settings.enables(rule.guard) {
                bits[rule.effect as usize] |= rule.permissions;
            }
        });

        let mut allowed = bits[Effect::Allow as usize];
        if allowed != 0 {
            let info = &db.symbols.classes[class];
            for constraint in &info.constraints {
                if constraint.permissions & allowed != 0
                    && !self.satisfies(constraint, source, target)
                {
                    allowed &= !constraint.permissions;
                }
            }
            if allowed & info.role_changing != 0 && !self.allows_role_change(source, target) {
                allowed &= !info.role_changing;
            }
            if let Some((source, target)) = self.bounding_pair(source, target) {
                // Loading limits the depth of bounds, and so of this recursion.
                allowed &= self.vectors(&source, &target, class).allowed;
            }
        }
        Vectors {
            allowed,
            audit_allow: bits[Effect::AuditAllow as usize],
            dont_audit: bits[Effect::DontAudit as usize],
        }
    }

    #[inline]
    pub(super) fn satisfies(
        &self,
        constraint: &Constraint,
        source: &Label,
        target: &Label,
    ) -> bool {
        // Only a `validatetrans` can name a third context.
        constraint.holds(&self.db.symbols, [source, target, target])
    }

    pub(super) fn allows_role_change(&self, source: &Label, target: &Label) -> bool {
        source.role == target.role || self.db.role_changes.contains(&(source.role, target.role))
    }

    /// If the source's type is bounded, the contexts whose access it may not exceed.
    #[inline]
    pub(super) fn bounding_pair(&self, source: &Label, target: &Label) -> Option<(Label, Label)> {
        let types = &self.db.symbols.types;
        let source_type = types[source.ty].bound?;
        let target_type = types[target.ty].bound.unwrap_or(target.ty);
        Some((
            Label {
                ty: source_type,
                ..source.clone()
            },
            Label {
                ty: target_type,
                ..target.clone()
            },
        ))
    }

    pub(crate) fn is_permissive(&self, source: &Label) -> bool {
        // Unlike the other bitmaps in a policy, this one and the next count from one.
        self.db.permissive.contains(source.ty.index() + 1)
    }

    pub(crate) fn is_never_audited(&self, source: &Label) -> bool {
        self.db.never_audit.contains(source.ty.index() + 1)
    }

    /// Whether the class's `validatetrans` statements let `task` relabel an object.
    pub(crate) fn allows_relabel(
        &self,
        old: &Label,
        new: &Label,
        task: &Label,
        class: ClassId,
    ) -> bool {
        let symbols = &self.db.symbols;
        let constraints = &symbols.classes[class].relabel_constraints;
        constraints
            .iter()
            .all(|constraint| constraint.holds(symbols, [old, new, task]))
    }

    /// Whether `new` has the type of `old`, or one bounded by it.
    pub(crate) fn is_bounded_by(&self, new: &Label, old: &Label) -> bool {
        let types = &self.db.symbols.types;
        core::iter::successors(Some(new.ty), |&ty| types[ty].bound).any(|ty| ty == old.ty)
    }
}
