//! Takes the JIT's place in a build without it.

#![allow(unsafe_code)]

use super::analysis::Analysis;
use super::answer::Quick;
use super::check::Checked;
use super::error::Fault;
use super::vm::machine::Machine;

pub enum Draft {}
pub enum Compiled {}

impl Draft {
    pub unsafe fn new(_: &Checked, _: &Analysis) -> Result<Self, String> {
        Err("that needs the `bpf-jit` feature and a 64-bit target".into())
    }

    pub fn make_executable(self) -> Result<Compiled, String> {
        match self {}
    }
}

impl Compiled {
    pub fn quick(&self) -> Quick {
        match *self {}
    }

    pub unsafe fn run(&self, _: &mut Machine<'_>) -> Result<u64, Fault> {
        match *self {}
    }
}
