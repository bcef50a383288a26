//! The CO-RE relocations in `.BTF.ext`. aya-obj applies them; this vouches for them first, and
//! names the field behind one that it could not resolve.

use std::collections::HashMap;

use aya_obj::btf::BtfKind;
use aya_obj::generated::bpf_core_relo_kind as kind;

use super::btf::{self, Btf, MOST_TYPE_BYTES};
use crate::bpf::{Error, limits};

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
    pub fn parse(btf: &'a Btf<'a>, section: Option<&'a [u8]>) -> Result<Self, Error> {
        let damaged = || Error::malformed("section .BTF.ext is damaged");
        let mut all = HashMap::new();
        let parts = section.map_or(Some(Vec::new()), btf::parts);
        // Function and line information come first. They are of no use here, but get read.
        let mut tables = (parts.ok_or_else(damaged)?.into_iter().zip([8, 16, 16]))
            .map(|(part, least)| records(btf, part, least).ok_or_else(damaged));
        for table in tables.by_ref().take(2) {
            let most = limits::OBJECT_INSTRUCTIONS;
            Error::check_limit("records of debug information", table?.len(), most)?;
        }
        let relocations = tables.next().transpose()?.unwrap_or_default();
        let most = limits::CORE_RELOCATIONS;
        Error::check_limit("CO-RE relocations", relocations.len(), most)?;
        for (section, record) in relocations {
            let words = record.as_chunks().0.first_chunk().ok_or_else(damaged)?;
            let [offset, root, access, kind] = words.map(u32::from_le_bytes);
            if kind == kind::BPF_CORE_TYPE_MATCHES {
                let reason = "bpf_core_type_matches is not supported";
                return Err(Error::Unsupported(reason.into()));
            }
            let relocation = Relocation { root, access, kind };
            let repeated = all.insert((section, offset.into()), relocation).is_some();
            if repeated || offset % 8 != 0 || relocation.describe(btf).is_none() {
                return Err(damaged());
            }
        }
        Ok(Self { btf, all })
    }

    /// What the instruction at this place refers to.
    pub fn describe(&self, section: &'a str, offset: u64) -> Option<String> {
        self.all.get(&(section, offset))?.describe(self.btf)
    }
}

/// The records of one table, each with the name of its section.
fn records<'a>(btf: &Btf<'a>, part: &'a [u8], least: usize) -> Option<Vec<(&'a str, &'a [u8])>> {
    let mut records = Vec::new();
    let Some((&size, mut rest)) = part.split_first_chunk() else {
        return part.is_empty().then_some(records);
    };
    let size = Some(u32::from_le_bytes(size) as usize).filter(|&size| size >= least)?;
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
    /// Names the field, type or enum value. `None` if the relocation makes no sense.
    fn describe(self, btf: &Btf<'_>) -> Option<String> {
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
            ..=kind::BPF_CORE_FIELD_RSHIFT_U64 => {
                format!("field `{}` of `{ty}`", self.field(btf, &indexes)?)
            }
            kind::BPF_CORE_ENUMVAL_EXISTS | kind::BPF_CORE_ENUMVAL_VALUE => {
                let name = (btf.resolve(self.root)?.variants()).nth(indexes[0] as usize)?;
                format!("value `{}` of `{ty}`", btf.string(name)?)
            }
            _ => format!("type `{ty}`"),
        })
    }

    fn field(self, btf: &Btf<'_>, indexes: &[u32]) -> Option<String> {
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
                let member = ty.members().nth(index as usize)?;
                (id, bits) = (member.ty, member.bits);
                bit_offset += u64::from(member.bit_offset);
                let name = btf.string(member.name)?;
                // An anonymous member adds nothing to the path, and cannot end it.
                if member.name != 0 {
                    path += &format!(".{}", Some(name).filter(|name| !name.is_empty())?);
                }
                if bits != 0 && member.name == 0 {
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
        if shifts.contains(&self.kind) && !(is_scalar && (bits != 0 || bit_offset % 8 == 0)) {
            return None;
        }
        Some(path.trim_start_matches('.').into())
    }
}

fn is_integer(btf: &Btf<'_>, id: u32) -> bool {
    let kind = btf.resolve(id).map(|ty| ty.kind);
    matches!(kind, Some(BtfKind::Int | BtfKind::Enum | BtfKind::Enum64))
        && matches!(btf.size(id), Some(1 | 2 | 4 | 8))
}
