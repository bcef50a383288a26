//! The object's maps and global data, and the addresses that programs know them by.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use aya_obj::generated::{BPF_F_RDONLY_PROG, bpf_map_type};
use object::SymbolKind;

use super::elf::{Elf, Role, Symbol};
use super::previous::Previous;
use crate::bpf::address::Area;
use crate::bpf::error::Error;
use crate::bpf::limits;
use crate::bpf::loaded::map::Map;
use crate::bpf::loaded::object::Variable;
use crate::bpf::maps::{MapKind, Shape, Storage};
use crate::bpf::types::btf::{Btf, Definition};
use crate::bpf::types::text::Assignment;

/// `BPF_F_NO_PREALLOC`, `BPF_F_NO_COMMON_LRU`, `BPF_F_MMAPABLE` and `BPF_F_INNER_MAP`, which change
/// nothing here.
const HARMLESS_FLAGS: u32 = 1 | 1 << 1 | 1 << 10 | 1 << 12;

#[derive(Default)]
pub struct Data {
    /// The declared maps, then a one-value array for each section of global data.
    pub storage: Vec<Arc<Storage>>,
    pub maps: Vec<Map>,
    pub globals: HashMap<String, Variable>,
    /// For each section's array: where its variables start, in order.
    pub variables: HashMap<u8, Vec<i32>>,
    /// The pointers that global data starts with: each one's section's array, and its offset.
    pub pointers: Vec<(u8, i32)>,
    pub addresses: Addresses,
    /// Each map that cannot be made. It has a stand-in, so that programs can still be examined.
    pub obstacles: Vec<Error>,
    /// The names of the maps that are meant to be shared.
    pub pinned: Vec<String>,
    /// One for each map that cannot be kept from the previous object.
    pub warnings: Vec<String>,
    bytes: u64,
}

/// A map of maps, and the inner maps that its definition lists, each by its index.
struct Listed {
    outer: usize,
    /// With its key.
    inner: Vec<(u32, usize)>,
}

