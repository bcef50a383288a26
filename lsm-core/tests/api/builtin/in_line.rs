//! Which modules run in line.

use std::panic::catch_unwind;
use std::thread;

use lsm_core::Stack;

use super::fixture::{Host, Security, in_own_process, in_own_processes, scripted, switched};

#[test]
fn the_longest_prefix_that_follows_the_list_runs_in_line_on_every_back_end() {
    // `m0` to `m2` are `Scripted`, and `m3` to `m5` `Switched`.
    let cases = [
        ("m3,m0,m4,m1", "m3,m0,m4,m1"),
        ("m3,m4", "m3,m4"),
        ("m0,m1,m2", "m0,m1"),
        ("m3,m4,m5,m0", "m3,m4"),
        ("m0,m1,m3", "m0,m1"),
    ];
    in_own_processes(Host::BACK_ENDS * cases.len() as u64, |case| {
        let (order, expected) = cases[(case / Host::BACK_ENDS) as usize];
        let builder = (3..6).fold(Stack::builder(), |builder, n| switched(builder, n, true));
        let host = Host::start(scripted(builder, 0..3).order(order), case);
        let report = host.stack().report();
        let line = format!("\nhook decide: {order}; in line: {expected}\n");
        assert!(report.to_string().contains(&line), "{report}");
        let ran: Vec<_> = host.decide(0).1.iter().map(|n| format!("m{n}")).collect();
        assert_eq!(ran.join(","), order);
    });
}

#[test]
fn a_call_before_boot_panics() {
    in_own_process(|| {
        let panic = catch_unwind(|| Security::decide(0, &mut Vec::new())).unwrap_err();
        let message: &String = panic.downcast_ref().unwrap();
        assert!(message.starts_with("`Security::decide` was called before boot"));
    });
}

#[test]
fn racing_switches_on_one_hook_do_not_undo_each_other() {
    in_own_processes(Host::BACK_ENDS, |back_end| {
        let builder = (0..3).fold(Stack::builder(), |builder, n| switched(builder, n, false));
        let host = &Host::start(builder, back_end);
        thread::scope(|scope| {
            for module in 0..3 {
                scope.spawn(move || {
                    for on in [true, false].repeat(5_000) {
                        host.switch(module).unwrap().set(on).unwrap();
                        assert_eq!(host.decide(1 << module).0.is_err(), on);
                    }
                });
            }
        });
    });
}
