//! Contexts in binary form, and the lists of objects that have them.

use super::reader::{Reader, Result};
use crate::selinux::policy::label::{Label, Level, Range};
use crate::selinux::policy::objects::{Node, Objects, Port};
use crate::selinux::policy::symbols::{Id, SensitivityId, Symbols};
use alloc::format;
use alloc::vec::Vec;

/// Three numbers and the shortest range.
const CONTEXT_LEN: usize = 32;

/// Reads a range, which is present, and meaningless, even without MLS.
pub(super) fn unchecked_range(r: &mut Reader, mls: bool) -> Result<Range> {
    let levels = r.u32()?;
    r.require(
        matches!(levels, 1 | 2),
        "a range has neither one level nor two",
    )?;
    let low = r.u32()?;
    let high = if levels == 2 { Some(r.u32()?) } else { None };
    let mut level = |value: u32| {
        let categories = r.bitmap()?;
        match u16::try_from(value.wrapping_sub(1)) {
            _ if !mls => Ok(Level::default()),
            Ok(index) => Ok(Level {
                sensitivity: SensitivityId::new(index),
                categories,
            }),
            Err(_) => Err(r.corrupt("a range has a sensitivity that does not exist")),
        }
    };
    let low = level(low)?;
    Ok(match high {
        Some(high) => Range {
            low,
            high: level(high)?,
        },
        None => Range::single(&low),
    })
}

pub(super) fn range(r: &mut Reader, symbols: &Symbols) -> Result<Range> {
    let range = unchecked_range(r, symbols.mls)?;
    let exists = |level: &Level| {
        symbols
            .sensitivities
            .id(level.sensitivity.index())
            .is_some()
            && level.categories.end() <= symbols.categories.len()
    };
    let exists = !symbols.mls || (exists(&range.low) && exists(&range.high));
    r.require(exists, "a range has a level that does not exist")?;
    Ok(range)
}

fn label(r: &mut Reader, symbols: &Symbols) -> Result<Label> {
    let label = Label {
        user: r.id(&symbols.users)?,
        role: r.id(&symbols.roles)?,
        ty: r.id(&symbols.types)?,
        range: range(r, symbols)?,
    };
    match symbols.validate(&label) {
        Ok(()) => Ok(label),
        Err(reason) => Err(r.corrupt(format!("a context is invalid: {reason}"))),
    }
}

fn list<T>(r: &mut Reader, mut item: impl FnMut(&mut Reader) -> Result<T>) -> Result<Vec<T>> {
    (0..r.count(CONTEXT_LEN)?).map(|_| item(r)).collect()
}

/// Reads every list of object contexts. Those that nothing here uses are checked and dropped.
pub(super) fn objects(r: &mut Reader, symbols: &Symbols, infiniband: bool) -> Result<Objects> {
    let label = |r: &mut Reader| label(r, symbols);
    let skip_label = |r: &mut Reader| label(r).map(drop);
    let skip_named_pair = |r: &mut Reader| {
        r.string()?;
        skip_label(r)?;
        skip_label(r)
    };

    let initial = list(r, |r| Ok((r.u32()?, label(r)?)))?;
    let _filesystems = list(r, skip_named_pair)?;
    let ports = list(r, |r| {
        let [protocol, low, high] = r.u32s()?;
        Ok(Port {
            protocol,
            numbers: low..=high,
            label: label(r)?,
        })
    })?;
    let _interfaces = list(r, skip_named_pair)?;
    let nodes_v4 = list(r, |r| {
        let [address, mask] = [r.array()?, r.array()?].map(u32::from_be_bytes);
        Ok(Node {
            address,
            mask,
            label: label(r)?,
        })
    })?;
    let mut disk_filesystem = None;
    list(r, |r| {
        let (_behaviour, name, label) = (r.u32()?, r.string()?, label(r)?);
        if name == b"ext4" {
            disk_filesystem = Some(label);
        }
        Ok(())
    })?;
    let nodes_v6 = list(r, |r| {
        let [address, mask] = [r.array()?, r.array()?].map(u128::from_be_bytes);
        Ok(Node {
            address,
            mask,
            label: label(r)?,
        })
    })?;
    if infiniband {
        let _partition_keys = list(r, |r| {
            r.bytes(16)?;
            skip_label(r)
        })?;
        let _end_ports = list(r, |r| {
            let [name_len, _port] = r.u32s()?;
            r.bytes(name_len as usize)?;
            skip_label(r)
        })?;
    }
    // `genfscon` statements, grouped by file system.
    for _ in 0..r.count(8)? {
        r.string()?;
        list(r, |r| {
            let (_path, _class) = (r.string()?, r.u32()?);
            skip_label(r)
        })?;
    }
    Ok(Objects {
        initial,
        ports,
        nodes_v4,
        nodes_v6,
        disk_filesystem,
    })
}
