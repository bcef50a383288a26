//! One lock for every version of this crate in an executable or library, whose sites share pages.
//!
//! The linker merges it by name, so it needs no `/proc`, and no system call unless threads contend.
//! **Its name, layout and protocol must never change.**

#![allow(unsafe_code)]

use core::arch::asm;
use core::ffi::c_int;
use core::ptr;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

#[repr(C)]
pub(super) struct Lock {
    /// The holder's `pthread_self`, or zero. One store both locks and names the holder, so a signal
    /// handler can always tell whether its own thread has the lock.
    owner: AtomicUsize,
    /// A futex: one if a thread may be waiting.
    contended: AtomicU32,
    /// Whether the holder is in a boot or a switch, and not only holding the lock across `fork`.
    pub(super) busy: AtomicBool,
}

#[cfg(target_arch = "x86_64")]
macro_rules! load_address {
    () => {
        "lea {0}, [rip + lsm_core_code_lock]"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! load_address {
    () => {
        "adrp {0}, lsm_core_code_lock\nadd {0}, {0}, :lo12:lsm_core_code_lock"
    };
}

impl Lock {
    /// Not inlined, since a copy in another library would find that library's lock.
    #[inline(never)]
    pub(super) fn get() -> &'static Self {
        const { assert!(size_of::<Self>() == 16 && align_of::<Self>() == 8) };
        let lock: *const Self;
        // SAFETY: a common symbol is zeroed static memory, here of this type's size and alignment.
        // Every version that declares it uses it as this type.
        unsafe {
            asm!(
                ".comm lsm_core_code_lock, 16, 8",
                ".hidden lsm_core_code_lock",
                load_address!(),
                out(reg) lock,
                options(nomem, nostack, preserves_flags),
            );
            &*lock
        }
    }

    /// Waits for the lock. False if this thread had it already, and so must not release it.
    pub(super) fn acquire(&self) -> bool {
        // SAFETY: `pthread_self` has no precondition. A forked child has its parent thread's value.
        let thread = unsafe { libc::pthread_self() } as usize;
        loop {
            match self.owner.compare_exchange(0, thread, SeqCst, SeqCst) {
                Ok(_) => return true,
                Err(owner) if owner == thread => return false,
                Err(_) => self.contended.store(1, SeqCst),
            }
            if self.owner.load(SeqCst) != 0 {
                self.futex(libc::FUTEX_WAIT_BITSET, 1);
            }
        }
    }

    pub(super) fn release(&self) {
        self.owner.store(0, SeqCst);
        if self.contended.swap(0, SeqCst) == 1 {
            self.futex(libc::FUTEX_WAKE, c_int::MAX);
        }
    }

    /// With the operations that `std`'s mutex uses, which a seccomp filter will have allowed for.
    fn futex(&self, operation: c_int, value: c_int) {
        let (word, no_timeout) = (self.contended.as_ptr(), ptr::null::<libc::timespec>());
        let (operation, any_waker) = (operation | libc::FUTEX_PRIVATE_FLAG, u32::MAX);
        // SAFETY: `word` is a live atomic. The caller allows for an early return.
        unsafe {
            libc::syscall(
                libc::SYS_futex,
                word,
                operation,
                value,
                no_timeout,
                0,
                any_waker,
            )
        };
    }
}
