//! Access rules, conditions and transition rules.

use super::contexts;
use super::reader::{Reader, Result};
use crate::selinux::policy::bitmap::Bitmap;
use crate::selinux::policy::condition::{Condition, Guard, Operator, Term};
use crate::selinux::policy::extended::{ExtendedRule, Numbers};
use crate::selinux::policy::rules::{Effect, Rule};
use crate::selinux::policy::sort::sort_by_number;
use crate::selinux::policy::symbols::{ClassId, Id, RoleId, Symbols, TypeId};
use crate::selinux::policy::transition::Transitions;
use crate::selinux::{Error, HashSet};
use alloc::vec::Vec;

const ALLOW: u16 = 0x1;
const AUDIT_ALLOW: u16 = 0x2;
const AUDIT_DENY: u16 = 0x4;
const TYPE_TRANSITION: u16 = 0x10;
const TYPE_MEMBER: u16 = 0x20;
const TYPE_CHANGE: u16 = 0x40;
const ALLOW_XPERM: u16 = 0x100;
const AUDIT_ALLOW_XPERM: u16 = 0x200;
const DONT_AUDIT_XPERM: u16 = 0x400;
/// Set on the conditional rules that the booleans' initial values enable.
const ENABLED: u16 = 0x8000;

/// Bounds the memory of rules by file name, of which twelve bytes can state 64.
const MAX_NAME_RULES: usize = 1 << 22;

#[derive(Default)]
pub(super) struct Rules {
    pub access: Vec<Rule>,
    pub extended: Vec<ExtendedRule>,
    pub conditions: Vec<Condition>,
    pub role_changes: HashSet<(RoleId, RoleId)>,
    pub transitions: Transitions,
}

impl Rules {
    pub fn read_type_rules(&mut self, r: &mut Reader, symbols: &Symbols) -> Result<()> {
        self.read_list(r, symbols, Guard::ALWAYS)?;
        for index in 0..r.count(16)? {
            let _initial_value = r.u32()?;
            self.conditions.push(condition(r, symbols)?);
            self.read_list(r, symbols, Guard::new(index, true))?;
            self.read_list(r, symbols, Guard::new(index, false))?;
        }
        let types = &mut self.transitions.types;
        sort_by_number(types, |&(_, guard, new)| {
            guard.number() << 16 | new.index() as u64
        });
        sort_by_number(types, |rule| number(rule.0));
        Ok(())
    }

    fn read_list(&mut self, r: &mut Reader, symbols: &Symbols, guard: Guard) -> Result<()> {
        let count = r.count(12)?;
        self.access.reserve(count);
        for _ in 0..count {
            let [source, target, class, kind] = [r.u16()?, r.u16()?, r.u16()?, r.u16()?];
            let source = r.resolve(&symbols.types, source.into())?;
            let target = r.resolve(&symbols.types, target.into())?;
            let class = r.resolve(&symbols.classes, class.into())?;
            let rule = |effect, permissions| Rule {
                source,
                target,
                class,
                effect,
                guard,
                permissions,
            };
            match kind & !ENABLED {
                ALLOW => self.access.push(rule(Effect::Allow, r.u32()?)),
                AUDIT_ALLOW => self.access.push(rule(Effect::AuditAllow, r.u32()?)),
                AUDIT_DENY => self.access.push(rule(Effect::DontAudit, !r.u32()?)),
                TYPE_TRANSITION => {
                    let new = r.id(&symbols.types)?;
                    self.transitions
                        .types
                        .push(((source, target, class), guard, new));
                }
                TYPE_MEMBER | TYPE_CHANGE => {
                    r.id(&symbols.types)?;
                }
                ALLOW_XPERM => self.read_extended(r, symbols, rule(Effect::Allow, 0))?,
                AUDIT_ALLOW_XPERM => self.read_extended(r, symbols, rule(Effect::AuditAllow, 0))?,
                DONT_AUDIT_XPERM => self.read_extended(r, symbols, rule(Effect::DontAudit, 0))?,
                _ => return Err(r.corrupt("a rule is of an unknown kind")),
            }
        }
        Ok(())
    }

