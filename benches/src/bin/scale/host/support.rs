// The part of the generated host's library that does not depend on its size.

use lsm_core::{Backend, Stack, hooks, module};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

/// Names the hook that is to refuse, and the modules that refuse it.
pub struct Task {
    hook: u16,
    refusing: u32,
}

#[derive(Debug, PartialEq)]
pub struct Denied {
    module: u16,
    hook: u16,
}

pub type Verdict = Result<(), Denied>;

/// A function of the host, with the hooks at its sites.
pub type Operation = (fn(&Task) -> Verdict, &'static [u16]);

#[inline]
fn decide(task: &Task, module: u16, hook: u16) -> Verdict {
    if task.hook == hook && task.refusing & (1 << module) != 0 {
        return Err(Denied { module, hook });
    }
    Ok(())
}

static REFUSE_FORCED_WRITES: AtomicBool = AtomicBool::new(false);

/// Takes the place of the C library's, to answer as a kernel that refuses forced writes does.
#[unsafe(no_mangle)]
unsafe extern "C" fn pwrite64(file: i32, bytes: *const u8, len: usize, offset: i64) -> isize {
    if REFUSE_FORCED_WRITES.load(Relaxed) {
        // SAFETY: this thread's `errno` is always writable.
        unsafe { *libc::__errno_location() = libc::EIO };
        return -1;
    }
    // SAFETY: the caller upholds the system call's contract.
    unsafe { libc::syscall(libc::SYS_pwrite64, file, bytes, len, offset) as isize }
}

/// Boots and checks every site against every module. Prints the nanoseconds that boot took, and
/// the code writer's name or why there is none.
pub fn run(operations: &[Operation]) {
    let refuse = std::env::args().any(|argument| argument == "--refuse-forced-writes");
    REFUSE_FORCED_WRITES.store(refuse, Relaxed);

    let start = Instant::now();
    let booted = builder().allow_remap().boot();
    let elapsed = start.elapsed();
    let report = booted.unwrap_or_else(|error| panic!("boot failed: {error}"));

    let outcome = match (report.backend(), report.writer()) {
        (Backend::Patched, Some(writer)) => {
            let written: usize = operations.iter().map(|(_, hooks)| hooks.len()).sum();
            let found: usize = report.hooks().iter().map(|hook| hook.sites()).sum();
            assert!(found >= written, "boot found {found} of {written} sites");
            format!("{writer:?}")
        }
        (Backend::Portable(reason), _) => reason.to_string(),
        (backend, _) => panic!("the host is {backend}"),
    };

    for (operation, hooks) in operations {
        for &hook in *hooks {
            // Each module in turn is the first of those that refuse; at last none refuses.
            for first in 0..=MODULES {
                let refusing = u32::MAX << first;
                let present = refusing & MODULES_ON_HOOK[usize::from(hook)];
                let expected = (present != 0).then(|| Denied {
                    module: present.trailing_zeros() as u16,
                    hook,
                });
                assert_eq!(operation(&Task { hook, refusing }).err(), expected);
            }
        }
    }
    println!("{} {outcome}", elapsed.as_nanos());
}