const BAD_LIST: &str = "its initial values are not maps of its inner type, at keys that it has";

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
    /// `assignments` are those that the load will make.
    pub fn new(
        elf: &Elf<'_>,
        btf: Option<&Btf<'_>>,
        assignments: &[String],
        previous: Option<&Previous>,
    ) -> Result<Self, Error> {
        let mut data = Self::default();
        let lists = data.declare_maps(elf, btf)?;
        // From here on, `maps` and `storage` are numbered alike.
        if data.obstacles.is_empty() {
            data.mark_filled(assignments, &lists);
            if let Some((previous, btf)) = previous.zip(btf) {
                data.warnings = previous.hand_over(&mut data.maps, btf);
                data.storage = data.maps.iter().map(|map| map.storage.clone()).collect();
            }
            let refused = lists.iter().find_map(|list| data.nest(list).err());
            data.obstacles.extend(refused);
        }
        data.define_globals(elf)?;
        Ok(data)
    }

    fn declare_maps(&mut self, elf: &Elf<'_>, btf: Option<&Btf<'_>>) -> Result<Vec<Listed>, Error> {
        let symbols = elf.defined(SymbolKind::Data, &[Role::Maps]);
        Error::check_limit("maps", symbols.len(), limits::MAPS)?;
        let types: HashMap<_, _> = btf.into_iter().flat_map(Btf::variables).collect();
        let mut outer = Vec::new();
        for (section, symbol) in symbols {
            let (name, index) = (symbol.name, self.storage.len());
            let (Some(&ty), Some(btf)) = (types.get(name), btf) else {
                let advice = "has no BTF; compile with `-g`";
                return Err(Error::Malformed(format!("map `{name}` {advice}")));
            };
            let definition = Definition::read(btf, ty).map_err(|why| refusal(name, why));
            let made =
                definition.and_then(|definition| Ok((self.make(name, &definition)?, definition)));
            let storage = match made {
                Ok((storage, definition)) => {
                    self.maps.push(Map::new(name, storage.clone()));
                    self.pinned
                        .extend(definition.is_pinned.then(|| name.into()));
                    outer.extend(definition.inner.map(|(_, at)| (section, symbol, index, at)));
                    storage
                }
                Err(obstacle) => {
                    self.obstacles.push(obstacle);
                    Storage::section(8, false).into()
                }
            };
            self.storage.push(storage);
            (self.addresses.handles).insert((section, symbol.offset), index);
        }
        let mut lists = Vec::new();
        for (section, symbol, outer, start) in outer {
            match self.listed(elf, section, symbol, start) {
                Some(inner) => lists.push(Listed { outer, inner }),
                None => self.obstacles.push(refusal(symbol.name, BAD_LIST)),
            }
        }
        Ok(lists)
    }

    fn make(&mut self, name: &str, definition: &Definition) -> Result<Arc<Storage>, Error> {
        let (shape, inner) = shapes(definition).map_err(|why| refusal(name, why))?;
        let inner_bytes = inner.map_or(Ok(0), |inner| inner.bytes())?;
        self.reserve(shape.bytes()? + inner_bytes)?;
        Ok(Storage::new(shape, inner).into())
    }

    /// The inner maps that a definition lists, from `start` bytes in.
    fn listed(
        &self,
        elf: &Elf<'_>,
        section: usize,
        symbol: &Symbol<'_>,
        start: u64,
    ) -> Option<Vec<(u32, usize)>> {
        let section = elf.section(section)?;
        let list = symbol.offset + start..symbol.offset + symbol.size;
        let entries = (section.relocations.iter()).filter(|(at, _)| list.contains(at));
        let entry = |(&offset, &target): (&u64, _)| {
            let addend = *section.data.get(offset as usize..)?.first_chunk()?;
            let handle =
                (self.addresses).of(elf.symbol(target).ok()?, u64::from_le_bytes(addend))?;
            let inner = usize::try_from(handle.checked_sub(Area::Handle.base())?).ok()?;
            (inner < self.storage.len()).then_some((((offset - list.start) / 8) as u32, inner))
        };
        entries.map(entry).collect()
    }

    /// Finds every map that this load writes to. None of them may be one that is in use.
    fn mark_filled(&mut self, assignments: &[String], lists: &[Listed]) {
        let parsed = assignments.iter().flat_map(|text| Assignment::parse(text));
        let assigned: HashSet<_> = parsed.map(|assignment| assignment.name).collect();
        let is_assigned = |map: &Map| assigned.contains(map.name());
        for Listed { outer, inner } in lists.iter().filter(|list| !list.inner.is_empty()) {
            self.maps[*outer].mark_filled();
            if is_assigned(&self.maps[*outer]) {
                (inner.iter()).for_each(|&(_, inner)| self.maps[inner].mark_filled());
            }
        }
        (self.maps.iter_mut().filter(|map| is_assigned(map))).for_each(Map::mark_filled);
    }

    fn nest(&self, Listed { outer, inner }: &Listed) -> Result<(), Error> {
        let outer = &self.maps[*outer];
        let mut entries = inner.iter();
        entries
            .try_for_each(|&(key, inner)| outer.insert_map(&key.to_le_bytes(), &self.maps[inner]))
            .map_err(|_| refusal(outer.name(), BAD_LIST))
    }

    fn define_globals(&mut self, elf: &Elf<'_>) -> Result<(), Error> {
        let sections = elf.sections.iter().filter(|(_, s)| s.is_data());
        for (at, section) in sections.clone() {
            Error::check_limit("maps", self.storage.len() + 1, limits::MAPS)?;
            self.reserve(section.size.next_multiple_of(8))?;
            let storage = Storage::section(section.size as u32, section.role == Role::Constants);
            storage.values.write(0, section.data.len(), section.data);
            self.addresses.sections.insert(*at, self.storage.len());
            self.variables.insert(self.storage.len() as u8, Vec::new());
            self.storage.push(storage.into());
        }
        // Pointers in global data, as in a table of strings.
        for (at, section) in sections {
            let index = self.addresses.sections[at];
            let values = &self.storage[index].values;
            for (&offset, &symbol) in &section.relocations {
                let symbol = elf.symbol(symbol)?;
                let addend = (section.data.get(offset as usize..)).and_then(<[u8]>::first_chunk);
                let address =
                    addend.and_then(|&a| self.addresses.of(symbol, u64::from_le_bytes(a)));
                let unsupported = || {
                    let (from, to) = (section.name, symbol.name);
                    Error::Unsupported(format!("{from} points to `{to}`, which is not data"))
                };
                values.write(
                    offset as usize,
                    8,
                    &address.ok_or_else(unsupported)?.to_le_bytes(),
                );
                self.pointers.push((index as u8, offset as i32));
            }
        }
        for (section, symbol) in elf.defined(SymbolKind::Data, &[Role::Data, Role::Constants]) {
            let variable = Variable {
                map: self.addresses.sections[&section],
                offset: symbol.offset as usize,
                size: symbol.size as usize,
            };
            let starts = self.variables.entry(variable.map as u8).or_default();
            starts.push(variable.offset as i32);
            self.globals.insert(symbol.name.into(), variable);
        }
        Ok(())
    }

    fn reserve(&mut self, bytes: u64) -> Result<(), Error> {
        Error::check_limit("bytes in maps", self.bytes + bytes, limits::MAP_BYTES)?;
        self.bytes += bytes;
        Ok(())
    }
}

