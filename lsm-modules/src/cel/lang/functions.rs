//! The functions and arithmetic operators: the types that each takes, and what it does.

use std::net::IpAddr;

use cel::common::ast::operators as names;
use ipnet::IpNet;

use super::fault::{Fault, Work};
use super::tree::{Binary, Unary};
use super::types::Ty;
use super::value::Value;
use super::{operators, time};

pub(super) struct Function {
    pub name: &'static str,
    pub style: Style,
    /// The types of its operands, the receiver first, and of its result.
    signatures: &'static [(&'static [Ty], Ty)],
    pub run: Run,
    /// For a conversion, what it takes. To give it a constant that it does not is a mistake.
    pub expects: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// `f(a)`
    Global,
    /// `a.f()`
    Method,
    Either,
}

#[derive(Clone, Copy)]
pub(super) enum Run {
    Unary(Unary),
    Binary(Binary),
}

macro_rules! functions {
    ($($style:ident $name:expr, $arity:ident($run:path) $(, expects $expects:literal)?:
        $($($operand:ident)+ -> $result:ident),+;)+) => {
        &[$(Function {
            name: $name,
            style: Style::$style,
            signatures: &[$((&[$(Ty::$operand),+], Ty::$result)),+],
            run: Run::$arity($run),
            expects: functions!(@some $($expects)?),
        }),+]
    };
    (@some) => { None };
    (@some $expects:literal) => { Some($expects) };
}

pub(super) static FUNCTIONS: &[Function] = functions! {
    Global names::NEGATE, Unary(operators::negate): Int -> Int, Double -> Double;
    Global names::ADD, Binary(operators::add):
        Int Int -> Int, Uint Uint -> Uint, Double Double -> Double, Str Str -> Str,
        Bytes Bytes -> Bytes, Duration Duration -> Duration,
        Timestamp Duration -> Timestamp, Duration Timestamp -> Timestamp;
    Global names::SUBSTRACT, Binary(operators::subtract):
        Int Int -> Int, Uint Uint -> Uint, Double Double -> Double, Duration Duration -> Duration,
        Timestamp Duration -> Timestamp, Timestamp Timestamp -> Duration;
    Global names::MULTIPLY, Binary(operators::multiply):
        Int Int -> Int, Uint Uint -> Uint, Double Double -> Double;
    Global names::DIVIDE, Binary(operators::divide):
        Int Int -> Int, Uint Uint -> Uint, Double Double -> Double;
    Global names::MODULO, Binary(operators::remainder): Int Int -> Int, Uint Uint -> Uint;

    Either "size", Unary(size): Str -> Int, Bytes -> Int;
    Method "startsWith", Binary(starts_with): Str Str -> Bool, Bytes Bytes -> Bool;
    Method "endsWith", Binary(ends_with): Str Str -> Bool, Bytes Bytes -> Bool;
    Method "contains", Binary(contains): Str Str -> Bool, Bytes Bytes -> Bool;
    Method "lowerAscii", Unary(lower_ascii): Str -> Str;

    Global "int", Unary(int), expects "a whole number that fits 64 bits with its sign":
        Int -> Int, Uint -> Int, Double -> Int, Str -> Int, Timestamp -> Int;
    Global "uint", Unary(uint), expects "a whole number that fits 64 bits and is not negative":
        Int -> Uint, Uint -> Uint, Double -> Uint, Str -> Uint;
    Global "double", Unary(double), expects "a number such as \"1.5e3\"":
        Int -> Double, Uint -> Double, Double -> Double, Str -> Double;
    Global "string", Unary(string), expects "UTF-8":
        Bool -> Str, Int -> Str, Uint -> Str, Double -> Str, Str -> Str, Bytes -> Str,
        Duration -> Str, Timestamp -> Str, Ip -> Str, Socket -> Str, Cidr -> Str;
    Global "bytes", Unary(bytes): Str -> Bytes, Bytes -> Bytes;
    Global "duration", Unary(duration),
        expects "a duration such as \"1h30m\", in h, m, s, ms, us and ns, within 10,000 years":
        Str -> Duration, Duration -> Duration;
    Global "timestamp", Unary(timestamp),
        expects "a time such as \"2030-01-01T00:00:00Z\", in the years 1 to 9999":
        Str -> Timestamp, Int -> Timestamp, Timestamp -> Timestamp;

    Global "ip", Unary(ip), expects "an address such as \"10.0.0.1\" or \"2001:db8::1\"": Str -> Ip;
    Global "cidr", Unary(cidr), expects "a network such as \"10.0.0.0/8\" or \"2001:db8::/32\"":
        Str -> Cidr;
    Method "ip", Unary(ip_of): Cidr -> Ip, Socket -> Ip;
    Method "port", Unary(port): Socket -> Uint;
    Method "containsIP", Binary(contains_ip): Cidr Ip -> Bool, Cidr Socket -> Bool, Cidr Str -> Bool;
    Method "family", Unary(family): Ip -> Int, Socket -> Int;
    Method "isLoopback", Unary(is_loopback): Ip -> Bool, Socket -> Bool;
};

