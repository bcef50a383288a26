//! `constrain`, `mlsconstrain` and `validatetrans` expressions.

use super::bitmap::Bitmap;
use super::label::{Label, Level};
use super::symbols::{Id, RoleId, Symbols};
use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field {
    User,
    Role,
    Type,
}

/// Which context a test reads: the 1, 2 or 3 of `t1`, `t2` and `t3`.
#[derive(Clone, Copy)]
pub(super) enum Party {
    First,
    Second,
    Third,
}

#[derive(Clone, Copy)]
pub(super) enum End {
    Low(Party),
    High(Party),
}

/// `!=` is an `Equal` whose test is negated.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Relation {
    Equal,
    Dominates,
    DominatedBy,
    Incomparable,
}

pub(super) enum Test {
    Same(Field),
    Roles(Relation),
    Levels(End, Relation, End),
    Member {
        party: Party,
        field: Field,
        set: Bitmap,
        /// The set as the source named it, attributes unexpanded. May be empty.
        written: Bitmap,
    },
}

/// One item of an expression in postfix order.
pub(super) enum Term {
    Not,
    And,
    Or,
    Test { test: Test, negated: bool },
}

/// Where evaluation goes after a test: an index into the terms, or a verdict.
type Jump = u16;
const PASS: Jump = Jump::MAX;
const FAIL: Jump = Jump::MAX - 1;
/// The first test of the right-hand operand, until that is known.
const RIGHT: Jump = Jump::MAX - 2;

/// The most terms in one constraint or condition.
pub(super) const MAX_TERMS: usize = 4096;

pub(super) struct Constraint {
    pub permissions: u32,
    terms: Vec<Term>,
    /// For each test, the jumps when false and when true, which skip what cannot matter.
    jumps: Vec<[Jump; 2]>,
}

impl Constraint {
    /// Returns `None` unless `terms` is one whole expression.
    pub fn new(permissions: u32, terms: Vec<Term>) -> Option<Self> {
        if terms.len() > MAX_TERMS {
            return None;
        }
        let mut jumps = vec![[FAIL; 2]; terms.len()];
        // Backwards, postfix order visits an operator, its right operand and then its left.
        let mut pending = vec![[FAIL, PASS]];
        let mut latest_test = FAIL;
        for (index, term) in terms.iter().enumerate().rev() {
            let [no, yes] = pending
                .pop()?
                .map(|to| if to == RIGHT { latest_test } else { to });
            match term {
                Term::Not => pending.push([yes, no]),
                Term::And => pending.extend([[no, RIGHT], [no, yes]]),
                Term::Or => pending.extend([[RIGHT, yes], [no, yes]]),
                Term::Test { negated, .. } => {
                    jumps[index] = if *negated { [yes, no] } else { [no, yes] };
                    latest_test = index as Jump;
                }
            }
        }
        pending.is_empty().then_some(Self {
            permissions,
            terms,
            jumps,
        })
    }

    #[inline]
    pub fn holds(&self, symbols: &Symbols, labels: [&Label; 3]) -> bool {
        let mut at = 0;
        while let Some(Term::Test { test, .. }) = self.terms.get(usize::from(at)) {
            at = self.jumps[usize::from(at)][usize::from(test.holds(symbols, labels))];
        }
        at == PASS
    }

    pub fn tests(&self) -> impl Iterator<Item = &Test> {
        self.terms.iter().filter_map(|term| match term {
            Term::Test { test, .. } => Some(test),
            _ => None,
        })
    }

    /// The expression in the policy language.
    pub fn text(&self, symbols: &Symbols) -> String {
        // Each operand with its outermost operator, so that chains need no brackets.
        let mut operands: Vec<(String, &str)> = Vec::new();
        for term in &self.terms {
            let mut operand = |under: &str| match operands.pop().unwrap_or_default() {
                (text, operator) if operator.is_empty() || operator == under => text,
                (text, _) => format!("({text})"),
            };
            let result = match term {
                Term::Test { test, negated } => (test.text(symbols, *negated), ""),
                Term::Not => (format!("not {}", operand("not")), ""),
                Term::And | Term::Or => {
                    let operator = if matches!(term, Term::And) {
                        "and"
                    } else {
                        "or"
                    };
                    let right = operand(operator);
                    (
                        format!("{} {operator} {right}", operand(operator)),
                        operator,
                    )
                }
            };
            operands.push(result);
        }
        operands.pop().unwrap_or_default().0
    }
}

impl Test {
    #[inline]
    fn holds(&self, symbols: &Symbols, labels: [&Label; 3]) -> bool {
        let [first, second, _] = labels;
        match self {
            Self::Same(field) => field.of(first) == field.of(second),
            Self::Member {
                party, field, set, ..
            } => set.contains(field.of(labels[*party as usize])),
            Self::Levels(left, relation, right) => {
                relation.holds(left.of(labels), right.of(labels), Level::dominates)
            }
            Self::Roles(relation) => relation.holds(first.role, second.role, |a: RoleId, b| {
                symbols.roles[a].dominates.contains(b.index())
            }),
        }
    }

    fn text(&self, symbols: &Symbols, negated: bool) -> String {
        let operator = |relation| match relation {
            Relation::Equal if negated => "!=",
            Relation::Equal => "==",
            Relation::Dominates => "dom",
            Relation::DominatedBy => "domby",
            Relation::Incomparable => "incomp",
        };
        let equal = operator(Relation::Equal);
        match self {
            Self::Same(field) => format!("{0}1 {equal} {0}2", field.letter()),
            Self::Roles(relation) => format!("r1 {} r2", operator(*relation)),
            Self::Levels(left, relation, right) => {
                format!("{} {} {}", left.text(), operator(*relation), right.text())
            }
            Self::Member {
                party,
                field,
                set,
                written,
            } => {
                let names = field.names(symbols);
                let set = if written.end() == 0 { set } else { written };
                let names: Vec<&str> = set.iter().map(|index| &*names[index]).collect();
                format!(
                    "{}{} {equal} {}",
                    field.letter(),
                    *party as u8 + 1,
                    braced(&names)
                )
            }
        }
    }
}

/// One name bare, or several in braces.
pub(super) fn braced(names: &[&str]) -> String {
    match names {
        [name] => (*name).into(),
        _ => format!("{{ {} }}", names.join(" ")),
    }
}

impl Field {
    #[inline]
    fn of(self, label: &Label) -> usize {
        [label.user.index(), label.role.index(), label.ty.index()][self as usize]
    }

    fn letter(self) -> char {
        ['u', 'r', 't'][self as usize]
    }

    pub fn names(self, symbols: &Symbols) -> &[Box<str>] {
        [
            &symbols.users.names,
            &symbols.roles.names,
            &symbols.types.names,
        ][self as usize]
    }
}

impl End {
    #[inline]
    fn of(self, labels: [&Label; 3]) -> &Level {
        match self {
            Self::Low(party) => &labels[party as usize].range.low,
            Self::High(party) => &labels[party as usize].range.high,
        }
    }

    fn text(self) -> String {
        match self {
            Self::Low(party) => format!("l{}", party as u8 + 1),
            Self::High(party) => format!("h{}", party as u8 + 1),
        }
    }
}

impl Relation {
    #[inline]
    fn holds<T: Copy + PartialEq>(self, a: T, b: T, dominates: impl Fn(T, T) -> bool) -> bool {
        match self {
            Self::Equal => a == b,
            Self::Dominates => dominates(a, b),
            Self::DominatedBy => dominates(b, a),
            Self::Incomparable => !dominates(a, b) && !dominates(b, a),
        }
    }
}
