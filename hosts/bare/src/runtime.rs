//! The C library stands in for a kernel's allocator and console.

use alloc::format;
use core::alloc::{GlobalAlloc, Layout};

pub fn print(text: &str) {
    // SAFETY: the pointer and length are those of a live string.
    unsafe { libc::write(1, text.as_ptr().cast(), text.len()) };
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    print(&format!("{info}\n"));
    // SAFETY: `abort` has no precondition.
    unsafe { libc::abort() }
}

// This target's `alloc` was compiled to unwind, and refers to these. With `panic=abort` neither runs.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}

#[unsafe(no_mangle)]
extern "C" fn _Unwind_Resume() -> ! {
    unreachable!()
}

struct Malloc;

// SAFETY: `memalign` honours the size and the alignment, and `free` takes what it gives.
unsafe impl GlobalAlloc for Malloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: a layout's alignment is a power of two.
        unsafe { libc::memalign(layout.align(), layout.size()).cast() }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, _: Layout) {
        // SAFETY: the pointer came from `alloc`.
        unsafe { libc::free(pointer.cast()) }
    }
}

#[global_allocator]
static ALLOCATOR: Malloc = Malloc;

#[link(name = "c")]
unsafe extern "C" {}
