//! What Linux's writers must know of the processor.

#![allow(unsafe_code)]

use core::arch::asm;

use crate::dispatch::patch::address::Address;

/// Whether jumps can be flipped safely by one long write that repeats the bytes between them. On
/// aarch64 a long copy may move half an instruction at a time.
pub(super) const JOINS_FLIPS: bool = cfg!(target_arch = "x86_64");

/// Whether the kernel's `memcpy` on this machine makes a flip in one store. Where an aarch64 processor
/// has the memory-copy instructions Linux uses them, and they may store a byte at a time.
pub(super) fn kernel_writes_flips_whole() -> bool {
    const HWCAP2_MOPS: libc::c_ulong = 1 << 43;
    // SAFETY: `getauxval` has no precondition.
    cfg!(target_arch = "x86_64") || unsafe { libc::getauxval(libc::AT_HWCAP2) } & HWCAP2_MOPS == 0
}

/// Makes instruction fetches see what was written. The processor needs nothing,
/// but Valgrind would go on running its translation of the old code.
///
/// # Safety
///
/// The range must be mapped.
#[cfg(target_arch = "x86_64")]
pub(super) unsafe fn flush(start: Address, len: usize) {
    const VALGRIND_DISCARD_TRANSLATIONS: usize = 0x1002;
    let request = [VALGRIND_DISCARD_TRANSLATIONS, start.0, len, 0, 0, 0];
    // SAFETY: the rotations add up to 128 bits and so change nothing. Valgrind takes them as a
    // request at `rax`, and answers in `rdx`.
    unsafe {
        asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") &request,
            inout("rdx") 0usize => _,
            out("rdi") _,
            options(nostack),
        );
    }
}

/// Cleans the data cache to the point of unification, then invalidates the instruction cache.
///
/// # Safety
///
/// The range must be mapped.
#[cfg(target_arch = "aarch64")]
pub(super) unsafe fn flush(start: Address, len: usize) {
    let cache_type: usize;
    // SAFETY: Linux lets user code read `CTR_EL0`.
    unsafe { asm!("mrs {}, ctr_el0", out(reg) cache_type, options(nomem, nostack)) };
    let lines = |log2_words: usize| {
        let size = 4 << (log2_words & 0xf);
        (start.0 & !(size - 1)..start.0 + len).step_by(size)
    };
    // SAFETY: maintenance changes no data, and the caller vouches that the lines are mapped.
    unsafe {
        lines(cache_type >> 16).for_each(|at| asm!("dc cvau, {}", in(reg) at, options(nostack)));
        asm!("dsb ish", options(nostack));
        lines(cache_type).for_each(|at| asm!("ic ivau, {}", in(reg) at, options(nostack)));
        asm!("dsb ish", "isb", options(nostack));
    }
}
