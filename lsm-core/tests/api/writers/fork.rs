//! Switches in and around `fork`, with each writer.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::time::Duration;
use std::{fs, thread};

use lsm_core::Switch;

use super::{assert_switches, builder, kernel};
use crate::fixture::{Denied, Host, in_own_processes};

/// Runs `scenario` for each writer, with `before_boot` first. A hang ends in `SIGALRM`.
fn with_each_writer(before_boot: fn(), scenario: impl FnOnce()) {
    in_own_processes(2, |case| {
        start_alarm();
        if case == 1 {
            kernel::refuse_forced_writes();
        }
        before_boot();
        assert!(!builder().require_patched().boot().unwrap().gated_switches());
        scenario();
    });
}

fn start_alarm() {
    // SAFETY: `alarm` has no precondition.
    unsafe { libc::alarm(120) };
}

fn switch() -> &'static Switch {
    Host::Booted.switch(0).unwrap()
}

fn denies() -> bool {
    Host::Booted.decide(1).0 == Err(Denied(0))
}

fn fork() -> libc::pid_t {
    // SAFETY: the C library's allocator works after `fork`, and each child ends in `exit_after`.
    unsafe { libc::fork() }
}

fn exit_after(work: impl FnOnce()) -> ! {
    start_alarm();
    let failed = catch_unwind(AssertUnwindSafe(work)).is_err();
    // SAFETY: `_exit` has no precondition.
    unsafe { libc::_exit(failed.into()) }
}

fn assert_succeeds(child: libc::pid_t) {
    let mut status = -1;
    // SAFETY: `status` is valid for a write.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(status, 0);
}

fn in_child(work: impl FnOnce()) {
    match fork() {
        0 => exit_after(work),
        child => assert_succeeds(child),
    }
}

fn has_memory_open() -> bool {
    let mut open = fs::read_dir("/proc/self/fd").unwrap().flatten();
    open.any(|entry| entry.path().read_link().is_ok_and(|to| to.ends_with("mem")))
}

#[test]
fn a_child_forked_during_a_switch_can_switch_and_cannot_reach_its_parents_memory() {
    with_each_writer(
        || (),
        || {
            let child = || {
                assert!(!has_memory_open());
                assert_switches();
            };
            thread::scope(|scope| {
                let forker = scope.spawn(|| (0..20).for_each(|_| in_child(child)));
                while !forker.is_finished() {
                    switch().set(!switch().is_on()).unwrap();
                    thread::yield_now();
                }
            });
        },
    );
}

#[test]
fn an_atfork_handler_can_switch() {
    extern "C" fn switch_on() {
        start_alarm();
        switch().set(true).unwrap();
    }
    fn register() {
        // SAFETY: the handler is a plain function of this program.
        unsafe { libc::pthread_atfork(None, None, Some(switch_on)) };
    }
    // Registered before the library's own, it runs while `fork` still holds the lock.
    with_each_writer(register, || {
        in_child(|| assert!(denies()));
        assert!(!denies());
        assert_switches();
    });
}

#[test]
fn a_signal_handler_can_fork_at_any_step_of_a_switch() {
    const NOT_FORKED: libc::pid_t = -1;
    static CHILD: AtomicI32 = AtomicI32::new(NOT_FORKED);
    static MEMORY_INHERITED: AtomicBool = AtomicBool::new(false);
    extern "C" fn handler(_: c_int) {
        CHILD.store(fork(), SeqCst);
        // The signal comes between system calls, when the allocator is not in use.
        MEMORY_INHERITED.store(CHILD.load(SeqCst) == 0 && has_memory_open(), SeqCst);
    }
    fn register() {
        // SAFETY: the handler is a plain function of this program.
        unsafe { libc::signal(libc::SIGUSR1, handler as *const () as usize) };
    }
    /// False if the switch was over before its `step`th system call.
    fn fork_at(step: usize, on: bool) -> bool {
        kernel::interrupt_call(step);
        let result = switch().set(on);
        kernel::interrupt_call(0);
        let finished = || assert!(result.is_ok() && denies() == on, "step {step}: {result:?}");
        let child = CHILD.swap(NOT_FORKED, SeqCst);
        match child {
            0 => exit_after(|| {
                finished();
                assert!(!MEMORY_INHERITED.load(SeqCst));
                assert_switches();
            }),
            NOT_FORKED => {}
            child => assert_succeeds(child),
        }
        finished();
        child != NOT_FORKED
    }
    with_each_writer(register, || {
        let steps = (1..).take_while(|&step| fork_at(step, true) | fork_at(step, false));
        assert!(steps.count() >= 6);
    });
}

#[test]
fn switching_works_after_the_main_thread_has_exited() {
    let is_gone = || {
        fs::read_to_string("/proc/self/status")
            .unwrap()
            .contains("State:\tZ")
    };
    let outlive = move || {
        exit_after(|| {
            while !is_gone() {
                thread::sleep(Duration::from_millis(1));
            }
            assert_switches();
        })
    };
    with_each_writer(
        || (),
        || {
            if kernel::writes_in_place() {
                // The first writer must manage by itself.
                kernel::deny_execmem();
            }
            // The thread that forks is the child's main thread.
            in_child(|| {
                thread::spawn(outlive);
                // SAFETY: the other thread borrows nothing from this one.
                unsafe { libc::syscall(libc::SYS_exit, 0) };
            });
        },
    );
}
