//! From linked bytecode to a program that may run.

use std::sync::Arc;

use super::analysis::known::Known;
use super::analysis::{self, Analysis, Fact};
use crate::bpf::address::Area;
use crate::bpf::error::Error;
use crate::bpf::isa::decode::{self, Code, Invalid, Raw};
use crate::bpf::isa::helper::{self, Iteration};
use crate::bpf::isa::insn::Insn;
use crate::bpf::limits;
use crate::bpf::maps::environment::Environment;
use crate::bpf::schema::{Hook, Views};

/// A program before it is checked.
pub struct Source<'a> {
    pub name: &'a str,
    pub raw: &'a [Raw],
    /// Calls that stand for something that the loader could not resolve, sorted by position.
    pub unresolved: &'a [(usize, String)],
}

/// A checked program, with everything that its code refers to.
pub struct Checked {
    pub code: Code,
    pub hook: &'static Hook,
    pub env: Arc<Environment>,
    pub fuel: u32,
}

/// A program that decodes. It may run if it has no [`obstacles`](Source::obstacles).
pub struct Examined {
    pub code: Code,
    pub analysis: Analysis,
}

impl Source<'_> {
    /// Bare bytecode has no `views`.
    pub fn examine(&self, views: Option<&dyn Views>, env: &Environment) -> Result<Examined, Error> {
        let (count, most) = (self.raw.len(), limits::PROGRAM_INSTRUCTIONS);
        Error::check_limit("instructions in a program", count, most)?;
        let code = decode::decode(self.raw, views.is_some());
        let mut code = code.map_err(|Invalid(pc, reason)| self.refuse(pc, reason))?;
        for insn in &mut code.insns {
            if let Insn::Missing(number) = *insn
                && views.is_some_and(|views| views.helper(number as u32).is_some())
            {
                *insn = Insn::HostHelper(number as u32);
            }
        }
        let analysis = analysis::analyse(&code, views, env);
        for (insn, fact) in code.insns.iter_mut().zip(&analysis.facts) {
            match (&mut *insn, *fact) {
                (Insn::Load { nullable, .. }, Fact::At(Known::Near(Area::View))) => {
                    *nullable = true
                }
                (&mut Insn::Missing(number), Fact::Calls(function)) => {
                    if let Some(iteration) = Iteration::new(number) {
                        *insn = Insn::Iterate {
                            iteration,
                            function,
                        };
                    }
                }
                _ => {}
            }
        }
        Ok(Examined { code, analysis })
    }

    /// Each place where the program can reach something that does not exist, and what that is.
    pub fn obstacles(&self, examined: &Examined) -> impl Iterator<Item = (usize, String)> {
        let insns = examined.code.insns.iter().zip(&examined.analysis.facts);
        insns.enumerate().filter_map(|(pc, pair)| match pair {
            (_, Fact::Unreachable) => None,
            (&Insn::Missing(number), _) => {
                Some((pc, self.describe_missing(pc, number, examined.code.in_hook)))
            }
            _ => None,
        })
    }

    pub fn refuse(&self, instruction: usize, reason: String) -> Error {
        Error::Program {
            program: self.name.into(),
            instruction,
            reason,
        }
    }

    fn describe_missing(&self, pc: usize, number: i32, in_hook: bool) -> String {
        if let Ok(found) = self.unresolved.binary_search_by_key(&pc, |&(at, _)| at) {
            return self.unresolved[found].1.clone();
        }
        match helper::name(number).filter(|_| in_hook) {
            Some(name) if Iteration::new(number).is_some() => {
                format!("`bpf_{name}` must be given a function by name")
            }
            Some(name) => format!("helper `bpf_{name}` ({number}) is not supported"),
            None => format!("unknown helper {number}"),
        }
    }
}
