//! Joins a program with the functions that it calls, and gives it the addresses of its data.
//!
//! aya-obj's linker recurses as deep as the calls go, panics on odd relocations, and leaves a
//! reference to an undefined symbol as NULL.

use std::collections::{HashMap, HashSet};

use super::core_relocations::{Key, POISON, Relocations};
use super::data::Addresses;
use super::elf::{Elf, Role, Symbol};
use super::fields::NamedField;
use super::relocate::Functions;
use crate::bpf::error::Error;
use crate::bpf::isa::decode::{self, CALL, FUNCTION, LOAD_CONST, Raw};
use crate::bpf::limits;

pub struct Linker<'a> {
    pub elf: &'a Elf<'a>,
    pub functions: &'a Functions,
    pub core: Option<&'a Relocations<'a>>,
    pub addresses: &'a Addresses,
}

#[derive(Default)]
pub struct Linked<'a> {
    pub raw: Vec<Raw>,
    /// Instructions that refer to something missing, and what. They are an error only if they
    /// can be reached.
    pub unresolved: Vec<(usize, String)>,
    /// Instructions that hold the offset of a field, and the name of its struct.
    pub records: Vec<(usize, &'a str)>,
    /// The fields that it names.
    pub fields: Vec<NamedField>,
    /// For each instruction that holds the offset of one: its place in that list, and the offset.
    pub offsets: HashMap<usize, (u32, i32)>,
    /// Instructions that hold the address of a map or of global data.
    pub addresses: HashSet<usize>,
    places: HashMap<NamedField, u32>,
    starts: HashMap<Key, usize>,
    /// Functions that have been copied in, but not relocated yet.
    pending: Vec<(Key, usize, usize)>,
}

impl<'a> Linker<'a> {
    pub fn link(&self, program: Key) -> Result<Linked<'a>, Error> {
        let mut linked = Linked::default();
        self.include(&mut linked, program)?;
        while let Some(((section, offset), start, end)) = linked.pending.pop() {
            for (pc, offset) in (start..end).zip((offset..).step_by(8)) {
                self.relocate(&mut linked, pc, end, (section, offset))?;
            }
        }
        linked.unresolved.sort_unstable_by_key(|&(pc, _)| pc);
        Ok(linked)
    }

    /// Returns where the function starts in the program.
    fn include(&self, linked: &mut Linked<'a>, key: Key) -> Result<usize, Error> {
        if let Some(&start) = linked.starts.get(&key) {
            return Ok(start);
        }
        let function = self.functions.get(&key);
        let function = function.ok_or_else(|| Error::malformed("a call leads to no function"))?;
        let start = linked.raw.len();
        let (end, most) = (start + function.len(), limits::PROGRAM_INSTRUCTIONS);
        Error::check_limit("instructions in a program", end, most)?;
        linked.raw.extend(function);
        linked.starts.insert(key, start);
        linked.pending.push((key, start, end));
        Ok(start)
    }

    fn relocate(
        &self,
        linked: &mut Linked<'a>,
        pc: usize,
        end: usize,
        at: Key,
    ) -> Result<(), Error> {
        let damaged = || Error::malformed("a relocation does not fit its instruction");
        let (raw, section) = (linked.raw[pc], self.elf.section(at.0).ok_or_else(damaged)?);
        let symbol = section.relocations.get(&at.1);
        let symbol = symbol.map(|&index| self.elf.symbol(index)).transpose()?;
        let is_constant = raw.code == LOAD_CONST && pc + 1 < end;
        if let Some(reason) = self.core.and_then(|core| core.unsupported(at)) {
            linked.poison(pc, is_constant, reason.into());
            return Ok(());
        }
        let record = self.core.and_then(|core| core.record(at));
        linked.records.extend(record.map(|name| (pc, name)));
        if let Some(field) = self.core.and_then(|core| core.field(at)) {
            linked.name(pc, field);
        }
        match symbol {
            Some(symbol) if symbol.section.is_none() => {
                let reason = format!("`{}` is not defined in the object", symbol.name);
                linked.poison(pc, is_constant, reason);
            }
            _ if raw.is_local_call() => {
                let (section, from) = symbol.and_then(place).unwrap_or(at);
                let distance = (i64::from(raw.imm) + 1) * 8;
                let start = self.include(linked, (section, from.wrapping_add_signed(distance)))?;
                linked.raw[pc].imm = start as i32 - pc as i32 - 1;
            }
            Some(symbol) if is_constant && self.is_function(symbol) => {
                let (section, from) = place(symbol).ok_or_else(damaged)?;
                let key = (section, from.wrapping_add_signed(raw.imm.into()));
                let start = self.include(linked, key)?;
                linked.raw[pc].src = FUNCTION;
                linked.raw[pc].imm = start as i32 - pc as i32 - 1;
            }
            Some(symbol) if is_constant => match self.addresses.of(symbol, raw.imm as u64) {
                Some(address) => {
                    linked.addresses.insert(pc);
                    linked.raw[pc].imm = address as i32;
                    linked.raw[pc + 1].imm = (address >> 32) as i32;
                }
                None => {
                    let reason = "only maps, global data and callbacks have addresses";
                    linked.poison(pc, true, reason.into());
                }
            },
            Some(_) => return Err(damaged()),
            None if raw.code == CALL && raw.imm == POISON => {
                if let Some(what) = self.core.and_then(|core| core.describe(at)) {
                    linked.poison(pc, false, format!("unknown {what}"));
                } else if let Some((_, reason)) = linked.unresolved.last().filter(|l| l.0 + 1 == pc)
                {
                    // The second half of a constant.
                    linked.poison(pc, false, reason.clone());
                }
            }
            None => {}
        }
        Ok(())
    }

    fn is_function(&self, symbol: &Symbol<'_>) -> bool {
        let section = symbol.section.and_then(|index| self.elf.section(index));
        section.is_some_and(|section| section.role == Role::Functions)
    }
}

fn place(symbol: &Symbol<'_>) -> Option<Key> {
    Some((symbol.section?, symbol.offset))
}

impl Linked<'_> {
    fn name(&mut self, pc: usize, field: NamedField) {
        let place = *self.places.entry(field).or_insert_with(|| {
            self.fields.push(field);
            self.fields.len() as u32 - 1
        });
        let raw = self.raw[pc];
        let is_access = decode::is_access(raw.code);
        let offset = if is_access {
            raw.offset.into()
        } else {
            raw.imm
        };
        self.offsets.insert(pc, (place, offset));
    }

    fn poison(&mut self, pc: usize, wide: bool, reason: String) {
        self.raw[pc..=pc + usize::from(wide)].fill(Raw {
            code: CALL,
            dst: 0,
            src: 0,
            offset: 0,
            imm: POISON,
        });
        self.unresolved.push((pc, reason));
    }
}
