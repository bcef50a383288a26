//! aarch64. The pointer is `x0`. A shim takes the frame in `x2` and returns it in `x1`, so the two
//! are kept equal. The site leaves its return address in `x20`, so the slots need no stack.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::arch::{asm, naked_asm};

use super::interface::{Arch, Op, OutOfReach, PROBE_BYTES, Path};
use crate::dispatch::patch::address::Address;
use crate::dispatch::patch::records::{
    describe_gate, describe_jump, describe_skip, recorded, section,
};
use crate::set::hook::Declared;

pub(in crate::dispatch::patch) struct Aarch64;

const POINTER: u32 = 0;
const RETURNED_FRAME: u32 = 1;
const FRAME: u32 = 2;
const SCRATCH: u32 = 9;
const SITE: u32 = 20;
const LINK: u32 = 30;

const B: u32 = 0x1400_0000;
const BL: u32 = 0x9400_0000;
const NOP: u32 = 0xd503_201f;
const CBZ: u32 = 0xb400_0000;
const CBNZ: u32 = 0xb500_0000;

impl Arch for Aarch64 {
    const BYTES_PER_HOOK: usize = 1024;
    const JUMP_BYTES: usize = 4;
    const BLANK_BYTES: usize = 20;
    /// `udf #0`.
    const BLANK: u8 = 0;
    const FLIP_BYTES: usize = 4;

    #[inline(always)]
    fn jump<K>() -> bool {
        // SAFETY: this jumps to the label or, flipped, does nothing.
        unsafe {
            asm!(
                recorded!(r"b \target"),
                describe = sym describe_jump::<K>,
                target = label { return true },
                options(nomem, nostack, preserves_flags),
            );
        }
        false
    }

    #[inline(always)]
    fn skip<K>() -> bool {
        // SAFETY: this does nothing or, flipped, jumps to the label.
        unsafe {
            asm!(
                recorded!("nop"),
                describe = sym describe_skip::<K>,
                target = label { return true },
                options(nomem, nostack, preserves_flags),
            );
        }
        false
    }

    #[inline(always)]
    unsafe fn call<K>(frame: *mut ()) -> Path {
        // SAFETY: the gate skips the blank until `install` has filled it with a call to shims for
        // `K`. They follow the C ABI, take the frame that the caller vouches for, and never unwind.
        unsafe {
            asm!(
                "adr x20, 3f",
                recorded!(r"b \target"),
                ".fill {blank_bytes}, 1, {blank}",
                // `cbz` might not reach the label in a very large function.
                "3: cbnz x1, 4f",
                "b {stopped}",
                "4:",
                blank_bytes = const Self::BLANK_BYTES,
                blank = const Self::BLANK,
                describe = sym describe_gate::<K>,
                target = label { return Path::NotPatched },
                stopped = label { return Path::Stopped },
                in("x1") frame,
                in("x2") frame,
                out("x20") _,
                clobber_abi("C"),
            );
        }
        Path::Passed
    }

    fn slot_space<S: Declared>() -> Address {
        Address::of(slots::<S> as *const ())
    }

    #[inline(always)]
    fn records() -> (Address, Address) {
        let (start, end);
        // SAFETY: this only computes two addresses.
        unsafe {
            asm!(
                concat!(".hidden __start_", section!(), ", __stop_", section!()),
                concat!("adrp {start}, __start_", section!()),
                concat!("add {start}, {start}, :lo12:__start_", section!()),
                concat!("adrp {end}, __stop_", section!()),
                concat!("add {end}, {end}, :lo12:__stop_", section!()),
                start = out(reg) start,
                end = out(reg) end,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        (Address(start), Address(end))
    }

    /// `b` and `nop` are among the few instructions that the architecture lets one thread exchange
    /// while another runs them.
    fn jump_and_no_op(at: Address, to: Address) -> Result<[Vec<u8>; 2], OutOfReach> {
        Ok([branch(B, at, to)?, NOP].map(|word| word.to_le_bytes().into()))
    }

    fn encode(op: Op, at: Address, code: &mut Vec<u8>) -> Result<(), OutOfReach> {
        let words: &[u32] = match op {
            Op::Load(address) => &[0, 1, 2, 3].map(|half| load_halfword(POINTER, address, half)),
            Op::BranchOnFlag { offset, set, to } => &[
                add(SCRATCH, POINTER, offset),
                load_acquire_byte(SCRATCH, SCRATCH),
                compare_and_branch(if set { CBNZ } else { CBZ }, SCRATCH, at.add(8), to)?,
            ],
            Op::Enter | Op::Leave => &[],
            Op::Call(to) => &[branch(BL, at, to)?],
            Op::BranchIfStopped(to) => &[
                compare_and_branch(CBZ, RETURNED_FRAME, at, to)?,
                mov(FRAME, RETURNED_FRAME),
            ],
            Op::TailCall(to) => &[mov(LINK, SITE), branch(B, at.add(4), to)?],
            // There is no return thunk here.
            Op::Return { .. } => &[ret(SITE)],
        };
        code.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        Ok(())
    }
}

/// The distance in instructions, as a signed field of `bits` bits.
fn distance(at: Address, to: Address, bits: u32) -> Result<u32, OutOfReach> {
    let words = to.relative_to(at) / 4;
    if !(-(1 << (bits - 1))..1 << (bits - 1)).contains(&words) {
        return Err(OutOfReach);
    }
    Ok(words as u32 & ((1 << bits) - 1))
}

fn branch(opcode: u32, at: Address, to: Address) -> Result<u32, OutOfReach> {
    Ok(opcode | distance(at, to, 26)?)
}

fn compare_and_branch(opcode: u32, rt: u32, at: Address, to: Address) -> Result<u32, OutOfReach> {
    Ok(opcode | distance(at, to, 19)? << 5 | rt)
}

/// `movz` for the lowest halfword of `value`, `movk` for the others.
fn load_halfword(rd: u32, value: Address, half: u32) -> u32 {
    let opcode = if half == 0 { 0xd280_0000 } else { 0xf280_0000 };
    opcode | half << 21 | u32::from((value.0 >> (16 * half)) as u16) << 5 | rd
}

fn add(rd: u32, rn: u32, immediate: u8) -> u32 {
    0x9100_0000 | u32::from(immediate) << 10 | rn << 5 | rd
}

fn load_acquire_byte(rt: u32, rn: u32) -> u32 {
    0x08df_fc00 | rn << 5 | rt
}

fn mov(rd: u32, rm: u32) -> u32 {
    0xaa00_03e0 | rm << 16 | rd
}

fn ret(rn: u32) -> u32 {
    0xd65f_0000 | rn << 5
}

/// Blank space for slots. Sites call into its middle; nothing calls it as a function.
#[unsafe(naked)]
unsafe extern "C" fn slots<S: Declared>() {
    naked_asm!(
        ".cfi_startproc",
        ".cfi_register x30, x20",
        ".fill {bytes}, 1, {blank}",
        // Never run. It stops the linker from folding two sets' blank spaces into one.
        "b {distinct}",
        ".cfi_endproc",
        bytes = const S::HOOKS.len() * Aarch64::BYTES_PER_HOOK + PROBE_BYTES,
        blank = const Aarch64::BLANK,
        distinct = sym describe_jump::<S>,
    )
}
