//! What observers see, and which modules may be permissive.

use std::cell::Cell;
use std::fmt::{self, Debug};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::mpsc;
use std::thread;

use lsm_core::{Builder, Error, Inspect, Stack, Stop, hooks, inspect, module};

struct Opaque;

/// Prints its text as it is.
struct Raw<'a>(&'a str);

impl Debug for Raw<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

/// Described by its number alone.
#[derive(Debug)]
struct Session(u64, #[expect(dead_code)] &'static str);

impl Inspect for Session {
    const TYPE: inspect::Type = u64::TYPE;

    fn inspect<'a>(&'a self, visitor: &mut impl inspect::Visitor<'a>) {
        self.0.inspect(visitor);
    }
}

#[hooks(Observed)]
trait Hooks {
    fn login(&self, r#type: u8, user: &str, #[inspect(skip)] password: &str) -> Result<(), i32>;
    fn opaque(&self, value: &Opaque, callback: &dyn Fn()) -> Result<(), Opaque>;
    fn raw(&self, value: &Raw<'_>) -> Result<(), ()>;
    fn local(&self, value: &Cell<u8>) -> Option<&str>;
    fn session(&self, session: &Session, names: &[&str]) -> Result<(), ()>;
    #[inspect(skip_result)]
    fn token(&self) -> Option<&str>;
}

struct Stopper;

#[module(name = "stopper")]
impl Hooks for Stopper {
    fn login(&self, _: u8, _: &str, _: &str) -> Result<(), i32> {
        Err(-13)
    }

    fn opaque(&self, _: &Opaque, _: &dyn Fn()) -> Result<(), Opaque> {
        Err(Opaque)
    }

    fn raw(&self, _: &Raw<'_>) -> Result<(), ()> {
        Err(())
    }

    fn local(&self, _: &Cell<u8>) -> Option<&str> {
        Some("yes")
    }

    fn session(&self, _: &Session, _: &[&str]) -> Result<(), ()> {
        Err(())
    }

    fn token(&self) -> Option<&str> {
        Some("hunter2")
    }
}

struct Always;

#[module(name = "always", first)]
impl Hooks for Always {}

fn builder() -> Builder<Observed> {
    Stack::builder().module(Stopper)
}

/// What `look` makes of the one stop that `call` causes.
fn seen<T>(look: fn(Stop<'_, Observed>) -> String, call: impl Fn(&Stack<Observed>) -> T) -> String {
    let (sender, lines) = mpsc::channel();
    let builder = builder().on_stop(move |stop| sender.send(look(stop)).unwrap());
    call(&builder.build().unwrap());
    lines.try_recv().unwrap()
}

fn line<T>(call: impl Fn(&Stack<Observed>) -> T) -> String {
    seen(|stop| stop.to_string(), call)
}

#[test]
fn a_stop_shows_what_can_be_printed_and_is_not_skipped() {
    let login = |stack: &Stack<Observed>| stack.hooks().login(1, "ann", "hunter2");
    assert_eq!(
        line(login),
        r#"stopper denied login(type=1, user="ann"): -13"#
    );
    let parts =
        |stop: Stop<'_, _>| format!("{:?}", (Vec::from_iter(stop.arguments()), stop.result()));
    assert_eq!(
        seen(parts, login),
        r#"([("type", 1), ("user", "ann")], -13)"#
    );
    assert_eq!(
        line(|stack| stack.hooks().opaque(&Opaque, &|| {})),
        "stopper denied opaque(value=_, callback=_): _"
    );
    assert_eq!(
        line(|stack| stack.hooks().token().is_some()),
        "stopper answered token(): _"
    );
}

#[test]
fn a_description_takes_the_place_of_debug() {
    assert_eq!(
        line(|stack| stack.hooks().session(&Session(7, "hunter2"), &["a"])),
        r#"stopper denied session(session=7, names="[\"a\"]"): "()""#
    );
}

#[test]
fn debug_shows_no_arguments_and_a_stop_keeps_its_auto_traits() {
    fn debug(stop: impl Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe) -> String {
        format!("{stop:?}")
    }
    assert_eq!(
        seen(
            |stop| debug(stop),
            |stack| stack.hooks().login(1, "ann", "")
        ),
        r#"Stop { hook: Observed::login, module: "stopper" }"#
    );
}

#[test]
fn a_value_that_is_not_sync_never_reaches_another_thread() {
    let local = |stack: &Stack<Observed>| stack.hooks().local(&Cell::new(3)).is_some();
    let elsewhere =
        |stop: Stop<'_, _>| thread::scope(|scope| scope.spawn(|| stop.to_string()).join().unwrap());
    assert!(seen(elsewhere, local).starts_with("stopper answered local(value=_): "));
    let value = if cfg!(feature = "std") { "3" } else { "_" };
    assert_eq!(
        line(local),
        format!(r#"stopper answered local(value={value}): "yes""#)
    );
}

#[test]
fn no_argument_can_break_the_line_or_forge_a_field() {
    let long = "é".repeat(600);
    for (text, expected) in [
        ("10.0.0.1:80", "10.0.0.1:80"),
        ("", r#""""#),
        ("_", r#""_""#),
        ("1, admin=true", r#""1, admin=true""#),
        ("1): ok\nroot denied", r#""1): ok\nroot denied""#),
        (r#""a \" b""#, r#""a \" b""#),
        (r#""a", b="c""#, r#""\"a\", b=\"c\"""#),
        (r#""a\""#, r#""\"a\\\"""#),
        ("\"", r#""\"""#),
        ("\"a\\\nb\"", r#""\"a\\\nb\"""#),
        (
            "\"\u{1b}[2J\u{2028}\u{202e}\"",
            r#""\"\u{1b}[2J\u{2028}\u{202e}\"""#,
        ),
        (&long, &format!("\"{}\"...", &long[..1024])),
    ] {
        let expected = format!(r#"stopper denied raw(value={expected}): "()""#);
        assert_eq!(line(|stack| stack.hooks().raw(&Raw(text))), expected);
    }
}

#[test]
fn a_permissive_module_needs_no_observer_and_is_reported() {
    let stack = builder().permissive("stopper").build().unwrap();
    assert_eq!(stack.hooks().login(0, "", ""), Ok(()));
    let module = &stack.report().modules()[0];
    assert!(module.is_permissive());
    assert_eq!(
        module.to_string(),
        "stopper: on (given by the host); permissive: its denials are not enforced"
    );
    let off = builder()
        .order("none")
        .permissive("stopper")
        .build()
        .unwrap();
    assert_eq!(
        off.report().modules()[0].to_string(),
        "stopper: off (not listed)"
    );
}

#[test]
fn an_unknown_or_first_module_cannot_be_permissive() {
    let unknown = builder()
        .order("stopper,stoper")
        .ignore_unknown()
        .permissive("stoper");
    assert!(matches!(unknown.build(), Err(Error::UnknownModule { .. })));
    let first = builder().module(Always).permissive("always");
    assert!(matches!(first.build(), Err(Error::PermissiveFirst { .. })));
}

#[cfg(feature = "tracing")]
#[test]
fn the_tracing_observer_warns_of_denials() {
    use tracing::span::{Attributes, Id, Record};
    use tracing::{Event, Metadata, field::Field};

    struct Lines(mpsc::Sender<String>);

    impl tracing::Subscriber for Lines {
        fn event(&self, event: &Event<'_>) {
            let mut line = format!("{} {}", event.metadata().level(), event.metadata().target());
            event.record(&mut |name: &Field, value: &dyn Debug| {
                line += &format!(" | {name}={value:?}")
            });
            self.0.send(line).unwrap();
        }
        fn enabled(&self, _: &Metadata<'_>) -> bool {
            true
        }
        fn new_span(&self, _: &Attributes<'_>) -> Id {
            Id::from_u64(1)
        }
        fn record(&self, _: &Id, _: &Record<'_>) {}
        fn record_follows_from(&self, _: &Id, _: &Id) {}
        fn enter(&self, _: &Id) {}
        fn exit(&self, _: &Id) {}
    }

    let stack = builder().on_stop(lsm_core::trace_stop).build().unwrap();
    let (sender, lines) = mpsc::channel();
    tracing::subscriber::with_default(Lines(sender), || {
        stack.hooks().login(1, "ann", "hunter2").unwrap_err();
        stack.hooks().token().unwrap();
    });
    assert_eq!(
        lines.try_iter().collect::<Vec<_>>(),
        [
            r#"WARN lsm | message=stopper denied login(type=1, user="ann"): -13 | module="stopper" | hook="login" | enforced=true"#,
            r#"DEBUG lsm | message=stopper answered token(): _ | module="stopper" | hook="token" | enforced=true"#,
        ]
    );
}

/// Looking for `Debug` must not stop a program from compiling.
mod awkward_types {
    use std::any::Any;
    use std::fmt::{self, Debug};

    use lsm_core::{Stack, hooks, module};

    #[derive(Debug)]
    struct Nested<'a, 'b: 'a>(#[expect(dead_code)] &'a &'b str);

    struct Pair<'a, 'b>(#[expect(dead_code)] &'a str, #[expect(dead_code)] &'b str);

    impl<'a> Debug for Pair<'a, 'a> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("pair")
        }
    }

    struct Key<T>(T);

    impl<T: Any> Debug for Key<T> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            self.0.type_id().fmt(f)
        }
    }

    #[expect(dead_code)]
    trait Everywhere: Sized {
        fn execute(self) {}
        fn probe(&self) {}
        fn shown(&self) {}
    }

    impl<T> Everywhere for T {}

    #[hooks(Awkward)]
    trait Hooks {
        fn execute(&self, a: &Nested<'_, '_>, b: &Key<&str>, c: Option<&dyn Any>) -> Option<u8>;
        fn swap(&self, pair: &mut Pair<'_, '_>) -> Option<u8>;
    }

    struct Answer;

    #[module(name = "answer")]
    impl Hooks for Answer {
        fn execute(&self, _: &Nested<'_, '_>, _: &Key<&str>, _: Option<&dyn Any>) -> Option<u8> {
            Some(1)
        }
    }

    #[test]
    fn they_compile_and_show_what_they_can() {
        let (sender, lines) = std::sync::mpsc::channel();
        let builder = Stack::<Awkward>::builder().module(Answer);
        let builder = builder.on_stop(move |stop| sender.send(stop.to_string()).unwrap());
        let (stack, text) = (builder.build().unwrap(), String::from("x"));
        let view = stack.hooks();
        <Awkward as lsm_core::HookSet>::View::execute(&view, &Nested(&&*text), &Key(&*text), None);
        let c = crate::fixture::shown_if_std("None");
        let expected = format!("answer answered execute(a=_, b=_, c={c}): 1");
        assert_eq!(lines.try_recv().unwrap(), expected);
        assert_eq!(view.swap(&mut Pair("a", &text)), None);
    }
}
