//! A hook that only one built-in type implements, in every state that its sites tell apart.

use std::convert::Infallible;
use std::panic::catch_unwind;
use std::sync::mpsc;

use lsm_core::{Stack, Switch, hooks, module};

use super::fixture::in_own_processes;

#[hooks(Security, builtin(Bystander, Judge<0>))]
trait Hooks {
    fn decide(&self, deniers: u32, seen: &mut Vec<u32>) -> Result<(), u32>;
}

struct Bystander;

#[module(name = "bystander")]
impl Hooks for Bystander {}

struct Judge<const NUMBER: u32>(Switch);

#[module(name = "judge")]
impl<const NUMBER: u32> Hooks for Judge<NUMBER> {
    fn decide(&self, deniers: u32, seen: &mut Vec<u32>) -> Result<(), u32> {
        seen.push(NUMBER);
        if deniers >> NUMBER & 1 == 0 {
            Ok(())
        } else {
            Err(NUMBER)
        }
    }
}

#[test]
fn every_state_of_the_switches_gives_the_verdict_of_the_modules_that_are_on() {
    in_own_processes(4, |case| {
        let (portable, permissive) = (case & 1 != 0, case & 2 != 0);
        assert!(catch_unwind(|| Security::decide(0, &mut Vec::new())).is_err());

        let (sender, stops) = mpsc::channel();
        let mut builder = Stack::<Security>::builder()
            .module(Bystander)
            .module_with_as("m0", |cx| {
                Ok::<_, Infallible>(Judge::<0>(cx.switch(Security::DECIDE, false)))
            })
            .module_with_as("m1", |cx| {
                Ok::<_, Infallible>(Judge::<1>(cx.switch(Security::DECIDE, false)))
            })
            .on_stop(move |stop| sender.send(stop.module().to_owned()).unwrap());
        if portable {
            builder = builder.portable();
        }
        if permissive {
            builder = builder.permissive("m0");
        }
        let stack = builder.boot_stack().unwrap();
        let first = &stack.module::<Judge<0>>().unwrap().0;
        let second = &stack.module::<Judge<1>>().unwrap().0;

        for on in [0b00, 0b01, 0b11, 0b10, 0b00] {
            first.set(on & 0b01 != 0).unwrap();
            second.set(on & 0b10 != 0).unwrap();
            for deniers in 0..4 {
                let enforced = on & deniers & if permissive { 0b10 } else { 0b11 };
                let denier = (0..2).find(|module| enforced >> module & 1 != 0);
                let reached = (0..=denier.unwrap_or(1)).filter(|module| on >> module & 1 != 0);
                let observed = reached.clone().filter(|module| deniers >> module & 1 != 0);

                let mut seen = Vec::new();
                assert_eq!(Security::decide(deniers, &mut seen).err(), denier);
                assert!(reached.eq(seen), "on {on:b}, deniers {deniers:b}");
                assert!(
                    observed
                        .map(|module| format!("m{module}"))
                        .eq(stops.try_iter())
                );
            }
        }
    });
}
