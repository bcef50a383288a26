//! Hooks that a module turns on and off.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use lsm_core::{Error, Stack};

use super::fixture::{
    Denied, Host, Scripted, Security, Switched, call, in_own_processes, scripted, switched,
};

#[test]
fn a_switch_reaches_only_its_own_module_and_hook() {
    in_own_processes(Host::BACK_ENDS, |back_end| {
        let (sender, switches) = std::sync::mpsc::channel();
        let builder = scripted(Stack::builder(), 0..1).module_with(move |cx| {
            sender
                .send(cx.switch(Security::RUN, true))
                .map(|()| Scripted::new(1))
        });
        let host = Host::start(builder, back_end);
        let switch = switches.recv().unwrap();
        let second_denies = |module| if module == 1 { Err(Denied(1)) } else { Ok(()) };
        assert_eq!(call!(&host, run(&second_denies)), Err(Denied(1)));

        // From inside the very hook.
        call!(
            &host,
            run(&|module| switch.set(false).map_err(|_| Denied(module)))
        )
        .unwrap();
        assert!(!switch.is_on());
        assert_eq!(call!(&host, run(&second_denies)), Ok(()));
        assert_eq!(
            call!(&host, run(&|module| Err(Denied(module)))),
            Err(Denied(0))
        );
        assert_eq!(host.decide(0).1, [0, 1]);
    });
}

#[test]
fn a_switch_on_a_hook_that_the_module_lacks_is_an_error() {
    let builder = Stack::<Security>::builder().module_with(|cx| {
        cx.switch(Security::UNUSED, false);
        Ok::<_, Infallible>(Scripted::new(0))
    });
    assert!(matches!(
        builder.build(),
        Err(Error::ForeignSwitch { hook: "unused", .. })
    ));
}

#[test]
fn a_switch_set_during_set_up_counts() {
    in_own_processes(Host::BACK_ENDS, |back_end| {
        let builder = Stack::builder().module_with(|cx| {
            let switch = cx.switch(Security::DECIDE, false);
            switch.set(true).map(|()| Scripted::new(0))
        });
        assert_eq!(Host::start(builder, back_end).decide(1).0, Err(Denied(0)));
    });
}

#[test]
fn a_switch_outlives_its_stack() {
    let stack = switched(Stack::builder(), 0, false).build().unwrap();
    let switch = stack.module::<Switched>().unwrap().switch.clone();
    drop(stack);
    switch.set(true).unwrap();
    assert!(switch.is_on());
}

/// Flips module 0's switch under four calling threads, alone on its hook and then beside module 1.
fn switch_under_callers(switches: u64) {
    in_own_processes(2 * Host::BACK_ENDS, |case| {
        let others = 1..1 + u32::from(case >= Host::BACK_ENDS);
        let builder = scripted(switched(Stack::builder(), 0, false), others.clone());
        let host = Host::start(builder.allow_remap(), case);
        let switch = host.switch(0).unwrap();
        let (on, off) = (Some(Denied(0)), others.clone().next().map(Denied));

        // Counts 0 for off, 1 while switching on, 2 for on, 3 while switching off, and so on.
        let phase = AtomicU64::new(0);
        let caller = || {
            let mut seen = Vec::new();
            loop {
                seen.clear();
                let before = phase.load(Ordering::SeqCst);
                let verdict = call!(&host, decide(!0, &mut seen)).err();
                match (phase.load(Ordering::SeqCst) == before, before % 4) {
                    (true, 0) => assert_eq!(verdict, off),
                    (true, 2) => assert_eq!(verdict, on),
                    _ => assert!(verdict == on || verdict == off),
                }
                if before == 2 * switches {
                    break;
                }
            }
        };
        thread::scope(|scope| {
            (0..4).for_each(|_| _ = scope.spawn(caller));
            let mut wrong = 0;
            for turn in 0..switches {
                let wanted = turn % 2 == 0;
                phase.fetch_add(1, Ordering::SeqCst);
                wrong += usize::from(switch.set(wanted).is_err());
                phase.fetch_add(1, Ordering::SeqCst);
                wrong += usize::from(host.decide(!0).0.err() != if wanted { on } else { off });
            }
            assert_eq!(wrong, 0);
        });
    });
}

#[test]
fn switching_under_calling_threads_gives_no_wrong_verdict() {
    switch_under_callers(2_000);
}

#[test]
#[ignore = "slow"]
fn a_hundred_thousand_switches_give_no_wrong_verdict() {
    switch_under_callers(100_000);
}
