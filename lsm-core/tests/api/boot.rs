//! Booting, each scenario in a process of its own.

use std::panic::catch_unwind;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use lsm_core::{Backend, Error, Fallback, Stack, hooks, module};

use crate::fixture::{
    CAN_PATCH, Denied, Host, Scripted, Security, best_backend, in_own_process, in_own_processes,
    scripted,
};

fn assert_not_booted() {
    assert!(Stack::<Security>::booted().is_none());
    let panic = catch_unwind(Security::unused).unwrap_err();
    let message: &String = panic.downcast_ref().unwrap();
    assert!(message.starts_with("`Security::unused` was called before boot"));
}

#[test]
fn a_call_before_boot_panics_and_building_does_not_boot() {
    in_own_process(|| {
        assert_not_booted();
        let stack = Stack::<Security>::builder().build().unwrap();
        assert_eq!(
            *stack.report().backend(),
            Backend::Portable(Fallback::NotBooted)
        );
        assert_not_booted();
    });
}

#[test]
fn a_second_boot_is_an_error_and_sets_nothing_up() {
    in_own_process(|| {
        scripted(Stack::builder(), 0..1).boot().unwrap();
        let second =
            Stack::<Security>::builder().module_with(|_| -> Result<Scripted, Error> { panic!() });
        assert!(matches!(second.boot(), Err(Error::AlreadyBooted)));
        assert_eq!(Host::Booted.decide(1), (Err(Denied(0)), vec![0]));
    });
}

#[test]
fn of_racing_boots_exactly_one_wins() {
    in_own_process(|| {
        let start = &Barrier::new(4);
        let winners: Vec<u32> = thread::scope(|scope| {
            let boot = |number| {
                scope.spawn(move || {
                    start.wait();
                    scripted(Stack::builder(), number..=number)
                        .boot()
                        .map(|_| number)
                })
            };
            let threads = [0, 1, 2, 3].map(boot).into_iter();
            threads.filter_map(|t| t.join().unwrap().ok()).collect()
        });
        assert_eq!(winners.len(), 1);
        assert_eq!(Host::Booted.decide(0).1, winners);
    });
}

/// Boots `Early` with a set-up that ends as `first` does, while another thread tries to boot it too.
#[cfg(feature = "std")]
fn boot_during_anothers_set_up(first: Result<Odd, &'static str>) -> Result<(), Error> {
    let (entered, set_up_has_begun) = std::sync::mpsc::channel();
    let second = thread::spawn(move || {
        set_up_has_begun.recv().unwrap();
        let result = Stack::<Early>::builder().module(Odd).boot();
        assert_eq!(
            Early::lone(1),
            Err(Denied(1)),
            "let through after {result:?}"
        );
        result.map(drop)
    });
    let slow = Stack::<Early>::builder().module_with(move |_| {
        entered.send(()).unwrap();
        thread::sleep(std::time::Duration::from_millis(100));
        first
    });
    _ = slow.boot();
    second.join().unwrap()
}

#[cfg(feature = "std")]
#[test]
fn a_boot_waits_for_another_threads() {
    in_own_processes(2, |case| match case {
        0 => assert!(matches!(
            boot_during_anothers_set_up(Ok(Odd)),
            Err(Error::AlreadyBooted)
        )),
        _ => boot_during_anothers_set_up(Err("no policy")).unwrap(),
    });
}

#[test]
fn a_boot_from_a_modules_set_up_has_an_error_of_its_own() {
    in_own_process(|| {
        let outer = Stack::<Early>::builder().module_from(|_| {
            let inner = Stack::<Early>::builder().boot();
            assert!(matches!(inner, Err(Error::BootInProgress)), "{inner:?}");
            Ok(Odd)
        });
        let stack = outer.boot_stack().unwrap();
        assert!(std::ptr::eq(stack, Stack::booted().unwrap()));
        assert_eq!(Early::lone(1), Err(Denied(1)));
    });
}

