//! Loading and attaching for the standard hooks.

use std::path::Path;

use lsm_core::Stack;

use super::{Bpf, schema};
use crate::Security;
use crate::bpf::engine::attach::{Attachments, Link};
use crate::bpf::engine::error::Error;
use crate::bpf::engine::load::Loader;
use crate::bpf::engine::object::Object;
use crate::bpf::engine::program::Program;
use crate::bpf::engine::report::Report;

impl Loader {
    /// Loads the output of `clang -O2 -g -target bpf -c`. Nothing is attached yet.
    ///
    /// # Errors
    ///
    /// If the file is malformed, is past a limit or holds no program; if it needs a hook, helper,
    /// map type or field that does not exist here; or if a setting cannot be honoured.
    pub fn load(&self, elf: &[u8]) -> Result<Object, Error> {
        self.load_for(schema(), elf)
    }

    /// Reads an object file, no further than the limit on its size, and [loads](Self::load) it.
    ///
    /// # Errors
    ///
    /// If it cannot be read or loaded. The error does not name the file.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Object, Error> {
        self.open_for(schema(), path)
    }

    /// Lists what an object file holds, and every reason why it would not load. Nothing is compiled.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or is too damaged or too large to examine.
    pub fn check(&self, path: impl AsRef<Path>) -> Result<Report, Error> {
        self.check_for(schema(), path)
    }
}

impl Object {
    /// Loads the output of `clang -O2 -g -target bpf -c`, with the default [`Loader`].
    ///
    /// # Errors
    ///
    /// See [`Loader::load`].
    pub fn load(elf: &[u8]) -> Result<Self, Error> {
        Loader::new().load(elf)
    }

    /// Loads an object file, with the default [`Loader`].
    ///
    /// # Errors
    ///
    /// See [`Loader::open`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Loader::new().open(path)
    }

    /// Attaches every program to its hook, in the order of [`programs`](Self::programs), after
    /// those already there. Once it returns, every thread's next call runs them.
    ///
    /// To replace an object with no gap in protection, attach the new one and then drop the old
    /// link.
    ///
    /// # Errors
    ///
    /// If `stack` runs no `bpf` module or more than one, a hook cannot be switched on, or the host
    /// has said that it [never calls](crate::bpf::Config::calls) one. Then nothing is attached.
    pub fn attach(&self, stack: &Stack<Security>) -> Result<Link, Error> {
        attach(stack, None, self.programs())
    }

    /// As [`attach`](Self::attach), to the `bpf` module that `stack` runs under `name`.
    ///
    /// # Errors
    ///
    /// If it runs none of that name, and otherwise as for [`Object::attach`].
    pub fn attach_named(&self, stack: &Stack<Security>, name: &str) -> Result<Link, Error> {
        attach(stack, Some(name), self.programs())
    }
}

impl Program {
    /// Attaches this program alone, as [`Object::attach`] does them all.
    ///
    /// # Errors
    ///
    /// See [`Object::attach`].
    pub fn attach(&self, stack: &Stack<Security>) -> Result<Link, Error> {
        attach(stack, None, std::slice::from_ref(self))
    }

    /// As [`attach`](Self::attach), to the `bpf` module that `stack` runs under `name`.
    ///
    /// # Errors
    ///
    /// If it runs none of that name, and otherwise as for [`Object::attach`].
    pub fn attach_named(&self, stack: &Stack<Security>, name: &str) -> Result<Link, Error> {
        attach(stack, Some(name), std::slice::from_ref(self))
    }
}

fn attach(
    stack: &Stack<Security>,
    name: Option<&str>,
    programs: &[Program],
) -> Result<Link, Error> {
    let modules = stack
        .modules::<Bpf>()
        .map(|(name, module)| (name, module.attachments()));
    Attachments::choose(modules, name)?.attach(programs)
}
