use std::cell::RefCell;
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Barrier};
use std::{env, panic, thread};

use super::{Rcu, barrier, readers};

/// Shows that the host is not portable.
fn set_up_a_module() {
    #[lsm_core::hooks(Security)]
    trait Hooks {
        fn tick(&self);
    }
    struct Idle;
    #[lsm_core::module(name = "idle")]
    impl Hooks for Idle {}
    let builder = lsm_core::Stack::<Security>::builder();
    builder.module(Idle).build().unwrap();
}

fn alone(test: impl FnOnce()) {
    alone_before_boot(|| {
        set_up_a_module();
        test();
    });
}

/// Runs the calling test in a process of its own: any reader in the process delays a drop.
fn alone_before_boot(test: impl FnOnce()) {
    if env::var_os("RCU_TEST_ALONE").is_some() {
        return test();
    }
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env("RCU_TEST_ALONE", "1")
        .output()
        .unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(stdout.contains("1 passed"), "{stdout}");
}

/// Records its own drop where a reader can check it without touching freed memory.
struct Value(usize, Arc<[AtomicBool]>);

impl Drop for Value {
    fn drop(&mut self) {
        assert!(!self.1[self.0].swap(true, SeqCst));
    }
}

fn cell(values: usize) -> (Rcu<Value>, Arc<[AtomicBool]>) {
    let dropped: Arc<[_]> = (0..values).map(|_| AtomicBool::new(false)).collect();
    (Rcu::new(Value(0, dropped.clone())), dropped)
}

fn live(dropped: &[AtomicBool]) -> usize {
    dropped.iter().filter(|flag| !flag.load(SeqCst)).count()
}

#[test]
fn a_value_replaced_inside_reads_lives_until_the_last_one_ends() {
    alone(|| {
        let (cell, dropped) = cell(3);
        let outer = cell.read();
        cell.replace(Value(1, dropped.clone()));
        let inner = cell.read();
        assert_eq!((outer.0, inner.0), (0, 1));
        cell.replace(Value(2, dropped.clone()));
        drop(outer);
        assert!(!dropped[1].load(SeqCst));
        drop(inner);
        assert_eq!(live(&dropped), 1);
    });
}

#[test]
fn panics_and_failures_leave_the_cell_usable() {
    alone(|| {
        let (cell, dropped) = cell(2);
        let panicked = panic::catch_unwind(|| {
            let _guard = cell.read();
            cell.update::<()>(|_| panic!("in a writer, in a read"))
        });
        assert!(panicked.is_err());
        assert_eq!(cell.update(|_| Err("no")), Err("no"));
        assert_eq!(cell.read().0, 0);
        cell.replace(Value(1, dropped.clone()));
        assert!(dropped[0].load(SeqCst));
    });
}

#[test]
fn records_are_reused_even_after_a_read_in_a_thread_local_destructor() {
    struct ReadsLast(Arc<Rcu<u8>>);
    impl Drop for ReadsLast {
        fn drop(&mut self) {
            assert_eq!(*self.0.read(), 7);
        }
    }
    thread_local!(static LAST: RefCell<Option<ReadsLast>> = const { RefCell::new(None) });
    alone(|| {
        let cell = Arc::new(Rcu::new(7));
        let records = readers::all().count();
        for _ in 0..=records {
            let cell = cell.clone();
            let reader = thread::spawn(move || {
                LAST.set(Some(ReadsLast(cell.clone())));
                *cell.read()
            });
            assert_eq!(reader.join().unwrap(), 7);
        }
        assert_eq!(readers::all().count(), records);
    });
}

#[test]
fn threads_beyond_the_first_pool_are_seen() {
    alone(|| {
        let (cell, dropped) = cell(2);
        let threads = readers::all().count() + 1;
        let step = Barrier::new(threads + 1);
        thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| {
                    let guard = cell.read();
                    step.wait();
                    step.wait();
                    assert!(!dropped[0].load(SeqCst));
                    drop(guard);
                });
            }
            step.wait();
            cell.replace(Value(1, dropped.clone()));
            step.wait();
        });
        assert_eq!(live(&dropped), 1);
    });
}

#[test]
fn readers_never_see_a_stale_or_dropped_value_across_a_refusal() {
    const VALUES: usize = 4000;
    alone(|| {
        let (cell, dropped) = cell(VALUES);
        let published = AtomicUsize::new(0);
        let start = Barrier::new(4);
        thread::scope(|scope| {
            let read = || {
                start.wait();
                loop {
                    let oldest = published.load(SeqCst);
                    let guard = cell.read();
                    assert!(guard.0 >= oldest && !dropped[guard.0].load(SeqCst));
                    if oldest == VALUES - 1 {
                        break;
                    }
                }
            };
            for _ in 0..3 {
                scope.spawn(read);
            }
            start.wait();
            for next in 1..VALUES {
                if next == VALUES / 2 {
                    barrier::fall_back();
                }
                cell.replace(Value(next, dropped.clone()));
                published.store(next, SeqCst);
            }
        });
        assert_eq!(live(&dropped), 1);
    });
}

#[test]
fn after_a_refusal_an_idle_thread_holds_back_only_what_it_could_have_seen() {
    alone(|| {
        let (cell, dropped) = cell(100);
        drop(cell.read());
        assert!(barrier::refused() || !crate::base::stands_in());
        let held = usize::from(!barrier::refused());
        barrier::fall_back();
        (1..100).for_each(|next| cell.replace(Value(next, dropped.clone())));
        assert_eq!(live(&dropped), 1 + held);
        drop(cell.read());
        assert_eq!(live(&dropped), 1);
    });
}

#[test]
fn a_write_before_boot_is_lent_to_past_readers_and_makes_none_of_them_fence() {
    alone_before_boot(|| {
        let (cell, dropped) = cell(2);
        drop(cell.read());
        cell.replace(Value(1, dropped.clone()));
        assert_eq!((live(&dropped), barrier::refused()), (2, false));
        assert_eq!(cell.read().0, 1);
        assert_eq!(live(&dropped), 1);
    });
}
