//! Every set or none.

use std::panic::catch_unwind;

use lsm_core::{Backend, Builder, Error, Fallback, Stack};

use super::instances::Freeze;
use super::{Http, Kv, Lock, Mail, NO_STATE, assert_in_force, both, http, kv};
use crate::fixture::{CAN_PATCH, best_backend, in_own_process, in_own_processes};

fn assert_neither_booted() {
    assert!(Stack::<Http>::booted().is_none() && Stack::<Kv>::booted().is_none());
    assert_eq!(Http::request(&NO_STATE, "away"), Ok(()));
    assert_eq!(Kv::set(&NO_STATE, "locked"), Ok(()));
}

/// More modules than a hook has slots.
fn crowded() -> Builder<Kv> {
    (0..17).fold(kv(), |kv, n| kv.module_as(format!("m{n}"), Lock("")))
}

#[test]
fn every_set_is_booted_with_one_report_and_one_layout() {
    in_own_processes(2, |portable| {
        let (report, expected) = match portable {
            0 => (both().boot(), best_backend()),
            _ => (
                both().portable().boot(),
                Backend::Portable(Fallback::Requested),
            ),
        };
        let report = report.unwrap();
        assert_in_force();
        assert_eq!(*report.backend(), expected);
        assert!(
            report
                .hooks()
                .iter()
                .all(|hook| *hook.backend() == expected)
        );
        let store = Stack::<Kv>::booted().unwrap();
        assert_eq!(store.report(), report);
        assert!(std::ptr::eq(
            store,
            Stack::<Http>::booted().unwrap().joined().unwrap()
        ));
        assert!(matches!(both().boot(), Err(Error::AlreadyBooted)));
        assert!(matches!(kv().boot(), Err(Error::AlreadyBooted)));
    });
}

#[test]
fn a_failure_in_the_last_set_boots_none_and_can_be_tried_again() {
    in_own_process(|| {
        let failing = Stack::<Kv>::builder().module_with(|_| {
            assert_neither_booted();
            Err::<Lock, _>("no key file")
        });
        assert!(matches!(
            http().and(failing).boot(),
            Err(Error::Setup { .. })
        ));
        assert_neither_booted();

        let panics = |_: &mut _| -> Result<Lock, Error> { panic!() };
        catch_unwind(|| {
            http()
                .and(Stack::<Kv>::builder().module_with(panics))
                .boot()
        })
        .unwrap_err();
        assert_neither_booted();

        // By then the first set's code is written, and calls modules that the next boot does not have.
        let web = ["a", "b", "c"]
            .iter()
            .fold(http(), |web, &name| web.module_as(name, super::Cors));
        let result = web.and(crowded().require_patched()).boot();
        assert!(matches!(result, Err(Error::NotPatched(_))));
        assert_neither_booted();

        assert_eq!(*both().boot().unwrap().backend(), best_backend());
        assert_in_force();
    });
}

#[test]
fn a_set_that_falls_back_shows_in_the_report() {
    in_own_process(|| {
        let report = http().and(crowded()).boot().unwrap();
        assert_eq!(Kv::set(&NO_STATE, "locked"), Err("lock"));
        assert_eq!(matches!(report.backend(), Backend::Mixed(_)), CAN_PATCH);
    });
}

#[test]
fn switches_work_in_each_booted_set() {
    in_own_process(|| {
        let web = Stack::builder().module_with(Freeze::init);
        let joined = web.and(Stack::<Kv>::builder().module_joined::<Freeze>());
        let Freeze(switches) = joined.allow_remap().boot_stack().unwrap().module().unwrap();
        for states in [[true, false], [false, true], [false, false]] {
            (switches.iter().zip(states)).for_each(|(switch, on)| switch.set(on).unwrap());
            let verdicts = [Http::request(&NO_STATE, ""), Kv::set(&NO_STATE, "")];
            assert_eq!(verdicts.map(|verdict| verdict.is_err()), states);
        }
    });
}

#[test]
fn a_set_that_is_booted_already_is_not_taken_for_all_of_them() {
    in_own_process(|| {
        kv().boot().unwrap();
        assert_eq!(
            both().boot().unwrap_err().to_string(),
            "`Kv` is already booted, so `Http`, which is joined with it, was not"
        );
        assert!(Stack::<Http>::booted().is_none());
        http().and(Stack::<Mail>::builder()).boot().unwrap();
    });
}

#[cfg(feature = "std")]
#[test]
fn of_racing_boots_that_overlap_exactly_one_wins_whole() {
    in_own_processes(8, |_| {
        let (mail, start) = (Stack::<Mail>::builder, &std::sync::Barrier::new(4));
        let boots: [&(dyn Fn() -> _ + Sync); 4] = [
            &|| http().and(kv()).boot(),
            &|| kv().and(http()).boot(),
            &|| kv().and(mail()).boot(),
            &|| mail().and(http()).boot(),
        ];
        let results = std::thread::scope(|scope| {
            let threads = boots.map(|boot| {
                scope.spawn(move || {
                    start.wait();
                    boot()
                })
            });
            threads.map(|thread| thread.join().unwrap())
        });
        let winners: Vec<_> = results.iter().flatten().copied().collect();
        let booted = [
            Stack::<Http>::booted().map(Stack::report),
            Stack::<Kv>::booted().map(Stack::report),
            Stack::<Mail>::booted().map(Stack::report),
        ];
        assert_eq!(winners.len(), 1);
        assert_eq!(
            Vec::from_iter(booted.into_iter().flatten()),
            [winners[0]; 2]
        );
    });
}

#[cfg(feature = "std")]
#[test]
fn a_scope_covers_every_set_and_keeps_each_from_booting() {
    in_own_process(|| {
        let scope = both().boot_scoped().unwrap();
        assert_in_force();
        let stack = scope.stack();
        assert_eq!(
            *stack.report().backend(),
            Backend::Portable(Fallback::Scoped)
        );
        let worker = std::thread::spawn(|| {
            assert_neither_booted();
            let _scope = stack.enter().unwrap();
            assert_in_force();
        });
        worker.join().unwrap();
        assert!(matches!(kv().boot(), Err(Error::ScopeInForce)));
        drop(scope);
        assert_neither_booted();

        kv().boot().unwrap();
        assert!(matches!(both().boot_scoped(), Err(Error::AlreadyBooted)));
        http().boot().unwrap();
    });
}
