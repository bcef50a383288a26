//! Loading and attaching for the standard hooks.

use std::any::Any;
use std::path::Path;

use lsm_core::Stack;

use super::Bpf;
use super::module::schema;
use crate::Security;
use crate::bpf::error::Error;
use crate::bpf::load::report::Report;
use crate::bpf::load::{self, Host, Loader};
use crate::bpf::loaded::attach::{Attachments, Link};
use crate::bpf::loaded::object::Object;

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
        self.load(&load::read(path.as_ref())?)
    }

    /// Lists what an object file holds, and every reason why it would not load. Nothing is compiled.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or is too damaged or too large to examine.
    pub fn check(&self, path: impl AsRef<Path>) -> Result<Report, Error> {
        self.report(&Host::new(schema()), path.as_ref())
    }
}

impl Object {
    /// [`Loader::open`], with the default settings.
    ///
    /// # Errors
    ///
    /// Those of `Loader::open`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Loader::new().open(path)
    }

    /// Attaches every program to its hook, in the order of [`programs`](Self::programs), after
    /// those already there. Once it returns, every thread's next call runs them.
    ///
    /// To put another object in its place with no gap, use [`Link::replace`].
    ///
    /// # Errors
    ///
    /// If `stack` runs no `bpf` module or more than one, a hook cannot be switched on, or the host
    /// has said that it [never calls](crate::bpf::Config::calls) one. Then nothing is attached.
    pub fn attach(&self, stack: &Stack<Security>) -> Result<Link, Error> {
        Attachments::attach(modules_of(stack), None, self.programs())
    }

    /// As [`attach`](Self::attach), to the `bpf` module that `stack` runs under `name`.
    ///
    /// # Errors
    ///
    /// If it runs none of that name, and otherwise as for [`Object::attach`].
    pub fn attach_named(&self, stack: &Stack<Security>, name: &str) -> Result<Link, Error> {
        Attachments::attach(modules_of(stack), Some(name), self.programs())
    }
}

/// The `bpf` modules of `stack`, if it is for the standard hooks.
pub(crate) fn modules_of(stack: &dyn Any) -> impl Iterator<Item = (&str, &Attachments)> {
    let standard = stack.downcast_ref::<Stack<Security>>().into_iter();
    let modules = standard.flat_map(Stack::modules::<Bpf>);
    modules.map(|(name, module)| (name, &module.attachments))
}
