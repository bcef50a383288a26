//! Patches that fail part of the way, and modules out of reach.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cell::Cell;
use core::convert::Infallible;

use super::edit::CodeWriter;
use super::install::stage_with;
use super::slots::{self, Slot};
use super::{Address, proc_mem};
use crate::boot::{BootOptions, Claim};
use crate::{Backend, Error, Fallback, Stack, Switch, hooks, module};

std::thread_local! {
    /// How many more bytes may change before a write fails.
    static BUDGET: Cell<usize> = const { Cell::new(usize::MAX) };
    /// The budget after a failure. At zero, the failed patch cannot be undone.
    static REFILL: Cell<usize> = const { Cell::new(0) };
}

const REFUSED: Fallback = Fallback::Forbidden;

/// Stops in the middle of a write when the budget runs out.
struct Failing(Box<dyn CodeWriter>);

fn open_failing() -> Result<Box<dyn CodeWriter>, Fallback> {
    Ok(Box::new(Failing(proc_mem::open()?)))
}

impl CodeWriter for Failing {
    fn read(&mut self, at: Address, into: &mut [u8]) -> Result<(), Fallback> {
        self.0.read(at, into)
    }

    unsafe fn write(&mut self, at: Address, bytes: &[u8]) -> Result<(), Fallback> {
        let mut old = bytes.to_vec();
        self.read(at, &mut old)?;
        let changes: Vec<_> = (0..bytes.len()).filter(|&i| old[i] != bytes[i]).collect();
        let Some(&cut) = changes.get(BUDGET.get()) else {
            BUDGET.set(BUDGET.get() - changes.len());
            // SAFETY: the caller's promise.
            return unsafe { self.0.write(at, bytes) };
        };
        BUDGET.set(REFILL.get());
        // A real failure falls on a page boundary, which never splits an aarch64 instruction.
        let cut = if cfg!(target_arch = "aarch64") { cut & !3 } else { cut };
        // SAFETY: the caller vouches for any part of the write.
        unsafe { self.0.write(at, &bytes[..cut]) }?;
        Err(REFUSED)
    }

    fn synchronize(&mut self) -> Result<(), Fallback> {
        self.0.synchronize()
    }
}

/// A hook set of its own for each scenario, since each boots.
macro_rules! hook_set {
    () => {
        #[hooks(Set)]
        trait Hooks {
            fn fixed(&self, value: u8) -> Result<(), u8>;
            fn switched(&self, value: u8) -> Result<(), u8>;
            fn empty(&self) -> Result<(), u8>;
        }

        struct Refuser(Switch);

        #[module(name = "refuser")]
        impl Hooks for Refuser {
            fn fixed(&self, value: u8) -> Result<(), u8> {
                if value == 0 { Ok(()) } else { Err(value) }
            }

            fn switched(&self, value: u8) -> Result<(), u8> {
                self.fixed(value)
            }
        }

        fn stage() -> Result<super::install::Staged<Set>, crate::patch::Refused<Set>> {
            let builder = Stack::<Set>::builder()
                .module_with(|cx| Ok::<_, Infallible>(Refuser(cx.switch(Set::SWITCHED, false))));
            stage_with(builder.build().unwrap(), BootOptions::default(), open_failing)
        }

        /// Several sites for each hook, so that a patch can stop between them.
        fn assert_verdicts(stack: &Stack<Set>) {
            let denial = stack.module::<Refuser>().unwrap().0.is_on().then_some(1);
            assert_eq!([Set::fixed(0), Set::fixed(1), Set::fixed(2)], [Ok(()), Err(1), Err(2)]);
            let switched = [Set::switched(1), Set::switched(0), Set::switched(1)];
            assert_eq!(switched.map(Result::err), [denial, None, denial]);
            assert_eq!([Set::empty(), Set::empty()], [Ok(()); 2]);
        }
    };
}

#[test]
fn a_failure_while_staging_leaves_the_portable_dispatcher() {
    hook_set!();
    BUDGET.set(40);
    let (stack, reason) = *stage().err().unwrap();
    assert_eq!(reason, REFUSED);
    assert!(Stack::<Set>::booted().is_none());
    assert_verdicts(Claim::take().unwrap().publish(stack));
}

#[test]
fn a_failure_while_staging_is_undone() {
    hook_set!();
    REFILL.set(usize::MAX);
    // Every point at which staging can fail, until it no longer does.
    let staged = (0..).find_map(|budget| {
        BUDGET.set(budget);
        let staged = stage().map_err(|refused| assert_eq!(refused.1, REFUSED));
        staged.ok().inspect(|_| assert!(budget > 40))
    });
    BUDGET.set(usize::MAX);
    let stack = staged.unwrap().commit(Claim::take().unwrap());
    assert_eq!(*stack.report().backend(), Backend::Patched);
    assert_verdicts(stack);
}

#[test]
fn a_failure_while_committing_is_reported_and_changes_no_verdict() {
    hook_set!();
    let staged = stage().ok().unwrap();
    BUDGET.set(4);
    let stack = staged.commit(Claim::take().unwrap());
    assert_eq!(*stack.report().backend(), Backend::Mixed(REFUSED));
    assert_verdicts(stack);
    BUDGET.set(usize::MAX);
    stack.module::<Refuser>().unwrap().0.set(true).unwrap();
    assert_verdicts(stack);
}

#[test]
fn a_failure_while_switching_changes_no_verdict() {
    hook_set!();
    let stack = stage().ok().unwrap().commit(Claim::take().unwrap());
    let switch = &stack.module::<Refuser>().unwrap().0;
    assert!(!stack.report().gated_switches());
    for budget in 0..3 {
        BUDGET.set(budget);
        assert!(matches!(switch.set(true), Err(Error::Switch(REFUSED))));
        assert!(!switch.is_on());
        assert_verdicts(stack);

        BUDGET.set(usize::MAX);
        switch.set(true).unwrap();
        assert_verdicts(stack);

        BUDGET.set(budget);
        switch.set(false).unwrap();
        assert!(!switch.is_on());
        assert_verdicts(stack);

        BUDGET.set(usize::MAX);
        for on in [true, false] {
            switch.set(on).unwrap();
            assert_verdicts(stack);
        }
    }
}

#[test]
fn a_distant_module_is_out_of_reach() {
    let origin = Address(0x1000);
    let slot = |distance| Slot {
        module: origin,
        shim: origin.add(distance),
        flag: None,
    };
    let assemble = |distance| slots::assemble(&[slot(0), slot(distance)], origin).err();
    assert_eq!(assemble(1 << 20), None);
    assert_eq!(assemble(1 << 32), Some(Fallback::OutOfReach));
}

#[test]
fn every_slot_fits_even_with_flags_far_apart() {
    let slot = |number: usize| Slot {
        module: Address(0x1000),
        shim: Address(0x1000),
        flag: Some(Address(number << 12)),
    };
    let slots: Vec<_> = (0..slots::SLOTS).map(slot).collect();
    assert_eq!(slots::assemble(&slots, Address(0x1000)).err(), None);
}
