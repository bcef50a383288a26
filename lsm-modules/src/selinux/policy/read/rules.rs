//! Access rules, conditions and transition rules.

use super::contexts;
use super::reader::{Reader, Result};
use crate::selinux::Error;
use crate::selinux::policy::condition::{Condition, Guard, Operator, Term};
use crate::selinux::policy::rules::{Effect, Rule};
use crate::selinux::policy::symbols::{RoleId, Symbols};
use crate::selinux::policy::transition::Transitions;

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

/// A kind, a driver and 256 bits.
const XPERM_LEN: usize = 34;

#[derive(Default)]
pub(super) struct Rules {
    pub access: Vec<Rule>,
    pub conditions: Vec<Condition>,
    pub role_changes: foldhash::HashSet<(RoleId, RoleId)>,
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
        self.transitions.types.sort_unstable();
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
            let (effect, permissions) = match kind & !ENABLED {
                ALLOW => (Effect::Allow, r.u32()?),
                AUDIT_ALLOW => (Effect::AuditAllow, r.u32()?),
                AUDIT_DENY => (Effect::DontAudit, !r.u32()?),
                TYPE_TRANSITION => {
                    let new = r.id(&symbols.types)?;
                    self.transitions
                        .types
                        .push(((source, target, class), guard, new));
                    continue;
                }
                TYPE_MEMBER | TYPE_CHANGE => {
                    r.id(&symbols.types)?;
                    continue;
                }
                ALLOW_XPERM | AUDIT_ALLOW_XPERM | DONT_AUDIT_XPERM => {
                    r.bytes(XPERM_LEN)?;
                    continue;
                }
                _ => return Err(r.corrupt("a rule is of an unknown kind")),
            };
            self.access.push(Rule {
                source,
                target,
                class,
                effect,
                guard,
                permissions,
            });
        }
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
            rules.sort_by_key(|rule| rule.0);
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
