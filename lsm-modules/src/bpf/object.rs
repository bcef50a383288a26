//! A loaded object, and its programs.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lsm_core::Stack;

use super::abi::{Arg, Signature};
use super::load::Variable;
use super::vm::{Environment, Executable};
use super::{Engine, Error, Fault, Link, Loader, Map};
use crate::{Errno, Security};

/// The programs, maps and global variables of one object file, checked and ready to attach.
pub struct Object {
    pub(super) programs: Vec<Program>,
    pub(super) maps: Vec<Map>,
    pub(super) globals: HashMap<String, Variable>,
    pub(super) env: Arc<Environment>,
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
    /// If `stack` does not run the `bpf` module, or a hook cannot be switched on. Then nothing is
    /// attached.
    pub fn attach(&self, stack: &Stack<Security>) -> Result<Link, Error> {
        Link::new(stack, &self.programs)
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

/// A program for one hook. Clones share its code, its maps and its counts.
#[derive(Clone)]
pub struct Program(Arc<Inner>);

struct Inner {
    executable: Executable,
    name: String,
    signature: &'static Signature,
    faults: [AtomicU64; Fault::ALL.len()],
}

impl Program {
    pub(super) fn new(name: &str, signature: &'static Signature, executable: Executable) -> Self {
        Self(Arc::new(Inner {
            executable,
            name: name.into(),
            signature,
            faults: Default::default(),
        }))
    }

    /// Its function's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The name of its hook, such as `file_open`.
    pub fn hook(&self) -> &'static str {
        self.0.signature.name
    }

    /// Its length in eight-byte instructions, with the functions that it calls.
    pub fn instructions(&self) -> usize {
        self.0.executable.code.insns.len()
    }

    /// What runs it.
    pub fn engine(&self) -> Engine {
        self.0.executable.engine()
    }

    /// Each cause that has stopped a run, and how often.
    pub fn faults(&self) -> impl Iterator<Item = (Fault, u64)> {
        let counts = Fault::ALL.map(|fault| (fault, self.0.faults[fault.index()].load(Relaxed)));
        counts.into_iter().filter(|&(_, count)| count != 0)
    }

    /// Attaches this program alone, as [`Object::attach`] does them all.
    ///
    /// # Errors
    ///
    /// If `stack` does not run the `bpf` module, or the hook cannot be switched on.
    pub fn attach(&self, stack: &Stack<Security>) -> Result<Link, Error> {
        Link::new(stack, std::slice::from_ref(self))
    }

    pub(super) fn signature(&self) -> &'static Signature {
        self.0.signature
    }

    #[inline(always)]
    pub(super) fn decide(&self, args: &[Arg<'_>]) -> Result<(), Errno> {
        // A program returns an `int`: the upper half of r0 means nothing.
        match self.0.executable.run(args, &mut []).map(|r0| r0 as i32) {
            Ok(0) => Ok(()),
            Ok(result) => {
                Err(Errno::new(result.wrapping_neg())
                    .unwrap_or_else(|| self.count(Fault::BadResult)))
            }
            Err(fault) => Err(self.count(fault)),
        }
    }

    #[inline(always)]
    pub(super) fn observe(&self, args: &[Arg<'_>]) {
        if let Err(fault) = self.0.executable.run(args, &mut []) {
            self.count(fault);
        }
    }

    /// Returns the error that a fault denies with.
    #[cold]
    fn count(&self, fault: Fault) -> Errno {
        self.0.faults[fault.index()].fetch_add(1, Relaxed);
        Errno::EPERM
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("name", &self.name())
            .field("hook", &self.hook())
            .finish_non_exhaustive()
    }
}

/// A program with no object file, hook or map, from [`Loader::load_bytecode`].
pub struct Bytecode(pub(super) Executable);

impl Bytecode {
    /// Runs it with r1 pointing at `memory` and r2 holding its length, and returns r0.
    ///
    /// # Errors
    ///
    /// If the run faults.
    #[inline]
    pub fn run(&self, memory: &mut [u8]) -> Result<u64, Fault> {
        self.0.run(&[], memory)
    }

    /// What runs it.
    pub fn engine(&self) -> Engine {
        self.0.engine()
    }
}

impl fmt::Debug for Bytecode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bytecode").finish_non_exhaustive()
    }
}
