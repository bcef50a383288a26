//! The CO-RE relocations in `.BTF.ext`. aya-obj applies them; this vouches for them first, and
//! names the field behind one that it could not resolve.

use std::collections::{BTreeMap, HashMap};

use aya_obj::btf::BtfKind;
use aya_obj::generated::bpf_core_relo_kind as kind;

use super::elf::{Elf, Role};
use super::fields::{Layouts, NamedField};
use crate::bpf::error::Error;
use crate::bpf::isa::decode;
use crate::bpf::limits;
use crate::bpf::types::btf::{self, Btf, MOST_TYPE_BYTES};

/// Indexes in one access, as in libbpf.
const MOST_STEPS: usize = 64;

/// What aya-obj calls in place of an instruction that it could not relocate.
pub const POISON: i32 = 0xbad_2310;

/// A section of code, and an offset there.
pub type Key = (usize, u64);

#[derive(Clone, Copy)]
struct Relocation {
    root: u32,
    /// The offset of a string such as `0:2:1`: indexes from the root to the field.
    access: u32,
    kind: u32,
}

pub struct Relocations<'a> {
    btf: &'a Btf<'a>,
    supported: BTreeMap<Key, Relocation>,
    /// Those that give a field's offset, where the host has the field.
    fields: HashMap<Key, NamedField>,
    /// Each with the reason.
    unsupported: HashMap<Key, String>,
}

impl<'a> Relocations<'a> {
    pub fn parse(elf: &Elf<'a>, btf: &'a Btf<'a>, layouts: &Layouts<'_>) -> Result<Self, Error> {
        let damaged = || Error::malformed("section .BTF.ext is damaged");
        let parts = elf.named(".BTF.ext")?.map_or(Some(Vec::new()), btf::parts);
        let records = match parts.as_deref() {
            Some([] | [_, _]) => Vec::new(),
            Some([_, _, table]) => records(btf, table).ok_or_else(damaged)?,
            _ => return Err(damaged()),
        };
        Error::check_limit("CO-RE relocations", records.len(), limits::CORE_RELOCATIONS)?;
        let code: HashMap<_, _> = (elf.sections.iter())
            .filter(|(_, section)| matches!(section.role, Role::Programs | Role::Functions))
            .map(|(index, section)| (section.name, (*index, section.data)))
            .collect();
        let (mut supported, mut unsupported) = (BTreeMap::new(), HashMap::new());
        let mut fields = HashMap::new();
        for (section, record) in records {
            let words = record.as_chunks().0.first_chunk().ok_or_else(damaged)?;
            let [offset, root, access, kind] = words.map(u32::from_le_bytes);
            let &(section, code) = code.get(section).ok_or_else(damaged)?;
            let opcode = code.get(offset as usize).ok_or_else(damaged)?;
            let (key, relocation) = ((section, offset.into()), Relocation { root, access, kind });
            let (what, is_bitfield) = relocation.describe(btf).ok_or_else(damaged)?;
            let indexes = relocation
                .indexes(btf)
                .filter(|_| kind == kind::BPF_CORE_FIELD_BYTE_OFFSET);
            let field = indexes.and_then(|indexes| layouts.field(root, &indexes));
            let is_access = decode::is_access(*opcode);
            // aya-obj would give up on the whole object at any of these.
            let needs_type = matches!(
                kind,
                kind::BPF_CORE_TYPE_ID_TARGET | kind::BPF_CORE_TYPE_SIZE
            );
            if offset % 8 != 0 || supported.contains_key(&key) {
                return Err(damaged());
            } else if kind == kind::BPF_CORE_TYPE_MATCHES {
                unsupported.insert(key, "bpf_core_type_matches is not supported".into());
            } else if is_bitfield && is_access {
                let advice = "use BPF_CORE_READ_BITFIELD";
                unsupported.insert(key, format!("{what} is a bitfield: {advice}"));
            } else if needs_type && layouts.counterpart(root).is_none() {
                unsupported.insert(key, format!("unknown {what}"));
            } else if let Some((then, now)) = field
                .filter(|_| is_access)
                .and_then(|field| layouts.clash(&field))
            {
                unsupported.insert(key, format!("{what} has {now} bytes here, not {then}"));
            } else {
                fields.extend(field.map(|field| (key, field)));
                supported.insert(key, relocation);
            }
        }
        Ok(Self {
            btf,
            supported,
            fields,
            unsupported,
        })
    }

    /// Those in `len` bytes from `start`: the distance from there, then the rest of the record.
    pub fn within(&self, start: Key, len: u64) -> impl Iterator<Item = [u32; 4]> {
        let found = self.supported.range(start..(start.0, start.1 + len));
        found.map(move |(&(_, at), r)| [(at - start.1) as u32, r.root, r.access, r.kind])
    }

    /// Why the instruction at this place was not relocated.
    pub fn unsupported(&self, at: Key) -> Option<&str> {
        self.unsupported.get(&at).map(String::as_str)
    }

    /// What the instruction at this place refers to.
    pub fn describe(&self, at: Key) -> Option<String> {
        Some(self.supported.get(&at)?.describe(self.btf)?.0)
    }

