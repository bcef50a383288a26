//! What CO-RE cannot adjust: the position of each argument, the type of each field and the number of
//! each enum value. To CO-RE, all pointers are alike, and so are all integers. Nor can it adjust a
//! read that names no field, so each field's offset counts too.
//!
//! The header of a hook set that may change puts these in each object, as lines of text.

use std::collections::{BTreeSet, HashMap, HashSet};

use aya_obj::btf::BtfKind;

use super::btf::{Btf, Type};

pub const SECTION: &str = ".lsm.abi";

/// Types that a parameter's spelling looks through.
const MOST_DEPTH: usize = 32;

/// Lines of the form `key = value`.
pub fn lines(host: &Btf<'_>) -> impl Iterator<Item = String> {
    let hooks = (host.hooks())
        .map(|(name, prototype)| format!("hook {name} = ({})", parameters(host, prototype)));
    let values = host.types().flat_map(|ty| values(host, ty));
    let fields = host.types().flat_map(|ty| fields(host, ty));
    let offsets = host.types().flat_map(|ty| offsets(host, ty));
    hooks
        .chain(
            values
                .chain(offsets)
                .map(|(key, value)| format!("{key} = {value}")),
        )
        .chain(fields.map(|(key, ty)| format!("{key} = {ty}")))
}

/// The lines of one object.
pub struct Pins<'a> {
    all: HashMap<&'a str, &'a str>,
    /// The keys of each enum's values.
    enums: HashMap<&'a str, Vec<&'a str>>,
    /// The keys of each struct's offsets.
    structs: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Pins<'a> {
    pub fn parse(section: &'a [u8]) -> Option<Self> {
        let (mut all, mut enums) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        let mut structs = HashMap::<_, Vec<_>>::new();
        // Linking objects together joins their sections.
        let lines = str::from_utf8(section).ok()?.split(['\n', '\0']);
        for line in lines.filter(|line| !line.is_empty()) {
            let (key, value) = line.split_once(" = ")?;
            match all.insert(key, value) {
                Some(other) if other != value => return None,
                Some(_) => {}
                None => {
                    if let Some(rest) = key.strip_prefix("enum ") {
                        enums.entry(rest.split_once(' ')?.0).or_default().push(key);
                    } else if let Some(rest) = key.strip_prefix("offset ") {
                        let name = rest.split_once(' ')?.0;
                        structs.entry(name).or_default().push(key);
                    }
                }
            }
        }
        Some(Self {
            all,
            enums,
            structs,
        })
    }

    /// How the host's hook differs from the one that the object was built for.
    ///
    /// The host may have added values to an enum. It may have added parameters at the end too, if
    /// the program `keeps_to` as many words of its context as there were: the word after the
    /// parameters is the previous result.
    pub fn differences(
        &self,
        host: &Btf<'_>,
        hook: &str,
        keeps_to: impl FnOnce(usize) -> bool,
    ) -> Vec<String> {
        let Some((_, prototype)) = host.hooks().find(|&(name, _)| name == hook) else {
            return Vec::new();
        };
        let Some(built) = self.all.get(&*format!("hook {hook}")) else {
            return vec![format!(
                "it was built with a header that has no hook `{hook}`"
            )];
        };
        let (now, mut differences) = (parameters(host, prototype), Vec::new());
        let then = built.trim_matches(['(', ')']);
        let count = then.split_terminator(", ").count();
        let is_prefix = now
            .split_terminator(", ")
            .take(count)
            .eq(then.split_terminator(", "));
        if then != now && !(is_prefix && keeps_to(count)) {
            differences.push(format!(
                "it was built for other arguments: `{hook}({then})` is now `{hook}({now})`"
            ));
        }
        for ty in reachable(host, prototype) {
            for (key, now) in fields(host, ty) {
                if let Some(then) = self.all.get(&*key).filter(|&&then| then != now) {
                    differences.push(format!(
                        "it was built for other types: `{key}` was {then} and is now {now}"
                    ));
                }
            }
            let now: HashMap<_, _> = values(host, ty).collect();
            let keys = host.string(ty.name).and_then(|name| self.enums.get(name));
            for &key in keys.into_iter().flatten() {
                let then = self.all[key];
                let now = now.get(key).map_or("gone".into(), i64::to_string);
                if then != now {
                    differences.push(format!(
                        "it was built for other enum values: `{key}` was {then} and is now {now}"
                    ));
                }
            }
        }
        differences
    }

    /// The structs of a hook in which a field has moved, gone or filled padding, and those that
    /// lead to them.
    pub fn moved<'h>(&self, host: &Btf<'h>, hook: &str) -> HashSet<&'h str> {
        let name = |ty: Type<'_>| host.string(ty.name).unwrap_or_default();
        let has_moved = |&ty: &Type<'_>| {
            let now: HashMap<_, _> = offsets(host, ty).collect();
            let mut keys = self.structs.get(name(ty)).into_iter().flatten();
            keys.any(|&key| now.get(key).copied() != self.all[key].parse().ok())
                || self.may_fill_padding(host, ty)
        };
        let prototypes = host.hooks().filter(|&(name, _)| name == hook);
        let types = Vec::from_iter(prototypes.flat_map(|(_, ty)| reachable(host, ty)));
        let moved: HashSet<_> = types.iter().copied().filter(has_moved).map(name).collect();
        if moved.is_empty() {
            return moved;
        }
        let is_moved = |ty| moved.contains(name(ty));
        let leads = |&ty: &Type<'h>| is_moved(ty) || reachable(host, ty).into_iter().any(is_moved);
        types.into_iter().filter(leads).map(name).collect()
    }

    /// Whether a new field may be within the bytes that a struct had. It would be part of a key.
    fn may_fill_padding(&self, host: &Btf<'_>, ty: Type<'_>) -> bool {
        let is_new = |(key, _): &(String, i64)| !self.all.contains_key(&**key);
        let has_grown = |ty: Type<'_>| offsets(host, ty).any(|field| is_new(&field));
        let (mut end, mut align, mut first_new) = (0, 1, u64::MAX);
        for (member, field) in ty.members().zip(offsets(host, ty)) {
            let offset = u64::from(member.bit_offset / 8);
            if is_new(&field) {
                first_new = first_new.min(offset);
            } else if host.resolve(member.ty).is_some_and(has_grown) {
                return true;
            } else if let Some(size @ 1..) = host.size(member.ty) {
                // No type is aligned to more than divides its size.
                end = end.max(offset + size);
                align = align.max(1 << size.trailing_zeros().min(3));
            }
        }
        first_new < end.next_multiple_of(align)
    }
}

