//! Comparison, membership and arithmetic.

use super::collection::equal;
use super::fault::{Fault, Work};
use super::relation::Relation;
use super::time;
use super::tree::{Node, Test};
use super::value::Value::{self, Bytes, Double, Duration, Int, Str, Timestamp, Uint};

pub(super) fn compare(relation: Relation, a: Node, b: Node) -> Test {
    if relation.is_equality() {
        return Test::new(move |scope, work| {
            let (a, b) = (a.value(scope, work)?, b.value(scope, work)?);
            Ok(equal(&a, &b, scope.kept, work)? == (relation == Relation::EQUAL))
        });
    }
    Test::new(move |scope, work| {
        let (a, b) = (a.value(scope, work)?, b.value(scope, work)?);
        work.spend_on_bytes(a.weight().min(b.weight()))?;
        Ok(a.order(&b)?.is_some_and(|order| relation.admits(order)))
    })
}

/// `sought in collection`.
pub(super) fn membership(sought: Node, collection: Node) -> Test {
    Test::new(move |scope, work| {
        let sought = sought.value(scope, work)?;
        (collection.collection(scope, work)?).contains(&sought, scope.kept, work)
    })
}

type Outcome<'a> = Result<Value<'a>, Fault>;

pub(super) fn negate<'a>(a: Value<'a>, _: &mut Work) -> Outcome<'a> {
    match a {
        Int(a) => a.checked_neg().map(Int).ok_or(Fault::Overflow),
        Double(a) => Ok(Double(-a)),
        _ => Err(Fault::WrongType),
    }
}

pub(super) fn add<'a>(a: Value<'a>, b: Value<'a>, work: &mut Work) -> Outcome<'a> {
    work.spend_on_bytes(a.weight() + b.weight())?;
    match (a, b) {
        (Int(a), Int(b)) => a.checked_add(b).map(Int).ok_or(Fault::Overflow),
        (Uint(a), Uint(b)) => a.checked_add(b).map(Uint).ok_or(Fault::Overflow),
        (Double(a), Double(b)) => Ok(Double(a + b)),
        (Str(a), Str(b)) => Ok(Str([a, b].concat().into())),
        (Bytes(a), Bytes(b)) => Ok(Bytes([a, b].concat().into())),
        (Duration(a), Duration(b)) => time::duration(a + b),
        (Timestamp(a), Duration(b)) | (Duration(a), Timestamp(b)) => time::timestamp(a + b),
        _ => Err(Fault::WrongType),
    }
}

pub(super) fn subtract<'a>(a: Value<'a>, b: Value<'a>, _: &mut Work) -> Outcome<'a> {
    match (a, b) {
        (Int(a), Int(b)) => a.checked_sub(b).map(Int).ok_or(Fault::Overflow),
        (Uint(a), Uint(b)) => a.checked_sub(b).map(Uint).ok_or(Fault::Overflow),
        (Double(a), Double(b)) => Ok(Double(a - b)),
        (Duration(a), Duration(b)) => time::duration(a - b),
        (Timestamp(a), Duration(b)) => time::timestamp(a - b),
        // The conformance cases allow less here than the range of a duration.
        (Timestamp(a), Timestamp(b)) => match i64::try_from(a - b) {
            Ok(_) => Ok(Duration(a - b)),
            Err(_) => Err(Fault::Overflow),
        },
        _ => Err(Fault::WrongType),
    }
}

pub(super) fn multiply<'a>(a: Value<'a>, b: Value<'a>, _: &mut Work) -> Outcome<'a> {
    match (a, b) {
        (Int(a), Int(b)) => a.checked_mul(b).map(Int).ok_or(Fault::Overflow),
        (Uint(a), Uint(b)) => a.checked_mul(b).map(Uint).ok_or(Fault::Overflow),
        (Double(a), Double(b)) => Ok(Double(a * b)),
        _ => Err(Fault::WrongType),
    }
}

pub(super) fn divide<'a>(a: Value<'a>, b: Value<'a>, _: &mut Work) -> Outcome<'a> {
    match (a, b) {
        (Int(_), Int(0)) | (Uint(_), Uint(0)) => Err(Fault::DivisionByZero),
        (Int(a), Int(b)) => a.checked_div(b).map(Int).ok_or(Fault::Overflow),
        (Uint(a), Uint(b)) => Ok(Uint(a / b)),
        (Double(a), Double(b)) => Ok(Double(a / b)),
        _ => Err(Fault::WrongType),
    }
}

pub(super) fn remainder<'a>(a: Value<'a>, b: Value<'a>, _: &mut Work) -> Outcome<'a> {
    match (a, b) {
        (Int(_), Int(0)) | (Uint(_), Uint(0)) => Err(Fault::DivisionByZero),
        (Int(a), Int(b)) => a.checked_rem(b).map(Int).ok_or(Fault::Overflow),
        (Uint(a), Uint(b)) => Ok(Uint(a % b)),
        _ => Err(Fault::WrongType),
    }
}
