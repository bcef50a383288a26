//! Attaching and detaching on the booted stack, under calling threads.

#![cfg(feature = "bpf")]

#[allow(dead_code)]
#[path = "bpf/host.rs"]
mod host;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::{fs, thread};

use lsm_core::Stack;
use lsm_modules::bpf::{Config, Loader};
use lsm_modules::{Errno, Security};

/// Ends the callers, also when the main thread panics.
const DONE: u64 = u64::MAX;

/// Counts up through four phases: detached, attaching, attached, detaching.
struct Phase(AtomicU64);

struct Finish<'a>(&'a Phase);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.0.store(DONE, SeqCst);
    }
}

/// Calls until the end, and returns how many verdicts it could check: detached, and attached.
fn call(phase: &Phase) -> [u64; 2] {
    let (task, own, other) = (host::task(), host::file("/a", 1000), host::file("/b", 0));
    let (mut checked, mut calls) = ([0; 2], 0_u64);
    loop {
        // On a small machine, four threads that never yield starve the fifth.
        calls += 1;
        if calls.is_multiple_of(64) {
            thread::yield_now();
        }
        let before = phase.0.load(SeqCst);
        if before == DONE {
            return checked;
        }
        assert_eq!(Security::file_open(&task, &own), Ok(()));
        let verdict = Security::file_open(&task, &other);
        if phase.0.load(SeqCst) == before && before.is_multiple_of(2) {
            let attached = before % 4 == 2;
            assert_eq!(verdict.err(), attached.then_some(Errno::EPERM));
            checked[usize::from(attached)] += 1;
        }
    }
}

/// Anonymous resident memory, which takes in the heap and compiled code.
fn resident_kib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let (_, rest) = status.split_once("RssAnon:").unwrap();
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

/// Runs `cycles` cycles, loading the object afresh for each `reload_every`, and returns by how
/// many KiB memory grew after the first tenth.
fn cycle(cycles: u32, reload_every: u32) -> u64 {
    let builder = Stack::<Security>::builder().module_with(|cx| Config::new().init(cx));
    builder.boot().unwrap();
    let stack = Stack::<Security>::booted().unwrap();
    let (bytes, phase) = (host::object_file("eperm.v3"), Phase(AtomicU64::new(0)));
    let mut object = Loader::new().load(&bytes).unwrap();
    thread::scope(|scope| {
        let finish = Finish(&phase);
        let callers = [(); 4].map(|()| scope.spawn(|| call(&phase)));
        let advance = || phase.0.fetch_add(1, SeqCst);
        let mut warm = 0;
        for cycle in 0..cycles {
            if cycle == cycles / 10 {
                warm = resident_kib();
            }
            advance();
            let link = object.attach(stack).unwrap();
            advance();
            assert_eq!(host::open(stack), Err(Errno::EPERM));
            // The link, and then any call in progress, now own the old code.
            if cycle % reload_every == 0 {
                object = Loader::new().load(&bytes).unwrap();
            }
            advance();
            drop(link);
            advance();
            assert_eq!(host::open(stack), Ok(()));
        }
        let growth = resident_kib().saturating_sub(warm);
        drop(finish);
        let checked = callers.map(|caller| caller.join().unwrap());
        println!("grew {growth} KiB; verdicts checked, detached and attached: {checked:?}");
        assert!((0..2).all(|state| checked.iter().any(|counts| counts[state] > 0)));
        growth
    })
}

#[test]
#[ignore = "keeps five threads busy for some seconds"]
fn ten_thousand_cycles_give_no_wrong_verdict_and_no_growth() {
    // Leaking only the code would take 900 KiB, and only each list of programs over 400.
    assert!(cycle(10_000, 40) < 256);
}
