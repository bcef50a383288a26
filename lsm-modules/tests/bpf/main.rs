//! The BPF module, on each engine.

#![cfg(feature = "bpf")]

mod arguments;
mod asm;
mod attach;
mod bytecode;
#[cfg(feature = "bpf-jit")]
mod compiled;
#[cfg(feature = "bpf-jit")]
mod differential;
mod examples;
#[cfg(feature = "bpf-jit")]
mod generate;
mod helpers;
mod host;
mod layers;
mod linux_hooks;
mod linux_policies;
mod linux_unknowns;
mod linux_values;
mod loading;
mod maps;
mod operating;
mod tables;
mod text;
mod verdicts;
