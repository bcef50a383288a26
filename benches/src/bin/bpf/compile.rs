//! The memory that compiling takes, for programs that the optimiser would make much longer.

use anyhow::{Result, ensure};
use benches::{Table, heap};
use lsm_modules::bpf::{Engine, Loader};

#[global_allocator]
static HEAP: heap::Counting = heap::Counting::new();

const MOST_BYTES: usize = 64 << 20;
const EXIT: [u8; 8] = insn(0x95, 0, 0, 0, 0);

const fn insn(code: u8, dst: u8, src: u8, offset: i16, imm: i16) -> [u8; 8] {
    let ([a, b], [c, d]) = (offset.to_le_bytes(), imm.to_le_bytes());
    [code, src << 4 | dst, a, b, c, d, 0, 0]
}

/// `if (!p[i]) goto out; h = h * 33 ^ p[i];`, `steps` times.
fn hash(steps: i16) -> Vec<[u8; 8]> {
    let step = |i| {
        [
            insn(0x71, 2, 1, i, 0),
            insn(0x15, 2, 0, (steps - i) * 7 - 2, 0),
            insn(0xbf, 3, 0, 0, 0),
            insn(0x67, 3, 0, 0, 5),
            insn(0x0f, 3, 0, 0, 0),
            insn(0xaf, 3, 2, 0, 0),
            insn(0xbf, 0, 3, 0, 0),
        ]
    };
    (0..steps).flat_map(step).chain([EXIT]).collect()
}

/// One long calculation, and then as many exits that return it as can be optimised.
fn exits() -> Vec<[u8; 8]> {
    let calculation = [insn(0xa7, 0, 0, 0, 77), insn(0x2f, 0, 2, 0, 0)].repeat(510);
    let exits = (0..510).flat_map(|n| [insn(0x55, 2, 0, 1, n), EXIT]);
    let last = [insn(0xb7, 0, 0, 0, 0), EXIT];
    calculation.into_iter().chain(exits).chain(last).collect()
}

pub fn table() -> Result<Table> {
    let mut table = Table::new(["Compiling", "BPF instructions", "Peak heap, MB"]);
    for (name, code) in [
        ("An unrolled string hash", hash(285)),
        ("The same, too long to optimise", hash(297)),
        ("One calculation with 510 exits", exits()),
    ] {
        let loader = Loader::new().engine(Engine::Jit);
        let (program, heap) = HEAP.measure(|| loader.load_bytecode(code.as_flattened()));
        program?;
        ensure!(heap.peak <= MOST_BYTES, "{name}: {} bytes", heap.peak);
        let megabytes = format!("{:.1}", heap.peak as f64 / 1e6);
        table.row([name, &code.len().to_string(), &megabytes]);
    }
    Ok(table)
}
