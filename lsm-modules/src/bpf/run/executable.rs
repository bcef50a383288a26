//! A checked program, and the way into whichever engine runs it.

#![allow(unsafe_code)]

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use lsm_core::{Portability, portability};

use super::answer::{self, Quick};
use super::jit::{Compiled, Draft};
use super::vm::interpret;
use super::vm::machine::Machine;
use crate::bpf::check::analysis::{Analysis, first_argument};
use crate::bpf::check::program::Checked;
use crate::bpf::error::{Error, Fault};
use crate::bpf::schema::{Args, Arguments};

/// What runs a program. Both give the same results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Engine {
    /// Machine code from Cranelift. It needs the `bpf-jit` feature and executable memory.
    Jit,
    /// A plain interpreter.
    Interpreter,
}

pub struct Executable {
    /// Compiled from `program`.
    compiled: OnceLock<Compiled>,
    /// The same, while it waits for [`settle`](Self::settle).
    draft: Mutex<Option<Draft>>,
    program: Checked,
}

impl Executable {
    /// With no `engine`, compiles if it can and interprets otherwise.
    ///
    /// A portable host may be killed for asking for executable memory, so it gets the interpreter.
    /// Before the first module is set up that is not known, and the code waits as a draft.
    ///
    /// # Safety
    ///
    /// `analysis` must have been made with the views of the program's hook, or with none.
    pub unsafe fn new(
        program: Checked,
        analysis: &Analysis,
        engine: Option<Engine>,
    ) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        let compile = || unsafe { Draft::new(&program, analysis) };
        let portable = portability();
        let (compiled, draft) = match (engine, portable) {
            (Some(Engine::Jit), _) => {
                let compiled = compile().and_then(Draft::make_executable);
                (compiled.map_err(Error::Jit)?.into(), None)
            }
            (Some(Engine::Interpreter), _) | (None, Portability::Portable) => {
                (OnceLock::new(), None)
            }
            (None, _) => (OnceLock::new(), compile().ok()),
        };
        let executable = Self {
            compiled,
            draft: Mutex::new(draft),
            program,
        };
        // Not left until it is attached: the host may have entered a sandbox by then.
        if portable != Portability::Undecided {
            executable.settle();
        }
        Ok(executable)
    }

    /// Makes a draft executable, or drops it if the host is portable or the kernel refuses.
    pub fn settle(&self) {
        let mut draft = self.draft();
        if let Some(draft) = draft.take()
            && portability() != Portability::Portable
            && let Ok(compiled) = draft.make_executable()
        {
            self.compiled.get_or_init(|| compiled);
        }
    }

    fn draft(&self) -> MutexGuard<'_, Option<Draft>> {
        self.draft.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub fn program(&self) -> &Checked {
        &self.program
    }

    /// It lasts as long as `self`.
    #[inline]
    pub fn quick(&self) -> Quick {
        (self.compiled.get()).map_or(answer::give_up, Compiled::quick)
    }

    pub fn engine(&self) -> Engine {
        let waits = self.draft().is_some() && portability() != Portability::Portable;
        match waits || self.compiled.get().is_some() {
            true => Engine::Jit,
            false => Engine::Interpreter,
        }
    }

    /// # Safety
    ///
    /// `args` must be a block for the program's hook.
    #[inline(always)]
    pub unsafe fn run(&self, args: Args<'_>, input: &mut [u8]) -> Result<u64, Fault> {
        // SAFETY: the caller's promise.
        let arguments = unsafe { Arguments::new(self.program.hook, args) };
        match self.compiled.get() {
            // SAFETY: the machine is new, and made for the program that was compiled.
            Some(code) => unsafe { code.run(&mut Machine::new(&self.program, arguments, input)) },
            None => match self.interpret(arguments, input) {
                (r0, None) => Ok(r0),
                (_, Some(fault)) => Err(fault),
            },
        }
    }

    /// A pair comes back in registers. A `Result` would send the JIT's through memory too.
    #[inline(never)]
    fn interpret(&self, arguments: Arguments<'_>, input: &mut [u8]) -> (u64, Option<Fault>) {
        let registers = [
            first_argument(&self.program.code),
            input.len() as u64,
            0,
            0,
            0,
        ];
        let machine = &mut Machine::new(&self.program, arguments, input);
        let result = interpret::run(machine, 0, registers);
        (result.unwrap_or(0), result.err())
    }
}
