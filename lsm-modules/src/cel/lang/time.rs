//! Durations and timestamps, in nanoseconds: their ranges, and how they are written.

use jiff::SignedDuration;
use jiff::civil::{DateTime, datetime};

use super::fault::Fault;
use super::value::Value;

pub(super) const SECOND: i128 = 1_000_000_000;
/// jiff's own timestamps end a day before CEL's.
const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);

/// Within 10,000 years either way.
pub(super) fn duration(nanos: i128) -> Result<Value<'static>, Fault> {
    let fits = nanos.abs() < 315_576_000_001 * SECOND;
    fits.then_some(Value::Duration(nanos))
        .ok_or(Fault::Overflow)
}

/// Within the years 1 to 9999.
pub(super) fn timestamp(nanos: i128) -> Result<Value<'static>, Fault> {
    let fits = (-62_135_596_800 * SECOND..253_402_300_800 * SECOND).contains(&nanos);
    (fits.then_some(Value::Timestamp(nanos))).ok_or(Fault::Overflow)
}

/// A sign, then `0` or numbers with units, as in `-1h30.5m`.
pub(super) fn parse_duration(text: &str) -> Option<i128> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0_i128;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !in_number(c))?);
        let (unit, after) = after.split_at(after.find(in_number).unwrap_or(after.len()));
        let unit = match unit {
            "h" => 3600 * SECOND,
            "m" => 60 * SECOND,
            "s" => SECOND,
            "ms" => 1_000_000,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1000,
            "ns" => 1,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.len() + fraction.len() == 0 || fraction.contains('.') {
            return None;
        }
        // From the last digit, so that what is below a nanosecond falls away.
        let digits = fraction.bytes().rev().map(|digit| i128::from(digit - b'0'));
        let fraction = digits.fold(0, |below, digit| (below + digit * unit) / 10);
        let whole: u64 = if whole.is_empty() {
            0
        } else {
            whole.parse().ok()?
        };
        total = total.checked_add(i128::from(whole) * unit + fraction)?;
        rest = after;
        if rest.is_empty() {
            return Some(sign * total);
        }
    }
}

pub(super) fn show_duration(nanos: i128) -> String {
    let sign = if nanos < 0 { "-" } else { "" };
    let (whole, fraction) = (nanos.abs() / SECOND, nanos.abs() % SECOND);
    let fraction = format!(".{fraction:09}");
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{sign}{whole}{fraction}s")
}

/// RFC 3339 alone, without leap seconds. jiff reads many other forms, so the shape is tested first.
pub(super) fn parse_timestamp(text: &str) -> Option<i128> {
    /// A digit in `shape` stands for any up to it.
    fn fits(text: &str, shape: &str) -> bool {
        let fits =
            |(c, most): (u8, u8)| c == most || c.is_ascii_digit() && c < most && most <= b'9';
        text.len() == shape.len() && text.bytes().zip(shape.bytes()).all(fits)
    }
    let (local, minutes_east) = match text.strip_suffix('Z') {
        Some(local) => (local, 0),
        None => {
            let (local, zone) = text.split_at_checked(text.len().checked_sub(6)?)?;
            if !fits(zone, "+29:59") && !fits(zone, "-29:59") {
                return None;
            }
            let hours = zone[1..3]
                .parse::<i128>()
                .ok()
                .filter(|&hours| hours < 24)?;
            let minutes = hours * 60 + zone[4..].parse::<i128>().ok()?;
            (
                local,
                if zone.starts_with('-') {
                    -minutes
                } else {
                    minutes
                },
            )
        }
    };
    let shape = "9999-19-39T29:59:59.999999999".get(..local.len().max(19))?;
    let local: DateTime = fits(local, shape).then(|| local.parse().ok())??;
    Some(local.duration_since(EPOCH).as_nanos() - minutes_east * 60 * SECOND)
}

pub(super) fn show_timestamp(nanos: i128) -> Result<String, Fault> {
    let time = EPOCH.checked_add(SignedDuration::from_nanos_i128(nanos));
    Ok(format!("{}Z", time.or(Err(Fault::Overflow))?))
}