impl Function {
    pub fn find(name: &str, style: Style) -> Option<&'static Self> {
        (FUNCTIONS.iter())
            .find(|f| f.name == name && (f.style == style || f.style == Style::Either))
    }

    /// `None` if it does not take such operands.
    pub fn result(&self, operands: &[Ty]) -> Option<Ty> {
        match (self.name, operands) {
            ("size", [collection]) if collection.element().is_some() => return Some(Ty::Int),
            ("string", [named]) if named.variants().is_some() => return Some(Ty::Str),
            // They might be lists, whose sum is made in another way.
            (names::ADD, [Ty::Dyn, Ty::Dyn]) => return None,
            _ => {}
        }
        let takes = |wanted: &[Ty]| {
            wanted.len() == operands.len()
                && (wanted.iter().zip(operands)).all(|(a, b)| a == b || *b == Ty::Dyn)
        };
        let matching = self.signatures.iter().filter(|(wanted, _)| takes(wanted));
        matching.map(|(_, result)| result.clone()).reduce(Ty::join)
    }

    /// The operands that it takes, for a message.
    pub fn usage(&self) -> String {
        let each = self.signatures.iter().map(|(operands, _)| list(operands));
        format!("it takes {}", each.collect::<Vec<_>>().join(" or "))
    }
}

/// `(int, string)`
pub(super) fn list(types: &[Ty]) -> String {
    let names: Vec<_> = types.iter().map(Ty::to_string).collect();
    format!("({})", names.join(", "))
}

type Outcome<'a> = Result<Value<'a>, Fault>;

fn size<'a>(of: Value<'a>, work: &mut Work) -> Outcome<'a> {
    let size = match &of {
        Value::Str(text) => {
            work.spend_on_bytes(text.len())?;
            text.chars().count()
        }
        Value::Bytes(bytes) => bytes.len(),
        Value::Collection(collection) => collection.len(),
        _ => return Err(Fault::WrongType),
    };
    size.try_into().map(Value::Int).or(Err(Fault::Overflow))
}

/// Two strings, or two runs of bytes. UTF-8 matches only at whole characters, so bytes serve both.
fn texts<'v>(a: &'v Value<'_>, b: &'v Value<'_>) -> Result<(&'v [u8], &'v [u8]), Fault> {
    match (a, b) {
        (Value::Str(a), Value::Str(b)) => Ok((a.as_bytes(), b.as_bytes())),
        (Value::Bytes(a), Value::Bytes(b)) => Ok((a, b)),
        _ => Err(Fault::WrongType),
    }
}

fn starts_with<'a>(text: Value<'a>, part: Value<'a>, work: &mut Work) -> Outcome<'a> {
    let (text, part) = texts(&text, &part)?;
    work.spend_on_bytes(part.len().min(text.len()))?;
    Ok(Value::Bool(text.starts_with(part)))
}

fn ends_with<'a>(text: Value<'a>, part: Value<'a>, work: &mut Work) -> Outcome<'a> {
    let (text, part) = texts(&text, &part)?;
    work.spend_on_bytes(part.len().min(text.len()))?;
    Ok(Value::Bool(text.ends_with(part)))
}

