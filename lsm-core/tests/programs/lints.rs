//! Without the macros' attributes, none of this trips a lint that is on here. So it must not with them.

#![forbid(dead_code, private_interfaces, private_bounds, unused_imports, unused_braces)]
#![forbid(unused_labels, unused_qualifications, unreachable_code, unreachable_pub, unsafe_code)]
#![forbid(clippy::used_underscore_binding, clippy::items_after_statements)]
#![deny(warnings, rust_2018_idioms, clippy::pedantic, clippy::allow_attributes)]
#![expect(clippy::missing_errors_doc)]

use std::future::ready;
use std::pin::Pin;

use lsm_core::{guard, hooks, module};

#[hooks(Expecting)]
pub trait ExpectingHooks {
    #[expect(clippy::too_many_arguments)]
    fn wide(&self, a: u8, b: u8, c: u8, d: u8, e: u8, f: u8, g: u8, h: u8) -> Result<(), i32>;
    #[cfg_attr(true, expect(clippy::too_many_arguments))]
    fn wider(&self, a: u8, b: u8, c: u8, d: u8, e: u8, f: u8, g: u8, h: u8, i: u8);
    #[expect(clippy::needless_lifetimes)]
    fn named<'a>(&self, text: &'a str) -> Result<(), i32>;
    #[expect(non_snake_case)]
    fn onOpen(&self, filePath: &str) -> Result<(), i32>;
    #[expect(clippy::ptr_arg)]
    fn list(&self, items: &Vec<u8>) -> Result<(), i32>;
    #[expect(clippy::result_unit_err)]
    fn unit(&self) -> Result<(), ()>;
    #[expect(deprecated)]
    fn old(&self, old: &Old) -> Option<Old>;
}

#[hooks(Whole, inspect)]
#[expect(non_snake_case)]
pub trait WholeHooks: Send {
    fn onClose(&self, path: &str) -> Result<(), i32>;
}

#[deprecated]
pub struct Old;

#[module(name = "old")]
#[expect(deprecated)]
impl ExpectingHooks for Old {
    #[cfg_attr(true, inline)]
    fn onOpen(&self, _: &str) -> Result<(), i32> {
        Ok(())
    }
}

/// A private set, of which the host uses one function and no constant.
#[hooks(Security, before_boot = allow, builtin(Quiet))]
trait Hooks {
    fn open(&self, _uid: u32, path: &str) -> Result<(), i32>;
    async fn login(&self, _user: &str) -> Result<(), i32>;
}

struct Quiet;

#[module(name = "quiet")]
impl Hooks for Quiet {
    fn open(&self, _uid: u32, path: &str) -> Result<(), i32> {
        if path.is_empty() { Err(1) } else { Ok(()) }
    }
}

/// A public set with a private module built in.
#[hooks(Public, builtin(Quiet))]
pub trait PublicHooks {
    fn closed(&self, _path: &str);
}

#[module(name = "quiet")]
impl PublicHooks for Quiet {}

pub type Reply = Result<usize, i32>;
pub type Boxed<'a> = Pin<Box<dyn Future<Output = Reply> + 'a>>;

#[guard(Security::open(0, path))]
pub fn one_line(path: &str, _flags: u32) -> Reply { Ok(path.len()) }

#[guard(Security::open(0, path))]
pub fn item_first(path: &str) -> Reply {
    const EXTRA: usize = 1;
    Ok(path.len() + EXTRA)
}

#[guard(Security::open(0, "/"))]
pub fn only_a_macro() -> Reply { unimplemented! {} }

fn nothing() -> std::future::Ready<Reply> {
    ready(Ok(0))
}

#[guard(Security::open(0, "/"))]
pub fn only_a_call() -> impl Future<Output = Reply> { nothing() }

#[guard(Security::login("ann").await)]
pub fn only_a_call_later() -> impl Future<Output = Reply> { nothing() }

#[guard(Security::open(uid, "/"))]
#[guard(Security::login(&user).await)]
#[guard(Security::open(other, "/"))]
pub fn deferred(
    uid: u32,
    user: Box<str>,
    other: u32,
    _permit: String,
    _: String,
    (mut count, _): (usize, String),
    #[expect(unused_variables)] spare: u8,
) -> impl Future<Output = Reply> {
    const EXTRA: usize = 1;
    count += EXTRA;
    ready(Ok(count))
}

#[guard(Security::open(uid, "/"))]
#[guard(Security::login("ann").await)]
#[must_use]
pub fn boxed(uid: u32) -> Boxed<'static> { Box::pin(nothing()) }

/// What the compiler would say of a parameter, it still says.
#[expect(unused_mut)]
#[expect(unused_variables)]
pub mod careless {
    use super::{Reply, Security, guard, ready};

    #[guard(Security::login("ann").await)]
    pub fn later(mut size: usize, spare: u8) -> impl Future<Output = Reply> { ready(Ok(size)) }
}

#[track_caller]
#[guard(Security::open(uid, "/"))]
pub fn in_place((uid, _): (u32, String)) -> impl Future<Output = Reply> {
    if uid == 0 {
        return nothing();
    }
    nothing()
}
