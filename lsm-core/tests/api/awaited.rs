//! Async hooks, polled by hand so that no executor is assumed.

#![forbid(unsafe_code)]

use std::fmt::Write;
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::thread;

use lsm_core::{
    Backend, Blobs, Builder, Fallback, HookKind, Key, Stack, Switch, guard, hooks, module,
};

use crate::allocations;
use crate::fixture::{Denied, best_backend, block_on, in_own_process, in_own_processes, wait};

struct Client {
    blobs: Blobs<Client>,
}

struct Request<'a> {
    user: &'a str,
}

#[hooks(Server, builtin(Directory<1>, Directory<500>))]
trait Hooks {
    /// Module `n` logs itself in `seen` after one wait, and denies if bit `n` of `deniers` is set.
    #[inspect(debug_result)]
    async fn login(
        &self,
        deniers: u32,
        #[inspect(debug)] seen: &mut Vec<u32>,
    ) -> Result<(), Denied>;
    async fn home(&self, request: &Request<'_>) -> Option<&str>;
    async fn logout(&self, client: &Client, out: Option<&mut (dyn Write + Send)>);
    /// Each module counts in `dropped` when its future is dropped, and panics after `waits`.
    async fn stall(&self, waits: u32, dropped: &AtomicU32);
    async fn r#longer<'a, 'b: 'a>(&'a self, other: &'b str) -> Option<&'a str>;
    async fn unused(&self) -> Result<(), Denied>;
    #[cfg(false)]
    async fn compiled_out(&self, missing: Missing);
    fn plain(&self) -> Result<(), Denied>;
}

/// Its futures hold `PADDING` bytes across their wait.
struct Directory<const PADDING: usize> {
    number: u32,
    home: String,
    logouts: Key<Client, AtomicU32>,
    switch: Switch,
}

struct CountsDrop<'a>(&'a AtomicU32);

impl Drop for CountsDrop<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

#[module(name = "directory")]
impl<const PADDING: usize> Hooks for Directory<PADDING> {
    async fn login(&self, deniers: u32, seen: &mut Vec<u32>) -> Result<(), Denied> {
        let held = (self.number, [0_u8; PADDING]);
        // A pointer into the future, which must therefore stay where it is.
        let number = black_box(&held.0);
        wait().await;
        seen.push(*number);
        match deniers >> number & 1 {
            0 => Ok(()),
            _ => Err(Denied(*number)),
        }
    }

    async fn home(&self, request: &Request<'_>) -> Option<&str> {
        self.home.ends_with(request.user).then_some(&self.home)
    }

    async fn logout(&self, client: &Client, out: Option<&mut (dyn Write + Send)>) {
        let before = self
            .logouts
            .get(&client.blobs)
            .fetch_add(1, Ordering::Relaxed);
        write!(out.unwrap(), "{}:{before} ", self.number).unwrap();
    }

    async fn stall(&self, waits: u32, dropped: &AtomicU32) {
        let _held = (CountsDrop(dropped), [0_u8; PADDING]);
        for _ in 0..waits {
            wait().await;
        }
        panic!("stalled");
    }

    fn longer<'a, 'b: 'a>(&'a self, other: &'b str) -> impl Future<Output = Option<&'a str>> {
        std::future::ready([&self.home, other].into_iter().max_by_key(|s| s.len()))
    }

    fn plain(&self) -> Result<(), Denied> {
        Err(Denied(self.number))
    }
}

fn directory<const PADDING: usize>(builder: Builder<Server>, number: u32) -> Builder<Server> {
    builder.module_with_as(format!("m{number}"), move |cx| {
        Ok::<_, String>(Directory::<PADDING> {
            number,
            home: format!("/home/u{number}"),
            logouts: cx.blob(),
            switch: cx.switch(Server::LOGIN, true),
        })
    })
}

/// `m0` is small, `m1` is too large to hold in place, and `m2` is built in.
fn three_modules() -> Builder<Server> {
    directory::<0>(directory::<500>(directory::<1>(Stack::builder(), 0), 1), 2)
}

fn booted_and_built(builder: Builder<Server>, test: impl FnOnce(&Stack<Server>)) {
    in_own_processes(2, |case| match case {
        0 => test(builder.boot_stack().unwrap()),
        _ => test(&builder.build().unwrap()),
    });
}

/// Calls a hook to its end: by the set's function if that is booted, and on the stack if not.
macro_rules! call {
    ($stack:expr, $hook:ident($($argument:expr),*)) => {
        match Stack::<Server>::booted() {
            Some(_) => block_on(Server::$hook($($argument),*)),
            None => block_on($stack.hooks().$hook($($argument),*)),
        }
    };
}

