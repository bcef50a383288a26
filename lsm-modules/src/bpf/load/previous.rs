//! The maps that an object takes over from the one that it replaces.
//!
//! A map is taken over only if both objects read its bytes alike, so their types are compared too.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use aya_obj::btf::BtfKind;

use crate::bpf::error::Printable;
use crate::bpf::loaded::map::Map;
use crate::bpf::loaded::object::Object;
use crate::bpf::maps::Cpus;
use crate::bpf::types::btf::{Btf, Definition, Part, Type};

/// The most members and enum values to compare for one map. Past it, the map counts as changed.
const MOST_STEPS: usize = 1 << 16;

/// What is needed of the object that is being replaced. Its programs are not kept alive.
#[derive(Clone)]
pub struct Previous {
    maps: Vec<Map>,
    types: Arc<[u8]>,
    /// Runs of both objects must take turns at one per-CPU array.
    pub cpus: Cpus,
}

impl Previous {
    pub fn of<S>(object: &Object<S>) -> Self {
        Self {
            maps: object.maps.clone(),
            types: object.types.clone(),
            cpus: object.env.cpus.clone(),
        }
    }

    /// The same, but sharing none of `taken` that the new programs may leave made-up values in:
    /// the old programs may run again, or be reloaded from. `None` if there is no such map.
    pub fn withholding(&self, taken: &[Map]) -> Option<Self> {
        let spoiled: HashSet<_> = (taken.iter())
            .filter(|new| new.is_kept() && new.has_made_up_values)
            .map(Map::name)
            .collect();
        (!spoiled.is_empty()).then(|| {
            let mut previous = self.clone();
            for old in &mut previous.maps {
                old.has_made_up_values |= spoiled.contains(old.name());
            }
            previous
        })
    }

    /// Gives each of `maps`, whose types are in `btf`, the contents of its namesake if it can have
    /// them. Returns a warning for each that starts empty instead.
    pub fn hand_over(&self, maps: &mut [Map], btf: &Btf<'_>) -> Vec<String> {
        let old_btf = Btf::parse(&self.types);
        let sides = old_btf.as_ref().map(|old| [old, btf].map(Side::new));
        let mut warnings = Vec::new();
        for new in maps.iter_mut().filter(|new| new.is_state()) {
            let is_namesake = |old: &&Map| old.name() == new.name() && old.is_state();
            let Some(old) = self.maps.iter().find(is_namesake) else {
                continue;
            };
            let same_types = |sides| Comparison::new(sides).maps(old.name()).is_some();
            let why = if old.shapes() != new.shapes() || !sides.as_ref().is_some_and(same_types) {
                "has changed"
            } else if old.has_made_up_values {
                // The new programs were checked without them, and have their maps elsewhere.
                "may hold made-up addresses or flags"
            } else {
                new.take_over(old);
                continue;
            };
            let name = Printable(new.name());
            warnings.push(format!("map `{name}` {why}, so it starts empty"));
        }
        warnings
    }
}

impl fmt::Debug for Previous {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.maps.fmt(f)
    }
}

/// One object's types.
struct Side<'a> {
    btf: &'a Btf<'a>,
    variables: HashMap<&'a str, u32>,
}

impl<'a> Side<'a> {
    fn new(btf: &'a Btf<'a>) -> Self {
        let variables = btf.variables().collect();
        Self { btf, variables }
    }

    fn definition(&self, map: &str) -> Option<Definition> {
        Definition::read(self.btf, *self.variables.get(map)?).ok()
    }

    /// C tells byte order only by these typedefs.
    fn is_big_endian(&self, id: u32) -> bool {
        (self.btf.names(id)).any(|name| matches!(name, "__be16" | "__be32" | "__be64"))
    }
}

/// Each method gives `None` at the first difference.
struct Comparison<'a> {
    old: &'a Side<'a>,
    new: &'a Side<'a>,
    pending: Vec<(u32, u32)>,
    steps: usize,
}

impl<'a> Comparison<'a> {
    fn new([old, new]: &'a [Side<'a>; 2]) -> Self {
        Self {
            old,
            new,
            pending: Vec::new(),
            steps: 0,
        }
    }

    fn maps(mut self, name: &str) -> Option<()> {
        self.definitions(&self.old.definition(name)?, &self.new.definition(name)?)?;
        let mut seen = HashSet::new();
        while let Some((old, new)) = self.pending.pop() {
            if seen.insert((old, new)) {
                self.types(old, new)?;
            }
        }
        Some(())
    }

    fn definitions(&mut self, old: &Definition, new: &Definition) -> Option<()> {
        self.parts(old.key, new.key)?;
        self.parts(old.value, new.value)?;
        match (&old.inner, &new.inner) {
            (Some((old, _)), Some((new, _))) => self.definitions(old, new),
            (old, new) => same(old.is_some(), new.is_some()),
        }
    }

    fn parts(&mut self, old: Part, new: Part) -> Option<()> {
        self.pending.extend(old.ty.zip(new.ty));
        same(old.ty.is_some(), new.ty.is_some())
    }

    /// The names of types do not count, and those of members and enum values do.
    fn types(&mut self, old_id: u32, new_id: u32) -> Option<()> {
        let (old, new) = (self.old.btf.resolve(old_id)?, self.new.btf.resolve(new_id)?);
        self.step()?;
        same(old.kind, new.kind)?;
        same(self.old.btf.size(old_id), self.new.btf.size(new_id))?;
        same(
            self.old.is_big_endian(old_id),
            self.new.is_big_endian(new_id),
        )?;
        match old.kind {
            BtfKind::Int => same(
                (old.is_signed(), old.is_bool()),
                (new.is_signed(), new.is_bool()),
            ),
            BtfKind::Array => {
                self.pending.push((old.array()?.0, new.array()?.0));
                Some(())
            }
            BtfKind::Struct | BtfKind::Union => self.members(old, new),
            BtfKind::Enum | BtfKind::Enum64 => self.values(old, new),
            _ => Some(()),
        }
    }

    fn members(&mut self, old: Type<'a>, new: Type<'a>) -> Option<()> {
        same(old.members().count(), new.members().count())?;
        for (old, new) in old.members().zip(new.members()) {
            self.names(old.name, new.name)?;
            same((old.bit_offset, old.bits), (new.bit_offset, new.bits))?;
            self.pending.push((old.ty, new.ty));
        }
        Some(())
    }

    fn values(&mut self, old: Type<'a>, new: Type<'a>) -> Option<()> {
        same(old.values().count(), new.values().count())?;
        for (old, new) in old.values().zip(new.values()) {
            self.names(old.0, new.0)?;
            same(old.1, new.1)?;
        }
        Some(())
    }

    fn names(&mut self, old: u32, new: u32) -> Option<()> {
        self.step()?;
        same(self.old.btf.string(old)?, self.new.btf.string(new)?)
    }

    fn step(&mut self) -> Option<()> {
        self.steps += 1;
        (self.steps <= MOST_STEPS).then_some(())
    }
}

fn same<T: PartialEq>(old: T, new: T) -> Option<()> {
    (old == new).then_some(())
}
