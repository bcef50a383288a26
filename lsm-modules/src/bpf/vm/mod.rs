//! Validating and running one program.

pub mod analysis;
pub mod decode;
pub mod helpers;
pub mod insn;
mod interpret;
pub mod known;
pub mod machine;
mod printk;
pub mod slices;
pub mod stack;

use std::sync::Arc;

use self::analysis::Fact;
use self::decode::{Code, Invalid, Raw};
use self::insn::Insn;
use self::known::Known;
use self::machine::Machine;
use super::abi::{self, Arg, Signature};
use super::address::Area;
use super::jit::Compiled;
use super::maps::{Cpus, Storage};
use super::{Engine, Error, Fault, limits};

/// What the programs of one object share.
#[derive(Default)]
pub struct Environment {
    pub maps: Vec<Storage>,
    pub cpus: Cpus,
    pub trace: printk::Trace,
}

impl Environment {
    /// The map that a helper's argument names, with its index.
    #[inline]
    pub fn map(&self, handle: u64) -> Option<(u8, &Storage)> {
        let index = u8::try_from(handle.wrapping_sub(Area::Handle.base())).ok()?;
        Some((index, self.maps.get(usize::from(index))?))
    }
}

/// A program before it is checked.
pub struct Source<'a> {
    pub name: &'a str,
    pub raw: &'a [Raw],
    /// `None` for bare bytecode.
    pub signature: Option<&'static Signature>,
    /// Calls that stand for something that the loader could not resolve, by position.
    pub unresolved: &'a [(usize, String)],
}

/// A checked program, with everything that its code refers to.
pub struct Executable {
    compiled: Option<Compiled>,
    pub code: Code,
    pub signature: Option<&'static Signature>,
    pub env: Arc<Environment>,
    pub fuel: u32,
}

impl Executable {
    /// With no `engine`, compiles if it can and interprets otherwise.
    pub fn new(
        source: &Source<'_>,
        env: Arc<Environment>,
        engine: Option<Engine>,
        fuel: u32,
    ) -> Result<Self, Error> {
        let (count, most) = (source.raw.len(), limits::PROGRAM_INSTRUCTIONS);
        Error::check_limit("instructions in a program", count, most)?;
        Error::check_limit("units of fuel", fuel, limits::MOST_FUEL)?;
        let refuse = |Invalid(instruction, reason)| Error::Program {
            program: source.name.into(),
            instruction,
            reason,
        };
        let mut code = decode::decode(source.raw, source.signature.is_some()).map_err(refuse)?;
        let analysis = analysis::analyse(&code, source.signature, &env);
        for (pc, (insn, fact)) in code.insns.iter_mut().zip(&analysis.facts).enumerate() {
            match (insn, fact) {
                (_, Fact::Unreachable) => {}
                (Insn::Missing(number), _) => {
                    return Err(refuse(Invalid(pc, source.describe_missing(pc, *number))));
                }
                (Insn::Load { nullable, .. }, Fact::At(Known::Near(Area::View))) => {
                    *nullable = true;
                }
                _ => {}
            }
        }
        let mut program = Self {
            compiled: None,
            code,
            signature: source.signature,
            env,
            fuel,
        };
        program.compiled = match engine {
            Some(Engine::Interpreter) => None,
            Some(Engine::Jit) => Some(Compiled::new(&program, &analysis).map_err(Error::Jit)?),
            None => Compiled::new(&program, &analysis).ok(),
        };
        Ok(program)
    }

    pub fn engine(&self) -> Engine {
        match self.compiled {
            Some(_) => Engine::Jit,
            None => Engine::Interpreter,
        }
    }

    /// A hook's program gets the current task and the hook's arguments. Bare bytecode gets `input`.
    #[inline(always)]
    pub fn run(&self, args: &[Arg<'_>], input: &mut [u8]) -> Result<u64, Fault> {
        match &self.compiled {
            Some(compiled) => compiled.run(&mut Machine::new(self, args, input)),
            None => match self.interpret(args, input) {
                (r0, None) => Ok(r0),
                (_, Some(fault)) => Err(fault),
            },
        }
    }

    /// A pair comes back in registers. A `Result` would send the JIT's through memory too.
    #[inline(never)]
    fn interpret(&self, args: &[Arg<'_>], input: &mut [u8]) -> (u64, Option<Fault>) {
        let arguments = [first_argument(self.signature), input.len() as u64, 0, 0, 0];
        let result = interpret::run(&mut Machine::new(self, args, input), 0, arguments);
        (result.unwrap_or(0), result.err())
    }
}

/// A program starts with this in r1, and the length of its input in r2.
pub fn first_argument(signature: Option<&Signature>) -> u64 {
    signature.map_or(Area::Input.base(), |_| abi::CONTEXT)
}

impl Source<'_> {
    fn describe_missing(&self, pc: usize, number: i32) -> String {
        if let Some((_, reason)) = self.unresolved.iter().find(|(at, _)| *at == pc) {
            return reason.clone();
        }
        match helpers::name(number).filter(|_| self.signature.is_some()) {
            Some(name) => format!("helper `bpf_{name}` ({number}) is not supported"),
            None => format!("unknown helper {number}"),
        }
    }
}
