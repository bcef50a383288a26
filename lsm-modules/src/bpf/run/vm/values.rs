//! The helpers for a host's own values: its strings, collections and floats.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::ControlFlow;

use lsm_core::inspect::Key;

use super::items;
use super::machine::{Machine, Outcome, with_buffer};
use super::search::{self, Allowance};
use super::strings::with_string;
use crate::bpf::error::Fault;
use crate::bpf::isa::helper::{Form, Helper};
use crate::bpf::limits;
use crate::bpf::schema::{Caller, Collection, Contents, Items};
use crate::bpf::size::word;

/// A register, and the next, which says what it is.
#[derive(Clone, Copy)]
pub struct Operand(pub u64, pub u64);

fn metered<'a, T>(
    m: &mut Machine<'a>,
    work: impl FnOnce(&mut Machine<'a>, &mut Allowance) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let before = (m.program.fuel - m.spent) as usize;
    let mut left = Allowance(before);
    let result = work(m, &mut left)?;
    m.spend((before - left.0) as u32)?;
    Ok(result)
}

/// Lends the rest of a string or slice of the host's, or a string of the program's.
fn with_text<'a, T>(
    m: &mut Machine<'a>,
    Operand(address, form): Operand,
    with: impl FnOnce(&mut Machine<'a>, &[u8]) -> Result<T, Fault>,
) -> Result<T, Fault> {
    match (Form::new(form), m.contents(address)) {
        (Form::Text, Some((Contents::Bytes(bytes), offset))) => with(m, bytes.rest(offset)?),
        (Form::Text, Some((Contents::Hidden, _))) => Err(Fault::Hidden),
        (Form::Text, None) => with_string(m, address, limits::TEXT_BYTES + 1, |m, text| {
            let text = text.filter(|text| text.len() <= limits::TEXT_BYTES);
            let text = text.ok_or(Fault::OutOfBounds)?;
            m.size(text.len() as u64)?;
            with(m, text)
        }),
        (Form::Literal(len), None) if len as usize <= limits::TEXT_BYTES => {
            with_buffer(m.size(len.into())?, |text| {
                m.read(address, text)?;
                with(m, text)
            })
        }
        _ => Err(Fault::BadArgument),
    }
}

fn with_key<'a, T>(
    m: &mut Machine<'a>,
    within: Collection<'a>,
    key @ Operand(value, form): Operand,
    with: impl FnOnce(&mut Machine<'a>, Key<'_>) -> Result<T, Fault>,
) -> Result<T, Fault> {
    match Form::new(form) {
        Form::Number => with(m, within.number(value)?),
        Form::IpAddr => {
            let mut record = [0; Form::IP_ADDR_BYTES];
            m.read(value, &mut record)?;
            with(m, Key::IpAddr(ip_addr(record)?))
        }
        _ => with_text(m, key, |m, text| with(m, Key::Text(text))),
    }
}

/// A `struct lsm_ip_addr`. A program that makes one of version 4 need not fill `v6`.
fn ip_addr(record: [u8; Form::IP_ADDR_BYTES]) -> Result<IpAddr, Fault> {
    let [_, _, _, _, a, b, c, d, v6 @ ..] = record;
    let (v4, v6) = (Ipv4Addr::new(a, b, c, d), Ipv6Addr::from(v6));
    match word(&record[..4]) {
        4 if v6.is_unspecified() || v6 == v4.to_ipv6_mapped() => Ok(v4.into()),
        6 => Ok(v6.to_canonical()),
        _ => Err(Fault::BadArgument),
    }
}

/// `lsm_equals` and its like.
pub fn test(m: &mut Machine<'_>, test: Helper, whole: Operand, part: Operand) -> Outcome {
    let holds = with_text(m, whole, |m, whole| {
        with_text(m, part, |m, part| {
            metered(m, |_, fuel| search::test(test, whole, part, fuel))
        })
    });
    holds.map(u64::from)
}