    fn read_extended(&mut self, r: &mut Reader, symbols: &Symbols, mut rule: Rule) -> Result<()> {
        let [kind, high] = r.array()?;
        let (words, _) = r.bytes(256 / 8)?.as_chunks();
        let numbers = match kind {
            1 => Numbers::Commands(high),
            2 => Numbers::Drivers,
            3 => Numbers::Messages(high),
            // New kinds come without a new version, and Linux too passes over them.
            _ => return Ok(()),
        };
        let permissions = &symbols.classes[rule.class].permissions;
        rule.permissions = permissions.bit(numbers.permission()).unwrap_or(0);
        self.extended.push(ExtendedRule {
            rule,
            numbers,
            bits: Bitmap::from_words(words.iter().copied().map(u64::from_le_bytes).collect()),
        });
        Ok(())
    }

    pub fn read_role_rules(&mut self, r: &mut Reader, symbols: &Symbols) -> Result<()> {
        let Symbols {
            roles,
            types,
            classes,
            ..
        } = symbols;
        for _ in 0..r.count(16)? {
            let (role, ty, new, class) = (r.id(roles)?, r.id(types)?, r.id(roles)?, r.id(classes)?);
            self.transitions
                .roles
                .entry((role, ty, class))
                .or_insert(new);
        }
        for _ in 0..r.count(8)? {
            self.role_changes.insert((r.id(roles)?, r.id(roles)?));
        }
        Ok(())
    }

    /// Reads type transitions by file name. `grouped` rules hold a set of source types.
    pub fn read_name_rules(
        &mut self,
        r: &mut Reader,
        symbols: &Symbols,
        grouped: bool,
    ) -> Result<()> {
        let Symbols { types, classes, .. } = symbols;
        let mut expanded = 0;
        for _ in 0..r.count(16)? {
            let rules = self
                .transitions
                .by_name
                .entry(r.string()?.into())
                .or_default();
            if !grouped {
                rules.push(((r.id(types)?, r.id(types)?, r.id(classes)?), r.id(types)?));
                continue;
            }
            let (target, class) = (r.id(types)?, r.id(classes)?);
            for _ in 0..r.count(16)? {
                let (sources, new) = (r.sparse_bitmap()?, r.id(types)?);
                expanded += sources.iter().count();
                if expanded > MAX_NAME_RULES {
                    return Err(Error::Limit {
                        what: "transitions by file name",
                        limit: MAX_NAME_RULES,
                    });
                }
                for index in sources.iter() {
                    let source = r.resolve(types, (index as u32).saturating_add(1))?;
                    rules.push(((source, target, class), new));
                }
            }
        }
        for rules in self.transitions.by_name.values_mut() {
            // Of repeated rules the first counts, so the sort is stable.
            sort_by_number(rules, |rule| number(rule.0));
            rules.dedup_by_key(|rule| rule.0);
            rules.shrink_to_fit();
        }
        Ok(())
    }

    pub fn read_range_rules(&mut self, r: &mut Reader, symbols: &Symbols) -> Result<()> {
        for _ in 0..r.count(32)? {
            let key = (
                r.id(&symbols.types)?,
                r.id(&symbols.types)?,
                r.id(&symbols.classes)?,
            );
            self.transitions
                .ranges
                .entry(key)
                .or_insert(contexts::range(r, symbols)?);
        }
        Ok(())
    }
}

/// A number that sorts as the key of a transition does.
fn number((source, target, class): (TypeId, TypeId, ClassId)) -> u64 {
    (source.index() as u64) << 32 | (target.index() as u64) << 16 | class.index() as u64
}

fn condition(r: &mut Reader, symbols: &Symbols) -> Result<Condition> {
    let term = |r: &mut Reader| {
        Ok(match r.u32s()? {
            [1, boolean] => Term::Boolean(r.resolve(&symbols.booleans, boolean)?),
            [2, _] => Term::Not,
            [3, _] => Term::Binary(Operator::Or),
            [4, _] => Term::Binary(Operator::And),
            [5, _] => Term::Binary(Operator::Xor),
            [6, _] => Term::Binary(Operator::Equal),
            [7, _] => Term::Binary(Operator::NotEqual),
            _ => return Err(r.corrupt("a condition has an unknown operator")),
        })
    };
    let terms = (0..r.count(8)?).map(|_| term(r)).collect::<Result<_>>()?;
    Condition::new(terms).ok_or_else(|| r.corrupt("a condition is malformed or too long"))
}
