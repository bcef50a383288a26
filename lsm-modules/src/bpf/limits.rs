//! Every limit on an object. `docs/bpf.md` states them.

pub const OBJECT_BYTES: usize = 16 << 20;
pub const SECTIONS: usize = 1024;
pub const SYMBOLS: usize = 65_536;
pub const NAME_BYTES: usize = 512;
pub const FUNCTIONS: usize = 1024;
/// In one program, with the functions that it calls.
pub const PROGRAM_INSTRUCTIONS: usize = 65_536;
/// In all the programs of an object.
pub const OBJECT_INSTRUCTIONS: usize = 262_144;
pub const CORE_RELOCATIONS: usize = 32_768;
/// Values that are looked at to follow an object's pointers, and that are held at one time.
pub const POINTER_WORK: usize = 1 << 25;
pub const POINTER_VALUES: usize = 1 << 20;

/// Loops times instructions, summed over a program's functions. Past it, the interpreter runs.
#[cfg_attr(not(feature = "bpf-jit"), expect(dead_code))]
pub const JIT_LOOP_WORK: usize = 1 << 21;
/// In one program. Past it, the interpreter runs.
#[cfg_attr(not(feature = "bpf-jit"), expect(dead_code))]
pub const JIT_INSTRUCTIONS: usize = 16_384;
/// In one program. Past it, the code is not optimised.
#[cfg_attr(not(feature = "bpf-jit"), expect(dead_code))]
pub const OPTIMISED_INSTRUCTIONS: usize = 2048;
/// In one program. Past it, there is no quick form.
#[cfg_attr(not(feature = "bpf-jit"), expect(dead_code))]
pub const QUICK_INSTRUCTIONS: usize = 512;
/// The host's stack that one compiled function may take.
#[cfg_attr(not(feature = "bpf-jit"), expect(dead_code))]
pub const JIT_FRAME_BYTES: u32 = 2048;

/// The fuel that the quick form allows one search. Past it, the full form runs.
pub const QUICK_SEARCH: u32 = 1024;
/// A constant string that the analysis follows, and one that is compared without a call.
pub const LITERAL_BYTES: usize = 256;
pub const INLINE_TEXT_BYTES: usize = 64;

pub const FRAME_BYTES: usize = 512;
pub const CALL_DEPTH: usize = 8;
pub const DEFAULT_FUEL: u32 = 1 << 22;
/// Leaves room for the largest single charge in a `u32`.
pub const MOST_FUEL: u32 = 1 << 30;
/// Ring buffer records that one run may hold unsubmitted.
pub const RESERVATIONS: usize = 8;
/// Different maps that one run may find in maps of maps.
pub const INNER_MAPS: usize = 16;
/// For the items that one run takes from collections.
pub const ITEM_WORDS: usize = 1 << 20;
/// A program's own string, when it gives that to `lsm_equals` or its like.
pub const TEXT_BYTES: usize = 4096;
/// As in Linux.
pub const LOOPS: u32 = 1 << 23;

/// Sections of global data count as maps.
pub const MAPS: usize = 100;
/// For all the maps of an object.
pub const MAP_BYTES: u64 = 256 << 20;
/// Values in one map.
pub const MAP_SLOTS: u64 = 1 << 24;
pub const KEY_BYTES: u32 = 4096;
/// Live tasks or inodes with a value in one storage map, and the bytes of those values.
pub const STORAGE_OWNERS: u64 = 1 << 18;
pub const STORAGE_BYTES: u64 = 16 << 20;
/// Unread records in one perf event array.
pub const PERF_BYTES: usize = 1 << 20;

/// Obstacles, and warnings, in a report.
pub const FINDINGS: usize = 256;

// The largest charges are for a size of 32 bits, and for visiting every key of a map.
const _: () = assert!(MOST_FUEL as u64 + (1 << 32) / 16 <= u32::MAX as u64);
const _: () = assert!(MOST_FUEL as u64 + MAP_BYTES / 16 + 8 * MAP_SLOTS <= u32::MAX as u64);

pub const TRACE_LINES: usize = 1024;
pub const TRACE_LINE_BYTES: usize = 1024;
