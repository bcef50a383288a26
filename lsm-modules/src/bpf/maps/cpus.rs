//! The "CPUs" of per-CPU arrays.
//!
//! Programs use those arrays as scratch space, and a thread can be preempted at any moment. So a
//! run has one set of copies to itself, from its first use of such an array until it ends.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;

#[repr(align(128))]
#[derive(Default)]
struct Cpu(Mutex<()>);

#[derive(Clone)]
pub struct Cpus(Arc<[Cpu]>);

impl Cpus {
    pub fn count() -> u32 {
        static COUNT: LazyLock<u32> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get) as u32);
        *COUNT
    }

    /// Waits only when all are taken. Their holders are runs, which end and never nest.
    pub fn lease(&self) -> (u32, MutexGuard<'_, ()>) {
        thread_local!(static LAST: Cell<usize> = const { Cell::new(0) });
        let last = LAST.get();
        for cpu in (last..self.0.len()).chain(0..last) {
            if let Ok(guard) = self.0[cpu].0.try_lock() {
                LAST.set(cpu);
                return (cpu as u32, guard);
            }
        }
        let guard = self.0[last].0.lock();
        (last as u32, guard.unwrap_or_else(PoisonError::into_inner))
    }
}

impl Default for Cpus {
    fn default() -> Self {
        Self((0..Self::count()).map(|_| Cpu::default()).collect())
    }
}
