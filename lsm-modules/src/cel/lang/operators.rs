//! Comparison, membership and arithmetic.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use cel::common::ast::operators as names;

use super::collection::equal;
use super::fault::{Fault, Work};
use super::time;
use super::tree::{Node, Test};
use super::value::Value::{self, Bytes, Double, Duration, Int, Str, Timestamp, Uint};

/// `==`, `<` or the like, as the orders of which it is true.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Relation(u8);

impl Relation {
    pub const EQUAL: Self = Self::of(Equal);
    pub const UNEQUAL: Self = Self(Self::of(Less).0 | Self::of(Greater).0);

    const fn of(order: Ordering) -> Self {
        Self(1 << (order as i8 + 1))
    }

    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            names::EQUALS => Self::EQUAL,
            names::NOT_EQUALS => Self::UNEQUAL,
            names::LESS => Self::of(Less),
            names::GREATER => Self::of(Greater),
            names::LESS_EQUALS => Self(Self::of(Less).0 | Self::EQUAL.0),
            names::GREATER_EQUALS => Self(Self::of(Greater).0 | Self::EQUAL.0),
            _ => return None,
        })
    }

    #[inline]
    pub fn admits(self, order: Ordering) -> bool {
        self.0 & Self::of(order).0 != 0
    }

    /// Whether it asks only if two values are equal.
    pub fn is_equality(self) -> bool {
        self == Self::EQUAL || self == Self::UNEQUAL
    }

    /// The same, with its operands exchanged.
    pub fn reversed(self) -> Self {
        Self(self.0.reverse_bits() >> 5)
    }

    pub fn test(self, a: Node, b: Node) -> Test {
        if self.is_equality() {
            return Test::new(move |scope, work| {
                let (a, b) = (a.value(scope, work)?, b.value(scope, work)?);
                Ok(equal(&a, &b, scope.kept, work)? == (self == Self::EQUAL))
            });
        }
        Test::new(move |scope, work| {
            let (a, b) = (a.value(scope, work)?, b.value(scope, work)?);
            work.spend_on_bytes(a.weight().min(b.weight()))?;
            Ok(a.order(&b)?.is_some_and(|order| self.admits(order)))
        })
    }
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
