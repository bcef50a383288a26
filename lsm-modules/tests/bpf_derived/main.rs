//! BPF on a host's own hooks, on each engine. The ignored tests compile their programs with clang.

#![cfg(feature = "bpf")]

#[allow(dead_code)]
#[path = "../bpf/asm.rs"]
mod asm;
mod attach;
mod bounds;
mod canvas;
mod changes;
mod clang;
mod collections;
#[cfg(feature = "bpf-jit")]
mod differential;
#[cfg(feature = "bpf-jit")]
mod differential_items;
mod entries;
mod positions;
mod reloads;
mod server;
mod texts;
mod values;

use lsm_core::inspect::{InspectedSet, Inspecting};
use lsm_core::{Module, Stack};
use lsm_modules::Errno;
use lsm_modules::bpf::{Config, Engine, Programs};

const ENGINES: &[Engine] = &[
    Engine::Interpreter,
    #[cfg(feature = "bpf-jit")]
    Engine::Jit,
];

fn stack<S: InspectedSet>() -> Stack<S>
where
    Inspecting<Programs<S, Errno>>: Module<S>,
{
    let builder = Stack::builder().module_with(|cx| Config::new().init_for(cx, |errno| errno));
    builder.build().unwrap()
}