fn refusal(map: &str, why: impl std::fmt::Display) -> Error {
    Error::Unsupported(format!("map `{map}`: {why}"))
}

/// That of a map, and that of its inner maps.
fn shapes(map: &Definition) -> Result<(Shape, Option<Shape>), String> {
    let outer = shape(map)?;
    let inner = map.inner.as_ref().map(|(inner, _)| shape(inner));
    match inner
        .transpose()
        .map_err(|why| format!("its inner map: {why}"))?
    {
        None if outer.kind.holds_maps() => Err("declare its inner map with `__array`".into()),
        Some(_) if !outer.kind.holds_maps() => Err("only a map of maps has `values`".into()),
        Some(Shape { kind, .. }) if !kind.is_table() => {
            Err(format!("an inner map of type {kind} is not supported"))
        }
        inner => Ok((outer, inner)),
    }
}

fn shape(map: &Definition) -> Result<Shape, String> {
    let kind = match bpf_map_type::try_from(map.kind) {
        Ok(bpf_map_type::BPF_MAP_TYPE_HASH) => MapKind::Hash,
        Ok(bpf_map_type::BPF_MAP_TYPE_ARRAY) => MapKind::Array,
        Ok(bpf_map_type::BPF_MAP_TYPE_PERCPU_ARRAY) => MapKind::PerCpuArray,
        Ok(bpf_map_type::BPF_MAP_TYPE_RINGBUF) => MapKind::RingBuffer,
        Ok(bpf_map_type::BPF_MAP_TYPE_LRU_HASH) => MapKind::LruHash,
        Ok(bpf_map_type::BPF_MAP_TYPE_LPM_TRIE) => MapKind::LpmTrie,
        Ok(bpf_map_type::BPF_MAP_TYPE_HASH_OF_MAPS) => MapKind::HashOfMaps,
        Ok(bpf_map_type::BPF_MAP_TYPE_ARRAY_OF_MAPS) => MapKind::ArrayOfMaps,
        Ok(bpf_map_type::BPF_MAP_TYPE_PERF_EVENT_ARRAY) => MapKind::PerfEventArray,
        Ok(bpf_map_type::BPF_MAP_TYPE_TASK_STORAGE) => MapKind::TaskStorage,
        Ok(bpf_map_type::BPF_MAP_TYPE_INODE_STORAGE) => MapKind::InodeStorage,
        Ok(other) => return Err(format!("type {other:?} is not supported")),
        Err(_) => return Err(format!("unknown type {}", map.kind)),
    };
    let flags = map.flags & !(HARMLESS_FLAGS | BPF_F_RDONLY_PROG);
    if flags != 0 {
        return Err(format!("flags {flags:#x} are not supported"));
    }
    let shape = Shape {
        kind,
        key_size: map.key.size,
        // In Linux, an inner map is set by its file descriptor.
        value_size: if kind.holds_maps() { 4 } else { map.value.size },
        max_entries: map.max_entries,
        read_only: map.flags & BPF_F_RDONLY_PROG != 0,
    };
    let shape = shape.complete();
    shape.check().map(|()| shape)
}
