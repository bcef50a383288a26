//! Counts a program's heap use.
//!
//! ```
//! #[global_allocator]
//! static HEAP: benches::heap::Counting = benches::heap::Counting::new();
//!
//! let (kept, usage) = HEAP.measure(|| {
//!     std::hint::black_box(vec![0_u8; 500]);
//!     vec![0_u8; 100]
//! });
//! assert_eq!((usage.allocations, usage.retained, usage.peak), (2, kept.len(), 500));
//! ```
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize, Ordering::Relaxed};

/// The system allocator, with counters that all threads share. Outside [`measure`](Self::measure)
/// it only tests a flag, so it can stay in a program that also takes times.
#[derive(Debug, Default)]
pub struct Counting {
    measuring: AtomicBool,
    allocations: AtomicUsize,
    growth: AtomicIsize,
    peak: AtomicIsize,
}

/// What a piece of work asked of the heap.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// Calls that allocated or resized a block.
    pub allocations: usize,
    /// Bytes by which the heap had grown at the end.
    pub retained: usize,
    /// Bytes by which the heap had grown at its largest.
    pub peak: usize,
}

impl Counting {
    /// An allocator that has counted nothing yet.
    pub const fn new() -> Self {
        Self {
            measuring: AtomicBool::new(false),
            allocations: AtomicUsize::new(0),
            growth: AtomicIsize::new(0),
            peak: AtomicIsize::new(0),
        }
    }

    /// Runs `work`, and returns its result with the whole process's heap use meanwhile.
    ///
    /// Measurements must not overlap, since they share the counters.
    pub fn measure<T>(&self, work: impl FnOnce() -> T) -> (T, Usage) {
        self.measuring.store(true, Relaxed);
        let result = work();
        self.measuring.store(false, Relaxed);
        let usage = Usage {
            allocations: self.allocations.swap(0, Relaxed),
            retained: self.growth.swap(0, Relaxed).max(0).cast_unsigned(),
            peak: self.peak.swap(0, Relaxed).cast_unsigned(),
        };
        (result, usage)
    }

    /// Counts `block`, unless the allocation failed, as `new` bytes in place of `old`.
    fn record(&self, block: *mut u8, old: usize, new: usize) -> *mut u8 {
        if self.measuring.load(Relaxed) && !block.is_null() {
            let change = new.cast_signed() - old.cast_signed();
            let growth = self.growth.fetch_add(change, Relaxed) + change;
            self.peak.fetch_max(growth, Relaxed);
            self.allocations.fetch_add(1, Relaxed);
        }
        block
    }
}

// SAFETY: every request goes to `System` unchanged, and its answer comes back unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds `GlobalAlloc::alloc`'s contract.
        self.record(unsafe { System.alloc(layout) }, 0, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds `GlobalAlloc::alloc_zeroed`'s contract.
        self.record(unsafe { System.alloc_zeroed(layout) }, 0, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller upholds `GlobalAlloc::realloc`'s contract; `System` made the block.
        let moved = unsafe { System.realloc(block, layout, size) };
        self.record(moved, layout.size(), size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if self.measuring.load(Relaxed) {
            self.growth.fetch_sub(layout.size().cast_signed(), Relaxed);
        }
        // SAFETY: the caller upholds `GlobalAlloc::dealloc`'s contract; `System` made the block.
        unsafe { System.dealloc(block, layout) }
    }
}
