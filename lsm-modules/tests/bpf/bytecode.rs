//! The instruction set, on bare bytecode.

use std::{env, fs};

use lsm_modules::bpf::{Engine, Fault, Loader};

use crate::asm::*;
use crate::host::ENGINES;

/// The result, which every engine must agree on.
fn run(program: &[Insn], memory: &[u8]) -> Result<u64, Fault> {
    let mut results = ENGINES.iter().map(|&engine| {
        let loader = Loader::new().engine(engine).fuel(10_000);
        let program = loader.load_bytecode(program.as_flattened()).unwrap();
        assert_eq!(program.engine(), engine);
        program.run(&mut memory.to_vec())
    });
    let first = results.next().unwrap();
    results.for_each(|other| assert_eq!(other, first));
    first
}

/// The JIT optimises only short programs.
fn run_short_and_long(program: &[Insn], memory: &[u8]) -> Result<u64, Fault> {
    let result = run(program, memory);
    assert_eq!(run(&[program, &[EXIT; 2048]].concat(), memory), result);
    result
}

#[test]
#[ignore = "needs the conformance cases in LSM_TEST_DATA"]
fn conformance() {
    let path = env::var("LSM_TEST_DATA").unwrap() + "/bpf/conformance.jsonl";
    let cases = fs::read_to_string(path).unwrap();
    assert!(cases.lines().count() >= 261);
    for line in cases.lines() {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        let text = |field: &str| case[field].as_str().unwrap();
        println!("{}", text("name"));
        let program = hex::decode(text("program")).unwrap();
        let memory = hex::decode(text("mem")).unwrap();
        let result = run_short_and_long(program.as_chunks().0, &memory);
        assert_eq!(
            result,
            Ok(u64::from_str_radix(&text("result")[2..], 16).unwrap())
        );
    }
}

/// Division and remainder, from RFC 9669's definitions.
fn quotient_and_remainder(a: u64, b: u64, wide: bool, signed: bool) -> [u64; 2] {
    let value = |n: u64| match (wide, signed) {
        (true, true) => i128::from(n as i64),
        (true, false) => i128::from(n),
        (false, true) => i128::from(n as i32),
        (false, false) => i128::from(n as u32),
    };
    let (a, b) = (value(a), value(b));
    let results = if b == 0 { [0, a] } else { [a / b, a % b] };
    results.map(|n| if wide { n as u64 } else { u64::from(n as u32) })
}

#[test]
fn division_for_every_pair_of_registers() {
    const MEMORY: i16 = -8;
    let operands = [
        (100, 7),
        (1 << 40 | 9, 0),
        (1 << 63, u64::MAX),
        (1 << 31, u64::MAX),
        (!6, 1 << 32),
    ];
    let forms = [(true, false), (true, true), (false, false), (false, true)];
    for (dst, src) in (0..10).flat_map(|dst| (0..10).map(move |src| (dst, src))) {
        // Operands come from memory, so that nothing is folded. Results are stored after them, and
        // so is the source, which must survive.
        let mut program = vec![store(10, MEMORY, 1)];
        let spare = (0..10).find(|r| ![dst, src].contains(r)).unwrap();
        let mut slots = (16..).step_by(8);
        for (wide, signed) in forms {
            for code in [0x3c, 0x9c] {
                program.extend([
                    load(spare, 10, MEMORY),
                    load(dst, spare, 0),
                    load(src, spare, 8),
                ]);
                program.push(insn(
                    code | (3 * u8::from(wide)),
                    dst,
                    src,
                    signed.into(),
                    0,
                ));
                program.extend([dst, src].map(|r| store(spare, slots.next().unwrap(), r)));
            }
        }
        program.push(EXIT);
        for &engine in ENGINES {
            let program = Loader::new()
                .engine(engine)
                .load_bytecode(program.as_flattened())
                .unwrap();
            for (a, b) in operands {
                let mut memory = [[0; 8]; 18];
                memory[..2].copy_from_slice(&[u64::to_le_bytes(a), u64::to_le_bytes(b)]);
                program.run(memory.as_flattened_mut()).unwrap();
                let a = if dst == src { b } else { a };
                let expected = (forms.iter())
                    .flat_map(|&(wide, signed)| quotient_and_remainder(a, b, wide, signed))
                    .flat_map(|result| [result, if dst == src { result } else { b }]);
                let found = memory.map(u64::from_le_bytes);
                assert_eq!(
                    found[2..],
                    expected.collect::<Vec<_>>(),
                    "{engine:?} r{dst} r{src}"
                );
            }
        }
    }
}

#[test]
fn caller_and_callee_have_their_own_frames() {
    let caller = [set(6, 1), store(10, -8, 6), call(2), load(0, 10, -8), EXIT];
    let callee = [set(6, 2), store(10, -8, 6), EXIT];
    assert_eq!(run(&[&caller[..], &callee].concat(), &[]), Ok(1));
}

#[test]
fn a_callee_writes_through_a_pointer_into_its_caller() {
    let caller = [
        store(10, -8, 1),
        copy(1, 10),
        call(3),
        load(1, 10, -8),
        load(0, 1, 0),
        EXIT,
    ];
    // The caller's saved pointer is moved on by eight.
    let callee = [load(2, 1, -8), add(2, 8), store(1, -8, 2), EXIT];
    let memory = [[1; 8], [2; 8]].concat();
    assert_eq!(
        run(&[&caller[..], &callee].concat(), &memory),
        Ok(0x0202_0202_0202_0202)
    );
}

