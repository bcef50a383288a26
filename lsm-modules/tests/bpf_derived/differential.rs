//! The JIT against the interpreter, on seeded reads of derived views. `LSM_BPF_SEEDS` sets how many.

use fastrand::Rng;
use lsm_modules::bpf::Engine;

use crate::asm::*;
use crate::canvas::*;
use crate::stack;

pub const LSM_LEN: i32 = 0x4c53_0001;

/// The offsets to follow from the context, and the size of what is there in the first request.
const PLACES: &[(&[i16], i16)] = &[
    (&[], 32),
    (&[0], 48),
    (&[0], 48),
    (&[0, 16], 4),
    (&[0, 24], 2),
    (&[0, 32], 32),
    (&[0, 40], 10),
    (&[8], 13),
];

/// Leaves an address in r3, and says how much can probably be read there.
fn point(rng: &mut Rng, code: &mut Vec<Insn>) -> i16 {
    let (path, size) = rng.choice(PLACES).unwrap();
    code.push(copy(3, 7));
    for &offset in *path {
        code.push(load(3, 3, offset));
    }
    match rng.u8(..24) {
        // A test for NULL, after which the analysis knows the address.
        0..10 | 16..20 => code.extend([insn(0x55, 3, 0, 1, 0), copy(3, 7)]),
        // Adding a zero that it cannot know.
        10..13 => code.extend([load(4, 6, 8), insn(0x0f, 3, 4, 0, 0)]),
        13..15 => code.extend([store(10, -40, 3), load(3, 10, -40)]),
        // A view that no pointer led to.
        15 => {
            code.extend(set64(3, rng.u64(..9) << 32));
            code.push(insn(0x0f, 3, 7, 0, 0));
        }
        _ => {}
    }
    *size
}

fn generate(rng: &mut Rng) -> Vec<Insn> {
    let mix = |src| [insn(0x27, 9, 0, 0, 0x0100_0193), insn(0xaf, 9, src, 0, 0)];
    let mut code = vec![copy(7, 1), copy(8, 2), set(9, 1)];
    for _ in 0..rng.u8(1..7) {
        let room = point(rng, &mut code);
        let sizes = [(16, 1), (8, 2), (0, 4), (24, 8)];
        let fitting = sizes.partition_point(|&(_, size)| size <= room);
        let choices = if rng.u8(..8) == 0 { 4 } else { fitting };
        let (mode, size) = sizes[rng.usize(..choices)];
        let offset = match rng.u8(..16) {
            0 => rng.i16(-2..room + 2),
            1..5 => rng.i16(0..=(room - size).max(0)),
            _ => rng.i16(0..=(room - size).max(0)) / size * size,
        };
        match rng.u8(..32) {
            0 => code.push(insn(0x63 | mode, 3, 9, offset, 0)),
            1..4 if size != 8 => code.push(insn(0x81 | mode, 0, 3, offset, 0)),
            1..18 => code.push(insn(0x61 | mode, 0, 3, offset, 0)),
            18..28 => {
                let number = rng.choice([PROBE_READ, PROBE_READ_STR]).unwrap();
                let size = rng.choice([size, size, 0, 3, 16]).unwrap();
                code.extend([add(3, offset.into()), copy(1, 10), add(1, -16)]);
                code.extend([set(2, size.into()), helper(number)]);
                for at in [-16, -8] {
                    code.push(load(1, 10, at));
                    code.extend(mix(1));
                }
            }
            28..30 => code.extend([copy(1, 3), add(1, offset.into()), helper(LSM_LEN)]),
            // The view is a map's key.
            _ => code.extend([copy(1, 8), copy(2, 3), helper(1)]),
        }
        code.extend(mix(0));
        code.push(store(6, 0, 9));
    }
    code.extend([set(0, 0), EXIT]);
    code
}

#[test]
fn programs_that_read_derived_views() {
    let seeds = std::env::var("LSM_BPF_SEEDS").map_or(200, |seeds| seeds.parse().unwrap());
    let (stack, mut finished) = (stack::<Security>(), 0);
    for seed in 0..seeds {
        let code = generate(&mut Rng::with_seed(seed));
        let [expected, found] = [Engine::Interpreter, Engine::Jit].map(|engine| {
            let object = program_for::<Security>(&code, engine);
            let _link = object.attach_to(&stack).unwrap();
            requests().map(|(request, key)| {
                object.set_global("data", &[0; 32]).unwrap();
                let verdict = stack.hooks().mmap_file(&request, "~~~~", key, -5);
                let faults: Vec<_> = object.programs()[0].faults().collect();
                (verdict, faults, object.global("data"))
            })
        });
        assert_eq!(found, expected, "seed {seed}");
        finished += found.iter().filter(|run| run.0.is_ok()).count() as u64;
    }
    // Both ends must be exercised for the comparison to mean anything.
    assert!(
        (seeds..5 * seeds / 2).contains(&finished),
        "{finished} runs finished"
    );
}
