//! Random programs, and the comparison of the two engines on them. The fuzzer shares this file.
//!
//! Most programs run to their end, and most accesses land in or just beside something real.

use std::fmt::Debug;
use std::time::Duration;

use lsm_core::Stack;
use lsm_modules::bpf::{Engine, Loader, MapKind, Object};
use lsm_modules::{MapFlags, Prot, Security};

use crate::asm::*;
use crate::host::{file, task};

const FUEL: u32 = 3000;
/// What fills the program of `canvas.bpf.c`, and its callback.
const BLANKS: [Insn; 2] = [set(0, 0x0c0f_fee0), set(0, 0x0c0f_fee1)];
/// Where they keep addresses in their frames.
const TABLES: [i16; 6] = [-8, -16, -24, -264, -272, -280];
const PERF: i16 = -288;
const TASKS: i16 = -296;
const OUTER: i16 = -304;
const CALLBACK: i16 = -312;
const EDGES: [u64; 8] = [0, 1, 31, 64, 1 << 31, u32::MAX as u64, 1 << 63, u64::MAX];

/// Gives a number below its argument.
pub type Choose<'a> = &'a mut dyn FnMut(u64) -> u64;

/// r6 and r7 hold the pointers that a program starts with. r0 and r2 to r5, r8 and r9 hold numbers,
/// and r1 the pointer in use.
struct Generator<'a> {
    choose: Choose<'a>,
    /// For a hook: the frame's first six words hold the maps and the global data.
    in_hook: bool,
    /// It seldom does what the quick form cannot.
    quick: bool,
    code: Vec<Insn>,
    /// Calls to patch, and the function of each.
    calls: Vec<(usize, usize)>,
    functions: u64,
}

