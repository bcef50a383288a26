//! Why a permission is granted or denied.

use super::Policy;
use super::constraint::braced;
use super::extended::ExtendedRule;
use super::label::Label;
use super::rules::{Effect, Rule};
use super::symbols::{BooleanId, ClassId, Id};
use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

/// The answer of [`Policy::explain`]. It prints as the verdict, then one reason per line.
#[derive(Clone, Debug)]
pub struct Explanation {
    granted: bool,
    reasons: Vec<Reason>,
}

impl Explanation {
    /// Whether the policy grants the permission.
    pub fn is_granted(&self) -> bool {
        self.granted
    }

    /// Everything that bears on the verdict.
    pub fn reasons(&self) -> &[Reason] {
        &self.reasons
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if self.granted { "granted" } else { "denied" })?;
        self.reasons
            .iter()
            .try_for_each(|reason| write!(f, "\n  {reason}"))
    }
}

/// One part of an [`Explanation`]. Rules and constraints are written in the policy language.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// An `allow` rule in force that has the permission.
    Rule(String),
    /// No rule in force allows the permission. This one would.
    MissingRule(String),
    /// An `allow` or `allowxperm` rule that has the permission, but whose condition is false.
    InactiveRule(String),
    /// A constraint that the two contexts fail.
    Constraint(String),
    /// The roles differ, and this role rule is missing.
    MissingRoleRule(String),
    /// The source's type is bounded by this type, which lacks the permission.
    Bounds(String),
    /// Changing this one boolean would reverse the verdict.
    #[non_exhaustive]
    Boolean {
        /// The boolean.
        name: String,
        /// The value that it would need.
        value: bool,
    },
    /// An `auditallow` rule that logs the grant, or a `dontaudit` rule that hides the denial.
    Audit(String),
    /// The source has this permissive type, so the denial is not enforced.
    Permissive(String),
    /// An `allowxperm` rule in force. The grant holds only for the `ioctl` commands or netlink
    /// messages that such rules list.
    ExtendedRule(String),
    /// An `auditallowxperm` or `dontauditxperm` rule in force with no `allowxperm` rule beside it.
    /// In Linux that leaves the grant with no command or message at all.
    NoExtendedRule(String),
    /// The source has this `neveraudit` type, so there is no record either way.
    NeverAudit(String),
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Rule(rule) => write!(f, "rule: {rule}"),
            Self::MissingRule(rule) => write!(f, "missing rule: {rule}"),
            Self::InactiveRule(rule) => write!(f, "inactive rule: {rule}"),
            Self::Constraint(text) => write!(f, "failed constraint: {text}"),
            Self::MissingRoleRule(rule) => write!(f, "missing role rule: {rule}"),
            Self::Bounds(parent) => write!(f, "type bounds: the parent, {parent}, is denied this"),
            Self::Boolean { name, value } => {
                write!(f, "boolean: {name}={} would reverse this", u8::from(*value))
            }
            Self::Audit(rule) => write!(f, "audit rule: {rule}"),
            Self::Permissive(ty) => write!(f, "permissive type: denials of {ty} are not enforced"),
            Self::ExtendedRule(rule) => write!(f, "limited to: {rule}"),
            Self::NoExtendedRule(rule) => {
                write!(
                    f,
                    "limited to nothing, since no allowxperm goes with: {rule}"
                )
            }
            Self::NeverAudit(ty) => write!(f, "neveraudit type: checks of {ty} leave no record"),
        }
    }
}

/// One permission between two contexts.
#[derive(Clone, Copy)]
pub(super) struct Question<'a> {
    pub source: &'a Label,
    pub target: &'a Label,
    pub class: ClassId,
    pub bit: u32,
}

impl Policy {
    pub(super) fn explanation(&self, question: Question) -> Explanation {
        let Question {
            source,
            target,
            class,
            bit,
        } = question;
        let symbols = &self.db.symbols;
        let granted = self.grants(question);
        let rules = self.rules_for(question);
        let texts = |effect, enabled| {
            let chosen = move |rule: &&Rule| {
                rule.effect == effect && self.settings.enables(rule.guard) == enabled
            };
            rules.iter().filter(chosen).map(|rule| self.rule_text(rule))
        };

        let mut reasons: Vec<_> = texts(Effect::Allow, true).map(Reason::Rule).collect();
        if reasons.is_empty() {
            reasons.push(Reason::MissingRule(self.rule_text(&Rule {
                source: source.ty,
                target: target.ty,
                class,
                effect: Effect::Allow,
                guard: super::condition::Guard::ALWAYS,
                permissions: bit,
            })));
        }
        if granted {
            reasons.extend(self.limits(question));
        } else {
            reasons.extend(texts(Effect::Allow, false).map(Reason::InactiveRule));
            reasons.extend(self.obstacles(question));
        }
        for id in self.booleans_for(question) {
            let value = !self.settings.booleans[id.index()];
            let mut changed = self.clone();
            changed.assign([(id, value)]);
            if changed.grants(question) != granted {
                reasons.push(Reason::Boolean {
                    name: symbols.booleans.name(id).into(),
                    value,
                });
            }
        }
        let audit = if granted {
            Effect::AuditAllow
        } else {
            Effect::DontAudit
        };
        if self.is_never_audited(source) {
            reasons.push(Reason::NeverAudit(symbols.types.name(source.ty).into()));
        } else {
            reasons.extend(texts(audit, true).map(Reason::Audit));
        }
        if !granted && self.is_permissive(source) {
            reasons.push(Reason::Permissive(symbols.types.name(source.ty).into()));
        }
        Explanation { granted, reasons }
    }

