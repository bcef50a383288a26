//! A loaded object.

use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::map::Map;
use super::program::Program;
use crate::bpf::error::Error;
use crate::bpf::maps::MapKind;
use crate::bpf::maps::environment::Environment;
use crate::bpf::types::btf::{Btf, Definition, Part};
use crate::bpf::types::text::{Assignment, Encoder};

/// The programs, maps and global variables of one object file, checked and ready to attach.
///
/// `S` is the hooks that it was loaded for, and it attaches to no others: see
/// [`Interface`](crate::bpf::Interface).
pub struct Object<S = Standard> {
    pub(crate) programs: Vec<Program>,
    pub(crate) maps: Vec<Map>,
    pub(crate) warnings: Vec<String>,
    pub(crate) env: Arc<Environment>,
    globals: Arc<HashMap<String, Variable>>,
    /// The object's BTF.
    pub(crate) types: Arc<[u8]>,
    hooks: PhantomData<fn(S) -> S>,
}

/// Marks an [`Object`] as loaded for the standard hooks, with Linux's parameters and structs.
#[derive(Debug)]
pub enum Standard {}

impl Object<()> {
    pub(crate) fn new(
        env: Arc<Environment>,
        maps: Vec<Map>,
        globals: HashMap<String, Variable>,
        types: &[u8],
    ) -> Self {
        Self {
            programs: Vec::new(),
            maps,
            warnings: Vec::new(),
            env,
            globals: globals.into(),
            types: types.into(),
            hooks: PhantomData,
        }
    }

    pub(crate) fn for_hooks<S>(self) -> Object<S> {
        self.with(self.programs.clone())
    }
}

impl<S> Object<S> {
    fn with<T>(&self, programs: Vec<Program>) -> Object<T> {
        Object {
            programs,
            maps: self.maps.clone(),
            warnings: self.warnings.clone(),
            env: self.env.clone(),
            globals: self.globals.clone(),
            types: self.types.clone(),
            hooks: PhantomData,
        }
    }

    /// The same object with just the program of this name, to attach that alone. The two share
    /// their maps, variables and counts.
    pub fn only(&self, program: &str) -> Option<Self> {
        Some(self.with(vec![self.program(program)?.clone()]))
    }

    /// What an operator should be told, a line each: what the loader was asked to leave out or to
    /// allow, and reads that fault where the host does not know the value.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The programs, in the order of the file.
    pub fn programs(&self) -> &[Program] {
        &self.programs
    }

    /// The program with this function name.
    pub fn program(&self, name: &str) -> Option<&Program> {
        self.programs.iter().find(|program| program.name() == name)
    }

    /// The maps, in the order of the file.
    pub fn maps(&self) -> &[Map] {
        &self.maps
    }

    /// The map with this name.
    pub fn map(&self, name: &str) -> Option<&Map> {
        self.maps.iter().find(|map| map.name() == name)
    }

    /// The current bytes of a global variable.
    pub fn global(&self, name: &str) -> Option<Vec<u8>> {
        let variable = self.globals.get(name)?;
        let mut bytes = vec![0; variable.size];
        (self.env.maps[variable.map].values).read(variable.offset, &mut bytes);
        Some(bytes)
    }

    /// Sets a global variable. A running program sees it change eight bytes at a time.
    ///
    /// # Errors
    ///
    /// If there is none of that name, its size is different, or it is `const`.
    pub fn set_global(&self, name: &str, value: &[u8]) -> Result<(), Error> {
        self.changeable(name)?;
        self.preset(name, value)
    }

    fn variable(&self, name: &str) -> Result<&Variable, Error> {
        (self.globals.get(name)).ok_or_else(|| Error::NoSuchGlobal(name.into()))
    }

    fn changeable(&self, name: &str) -> Result<(), Error> {
        match self.env.maps[self.variable(name)?.map].frozen {
            true => Err(Error::Constant(name.into())),
            false => Ok(()),
        }
    }

    /// Sets any global variable. Constants may be set only before programs are examined.
    pub(crate) fn preset(&self, name: &str, value: &[u8]) -> Result<(), Error> {
        let variable = self.variable(name)?;
        Error::check_size("value", value, variable.size)?;
        (self.env.maps[variable.map].values).write(variable.offset, value.len(), value);
        Ok(())
    }

