//! Patching through a `CodeWriter`, as a kernel does.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use lsm_core::{Backend, CodeWriter, Error, Stack, Writer};

use crate::fixture::{
    Denied, Host, Security, in_own_process, in_own_processes, scripted, switched,
};

/// Makes the pages writable for a moment, where a kernel would use a second mapping.
pub struct Poke {
    /// How many more writes succeed. Each later one fails.
    writes_left: AtomicUsize,
    /// Whether a write that fails stores everything. If not, it stores half of a fill, and no flip.
    lands: bool,
    /// Whether only one write fails, so that boot can go back.
    recovers: bool,
    failed: AtomicBool,
    /// What each write replaced, from the last sync to the first failure.
    replaced: Mutex<Vec<(usize, Vec<u8>)>>,
    /// Whether a write that fails says that it succeeded.
    lies: bool,
    synced: AtomicBool,
}

pub static POKE: Poke = Poke::failing_after(usize::MAX);

impl Poke {
    const fn failing_after(writes: usize) -> Self {
        Self {
            writes_left: AtomicUsize::new(writes),
            lands: false,
            recovers: false,
            failed: AtomicBool::new(false),
            replaced: Mutex::new(Vec::new()),
            lies: false,
            synced: AtomicBool::new(true),
        }
    }

    /// Each bit of `mode` chooses one way to fail.
    fn in_mode(mode: u64, writes: usize) -> Self {
        Self {
            lands: mode & 1 != 0,
            recovers: mode & 2 != 0,
            ..Self::failing_after(writes)
        }
    }

    fn assert_rolled_back(&self) {
        let replaced = self.replaced.lock().unwrap();
        assert!(!replaced.is_empty());
        for (at, old) in replaced.iter() {
            // SAFETY: boot asked for a write there.
            assert_eq!(unsafe { read(*at, old.len()) }, *old);
        }
    }
}

const MODES: u64 = 4;

/// # Safety
///
/// The range must be code.
unsafe fn read(at: usize, len: usize) -> Vec<u8> {
    // SAFETY: code is readable.
    let byte = |at| unsafe { (at as *const u8).read_volatile() };
    (at..at + len).map(byte).collect()
}

// SAFETY: only the given bytes change, an aligned instruction in one store. No test boots twice at
// once, and changing a page's protection interrupts the other processors that run this program.
unsafe impl CodeWriter for Poke {
    unsafe fn write(&self, at: usize, code: &[u8]) -> Result<(), &'static str> {
        self.synced.store(false, SeqCst);
        let spend = |left: usize| left.checked_sub(1);
        let fails = self
            .writes_left
            .fetch_update(SeqCst, SeqCst, spend)
            .is_err();
        if !self.failed.fetch_or(fails, SeqCst) {
            // SAFETY: the caller's promise.
            let old = unsafe { read(at, code.len()) };
            self.replaced.lock().unwrap().push((at, old));
        }
        if fails && self.recovers {
            self.writes_left.store(usize::MAX, SeqCst);
        }
        let code = &code[..if fails && !self.lands {
            code.len() / 8 * 4
        } else {
            code.len()
        }];
        let page = at & !4095;
        let protect = |extra: i32| {
            let protection = libc::PROT_READ | libc::PROT_EXEC | extra;
            // SAFETY: the pages stay executable. The suite's own `mprotect` would refuse this.
            let status = unsafe {
                libc::syscall(libc::SYS_mprotect, page, at + code.len() - page, protection)
            };
            assert_eq!(status, 0);
        };
        protect(libc::PROT_WRITE);
        unsafe extern "C" {
            fn __clear_cache(start: *mut c_void, end: *mut c_void);
        }
        // SAFETY: the caller's promise, and the range is writable.
        unsafe {
            match code.try_into() {
                Ok(word) => (at as *mut [u8; 4]).write_volatile(word),
                Err(_) => (at as *mut u8).copy_from(code.as_ptr(), code.len()),
            }
            __clear_cache(at as _, (at + code.len()) as _);
        }
        protect(0);
        if fails && !self.lies {
            Err("no more writes")
        } else {
            Ok(())
        }
    }

    fn sync(&self) {
        self.synced.store(true, SeqCst);
        if !self.failed.load(SeqCst) {
            self.replaced.lock().unwrap().clear();
        }
    }
}

fn boot(poke: Poke, required: bool) -> (&'static Poke, Result<&'static Stack<Security>, Error>) {
    let poke = Box::leak(Box::new(poke));
    let builder = switched(scripted(Stack::builder(), 0..2), 2, false).code_writer(poke);
    let builder = if required {
        builder.require_patched()
    } else {
        builder
    };
    (poke, builder.boot_stack())
}

