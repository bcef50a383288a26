//! A call written as JSON, turned into the parts that `Inspect` would give for it.

use bumpalo::Bump;
use lsm_core::inspect::{Field, List, Map, Part, Type};
use serde_json::Value as Json;

use super::mistake::{did_you_mean, excerpt};
use super::time;
use super::types::Ty;

type Row<'a> = Vec<Part<'a>>;

/// A field that is left out is `None` if it can be, and otherwise an error to read.
pub(crate) fn parts_from_json<'a>(
    arena: &'a Bump,
    parameters: &'static [Field],
    json: &Json,
) -> Result<&'a [Part<'a>], String> {
    let mut row = Row::new();
    push_fields(arena, &mut row, parameters, json, "")?;
    Ok(arena.alloc_slice_copy(&row))
}

fn push_fields<'a>(
    arena: &'a Bump,
    row: &mut Row<'a>,
    fields: &'static [Field],
    json: &Json,
    at: &str,
) -> Result<(), String> {
    let path = |name: &str| format!("{at}{}{name}", if at.is_empty() { "" } else { "." });
    let names = || fields.iter().map(|field| field.name);
    let is_tuple = names().next() == Some("0");
    match json {
        Json::Array(all) if is_tuple && all.len() == fields.len() => {}
        Json::Object(all) => {
            if let Some(key) = all.keys().find(|key| names().all(|name| name != *key)) {
                let advice = did_you_mean(key, names()).map(|advice| format!("; {advice}"));
                let (key, advice) = (path(&excerpt(key)), advice.unwrap_or_default());
                return Err(format!("there is no `{key}`{advice}"));
            }
        }
        _ if at.is_empty() => return Err("the call must be an object".into()),
        _ if is_tuple => return Err(format!("`{at}` must be an array of {}", fields.len())),
        _ => return Err(format!("`{at}` must be an object")),
    }
    for (position, field) in fields.iter().enumerate() {
        match (json.get(field.name).or(json.get(position)), &field.ty) {
            (Some(json), shape) => push(arena, row, shape, json, &path(field.name))?,
            (None, shape @ Type::Option(_)) => push(arena, row, shape, &Json::Null, at)?,
            (None, shape) => skip(row, shape),
        }
    }
    Ok(())
}

fn skip(row: &mut Row<'_>, shape: &Type) {
    row.resize(row.len() + shape.parts(), Part::Unset);
}

fn is_signed(shape: &Type) -> bool {
    matches!(shape, Type::Integer { signed: true, .. })
}

fn own_row<'a>(
    arena: &'a Bump,
    shape: &'static Type,
    json: &Json,
    at: &str,
) -> Result<&'a [Part<'a>], String> {
    let mut row = Row::new();
    push(arena, &mut row, shape, json, at)?;
    Ok(arena.alloc_slice_copy(&row))
}

