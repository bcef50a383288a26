//! Tests on the parts of a security context, `user:role:type[:low[-high]]`.

use std::ops::RangeInclusive;

use crate::linux::audit::rules::Op;
use crate::{LabelOrder, LabelPart};

pub(super) fn holds(op: Op, order: LabelOrder) -> bool {
    use LabelOrder::*;
    match op {
        Op::Equal => order == Same,
        Op::NotEqual => matches!(order, Above | Below | Different),
        Op::GreaterOrEqual => matches!(order, Same | Above),
        Op::Greater => order == Above,
        Op::LessOrEqual => matches!(order, Same | Below),
        Op::Less => order == Below,
        Op::AnyBit | Op::AllBits => false,
    }
}

/// The order, as far as it can be told without a policy.
pub(super) fn by_text(context: &str, part: LabelPart, name: &str) -> LabelOrder {
    let is_level = matches!(part, LabelPart::Low | LabelPart::High);
    match extract(context, part) {
        None => LabelOrder::Undefined,
        Some(found) if found == name => LabelOrder::Same,
        Some(_) if !is_level => LabelOrder::Different,
        // A range is not a level.
        Some(_) if name.contains('-') => LabelOrder::Undefined,
        Some(found) => match (dominates(found, name), dominates(name, found)) {
            (Some(true), Some(true)) => LabelOrder::Same,
            (Some(true), _) => LabelOrder::Above,
            (_, Some(true)) => LabelOrder::Below,
            _ => LabelOrder::Different,
        },
    }
}

fn extract(context: &str, part: LabelPart) -> Option<&str> {
    let mut parts = context.splitn(4, ':');
    match part {
        LabelPart::User => parts.next(),
        LabelPart::Role => parts.nth(1),
        LabelPart::Type => parts.nth(2),
        LabelPart::Low => parts.nth(3)?.split('-').next(),
        LabelPart::High => parts.nth(3)?.rsplit('-').next(),
    }
}

/// Compares levels in the usual notation, such as `s2:c0.c3,c7`, by their numbers.
fn dominates(high: &str, low: &str) -> Option<bool> {
    let ((high, held), (low, needed)) = (level(high)?, level(low)?);
    for range in categories(needed) {
        let (mut next, last) = range?.into_inner();
        // Step through the held ranges that cover it.
        loop {
            let Some(cover) = categories(held).flatten().find(|r| r.contains(&next)) else {
                return Some(false);
            };
            if *cover.end() >= last {
                break;
            }
            next = cover.end() + 1;
        }
    }
    Some(high >= low)
}

fn level(text: &str) -> Option<(u32, &str)> {
    let (sensitivity, categories) = text.split_once(':').unwrap_or((text, ""));
    Some((sensitivity.strip_prefix('s')?.parse().ok()?, categories))
}

fn categories(text: &str) -> impl Iterator<Item = Option<RangeInclusive<u32>>> {
    let number = |name: &str| name.strip_prefix('c')?.parse().ok();
    text.split_terminator(',').map(move |range| {
        let (first, last) = range.split_once('.').unwrap_or((range, range));
        Some(number(first)?..=number(last)?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_compare_by_dominance() {
        let context = "u:r:t:s1:c1-s3:c0.c4,c9";
        for (part, op, wanted, expected) in [
            (LabelPart::Low, Op::Equal, "s1:c1", true),
            (LabelPart::Low, Op::Greater, "s1", true),
            (LabelPart::Low, Op::Greater, "s0:c2", false),
            (LabelPart::Low, Op::Less, "s0:c2", false),
            (LabelPart::Low, Op::Less, "s10:c0.c1023", true),
            (LabelPart::High, Op::Equal, "s3:c0,c1.c3,c4,c9", true),
            (LabelPart::High, Op::GreaterOrEqual, "s3:c4.c5", false),
            (LabelPart::High, Op::NotEqual, "SystemHigh", true),
            (LabelPart::Type, Op::Equal, "t", true),
            (LabelPart::Role, Op::NotEqual, "r", false),
        ] {
            assert_eq!(
                holds(op, by_text(context, part, wanted)),
                expected,
                "{op} {wanted}"
            );
        }
        assert!(!holds(Op::NotEqual, by_text("u:r:t", LabelPart::Low, "s0")));
    }
}
