//! Callgrind's client requests, numbered as in `valgrind/callgrind.h`.
#![allow(unsafe_code)]

/// Whether this processor's way of making a request is written below.
pub(super) const SUPPORTED: bool = cfg!(target_arch = "x86_64");

const BASE: usize = (b'C' as usize) << 24 | (b'T' as usize) << 16;

#[derive(Clone, Copy)]
#[repr(usize)]
pub(super) enum Request {
    /// Writes the counts to the next numbered file, and zeroes them.
    Dump = BASE,
    Zero = BASE + 1,
    /// Starts or stops counting the calling thread's events.
    ToggleCollection = BASE + 2,
    StartInstrumentation = BASE + 4,
}

impl Request {
    #[cfg(target_arch = "x86_64")]
    pub(super) fn send(self) {
        let words = [self as usize, 0, 0, 0, 0, 0];
        // SAFETY: on a processor the rotations add up to two full turns and the exchange changes
        // nothing. Valgrind recognises the sequence, reads six words at rax and answers in rdx.
        unsafe {
            std::arch::asm!(
                "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
                in("rax") words.as_ptr(),
                inout("rdx") 0_usize => _,
                options(nostack),
            );
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub(super) fn send(self) {}
}
