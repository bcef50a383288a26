//! Writes the kernel's read-only text, through a second mapping of it.

use core::ptr;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use lsm_core::CodeWriter;

/// How far above the text machine.s maps it again, writable and not executable.
const ALIAS_OFFSET: usize = 1 << 30;

unsafe extern "C" {
    static text_start: u8;
    static text_end: u8;
}

pub struct Alias;

// SAFETY: `write` stores only the bytes given, each in one store. There is one processor, and `sync`
// serialises it. Neither has any state.
unsafe impl CodeWriter for Alias {
    unsafe fn write(&self, at: usize, code: &[u8]) -> Result<(), &'static str> {
        if at < (&raw const text_start).addr() || at + code.len() > (&raw const text_end).addr() {
            return Err("the address is outside the text");
        }
        let alias = ptr::with_exposed_provenance_mut::<u8>(at + ALIAS_OFFSET);
        for (offset, &byte) in code.iter().enumerate() {
            // SAFETY: all of the text has an alias, and the caller vouches for the change.
            unsafe { alias.add(offset).write_volatile(byte) };
        }
        Ok(())
    }

    /// With more processors, this would interrupt each of them and wait until it had done the same.
    fn sync(&self) {
        core::arch::x86_64::__cpuid(0);
    }
}

/// Makes this many writes. It gives up half way through each later one.
pub struct Failing(pub AtomicUsize);

// SAFETY: as for `Alias`. A write that fails leaves each byte as it was or as asked.
unsafe impl CodeWriter for Failing {
    unsafe fn write(&self, at: usize, code: &[u8]) -> Result<(), &'static str> {
        if self
            .0
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1))
            .is_ok()
        {
            // SAFETY: the caller's promise.
            return unsafe { Alias.write(at, code) };
        }
        // SAFETY: the caller's promise covers any part of the write.
        unsafe { Alias.write(at, &code[..code.len() / 2]) }?;
        Err("it has no writes left")
    }

    fn sync(&self) {
        Alias.sync();
    }
}

/// Shows why the kernel needs a writer: this takes a page fault.
pub fn store_directly() {
    // SAFETY: this changes no bit, even if the store is let through.
    unsafe { core::arch::asm!("or byte ptr [{}], 0", in(reg) &raw const text_start) };
}
