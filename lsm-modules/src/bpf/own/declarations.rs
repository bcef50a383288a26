//! A host's hooks and types, as C declares them.
//!
//! The engine's types are `'static`, so these are leaked. That happens once for a hook set.

use std::collections::{HashMap, HashSet};

use lsm_core::inspect::{Case, Field, Type, Variant};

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
    FLOAT "lsm_float" { bits: CType::UAPI_U64 }
    DURATION "lsm_duration" { secs: CType::UAPI_U64, nanos: CType::UAPI_U32 }
    TIME "lsm_time" { secs: CType::UAPI_S64, nanos: CType::UAPI_U32 }
}

/// Whether a value is a pointer wherever it is. NULL then serves for `None`.
pub fn is_pointer(ty: &Type) -> bool {
    matches!(
        ty,
        Type::Str | Type::Bytes | Type::List(_) | Type::Set(_) | Type::Map { .. }
    )
}

/// A parameter has 64 bits.
fn as_parameter(ty: CType) -> CType {
    match ty {
        CType::Record(_) => CType::Pointer(leak(ty)),
        _ => ty,
    }
}

pub fn declare(hooks: &[Signature]) -> Result<Declarations<()>, Error> {
    let mut declarer = Declarer::default();
    for ty in [U128, S128, IP_ADDR, SOCKET_ADDR, FLOAT, DURATION, TIME] {
        declarer.shared.insert(name_of(ty).into());
    }
    for parameter in hooks.iter().flat_map(|hook| hook.parameters) {
        declarer.survey(parameter.ty)?;
    }
    let prototype = |hook: &Signature| {
        let mut parameters = declarer.members(hook.name, hook.parameters)?;
        for Member { ty, .. } in &mut parameters {
            *ty = as_parameter(*ty);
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
            Type::Option(&inner) | Type::List(&inner) | Type::Set(&inner) => {
                return self.survey(inner);
            }
            Type::Map { key, value } => return self.survey(*key).and(self.survey(*value)),
            Type::Struct { name, fields } => (names::struct_tag(name)?, fields.to_vec()),
            Type::Tagged { name, cases } => {
                let fields = cases.iter().flat_map(|case| case.fields);
                (names::struct_tag(name)?, fields.copied().collect())
            }
            Type::Enum { name, .. } => (names::enum_tag(name)?, Vec::new()),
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
            Type::Char => CType::UAPI_U32,
            Type::Float => FLOAT,
            Type::Duration => DURATION,
            Type::Time => TIME,
            Type::Str => CType::STRING,
            Type::Bytes => CType::Pointer(&CType::Const(&CType::UAPI_U8)),
            Type::IpAddr => IP_ADDR,
            Type::SocketAddr => SOCKET_ADDR,
            Type::List(item) => self.collection(ty, "list", item, None, place)?,
            Type::Set(item) => self.collection(ty, "set", item, None, place)?,
            Type::Map { key, value } => self.collection(ty, "map", key, Some(value), place)?,
            Type::Option(inner) if is_pointer(inner) => self.translate(*inner, place)?,
            Type::Option(&inner) => CType::Pointer(leak(self.translate(inner, place)?)),
            // C has no empty enum, and Rust no value of one.
            Type::Enum { variants: [], .. } => CType::UAPI_U32,
            Type::Enum { name, variants } => {
                let define = |this: &mut Self, tag| this.enumeration(tag, tag, variants);
                self.tagged(ty, names::enum_tag(name)?, place, define)?
            }
            Type::Struct { name, fields } => {
                let define = |this: &mut Self, tag| Ok(record(tag, this.members(tag, fields)?));
                self.tagged(ty, names::struct_tag(name)?, place, define)?
            }
            Type::Tagged { name, cases } => {
                let define = |this: &mut Self, tag| this.cases(tag, cases);
                self.tagged(ty, names::struct_tag(name)?, place, define)?
            }
            _ => return Err(no_c_type(place)),
        })
    }

    /// A pointer to a struct that cannot be read. Its members tell the header's macros, and the
    /// loader, what the helpers give.
    fn collection(
        &mut self,
        ty: Type,
        kind: &str,
        item: &Type,
        value: Option<&'static Type>,
        place @ (holder, name): (&str, &str),
    ) -> Result<CType, Error> {
        let item_name = value.map_or(name.into(), |_| format!("{name}_key"));
        let declared = self.translate(*item, (holder, &item_name))?;
        let mut tag = format!("lsm_{kind}_of_{}", label(item, declared));
        let mut members = vec![member(ctype::ITEM, as_parameter(declared))];
        if let Some(value) = value {
            let declared = self.translate(Type::Option(value), place)?;
            tag += &format!("_to_{}", label(value, declared));
            members.push(member(ctype::VALUE, declared));
        }
        let declared = self.tagged(ty, tag, place, |_, tag| Ok(record(tag, members)))?;
        Ok(CType::Pointer(leak(declared)))
    }

    /// An enum with data: which case it is, then a pointer for each that has fields.
    fn cases(&mut self, tag: &'static str, cases: &[Case]) -> Result<CType, Error> {
        let variants = (0..)
            .zip(cases)
            .map(|(at, case)| Variant::new(case.name, at));
        let variants = &*variants.collect::<Vec<_>>().leak();
        let (name, place) = (tag, (tag, names::KIND));
        let kind = self.tagged(
            Type::Enum { name, variants },
            format!("lsm_{tag}_{}", names::KIND),
            place,
            |this, name| this.enumeration(name, tag, variants),
        )?;
        let mut members = vec![member(names::KIND, kind)];
        for &Case { name, fields, .. } in cases.iter().filter(|case| !case.fields.is_empty()) {
            let case = &*names::case(name)?.leak();
            let declared = self.tagged(
                Type::Struct { name, fields },
                format!("lsm_{tag}_{case}"),
                (tag, case),
                |this, tag| Ok(record(tag, this.members(tag, fields)?)),
            )?;
            members.push(member(case, CType::Pointer(leak(declared))));
        }
        Ok(record(tag, members))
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

    fn enumeration(
        &mut self,
        name: &'static str,
        prefix: &str,
        variants: &[Variant],
    ) -> Result<CType, Error> {
        let mut values = Vec::new();
        for variant in variants {
            let constant = names::constant(prefix, variant.name)?;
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

fn member(name: &'static str, ty: CType) -> Member {
    let source = ();
    Member { name, ty, source }
}

fn record(name: &'static str, members: Vec<Member>) -> CType {
    CType::Record(leak(Record {
        name,
        is_union: false,
        members: members.leak(),
    }))
}

/// What the name of a collection's struct calls its items.
fn label(ty: &Type, declared: CType) -> String {
    match ty {
        Type::Option(inner) => format!("optional_{}", label(inner, declared)),
        Type::Str => "str".into(),
        Type::Bytes => "bytes".into(),
        Type::Char => "char".into(),
        _ => (name_of(declared)
            .trim_start_matches("lsm_")
            .trim_matches('_'))
        .into(),
    }
}

/// The name of a type, or of the one that it points to.
fn name_of(ty: CType) -> &'static str {
    match ty {
        CType::Pointer(&inner) | CType::Const(&inner) | CType::Array(&inner, _) => name_of(inner),
        CType::Int { name, .. } | CType::Typedef(name, _) | CType::Opaque(name) => name,
        CType::Record(record) => record.name,
        CType::Enum(values) => values.name,
        CType::Void => "void",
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
