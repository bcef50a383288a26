//! Tests on the parts of a security context, `user:role:type[:low[-high]]`.

use std::ops::RangeInclusive;

use crate::audit::rules::{Op, Part};

pub(super) fn holds(context: &str, part: Part, op: Op, wanted: &str) -> bool {
    let Some(found) = extract(context, part) else {
        return false;
    };
    let same = found == wanted;
    let is_level = matches!(part, Part::Low | Part::High);
    let above = same || (is_level && dominates(found, wanted) == Some(true));
    let below = same || (is_level && dominates(wanted, found) == Some(true));
    match op {
        Op::Equal => above && below,
        Op::NotEqual => !(above && below),
        Op::GreaterOrEqual => above,
        Op::Greater => above && !below,
        Op::LessOrEqual => below,
        Op::Less => below && !above,
        Op::AnyBit | Op::AllBits => false,
    }
}

fn extract(context: &str, part: Part) -> Option<&str> {
    let mut parts = context.splitn(4, ':');
    match part {
        Part::User => parts.next(),
        Part::Role => parts.nth(1),
        Part::Type => parts.nth(2),
        Part::Low => parts.nth(3)?.split('-').next(),
        Part::High => parts.nth(3)?.rsplit('-').next(),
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
            (Part::Low, Op::Equal, "s1:c1", true),
            (Part::Low, Op::Greater, "s1", true),
            (Part::Low, Op::Greater, "s0:c2", false),
            (Part::Low, Op::Less, "s0:c2", false),
            (Part::Low, Op::Less, "s10:c0.c1023", true),
            (Part::High, Op::Equal, "s3:c0,c1.c3,c4,c9", true),
            (Part::High, Op::GreaterOrEqual, "s3:c4.c5", false),
            (Part::High, Op::NotEqual, "SystemHigh", true),
            (Part::Type, Op::Equal, "t", true),
            (Part::Role, Op::NotEqual, "r", false),
        ] {
            assert_eq!(holds(context, part, op, wanted), expected, "{op} {wanted}");
        }
        assert!(!holds("u:r:t", Part::Low, Op::NotEqual, "s0"));
    }
}
