//! The helpers that keep a value for a task or an inode.

use std::sync::Arc;

use super::machine::{Machine, MapRef, Outcome, error, status};
use crate::Errno;
use crate::bpf::address::Area;
use crate::bpf::error::Fault;
use crate::bpf::maps::MapKind;
use crate::bpf::schema::{Caller, Owner, view_at};

fn map<'a>(m: &Machine<'a>, kind: Owner, handle: u64) -> Result<(u8, MapRef<'a>), Fault> {
    let (index, map) = m.map(handle)?;
    match (kind, map.shape.kind) {
        (Owner::Task, MapKind::TaskStorage) | (Owner::Inode, MapKind::InodeStorage) => {
            Ok((index, map))
        }
        _ => Err(Fault::BadArgument),
    }
}

/// `None` for a NULL that Linux would have too.
fn owner(m: &mut Machine<'_>, kind: Owner, address: u64) -> Result<Option<Arc<()>>, Fault> {
    m.probe(address)?;
    match view_at(address) {
        Some((view, 0)) => m.arguments.owner(view, kind).map(Some),
        None if address == 0 => Ok(None),
        _ => Err(Fault::BadArgument),
    }
}

pub fn get(m: &mut Machine<'_>, kind: Owner, [handle, of, value, flags]: [u64; 4]) -> Outcome {
    const CREATE: u64 = 1;
    let (index, map) = map(m, kind, handle)?;
    let Some(owner) = owner(m, kind, of)?.filter(|_| flags <= CREATE) else {
        return Ok(0);
    };
    let slot = match map.find_owned(&owner) {
        Some(slot) => slot,
        None if flags != CREATE => return Ok(0),
        None => {
            let len = m.size(map.shape.value_size.into())?;
            match value {
                0 => map.create_owned(&owner, &[])?,
                _ => m.with_bytes(value, len, |value| map.create_owned(&owner, value))??,
            }
        }
    };
    Ok(Area::Map(index).item(slot))
}

pub fn delete(m: &mut Machine<'_>, kind: Owner, handle: u64, of: u64) -> Outcome {
    let (_, map) = map(m, kind, handle)?;
    Ok(match owner(m, kind, of)? {
        Some(owner) => status(map.delete_owned(&owner)),
        None => error(Errno::EINVAL),
    })
}
