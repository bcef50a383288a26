//! Each function takes one branch of two. Coverage must say the same with the guards as without.

use std::future::ready;
use std::pin::{Pin, pin};
use std::task::{Context, Waker};

use async_trait::async_trait;
use lsm_core::guard;

type Reply = Result<u32, i32>;

fn check() -> Result<(), i32> {
    Ok(())
}

#[guard(check())]
fn plain(n: u32) -> Reply {
    let v = if n == 0 {
        1
    } else {
        2
    };
    Ok(v)
}

#[guard(ready(check()).await)]
async fn awaited(n: u32) -> Reply {
    let v = if n == 0 {
        1
    } else {
        2
    };
    Ok(v)
}

#[guard(check())]
fn boxed(n: u32) -> Pin<Box<dyn Future<Output = Reply>>> {
    let v = if n == 0 {
        1
    } else {
        2
    };
    Box::pin(async move { Ok(v) })
}

#[guard(check())]
fn opaque(n: u32) -> impl Future<Output = Reply> {
    let v = if n == 0 {
        1
    } else {
        2
    };
    ready(Ok(v))
}

#[guard(ready(check()).await)]
fn boxed_later(n: u32) -> Pin<Box<dyn Future<Output = Reply>>> {
    let v = if n == 0 {
        1
    } else {
        2
    };
    Box::pin(async move { Ok(v) })
}

#[guard(ready(check()).await)]
fn opaque_later(n: u32) -> impl Future<Output = Reply> {
    let v = if n == 0 {
        1
    } else {
        2
    };
    ready(Ok(v))
}

#[guard(check())]
#[guard(ready(check()).await)]
#[guard(check())]
fn boxed_mixed(n: u32) -> Pin<Box<dyn Future<Output = Reply>>> {
    let v = if n == 0 {
        1
    } else {
        2
    };
    Box::pin(async move { Ok(v) })
}

#[guard(check())]
#[guard(ready(check()).await)]
#[guard(check())]
fn opaque_mixed(n: u32) -> impl Future<Output = Reply> {
    let v = if n == 0 {
        1
    } else {
        2
    };
    ready(Ok(v))
}

#[async_trait]
trait Service: Sync {
    #[guard(ready(check()).await)]
    async fn method(&self, n: u32) -> Reply {
        let v = if n == 0 {
            1
        } else {
            2
        };
        Ok(v)
    }
}

impl Service for () {}

fn run(future: impl Future) {
    let _ = pin!(future).poll(&mut Context::from_waker(Waker::noop()));
}

fn main() {
    check().unwrap();
    let _ = plain(0);
    run(().method(0));
    run(awaited(0));
    run(boxed(0));
    run(opaque(0));
    run(boxed_later(0));
    run(opaque_later(0));
    run(boxed_mixed(0));
    run(opaque_mixed(0));
}
