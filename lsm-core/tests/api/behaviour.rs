//! One suite, run on every back end with one module and with three.

use std::backtrace::Backtrace;
use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};
use std::sync::mpsc;
use std::thread;

use lsm_core::{Builder, HookKind, Stack};

use super::fixture::{Denied, Host, Scripted, Security, call, in_own_processes, scripted};
use crate::allocations;

fn on_every_back_end_with(
    configure: impl FnOnce(Builder<Security>) -> Builder<Security>,
    test: impl FnOnce(&Host, &[u32]),
) {
    in_own_processes(2 * Host::BACK_ENDS, |case| {
        let order: &[u32] = if case < Host::BACK_ENDS {
            &[2, 0, 1]
        } else {
            &[1]
        };
        let builder = scripted(Stack::builder(), order.iter().copied());
        test(&Host::start(configure(builder), case), order);
    });
}

fn on_every_back_end(test: impl FnOnce(&Host, &[u32])) {
    on_every_back_end_with(|builder| builder, test);
}

#[test]
fn the_first_denial_stops_the_chain() {
    on_every_back_end(|host, order| {
        assert_eq!(host.decide(0), (Ok(()), order.to_vec()));
        assert_eq!(host.decide(!0), (Err(Denied(order[0])), vec![order[0]]));
        for (place, &module) in order.iter().enumerate() {
            let expected = (Err(Denied(module)), order[..=place].to_vec());
            assert_eq!(host.decide(1 << module), expected);
        }
    });
}

#[test]
fn the_first_answer_stops_a_query_and_may_borrow_from_the_module() {
    on_every_back_end(|host, order| {
        let mut seen = Vec::new();
        assert_eq!(call!(host, query(0, &mut seen)), None);
        assert_eq!(seen, order);
        let first = format!("m{}", order[0]);
        assert_eq!(call!(host, query(!0, &mut seen)), Some(&*first));
        assert_eq!(seen.len(), order.len() + 1);
        assert_eq!(call!(host, query(0b10, &mut seen)), Some("m1"));
    });
}

#[test]
fn every_module_is_notified() {
    on_every_back_end(|host, order| {
        let mut seen = Vec::new();
        call!(host, notify(&mut seen));
        assert_eq!(seen, order);
    });
}

#[test]
fn a_hook_with_no_module_allows() {
    on_every_back_end(|host, _| assert_eq!(call!(host, unused()), Ok(())));
}

#[test]
fn a_panic_reaches_the_caller_and_ends_the_chain() {
    on_every_back_end(|host, order| {
        // Without `std` a shim cannot catch a panic. `host_writer` tests what happens instead.
        if cfg!(all(feature = "code-writer", not(feature = "std"))) && matches!(host, Host::Booted)
        {
            return;
        }
        for &culprit in order {
            let last = Cell::new(None);
            let action = |module| {
                last.set(Some(module));
                if module == culprit {
                    panic_any(Denied(module));
                }
                Ok(())
            };
            let panic = catch_unwind(AssertUnwindSafe(|| call!(host, run(&action)))).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&Denied(culprit)));
            assert_eq!(last.get(), Some(culprit));
        }
        assert_eq!(host.decide(0).0, Ok(()));
    });
}

#[test]
fn a_module_may_call_hooks_even_its_own() {
    on_every_back_end(|host, order| {
        let inner_calls = Cell::new(0);
        let inner = |_| {
            inner_calls.set(inner_calls.get() + 1);
            host.decide(0).0
        };
        assert_eq!(call!(host, run(&|_| call!(host, run(&inner)))), Ok(()));
        assert_eq!(inner_calls.get(), order.len() * order.len());
        assert_eq!(call!(host, run(&|_| host.decide(0b10).0)), Err(Denied(1)));
    });
}

#[test]
fn dispatch_allocates_nothing() {
    on_every_back_end(|host, _| {
        let mut seen = Vec::with_capacity(16);
        let calls = || [0, 0b10].map(|deniers| call!(host, decide(deniers, &mut seen)));
        assert_eq!(allocations::during(calls), (0, [Ok(()), Err(Denied(1))]));
    });
}

#[test]
fn the_host_sees_which_module_stopped_which_hook() {
    let (sender, stops) = mpsc::channel();
    let observe = |builder: Builder<Security>| {
        builder.on_stop(move |stop| {
            sender
                .send((stop.hook(), stop.module().to_owned()))
                .unwrap()
        })
    };
    on_every_back_end_with(observe, |host, order| {
        host.decide(0).0.unwrap();
        call!(host, notify(&mut Vec::new()));
        assert!(stops.try_recv().is_err());
        for module in order {
            host.decide(1 << module).0.unwrap_err();
            assert_eq!(
                stops.try_recv(),
                Ok((Security::DECIDE, format!("m{module}")))
            );
        }
        call!(host, query(0b10, &mut Vec::new())).unwrap();
        assert_eq!(stops.try_recv().unwrap().0.kind(), HookKind::Query);
    });
}

#[test]
fn threads_get_their_own_verdicts() {
    on_every_back_end(|host, order| {
        thread::scope(|scope| {
            for &module in order {
                scope.spawn(move || {
                    for _ in 0..1000 {
                        assert_eq!(host.decide(1 << module).0, Err(Denied(module)));
                    }
                });
            }
        });
    });
}

#[test]
fn a_backtrace_in_a_module_reaches_the_hosts_caller() {
    #[inline(never)]
    fn the_hosts_caller(work: &dyn Fn() -> Result<(), Denied>) {
        work().unwrap();
    }
    on_every_back_end(|host, order| {
        let traces = RefCell::new(Vec::new());
        let capture = |_| {
            traces.borrow_mut().push(Backtrace::force_capture());
            Ok(())
        };
        the_hosts_caller(&|| call!(host, run(&capture)));
        assert_eq!(traces.borrow().len(), order.len());
        for trace in traces.take().iter().map(ToString::to_string) {
            let mut functions = trace
                .lines()
                .filter_map(|line| line.rsplit([' ', ':']).next());
            assert!(functions.any(|name| name == "the_hosts_caller"), "{trace}");
        }
    });
}

#[test]
fn a_permissive_modules_denials_are_observed_and_later_modules_still_run() {
    let (sender, stops) = mpsc::channel();
    let configure = |builder: Builder<Security>| {
        let builder = builder.module_as("m3", Scripted::new(3));
        let builder = builder.permissive("m1").permissive("M3");
        builder.on_stop(move |stop| sender.send((stop.enforced(), stop.to_string())).unwrap())
    };
    on_every_back_end_with(configure, |host, order| {
        let everyone = [order, &[3]].concat();
        assert_eq!(host.decide(0b1010), (Ok(()), everyone.clone()));
        let line = |module, seen: &[u32]| {
            let call = format!("decide(deniers=10, seen=\"{seen:?}\")");
            (
                false,
                format!("m{module} would deny {call}: \"Denied({module})\""),
            )
        };
        assert_eq!(stops.try_iter().last(), Some(line(3, &everyone)));

        if let [first, ..] = order[..order.len() - 1] {
            assert_eq!(host.decide(!0).0, Err(Denied(first)));
            assert!(stops.try_recv().unwrap().0);
        }
        // An answer is no denial.
        assert_eq!(call!(host, query(0b10, &mut Vec::new())), Some("m1"));
        assert!(stops.try_recv().unwrap().0);
    });
}
