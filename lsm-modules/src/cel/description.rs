//! A host's hooks as JSON, so that another program can check rules against them.
//!
//! The types here mirror `lsm_core`'s, which has no `serde` and borrows for `'static`.

use lsm_core::inspect::{Case, Field, Type, Variant};
use serde::{Deserialize, Serialize};

use super::error::Error;
use super::hooks::{Hook, Hooks};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    hooks: Vec<Signature>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Signature {
    set: String,
    name: String,
    can_deny: bool,
    parameters: Vec<Member>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Member {
    name: String,
    #[serde(rename = "type")]
    shape: Shape,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    name: String,
    fields: Vec<Member>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Choice {
    name: String,
    value: i64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Shape {
    Signed(u8),
    Unsigned(u8),
    Bool,
    Float,
    Char,
    Str,
    Bytes,
    Duration,
    Time,
    IpAddr,
    SocketAddr,
    Option(Box<Shape>),
    List(Box<Shape>),
    Set(Box<Shape>),
    Map {
        key: Box<Shape>,
        value: Box<Shape>,
    },
    Struct(Record),
    Enum {
        name: String,
        variants: Vec<Choice>,
    },
    Tagged {
        name: String,
        cases: Vec<Record>,
    },
    /// From a later `lsm_core`. It is written, and refused when read.
    #[serde(skip_deserializing)]
    Unknown,
}

pub fn write(hooks: &Hooks) -> String {
    let signature = |hook: &Hook| Signature {
        set: hook.set.into(),
        name: hook.name.into(),
        can_deny: hook.can_deny,
        parameters: members(hook.parameters),
    };
    let hooks = hooks.0.iter().map(signature).collect();
    let json = serde_json::to_string_pretty(&Description { hooks });
    json.expect("JSON can hold every shape") + "\n"
}

fn members(fields: &[Field]) -> Vec<Member> {
    let member = |field: &Field| Member {
        name: field.name.into(),
        shape: shape(&field.ty),
    };
    fields.iter().map(member).collect()
}

fn shape(ty: &Type) -> Shape {
    let boxed = |inner| Box::new(shape(inner));
    let record = |name: &str, fields| Record {
        name: name.into(),
        fields: members(fields),
    };
    let choice = |variant: &Variant| Choice {
        name: variant.name.into(),
        value: variant.value,
    };
    match *ty {
        Type::Integer { bits, signed: true } => Shape::Signed(bits),
        Type::Integer { bits, .. } => Shape::Unsigned(bits),
        Type::Bool => Shape::Bool,
        Type::Float => Shape::Float,
        Type::Char => Shape::Char,
        Type::Str => Shape::Str,
        Type::Bytes => Shape::Bytes,
        Type::Duration => Shape::Duration,
        Type::Time => Shape::Time,
        Type::IpAddr => Shape::IpAddr,
        Type::SocketAddr => Shape::SocketAddr,
        Type::Option(inner) => Shape::Option(boxed(inner)),
        Type::List(inner) => Shape::List(boxed(inner)),
        Type::Set(inner) => Shape::Set(boxed(inner)),
        Type::Map { key, value } => Shape::Map {
            key: boxed(key),
            value: boxed(value),
        },
        Type::Struct { name, fields } => Shape::Struct(record(name, fields)),
        Type::Enum { name, variants } => Shape::Enum {
            name: name.into(),
            variants: variants.iter().map(choice).collect(),
        },
        Type::Tagged { name, cases } => Shape::Tagged {
            name: name.into(),
            cases: (cases.iter().map(|case| record(case.name, case.fields))).collect(),
        },
        _ => Shape::Unknown,
    }
}

pub fn read(json: &str) -> Result<Hooks, Error> {
    // `serde_json` bounds the nesting, and so the recursion below.
    let description = serde_json::from_str(json.trim_start_matches('\u{feff}'));
    let Description { hooks } = description.map_err(|e| Error::Description(e.to_string()))?;
    let hook = |signature: Signature| {
        Ok(Hook {
            set: signature.set.leak(),
            set_type: None,
            name: signature.name.leak(),
            can_deny: signature.can_deny,
            parameters: fields(signature.parameters)?,
        })
    };
    Ok(Hooks(
        hooks.into_iter().map(hook).collect::<Result<_, _>>()?,
    ))
}

fn fields(members: Vec<Member>) -> Result<&'static [Field], Error> {
    leak_each(members, |member| {
        Ok(Field::new(member.name.leak(), ty(member.shape)?))
    })
}

fn ty(shape: Shape) -> Result<Type, Error> {
    let leaked = |inner: Box<Shape>| Ok::<_, Error>(&*Box::leak(Box::new(ty(*inner)?)));
    Ok(match shape {
        Shape::Signed(bits @ (8 | 16 | 32 | 64 | 128)) => Type::Integer { bits, signed: true },
        Shape::Unsigned(bits @ (8 | 16 | 32 | 64 | 128)) => Type::Integer {
            bits,
            signed: false,
        },
        Shape::Signed(_) | Shape::Unsigned(_) | Shape::Unknown => {
            return Err(Error::Description("it has a type that no host has".into()));
        }
        Shape::Bool => Type::Bool,
        Shape::Float => Type::Float,
        Shape::Char => Type::Char,
        Shape::Str => Type::Str,
        Shape::Bytes => Type::Bytes,
        Shape::Duration => Type::Duration,
        Shape::Time => Type::Time,
        Shape::IpAddr => Type::IpAddr,
        Shape::SocketAddr => Type::SocketAddr,
        Shape::Option(inner) => Type::Option(leaked(inner)?),
        Shape::List(inner) => Type::List(leaked(inner)?),
        Shape::Set(inner) => Type::Set(leaked(inner)?),
        Shape::Map { key, value } => Type::Map {
            key: leaked(key)?,
            value: leaked(value)?,
        },
        Shape::Struct(record) => Type::Struct {
            name: record.name.leak(),
            fields: fields(record.fields)?,
        },
        Shape::Enum { name, variants } => Type::Enum {
            name: name.leak(),
            variants: leak_each(variants, |choice| {
                Ok(Variant::new(choice.name.leak(), choice.value.into()))
            })?,
        },
        Shape::Tagged { name, cases } => Type::Tagged {
            name: name.leak(),
            cases: leak_each(cases, |case| {
                Ok(Case::new(case.name.leak(), fields(case.fields)?))
            })?,
        },
    })
}

fn leak_each<T, U>(
    items: Vec<T>,
    convert: impl Fn(T) -> Result<U, Error>,
) -> Result<&'static [U], Error> {
    let converted: Result<Vec<_>, _> = items.into_iter().map(convert).collect();
    Ok(converted?.leak())
}
