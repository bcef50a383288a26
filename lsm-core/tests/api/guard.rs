//! `#[guard]`.

use std::cell::RefCell;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use lsm_core::{Stack, guard};

use crate::fixture::{Denied, Security, in_own_process, scripted};

#[derive(Debug, PartialEq)]
struct HostError(u32);

impl From<Denied> for HostError {
    fn from(Denied(module): Denied) -> Self {
        Self(module)
    }
}

const BODY: u32 = 99;

#[guard(Security::decide(deniers, seen))]
fn function(deniers: u32, seen: &mut Vec<u32>) -> Result<&'static str, HostError> {
    seen.push(BODY);
    Ok("done")
}

#[test]
fn a_denial_is_converted_and_the_body_does_not_run() {
    in_own_process(|| {
        scripted(Stack::builder(), 0..2).boot().unwrap();
        let mut seen = Vec::new();
        assert_eq!(function(0b10, &mut seen), Err(HostError(1)));
        assert_eq!(function(0, &mut seen), Ok("done"));
        assert_eq!(seen, [0, 1, 0, 1, BODY]);
    });
}

struct Tenant {
    stack: Stack<Security>,
    seen: RefCell<Vec<u32>>,
}

impl Tenant {
    fn new() -> Self {
        Self {
            stack: scripted(Stack::builder(), 0..2).build().unwrap(),
            seen: RefCell::default(),
        }
    }

    #[guard(self.stack.hooks().decide(deniers, &mut self.seen.borrow_mut()))]
    async fn later(&self, deniers: u32) -> Result<(), HostError> {
        self.seen.borrow_mut().push(BODY);
        Ok(())
    }

    #[guard(self.stack.hooks().decide(first, &mut Vec::new()))]
    #[guard(self.stack.hooks().decide(second, &mut Vec::new()))]
    fn twice(&self, first: u32, second: u32) -> Result<(), Denied> {
        Ok(())
    }

    #[guard(self.stack.hooks().decide(EVERYONE, &mut Vec::new()))]
    fn shadowing(&self) -> Result<u32, Denied> {
        const EVERYONE: u32 = 0;
        Ok(EVERYONE)
    }
}

const EVERYONE: u32 = !0;

#[test]
fn an_async_function_checks_at_first_poll() {
    let tenant = Tenant::new();
    let context = &mut Context::from_waker(Waker::noop());
    let (denied, allowed) = (pin!(tenant.later(1)), pin!(tenant.later(0)));
    assert!(tenant.seen.borrow().is_empty());
    assert_eq!(denied.poll(context), Poll::Ready(Err(HostError(0))));
    assert_eq!(allowed.poll(context), Poll::Ready(Ok(())));
    assert_eq!(tenant.seen.take(), [0, 0, 1, BODY]);
}

#[test]
fn guards_run_in_the_order_written() {
    let tenant = Tenant::new();
    assert_eq!(tenant.twice(0b10, 0b01), Err(Denied(1)));
    assert_eq!(tenant.twice(0, 0b01), Err(Denied(0)));
    assert_eq!(tenant.twice(0, 0), Ok(()));
}

#[test]
fn the_bodys_items_do_not_shadow_the_guards_names() {
    assert_eq!(Tenant::new().shadowing(), Err(Denied(0)));
}