impl Generator<'_> {
    fn below(&mut self, limit: u64) -> u64 {
        (self.choose)(limit)
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len() as u64) as usize]
    }

    fn number(&mut self) -> u64 {
        match self.below(3) {
            0 => self.pick(&EDGES),
            1 => self.below(16),
            _ => self.below(u64::MAX),
        }
    }

    fn register(&mut self) -> u8 {
        self.pick(&[0, 2, 3, 4, 5, 8, 9])
    }

    /// The second operand: the opcode's source bit, the register and the immediate.
    fn operand(&mut self) -> (u8, u8, i32) {
        match self.below(2) {
            0 => (8, self.below(11) as u8, 0),
            _ => (0, 0, self.number() as i32),
        }
    }

    fn arithmetic(&mut self) {
        let (dst, class, (source, src, imm)) =
            (self.register(), self.pick(&[4, 7]), self.operand());
        let next = match self.below(15) as u8 {
            8 => insn(0x80 | class, dst, 0, 0, 0),
            13 => insn(
                self.pick(&[0xd4, 0xdc, 0xd7]),
                dst,
                0,
                0,
                self.pick(&[16, 32, 64]),
            ),
            14 => insn(
                0xb8 | class,
                dst,
                src,
                self.pick(&[8, 16, 32][..class as usize / 2]),
                0,
            ),
            op @ (3 | 9) => insn(op << 4 | source | class, dst, src, self.pick(&[0, 1]), imm),
            op => insn(op << 4 | source | class, dst, src, 0, imm),
        };
        self.code.push(next);
    }

    /// Points `to` at some memory.
    fn pointer(&mut self, to: u8, writable: bool) {
        let in_frame = self.quick && writable && self.below(8) != 0;
        match self.below(if self.in_hook { 6 } else { 4 }) * u64::from(!in_frame) {
            0 | 1 => {
                let depth = self.pick(&[-80, -88, -96, -160, -512]);
                self.code.extend([copy(to, 10), add(to, depth)]);
            }
            2 => self.code.push(copy(to, 7)),
            3 if writable && self.in_hook => self.code.push(load(to, 10, -40)),
            3 if !self.in_hook => self.code.push(copy(to, 6)),
            _ if writable => self.code.push(copy(to, 7)),
            3 => self.code.push(load(to, 10, -48)),
            // The file, then perhaps its dentry or inode, then perhaps the dentry's parent or name.
            _ => {
                self.code.push(load(to, 6, 0));
                let paths: [&[i16]; 5] = [&[], &[8], &[0], &[0, 0], &[0, 16]];
                let path = self.pick(&paths);
                self.code.extend(path.iter().map(|&at| load(to, to, at)));
            }
        }
        match self.below(if self.quick { 200 } else { 40 }) {
            0..10 => {
                let index = self.register();
                self.code
                    .extend([insn(0x57, index, 0, 0, 8), insn(0x0f, to, index, 0, 0)]);
            }
            // Through memory, where the analysis may lose sight of it.
            10..16 => self.code.extend([store(10, -72, to), load(to, 10, -72)]),
            // Into the next value, or the next area.
            16 => {
                let (index, shift) = (self.register(), self.pick(&[2, 32, 35, 56]));
                self.code
                    .extend([insn(0x57, index, 0, 0, 3), insn(0x67, index, 0, 0, shift)]);
                self.code.push(insn(0x0f, to, index, 0, 0));
            }
            _ => {}
        }
    }

    fn access(&mut self) {
        let kinds = if self.quick { 6 } else { 7 };
        let (kind, value, size) = (
            self.below(kinds),
            self.register(),
            self.pick(&[0, 8, 16, 24]),
        );
        self.pointer(1, kind >= 3);
        let offset = match self.below(24) {
            0 => self.below(200) as i16 - 100,
            1..6 => self.below(14) as i16,
            _ => self.pick(&[0, 8]),
        };
        let next = match kind {
            0 if size != 24 => insn(0x81 | size, value, 1, offset, 0),
            0..3 => insn(0x61 | size, value, 1, offset, 0),
            3 => insn(0x62 | size, 1, 0, offset, self.number() as i32),
            4 | 5 => insn(0x63 | size, 1, self.below(11) as u8, offset, 0),
            _ => {
                let op = self.pick(&[0, 1, 0x40, 0x41, 0x50, 0x51, 0xa0, 0xa1, 0xe1, 0xf1]);
                insn(self.pick(&[0xc3, 0xdb]), 1, value, offset & !3, op)
            }
        };
        self.code.push(next);
    }

    fn helper(&mut self) {
        if !self.in_hook {
            let (argument, call) = (
                self.register(),
                self.pick(&[helper(5), insn(0x8d, 2, 0, 0, 0)]),
            );
            return self.code.extend([copy(1, argument), set(2, 5), call]);
        }
        let (map, size) = (self.pick(&TABLES), self.pick(&[0, 1, 2, 4, 8, 12]));
        let key = [
            insn(0x62, 10, 0, -56, self.below(5) as i32),
            copy(2, 10),
            add(2, -56),
        ];
        let keep_unless_null = [insn(0x15, 0, 0, 1, 0), copy(7, 0)];
        let number = self.pick(&[
            1, 1, 1, 2, 2, 2, 3, 6, 14, 15, 16, 25, 35, 113, 113, 115, 130, 131, 147, 156, 157,
            164, 177, 181, 182,
        ]);
        let number = match self.quick {
            true => self.pick(&[1, 1, 1, 35, 113, number]),
            false => number,
        };
        match number {
            1..=3 => {
                self.pointer(3, true);
                self.code.push(load(1, 10, map));
                if !self.quick && self.below(4) == 0 {
                    self.code.extend([copy(9, 3), load(1, 10, OUTER)]);
                    self.code.extend(key);
                    self.code.extend([helper(1), copy(3, 9), load(1, 10, map)]);
                    self.code.extend([insn(0x15, 0, 0, 1, 0), copy(1, 0)]);
                }
                self.code.push(set(4, size % 3));
                self.code.extend(key);
            }
            25 => {
                self.pointer(4, false);
                (self.code).extend([load(2, 10, PERF), set(3, size % 3), set(5, size)]);
            }
            156 | 157 => {
                self.code.extend([helper(158), copy(2, 0)]);
                self.pointer(3, true);
                self.code.extend([load(1, 10, TASKS), set(4, size % 3)]);
            }
            // A hash map's order differs from one load to the next.
            164 | 181 => {
                let array = load(1, 10, self.pick(&[-16, -24]));
                let over = if number == 164 { array } else { set(1, size) };
                self.code
                    .extend([over, load(2, 10, CALLBACK), copy(3, 6), set(4, 0)]);
            }
            177 => {
                self.pointer(3, true);
                (self.code).extend([load(1, 10, -48), set(2, 32), set(4, 2 * size)]);
            }
            6 => {
                self.pointer(4, false);
                self.code.extend([load(1, 10, -48), set(2, 32)]);
            }
            130 => {
                self.pointer(2, false);
                self.code
                    .extend([load(1, 10, -32), set(3, size), set(4, 0)]);
            }
            131 => self.code.extend([load(1, 10, -32), set(2, 24), set(3, 0)]),
            147 => {
                self.pointer(2, true);
                self.code.extend([load(1, 6, 0), set(3, size)]);
            }
            _ => {
                self.pointer(1, true);
                self.pointer(3, false);
                self.code.push(set(2, size));
            }
        }
        self.code.push(helper(number));
        if number == 1 || number == 156 {
            self.code.extend(keep_unless_null);
        } else if number == 131 {
            let release = helper(self.pick(&[132, 133, 14]));
            (self.code).extend([insn(0x15, 0, 0, 3, 0), store(0, 8, 8), copy(1, 0), release]);
        }
    }

    fn body(&mut self, most_steps: u64) {
        let (mut starts, mut branches) = (Vec::new(), Vec::new());
        let steps = self.below(most_steps) as usize;
        for step in 0..steps {
            starts.push(self.code.len());
            match self.below(16) {
                0..4 => self.arithmetic(),
                4 => {
                    let constant = set64(self.register(), self.number());
                    self.code.extend(constant);
                }
                5..10 => self.access(),
                10..13 => {
                    let op = self.pick(&[1, 2, 3, 4, 5, 6, 7, 0xa, 0xb, 0xc, 0xd]);
                    let (class, (source, src, imm)) = (self.pick(&[5, 6]), self.operand());
                    let first = if self.below(8) == 0 { 0 } else { step + 1 };
                    let target = first + self.below((steps + 1 - first).min(6) as u64) as usize;
                    branches.push((self.code.len(), target));
                    let left = self.register();
                    self.code
                        .push(insn(op << 4 | source | class, left, src, 0, imm));
                }
                13 if self.functions > 1 => {
                    self.pointer(1, true);
                    let function = self.below(self.functions) as usize;
                    self.calls.push((self.code.len(), function));
                    self.code.push(call(0));
                }
                _ => self.helper(),
            }
        }
        starts.push(self.code.len());
        for (at, target) in branches {
            let distance = starts[target] as i16 - at as i16 - 1;
            self.code[at][2..4].copy_from_slice(&distance.to_le_bytes());
        }
        // Folds the registers and some of the frame into r0.
        let mix = |src| [insn(0x27, 0, 0, 0, 0x0100_0193), insn(0xaf, 0, src, 0, 0)];
        self.code.extend((1..10).flat_map(mix));
        for offset in [-72, -80, -88, -96] {
            self.code.push(load(1, 10, offset));
            self.code.extend(mix(1));
        }
    }
}

