//! x86-64. The pointer is `rdi`. The frame is `rdx`, which is both a shim's third argument and the
//! second half of its result, so it passes from one module to the next without a move.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::arch::{asm, naked_asm};

use super::interface::{Arch, Op, OutOfReach, PROBE_BYTES, Path};
use crate::dispatch::patch::address::Address;
use crate::dispatch::patch::records::{
    describe_gate, describe_jump, describe_skip, recorded, section,
};
use crate::set::hook::Declared;

pub(in crate::dispatch::patch) struct X86_64;

/// `jmp rel32` and `test eax, imm32` differ in this byte alone, so a flip cannot tear.
const JMP_REL32: u8 = 0xe9;
const TEST_EAX_IMM32: u8 = 0xa9;

impl Arch for X86_64 {
    const BYTES_PER_HOOK: usize = 896;
    const JUMP_BYTES: usize = 5;
    const BLANK_BYTES: usize = 15;
    const BLANK: u8 = 0xcc;
    const FLIP_BYTES: usize = 1;

    #[inline(always)]
    fn jump<K>() -> bool {
        // SAFETY: this jumps to the label or, flipped, sets the flags and nothing else. The jump is
        // spelt in bytes so that the assembler cannot shorten it.
        unsafe {
            asm!(
                recorded!(".byte {jmp}", r".long \target - . - 4"),
                jmp = const JMP_REL32,
                describe = sym describe_jump::<K>,
                target = label { return true },
                options(nomem, nostack),
            );
        }
        false
    }

    #[inline(always)]
    fn skip<K>() -> bool {
        // SAFETY: this sets the flags and nothing else or, flipped, jumps to the label.
        unsafe {
            asm!(
                recorded!(".byte {test}", r".long \target - . - 4"),
                test = const TEST_EAX_IMM32,
                describe = sym describe_skip::<K>,
                target = label { return true },
                options(nomem, nostack),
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
                recorded!(".byte {jmp}", r".long \target - . - 4"),
                ".fill {blank_bytes}, 1, {blank}",
                "test rdx, rdx",
                "jz {stopped}",
                jmp = const JMP_REL32,
                blank_bytes = const Self::BLANK_BYTES,
                blank = const Self::BLANK,
                describe = sym describe_gate::<K>,
                target = label { return Path::NotPatched },
                stopped = label { return Path::Stopped },
                in("rdx") frame,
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
                concat!("lea {start}, [rip + __start_", section!(), "]"),
                concat!("lea {end}, [rip + __stop_", section!(), "]"),
                start = out(reg) start,
                end = out(reg) end,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        (Address(start), Address(end))
    }

    fn jump_and_no_op(at: Address, to: Address) -> Result<[Vec<u8>; 2], OutOfReach> {
        let mut jump = Vec::new();
        branch(&[JMP_REL32], at, to, &mut jump)?;
        let mut no_op = jump.clone();
        no_op[0] = TEST_EAX_IMM32;
        Ok([jump, no_op])
    }

    fn encode(op: Op, at: Address, code: &mut Vec<u8>) -> Result<(), OutOfReach> {
        const MOV_RDI_IMM64: [u8; 2] = [0x48, 0xbf];
        const CMP_BYTE_AT_RDI: [u8; 2] = [0x80, 0x7f];
        const TEST_RDX_RDX: [u8; 3] = [0x48, 0x85, 0xd2];
        const JZ_REL32: [u8; 2] = [0x0f, 0x84];
        const JNZ_REL32: [u8; 2] = [0x0f, 0x85];
        const CALL_REL32: u8 = 0xe8;
        const PUSH_RAX: u8 = 0x50;
        const POP_RAX: u8 = 0x58;
        const RET: u8 = 0xc3;

        match op {
            Op::Load(address) => {
                code.extend(MOV_RDI_IMM64);
                code.extend(address.0.to_le_bytes());
            }
            Op::BranchOnFlag { offset, set, to } => {
                let jump = if set { JNZ_REL32 } else { JZ_REL32 };
                let compare_and_jump = [&CMP_BYTE_AT_RDI[..], &[offset, 0], &jump].concat();
                branch(&compare_and_jump, at, to, code)?;
            }
            // The stack must be 16-byte aligned at a call.
            Op::Enter => code.push(PUSH_RAX),
            Op::Leave => code.push(POP_RAX),
            Op::Call(to) => branch(&[CALL_REL32], at, to, code)?,
            Op::BranchIfStopped(to) => {
                branch(&[&TEST_RDX_RDX[..], &JZ_REL32].concat(), at, to, code)?;
            }
            Op::TailCall(to) | Op::Return { through: Some(to) } => {
                branch(&[JMP_REL32], at, to, code)?
            }
            Op::Return { through: None } => code.push(RET),
        }
        Ok(())
    }
}

/// Appends `opcode`, then the distance from the instruction's end to `to`.
fn branch(opcode: &[u8], at: Address, to: Address, code: &mut Vec<u8>) -> Result<(), OutOfReach> {
    let end = at.add(opcode.len() + size_of::<i32>());
    let distance = i32::try_from(to.relative_to(end)).map_err(|_| OutOfReach)?;
    code.extend(opcode);
    code.extend(distance.to_le_bytes());
    Ok(())
}

/// Blank space for slots. Sites call into its middle; nothing calls it as a function.
#[unsafe(naked)]
unsafe extern "C" fn slots<S: Declared>() {
    naked_asm!(
        ".cfi_startproc",
        // CFA = (rsp + 16) & -16, which holds both before and after `Enter`, wherever that falls.
        ".cfi_escape 0x0f, 5, 0x77, 16, 0x09, 0xf0, 0x1a",
        ".fill {bytes}, 1, {blank}",
        // Never run. It stops the linker from folding two sets' blank spaces into one.
        "jmp {distinct}",
        ".cfi_endproc",
        bytes = const S::HOOKS.len() * X86_64::BYTES_PER_HOOK + PROBE_BYTES,
        blank = const X86_64::BLANK,
        distinct = sym describe_jump::<S>,
    )
}