fn contains<'a>(text: Value<'a>, part: Value<'a>, work: &mut Work) -> Outcome<'a> {
    let (text, part) = texts(&text, &part)?;
    work.spend_on_bytes(text.len() + part.len())?;
    Ok(Value::Bool(memchr::memmem::find(text, part).is_some()))
}

fn lower_ascii<'a>(text: Value<'a>, work: &mut Work) -> Outcome<'a> {
    let Value::Str(mut text) = text else {
        return Err(Fault::WrongType);
    };
    work.spend_on_bytes(text.len())?;
    if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        text.to_mut().make_ascii_lowercase();
    }
    Ok(Value::Str(text))
}

const TWO_TO_THE_63: f64 = (1_u64 << 63) as f64;

fn int<'a>(from: Value<'a>, work: &mut Work) -> Outcome<'a> {
    work.spend_on_bytes(from.weight())?;
    Ok(Value::Int(match from {
        Value::Int(number) => number,
        Value::Uint(number) => number.try_into().or(Err(Fault::Overflow))?,
        Value::Double(number) if number.abs() < TWO_TO_THE_63 => number as i64,
        Value::Double(_) => return Err(Fault::Overflow),
        Value::Str(text) => text.parse().or(Err(Fault::Conversion))?,
        Value::Timestamp(nanos) => nanos.div_euclid(time::SECOND) as i64,
        _ => return Err(Fault::WrongType),
    }))
}

fn uint<'a>(from: Value<'a>, work: &mut Work) -> Outcome<'a> {
    work.spend_on_bytes(from.weight())?;
    Ok(Value::Uint(match from {
        Value::Int(number) => number.try_into().or(Err(Fault::Overflow))?,
        Value::Uint(number) => number,
        Value::Double(number) if (0.0..2.0 * TWO_TO_THE_63).contains(&number) => number as u64,
        Value::Double(_) => return Err(Fault::Overflow),
        Value::Str(text) => text.parse().or(Err(Fault::Conversion))?,
        _ => return Err(Fault::WrongType),
    }))
}

fn double<'a>(from: Value<'a>, work: &mut Work) -> Outcome<'a> {
    work.spend_on_bytes(from.weight())?;
    Ok(Value::Double(match from {
        Value::Int(number) => number as f64,
        Value::Uint(number) => number as f64,
        Value::Double(number) => number,
        Value::Str(text) => match text.parse::<f64>().or(Err(Fault::Conversion))? {
            number if number.is_infinite() && text.ends_with(|c: char| !c.is_alphabetic()) => {
                return Err(Fault::Overflow);
            }
            number => number,
        },
        _ => return Err(Fault::WrongType),
    }))
}

fn string<'a>(from: Value<'a>, work: &mut Work) -> Outcome<'a> {
    use std::borrow::Cow::{Borrowed, Owned};
    work.spend_on_bytes(from.weight())?;
    Ok(Value::Str(match from {
        Value::Str(text) => text,
        Value::Bytes(Borrowed(bytes)) => str::from_utf8(bytes).or(Err(Fault::Conversion))?.into(),
        Value::Bytes(Owned(bytes)) => String::from_utf8(bytes).or(Err(Fault::Conversion))?.into(),
        Value::Bool(truth) => truth.to_string().into(),
        Value::Int(number) => number.to_string().into(),
        Value::Uint(number) => number.to_string().into(),
        Value::Double(number) => number.to_string().into(),
        Value::Duration(nanos) => time::show_duration(nanos).into(),
        Value::Timestamp(nanos) => time::show_timestamp(nanos)?.into(),
        Value::Ip(address) => address.to_string().into(),
        Value::Socket(address) => address.to_string().into(),
        Value::Cidr(network) => network.to_string().into(),
        Value::Collection(_) => return Err(Fault::WrongType),
    }))
}

fn bytes<'a>(from: Value<'a>, _: &mut Work) -> Outcome<'a> {
    use std::borrow::Cow::{Borrowed, Owned};
    Ok(Value::Bytes(match from {
        Value::Str(Borrowed(text)) => text.as_bytes().into(),
        Value::Str(Owned(text)) => text.into_bytes().into(),
        Value::Bytes(bytes) => bytes,
        _ => return Err(Fault::WrongType),
    }))
}

