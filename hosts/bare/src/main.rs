//! A `no_std` host with hooks, blobs and switches. The C library stands in for a kernel's
//! allocator and console.

#![no_std]
#![no_main]

extern crate alloc;

use alloc::format;
use core::alloc::{GlobalAlloc, Layout};
use core::convert::Infallible;
use core::sync::atomic::{AtomicU32, Ordering};

use lsm_core::{Blobs, Key, Stack, Switch, guard, hooks, module};

struct Task {
    blobs: Blobs<Task>,
}

#[hooks(Security)]
trait Hooks {
    fn task_fork(&self, task: &Task) -> Result<(), i32>;
}

struct OneChild {
    forks: Key<Task, AtomicU32>,
    switch: Switch,
}

#[module(name = "one-child")]
impl Hooks for OneChild {
    fn task_fork(&self, task: &Task) -> Result<(), i32> {
        match self.forks.get(&task.blobs).fetch_add(1, Ordering::Relaxed) {
            0 => Ok(()),
            _ => Err(libc::EAGAIN),
        }
    }
}

#[guard(Security::task_fork(task))]
fn fork(task: &Task) -> Result<(), i32> {
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let builder = Stack::<Security>::builder().module_with(|cx| {
        Ok::<_, Infallible>(OneChild {
            forks: cx.blob(),
            switch: cx.switch(Security::TASK_FORK, true),
        })
    });
    print(&format!("{}\n", builder.boot().unwrap().backend()));

    let stack = Stack::<Security>::booted().unwrap();
    let blobs = stack.blobs().unwrap();
    let task = Task { blobs };
    assert_eq!([fork(&task), fork(&task)], [Ok(()), Err(libc::EAGAIN)]);
    stack
        .module::<OneChild>()
        .unwrap()
        .switch
        .set(false)
        .unwrap();
    assert_eq!(fork(&task), Ok(()));
    0
}

fn print(text: &str) {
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
