//! The instruction set, and the helpers that every hook has.

pub mod decode;
pub mod helper;
pub mod insn;
