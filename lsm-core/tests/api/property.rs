//! Random orders, switches, permissive modules and verdicts, against a plain loop.

use fastrand::Rng;
use lsm_core::Stack;

use super::fixture::{Denied, Host, in_own_processes, scripted, switched};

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
        for module in 0..MODULES {
            builder = if rng.u8(..4) < switchable_in_four {
                on[module as usize] = rng.bool();
                switched(builder, module, on[module as usize])
            } else {
                scripted(builder, module..=module)
            };
        }
        let permissive = rng.u32(..) & rng.u32(..) & if rng.bool() { !0 } else { 0 };
        for module in (0..MODULES).filter(|module| permissive >> module & 1 == 1) {
            builder = builder.permissive(format!("m{module}"));
        }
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

        for _ in 0..200 {
            if let Some(&(module, switch)) = rng.choice(&switches) {
                on[module as usize] = rng.bool();
                switch.set(on[module as usize]).unwrap();
            }
            let deniers = (0..rng.u8(1..6)).fold(!0, |bits, _| bits & rng.u32(..));
            let running = order.iter().copied().filter(|&module| on[module as usize]);
            assert_eq!(
                host.decide(deniers),
                plain_loop(running, deniers & !permissive)
            );
        }
    });
}