    /// The field whose offset the instruction at this place holds.
    pub fn field(&self, at: Key) -> Option<NamedField> {
        self.fields.get(&at).copied()
    }

    /// The struct from whose start the instruction at this place holds a field's offset.
    pub fn record(&self, at: Key) -> Option<&'a str> {
        let relocation = self.supported.get(&at)?;
        let root = self.btf.resolve(relocation.root)?;
        let name = self.btf.matched_name(root)?;
        let is_offset = relocation.kind == kind::BPF_CORE_FIELD_BYTE_OFFSET;
        (is_offset && root.kind == BtfKind::Struct && !name.is_empty()).then_some(name)
    }
}

/// The records of a table, each with the name of its section.
fn records<'a>(btf: &Btf<'a>, part: &'a [u8]) -> Option<Vec<(&'a str, &'a [u8])>> {
    let mut records = Vec::new();
    let Some((&size, mut rest)) = part.split_first_chunk() else {
        return part.is_empty().then_some(records);
    };
    let size = Some(u32::from_le_bytes(size) as usize).filter(|&size| size >= 16)?;
    while !rest.is_empty() {
        let header = rest.as_chunks().0.first_chunk()?;
        let [name, count] = header.map(u32::from_le_bytes);
        let (name, body) = (btf.string(name)?, &rest[8..]);
        let table;
        (table, rest) = body.split_at_checked(size.checked_mul(count as usize)?)?;
        records.extend(table.chunks(size).map(|record| (name, record)));
    }
    Some(records)
}

impl Relocation {
    fn indexes(self, btf: &Btf<'_>) -> Option<Vec<u32>> {
        btf.string(self.access)?
            .split(':')
            .map(|n| n.parse().ok())
            .collect()
    }

    /// Names the field, type or enum value, and says whether it is a bitfield. `None` if the
    /// relocation makes no sense.
    fn describe(self, btf: &Btf<'_>) -> Option<(String, bool)> {
        let root = btf.get(self.root)?;
        let keyword = match root.kind {
            BtfKind::Struct => "struct ",
            BtfKind::Union => "union ",
            BtfKind::Enum | BtfKind::Enum64 => "enum ",
            _ => "",
        };
        let ty = format!("{keyword}{}", btf.string(root.name)?);
        let indexes = self.indexes(btf)?;
        Some(match self.kind {
            _ if indexes.len() > MOST_STEPS => return None,
            ..=kind::BPF_CORE_FIELD_RSHIFT_U64 => {
                let (path, is_bitfield) = self.field(btf, &indexes)?;
                (format!("field `{path}` of `{ty}`"), is_bitfield)
            }
            kind::BPF_CORE_ENUMVAL_EXISTS | kind::BPF_CORE_ENUMVAL_VALUE => {
                let name = btf.resolve(self.root)?.variant(indexes[0] as usize)?;
                (format!("value `{}` of `{ty}`", btf.string(name)?), false)
            }
            _ => (format!("type `{ty}`"), false),
        })
    }

    fn field(self, btf: &Btf<'_>, indexes: &[u32]) -> Option<(String, bool)> {
        // The first index steps over whole structs, here and in the host's types.
        let first = u16::try_from(indexes[0]).ok()?;
        let mut bit_offset = u64::from(first) * 8 * btf.size(self.root)?;
        let (mut id, mut bits, mut path) = (self.root, 0, String::new());
        for &index in &indexes[1..] {
            let ty = btf.resolve(id)?;
            if let Some((element, _)) = ty.array() {
                (id, bits) = (element, 0);
                bit_offset += u64::from(index) * 8 * btf.size(id)?;
                path += &format!("[{index}]");
            } else {
                let member = ty.member(index as usize)?;
                (id, bits) = (member.ty, member.bits);
                bit_offset += u64::from(member.bit_offset);
                let name = btf.string(member.name)?;
                // Only a struct or a union may be anonymous.
                if !name.is_empty() {
                    path += &format!(".{name}");
                } else if member.name != 0 || btf.resolve(id)?.member(0).is_none() {
                    return None;
                }
            }
            btf.size(id)?;
            if bit_offset > 4 * MOST_TYPE_BYTES || (bits != 0 && !is_integer(btf, id)) {
                return None;
            }
        }
        let shifts = kind::BPF_CORE_FIELD_LSHIFT_U64..=kind::BPF_CORE_FIELD_RSHIFT_U64;
        let is_scalar = is_integer(btf, id) || btf.resolve(id)?.kind == BtfKind::Ptr;
        if shifts.contains(&self.kind)
            && !(is_scalar && first == 0 && (bits != 0 || bit_offset % 8 == 0))
        {
            return None;
        }
        Some((path.trim_start_matches('.').into(), bits != 0))
    }
}

fn is_integer(btf: &Btf<'_>, id: u32) -> bool {
    let kind = btf.resolve(id).map(|ty| ty.kind);
    matches!(kind, Some(BtfKind::Int | BtfKind::Enum | BtfKind::Enum64))
        && matches!(btf.size(id), Some(1 | 2 | 4 | 8))
}
