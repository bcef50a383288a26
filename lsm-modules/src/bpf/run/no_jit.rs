//! Takes the JIT's place in a build without it.

#![allow(unsafe_code)]

use super::answer::Quick;
use super::vm::machine::Machine;
use crate::bpf::check::analysis::Analysis;
use crate::bpf::check::program::Checked;
use crate::bpf::error::Fault;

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