fn values(host: &Btf<'_>, ty: Type<'_>) -> impl Iterator<Item = (String, i64)> {
    let name = |offset| host.string(offset).unwrap_or_default();
    (ty.values())
        .map(move |(value, number)| (format!("enum {} {}", name(ty.name), name(value)), number))
}

fn fields(host: &Btf<'_>, ty: Type<'_>) -> impl Iterator<Item = (String, String)> {
    let name = |offset| host.string(offset).unwrap_or_default();
    ty.members().map(move |member| {
        let key = format!("struct {} {}", name(ty.name), name(member.name));
        (key, spell(host, member.ty).trim_end().into())
    })
}

fn offsets(host: &Btf<'_>, ty: Type<'_>) -> impl Iterator<Item = (String, i64)> {
    let name = |offset| host.string(offset).unwrap_or_default();
    ty.members().map(move |member| {
        let key = format!("offset {} {}", name(ty.name), name(member.name));
        (key, i64::from(member.bit_offset / 8))
    })
}

fn parameters(host: &Btf<'_>, prototype: Type<'_>) -> String {
    let spell = |(name, ty)| spell(host, ty) + host.string(name).unwrap_or_default();
    let parameters: Vec<_> = prototype.parameters().map(spell).collect();
    parameters.join(", ")
}

/// A type as it stands before a name, without qualifiers.
fn spell(host: &Btf<'_>, mut id: u32) -> String {
    let mut stars = String::new();
    for ty in std::iter::from_fn(|| {
        let ty = host.get(id)?;
        id = ty.size_or_type;
        Some(ty)
    })
    .take(MOST_DEPTH)
    {
        let keyword = match ty.kind {
            BtfKind::Const => continue,
            BtfKind::Array => return format!("array {stars}"),
            BtfKind::Ptr => {
                stars.push('*');
                continue;
            }
            BtfKind::Unknown => "void",
            BtfKind::Struct | BtfKind::Fwd => "struct ",
            BtfKind::Union => "union ",
            BtfKind::Enum | BtfKind::Enum64 => "enum ",
            _ => "",
        };
        return format!(
            "{keyword}{} {stars}",
            host.string(ty.name).unwrap_or_default()
        );
    }
    stars
}

/// The enums and structs that a hook's parameters, or a struct's members, lead to.
fn reachable<'a>(host: &Btf<'a>, from: Type<'a>) -> Vec<Type<'a>> {
    let mut pending: Vec<_> = from.parameters().map(|(_, ty)| ty).collect();
    pending.extend(from.members().map(|member| member.ty));
    let (mut seen, mut found) = (BTreeSet::new(), Vec::new());
    while let Some(id) = pending.pop() {
        let Some(ty) = host.get(id).filter(|_| seen.insert(id)) else {
            continue;
        };
        match ty.kind {
            BtfKind::Enum | BtfKind::Enum64 => found.push(ty),
            BtfKind::Struct => {
                found.push(ty);
                pending.extend(ty.members().map(|member| member.ty));
            }
            BtfKind::Ptr | BtfKind::Const | BtfKind::Typedef => pending.push(ty.size_or_type),
            BtfKind::Array => pending.extend(ty.array().map(|(element, _)| element)),
            _ => {}
        }
    }
    found
}
