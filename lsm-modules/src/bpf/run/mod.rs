//! Running a checked program. [`vm`] has the state of a run, the helpers and the interpreter, and
//! `jit` compiles to machine code that calls the same routines. [`executable`] chooses between them.

pub mod answer;
pub mod executable;
#[cfg_attr(
    not(all(feature = "bpf-jit", target_pointer_width = "64")),
    path = "no_jit.rs"
)]
mod jit;
mod vm;