fn duration<'a>(from: Value<'a>, work: &mut Work) -> Outcome<'a> {
    work.spend(from.weight())?;
    match from {
        Value::Str(text) => time::duration(time::parse_duration(&text).ok_or(Fault::Conversion)?),
        Value::Duration(_) => Ok(from),
        _ => Err(Fault::WrongType),
    }
}

fn timestamp<'a>(from: Value<'a>, work: &mut Work) -> Outcome<'a> {
    work.spend_on_bytes(from.weight())?;
    match from {
        Value::Str(text) => time::timestamp(time::parse_timestamp(&text).ok_or(Fault::Conversion)?),
        Value::Int(seconds) => time::timestamp(i128::from(seconds) * time::SECOND),
        Value::Timestamp(_) => Ok(from),
        _ => Err(Fault::WrongType),
    }
}

/// Longer than any address or network, which is refused unread.
const LONGEST_ADDRESS: usize = 64;

/// As in Kubernetes: no zone, no leading zero and no `::ffff:1.2.3.4`.
fn parse_address(text: &str) -> Option<IpAddr> {
    let address: IpAddr = (text.len() < LONGEST_ADDRESS).then(|| text.parse().ok())??;
    (address == address.to_canonical() || !text.contains('.')).then_some(address)
}

fn parse_network(text: &str) -> Option<IpNet> {
    let (address, length) = (text.len() < LONGEST_ADDRESS).then(|| text.split_once('/'))??;
    // IPv4 in IPv6 form would contain no address, since those are all read as IPv4.
    let address = parse_address(address).filter(|address| *address == address.to_canonical())?;
    let is_plain = length == "0" || !length.starts_with(['0', '+']);
    IpNet::new(address, length.parse().ok().filter(|_| is_plain)?).ok()
}

fn address(of: &Value<'_>) -> Result<IpAddr, Fault> {
    match of {
        Value::Ip(address) => Ok(*address),
        Value::Socket(address) => Ok(address.ip()),
        _ => Err(Fault::WrongType),
    }
}

fn ip<'a>(from: Value<'a>, _: &mut Work) -> Outcome<'a> {
    let Value::Str(text) = from else {
        return Err(Fault::WrongType);
    };
    let address = parse_address(&text).ok_or(Fault::Conversion)?;
    Ok(Value::Ip(address.to_canonical()))
}

fn ip_of<'a>(of: Value<'a>, _: &mut Work) -> Outcome<'a> {
    match of {
        Value::Cidr(network) => Ok(Value::Ip(network.addr())),
        Value::Socket(address) => Ok(Value::Ip(address.ip())),
        _ => Err(Fault::WrongType),
    }
}

fn port<'a>(of: Value<'a>, _: &mut Work) -> Outcome<'a> {
    match of {
        Value::Socket(address) => Ok(Value::Uint(address.port().into())),
        _ => Err(Fault::WrongType),
    }
}

fn cidr<'a>(from: Value<'a>, _: &mut Work) -> Outcome<'a> {
    match from {
        Value::Str(text) => (parse_network(&text).map(Value::Cidr)).ok_or(Fault::Conversion),
        _ => Err(Fault::WrongType),
    }
}

fn contains_ip<'a>(network: Value<'a>, sought: Value<'a>, work: &mut Work) -> Outcome<'a> {
    let sought = match sought {
        Value::Str(_) => ip(sought, work)?,
        _ => sought,
    };
    match network {
        Value::Cidr(network) => Ok(Value::Bool(network.contains(&address(&sought)?))),
        _ => Err(Fault::WrongType),
    }
}

fn family<'a>(of: Value<'a>, _: &mut Work) -> Outcome<'a> {
    Ok(Value::Int(if address(&of)?.is_ipv4() { 4 } else { 6 }))
}

fn is_loopback<'a>(of: Value<'a>, _: &mut Work) -> Outcome<'a> {
    Ok(Value::Bool(address(&of)?.is_loopback()))
}
