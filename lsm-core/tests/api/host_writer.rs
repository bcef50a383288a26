//! Patching through a `CodeWriter`, as a kernel does.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use lsm_core::{Backend, CodeWriter, Error, Stack, Writer};

use crate::fixture::{
    Denied, Host, Security, in_own_process, in_own_processes, scripted, switched,
};

/// Makes the pages writable for a moment, where a kernel would use a second mapping.
pub struct Poke {
    /// How many more writes succeed. Each later one stores its first half, and fails.
    writes_left: AtomicUsize,
    /// Whether a write that fails says that it succeeded.
    lies: bool,
    synced: AtomicBool,
}

pub static POKE: Poke = Poke::failing_after(usize::MAX);

impl Poke {
    const fn failing_after(writes: usize) -> Self {
        Self {
            writes_left: AtomicUsize::new(writes),
            lies: false,
            synced: AtomicBool::new(true),
        }
    }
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
        let code = &code[..if fails {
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

#[test]
fn a_writer_that_fails_at_any_point_leaves_the_verdicts_right() {
    in_own_process(|| {
        // A process for each number of writes, until there are enough.
        let needed = (0..).find(|&writes| {
            // SAFETY: the child has this one thread, and only boots and exits.
            match unsafe { libc::fork() } {
                0 => {
                    let (poke, stack) = boot(Poke::failing_after(writes), false);
                    let backend = stack.unwrap().report().backend();
                    let right = std::panic::catch_unwind(assert_verdicts).is_ok()
                        && poke.synced.load(SeqCst);
                    let explained = backend
                        .to_string()
                        .contains("the host's code writer failed: no more writes");
                    let status = match backend {
                        Backend::Patched if right => 0,
                        _ if right && explained => 1,
                        _ => 2,
                    };
                    // SAFETY: `_exit` has no precondition.
                    unsafe { libc::_exit(status) }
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
            }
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
