//! A loaded object.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::environment::Environment;
use super::error::Error;
use super::map::Map;
use super::program::Program;

/// The programs, maps and global variables of one object file, checked and ready to attach.
pub struct Object {
    pub(super) programs: Vec<Program>,
    pub(super) maps: Vec<Map>,
    pub(super) globals: HashMap<String, Variable>,
    pub(super) env: Arc<Environment>,
}

impl Object {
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
        let variable = Variable::find(&self.globals, name, value)?;
        let map = &self.env.maps[variable.map];
        if map.frozen {
            return Err(Error::Constant(name.into()));
        }
        map.values.write(variable.offset, value.len(), value);
        Ok(())
    }

    /// Takes what the programs have written with `bpf_printk`: the last 1,024 lines, with control
    /// characters escaped.
    pub fn take_trace(&self) -> Vec<String> {
        self.env.trace.take()
    }
}

impl fmt::Debug for Object {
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

impl Variable {
    /// The variable that `value` is to be written to.
    pub fn find(all: &HashMap<String, Self>, name: &str, value: &[u8]) -> Result<Self, Error> {
        let variable = all
            .get(name)
            .ok_or_else(|| Error::NoSuchGlobal(name.into()))?;
        Error::check_size("value", value, variable.size)?;
        Ok(*variable)
    }
}
