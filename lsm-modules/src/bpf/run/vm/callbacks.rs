//! The helpers that call a function of the program again and again.

use super::machine::{Machine, Outcome, error};
use super::map_helpers;
use crate::Errno;
use crate::bpf::address::Area;
use crate::bpf::error::Fault;
use crate::bpf::isa::helper::Iteration;
use crate::bpf::limits;
use crate::bpf::maps::{E2BIG, MapKind};

/// `run` runs the body of `function` with r1 to r5.
pub fn iterate<'a>(
    m: &mut Machine<'a>,
    iteration: Iteration,
    function: usize,
    &[over, _, context, flags, _]: &[u64; 5],
    run: impl Fn(&mut Machine<'a>, [u64; 5]) -> Outcome,
) -> Outcome {
    if flags != 0 {
        return Ok(error(Errno::EINVAL));
    }
    let stops = |m: &mut Machine<'a>, with| Ok(m.call(function, |m| run(m, with))? != 0);
    match iteration {
        Iteration::Loop if over as u32 > limits::LOOPS => Ok(error(E2BIG)),
        Iteration::Loop => {
            for index in 0..u64::from(over as u32) {
                if stops(m, [index, context, 0, 0, 0])? {
                    return Ok(index + 1);
                }
            }
            Ok((over as u32).into())
        }
        Iteration::ForEach => for_each(m, over, |m, key, value| {
            stops(m, [over, key, value, context, 0])
        }),
    }
}

/// Visits the keys that the map has at the start and still has when their turn comes.
fn for_each<'a>(
    m: &mut Machine<'a>,
    handle: u64,
    stops: impl Fn(&mut Machine<'a>, u64, u64) -> Result<bool, Fault>,
) -> Outcome {
    let (index, map) = m.map(handle)?;
    let keys: Box<dyn Iterator<Item = Vec<u8>>> = match map.shape.kind {
        MapKind::Array | MapKind::PerCpuArray => {
            Box::new((0..map.shape.max_entries).map(|key| key.to_le_bytes().into()))
        }
        MapKind::Hash | MapKind::LruHash => {
            m.spend(map.slots / 4)?;
            let keys = map.keys().unwrap_or_default();
            m.spend(keys.len() as u32 * (map.key_cost() + 8))?;
            Box::new(keys.into_iter())
        }
        _ => return Err(Fault::BadArgument),
    };
    let (copy, mut visited) = (map_helpers::copy(m, &map), 0);
    for key in keys {
        let Some(slot) = map.peek(&key) else { continue };
        let lent = &mut m.held.get_or_insert_default().keys;
        let address = Area::Key.item(lent.len() as u32);
        lent.push(key);
        let stopped = stops(m, address, Area::Map(index).item(slot + copy))?;
        m.held.get_or_insert_default().keys.pop();
        visited += 1;
        if stopped {
            break;
        }
    }
    Ok(visited)
}