fn generator(choose: Choose<'_>, in_hook: bool, functions: u64) -> Generator<'_> {
    let (code, calls) = (Vec::new(), Vec::new());
    Generator {
        choose,
        in_hook,
        quick: false,
        code,
        calls,
        functions,
    }
}

fn same_on_both<T: PartialEq + Debug>(code: &[Insn], run: impl Fn(Loader) -> T) -> T {
    let [expected, found] =
        [Engine::Interpreter, Engine::Jit].map(|e| run(Loader::new().engine(e).fuel(FUEL)));
    assert_eq!(found, expected, "{:02x?}", code.as_flattened());
    found
}

/// Compares the engines on any instructions, and says whether they ran to their end.
pub fn compare_bytecode(code: &[Insn]) -> bool {
    let outcome = same_on_both(code, |loader| {
        let program = loader.load_bytecode(code.as_flattened());
        let mut memory: Vec<u8> = (0..29_u8).map(|n| n.wrapping_mul(157)).collect();
        let result = program.map(|program| program.run(&mut memory));
        (result.map_err(|error| error.to_string()), memory)
    });
    matches!(outcome.0, Ok(Ok(_)))
}

/// Compares the engines on bare bytecode with calls, and says whether it ran to its end.
pub fn compare_functions(choose: Choose<'_>) -> bool {
    let functions = 1 + choose(3);
    let mut g = generator(choose, false, functions);
    let mut starts = Vec::new();
    for _ in 0..functions {
        starts.push(g.code.len());
        g.code
            .extend([copy(6, 1), copy(7, 1), load(8, 1, 0), load(9, 1, 8)]);
        g.body(24);
        g.code.push(EXIT);
    }
    for (at, function) in g.calls {
        g.code[at] = call(starts[function] as i32 - at as i32 - 1);
    }
    compare_bytecode(&g.code)
}

/// The body of the canvas's program, or of its callback.
fn hook_function(choose: Choose<'_>, quick: bool, most_steps: u64, start: Insn) -> Vec<Insn> {
    let mut g = generator(choose, true, 1);
    g.quick = quick;
    g.code
        .extend((2..8).map(|r| store(10, -8 * (i16::from(r) - 1), r)));
    g.code.extend([copy(7, 6), copy(6, 1), start]);
    g.body(most_steps);
    g.code
}

/// Compares the engines on a hook's program, and says whether it ran to its end.
pub fn compare_in_hook(choose: Choose<'_>, canvas: &[u8], stack: &Stack<Security>) -> bool {
    let quick = choose(3) == 0;
    let mut program = hook_function(choose, quick, if quick { 12 } else { 24 }, load(8, 1, 8));
    match quick {
        // With nothing written, the errno shows what happened.
        true => program.extend([insn(0x97, 0, 0, 0, 4093), insn(0x87, 0, 0, 0, 0), EXIT]),
        false => program.extend([load(1, 10, -40), store(1, 24, 0), set(0, 0), EXIT]),
    }
    let mut callback = hook_function(choose, false, 6, add(8, 1));
    callback.extend([
        load(1, 10, -40),
        store(1, 16, 0),
        insn(0x57, 0, 0, 0, 1),
        EXIT,
    ]);
    let mut bytes = canvas.to_vec();
    for (blank, code) in BLANKS.iter().zip([&program, &callback]) {
        let start = bytes.windows(8).position(|insn| insn == blank).unwrap();
        bytes[start..][..8 * code.len()].copy_from_slice(code.as_flattened());
    }

    let (task, file) = (task(), file("/usr/lib/libc.so", 5));
    let outcome = same_on_both(&[program, callback].concat(), |loader| {
        let entries = ["table[1]=a", "array[2]=b", "recent[3]=c", "wide[{4}]=d"];
        let loader = loader
            .allow_addresses()
            .allow_fixed_offsets()
            .allow_missing_bits();
        let loader = entries.into_iter().fold(loader, Loader::assign);
        // The analysis may have lost sight of the callback.
        let object = loader.load(&bytes).map_err(|error| error.to_string())?;
        let _link = object.attach(stack).unwrap();
        let verdicts = [Some(&file), None, Some(&file)].map(|file| {
            let verdict = (stack.hooks()).mmap_file(&task, file, Prot::READ, MapFlags::SHARED);
            (verdict, object.programs()[0].faults().collect::<Vec<_>>())
        });
        Ok::<_, String>((verdicts, contents(&object), object.take_trace()))
    });
    if let Err(error) = &outcome {
        assert!(error.contains("a function by name"), "{error}");
    }
    outcome.is_ok_and(|([(_, faults), ..], ..)| faults.is_empty())
}

fn contents(object: &Object) -> Vec<Option<Vec<u8>>> {
    let mut contents = vec![object.global("data")];
    for map in object.maps() {
        match map.kind() {
            MapKind::RingBuffer | MapKind::PerfEventArray => {
                contents.extend(map.drain(Duration::ZERO).unwrap().into_iter().map(Some));
            }
            MapKind::TaskStorage | MapKind::HashOfMaps => {}
            _ => {
                let indexes = |_| (0..5_u32).map(|key| key.to_le_bytes().into()).collect();
                let mut keys = map.keys().unwrap_or_else(indexes);
                keys.sort();
                contents.extend(keys.iter().map(|key| map.get(key).unwrap()));
                contents.extend(keys.into_iter().map(Some));
            }
        }
    }
    contents
}
