//! A class's constraints.

use super::reader::{Reader, Result};
use crate::selinux::policy::bitmap::Bitmap;
use crate::selinux::policy::constraint::{Constraint, End, Field, Party, Relation, Term, Test};
use alloc::vec::Vec;

/// `relabel` is for `validatetrans` statements, which may name a third context.
pub(super) fn list(r: &mut Reader, count: u32, relabel: bool) -> Result<Vec<Constraint>> {
    let constraint = |r: &mut Reader| {
        let permissions = r.u32()?;
        let terms = (0..r.count(12)?)
            .map(|_| term(r, relabel))
            .collect::<Result<_>>()?;
        Constraint::new(permissions, terms)
            .ok_or_else(|| r.corrupt("a constraint is malformed or too long"))
    };
    (0..r.fits(count, 8)?).map(|_| constraint(r)).collect()
}

fn term(r: &mut Reader, relabel: bool) -> Result<Term> {
    let [kind, operands, operator] = r.u32s()?;
    let relation = match operator {
        1 | 2 => Some(Relation::Equal),
        3 => Some(Relation::Dominates),
        4 => Some(Relation::DominatedBy),
        5 => Some(Relation::Incomparable),
        _ => None,
    };
    let test = match (kind, relation) {
        (1, _) => return Ok(Term::Not),
        (2, _) => return Ok(Term::And),
        (3, _) => return Ok(Term::Or),
        (4, Some(relation)) => comparison(operands, relation),
        (5, Some(Relation::Equal)) => membership(r, operands, relabel)?,
        _ => None,
    };
    let test = test.ok_or_else(|| r.corrupt("a constraint has an unknown operator"))?;
    Ok(Term::Test {
        test,
        negated: operator == 2,
    })
}

fn field(bits: u32) -> Option<Field> {
    match bits {
        1 => Some(Field::User),
        2 => Some(Field::Role),
        4 => Some(Field::Type),
        _ => None,
    }
}

fn comparison(operands: u32, relation: Relation) -> Option<Test> {
    let (l1, h1) = (End::Low(Party::First), End::High(Party::First));
    let (l2, h2) = (End::Low(Party::Second), End::High(Party::Second));
    let (left, right) = match operands {
        0x20 => (l1, l2),
        0x40 => (l1, h2),
        0x80 => (h1, l2),
        0x100 => (h1, h2),
        0x200 => (l1, h1),
        0x400 => (l2, h2),
        _ => {
            return match (field(operands)?, relation) {
                (field, Relation::Equal) => Some(Test::Same(field)),
                (Field::Role, _) => Some(Test::Roles(relation)),
                _ => None,
            };
        }
    };
    Some(Test::Levels(left, relation, right))
}

fn membership(r: &mut Reader, operands: u32, relabel: bool) -> Result<Option<Test>> {
    let (set, mut written) = (r.bitmap()?, r.bitmap()?);
    let (excluded, wildcards) = (r.sparse_bitmap()?, r.u32()?);
    if excluded.iter().next().is_some() || wildcards != 0 {
        // The names alone would misdescribe the set.
        written = Bitmap::default();
    }
    let party = match operands & !7 {
        0 => Party::First,
        8 => Party::Second,
        16 if relabel => Party::Third,
        _ => return Ok(None),
    };
    Ok(field(operands & 7).map(|field| Test::Member {
        party,
        field,
        set,
        written,
    }))
}
