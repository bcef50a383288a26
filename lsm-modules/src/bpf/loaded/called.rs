//! Which hooks a host calls, so that a program that would never run does not go unnoticed.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use super::program::Program;
use crate::bpf::error::Error;

/// What the host has said.
#[derive(Clone, Debug, Default)]
pub struct Calls {
    /// The names of the hooks that it calls. It is taken to call them all, unless it has said.
    pub hooks: Option<Vec<&'static str>>,
    pub reporter: Option<Reporter>,
}

/// The same, for one module.
pub struct Called {
    /// For each of the module's switches, whether its hook is called.
    switches: Vec<bool>,
    reporter: Option<Reporter>,
}

impl Called {
    /// `switched` names the hook of each switch.
    pub fn new(Calls { hooks, reporter }: Calls, switched: &[&'static str]) -> Self {
        let is_called = |name| hooks.as_ref().is_none_or(|hooks| hooks.contains(name));
        let switches = switched.iter().map(is_called).collect();
        Self { switches, reporter }
    }

    fn runs(&self, program: &Program) -> bool {
        let (schema, hook) = program.place();
        (schema.hooks()[hook].switches()).any(|switch| self.switches[switch])
    }

    /// Reports each program that would never run; with nobody to tell, the first is an error.
    pub fn check(&self, programs: &[Program]) -> Result<(), Error> {
        for program in programs.iter().filter(|program| !self.runs(program)) {
            let Some(reporter) = &self.reporter else {
                let (program, hook) = (program.name().into(), program.hook());
                return Err(Error::Uncalled { program, hook });
            };
            reporter.0(program);
        }
        Ok(())
    }
}

#[derive(Clone)]
pub struct Reporter(pub Arc<dyn Fn(&Program) + Send + Sync>);

// Nothing of ours is half changed while it runs.
impl RefUnwindSafe for Reporter {}
impl UnwindSafe for Reporter {}

impl fmt::Debug for Reporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reporter").finish_non_exhaustive()
    }
}
