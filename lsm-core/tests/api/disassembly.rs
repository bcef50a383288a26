//! Reads a booted process's own code.

#![cfg(feature = "std")]

use std::fs::File;
use std::os::unix::fs::FileExt;

use iced_x86::{Code, Decoder, DecoderOptions, Instruction, Register};
use lsm_core::Stack;

use crate::fixture::{
    Denied, Host, Scripted, Security, in_own_process, in_own_processes, scripted, switched,
};

#[inline(never)]
fn host(deniers: u32, seen: &mut Vec<u32>) -> Result<(), Denied> {
    Security::decide(deniers, seen)
}

fn code_at(address: u64) -> impl Iterator<Item = Instruction> {
    let mut bytes = [0; 1024];
    let memory = File::open("/proc/self/mem").unwrap();
    let length = memory.read_at(&mut bytes, address).unwrap();
    let decoder = Decoder::with_ip(64, &bytes[..length], address, DecoderOptions::NONE);
    decoder.into_iter().collect::<Vec<_>>().into_iter()
}

/// The five-byte jumps of `host` as compiled. Its site is among them.
fn jumps() -> Vec<Instruction> {
    let code = code_at(host as *const () as u64);
    let body = code.take_while(|i| i.code() != Code::Int3);
    body.filter(|i| i.code() == Code::Jmp_rel32_64).collect()
}

/// Those among `jumps` that have become no-ops.
fn flipped(jumps: &[Instruction]) -> Vec<Instruction> {
    let is_no_op = |at| code_at(at).next().unwrap().code() == Code::Test_EAX_imm32;
    jumps
        .iter()
        .copied()
        .filter(|jump| is_no_op(jump.ip()))
        .collect()
}

/// The gate is the jump that the blank follows, so it is the last before any `int3`.
fn split(mut jumps: Vec<Instruction>) -> (Vec<Instruction>, Instruction) {
    let gate = jumps.pop().unwrap();
    assert_eq!(code_at(gate.next_ip()).next().unwrap().code(), Code::Int3);
    (jumps, gate)
}

/// Follows the path of an allowed call from the gate. Gives each module's address and its function.
fn calls(gate: &Instruction, lone: bool) -> Vec<(u64, u64)> {
    let site: Vec<_> = code_at(gate.ip()).take(3).collect();
    let codes = [
        Code::Test_EAX_imm32,
        Code::Mov_r64_imm64,
        Code::Call_rel32_64,
    ];
    assert!(site.iter().map(Instruction::code).eq(codes));
    let (mut module, target) = (site[1].immediate64(), site[2].near_branch_target());
    if lone {
        return vec![(module, target)];
    }
    let mut calls = Vec::new();
    for instruction in code_at(target) {
        match instruction.code() {
            Code::Mov_r64_imm64 if instruction.op0_register() == Register::RDI => {
                module = instruction.immediate64();
            }
            Code::Call_rel32_64 => calls.push((module, instruction.near_branch_target())),
            Code::Jmp_rel32_64 => {
                calls.push((module, instruction.near_branch_target()));
                break;
            }
            Code::Push_r64 | Code::Pop_r64 | Code::Test_rm64_r64 | Code::Je_rel32_64 => {}
            _ => panic!("not a direct call: {instruction}"),
        }
    }
    calls
}

#[test]
fn sites_and_slots_call_the_modules_directly_in_the_listed_order() {
    let lists = [
        "m3",
        "m2,m0",
        "m15,m1,m14,m2,m13,m3,m12,m4,m11,m5,m10,m6,m9,m7,m8,m0",
    ];
    in_own_processes(3, |case| {
        let list = lists[case as usize];
        let (others, gate) = split(jumps());
        scripted(Stack::builder(), 0..16)
            .order(list)
            .boot()
            .unwrap();
        assert!(flipped(&others).is_empty());

        let stack = Stack::<Security>::booted().unwrap();
        let module = |name| stack.module_named::<Scripted>(name).unwrap();
        let listed = list
            .split(',')
            .map(|name| std::ptr::from_ref(module(name)) as u64);
        let calls = calls(&gate, !list.contains(','));
        assert!(calls.iter().map(|call| call.0).eq(listed), "{calls:x?}");
        // The modules have one type, so the same function; and that is what the host's call runs.
        assert!(calls.iter().all(|call| call.1 == calls[0].1));
        let mut seen = Vec::new();
        host(0, &mut seen).unwrap();
        assert!(
            seen.iter()
                .map(|number| format!("m{number}"))
                .eq(list.split(','))
        );
    });
}

#[test]
fn a_hook_with_no_module_is_one_no_op() {
    in_own_process(|| {
        let (others, gate) = split(jumps());
        Stack::<Security>::builder().boot().unwrap();
        assert_eq!((flipped(&others).len(), flipped(&[gate]).len()), (1, 0));
    });
}

#[test]
fn a_hook_whose_modules_are_all_off_is_one_no_op() {
    in_own_process(|| {
        let (others, _) = split(jumps());
        switched(switched(Stack::builder(), 0, false), 1, false)
            .boot()
            .unwrap();
        let [first, second] = [0, 1].map(|number| Host::Booted.switch(number).unwrap());
        assert_eq!(flipped(&others).len(), 1);
        for (switch, on, no_ops) in [
            (first, true, 0),
            (second, true, 0),
            (first, false, 0),
            (second, false, 1),
        ] {
            switch.set(on).unwrap();
            assert_eq!(flipped(&others).len(), no_ops);
        }
    });
}

#[test]
fn code_that_is_not_as_compiled_is_left_alone() {
    in_own_process(|| {
        let (_, gate) = split(jumps());
        let memory = File::options().write(true).open("/proc/self/mem").unwrap();
        memory.write_all_at(&[0x90], gate.next_ip()).unwrap();
        let report = scripted(Stack::builder(), 0..2).boot().unwrap();
        let expected = "portable (the code to replace is not what was compiled)";
        assert_eq!(report.backend().to_string(), expected);
        assert_eq!(host(0b10, &mut Vec::new()), Err(Denied(1)));
    });
}
