//! A host's hooks and types, as C declares them.
//!
//! The engine's types are `'static`, so these are leaked. That happens once for a hook set.

use std::collections::{HashMap, HashSet};

use lsm_core::inspect::{Field, Type, Variant};

use super::names;
use crate::bpf::error::Error;
use crate::bpf::types::ctype::{self, Declarations, Enum, Prototype};

pub type CType = ctype::Type<()>;
type Member = ctype::Member<()>;
type Record = ctype::Record<()>;

/// One hook, as Rust declares it.
pub struct Signature {
    pub name: &'static str,
    pub decides: bool,
    pub parameters: &'static [Field],
}

macro_rules! records {
    ($($constant:ident $tag:literal { $($name:ident: $ty:expr),* })*) => {$(
        const $constant: CType = CType::Record(&Record {
            name: $tag,
            is_union: false,
            members: &[$(Member { name: stringify!($name), ty: $ty, source: () }),*],
        });
    )*};
}

// `block` writes the members in these orders.
records! {
    U128 "lsm_u128" { low: CType::UAPI_U64, high: CType::UAPI_U64 }
    S128 "lsm_s128" { low: CType::UAPI_U64, high: CType::UAPI_S64 }
    IP_ADDR "lsm_ip_addr" {
        version: CType::UAPI_U32,
        v4: CType::BE32,
        v6: CType::Array(&CType::UAPI_U8, 16)
    }
    SOCKET_ADDR "lsm_socket_addr" { ip: IP_ADDR, port: CType::UAPI_U16, scope_id: CType::UAPI_U32 }
}

pub fn declare(hooks: &[Signature]) -> Result<Declarations<()>, Error> {
    let mut declarer = Declarer::default();
    for tag in ["lsm_u128", "lsm_s128", "lsm_ip_addr", "lsm_socket_addr"] {
        declarer.shared.insert(tag.into());
    }
    for parameter in hooks.iter().flat_map(|hook| hook.parameters) {
        declarer.survey(parameter.ty)?;
    }
    let prototype = |hook: &Signature| {
        let mut parameters = declarer.members(hook.name, hook.parameters)?;
        for Member { ty, .. } in &mut parameters {
            // A parameter has 64 bits.
            if let CType::Record(_) = ty {
                *ty = CType::Pointer(leak(*ty));
            }
        }
        Ok(Prototype {
            name: hook.name,
            decides: hook.decides,
            parameters: parameters.leak(),
        })
    };
    Ok(Declarations {
        hooks: hooks.iter().map(prototype).collect::<Result<_, Error>>()?,
        types: Vec::new(),
    })
}

#[derive(Default)]
struct Declarer {
    /// The first type that asked for each tag.
    wanted: HashMap<String, Type>,
    /// Tags that more than one type asked for.
    shared: HashSet<String>,
    defined: HashMap<String, (Type, CType)>,
    constants: HashSet<String>,
}

impl Declarer {
    fn survey(&mut self, ty: Type) -> Result<(), Error> {
        let (tag, fields) = match ty {
            Type::Option(&inner) => return self.survey(inner),
            Type::Struct { name, fields } => (names::struct_tag(name)?, fields),
            Type::Enum { name, .. } => (names::enum_tag(name)?, &[][..]),
            _ => return Ok(()),
        };
        if *self.wanted.entry(tag.clone()).or_insert(ty) != ty {
            self.shared.insert(tag);
        }
        fields.iter().try_for_each(|field| self.survey(field.ty))
    }

    fn members(&mut self, holder: &str, fields: &[Field]) -> Result<Vec<Member>, Error> {
        let mut taken = HashSet::new();
        let member = |field: &Field| {
            let name = names::member(field.name)?;
            if !taken.insert(name.clone()) {
                return Err(clash(&format!("{holder}.{name}")));
            }
            Ok(Member {
                ty: self.translate(field.ty, (holder, &name))?,
                name: name.leak(),
                source: (),
            })
        };
        fields.iter().map(member).collect()
    }

    /// `place` is the struct or hook that holds the value, and its name there.
    fn translate(&mut self, ty: Type, place: (&str, &str)) -> Result<CType, Error> {
        Ok(match ty {
            Type::Integer { bits, signed } => match (bits, signed) {
                (8, false) => CType::UAPI_U8,
                (16, false) => CType::UAPI_U16,
                (32, false) => CType::UAPI_U32,
                (64, false) => CType::UAPI_U64,
                (128, false) => U128,
                (8, true) => CType::UAPI_S8,
                (16, true) => CType::UAPI_S16,
                (32, true) => CType::UAPI_S32,
                (64, true) => CType::UAPI_S64,
                (128, true) => S128,
                _ => return Err(no_c_type(place)),
            },
            Type::Bool => CType::BOOL,
            Type::Str | Type::Option(Type::Str) => CType::STRING,
            Type::Bytes | Type::Option(Type::Bytes) => {
                CType::Pointer(&CType::Const(&CType::UAPI_U8))
            }
            Type::IpAddr => IP_ADDR,
            Type::SocketAddr => SOCKET_ADDR,
            Type::Option(&inner) => CType::Pointer(leak(self.translate(inner, place)?)),
            // C has no empty enum, and Rust no value of one.
            Type::Enum { variants: [], .. } => CType::UAPI_U32,
            Type::Enum { name, variants } => {
                let define = |this: &mut Self, tag| this.enumeration(tag, variants);
                self.tagged(ty, names::enum_tag(name)?, place, define)?
            }
            Type::Struct { name, fields } => {
                let define = |this: &mut Self, name| {
                    Ok(CType::Record(leak(Record {
                        name,
                        is_union: false,
                        members: this.members(name, fields)?.leak(),
                    })))
                };
                self.tagged(ty, names::struct_tag(name)?, place, define)?
            }
            _ => return Err(no_c_type(place)),
        })
    }

    fn tagged(
        &mut self,
        ty: Type,
        mut tag: String,
        (holder, member): (&str, &str),
        define: impl FnOnce(&mut Self, &'static str) -> Result<CType, Error>,
    ) -> Result<CType, Error> {
        if self.shared.contains(&tag) {
            tag = names::placed(&tag, holder, member);
        }
        if !self.defined.contains_key(&tag) {
            let defined = define(self, tag.clone().leak())?;
            self.defined.entry(tag.clone()).or_insert((ty, defined));
        }
        let (owner, defined) = self.defined[&tag];
        (owner == ty).then_some(defined).ok_or_else(|| clash(&tag))
    }

    fn enumeration(&mut self, name: &'static str, variants: &[Variant]) -> Result<CType, Error> {
        let mut values = Vec::new();
        for variant in variants {
            let constant = names::constant(name, variant.name)?;
            if !self.constants.insert(constant.clone()) {
                return Err(clash(&constant));
            }
            values.push((&*constant.leak(), variant.value));
        }
        let is_narrow = variants.iter().all(|v| i32::try_from(v.value).is_ok())
            || variants.iter().all(|v| u32::try_from(v.value).is_ok());
        Ok(CType::Enum(leak(Enum {
            name,
            size: if is_narrow { 4 } else { 8 },
            values: values.leak(),
        })))
    }
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn clash(name: &str) -> Error {
    Error::Unsupported(format!(
        "two of the host's names would both be `{name}` in C: rename one"
    ))
}

fn no_c_type((holder, member): (&str, &str)) -> Error {
    Error::Unsupported(format!("`{holder}.{member}` has no type in C"))
}