    /// Sets a map's entry or a global variable from text: `MAP[KEY]=VALUE`, `MAP[KEY][KEY]=VALUE`
    /// for a map of maps, or `GLOBAL=VALUE`.
    ///
    /// The object's own types say how each part is read:
    ///
    /// | Type | Text |
    /// |---|---|
    /// | Integer or enum | `-13`, `0x1f`, `0o644`, `true`, or the name of a value |
    /// | Array of characters | `/etc/shadow`, or `"a,b\n"` |
    /// | 4 or 16 bytes | `192.0.2.1` or `2001:db8::1`, in network order |
    /// | Struct or array | `{1, 2}` or `{.port = 80}`, with zeros for the rest |
    /// | A trie's key | `10.0.0.0/8`, or a prefix of text |
    /// | Any | `hex:0100007f` |
    ///
    /// # Errors
    ///
    /// If the text is malformed or does not fit, the name is unknown or `const`, or the map is full.
    /// Then nothing has changed.
    pub fn assign(&self, text: &str) -> Result<(), Error> {
        let assignment = Assignment::parse(text).map_err(|why| refusal(text, why))?;
        if assignment.keys.is_empty() && self.map(assignment.name).is_none() {
            self.changeable(assignment.name)?;
        }
        self.apply(&assignment).map_err(|why| refusal(text, why))
    }

    /// The same, for any global variable.
    pub(crate) fn preassign(&self, text: &str) -> Result<(), Error> {
        let assigned = Assignment::parse(text).and_then(|assignment| self.apply(&assignment));
        assigned.map_err(|why| refusal(text, why))
    }

    fn apply(&self, Assignment { name, keys, value }: &Assignment<'_>) -> Result<(), String> {
        let btf = Btf::parse(&self.types).ok_or("the object has no BTF; compile with `-g`")?;
        // The last, as when the map was made.
        let ty = btf.variables().filter(|(other, _)| other == name).last();
        let (ty, encoder) = (ty.map(|(_, ty)| ty), Encoder(&btf));
        let (Some(map), Some(ty)) = (self.map(name), ty) else {
            let variable = self.globals.get(*name).filter(|_| keys.is_empty());
            let names: Vec<_> = self.maps.iter().map(Map::name).collect();
            let unknown = || {
                format!(
                    "no such map or variable; the maps are: {}",
                    names.join(", ")
                )
            };
            let size = variable.ok_or_else(unknown)?.size as u32;
            let value = encoder.encode(Part { size, ty }, value)?;
            return self.preset(name, &value).map_err(|e| e.to_string());
        };
        let entry = |map: &Map, definition: &Definition, key| {
            let key = match map.kind() {
                MapKind::LpmTrie => encoder.prefix(definition.key, key)?,
                _ => encoder.encode(definition.key, key)?,
            };
            let value = encoder.encode(definition.value, value)?;
            map.insert(&key, &value).map_err(|e| e.to_string())
        };
        let definition = Definition::read(&btf, ty)?;
        match (&keys[..], &definition.inner) {
            ([key], None) if map.kind().is_table() => entry(map, &definition, key),
            ([outer, key], Some((inner, _))) => {
                let outer = encoder.encode(definition.key, outer)?;
                let found = map.get_map(&outer).transpose();
                let found = found.unwrap_or_else(|| map.new_inner());
                let found = found.map_err(|e| e.to_string())?;
                entry(&found, inner, key)?;
                map.insert_map(&outer, &found).map_err(|e| e.to_string())
            }
            (_, Some(_)) => Err(format!("write {name}[KEY][KEY]=VALUE")),
            _ if map.kind().is_table() => Err(format!("write {name}[KEY]=VALUE")),
            _ => Err(format!(
                "a map of type {} has no entries to set",
                map.kind()
            )),
        }
    }

    /// Takes what the programs have written with `bpf_printk`: the last 1,024 lines, with control
    /// characters escaped.
    pub fn take_trace(&self) -> Vec<String> {
        self.env.trace.take()
    }
}

impl<S> fmt::Debug for Object<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Object")
            .field("programs", &self.programs)
            .field("maps", &self.maps)
            .finish_non_exhaustive()
    }
}

/// Where a global variable is.
#[derive(Clone, Copy)]
pub struct Variable {
    pub map: usize,
    pub offset: usize,
    pub size: usize,
}

fn refusal(text: &str, why: String) -> Error {
    Error::Entry(format!("`{text}`: {why}"))
}
