//! The object's maps and global data, and the addresses that programs know them by.

use std::collections::HashMap;

use aya_obj::generated::{BPF_F_RDONLY_PROG, bpf_map_type};
use object::SymbolKind;

use super::elf::{Elf, Role, Symbol};
use crate::bpf::engine::address::Area;
use crate::bpf::engine::btf::Btf;
use crate::bpf::engine::error::Error;
use crate::bpf::engine::limits;
use crate::bpf::engine::maps::{MapKind, Shape, Storage};
use crate::bpf::engine::object::Variable;

/// `BPF_F_NO_PREALLOC` and `BPF_F_MMAPABLE`, which change nothing here.
const HARMLESS_FLAGS: u32 = 1 | 1 << 10;

#[derive(Default)]
pub struct Data {
    /// The declared maps, then a one-value array for each section of global data.
    pub maps: Vec<Storage>,
    /// Of the declared maps.
    pub names: Vec<String>,
    pub globals: HashMap<String, Variable>,
    pub addresses: Addresses,
    bytes: u64,
}

#[derive(Default)]
pub struct Addresses {
    /// The index of each declared map, by the section and offset of its symbol.
    handles: HashMap<(usize, u64), usize>,
    /// The index of each section's array.
    sections: HashMap<usize, usize>,
}

impl Addresses {
    /// The address `addend` bytes past a symbol, if that is a map or global data.
    pub fn of(&self, symbol: &Symbol<'_>, addend: u64) -> Option<u64> {
        let (section, offset) = (symbol.section?, symbol.offset.wrapping_add(addend));
        match self.sections.get(&section) {
            Some(&map) => Some(Area::Map(map as u8).base().wrapping_add(offset)),
            None => Some(Area::Handle.base() + *self.handles.get(&(section, offset))? as u64),
        }
    }
}

impl Data {
    pub fn new(
        elf: &Elf<'_>,
        btf: Option<&Btf<'_>>,
        declared: &HashMap<String, aya_obj::Map>,
    ) -> Result<Self, Error> {
        let mut data = Self::default();
        for (section, symbol) in elf.defined(SymbolKind::Data, &[Role::Maps]) {
            let name = symbol.name;
            let (Some(map @ aya_obj::Map::Btf(_)), Some(btf)) = (declared.get(name), btf) else {
                return Err(Error::Malformed(format!("map `{name}` has no BTF")));
            };
            let shape = shape(map, btf);
            let shape = shape.map_err(|why| Error::Unsupported(format!("map `{name}`: {why}")))?;
            let index = data.add(shape, map.map_flags() & BPF_F_RDONLY_PROG != 0, false)?;
            (data.addresses.handles).insert((section, symbol.offset), index);
            data.names.push(name.into());
        }

        let sections = elf.sections.iter().filter(|(_, s)| s.is_data());
        for (at, section) in sections.clone() {
            let shape = Shape {
                kind: MapKind::Array,
                key_size: 4,
                value_size: section.size as u32,
                max_entries: 1,
            };
            let constant = section.role == Role::Constants;
            let index = data.add(shape, constant, constant)?;
            (data.maps[index].values).write(0, section.data.len(), section.data);
            data.addresses.sections.insert(*at, index);
        }
        // Pointers in global data, as in a table of strings.
        for (at, section) in sections {
            let values = &data.maps[data.addresses.sections[at]].values;
            for (&offset, &symbol) in &section.relocations {
                let symbol = elf.symbol(symbol)?;
                let addend = (section.data.get(offset as usize..)).and_then(<[u8]>::first_chunk);
                let address =
                    addend.and_then(|&a| data.addresses.of(symbol, u64::from_le_bytes(a)));
                let unsupported = || {
                    let (from, to) = (section.name, symbol.name);
                    Error::Unsupported(format!("{from} points to `{to}`, which is not data"))
                };
                values.write(
                    offset as usize,
                    8,
                    &address.ok_or_else(unsupported)?.to_le_bytes(),
                );
            }
        }
        for (section, symbol) in elf.defined(SymbolKind::Data, &[Role::Data, Role::Constants]) {
            let variable = Variable {
                map: data.addresses.sections[&section],
                offset: symbol.offset as usize,
                size: symbol.size as usize,
            };
            data.globals.insert(symbol.name.into(), variable);
        }
        Ok(data)
    }

    fn add(&mut self, shape: Shape, read_only: bool, frozen: bool) -> Result<usize, Error> {
        self.bytes += shape.bytes()?;
        Error::check_limit("bytes in maps", self.bytes, limits::MAP_BYTES)?;
        Error::check_limit("maps", self.maps.len() + 1, limits::MAPS)?;
        self.maps.push(Storage::new(shape, read_only, frozen));
        Ok(self.maps.len() - 1)
    }
}

fn shape(map: &aya_obj::Map, btf: &Btf<'_>) -> Result<Shape, String> {
    let kind = match bpf_map_type::try_from(map.map_type()) {
        Ok(bpf_map_type::BPF_MAP_TYPE_HASH) => MapKind::Hash,
        Ok(bpf_map_type::BPF_MAP_TYPE_ARRAY) => MapKind::Array,
        Ok(bpf_map_type::BPF_MAP_TYPE_PERCPU_ARRAY) => MapKind::PerCpuArray,
        Ok(bpf_map_type::BPF_MAP_TYPE_RINGBUF) => MapKind::RingBuffer,
        Ok(other) => return Err(format!("type {other:?} is not supported")),
        Err(_) => return Err(format!("unknown type {}", map.map_type())),
    };
    let flags = map.map_flags() & !(HARMLESS_FLAGS | BPF_F_RDONLY_PROG);
    if flags != 0 {
        return Err(format!("flags {flags:#x} are not supported"));
    }
    let mut shape = Shape {
        kind,
        key_size: map.key_size(),
        value_size: map.value_size(),
        max_entries: map.max_entries(),
    };
    // aya-obj counts only the last dimension of an array.
    if let aya_obj::Map::Btf(map) = map {
        let size = |id, declared| btf.size(id).map_or(declared, |size| size as u32);
        shape.key_size = size(map.def.btf_key_type_id, shape.key_size);
        shape.value_size = size(map.def.btf_value_type_id, shape.value_size);
    }
    shape.check().map(|()| shape)
}
