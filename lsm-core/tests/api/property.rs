//! Random orders, switches, observers, permissive modules, waits and verdicts, against a plain loop.

use std::convert::Infallible;
use std::sync::mpsc;

use fastrand::Rng;
use lsm_core::Stack;

use super::fixture::{
    Denied, Host, Security, Switched, block_on, call, in_own_processes, scripted,
};

/// More than a hook has slots.
const MODULES: u32 = 18;

fn plain_loop(running: impl Iterator<Item = u32>, deniers: u32) -> (Result<(), Denied>, Vec<u32>) {
    let mut seen = Vec::new();
    for module in running {
        seen.push(module);
        if deniers >> module & 1 == 1 {
            return (Err(Denied(module)), seen);
        }
    }
    (Ok(()), seen)
}

#[test]
fn every_back_end_agrees_with_a_plain_loop() {
    // Each length of list, on each back end, with no, few, and only switchable modules.
    let lengths = u64::from(MODULES) + 1;
    in_own_processes(Host::BACK_ENDS * lengths * 3, |case| {
        let mut rng = Rng::with_seed(case);
        let mut order: Vec<u32> = (0..MODULES).collect();
        rng.shuffle(&mut order);
        order.truncate((case / Host::BACK_ENDS % lengths) as usize);
        let switchable_in_four = [0, 1, 4][(case / Host::BACK_ENDS / lengths) as usize];

        let mut builder = Stack::builder();
        let mut on = [true; MODULES as usize];
        let mut on_later = on;
        let (made, later_switches) = mpsc::channel();
        for module in 0..MODULES {
            builder = if rng.u8(..4) < switchable_in_four {
                let (decides, later) = (rng.bool(), (rng.u8(..4) > 0).then(|| rng.bool()));
                on[module as usize] = decides;
                on_later[module as usize] = later.unwrap_or(true);
                let made = made.clone();
                builder.module_with_as(format!("m{module}"), move |cx| {
                    if let Some(on) = later {
                        made.send((module, cx.switch(Security::LATER, on))).unwrap();
                    }
                    let switch = cx.switch(Security::DECIDE, decides);
                    Ok::<_, Infallible>(Switched {
                        number: module,
                        switch,
                    })
                })
            } else {
                scripted(builder, module..=module)
            };
        }
        let permissive = rng.u32(..) & rng.u32(..) & if rng.bool() { !0 } else { 0 };
        for module in (0..MODULES).filter(|module| permissive >> module & 1 == 1) {
            builder = builder.permissive(format!("m{module}"));
        }
        let (sender, stops) = mpsc::channel();
        let observed = rng.bool();
        if observed {
            builder = builder.on_stop(move |stop| sender.send(stop.module().to_owned()).unwrap());
        }
        let assert_observed = |seen: &[u32], stoppers: u32| {
            let stopped = seen
                .iter()
                .filter(|&module| observed && stoppers >> module & 1 == 1);
            assert!(
                stopped
                    .map(|module| format!("m{module}"))
                    .eq(stops.try_iter())
            );
        };
        let names: Vec<_> = order.iter().map(|module| format!("m{module}")).collect();
        let list = if names.is_empty() {
            "none".into()
        } else {
            names.join(",")
        };
        let host = Host::start(builder.order(list), case);
        assert!(host.stack().report().order().eq(&names));
        let switches = order
            .iter()
            .filter_map(|&module| Some((module, host.switch(module)?)));
        let switches: Vec<_> = switches.collect();
        let later_switches: Vec<_> = later_switches.try_iter().collect();

        for _ in 0..80 {
            if let Some(&(module, switch)) = rng.choice(&switches) {
                on[module as usize] = rng.bool();
                switch.set(on[module as usize]).unwrap();
            }
            let deniers = (0..rng.u8(1..6)).fold(!0, |bits, _| bits & rng.u32(..));
            let running = order.iter().copied().filter(|&module| on[module as usize]);
            let (verdict, mut seen) = host.decide(deniers);
            assert_observed(&seen, deniers);
            assert_eq!(
                (verdict, seen.split_off(0)),
                plain_loop(running, deniers & !permissive)
            );

            if let Some((module, switch)) = rng.choice(&later_switches) {
                on_later[*module as usize] = rng.bool();
                switch.set(on_later[*module as usize]).unwrap();
            }
            let waiters = rng.u32(..) & rng.u32(..);
            let verdict = match host {
                Host::Booted => block_on(Security::later(waiters, deniers, &mut seen)),
                Host::Held(stack) => block_on(stack.hooks().later(waiters, deniers, &mut seen)),
            };
            assert_observed(&seen, deniers);
            let running = order
                .iter()
                .copied()
                .filter(|&module| on_later[module as usize]);
            let expected = plain_loop(running, deniers & !permissive);
            assert_eq!((verdict, seen.split_off(0)), expected);

            // A permissive module's answer counts.
            let answer = call!(host, query(deniers, &mut seen));
            assert_observed(&seen, deniers);
            let answering = order
                .iter()
                .copied()
                .filter(|&module| host.switch(module).is_none());
            let (answerer, asked) = plain_loop(answering, deniers);
            let label = answerer.err().map(|Denied(module)| format!("m{module}"));
            assert_eq!((answer, seen), (label.as_deref(), asked));
        }
    });
}
