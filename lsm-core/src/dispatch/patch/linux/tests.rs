//! Patches that fail part of the way, and modules out of reach.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::cell::Cell;
use core::convert::Infallible;

use crate::build::boot::Staged;
use crate::dispatch::patch::address::Address;
use crate::dispatch::patch::arch::Op;
use crate::dispatch::patch::edit::{self, Direction, Edit, Span, SpanWriter};
use crate::dispatch::patch::refusal::Refusal;
use crate::dispatch::patch::slots::{self, Slot};
use crate::{Backend, Error, Fallback, Stack, Switch, Writer, hooks, module};

std::thread_local! {
    /// How many more bytes may change before a write fails.
    static BUDGET: Cell<usize> = const { Cell::new(usize::MAX) };
    /// The budget after a failure. At zero, the failed patch cannot be undone.
    static REFILL: Cell<usize> = const { Cell::new(0) };
    /// By default, one after which no other writer is tried.
    static REFUSAL: Cell<Refusal> = const { Cell::new(Refusal::Forbidden) };
}

const REFUSED: Fallback = Fallback::Forbidden;

/// Stops in the middle of an edit when the budget runs out.
struct Failing<'a>(&'a mut dyn SpanWriter);

/// Takes the place of `edit::apply` in this crate's own tests.
pub(super) unsafe fn apply_within_budget(
    writer: &mut dyn SpanWriter,
    edits: &[Edit],
    direction: Direction,
) -> Result<(), Refusal> {
    // SAFETY: the caller's promise.
    unsafe { edit::apply(&mut Failing(writer), edits, direction) }
}

impl SpanWriter for Failing<'_> {
    fn joins(&self, _: &Edit, _: &Edit) -> bool {
        false
    }

    unsafe fn write(&mut self, span: Span<'_>) -> Result<(), Refusal> {
        let mut edit = span.edits[0].clone();
        let changes: Vec<_> = (0..span.len())
            .filter(|&i| edit.old[i] != edit.new[i])
            .collect();
        let Some(&cut) = changes.get(BUDGET.get()) else {
            // SAFETY: the caller's promise.
            unsafe { self.0.write(span) }?;
            BUDGET.set(BUDGET.get() - changes.len());
            return Ok(());
        };
        // A real failure falls on a page boundary, which never splits an aarch64 instruction.
        let cut = if cfg!(target_arch = "aarch64") {
            cut & !3
        } else {
            cut
        };
        if cut > 0 {
            edit.old.truncate(cut);
            edit.new.truncate(cut);
            // SAFETY: the caller vouches for any part of the write.
            unsafe {
                self.0.write(Span {
                    edits: &[edit],
                    ..span
                })
            }?;
        }
        BUDGET.set(REFILL.get());
        Err(REFUSAL.get())
    }

    fn has_written(&self) -> bool {
        self.0.has_written()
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

        fn stage(require_patched: bool) -> Result<Staged<Set>, Error> {
            let builder = Stack::<Set>::builder()
                .module_with(|cx| Ok::<_, Infallible>(Refuser(cx.switch(Set::SWITCHED, false))));
            match require_patched {
                true => builder.require_patched().stage(),
                false => builder.allow_remap().stage(),
            }
        }

        /// Several sites for each hook, so that a patch can stop between them.
        fn assert_verdicts(stack: &Stack<Set>) {
            let denial = stack.module::<Refuser>().unwrap().0.is_on().then_some(1);
            assert_eq!(
                [Set::fixed(0), Set::fixed(1), Set::fixed(2)],
                [Ok(()), Err(1), Err(2)]
            );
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
    let staged = stage(false).unwrap();
    assert!(Stack::<Set>::booted().is_none());
    let stack = staged.commit();
    assert_eq!(*stack.report().backend(), Backend::Portable(REFUSED));
    assert_verdicts(stack);
}

#[test]
fn a_failure_while_staging_is_undone() {
    hook_set!();
    REFILL.set(usize::MAX);
    // Every point at which staging can fail, until it no longer does.
    let staged = (0..).find_map(|budget| {
        BUDGET.set(budget);
        let staged =
            stage(true).map_err(|error| assert!(matches!(error, Error::NotPatched(REFUSED))));
        staged.ok().inspect(|_| assert!(budget > 40))
    });
    BUDGET.set(usize::MAX);
    let stack = staged.unwrap().commit();
    assert_eq!(*stack.report().backend(), Backend::Patched);
    assert_verdicts(stack);
}

#[test]
fn remapping_finishes_what_a_write_in_place_began() {
    hook_set!();
    REFUSAL.set(Refusal::System {
        operation: "writing",
        errno: libc::EIO,
    });
    REFILL.set(usize::MAX);
    let staged = stage(true).unwrap();
    BUDGET.set(4);
    let stack = staged.commit();
    // Where boot began by remapping, there is nothing left to try.
    let in_place = stack.report().writer() == Some(Writer::ProcMem);
    assert_eq!(*stack.report().backend() == Backend::Patched, in_place);
    assert_verdicts(stack);
}

#[test]
fn a_failure_while_committing_is_reported_and_changes_no_verdict() {
    hook_set!();
    let staged = stage(true).unwrap();
    BUDGET.set(4);
    let stack = staged.commit();
    assert_eq!(*stack.report().backend(), Backend::Mixed(REFUSED));
    assert_verdicts(stack);
    BUDGET.set(usize::MAX);
    stack.module::<Refuser>().unwrap().0.set(true).unwrap();
    assert_verdicts(stack);
}

#[test]
fn a_failure_while_switching_changes_no_verdict() {
    hook_set!();
    let stack = stage(true).unwrap().commit();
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

const LONGER_EXIT: Op = Op::Return {
    through: Some(Address(0x1000)),
};

#[test]
fn a_distant_module_is_out_of_reach() {
    let origin = Address(0x1000);
    let slot = |distance| Slot {
        module: origin,
        shim: origin.add(distance),
        flag: None,
    };
    let assemble =
        |distance| slots::assemble(&[slot(0), slot(distance)], origin, LONGER_EXIT).err();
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
    assert_eq!(
        slots::assemble(&slots, Address(0x1000), LONGER_EXIT).err(),
        None
    );
}