fn push<'a>(
    arena: &'a Bump,
    row: &mut Row<'a>,
    shape: &'static Type,
    json: &Json,
    at: &str,
) -> Result<(), String> {
    let wrong = || {
        let ty = Ty::of(shape);
        let name = json.as_str().unwrap_or_default();
        let advice = ty.variants().and_then(|known| did_you_mean(name, known));
        let advice = advice.map_or(String::new(), |advice| format!("; {advice}"));
        format!("`{at}` is not a valid {ty}{advice}")
    };
    match (*shape, json) {
        (Type::Struct { fields, .. }, _) => push_fields(arena, row, fields, json, at)?,
        (Type::Option(inner), Json::Null) => {
            row.push(Part::Present(false));
            skip(row, inner);
        }
        (Type::Option(inner), _) => {
            row.push(Part::Present(true));
            push(arena, row, inner, json, at)?;
        }
        (Type::Tagged { cases, .. }, _) => {
            let (name, data) = match json {
                Json::String(name) => (name, None),
                Json::Object(all) if all.len() == 1 => {
                    let (name, data) = all.iter().next().ok_or_else(wrong)?;
                    (name, Some(data))
                }
                _ => return Err(wrong()),
            };
            let live = cases.iter().position(|case| case.name == name);
            row.push(Part::Integer(live.ok_or_else(wrong)? as u64));
            let at = format!("{at}.{name}");
            for case in cases {
                match (case.fields, data.filter(|_| case.name == name)) {
                    ([only], Some(data)) if only.name == "0" => {
                        push(arena, row, &only.ty, data, &at)?
                    }
                    (fields, Some(data)) => push_fields(arena, row, fields, data, &at)?,
                    (fields, None) => fields.iter().for_each(|field| skip(row, &field.ty)),
                }
            }
        }
        (Type::List(element) | Type::Set(element), Json::Array(all)) => {
            let rows = (all.iter().enumerate()).map(|(position, json)| {
                own_row(arena, element, json, &format!("{at}[{position}]"))
            });
            let rows: Vec<_> = rows.collect::<Result<_, _>>()?;
            row.push(Part::List(List::of_rows(
                arena.alloc_slice_copy(&rows),
                is_signed(element),
            )));
        }
        (Type::Map { key, value }, Json::Object(all)) => {
            let mut rows = Vec::new();
            for (name, json) in all {
                let at = format!("{at}[{}]", excerpt(name));
                let name = Json::String(name.clone());
                rows.push((
                    own_row(arena, key, &name, &at)?,
                    own_row(arena, value, json, &at)?,
                ));
            }
            row.push(Part::Map(Map::of_rows(
                arena.alloc_slice_copy(&rows),
                is_signed(key),
            )));
        }
        _ => row.extend(scalar(arena, shape, json).ok_or_else(wrong)?),
    }
    Ok(())
}

/// A number or a `bool` may be in quotes, as a map's key and a 128-bit integer must.
fn scalar<'a>(arena: &'a Bump, shape: &Type, json: &Json) -> Option<Row<'a>> {
    use Part::Integer;
    let spelling = json.as_str().map_or_else(|| json.to_string(), Into::into);
    let seconds_and_nanos = |nanos: i128| {
        let parts = [
            nanos.div_euclid(time::SECOND),
            nanos.rem_euclid(time::SECOND),
        ];
        parts.map(|part| Integer(part as u64)).to_vec()
    };
    let only = match (*shape, json) {
        (Type::Integer { bits, signed }, _) => {
            let unused = 128_u8.checked_sub(bits).filter(|&unused| unused < 128)?;
            let number = match signed {
                true => (spelling.parse::<i128>().ok())
                    .filter(|n| n << unused >> unused == *n)?
                    .cast_unsigned(),
                false => (spelling.parse::<u128>().ok()).filter(|n| n << unused >> unused == *n)?,
            };
            let halves = [number as u64, (number >> 64) as u64].map(Integer);
            return Some(halves[..shape.parts()].to_vec());
        }
        (Type::Duration, Json::String(text)) => {
            let nanos = time::parse_duration(text).filter(|&nanos| nanos >= 0)?;
            return time::duration(nanos).ok().map(|_| seconds_and_nanos(nanos));
        }
        (Type::Time, Json::String(text)) => {
            return time::parse_timestamp(text).map(seconds_and_nanos);
        }
        (Type::Bool, _) => Integer(spelling.parse::<bool>().ok()?.into()),
        (Type::Float, _) => Integer(spelling.parse::<f64>().ok()?.to_bits()),
        (Type::Char, Json::String(text)) => Integer(text.parse::<char>().ok()?.into()),
        (Type::Enum { variants, .. }, Json::String(name)) => {
            let variant = variants.iter().find(|variant| variant.name == name)?;
            Integer(variant.value.cast_unsigned())
        }
        (Type::Str, Json::String(_)) => Part::Str(arena.alloc_str(&spelling)),
        (Type::Bytes, Json::String(_)) => Part::Bytes(arena.alloc_slice_copy(spelling.as_bytes())),
        (Type::Bytes, Json::Array(bytes)) => {
            let bytes = bytes.iter().map(|byte| byte.as_u64()?.try_into().ok());
            Part::Bytes(arena.alloc_slice_copy(&bytes.collect::<Option<Vec<u8>>>()?))
        }
        (Type::IpAddr, Json::String(text)) => Part::IpAddr(text.parse().ok()?),
        (Type::SocketAddr, Json::String(text)) => Part::SocketAddr(text.parse().ok()?),
        _ => return None,
    };
    Some(vec![only])
}
