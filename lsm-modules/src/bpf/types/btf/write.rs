//! A host's types and hooks as BTF, for CO-RE relocations to be resolved against.

use std::collections::HashMap;

use aya_obj::btf::BtfKind;

use super::read::{HOOK_PREFIX, MAGIC, VERSION};
use crate::bpf::types::ctype::{Declarations, Prototype, Type};

pub fn encode<S>(declarations: &Declarations<S>) -> Vec<u8> {
    const HEADER_BYTES: u32 = 24;
    let mut encoder = Encoder {
        strings: vec![0],
        ..Encoder::default()
    };
    for ty in declarations.roots() {
        encoder.id(ty);
    }
    for hook in &declarations.hooks {
        encoder.hook(hook);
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
    /// By whether the name is a tag, as C keeps those apart.
    named: HashMap<(bool, &'static str), u32>,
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

    fn hook<S>(&mut self, hook: &Prototype<S>) {
        let result = self.id::<S>(if hook.decides { Type::INT } else { Type::Void });
        let info = (BtfKind::FuncProto as u32) << 24 | hook.parameters.len() as u32;
        let mut words = vec![0, info, result];
        for parameter in hook.parameters {
            words.extend([self.string(parameter.name), self.id(parameter.ty)]);
        }
        self.types.push(words);
        let name = self.string(&format!("{HOOK_PREFIX}{}", hook.name));
        let prototype = self.types.len() as u32;
        (self.types).push(vec![name, (BtfKind::Func as u32) << 24, prototype]);
    }

    fn id<S>(&mut self, ty: Type<S>) -> u32 {
        let name = match ty {
            Type::Void => return 0,
            Type::Int { name, .. } | Type::Typedef(name, _) | Type::Opaque(name) => name,
            Type::Record(record) => record.name,
            Type::Enum(values) => values.name,
            _ => "",
        };
        let key = (
            matches!(ty, Type::Record(_) | Type::Enum(_) | Type::Opaque(_)),
            name,
        );
        if let Some(&id) = self.named.get(&key) {
            return id;
        }
        // The id comes first, because a struct may point to itself.
        self.types.push(Vec::new());
        let id = self.types.len();
        if !name.is_empty() {
            self.named.insert(key, id as u32);
        }
        let name = self.string(name);
        let (kind, members, rest) = self.describe(ty);
        self.types[id - 1] = [&[name, (kind as u32) << 24 | members], &rest[..]].concat();
        id as u32
    }

    /// The kind, the number of members with any flag, and the words that follow those.
    fn describe<S>(&mut self, ty: Type<S>) -> (BtfKind, u32, Vec<u32>) {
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
                let index = self.id::<S>(Type::UINT);
                (
                    BtfKind::Array,
                    0,
                    vec![0, self.id(inner), index, len as u32],
                )
            }
            Type::Enum(values) => {
                let mut words = vec![size];
                for &(name, value) in values.values {
                    words.extend([self.string(name), value as u32]);
                    words.extend((size == 8).then_some((value >> 32) as u32));
                }
                let kind = if size == 8 {
                    BtfKind::Enum64
                } else {
                    BtfKind::Enum
                };
                let flag = u32::from(values.is_signed()) << 31;
                (kind, values.values.len() as u32 | flag, words)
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
