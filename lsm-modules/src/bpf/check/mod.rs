//! From one program's instructions to something that may run. [`program`] decodes them and refuses
//! what cannot be run, with the help of [`analysis`], whose facts the JIT uses too. Nothing here
//! reads an object file.

pub mod analysis;
pub mod program;
