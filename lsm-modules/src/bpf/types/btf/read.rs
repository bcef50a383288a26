//! Reading BTF: enough to vouch for it to aya-obj, to name what it lacks, and to compare hooks.

use aya_obj::btf::BtfKind;

use crate::bpf::limits;

pub const MAGIC: u16 = 0xeb9f;
pub const VERSION: u8 = 1;
/// A hook is a function of its name, after this. So it is in Linux.
pub const HOOK_PREFIX: &str = "bpf_lsm_";

/// aya-obj counts bits in a `u32`.
pub const MOST_TYPE_BYTES: u64 = limits::MAP_BYTES;
/// Types through which a size or a definition may be found.
const MOST_DEPTH: usize = 32;

pub struct Btf<'a> {
    /// Type 0, `void`, included.
    types: Vec<Type<'a>>,
    strings: &'a [u8],
}

#[derive(Clone, Copy)]
pub struct Type<'a> {
    pub name: u32,
    pub kind: BtfKind,
    /// In a record: members' offsets hold a bitfield's width too.
    flag: bool,
    pub size_or_type: u32,
    rest: &'a [[u8; 4]],
}

pub struct Member {
    pub name: u32,
    pub ty: u32,
    pub bit_offset: u32,
    /// Zero unless it is a bitfield.
    pub bits: u32,
}

/// Splits `.BTF` or `.BTF.ext` into the parts that its header lists.
pub fn parts(section: &[u8]) -> Option<Vec<&[u8]>> {
    let (words, _) = section.as_chunks();
    let [preamble, header_len] = words.first_chunk()?.map(u32::from_le_bytes);
    if preamble & 0xff_ffff != u32::from(MAGIC) | u32::from(VERSION) << 16 || header_len % 8 != 0 {
        return None;
    }
    let (fields, _) = words.get(2..header_len as usize / 4)?.as_chunks();
    let body = &section[header_len as usize..];
    let part = |field: &[[u8; 4]; 2]| {
        let [offset, len] = field.map(|word| u32::from_le_bytes(word) as usize);
        body.get(offset..)?.get(..len)
    };
    fields.iter().take(3).map(part).collect()
}

impl<'a> Btf<'a> {
    pub fn parse(section: &'a [u8]) -> Option<Self> {
        let &[types, strings, ..] = &parts(section)?[..] else {
            return None;
        };
        let (mut words, []) = types.as_chunks() else {
            return None;
        };
        let void = Type {
            name: 0,
            kind: BtfKind::Unknown,
            flag: false,
            size_or_type: 0,
            rest: &[],
        };
        let mut btf = Self {
            types: vec![void],
            strings,
        };
        while !words.is_empty() {
            let (head, tail) = words.split_first_chunk()?;
            let [name, info, size_or_type] = head.map(u32::from_le_bytes);
            let kind = BtfKind::try_from(info >> 24 & 0x1f).ok()?;
            let count = info as usize & 0xffff;
            let rest;
            (rest, words) = tail.split_at_checked(match kind {
                BtfKind::Unknown => return None,
                BtfKind::Int | BtfKind::Var | BtfKind::DeclTag => 1,
                BtfKind::Array => 3,
                BtfKind::Struct | BtfKind::Union | BtfKind::DataSec | BtfKind::Enum64 => 3 * count,
                BtfKind::Enum | BtfKind::FuncProto => 2 * count,
                _ => 0,
            })?;
            let flag = info >> 31 != 0;
            btf.types.push(Type {
                name,
                kind,
                flag,
                size_or_type,
                rest,
            });
        }
        let names_are_sound = |ty: &Type<'_>| {
            let members = ty.members().map(|member| member.name);
            let variants = (0..).map_while(|index| ty.variant(index));
            let parameters = ty.parameters().map(|(name, _)| name);
            let mut names = members.chain(variants).chain(parameters).chain([ty.name]);
            names.all(|name| btf.string(name).is_some())
        };
        (btf.string(0) == Some("") && btf.types.iter().all(names_are_sound)).then_some(btf)
    }

    /// The name and type of each variable.
    pub fn variables(&self) -> impl Iterator<Item = (&'a str, u32)> {
        let variables = self.types().filter(|ty| ty.kind == BtfKind::Var);
        variables.filter_map(|ty| Some((self.string(ty.name)?, ty.size_or_type)))
    }

    pub fn string(&self, offset: u32) -> Option<&'a str> {
        let rest = self.strings.get(offset as usize..)?;
        let len = (rest.iter().take(limits::NAME_BYTES + 1)).position(|&byte| byte == 0)?;
        str::from_utf8(&rest[..len]).ok()
    }

    /// The name by which CO-RE matches a type: its own, up to any `___`.
    pub fn matched_name(&self, ty: Type<'a>) -> Option<&'a str> {
        self.string(ty.name)?.split("___").next()
    }

    pub fn get(&self, id: u32) -> Option<Type<'a>> {
        self.types.get(id as usize).copied()
    }

    pub fn types(&self) -> impl Iterator<Item = Type<'a>> {
        self.types.iter().copied()
    }

    /// The name and prototype of each of a host's hooks.
    pub fn hooks(&self) -> impl Iterator<Item = (&'a str, Type<'a>)> {
        let functions = self.types().filter(|ty| ty.kind == BtfKind::Func);
        functions.filter_map(|function| {
            let name = self.string(function.name)?.strip_prefix(HOOK_PREFIX)?;
            Some((name, self.get(function.size_or_type)?))
        })
    }

    /// The struct or union that a type is, under any typedefs and qualifiers.
    pub fn record(&self, id: u32) -> Option<u32> {
        let (id, ty) = self.underlying(id)?;
        matches!(ty.kind, BtfKind::Struct | BtfKind::Union).then_some(id)
    }

    /// Empty if it has none.
    pub fn name(&self, id: u32) -> &'a str {
        (self.get(id).and_then(|ty| self.string(ty.name))).unwrap_or_default()
    }

    /// The names that a type goes by, from the outermost typedef inwards.
    pub fn names(&self, id: u32) -> impl Iterator<Item = &'a str> {
        let inner = |ty: &Type<'a>| self.get(ty.size_or_type).filter(|_| ty.is_alias());
        let chain = std::iter::successors(self.get(id), inner).take(MOST_DEPTH);
        chain.filter_map(|ty| self.string(ty.name))
    }

    /// Looks through typedefs and qualifiers.
    pub fn resolve(&self, id: u32) -> Option<Type<'a>> {
        Some(self.underlying(id)?.1)
    }

    fn underlying(&self, mut id: u32) -> Option<(u32, Type<'a>)> {
        for _ in 0..MOST_DEPTH {
            let ty = self.get(id)?;
            if !ty.is_alias() {
                return Some((id, ty));
            }
            id = ty.size_or_type;
        }
        None
    }

    /// `None` if the type has none, or one above [`MOST_TYPE_BYTES`].
    pub fn size(&self, mut id: u32) -> Option<u64> {
        use BtfKind::{Array, Enum, Enum64, Float, Int, Ptr, Struct, Union};
        // The product of all dimensions but the empty ones, which bounds every partial product.
        let (mut elements, mut empty) = (1_u64, false);
        for _ in 0..MOST_DEPTH {
            let ty = self.resolve(id)?;
            let size = match ty.kind {
                Ptr => 8,
                Int | Float | Enum | Enum64 | Struct | Union => ty.size_or_type,
                Array => {
                    let len;
                    (id, len) = ty.array()?;
                    empty |= len == 0;
                    elements = elements.checked_mul(len.max(1).into())?;
                    continue;
                }
                _ => return None,
            };
            let size = elements.checked_mul(size.into())?;
            return (size <= MOST_TYPE_BYTES).then_some(if empty { 0 } else { size });
        }
        None
    }
}

