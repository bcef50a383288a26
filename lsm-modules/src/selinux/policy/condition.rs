//! Boolean expressions, and which conditional rules they enable.

use super::constraint::MAX_TERMS;
use super::symbols::{BooleanId, Id, Symbols};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

#[derive(Clone, Copy)]
pub(super) enum Operator {
    Or,
    And,
    Xor,
    Equal,
    NotEqual,
}

/// One item of an expression in postfix order.
#[derive(Clone, Copy)]
pub(super) enum Term {
    Boolean(BooleanId),
    Not,
    Binary(Operator),
}

pub(super) struct Condition(Vec<Term>);

impl Condition {
    /// Returns `None` unless `terms` is one whole expression, shallow enough for `value`.
    pub fn new(terms: Vec<Term>) -> Option<Self> {
        let depth = terms.iter().try_fold(0, |depth, term| match term {
            Term::Boolean(_) => (depth < u64::BITS).then_some(depth + 1),
            Term::Not => (depth >= 1).then_some(depth),
            Term::Binary(_) => (depth >= 2).then(|| depth - 1),
        })?;
        (depth == 1 && terms.len() <= MAX_TERMS).then_some(Self(terms))
    }

    fn value(&self, booleans: &[bool]) -> bool {
        // A stack of bits, with its top in bit 0.
        let stack = self.0.iter().fold(0u64, |stack, term| match *term {
            Term::Boolean(id) => stack << 1 | u64::from(booleans[id.index()]),
            Term::Not => stack ^ 1,
            Term::Binary(operator) => {
                let (left, right) = (stack & 2 != 0, stack & 1 != 0);
                let result = match operator {
                    Operator::Or => left || right,
                    Operator::And => left && right,
                    Operator::Xor | Operator::NotEqual => left != right,
                    Operator::Equal => left == right,
                };
                (stack >> 2) << 1 | u64::from(result)
            }
        });
        stack & 1 != 0
    }

    pub fn booleans(&self) -> impl Iterator<Item = BooleanId> {
        self.0.iter().filter_map(|term| match term {
            Term::Boolean(id) => Some(*id),
            _ => None,
        })
    }

    /// The expression in the policy language, negated for the `else` branch.
    pub fn text(&self, symbols: &Symbols, branch: bool) -> String {
        // Each operand, and whether it needs brackets inside another.
        let mut operands: Vec<(String, bool)> = Vec::new();
        for term in self.0.iter().chain((!branch).then_some(&Term::Not)) {
            let mut operand = || match operands.pop().unwrap_or_default() {
                (text, true) => format!("({text})"),
                (text, false) => text,
            };
            let result = match *term {
                Term::Boolean(id) => (symbols.booleans.name(id).into(), false),
                Term::Not => (format!("!{}", operand()), false),
                Term::Binary(operator) => {
                    let sign = ["||", "&&", "^", "==", "!="][operator as usize];
                    let right = operand();
                    (format!("{} {sign} {right}", operand()), true)
                }
            };
            operands.push(result);
        }
        operands.pop().unwrap_or_default().0
    }
}

/// When a rule applies: always, or in one branch of one condition.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Guard(u32);

impl Guard {
    pub const ALWAYS: Self = Self(0);

    pub fn new(condition: usize, branch: bool) -> Self {
        Self(1 + 2 * condition as u32 + u32::from(branch))
    }

    pub fn number(self) -> u64 {
        self.0.into()
    }

    pub fn condition(self) -> Option<(usize, bool)> {
        let index = self.0.checked_sub(1)? as usize;
        Some((index / 2, index % 2 == 1))
    }
}

/// The booleans' values, and the guards that hold under them.
#[derive(Clone)]
pub(super) struct Settings {
    pub booleans: Vec<bool>,
    guards: Vec<bool>,
}

impl Settings {
    pub fn new(booleans: Vec<bool>, conditions: &[Condition]) -> Self {
        let values = conditions
            .iter()
            .map(|condition| condition.value(&booleans));
        let branches = values.flat_map(|value| [!value, value]);
        let guards = core::iter::once(true).chain(branches).collect();
        Self { booleans, guards }
    }

    #[inline]
    pub fn enables(&self, guard: Guard) -> bool {
        self.guards[guard.0 as usize]
    }
}
