//! Having aya-obj apply CO-RE relocations, and do nothing else.
//!
//! It takes them only from an ELF file. It is given one that holds just the object's types and the
//! relocations that have been vouched for, with all the functions in one nameless section.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};

use aya_obj::generated::bpf_insn;
use aya_obj::{Function, Object};
use object::SectionIndex;
use object::elf::{EM_BPF, ET_REL, SHT_PROGBITS, SHT_STRTAB};

use super::core_relocations::{Key, Relocations};
use crate::bpf::error::Error;
use crate::bpf::isa::decode::Raw;
use crate::bpf::types::btf::{MAGIC, VERSION};

pub type Functions = BTreeMap<Key, Vec<Raw>>;

/// The index of the nameless section.
const CODE: usize = 1;

/// `types` is the object's `.BTF`.
pub fn apply(
    functions: &mut Functions,
    relocations: &Relocations<'_>,
    types: &[u8],
    host: &aya_obj::btf::Btf,
) -> Result<(), Error> {
    let (mut records, mut joined, mut start) = (Vec::new(), BTreeMap::new(), 0);
    for (&key, raw) in &*functions {
        let moved = |[at, root, access, kind]: [u32; 4]| [start as u32 + at, root, access, kind];
        records.extend(relocations.within(key, 8 * raw.len() as u64).map(moved));
        joined.insert((CODE, start as u64), function(start, raw));
        start += 8 * raw.len();
    }
    if records.is_empty() {
        return Ok(());
    }
    let file = elf(types, &extension(&records));
    let relocate = AssertUnwindSafe(|| {
        let mut object = Object::parse(&file).map_err(|e| Error::Malformed(causes(&e)))?;
        object.functions = joined;
        // The outermost error only names the section.
        let unsupported = |error: &dyn std::error::Error| {
            Error::Unsupported(causes(error.source().unwrap_or(error)))
        };
        object.relocate_btf(host).map_err(|e| unsupported(&e))?;
        Ok(object.functions)
    });
    // The checks made so far are meant to leave it no reason to panic. This is the second line.
    let inconsistent = |_| Err(Error::malformed("it is inconsistent"));
    let relocated = panic::catch_unwind(relocate).unwrap_or_else(inconsistent)?;
    for (raw, function) in functions.values_mut().zip(relocated.values()) {
        for (raw, insn) in raw.iter_mut().zip(&function.instructions) {
            (raw.code, raw.offset, raw.imm) = (insn.code, insn.off, insn.imm);
            (raw.dst, raw.src) = (insn.dst_reg(), insn.src_reg());
        }
    }
    Ok(())
}

fn function(start: usize, raw: &[Raw]) -> Function {
    let instruction = |raw: &Raw| bpf_insn {
        code: raw.code,
        _bitfield_align_1: [],
        _bitfield_1: bpf_insn::new_bitfield_1(raw.dst, raw.src),
        off: raw.offset,
        imm: raw.imm,
    };
    Function {
        address: start as u64,
        name: String::new(),
        section_index: SectionIndex(CODE),
        section_offset: start,
        instructions: raw.iter().map(instruction).collect(),
        func_info: Default::default(),
        line_info: Default::default(),
        func_info_rec_size: 0,
        line_info_rec_size: 0,
    }
}

/// A `.BTF.ext` with no function or line information.
fn extension(records: &[[u32; 4]]) -> Vec<u8> {
    let (preamble, count) = (
        u32::from(MAGIC) | u32::from(VERSION) << 16,
        records.len() as u32,
    );
    let header = [preamble, 32, 0, 0, 0, 0, 0, 12 + 16 * count];
    // The size of a record, and the section's name: the first string is always empty.
    let table = [16, 0, count];
    let words = header.iter().chain(&table).chain(records.as_flattened());
    words.flat_map(|word| word.to_le_bytes()).collect()
}

fn elf(types: &[u8], extension: &[u8]) -> Vec<u8> {
    const HEADER: u16 = 64;
    let sections: [(u32, u32, &[u8]); 5] = [
        (0, 0, &[]),
        (0, SHT_PROGBITS, &[]),
        (1, SHT_PROGBITS, types),
        (6, SHT_PROGBITS, extension),
        (15, SHT_STRTAB, b"\0.BTF\0.BTF.ext\0.strtab\0"),
    ];
    let count = sections.len() as u16;
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    file.extend([ET_REL, EM_BPF, 1, 0].map(u16::to_le_bytes).as_flattened());
    file.extend([0, 0, HEADER.into()].map(u64::to_le_bytes).as_flattened());
    let sizes = [0, 0, HEADER, 0, 0, HEADER, count, count - 1];
    file.extend(sizes.map(u16::to_le_bytes).as_flattened());
    let mut offset = u64::from(HEADER * (1 + count));
    for (name, kind, data) in sections {
        let size = data.len() as u64;
        file.extend([name, kind].map(u32::to_le_bytes).as_flattened());
        let rest = [0, 0, offset, size, 0, 1, 0];
        file.extend(rest.map(u64::to_le_bytes).as_flattened());
        offset += size;
    }
    file.extend(sections.iter().flat_map(|&(.., data)| data));
    file
}

fn causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    let messages: Vec<_> = chain.map(ToString::to_string).collect();
    messages.join(": ")
}
