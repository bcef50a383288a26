//! Several hook sets under one list.

mod boot;
mod instances;
mod list;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use lsm_core::{Blobs, Builder, Init, Joined, Key, Stack, hooks, module};

struct Conn(Blobs<Conn>);

const NO_STATE: Conn = Conn(Blobs::empty());

/// The module that denied.
type Verdict = Result<(), &'static str>;

#[hooks(Http, before_boot = allow, builtin(Cors))]
trait HttpHooks {
    fn request(&self, conn: &Conn, origin: &str) -> Verdict;
}

#[hooks(Kv, before_boot = allow)]
trait KvHooks {
    fn get(&self);
    fn set(&self, conn: &Conn, key: &str) -> Verdict;
}

#[hooks(Mail, before_boot = allow)]
trait MailHooks {
    fn send(&self, conn: &Conn) -> Verdict;
}

struct Cors;

#[module(name = "cors")]
impl HttpHooks for Cors {
    fn request(&self, _: &Conn, origin: &str) -> Verdict {
        (origin == "home").then_some(()).ok_or("cors")
    }
}

/// Refuses one key.
struct Lock(&'static str);

#[module(name = "lock")]
impl KvHooks for Lock {
    fn set(&self, _: &Conn, key: &str) -> Verdict {
        (key != self.0).then_some(()).ok_or("lock")
    }
}

/// Lets a connection make two calls, to whichever sets.
struct Quota(Key<Conn, AtomicU32>);

impl Quota {
    fn init<S: lsm_core::HookSet>(cx: &mut Init<S>) -> Result<Self, &'static str> {
        Ok(Self(cx.blob()))
    }

    fn spend(&self, conn: &Conn) -> Verdict {
        let spent = self.0.get(&conn.0).fetch_add(1, Relaxed);
        (spent < 2).then_some(()).ok_or("quota")
    }
}

#[module(name = "quota")]
impl HttpHooks for Quota {
    fn request(&self, conn: &Conn, _: &str) -> Verdict {
        self.spend(conn)
    }
}

#[module(name = "quota")]
impl KvHooks for Quota {
    fn set(&self, conn: &Conn, _: &str) -> Verdict {
        self.spend(conn)
    }
}

#[module(name = "quota")]
impl MailHooks for Quota {
    fn send(&self, conn: &Conn) -> Verdict {
        self.spend(conn)
    }
}

fn http() -> Builder<Http> {
    Stack::builder().module(Cors)
}

fn kv() -> Builder<Kv> {
    Stack::builder().module(Lock("locked"))
}

/// `cors`, `quota` and `lock`.
fn both() -> Builder<Http, Joined> {
    let kv = Stack::<Kv>::builder().module_joined::<Quota>();
    (http().module_with(Quota::init)).and(kv.module(Lock("locked")))
}

fn order<Sets>(builder: Builder<Http, Sets>) -> String {
    let stack = builder.build().unwrap();
    stack.report().order().collect::<Vec<_>>().join(",")
}

fn error<Sets>(builder: Builder<Http, Sets>) -> String {
    builder.build().unwrap_err().to_string()
}

/// The modules of `both` are in force, with blobs that the second set makes.
fn assert_in_force() {
    let conn = Conn(Stack::<Kv>::booted().unwrap().blobs().unwrap());
    assert_eq!(Http::request(&conn, "away"), Err("cors"));
    assert_eq!(Http::request(&conn, "home"), Ok(()));
    assert_eq!(Kv::set(&conn, "locked"), Err("lock"));
    assert_eq!(Kv::set(&conn, "free"), Err("quota"));
    assert_eq!(Http::request(&conn, "home"), Err("quota"));
}