#[test]
fn modules_are_awaited_in_order_under_the_rules_of_each_kind() {
    booted_and_built(three_modules(), |stack| {
        for deniers in 0..8_u32 {
            let mut seen = Vec::new();
            let verdict = call!(stack, login(deniers, &mut seen));
            let first = deniers.trailing_zeros();
            assert_eq!(verdict.err(), (deniers != 0).then_some(Denied(first)));
            assert!(seen.into_iter().eq(0..=first.min(2)));
        }
        let user = String::from("u1");
        assert_eq!(
            call!(stack, home(&Request { user: &user })),
            Some("/home/u1")
        );
        assert_eq!(call!(stack, home(&Request { user: "u9" })), None);
        assert_eq!(call!(stack, longer(&user)), Some("/home/u0"));

        let (blobs, mut text) = (stack.blobs().unwrap(), String::new());
        let client = Client { blobs };
        call!(stack, logout(&client, Some(&mut text)));
        call!(stack, logout(&client, Some(&mut text)));
        assert_eq!(text, "0:0 1:0 2:0 0:1 1:1 2:1 ");
        assert_eq!(call!(stack, unused()), Ok(()));
        assert_eq!(Server::HOME.kind(), HookKind::Query);
    });
}

#[test]
fn only_a_large_future_allocates() {
    booted_and_built(three_modules(), |stack| {
        let mut seen = Vec::with_capacity(8);
        assert_eq!(allocations::during(|| call!(stack, unused())).0, 0);
        assert_eq!(
            allocations::during(|| call!(stack, login(1, &mut seen))).0,
            0
        );
        assert_eq!(
            allocations::during(|| call!(stack, login(0, &mut seen))).0,
            1
        );
    });
}

#[test]
fn switches_observers_and_permissive_modules_work() {
    let (sender, stops) = mpsc::channel();
    let builder = three_modules().permissive("m0");
    let builder = builder.on_stop(move |stop| sender.send(stop.to_string()).unwrap());
    booted_and_built(builder, |stack| {
        let large = stack.module::<Directory<500>>().unwrap();
        large.switch.set(false).unwrap();
        assert_eq!(call!(stack, login(7, &mut Vec::new())), Err(Denied(2)));
        assert_eq!(
            stops.try_iter().collect::<Vec<_>>(),
            [
                r#"m0 would deny login(deniers=7, seen=[0]): "Denied(0)""#,
                r#"m2 denied login(deniers=7, seen="[0, 2]"): "Denied(2)""#
            ]
        );
        stack
            .module::<Directory<0>>()
            .unwrap()
            .switch
            .set(false)
            .unwrap();
        stack
            .module::<Directory<1>>()
            .unwrap()
            .switch
            .set(false)
            .unwrap();
        assert_eq!(call!(stack, login(7, &mut Vec::new())), Ok(()));
        large.switch.set(true).unwrap();
        assert_eq!(call!(stack, login(7, &mut Vec::new())), Err(Denied(1)));
    });
}

#[test]
fn a_modules_future_is_dropped_once_however_the_call_ends() {
    for order in ["m0,m1", "m1,m0"] {
        let stack = three_modules().order(order).build().unwrap();
        let dropped = AtomicU32::new(0);
        {
            let mut call = pin!(stack.hooks().stall(5, &dropped));
            assert!(
                call.as_mut()
                    .poll(&mut Context::from_waker(Waker::noop()))
                    .is_pending()
            );
            assert_eq!(dropped.load(Ordering::Relaxed), 0);
        }
        assert_eq!(dropped.swap(0, Ordering::Relaxed), 1);
        for waits in [0, 2] {
            let call = stack.hooks().stall(waits, &dropped);
            catch_unwind(AssertUnwindSafe(|| block_on(call))).unwrap_err();
            assert_eq!(dropped.swap(0, Ordering::Relaxed), 1);
        }
    }
}

#[test]
fn a_call_may_move_between_threads() {
    let (stack, mut seen) = (three_modules().build().unwrap(), Vec::new());
    let mut call = Box::pin(stack.hooks().login(4, &mut seen));
    assert!(
        call.as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_pending()
    );
    let verdict = thread::scope(|scope| scope.spawn(|| block_on(call)).join().unwrap());
    assert_eq!((verdict, seen), (Err(Denied(2)), vec![0, 1, 2]));
}

#[guard(Server::login(deniers, &mut Vec::new()).await)]
async fn open_session(deniers: u32) -> Result<&'static str, Denied> {
    Ok("session")
}

#[test]
fn plain_hooks_beside_async_ones_are_patched_and_the_report_says_which() {
    in_own_process(|| {
        catch_unwind(|| block_on(Server::unused())).unwrap_err();
        // Made before boot, and first polled after it.
        let early = open_session(2);
        let report = three_modules().boot().unwrap();
        assert_eq!(block_on(early), Err(Denied(1)));
        assert_eq!(block_on(open_session(0)), Ok("session"));
        assert_eq!(Server::plain(), Err(Denied(0)));

        assert_eq!(*report.backend(), best_backend());
        let login = &report.hooks()[Server::LOGIN.index()];
        assert_eq!(*login.backend(), Backend::Portable(Fallback::Awaited));
        assert!(login.in_line().eq(["m0", "m1"]));
    });
}
