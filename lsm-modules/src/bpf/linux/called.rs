//! Which hooks a host calls, so that a program that would never run does not go unnoticed.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use lsm_core::HookId;

use super::signature::HOOKS;
use crate::Security;
use crate::bpf::engine::error::Error;
use crate::bpf::engine::program::Program;

#[derive(Clone, Debug, Default)]
pub struct Called {
    /// All of them, unless the host has said.
    pub hooks: Option<Vec<HookId<Security>>>,
    pub reporter: Option<Reporter>,
}

impl Called {
    fn runs(&self, program: &Program) -> bool {
        let hook = HOOKS.iter().find(|hook| hook.name == program.hook());
        let (Some(called), Some(hook)) = (&self.hooks, hook) else {
            return true;
        };
        (called.iter()).any(|called| hook.hosts.contains(&called.name()))
    }

    /// Reports each program that would never run; with nobody to tell, the first is an error.
    pub fn check(&self, programs: &[Program]) -> Result<(), Error> {
        for program in programs.iter().filter(|program| !self.runs(program)) {
            let Some(reporter) = &self.reporter else {
                let (name, hook) = (program.name(), program.hook());
                return Err(Error::Unsupported(format!(
                    "cannot attach program `{name}`: this host never calls `{hook}`"
                )));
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