fn assert_verdicts() {
    for on in [true, false] {
        Host::Booted.switch(2).unwrap().set(on).unwrap();
        assert_eq!(Host::Booted.decide(0b010), (Err(Denied(1)), vec![0, 1]));
        assert_eq!(Host::Booted.decide(0b100).0.err(), on.then_some(Denied(2)));
        assert_eq!(Security::query(0b10, &mut Vec::new()), Some("m1"));
        assert_eq!(Security::unused(), Ok(()));
    }
}

#[test]
fn boot_syncs_its_writes_and_switches_make_none() {
    in_own_process(|| {
        let (poke, stack) = boot(Poke::failing_after(usize::MAX), true);
        let report = stack.unwrap().report();
        assert_eq!(report.writer(), Some(Writer::Host));
        assert!(report.gated_switches() && poke.synced.load(SeqCst));
        let left = poke.writes_left.load(SeqCst);
        assert_verdicts();
        assert_eq!(poke.writes_left.load(SeqCst), left);
    });
}

/// Forks a process for each number of writes, until `is_enough` says so in one.
fn writes_needed(is_enough: impl Fn(usize) -> bool) -> Option<usize> {
    // SAFETY: the child has this one thread, and only boots and exits.
    (0..).find(|&writes| match unsafe { libc::fork() } {
        0 => {
            let enough = catch_unwind(AssertUnwindSafe(|| is_enough(writes)));
            // SAFETY: `_exit` has no precondition.
            unsafe { libc::_exit(enough.map_or(2, |enough| (!enough).into())) }
        }
        child => {
            let mut status = -1;
            // SAFETY: `status` is valid for a write.
            unsafe { libc::waitpid(child, &mut status, 0) };
            assert!(
                [0, 1 << 8].contains(&status),
                "{status:#x} after {writes} writes"
            );
            status == 0
        }
    })
}

const EXPLANATION: &str = "the host's code writer failed: no more writes";

#[test]
fn a_writer_that_fails_at_any_point_leaves_the_verdicts_right() {
    in_own_processes(MODES, |mode| {
        let needed = writes_needed(|writes| {
            let (poke, stack) = boot(Poke::in_mode(mode, writes), false);
            let backend = stack.unwrap().report().backend();
            assert_verdicts();
            assert!(poke.synced.load(SeqCst));
            if !poke.failed.load(SeqCst) {
                assert_eq!(*backend, Backend::Patched);
                return true;
            }
            assert!(backend.to_string().contains(EXPLANATION), "{backend}");
            if poke.recovers {
                poke.assert_rolled_back();
            }
            false
        });
        assert!(needed > Some(10));
    });
}

#[test]
fn a_required_boot_that_failed_can_be_tried_again() {
    in_own_processes(MODES, |mode| {
        let needed = writes_needed(|writes| {
            let poke: &Poke = Box::leak(Box::new(Poke::in_mode(mode, writes)));
            // Other modules than the next boot's, so that code left behind would show.
            let builder = scripted(Stack::builder(), 5..9).code_writer(poke);
            let Err(error) = builder.require_patched().boot() else {
                return true;
            };
            assert!(error.to_string().contains(EXPLANATION), "{error}");
            assert!(Stack::<Security>::booted().is_none());
            if poke.recovers {
                poke.assert_rolled_back();
            }

            // Code that could not be taken back may keep the next boot from patching.
            let (_, stack) = boot(Poke::failing_after(usize::MAX), poke.recovers);
            let backend = stack.unwrap().report().backend();
            assert!(*backend == Backend::Patched || !poke.recovers, "{backend}");
            assert_verdicts();
            false
        });
        assert!(needed > Some(10));
    });
}

#[test]
fn a_write_that_was_not_made_is_noticed() {
    in_own_processes(2, |writes| {
        let poke = Poke {
            lies: true,
            ..Poke::failing_after(writes as usize * 4)
        };
        let error = boot(poke, true).1.unwrap_err().to_string();
        assert!(
            error.ends_with("it reported a write that it did not make"),
            "{error}"
        );
    });
}

#[test]
#[cfg(not(feature = "std"))]
fn without_std_a_panic_that_would_unwind_out_of_a_slot_aborts() {
    in_own_process(|| {
        let builder = scripted(Stack::builder(), 0..2).code_writer(&POKE);
        builder.require_patched().boot().unwrap();
        let mut status = -1;
        // SAFETY: the child has this one thread, and `status` is valid for a write.
        unsafe {
            match libc::fork() {
                0 => {
                    _ = std::panic::catch_unwind(|| Security::run(&|_| panic!("in a slot")));
                    libc::_exit(0)
                }
                child => libc::waitpid(child, &mut status, 0),
            }
        };
        assert!(libc::WIFSIGNALED(status) && libc::WTERMSIG(status) == libc::SIGABRT);
    });
}
