//! A loaded program, and what its result means.

#![allow(unsafe_code)]

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::Errno;
use crate::bpf::check::program::{Checked, Source};
use crate::bpf::error::{Error, Fault, Printable};
use crate::bpf::limits;
use crate::bpf::run::answer::{Answer, Quick};
use crate::bpf::run::executable::{Engine, Executable};
use crate::bpf::schema::{Args, Hook, Schema};

/// A program for one hook. Clones share its code, its maps and its counts.
#[derive(Clone)]
pub struct Program(Arc<Inner>);

struct Inner {
    executable: Executable,
    name: String,
    /// `executable` is for the hook at this place in `schema`.
    hook: usize,
    schema: &'static Schema,
    denials: AtomicU64,
    faults: [AtomicU64; Fault::ALL.len()],
    observer: Option<Observer>,
}

impl Program {
    pub(crate) fn new(
        name: &str,
        schema: &'static Schema,
        executable: Executable,
        observer: Option<Observer>,
    ) -> Self {
        let is_ours = |hook: &Hook| std::ptr::eq(hook, executable.program().hook);
        let hook = schema.hooks().iter().position(is_ours);
        Self(Arc::new(Inner {
            hook: hook.expect("the program is for a hook of the schema"),
            executable,
            name: name.into(),
            schema,
            denials: AtomicU64::new(0),
            faults: Default::default(),
            observer,
        }))
    }

    /// Its function's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The name of its hook, such as `file_open`.
    pub fn hook(&self) -> &'static str {
        self.0.executable.program().hook.name
    }

    /// Its length in eight-byte instructions, with the functions that it calls.
    pub fn instructions(&self) -> usize {
        self.0.executable.program().code.insns.len()
    }

    /// What runs it. One that was loaded before boot gets its executable memory when it is
    /// attached, and may turn to the interpreter then.
    pub fn engine(&self) -> Engine {
        self.0.executable.engine()
    }

    /// How many calls it has denied since it was loaded, by choice or by a fault, enforced or not.
    /// Calls that it allows are not counted, so that they cost nothing more.
    pub fn denials(&self) -> u64 {
        self.0.denials.load(Relaxed)
    }

    /// Each cause that has stopped a run, and how often.
    pub fn faults(&self) -> impl Iterator<Item = (Fault, u64)> {
        let counts = Fault::ALL.map(|fault| (fault, self.0.faults[fault.index()].load(Relaxed)));
        counts.into_iter().filter(|&(_, count)| count != 0)
    }

    /// What it was loaded for, and its hook's place there.
    pub(super) fn place(&self) -> (&'static Schema, usize) {
        (self.0.schema, self.0.hook)
    }

    /// Fixes its engine, before it first runs.
    pub(super) fn settle(&self) {
        self.0.executable.settle();
    }

    /// It lasts as long as `self`.
    #[inline]
    pub(super) fn quick(&self) -> Quick {
        self.0.executable.quick()
    }

    /// Gives the error that it denies with, once its quick form has given `answer`.
    ///
    /// # Safety
    ///
    /// `args` must be a block for its hook.
    #[inline(always)]
    pub(super) unsafe fn finish(&self, answer: Answer, args: Args<'_>) -> Result<(), Errno> {
        let outcome = match answer.result() {
            Some(result) => Ok(result),
            // SAFETY: the caller's promise.
            // A program returns an `int`: the upper half of r0 means nothing.
            None => unsafe { self.0.executable.run(args, &mut []) }.map(|r0| r0 as i32),
        };
        match outcome {
            Ok(0) => Ok(()),
            outcome => self.judge(outcome),
        }
    }

    /// The verdict, for any outcome but a result of 0.
    #[cold]
    fn judge(&self, outcome: Result<i32, Fault>) -> Result<(), Errno> {
        let hook = self.0.executable.program().hook;
        let (errno, fault) = match outcome.map(|result| Errno::new(result.wrapping_neg())) {
            Ok(_) if !hook.decides => return Ok(()),
            Ok(None) => (Errno::EPERM, Some(Fault::BadResult)),
            Ok(errno) if errno == hook.neutral => return Ok(()),
            Ok(Some(errno)) => (errno, None),
            Err(fault) => (Errno::EPERM, Some(fault)),
        };
        if let Some(fault) = fault {
            self.0.faults[fault.index()].fetch_add(1, Relaxed);
        }
        self.0.denials.fetch_add(hook.decides.into(), Relaxed);
        let errno = hook.decides.then_some(errno);
        if let Some(observer) = &self.0.observer {
            let program = self;
            observer.0(&Denial {
                program,
                errno,
                fault,
            });
        }
        errno.map_or(Ok(()), Err)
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

/// A program with no object file, hook or map, from [`Loader::load_bytecode`](crate::bpf::Loader::load_bytecode).
pub struct Bytecode(Executable);

impl Bytecode {
    pub(crate) fn new(
        source: &Source<'_>,
        engine: Option<Engine>,
        fuel: u32,
    ) -> Result<Self, Error> {
        Error::check_limit("units of fuel", fuel, limits::MOST_FUEL)?;
        let env = Arc::default();
        let examined = source.examine(None, Arc::as_ref(&env))?;
        if let Some((pc, reason)) = source.obstacles(&examined).next() {
            return Err(source.refuse(pc, reason));
        }
        let program = Checked {
            code: examined.code,
            hook: Hook::none(),
            env,
            fuel,
        };
        // SAFETY: it was examined with no views.
        let executable = unsafe { Executable::new(program, &examined.analysis, engine) }?;
        // It is never attached, and may never meet a stack.
        executable.settle();
        Ok(Self(executable))
    }

    /// Runs it with r1 pointing at `memory` and r2 holding its length, and returns r0.
    ///
    /// # Errors
    ///
    /// If the run faults.
    #[inline]
    pub fn run(&self, memory: &mut [u8]) -> Result<u64, Fault> {
        // SAFETY: `Hook::none` has no views, so any block is one for it.
        unsafe { self.0.run(Args::new(&()), memory) }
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

/// A run that denied or faulted, for [`Loader::on_denial`](crate::bpf::Loader::on_denial).
///
/// It displays as one line, with the program's name escaped.
#[derive(Clone, Copy, Debug)]
pub struct Denial<'a> {
    program: &'a Program,
    errno: Option<Errno>,
    fault: Option<Fault>,
}

impl<'a> Denial<'a> {
    /// The program's name.
    pub fn program(&self) -> &'a str {
        self.program.name()
    }

    /// The name of the program's hook.
    pub fn hook(&self) -> &'static str {
        self.program.hook()
    }

    /// What the hook fails with. It is `None` after a fault on a hook that only observes.
    pub fn errno(&self) -> Option<Errno> {
        self.errno
    }

    /// What stopped the run, unless the program chose to deny.
    pub fn fault(&self) -> Option<Fault> {
        self.fault
    }
}

impl fmt::Display for Denial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "program `{}` on {} ",
            Printable(self.program()),
            self.hook()
        )?;
        match (self.fault, self.errno) {
            (Some(fault), _) => write!(f, "faulted: {fault}"),
            (None, errno) => write!(f, "returned {:?}", errno.unwrap_or(Errno::EPERM)),
        }
    }
}

#[derive(Clone)]
pub struct Observer(pub Arc<dyn Fn(&Denial<'_>) + Send + Sync>);

// Nothing of ours is half changed while it runs.
impl RefUnwindSafe for Observer {}
impl UnwindSafe for Observer {}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observer").finish_non_exhaustive()
    }
}