impl<'a> Type<'a> {
    fn is_alias(&self) -> bool {
        use BtfKind::{Const, Restrict, TypeTag, Typedef, Volatile};
        matches!(self.kind, Typedef | Volatile | Const | Restrict | TypeTag)
    }

    /// Whether an integer or an enum is signed.
    pub fn is_signed(&self) -> bool {
        match (self.kind, self.rest) {
            (BtfKind::Int, &[[.., encoding]]) => encoding & 1 != 0,
            _ => self.flag,
        }
    }

    pub fn is_bool(&self) -> bool {
        matches!((self.kind, self.rest), (BtfKind::Int, &[[.., encoding]]) if encoding & 4 != 0)
    }

    /// An array's element type and length.
    pub fn array(&self) -> Option<(u32, u32)> {
        let [element, _, len] = self.rest.first_chunk()?.map(u32::from_le_bytes);
        (self.kind == BtfKind::Array).then_some((element, len))
    }

    /// A member of a struct or union.
    pub fn member(&self, index: usize) -> Option<Member> {
        let (members, _) = self.rest.as_chunks();
        let [name, ty, offset] = members.get(index)?.map(u32::from_le_bytes);
        matches!(self.kind, BtfKind::Struct | BtfKind::Union).then_some(Member {
            name,
            ty,
            bit_offset: if self.flag {
                offset & 0xff_ffff
            } else {
                offset
            },
            bits: if self.flag { offset >> 24 } else { 0 },
        })
    }

    pub fn members(&self) -> impl Iterator<Item = Member> + use<'a> {
        let this = *self;
        (0..).map_while(move |index| this.member(index))
    }

    /// The name and type of each parameter of a prototype.
    pub fn parameters(&self) -> impl Iterator<Item = (u32, u32)> + use<'a> {
        let words = if self.kind == BtfKind::FuncProto {
            self.rest
        } else {
            &[]
        };
        (words.as_chunks().0.iter()).map(|pair: &[_; 2]| pair.map(u32::from_le_bytes).into())
    }

    /// The name and number of each value of an enum.
    pub fn values(&self) -> impl Iterator<Item = (u32, i64)> + use<'a> {
        let (words, each) = match self.kind {
            BtfKind::Enum => (self.rest, 2),
            BtfKind::Enum64 => (self.rest, 3),
            _ => (&[][..], 2),
        };
        let signed = self.flag;
        words.chunks_exact(each).map(move |words| {
            let low = u32::from_le_bytes(words[1]);
            let value = match words.get(2) {
                Some(&high) => i64::from(i32::from_le_bytes(high)) << 32 | i64::from(low),
                None if signed => (low as i32).into(),
                None => low.into(),
            };
            (u32::from_le_bytes(words[0]), value)
        })
    }

    /// The name of a value of an enum.
    pub fn variant(&self, index: usize) -> Option<u32> {
        let words_each = match self.kind {
            BtfKind::Enum => 2,
            BtfKind::Enum64 => 3,
            _ => return None,
        };
        let name = self.rest.get(index.checked_mul(words_each)?)?;
        Some(u32::from_le_bytes(*name))
    }
}
