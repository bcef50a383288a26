//! `#[guard]` with awaited calls, and on functions that return futures.

use std::future::ready;
use std::pin::{Pin, pin};
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};

use async_trait::async_trait;
use lsm_core::guard;

struct Denied(&'static str);

#[derive(Debug, PartialEq)]
struct HostError(&'static str);

impl From<Denied> for HostError {
    fn from(Denied(step): Denied) -> Self {
        Self(step)
    }
}

type Reply = Result<u32, HostError>;
type Boxed<'a> = Pin<Box<dyn Future<Output = Reply> + Send + 'a>>;

fn finish(future: impl Future<Output = Reply> + Send) -> Reply {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(reply) => reply,
        Poll::Pending => panic!("nothing here waits"),
    }
}

/// Logs each check and body, and denies the check that has the user's name.
#[derive(Default)]
struct Server(Mutex<Vec<&'static str>>);

impl Server {
    fn check(&self, step: &'static str, user: &str) -> Result<(), Denied> {
        self.0.lock().unwrap().push(step);
        if user == step {
            Err(Denied(step))
        } else {
            Ok(())
        }
    }

    async fn ask(&self, step: &'static str, user: &str) -> Result<(), Denied> {
        self.check(step, user)
    }

    fn body(&self) -> Reply {
        self.0.lock().unwrap().push("body");
        Ok(7)
    }

    fn steps(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    #[guard(self.check("a", user))]
    #[guard(self.ask("b", user).await)]
    #[guard(self.check("c", user))]
    async fn plain(&self, user: &str) -> Reply {
        self.body()
    }

    #[guard(self.check("a", user))]
    #[guard(self.ask("b", user).await)]
    #[guard(self.check("c", user))]
    fn opaque(&self, user: &str) -> impl Future<Output = Reply> + Send {
        let reply = self.body();
        if user.is_empty() {
            return ready(Ok(0));
        }
        ready(reply)
    }

    #[guard(self.check("a", user))]
    #[guard(self.ask("b", user).await)]
    #[guard(self.check("c", user))]
    fn boxed<'a>(&'a self, user: &'a str) -> Pin<Box<dyn Future<Output = Reply> + Send + 'a>> {
        let reply = self.body();
        match user {
            "" => Box::pin(ready(Ok(0))),
            _ => Box::pin(async move { reply }),
        }
    }

    #[guard(self.ask("a", user).await)]
    #[guard(self.check("b", user))]
    #[guard(self.ask("c", user).await)]
    fn aliased<'a>(&'a mut self, user: &'a str) -> Boxed<'a> {
        Box::pin(async { self.body() })
    }

    #[guard(self.check("a", user))]
    fn detached(&self, user: &str) -> impl Future<Output = Reply> + use<> {
        let reply = self.body();
        async move { Ok(reply? + 1) }
    }

    #[guard(self.check("a", user))]
    fn detached_box(&self, user: &str) -> Boxed<'static> {
        Box::pin(ready(self.body()))
    }
}

#[async_trait]
trait Service: Sync {
    fn server(&self) -> &Server;

    async fn exclusive(&mut self, users: (&str, String)) -> Reply;

    #[guard(self.server().check("a", user))]
    #[guard(self.server().ask("b", user).await)]
    #[guard(self.server().check("c", user))]
    async fn provided(&self, user: &str) -> Reply {
        self.server().body()
    }
}

#[async_trait]
impl Service for Server {
    fn server(&self) -> &Server {
        self
    }

    #[guard(self.check("a", user))]
    #[guard(self.ask("b", &owned).await)]
    #[guard(self::Server::check(self, "c", user))]
    async fn exclusive(&mut self, (user, owned): (&str, String)) -> Reply {
        self.body()
    }
}

#[test]
fn guards_run_in_the_order_written_and_a_denial_skips_the_whole_body() {
    let calls: [fn(&mut Server, &str) -> Reply; 6] = [
        |server, user| finish(server.plain(user)),
        |server, user| finish(server.opaque(user)),
        |server, user| finish(server.boxed(user)),
        |server, user| finish(server.aliased(user)),
        |server, user| finish(server.provided(user)),
        |server, user| finish(server.exclusive((user, user.into()))),
    ];
    let steps = ["a", "b", "c", "body"];
    for call in calls {
        let server = &mut Server::default();
        for (index, &step) in steps[..3].iter().enumerate() {
            assert_eq!(call(server, step), Err(HostError(step)));
            assert_eq!(server.steps(), steps[..=index]);
        }
        assert_eq!(call(server, "root"), Ok(7));
        assert_eq!(server.steps(), steps);
    }
}

#[test]
fn a_body_can_return_its_future_early() {
    let server = Server::default();
    assert_eq!(finish(server.opaque("")), Ok(0));
}

#[test]
fn a_plain_check_is_made_at_the_call_and_the_future_borrows_nothing() {
    let server = Server::default();
    let denied = (server.detached("a"), server.detached_box("a"));
    let allowed = (server.detached("root"), server.detached_box("root"));
    assert_eq!(server.steps(), ["a", "a", "a", "body", "a", "body"]);
    drop(server);
    assert_eq!(finish(denied.0), Err(HostError("a")));
    assert_eq!(finish(denied.1), Err(HostError("a")));
    assert_eq!((finish(allowed.0), finish(allowed.1)), (Ok(8), Ok(7)));
}

#[test]
fn a_future_that_is_dropped_unpolled_runs_no_awaited_check_and_no_body() {
    let server = Server::default();
    drop((server.plain("root"), server.provided("root")));
    assert!(server.steps().is_empty());
    drop((server.opaque("root"), server.boxed("root")));
    assert_eq!(server.steps(), ["a", "a"]);
}

#[test]
fn a_deferred_future_does_not_hold_a_borrow_that_nothing_uses() {
    #[guard(ready(Ok::<(), Denied>(())).await)]
    fn detached(_: &str, _other: Option<Pin<&mut u8>>) -> Boxed<'static> {
        Box::pin(ready(Ok(7)))
    }
    let future = detached(&String::from("ann"), Some(Pin::new(&mut 0)));
    assert_eq!(finish(future), Ok(7));
}

#[test]
fn the_body_still_knows_its_caller() {
    use std::future::ready;
    use std::panic::Location;

    #[track_caller]
    #[guard(Ok::<(), u32>(()))]
    #[guard(Result::map(verdict, drop))]
    fn line(early: bool, verdict: Result<(), u32>) -> impl Future<Output = Result<u32, u32>> {
        // These `return`s are not the function's.
        fn inner(stop: bool) -> Option<u32> {
            if stop {
                return None;
            }
            Some(1)
        }
        let closure = |stop| {
            if stop {
                return None;
            }
            inner(stop)
        };
        assert_eq!((closure(true), closure(false)), (None, Some(1)));
        if early {
            return ready(Ok(Location::caller().line() + 1));
        }
        ready(Ok(Location::caller().line()))
    }

    let block_on = super::fixture::block_on;
    assert_eq!(block_on(line(false, Ok(()))), Ok(line!()));
    assert_eq!(block_on(line(true, Ok(()))), Ok(line!() + 1));
    assert_eq!(block_on(line(false, Err(7))), Err(7));
}
