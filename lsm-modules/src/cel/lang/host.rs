//! The host's values, read from their rows of parts.

use std::net::SocketAddr;

use lsm_core::inspect::{Key, Part, Type};

use super::fault::Fault;
use super::time;
use super::value::{Collection, Value};

/// The value of type `shape` with which `row` begins.
#[inline]
pub(super) fn read<'a>(shape: &Type, row: &[Part<'a>]) -> Result<Value<'a>, Fault> {
    use Part::Integer;
    Ok(match (*shape, row) {
        (Type::Str, &[Part::Str(text), ..]) => Value::Str(text.into()),
        (Type::Bytes, &[Part::Bytes(bytes), ..]) => Value::Bytes(bytes.into()),
        (Type::Integer { bits: 128, signed }, &[Integer(low), Integer(high), ..]) => {
            match (signed, low.cast_signed()) {
                (true, low) if high.cast_signed() == low >> 63 => Value::Int(low),
                (false, _) if high == 0 => Value::Uint(low),
                _ => return Err(Fault::Overflow),
            }
        }
        (
            Type::Integer {
                bits: ..=64,
                signed,
            },
            &[Integer(bits), ..],
        ) => match signed {
            true => Value::Int(bits.cast_signed()),
            false => Value::Uint(bits),
        },
        (Type::Bool, &[Integer(bit @ (0 | 1)), ..]) => Value::Bool(bit == 1),
        (Type::Float, &[Integer(bits), ..]) => Value::Double(f64::from_bits(bits)),
        (Type::Char, &[Integer(code), ..]) => {
            let character = u32::try_from(code).ok().and_then(char::from_u32);
            Value::Str(character.ok_or(Fault::Invalid)?.to_string().into())
        }
        (Type::Duration, &[Integer(seconds), Integer(nanos @ ..1_000_000_000), ..]) => {
            time::duration(i128::from(seconds) * time::SECOND + i128::from(nanos))?
        }
        (Type::Time, &[Integer(seconds), Integer(nanos @ ..1_000_000_000), ..]) => {
            time::timestamp(i128::from(seconds.cast_signed()) * time::SECOND + i128::from(nanos))?
        }
        (Type::Enum { variants, .. }, &[Integer(bits), ..]) => {
            let value = bits.cast_signed();
            let variant = variants.iter().find(|variant| variant.value == value);
            variant.map_or(Value::Int(value), |named| Value::Str(named.name.into()))
        }
        (Type::Tagged { cases, .. }, &[Integer(index), ..]) => {
            let case = usize::try_from(index).ok().and_then(|at| cases.get(at));
            Value::Str(case.ok_or(Fault::Invalid)?.name.into())
        }
        (Type::IpAddr, [Part::IpAddr(address), ..]) => Value::Ip(address.to_canonical()),
        (Type::SocketAddr, [Part::SocketAddr(address), ..]) => {
            Value::Socket(SocketAddr::new(address.ip().to_canonical(), address.port()))
        }
        (Type::List(element) | Type::Set(element), &[Part::List(list), ..]) => {
            Value::Collection(Collection::List(list, element))
        }
        (Type::Map { key, value }, &[Part::Map(map), ..]) => {
            Value::Collection(Collection::Map(map, key, value))
        }
        (Type::Option(inner), [Part::Present(true), rest @ ..]) => return read(inner, rest),
        (Type::Option(_), [Part::Present(false), ..]) => return Err(Fault::Absent),
        (_, [Part::Hidden, ..]) => return Err(Fault::Hidden),
        _ => return Err(Fault::Invalid),
    })
}

/// What a collection of `shape` can itself look `value` up by. Without one, it is scanned.
pub(super) fn key<'k>(shape: &Type, value: &'k Value<'_>) -> Option<Key<'k>> {
    Some(match (shape, value) {
        (Type::Str, Value::Str(_)) | (Type::Bytes, Value::Bytes(_)) => Key::Text(value.text()?),
        (Type::Integer { .. }, _) => Key::Integer(value.whole()?),
        (Type::IpAddr, Value::Ip(address)) => Key::IpAddr(*address),
        _ => return None,
    })
}

/// The way from the start of a row to a field in it.
#[derive(Clone, Default)]
pub(super) struct Path {
    pub offset: usize,
    /// `None` for the whole of an element, which knows its own type.
    pub shape: Option<&'static Type>,
    /// What must hold on the way for the field to be there, outermost first.
    pub guards: Vec<(usize, Guard)>,
}

#[derive(Clone, Copy)]
pub(super) enum Guard {
    /// An `Option` is `Some`.
    Present,
    /// An enum is the case at `index`, of `count`.
    Case { index: u64, count: u64 },
}

impl Path {
    #[inline]
    pub fn is_present(&self, row: &[Part<'_>]) -> Result<bool, Fault> {
        for &(offset, guard) in &self.guards {
            let passes = match (guard, row.get(offset)) {
                (Guard::Present, Some(&Part::Present(present))) => present,
                (Guard::Case { index, count }, Some(&Part::Integer(case))) if case < count => {
                    case == index
                }
                _ => return Err(Fault::Invalid),
            };
            if !passes {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `whole` is the type of the row.
    #[inline]
    pub fn read<'a>(&self, whole: &Type, row: &[Part<'a>]) -> Result<Value<'a>, Fault> {
        if !self.is_present(row)? {
            return Err(Fault::Absent);
        }
        let rest = row.get(self.offset..).unwrap_or_default();
        read(self.shape.unwrap_or(whole), rest)
    }
}
