//! The JIT against the interpreter, on seeded uses of collections, texts and the other types that
//! servers pass. `LSM_BPF_SEEDS` sets how many.

use fastrand::Rng;
use lsm_modules::Errno;
use lsm_modules::bpf::{Engine, Loader};

use crate::asm::*;
use crate::canvas::*;
use crate::differential::LSM_LEN;
use crate::server::{Server, bare, full};
use crate::stack;

const LSM_CONTAINS: i32 = 0x4c53_0005;
const LSM_GET: i32 = 0x4c53_0006;
const LSM_AT: i32 = 0x4c53_0007;
const LSM_VALUE_AT: i32 = 0x4c53_0008;
const LSM_COMPARE_FLOATS: i32 = 0x4c53_0009;

const CONSTANTS: &[u8; 32] = b"ops\0prod/\0accept\0authorization\0\0";
const LITERALS: [(i32, i32); 6] = [(0, 3), (4, 5), (10, 6), (17, 13), (3, 0), (0, 32)];

/// What a pointer probably leads to.
#[derive(Clone, Copy)]
enum Kind {
    Text,
    /// The offsets of its pointers, and its size.
    Record(&'static [(i16, Kind)], i16),
    /// Whether its keys are texts, what its items are unless numbers, and what any values are.
    Collection(bool, Option<&'static Kind>, Option<&'static Kind>),
}

use Kind::{Collection, Record, Text};

const TEXTS: Kind = Collection(true, Some(&Text), None);
const WRITE: Kind = Record(&[(8, TEXTS)], 16);
const RENAME: Kind = Record(&[(0, Text), (8, Text)], 16);
const GRANT: Kind = Record(&[(8, Text), (16, Record(&[], 2))], 24);
const ACTION: Kind = Record(&[(8, WRITE), (16, RENAME)], 24);
const CALL: Kind = Record(
    &[
        (0, TEXTS),
        (8, Collection(false, None, None)),
        (16, TEXTS),
        (24, Collection(false, Some(&Record(&[], 24)), None)),
        (32, Collection(true, Some(&Text), Some(&Record(&[], 8)))),
        (40, Collection(false, None, Some(&GRANT))),
        (48, Collection(true, Some(&Text), Some(&TEXTS))),
        (56, Collection(false, Some(&ACTION), None)),
        (72, WRITE),
        (80, RENAME),
        (152, Text),
        (160, Text),
        (192, Text),
        (200, Text),
    ],
    232,
);
const CONTEXT: Kind = Record(
    &[(0, CALL), (0, CALL), (0, CALL), (8, Text), (16, Text)],
    24,
);
const SCORE: i16 = 88;
const PEER: i32 = 208;

/// Puts something to look for in r3 and r4. r8 is the context, r7 `CONSTANTS` and r6 `data`.
fn key(rng: &mut Rng, is_text: bool) -> Vec<Insn> {
    let (at, len) = rng.choice(LITERALS).unwrap();
    match (is_text != (rng.u8(..24) == 0), rng.u8(..8)) {
        (true, 0) => vec![load(3, 8, 8), set(4, -1)],
        (true, 1) => vec![copy(3, 6), add(3, 16), set(4, -1)],
        (true, 2..5) => vec![copy(3, 7), add(3, at), set(4, -1)],
        (true, _) => vec![copy(3, 7), add(3, at), set(4, len)],
        (false, 0) => vec![load(3, 8, 0), add(3, PEER), set(4, -3)],
        (false, _) => vec![set(3, rng.choice([-3, 0, 0, 5]).unwrap()), set(4, -2)],
    }
}

/// Uses the pointer in r0, and leaves in r0 a number or, if it says so, another pointer.
fn step(rng: &mut Rng, mut kind: Kind, code: &mut Vec<Insn>) -> Option<Kind> {
    match rng.u8(..40) {
        0 => kind = rng.choice([Text, TEXTS, GRANT]).unwrap(),
        1 => code.push(add(0, rng.i32(-1..8))),
        // Adding a zero that the analysis cannot know.
        2..6 => code.extend([load(1, 6, 8), insn(0x0f, 0, 1, 0, 0)]),
        6..16 => code.extend([insn(0x55, 0, 0, 2, 0), set(0, 0), EXIT]),
        _ => {}
    }
    code.extend([copy(1, 0), set(2, -1)]);
    match (kind, rng.u8(..8)) {
        (Record(pointers @ [_, ..], _), 1..) => {
            let &(offset, kind) = rng.choice(pointers).unwrap();
            code.push(load(0, 1, offset));
            return Some(kind);
        }
        (Record(_, size), _) => code.push(insn(0x69, 0, 1, rng.i16(0..size / 2) * 2, 0)),
        (_, 0) => code.push(helper(LSM_LEN)),
        (Text, 1) => code.push(insn(0x71, 0, 1, rng.i16(0..5), 0)),
        (Text, 2..4) => {
            let (at, len) = rng.choice(LITERALS).unwrap();
            let size = rng.choice([len, len, 1, 40]).unwrap();
            code.extend([set(2, size), copy(3, 7), add(3, at), helper(STRNCMP)]);
        }
        (Text, _) => {
            code.extend(key(rng, true));
            code.push(helper(rng.i32(LSM_EQUALS..=LSM_CONTAINS)));
        }
        (Collection(is_text, ..), 1..4) => {
            code.extend(key(rng, is_text));
            code.push(helper(LSM_CONTAINS));
        }
        (Collection(is_text, _, value @ Some(_)), 4..6) => {
            code.extend(key(rng, is_text));
            code.push(helper(LSM_GET));
            return value.copied();
        }
        (Collection(_, item, value), choice) => {
            let wants_value = choice == 6 && value.is_some();
            code.push(set(2, rng.choice([0, 0, 0, 1, 1, 2, 3]).unwrap()));
            code.push(helper(if wants_value { LSM_VALUE_AT } else { LSM_AT }));
            return if wants_value { value } else { item }.copied();
        }
    }
    None
}

/// Its result is a hash of what it read. Unless it stores that too, its quick form may give it.
fn generate(rng: &mut Rng) -> Vec<Insn> {
    let mut code = vec![copy(8, 1), set(9, 1)];
    for _ in 0..rng.u8(1..4) {
        code.push(copy(0, 8));
        let mut kind = Some(CONTEXT);
        if rng.u8(..16) == 0 {
            code.extend([load(1, 8, 0), load(1, 1, SCORE)]);
            code.extend(set64(2, rng.choice([0.5, 0.75, 1_f64]).unwrap().to_bits()));
            code.push(helper(LSM_COMPARE_FLOATS));
            kind = None;
        }
        while let Some(next) = kind {
            kind = step(rng, next, &mut code);
        }
        code.extend([insn(0x27, 9, 0, 0, 0x0100_0193), insn(0x0f, 9, 0, 0, 0)]);
    }
    code.extend(rng.bool().then(|| store(6, 0, 9)));
    code.extend([
        insn(0x97, 9, 0, 0, 4093),
        set(0, -2),
        insn(0x1f, 0, 9, 0, 0),
        EXIT,
    ]);
    code
}

#[test]
fn programs_that_use_what_servers_pass() {
    let seeds = std::env::var("LSM_BPF_SEEDS").map_or(200, |seeds| seeds.parse().unwrap());
    let (stack, mut finished) = (stack::<Server>(), 0);
    let calls = [
        (
            full(),
            "prod/a key that is longer than the constants",
            Some(&b"ops"[..]),
        ),
        (full(), "ops\0", Some(b"prod/\0ops")),
        (bare(), "pro", None),
    ];
    let data = [[0; 16], *b"staff\0\0\0\0\0\0\0\0\0\0\0"];
    for seed in 0..seeds {
        let rng = &mut Rng::with_seed(seed);
        let code = generate(rng);
        // With little fuel, the two must also agree on what each helper costs.
        let fuel = if rng.u8(..4) == 0 {
            rng.u32(..24)
        } else {
            1 << 20
        };
        let [expected, found] = [Engine::Interpreter, Engine::Jit].map(|engine| {
            let loader = Loader::new().engine(engine).fuel(fuel);
            let object = program_with::<Server>(&code, loader.global("constants", CONSTANTS));
            let _link = object.attach_to(&stack).unwrap();
            calls.each_ref().map(|(call, key, body)| {
                object.set_global("data", data.as_flattened()).unwrap();
                let verdict = stack.hooks().mmap_file(call, key, *body);
                let faults: Vec<_> = object.programs()[0].faults().collect();
                (verdict, faults, object.global("data"))
            })
        });
        assert_eq!(found, expected, "seed {seed}");
        let has_hash = |run: &&(Result<(), Errno>, _, _)| run.0.is_err_and(|errno| errno.get() > 1);
        finished += found.iter().filter(has_hash).count() as u64;
    }
    // Both ends must be exercised for the comparison to mean anything.
    assert!(
        (seeds..5 * seeds / 2).contains(&finished),
        "{finished} runs finished"
    );
}
