//! What observers see, and which modules may be permissive.

use std::cell::Cell;
use std::fmt::{self, Debug, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::mpsc;
use std::thread;

use lsm_core::{Builder, Error, Stack, Stop, hooks, module};

struct Opaque;

/// Prints its text as it is.
struct Raw<'a>(&'a str);

impl Debug for Raw<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl Display for Raw<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

#[hooks(Observed)]
trait Hooks {
    fn login(&self, r#type: u8, user: &str, #[inspect(skip)] password: &str) -> Result<(), i32>;
    fn opaque(&self, value: &Opaque, callback: &dyn Fn()) -> Result<(), Opaque>;
    fn raw(&self, #[inspect(debug)] value: &Raw<'_>) -> Result<(), ()>;
    fn local(&self, value: &Cell<u8>, #[inspect(debug)] same: &Cell<u8>) -> Option<&str>;
    fn echo<'a>(&self, #[inspect(skip)] text: &'a str) -> Result<(), Raw<'a>>;
    fn answer(&self) -> Option<Raw<'_>>;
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

    fn local(&self, _: &Cell<u8>, _: &Cell<u8>) -> Option<&str> {
        Some("yes")
    }

    fn echo<'a>(&self, text: &'a str) -> Result<(), Raw<'a>> {
        Err(Raw(text))
    }

    fn answer(&self) -> Option<Raw<'_>> {
        Some(Raw("hunter2"))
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
fn a_denial_is_seen_by_its_message_and_an_answer_is_not() {
    let echo = |text| line(|stack| stack.hooks().echo(text).is_ok());
    assert_eq!(echo("no"), r#"stopper denied echo(): "no""#);
    assert_eq!(echo("a\"\nb"), r#"stopper denied echo(): "a\"\nb""#);
    let long = format!("x{}", "é".repeat(600));
    let expected = format!(r#"stopper denied echo(): "{}"..."#, &long[..1023]);
    assert_eq!(echo(&long), expected);
    assert_eq!(
        line(|stack| stack.hooks().answer().is_some()),
        "stopper answered answer(): _"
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
fn a_value_that_is_not_sync_can_be_shown_on_any_thread() {
    let local =
        |stack: &Stack<Observed>| stack.hooks().local(&Cell::new(3), &Cell::new(3)).is_some();
    let elsewhere =
        |stop: Stop<'_, _>| thread::scope(|scope| scope.spawn(|| stop.to_string()).join().unwrap());
    assert_eq!(
        seen(elsewhere, local),
        r#"stopper answered local(value=3, same="Cell { value: 3 }"): "yes""#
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
        (r#""a \" b""#, r#""\"a \\\" b\"""#),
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
        let expected = format!("stopper denied raw(value={expected}): _");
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

#[cfg(all(feature = "tracing", feature = "std"))]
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
    let named = crate::outcomes::in_slots::fixture::builder(false).on_stop(lsm_core::trace_stop);
    let named = named.build().unwrap();
    let (sender, lines) = mpsc::channel();
    tracing::subscriber::with_default(Lines(sender), || {
        stack.hooks().login(1, "ann", "hunter2").unwrap_err();
        stack.hooks().token().unwrap();
        named.hooks().find("deny=a\nb").unwrap_err();
    });
    assert_eq!(
        lines.try_iter().collect::<Vec<_>>(),
        [
            r#"WARN lsm | message=stopper denied login(type=1, user="ann"): -13 | module="stopper" | hook="login" | enforced=true"#,
            r#"DEBUG lsm | message=stopper answered token(): _ | module="stopper" | hook="token" | enforced=true"#,
            r#"WARN lsm | message=rules denied find(script="deny=a\nb"): "rules" by "a\nb" | module="rules" | hook="find" | enforced=true | part="a\nb""#,
        ]
    );
}

/// A derived `Debug` prints skipped fields, so no container, wrapper or result may lead to it.
mod skipped_fields {
    use std::rc::Rc;

    use lsm_core::{Inspect, Stack, hooks, module};

    #[derive(Clone, Debug, Inspect)]
    struct User {
        name: &'static str,
        #[inspect(skip)]
        _token: &'static str,
    }

    const ANN: User = User {
        name: "ann",
        _token: "hunter2",
    };

    #[derive(Debug)]
    struct OnlyDebug(#[expect(dead_code)] User);

    #[derive(Debug, Inspect)]
    struct Generic<T>(T);

    /// It has no `Debug`.
    #[derive(Inspect)]
    struct View<'a, 'b: 'a> {
        name: &'a str,
        user: Option<&'b User>,
    }

    /// Methods that every type has must not disturb the search for `Inspect`.
    #[expect(dead_code)]
    trait Everywhere: Sized {
        fn wrapped(self) {}
        fn see(&self) {}
        fn shown(&self) {}
    }

    impl<T> Everywhere for T {}

    #[hooks(Plain)]
    trait Hooks {
        fn contained(&self, slice: &[User], pair: &(u8, User)) -> Option<Vec<User>>;
        fn wrapped(&self, a: &OnlyDebug, b: &Generic<OnlyDebug>) -> Result<(), OnlyDebug>;
        fn described(&self, view: &View<'_, '_>, key: &Generic<&str>) -> Result<(), Rc<User>>;
    }

    struct Stopper;

    #[module(name = "stopper")]
    impl Hooks for Stopper {
        fn contained(&self, users: &[User], _: &(u8, User)) -> Option<Vec<User>> {
            Some(users.to_vec())
        }

        fn wrapped(&self, _: &OnlyDebug, _: &Generic<OnlyDebug>) -> Result<(), OnlyDebug> {
            Err(OnlyDebug(ANN))
        }

        fn described(&self, _: &View<'_, '_>, _: &Generic<&str>) -> Result<(), Rc<User>> {
            Err(ANN.into())
        }
    }

    #[test]
    fn they_are_never_shown_and_what_is_described_always_is() {
        let (sender, lines) = std::sync::mpsc::channel();
        let builder = Stack::<Plain>::builder()
            .module(Stopper)
            .on_stop(move |stop| {
                let parts = (Vec::from_iter(stop.arguments()), stop.result());
                assert!(!format!("{parts:#?}").contains("hunter2"));
                sender.send(stop.to_string()).unwrap();
            });
        let (stack, name) = (builder.build().unwrap(), &*String::from("x"));
        let (hooks, user) = (&stack.hooks(), Some(&ANN));
        assert!(hooks.contained(&[ANN], &(0, ANN)).is_some());
        let wrapped = <Plain as lsm_core::HookSet>::View::wrapped;
        assert!(wrapped(hooks, &OnlyDebug(ANN), &Generic(OnlyDebug(ANN))).is_err());
        assert!(
            hooks
                .described(&View { name, user }, &Generic(name))
                .is_err()
        );
        assert_eq!(
            lines.try_iter().collect::<Vec<_>>(),
            [
                r#"stopper answered contained(slice=[{name="ann"}], pair={0=0 1={name="ann"}}): [{name="ann"}]"#,
                "stopper denied wrapped(a=_, b=_): _",
                r#"stopper denied described(view={name="x" user={name="ann"}}, key="x"): {name="ann"}"#,
            ]
        );
    }
}
