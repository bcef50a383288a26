//! Stacks in force on one thread.

use std::panic::catch_unwind;
use std::sync::Barrier;
use std::thread;

use lsm_core::{Backend, Error, Fallback, Scope, Stack, hooks, module};

use crate::fixture::{Denied, in_own_process};

#[hooks(Scoped, builtin(Deny))]
trait Hooks {
    fn built_in(&self) -> Result<(), Denied>;
    fn other(&self) -> Result<(), Denied>;
}

struct Deny(u32);

#[module(name = "deny")]
impl Hooks for Deny {
    fn built_in(&self) -> Result<(), Denied> {
        Err(Denied(self.0))
    }
}

struct Other(u32);

#[module(name = "other")]
impl Hooks for Other {
    fn other(&self) -> Result<(), Denied> {
        Err(Denied(self.0))
    }
}

fn scope(number: u32) -> Result<Scope<Scoped>, Error> {
    let builder = Stack::<Scoped>::builder().module(Deny(number));
    builder.module(Other(number)).boot_scoped()
}

/// The number of the stack in force, on which everything must agree.
fn in_force() -> Option<u32> {
    let number = Stack::<Scoped>::booted().map(|stack| stack.module::<Deny>().unwrap().0);
    for hook in [Scoped::built_in, Scoped::other] {
        assert_eq!(
            catch_unwind(hook).ok(),
            number.map(|number| Err(Denied(number)))
        );
    }
    number
}

#[test]
fn each_thread_has_its_own_scope() {
    let all_open = &Barrier::new(4);
    thread::scope(|threads| {
        for number in 0..4 {
            threads.spawn(move || {
                let _scope = scope(number).unwrap();
                all_open.wait();
                assert_eq!(in_force(), Some(number));
            });
        }
    });
}

#[test]
fn the_latest_scope_that_lives_is_in_force() {
    let (first, second) = (scope(1).unwrap(), scope(2).unwrap());
    let again = first.stack().enter().unwrap();
    assert_eq!(in_force(), Some(1));
    drop(first);
    assert_eq!(in_force(), Some(1));
    drop(again);
    assert_eq!(in_force(), Some(2));
    drop(second);
    assert_eq!(in_force(), None);
}

#[test]
fn a_test_can_carry_its_scope_to_a_thread() {
    let scope = scope(7).unwrap();
    let stack = scope.stack();
    assert_eq!(
        *stack.report().backend(),
        Backend::Portable(Fallback::Scoped)
    );
    let worker = thread::spawn(move || {
        assert_eq!(in_force(), None);
        let _scope = stack.enter().unwrap();
        in_force()
    });
    assert_eq!(worker.join().unwrap(), Some(7));
}

#[test]
fn a_scope_is_no_way_round_a_booted_stack() {
    in_own_process(|| {
        let boot = || {
            Stack::<Scoped>::builder()
                .module(Deny(0))
                .module(Other(0))
                .boot()
                .map(drop)
        };
        let early = scope(1).unwrap();
        let stack = early.stack();
        assert!(matches!(boot(), Err(Error::ScopeInForce)));
        assert!(matches!(
            thread::spawn(boot).join().unwrap(),
            Err(Error::ScopeInForce)
        ));
        drop(early);

        Stack::<Scoped>::builder()
            .order("missing")
            .boot_scoped()
            .unwrap_err();
        let sneaking = Stack::<Scoped>::builder()
            .module(Other(0))
            .module_from(|_| {
                assert!(matches!(stack.enter(), Err(Error::BootInProgress)));
                Ok(Deny(0))
            });
        sneaking.boot().unwrap();
        assert!(matches!(scope(2), Err(Error::AlreadyBooted)));
        assert!(matches!(stack.enter(), Err(Error::AlreadyBooted)));
        assert_eq!(in_force(), Some(0));
    });
}