pub fn contains(m: &mut Machine<'_>, whole: Operand, key: Operand) -> Outcome {
    let collection = match m.collection(whole.0) {
        Err(Fault::BadArgument) => return test(m, Helper::Contains, whole, key),
        collection => collection?,
    };
    let found = with_key(m, collection, key, |m, key| {
        metered(m, |_, fuel| collection.handle.items.contains(key, fuel))
    });
    found.map(u64::from)
}

pub fn get(m: &mut Machine<'_>, map: u64, key: Operand) -> Outcome {
    let collection @ Collection { handle, shape } = m.collection(map)?;
    let (Items::Map(map), Some(views)) = (handle.items, shape.value.as_deref()) else {
        return Err(Fault::BadArgument);
    };
    with_key(m, collection, key, |m, key| {
        metered(m, |m, fuel| {
            fuel.take(items::cost(views))?;
            let taken = &mut m.held.get_or_insert_default().items;
            let add = |row: &[_]| (items::text_cost(row), taken.add(views, row, handle.kept));
            let found = fuel.look_up(key, |budget| map.get(key, budget, handle.kept, add))?;
            let (cost, value) = found.unwrap_or((0, Ok(0)));
            fuel.take(cost).and(value)
        })
    })
}

/// `lsm_at`, or `lsm_value_at`.
pub fn at(m: &mut Machine<'_>, collection: u64, index: u64, wants_value: bool) -> Outcome {
    let collection @ Collection { handle, shape } = m.collection(collection)?;
    let views = match wants_value {
        true => shape.value.as_deref().ok_or(Fault::BadArgument)?,
        false => &*shape.item,
    };
    if index >= collection.len()? as u64 {
        return Err(Fault::OutOfBounds);
    }
    let (index, kept) = (index as usize, handle.kept);
    metered(m, |m, fuel| {
        fuel.take(items::cost(views))?;
        let step = match shape.value.as_deref() {
            // A map's walk writes down each entry that it passes.
            Some(value) => items::cost(&*shape.item) + items::cost(value),
            None => usize::from(!shape.is_indexed),
        };
        fuel.take(index.saturating_mul(step))?;
        let taken = &mut m.held.get_or_insert_default().items;
        let found = search::in_host(|| match handle.items {
            Items::List(list) => list.get(index, kept, |row| {
                fuel.take(items::text_cost(row))?;
                taken.add(views, row, kept)
            }),
            Items::Map(map) => {
                let mut before = 0..index;
                let walk = map.each(kept, |key, value| {
                    let cost = items::text_cost(key).saturating_add(items::text_cost(value));
                    let row = if wants_value { value } else { key };
                    match (fuel.take(cost), before.next()) {
                        (Err(fault), _) => ControlFlow::Break(Err(fault)),
                        (Ok(()), Some(_)) => ControlFlow::Continue(()),
                        (Ok(()), None) => ControlFlow::Break(taken.add(views, row, kept)),
                    }
                });
                walk.break_value()
            }
        });
        found?.unwrap_or(Err(Fault::Unknown))
    })
}

pub fn length(m: &mut Machine<'_>, of: u64) -> Outcome {
    if of == 0 {
        return Ok(0);
    }
    m.probe(of)?;
    let len = match m.contents(of) {
        Some((Contents::Bytes(bytes), offset)) => bytes.bytes.len().saturating_sub(offset),
        Some((Contents::Hidden, _)) => return Err(Fault::Hidden),
        _ => m.collection(of)?.len()?,
    };
    Ok(len as u64)
}

/// Gives -1, 0 or 1. Any answer about a NaN would let some rule pass it.
pub fn compare_floats(left: u64, right: u64) -> Outcome {
    let order = f64::from_bits(left).partial_cmp(&f64::from_bits(right));
    Ok(order.ok_or(Fault::BadArgument)? as i64 as u64)
}
