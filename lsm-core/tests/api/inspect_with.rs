//! `#[inspect(with = function)]`, on fields and on a hook's arguments.

#![forbid(unsafe_code, unused)]

use std::borrow::Cow;
use std::pin::pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use lsm_core::inspect::{Arguments, Inspecting, Inspector, Kept, with_parts, with_value};
use lsm_core::{Inspect, Stack, hooks, module};

use crate::allocations;
use crate::inspect::shown;

/// A type from another crate.
#[derive(Clone, Copy)]
struct Foreign(&'static str);

impl Foreign {
    fn name(&self) -> &str {
        self.0
    }

    fn suffix(&self) -> Option<&str> {
        Some(self.0.split_once('.')?.1)
    }

    fn size(&self) -> usize {
        self.0.len()
    }

    fn dot(&self) -> Option<usize> {
        self.0.find('.')
    }

    fn upper(&self) -> String {
        self.0.to_uppercase()
    }

    fn words(&self) -> Vec<String> {
        self.0.split('.').map(Into::into).collect()
    }
}

fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

#[derive(Inspect)]
struct Borrowing<'a> {
    #[inspect(with = Foreign::name)]
    name: &'a Foreign,
    #[inspect(with = Foreign::suffix)]
    suffix: Foreign,
    #[inspect(with = Foreign::size)]
    size: Foreign,
    #[inspect(with = Foreign::dot)]
    dot: Foreign,
    #[inspect(with = lossy)]
    text: Vec<u8>,
}

#[derive(Inspect)]
enum Owning<T: ToString> {
    Upper(#[inspect(with = Foreign::upper)] Foreign),
    Words(#[inspect(with = Foreign::words)] Foreign),
    Text(#[inspect(with = T::to_string)] T),
}

#[derive(Inspect)]
struct Tree(#[inspect(with = Vec::len)] Vec<Tree>);

#[test]
fn a_borrowed_or_plain_result_needs_no_allocation() {
    let name = Foreign("a.b");
    let mut value = Borrowing {
        name: &name,
        suffix: name,
        size: name,
        dot: name,
        text: b"x".to_vec(),
    };
    assert_eq!(allocations::during(|| with_parts(&value, |_, _| ())).0, 0);
    value.text.push(0xff);
    assert_eq!(
        shown(&value),
        "{name=\"a.b\" suffix=\"b\" size=3 dot=1 text=\"x\u{fffd}\"}"
    );
    assert_eq!(shown(&Tree(vec![Tree(vec![])])), "1");
}

#[test]
fn an_owned_result_lasts_as_long_as_the_value() {
    let name = Foreign("a.b");
    assert_eq!(
        shown(&[Owning::Upper(name), Owning::Words(name), Owning::Text(7)]),
        r#"[Upper{0="A.B"}, Words{0=["a", "b"]}, Text{0="7"}]"#
    );
}

#[test]
fn what_is_kept_stays_in_place_and_is_dropped() {
    #[repr(align(64))]
    struct Aligned(u8);

    let (kept, owner) = (Kept::new(), Rc::new(()));
    let keep = |n| (kept.keep([n; 3]), kept.keep(Aligned(n)), kept.keep(()));
    let all: Vec<_> = (0..100).map(keep).collect();
    kept.keep(owner.clone());
    for (n, (bytes, aligned, ())) in (0..).zip(all) {
        assert_eq!((*bytes, aligned.0), ([n; 3], n));
        assert!(std::ptr::from_ref(aligned).is_aligned());
    }
    assert_eq!(Rc::strong_count(&owner), 2);
    drop(kept);
    assert_eq!(Rc::strong_count(&owner), 1);
}

#[hooks(Inspected, inspect)]
trait InspectedHooks {
    fn open(
        &self,
        #[inspect(with = Foreign::name)] name: &mut Foreign,
        #[inspect(with = Foreign::words)] words: Foreign,
    ) -> Result<(), String>;
    async fn close(&self, #[inspect(with = Foreign::upper)] name: &Foreign) -> Result<(), String>;
}

struct Echo;

impl Inspector<Inspected> for Echo {
    const NAME: &'static str = "echo";
    type Denial = String;

    fn check<A: Arguments<Inspected>>(&self, arguments: &A) -> Result<(), String> {
        Err(with_value(arguments, |all| all.to_string()))
    }
}

#[test]
fn an_inspector_sees_a_converted_argument() {
    let builder = Stack::<Inspected>::builder().module(Inspecting(Echo));
    let (stack, mut name) = (builder.build().unwrap(), Foreign("a.b"));
    let seen = stack.hooks().open(&mut name, Foreign("c.d"));
    assert_eq!(seen.unwrap_err(), r#"{name="a.b" words=["c", "d"]}"#);
    let seen = pin!(stack.hooks().close(&name)).poll(&mut Context::from_waker(Waker::noop()));
    assert_eq!(seen, Poll::Ready(Err(r#"{name="A.B"}"#.into())));
}

#[hooks(Plain)]
trait PlainHooks {
    fn open(&self, #[inspect(with = Foreign::words)] name: &Foreign) -> Result<(), u8>;
}

#[module(name = "echo")]
impl PlainHooks for Echo {
    fn open(&self, _: &Foreign) -> Result<(), u8> {
        Err(1)
    }
}

#[test]
fn an_observer_sees_a_converted_argument() {
    let line = Arc::new(Mutex::new(String::new()));
    let (builder, sink) = (Stack::<Plain>::builder().module(Echo), line.clone());
    let builder = builder.on_stop(move |stop| *sink.lock().unwrap() = stop.to_string());
    assert!(
        builder
            .build()
            .unwrap()
            .hooks()
            .open(&Foreign("a.b"))
            .is_err()
    );
    assert_eq!(
        *line.lock().unwrap(),
        r#"echo denied open(name=["a", "b"]): 1"#
    );
}
