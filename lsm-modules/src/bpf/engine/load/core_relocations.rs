//! The CO-RE relocations in `.BTF.ext`. aya-obj applies them; this vouches for them first, and
//! names the field behind one that it could not resolve.

use std::collections::HashMap;
use std::ops::Range;

use aya_obj::btf::BtfKind;
use aya_obj::generated::bpf_core_relo_kind as kind;

use super::elf::Elf;
use crate::bpf::engine::btf::{self, Btf, MOST_TYPE_BYTES};
use crate::bpf::engine::error::Error;
use crate::bpf::engine::limits;

const SECTION: &str = ".BTF.ext";
/// Indexes in one access, as in libbpf.
const MOST_STEPS: usize = 64;

/// What aya-obj calls in place of an instruction that it could not relocate.
pub const POISON: i32 = 0xbad_2310;

#[derive(Clone, Copy)]
struct Relocation {
    root: u32,
    /// The offset of a string such as `0:2:1`: indexes from the root to the field.
    access: u32,
    kind: u32,
}

pub struct Relocations<'a> {
    btf: &'a Btf<'a>,
    /// By section and offset.
    all: HashMap<(&'a str, u64), Relocation>,
}

impl<'a> Relocations<'a> {
    /// The object must have been through [`without_line_info`].
    pub fn parse(elf: &Elf<'a>, btf: &'a Btf<'a>) -> Result<Self, Error> {
        let damaged = || Error::malformed("section .BTF.ext is damaged");
        let parts = elf.named(SECTION)?.map_or(Some(Vec::new()), btf::parts);
        let records = match parts.as_deref() {
            Some([] | [[], []]) => Vec::new(),
            Some([[], [], table]) => records(btf, table).ok_or_else(damaged)?,
            _ => return Err(damaged()),
        };
        Error::check_limit("CO-RE relocations", records.len(), limits::CORE_RELOCATIONS)?;
        let code: HashMap<_, _> = elf.sections.iter().map(|(_, s)| (s.name, s.data)).collect();
        let mut all = HashMap::new();
        for (section, record) in records {
            let words = record.as_chunks().0.first_chunk().ok_or_else(damaged)?;
            let [offset, root, access, kind] = words.map(u32::from_le_bytes);
            if kind == kind::BPF_CORE_TYPE_MATCHES {
                let reason = "bpf_core_type_matches is not supported";
                return Err(Error::Unsupported(reason.into()));
            }
            let relocation = Relocation { root, access, kind };
            let (what, is_bitfield) = relocation.describe(btf).ok_or_else(damaged)?;
            let opcode = code.get(section).and_then(|code| code.get(offset as usize));
            let accesses_memory = matches!(opcode.ok_or_else(damaged)? & 7, 1..=3);
            if is_bitfield && accesses_memory {
                let reason = format!("{what} is a bitfield: use BPF_CORE_READ_BITFIELD");
                return Err(Error::Unsupported(reason));
            }
            if all.insert((section, offset.into()), relocation).is_some() || offset % 8 != 0 {
                return Err(damaged());
            }
        }
        Ok(Self { btf, all })
    }

    /// What the instruction at this place refers to.
    pub fn describe(&self, section: &'a str, offset: u64) -> Option<String> {
        Some(self.all.get(&(section, offset))?.describe(self.btf)?.0)
    }
}

/// A copy of the object in which `.BTF.ext` lists no function or line information. Neither is of
/// use here, and aya-obj would copy all of it for each function.
pub fn without_line_info(object: &[u8]) -> Result<Vec<u8>, Error> {
    /// The offsets and lengths of those two tables, in the section's header.
    const FIELDS: Range<usize> = 8..24;
    let section = Elf::parse(object)?.named(SECTION)?;
    let mut copy = object.to_vec();
    if let Some(fields) = section.and_then(|section| section.get(FIELDS)) {
        copy[fields.as_ptr().addr() - object.as_ptr().addr()..][..fields.len()].fill(0);
    }
    Ok(copy)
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
        let indexes = btf.string(self.access)?.split(':').map(|n| n.parse().ok());
        let indexes: Vec<u32> = indexes.collect::<Option<_>>()?;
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