    fn grants(
        &self,
        Question {
            source,
            target,
            class,
            bit,
        }: Question,
    ) -> bool {
        self.vectors(source, target, class).allowed & bit != 0
    }

    fn rules_for(
        &self,
        Question {
            source,
            target,
            class,
            bit,
        }: Question,
    ) -> Vec<Rule> {
        let mut rules = Vec::new();
        self.db.rules.for_each(source.ty, target.ty, class, |rule| {
            if rule.permissions & bit != 0 {
                rules.push(*rule);
            }
        });
        rules
    }

    /// The extended rules that narrow a grant.
    fn limits(&self, question: Question) -> Vec<Reason> {
        let index = &self.db.rules;
        let applies = |ExtendedRule { rule, .. }: &&ExtendedRule| {
            rule.class == question.class
                && rule.permissions & question.bit != 0
                && index.covers(rule.source, question.source.ty)
                && index.covers(rule.target, question.target.ty)
        };
        let (active, inactive): (Vec<_>, Vec<_>) = (self.db.extended.iter().filter(applies))
            .partition(|extended| self.settings.enables(extended.rule.guard));
        if active.is_empty() {
            return Vec::new();
        }
        let allows = |extended: &&ExtendedRule| extended.rule.effect == Effect::Allow;
        let text =
            |extended: &ExtendedRule| self.statement(&extended.rule, "xperm", &extended.text());
        let allowing = active.iter().copied().filter(allows).map(text);
        let mut reasons = Vec::from_iter(allowing.map(Reason::ExtendedRule));
        if reasons.is_empty() {
            reasons.extend(active.into_iter().map(text).map(Reason::NoExtendedRule));
        }
        let widening = inactive.into_iter().filter(allows).map(text);
        reasons.extend(widening.map(Reason::InactiveRule));
        reasons
    }

    /// The booleans on which the answer may depend.
    fn booleans_for(&self, question: Question) -> BTreeSet<BooleanId> {
        let mut booleans = match self.bounding_pair(question.source, question.target) {
            Some((source, target)) => self.booleans_for(Question {
                source: &source,
                target: &target,
                ..question
            }),
            None => BTreeSet::new(),
        };
        for rule in self.rules_for(question) {
            if let Some((index, _)) = rule.guard.condition() {
                booleans.extend(self.db.conditions[index].booleans());
            }
        }
        booleans
    }

    /// What would deny the permission even with an `allow` rule.
    fn obstacles(&self, question: Question) -> Vec<Reason> {
        let Question {
            source,
            target,
            class,
            bit,
        } = question;
        let symbols = &self.db.symbols;
        let info = &symbols.classes[class];
        let mut reasons = Vec::new();
        for constraint in &info.constraints {
            if constraint.permissions & bit != 0 && !self.satisfies(constraint, source, target) {
                let class_name = symbols.classes.name(class);
                let permissions = self.permissions_text(class, constraint.permissions);
                let test = constraint.text(symbols);
                reasons.push(Reason::Constraint(format!(
                    "constrain {class_name} {permissions} ({test});"
                )));
            }
        }
        if info.role_changing & bit != 0 && !self.allows_role_change(source, target) {
            let (from, to) = (
                symbols.roles.name(source.role),
                symbols.roles.name(target.role),
            );
            reasons.push(Reason::MissingRoleRule(format!("allow {from} {to};")));
        }
        if let Some((source, target)) = self.bounding_pair(source, target)
            && !self.grants(Question {
                source: &source,
                target: &target,
                ..question
            })
        {
            reasons.push(Reason::Bounds(symbols.types.name(source.ty).into()));
        }
        reasons
    }

    fn permissions_text(&self, class: ClassId, bits: u32) -> String {
        let names: Vec<_> = self.db.symbols.classes[class]
            .permissions
            .names(bits)
            .collect();
        braced(&names)
    }

    fn rule_text(&self, rule: &Rule) -> String {
        let permissions = self.permissions_text(rule.class, rule.permissions);
        self.statement(rule, "", &permissions)
    }

    fn statement(&self, rule: &Rule, keyword_suffix: &str, permissions: &str) -> String {
        let symbols = &self.db.symbols;
        let text = format!(
            "{}{keyword_suffix} {} {}:{} {permissions};",
            ["allow", "auditallow", "dontaudit"][rule.effect as usize],
            symbols.types.name(rule.source),
            symbols.types.name(rule.target),
            symbols.classes.name(rule.class),
        );
        match rule.guard.condition() {
            Some((index, branch)) => {
                let condition = self.db.conditions[index].text(symbols, branch);
                format!("if ({condition}) {{ {text} }}")
            }
            None => text,
        }
    }
}
