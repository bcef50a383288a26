//! Takes the JIT's place in a build without it.

use super::analysis::Analysis;
use super::answer::Quick;
use super::check::Checked;
use super::error::Fault;
use super::vm::machine::Machine;

pub enum Compiled {}

impl Compiled {
    pub fn new(_: &Checked, _: &Analysis) -> Result<Self, String> {
        Err("that needs the `bpf-jit` feature and a 64-bit target".into())
    }

    pub fn quick(&self) -> Quick {
        match *self {}
    }

    #[allow(unsafe_code)]
    pub unsafe fn run(&self, _: &mut Machine<'_>) -> Result<u64, Fault> {
        match *self {}
    }
}