#[test]
fn calls_nest_eight_frames_deep() {
    let program = |depth| {
        let done_if_zero = insn(0x15, 1, 0, 2, 0);
        [
            set(1, depth),
            call(1),
            EXIT,
            add(1, -1),
            done_if_zero,
            call(-3),
            add(0, 1),
            EXIT,
        ]
    };
    assert_eq!(run(&program(7), &[]), Ok(6));
    assert_eq!(run(&program(8), &[]), Err(Fault::CallDepth));
    assert_eq!(run(&[call(-1), EXIT], &[]), Err(Fault::CallDepth));
}

#[test]
fn fuel_bounds_loops_and_calls() {
    let count_down = |n| [set(0, n), add(0, -1), insn(0x55, 0, 0, -2, 0), EXIT];
    assert_eq!(run(&count_down(5001), &[]), Ok(0));
    assert_eq!(run(&count_down(5002), &[]), Err(Fault::OutOfFuel));
    assert_eq!(run(&[insn(0x05, 0, 0, -1, 0)], &[]), Err(Fault::OutOfFuel));
    // No loop: seven functions, each of which calls the next six times.
    let level = (0..6).map(|n| call(6 - n)).chain([EXIT]);
    let tree: Vec<_> = level.cycle().take(7 * 7).chain([EXIT]).collect();
    assert_eq!(run(&tree, &[]), Err(Fault::OutOfFuel));
}

#[test]
fn a_program_that_would_take_long_to_compile_is_interpreted() {
    let nested_loops = (0..2000).map(|n| insn(0x55, 2, 0, -2 * n - 2, 0));
    let program: Vec<_> = [add(0, 1); 2000]
        .into_iter()
        .chain(nested_loops)
        .chain([EXIT])
        .collect();
    let program = Loader::new().load_bytecode(program.as_flattened()).unwrap();
    assert_eq!(
        (program.engine(), program.run(&mut [])),
        (Engine::Interpreter, Ok(2000))
    );
}

#[test]
fn accesses_outside_memory_fault() {
    let add_length = insn(0x0f, 1, 2, 0, 0);
    for program in [
        &[load(0, 1, 1)][..],
        &[load(0, 1, -1)],
        &[store(1, 8, 0)],
        &[add_length, load(0, 1, -7)],
        &[add_length, store(1, -9, 0)],
        &[load(0, 0, 0)],
        &[copy(1, 10), load(0, 1, 0)],
        &[copy(1, 10), store(1, -513, 0)],
        &[copy(1, 10), add_length, load(0, 1, -15)],
        &[copy(1, 10), add_length, load(0, 1, -521)],
    ] {
        let result = run_short_and_long(&[program, &[EXIT]].concat(), &[0; 8]);
        assert_eq!(result, Err(Fault::OutOfBounds), "{program:x?}");
    }
    let misaligned = [insn(0xc3, 1, 0, 2, 0), EXIT];
    assert_eq!(run(&misaligned, &[0; 8]), Err(Fault::Misaligned));
    assert_eq!(
        run(&[insn(0x8d, 2, 0, 0, 0), EXIT], &[0]),
        Err(Fault::UnknownHelper)
    );
}

#[test]
fn nothing_of_the_host_shows() {
    // Every register at entry and after a call, and every word of the frame.
    let or = |src| insn(0x4f, 0, src, 0, 0);
    let mut program: Vec<_> = (2..10).map(or).collect();
    program.extend([copy(1, 0), helper(5)]);
    program.extend((1..10).map(or));
    program.extend((1..=64).flat_map(|slot| [load(1, 10, -8 * slot), or(1)]));
    program.push(EXIT);
    let dirty: Vec<_> = (1..=64)
        .map(|slot| store(10, -8 * slot, 1))
        .chain([EXIT])
        .collect();
    run(&dirty, &[]).unwrap();
    assert_eq!(run(&program, &[]), Ok(0));
    // Pointers are the same wherever the memory is.
    let pointer = |register| run(&[copy(0, register), EXIT], &[0]);
    assert_eq!(pointer(1), Ok(0x0200_0000_0000_0000));
    assert_eq!(pointer(10), Ok(0x0100_0000_0000_1000));
}

#[test]
fn invalid_bytecode_is_refused_with_its_cause() {
    let [low, high] = set64(0, 1);
    for (program, cause) in [
        (&[][..], "empty"),
        (&[set(0, 0)], "must end with an exit"),
        (&[insn(0xff, 0, 0, 0, 0), EXIT], "opcode 0xff"),
        (&[set(11, 0), EXIT], "no register r11"),
        (&[set(10, 0), EXIT], "r10 is read-only"),
        (&[insn(0xdb, 1, 10, 0, 1), EXIT], "r10 is read-only"),
        (&[load(0, 10, 0), EXIT], "r10+0 is out of bounds"),
        (&[store(10, -520, 0), EXIT], "r10-520 is out of bounds"),
        (&[insn(0x05, 0, 0, 1, 0), EXIT], "jump out of the function"),
        (
            &[call(1), insn(0x05, 0, 0, 0, 0), EXIT],
            "jump out of the function",
        ),
        (
            &[insn(0x05, 0, 0, 1, 0), low, high, EXIT],
            "middle of an instruction",
        ),
        (&[call(1), low, high, EXIT], "lacks its second half"),
        (&[call(5), EXIT], "call outside the program"),
        (&[helper(6), EXIT], "unknown helper 6"),
        (&[insn(0x95, 1, 0, 0, 0)], "reserved field"),
        (&vec![EXIT; 65_537], "the limit is 65536"),
    ] {
        let error = Loader::new()
            .load_bytecode(program.as_flattened())
            .unwrap_err();
        assert!(error.to_string().contains(cause), "{error}, not {cause}");
    }
    let error = Loader::new().load_bytecode(&EXIT[..7]).unwrap_err();
    assert!(error.to_string().contains("8 bytes, not 7"));
}
