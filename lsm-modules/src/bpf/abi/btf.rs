//! The description as BTF, for CO-RE relocations to be resolved against.

use std::collections::HashMap;

use aya_obj::btf::BtfKind;

use super::ctype::Type;
use super::root_types;

pub const MAGIC: u16 = 0xeb9f;
pub const VERSION: u8 = 1;

pub fn encode() -> Vec<u8> {
    const HEADER_BYTES: u32 = 24;
    let mut encoder = Encoder {
        strings: vec![0],
        ..Encoder::default()
    };
    for ty in root_types() {
        encoder.id(ty);
    }
    let types = encoder.types.concat();
    let (type_bytes, string_bytes) = (4 * types.len() as u32, encoder.strings.len() as u32);
    let preamble = u32::from(MAGIC) | u32::from(VERSION) << 16;
    let header = [
        preamble,
        HEADER_BYTES,
        0,
        type_bytes,
        type_bytes,
        string_bytes,
    ];
    let words = header.into_iter().chain(types);
    (words.flat_map(u32::to_le_bytes).chain(encoder.strings)).collect()
}

#[derive(Default)]
struct Encoder {
    /// The words of each type. Type 1 comes first.
    types: Vec<Vec<u32>>,
    strings: Vec<u8>,
    named: HashMap<&'static str, u32>,
}

impl Encoder {
    fn string(&mut self, text: &str) -> u32 {
        if text.is_empty() {
            return 0;
        }
        let offset = self.strings.len();
        self.strings.extend(text.bytes().chain([0]));
        offset as u32
    }

    fn id(&mut self, ty: Type) -> u32 {
        let name = match ty {
            Type::Void => return 0,
            Type::Int { name, .. } | Type::Typedef(name, _) | Type::Opaque(name) => name,
            Type::Record(record) => record.name,
            _ => "",
        };
        if let Some(&id) = self.named.get(name) {
            return id;
        }
        // The id comes first, because a struct may point to itself.
        self.types.push(Vec::new());
        let id = self.types.len();
        if !name.is_empty() {
            self.named.insert(name, id as u32);
        }
        let name = self.string(name);
        let (kind, members, rest) = self.describe(ty);
        self.types[id - 1] = [&[name, (kind as u32) << 24 | members], &rest[..]].concat();
        id as u32
    }

    /// The kind, the number of members, and the words that follow those.
    fn describe(&mut self, ty: Type) -> (BtfKind, u32, Vec<u32>) {
        let size = ty.size() as u32;
        match ty {
            Type::Void | Type::Opaque(_) => (BtfKind::Fwd, 0, vec![0]),
            Type::Int { signed, .. } => {
                let encoding = (u32::from(signed) << 24) | (8 * size);
                (BtfKind::Int, 0, vec![size, encoding])
            }
            Type::Typedef(_, &inner) => (BtfKind::Typedef, 0, vec![self.id(inner)]),
            Type::Const(&inner) => (BtfKind::Const, 0, vec![self.id(inner)]),
            Type::Pointer(&inner) => (BtfKind::Ptr, 0, vec![self.id(inner)]),
            Type::Array(&inner, len) => {
                let index = self.id(super::structs::UINT);
                (
                    BtfKind::Array,
                    0,
                    vec![0, self.id(inner), index, len as u32],
                )
            }
            Type::Record(record) => {
                let mut words = vec![size];
                for (offset, member) in record.layout() {
                    let name = self.string(member.name);
                    words.extend([name, self.id(member.ty), 8 * offset as u32]);
                }
                let kind = match record.is_union {
                    true => BtfKind::Union,
                    false => BtfKind::Struct,
                };
                (kind, record.members.len() as u32, words)
            }
        }
    }
}
