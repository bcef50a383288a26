// The part of the generated host's library that does not depend on its size.

use lsm_core::{Stack, hooks, module};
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

/// Boots, checks every site against every module, and prints the nanoseconds that boot took.
pub fn run(operations: &[Operation]) {
    let start = Instant::now();
    let booted = builder().require_patched().boot();
    let elapsed = start.elapsed();
    let report = booted.unwrap_or_else(|error| panic!("boot failed: {error}"));

    let written: usize = operations.iter().map(|(_, hooks)| hooks.len()).sum();
    let found: usize = report.hooks().iter().map(|hook| hook.sites()).sum();
    assert!(found >= written, "boot found {found} of {written} sites");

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
    println!("{}", elapsed.as_nanos());
}
