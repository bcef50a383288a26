//! A checked program, and the way into whichever engine runs it.

#![allow(unsafe_code)]

use super::analysis::{Analysis, first_argument};
use super::answer::{self, Quick};
use super::check::Checked;
use super::error::{Error, Fault};
use super::jit::Compiled;
use super::schema::{Args, Arguments};
use super::vm::interpret;
use super::vm::machine::Machine;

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
    compiled: Option<Compiled>,
    program: Checked,
}

impl Executable {
    /// With no `engine`, compiles if it can and interprets otherwise.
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
        let compile = || unsafe { Compiled::new(&program, analysis) };
        let compiled = match engine {
            Some(Engine::Interpreter) => None,
            Some(Engine::Jit) => Some(compile().map_err(Error::Jit)?),
            None => compile().ok(),
        };
        Ok(Self { compiled, program })
    }

    #[inline]
    pub fn program(&self) -> &Checked {
        &self.program
    }

    /// It lasts as long as `self`.
    #[inline]
    pub fn quick(&self) -> Quick {
        (self.compiled.as_ref()).map_or(answer::give_up, Compiled::quick)
    }

    pub fn engine(&self) -> Engine {
        match self.compiled {
            Some(_) => Engine::Jit,
            None => Engine::Interpreter,
        }
    }

    /// # Safety
    ///
    /// `args` must be a block for the program's hook.
    #[inline(always)]
    pub unsafe fn run(&self, args: Args<'_>, input: &mut [u8]) -> Result<u64, Fault> {
        // SAFETY: the caller's promise.
        let arguments = unsafe { Arguments::new(self.program.hook, args) };
        match &self.compiled {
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