#[cfg(all(feature = "std", target_os = "linux", target_arch = "x86_64"))]
#[test]
#[allow(unsafe_code)]
fn a_child_forked_during_a_boot_does_not_wait_for_ever() {
    in_own_process(|| {
        let fork_and_boot = || {
            // SAFETY: the only other threads are waiting, and hold no lock.
            unsafe {
                let child = libc::fork();
                if child == 0 {
                    libc::alarm(20);
                    let result = Stack::<Early>::builder().boot();
                    libc::_exit(i32::from(!matches!(result, Err(Error::BootInProgress))));
                }
                let mut status = -1;
                libc::waitpid(child, &mut status, 0);
                status
            }
        };
        let builder = Stack::<Early>::builder().module_from(move |_| {
            assert_eq!(thread::spawn(fork_and_boot).join().unwrap(), 0);
            Ok(Odd)
        });
        builder.boot().unwrap();
    });
}

#[test]
fn a_shared_module_runs_and_stays_the_hosts() {
    let shared = std::sync::Arc::new(Odd);
    let builder = Stack::<Early>::builder().module_shared(shared.clone());
    let stack = builder.build().unwrap();
    assert_eq!(
        [1, 2].map(|n| stack.hooks().shared(n)),
        [Err(Denied(1)), Ok(())]
    );
    assert!(std::ptr::eq(stack.module::<Odd>().unwrap(), &*shared));
}

#[test]
fn an_error_returned_from_main_prints_its_message() {
    let error = scripted(Stack::builder(), 0..1)
        .order("m9")
        .build()
        .unwrap_err();
    assert!(format!("{error:?}").starts_with("unknown module `m9` (did you mean `m0`?)"));
}

#[test]
fn a_failed_boot_changes_nothing_and_can_be_tried_again() {
    in_own_process(|| {
        let builder = || scripted(Stack::builder(), 0..2);
        builder().order("m0,m9").boot().unwrap_err();
        assert_not_booted();

        let failing = builder().module_with(|_| Err::<Scripted, _>("no policy file"));
        let message = failing.boot().unwrap_err().to_string();
        assert_eq!(
            message,
            "module `scripted` could not be set up: no policy file"
        );
        assert_not_booted();

        let panics = |_: &mut _| -> Result<Scripted, Error> { panic!() };
        catch_unwind(|| builder().module_with(panics).boot()).unwrap_err();
        assert_not_booted();

        let crowded = scripted(Stack::builder(), 0..17).require_patched();
        assert!(matches!(crowded.boot(), Err(Error::NotPatched(_))));
        let contrary = builder().portable().require_patched();
        assert!(matches!(
            contrary.boot(),
            Err(Error::NotPatched(Fallback::Requested))
        ));
        assert_not_booted();

        assert_eq!(*builder().boot().unwrap().backend(), best_backend());
        assert_eq!(Host::Booted.decide(0b10), (Err(Denied(1)), vec![0, 1]));
    });
}

#[test]
fn only_a_hook_with_more_modules_than_slots_falls_back() {
    in_own_process(|| {
        let report = scripted(Stack::builder(), 0..17).boot().unwrap();
        assert_eq!(Host::Booted.decide(1 << 16).0, Err(Denied(16)));
        if CAN_PATCH {
            let text = report.backend().to_string();
            assert_eq!(text, "partly patched (a hook has 17 modules and 16 slots)");
            let backend = |hook: lsm_core::HookId<_>| report.hooks()[hook.index()].backend();
            assert!(matches!(backend(Security::DECIDE), Backend::Portable(_)));
            assert_eq!(*backend(Security::UNUSED), Backend::Patched);
        }
    });
}

