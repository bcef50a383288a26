//! Takes the JIT's place in a build without it.

use super::Fault;
use super::vm::Executable;
use super::vm::analysis::Analysis;
use super::vm::machine::Machine;

pub enum Compiled {}

impl Compiled {
    pub fn new(_: &Executable, _: &Analysis) -> Result<Self, String> {
        Err("that needs the `bpf-jit` feature and a 64-bit target".into())
    }

    pub fn run(&self, _: &mut Machine<'_>) -> Result<u64, Fault> {
        match *self {}
    }
}
