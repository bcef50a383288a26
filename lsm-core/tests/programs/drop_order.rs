//! Each function drops its parameters, locals and temporaries in the same order with guards as without.

use std::cell::RefCell;
use std::future::{Future, ready};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use async_trait::async_trait;
use lsm_core::guard;

thread_local!(static EVENTS: RefCell<Vec<&'static str>> = RefCell::default());

type Reply = Result<(), i32>;
type Boxed = Pin<Box<dyn Future<Output = Reply> + Send>>;

fn note(event: &'static str) -> Reply {
    EVENTS.with_borrow_mut(|events| events.push(event));
    Ok(())
}

struct Loud(&'static str);

impl Loud {
    fn pass<T>(&self, value: T) -> T {
        note("body").unwrap();
        value
    }
}

impl Drop for Loud {
    fn drop(&mut self) {
        note(self.0).unwrap();
    }
}

fn check(_: &Loud) -> Reply {
    Ok(())
}

/// A function that gives up early, from inside a macro.
macro_rules! leave_if {
    ($early:expr, $value:expr) => {
        if $early {
            return $value;
        }
    };
}

fn later(kept: Option<Loud>) -> impl Future<Output = Reply> + Send {
    async move { note("future").map(|()| drop(kept)) }
}

fn boxed(kept: Option<Loud>) -> Boxed {
    Box::pin(later(kept))
}

fn now(_kept: Option<Loud>) -> Reply {
    Ok(())
}

fn finish(future: impl Future<Output = Reply>) -> Reply {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(reply) => reply,
        Poll::Pending => panic!("nothing here waits"),
    }
}

/// The events of one call to the function with these guards.
macro_rules! events {
    ($early:expr, $checked:ident, [$($guards:tt)*], $($async:ident)? -> $output:ty, $make:ident, $finish:expr) => {{
        struct Host(#[allow(dead_code)] Loud);

        impl Host {
            $($guards)*
            $($async)? fn run(
                self,
                _unused: Loud,
                _: Loud,
                $checked: Loud,
                (_part, _, ..): (Loud, Loud, Loud),
                sometimes_moved: Loud,
                #[cfg(any())] absent: Loud,
                ref _borrowed: Loud,
                early: bool,
            ) -> $output {
                let _local = Loud("local");
                let _ = &$checked;
                leave_if!(early, $make(None));
                Loud("temporary").pass($make(Some(sometimes_moved)))
            }
        }

        let parts = (Loud("part"), Loud("left"), Loud("rest"));
        let (host, moved) = (Host(Loud("self")), Loud("moved"));
        let (unused, unnamed, checked) = (Loud("unused"), Loud("unnamed"), Loud("checked"));
        let result = host.run(unused, unnamed, checked, parts, moved, Loud("borrowed"), $early);
        $finish(result).unwrap();
        EVENTS.take()
    }};
}

macro_rules! compare {
    ($c:ident, [$($guards:tt)*], $($shape:tt)*) => {
        for &early in &[false, true] {
            let plain = events!(early, $c, [], $($shape)*);
            assert!(plain.len() >= 10);
            let guarded = events!(early, $c, [$($guards)*], $($shape)*);
            assert_eq!(guarded, plain, "{}, early: {}", stringify!($($guards)* $($shape)*), early);
        }
    };
}

macro_rules! compare_futures {
    ($c:ident, $guards:tt) => {
        compare!($c, $guards, async -> Reply, now, finish);
        compare!($c, $guards, -> Pin<Box<dyn Future<Output = Reply> + Send>>, boxed, finish);
        compare!($c, $guards, -> impl Future<Output = Reply> + Send, later, finish);
    };
}

#[async_trait]
trait Service: Sync {
    async fn plain(&self, _: Loud, _unused: Loud) -> Reply {
        let _local = Loud("local");
        Loud("temporary").pass(Ok(()))
    }

    #[guard(ready(Reply::Ok(())).await)]
    async fn guarded(&self, _: Loud, _unused: Loud) -> Reply {
        let _local = Loud("local");
        Loud("temporary").pass(Ok(()))
    }
}

impl Service for () {}

fn main() {
    compare!(c, [#[guard(check(&c))]], -> Reply, now, Reply::from);
    compare_futures!(c, [#[guard(check(&c))]]);
    compare_futures!(c, [#[guard(check(&c))] #[guard(check(&c))]]);
    compare_futures!(c, [#[guard(ready(check(&c)).await)]]);
    compare_futures!(c, [
        #[guard(check(&c))]
        #[guard(ready(check(&c)).await)]
        #[guard(check(&c))]
        #[guard(ready(check(&c)).await)]
    ]);

    // A guard can use a part of a parameter, and the rest is still kept for the body.
    #[guard(ready(check(&part)).await)]
    fn in_parts((part, ..): (Loud, Loud)) -> impl Future<Output = Reply> {
        part.pass(later(None))
    }
    finish(in_parts((Loud("part"), Loud("rest")))).unwrap();
    assert_eq!(EVENTS.take(), ["body", "part", "rest", "future"]);

    // The same at the call, whatever the pattern leaves behind.
    macro_rules! in_parts_now {
        ($early:expr, $pattern:pat, $($guards:tt)*) => {{
            $($guards)*
            fn run(_lock: Loud, $pattern: (Loud, Loud), last: Loud, early: bool) -> impl Future<Output = Reply> {
                let _local = Loud("local");
                if early {
                    return Loud("early").pass(later(None));
                }
                Loud("temporary").pass(later(Some(last)))
            }
            finish(run(Loud("lock"), (Loud("part"), Loud("rest")), Loud("last"), $early)).unwrap();
            EVENTS.take()
        }};
    }
    macro_rules! compare_parts {
        ($pattern:pat, $($guards:tt)*) => {
            for &early in &[false, true] {
                assert_eq!(in_parts_now!(early, $pattern, $($guards)*), in_parts_now!(early, $pattern,));
            }
        };
    }
    compare_parts!((_a, _), #[guard(check(&_a))]);
    compare_parts!((.., _a), #[guard(now(None))] #[guard(check(&_a))]);
    compare_parts!((ref _a, _b), #[guard(check(_a))] #[guard(check(&_b))]);
    compare_parts!(ref _a, #[guard(check(&_a.0))]);

    finish(().plain(Loud("unnamed"), Loud("unused"))).unwrap();
    let plain = EVENTS.take();
    finish(().guarded(Loud("unnamed"), Loud("unused"))).unwrap();
    assert_eq!(EVENTS.take(), plain);
}
