//! Loads arbitrary bytes as a policy, and questions whatever loads. `run.sh` seeds and runs it.

#![no_main]

#[path = "../../lsm-modules/tests/selinux/exercise.rs"]
mod exercise;
#[path = "../../lsm-modules/tests/selinux/heap.rs"]
mod heap;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    exercise::load_and_question(bytes);
});
