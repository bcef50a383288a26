//! The JIT against the interpreter. The input is bytecode, or the choices that generate a program.

#![no_main]

#[path = "../../../lsm-modules/tests/bpf/asm.rs"]
mod asm;
#[path = "../../../lsm-modules/tests/bpf/generate.rs"]
mod generate;
#[allow(dead_code)]
#[path = "../../../lsm-modules/tests/bpf/host.rs"]
mod host;

use libfuzzer_sys::arbitrary::Unstructured;

const CANVAS: &[u8] = include_bytes!("../../../lsm-modules/tests/bpf/programs/canvas.bpf.o");

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((mode, rest)) = input.split_first() else {
        return;
    };
    let mut choices = Unstructured::new(rest);
    let mut choose = |limit: u64| choices.int_in_range(0..=limit - 1).unwrap_or(0);
    match mode % 3 {
        0 => generate::compare_bytecode(&[rest.as_chunks().0, &[asm::EXIT]].concat()),
        1 => generate::compare_functions(&mut choose),
        _ => generate::compare_in_hook(&mut choose, CANVAS, &host::stack()),
    };
});