#[test]
fn the_booted_stack_gives_its_modules_and_report() {
    in_own_process(|| {
        let report = scripted(Stack::builder(), 0..3)
            .order("m2,m0")
            .boot()
            .unwrap();
        let stack = Stack::<Security>::booted().unwrap();
        assert_eq!(stack.report(), report);
        let named = |name| stack.module_named::<Scripted>(name);
        assert!(std::ptr::eq(stack.module().unwrap(), named("m2").unwrap()));
        assert!(named("m0").is_some() && named("m1").is_none());
        assert_eq!(report.writer().is_some(), CAN_PATCH);
        let writer = report.writer().map(|name| format!("code writer: {name}\n"));
        let expected = format!(
            "order: m2,m0\n\
             module m2: on (listed)\nmodule m0: on (listed)\nmodule m1: off (not listed)\n\
             hook decide: m2,m0\nhook later: m2,m0\nhook query: m2,m0\nhook notify: m2,m0\nhook run: m2,m0\n\
             hooks with no module: 1\n{}back end: {}",
            writer.unwrap_or_default(),
            best_backend()
        );
        assert_eq!(report.to_string(), expected);
    });
}

#[hooks(Early, before_boot = allow, builtin(Idle, BuiltIn))]
trait EarlyHooks {
    fn lone(&self, value: u32) -> Result<(), Denied>;
    fn shared(&self, value: u32) -> Result<(), Denied>;
    fn empty(&self, value: u32) -> Result<(), Denied>;
    fn in_line(&self, value: u32) -> Result<(), Denied>;
}

struct Odd;

#[module(name = "odd")]
impl EarlyHooks for Odd {
    fn lone(&self, value: u32) -> Result<(), Denied> {
        if value % 2 == 1 {
            Err(Denied(value))
        } else {
            Ok(())
        }
    }

    fn shared(&self, value: u32) -> Result<(), Denied> {
        self.lone(value)
    }
}

struct Idle;

#[module(name = "idle")]
impl EarlyHooks for Idle {
    fn shared(&self, _: u32) -> Result<(), Denied> {
        Ok(())
    }

    fn in_line(&self, _: u32) -> Result<(), Denied> {
        Ok(())
    }
}

struct BuiltIn;

#[module(name = "built-in")]
impl EarlyHooks for BuiltIn {
    fn in_line(&self, value: u32) -> Result<(), Denied> {
        Odd.lone(value)
    }
}

#[test]
fn booting_under_calling_threads_gives_no_wrong_verdict() {
    in_own_processes(20, |_| {
        let (start, booted) = (Barrier::new(5), AtomicBool::new(false));
        let caller = || {
            assert_eq!(Early::lone(1), Ok(()));
            start.wait();
            let (mut enforcing, mut calls_after_boot) = (false, 0);
            while calls_after_boot < 1000 {
                if booted.load(Ordering::SeqCst) {
                    enforcing = true;
                    calls_after_boot += 1;
                }
                for hook in [Early::lone, Early::shared, Early::in_line] {
                    // Once a thread has been denied, it is never allowed again.
                    let verdict = hook(7);
                    enforcing |= verdict.is_err();
                    assert_eq!(verdict.err(), enforcing.then_some(Denied(7)));
                    assert_eq!((hook(8), Early::empty(7)), (Ok(()), Ok(())));
                }
            }
        };
        thread::scope(|scope| {
            (0..4).for_each(|_| _ = scope.spawn(caller));
            start.wait();
            let report = Stack::<Early>::builder()
                .module(Idle)
                .module(Odd)
                .module(BuiltIn)
                .boot();
            booted.store(true, Ordering::SeqCst);
            assert_eq!(*report.unwrap().backend(), best_backend());
        });
    });
}

#[cfg(target_os = "linux")]
#[test]
fn boot_leaves_no_writable_code_and_no_open_descriptor() {
    in_own_process(|| {
        let state = || {
            let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
            let writable_code = maps.lines().filter(|line| line.contains(" rwx")).count();
            (
                writable_code,
                std::fs::read_dir("/proc/self/fd").unwrap().count(),
            )
        };
        let before = state();
        let report = scripted(Stack::builder(), 0..3).boot().unwrap();
        assert_eq!((report.backend(), state()), (&best_backend(), before));
    });
}
