//! The instruction set. [`decode`] turns an object's bytes into [`insn`]s and refuses any that are
//! invalid, so that nothing later looks at an opcode. [`helper`] numbers the helpers that every hook
//! has.

pub mod decode;
pub mod helper;
pub mod insn;
