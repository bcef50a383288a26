//! `Inspect`: what is seen of each kind of type, and what is not.

use std::cell::RefCell;
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use lsm_core::Inspect;
use lsm_core::inspect::{Field, Type, Value, Visitor, with_value};

pub fn shown(subject: &(impl Inspect + ?Sized)) -> String {
    with_value(subject, |value| value.to_string())
}

#[derive(Inspect)]
enum Role {
    Guest = -1,
    Admin = 7,
}

#[derive(Inspect)]
struct Id(u16);

#[derive(Inspect)]
struct Account<'a, Secret> {
    id: Id,
    r#type: Role,
    name: Option<&'a str>,
    #[inspect(skip)]
    _secret: Secret,
}

#[derive(Inspect)]
struct Pair<T>(T, #[inspect(skip)] (), T);

#[test]
fn each_kind_of_type_is_shown() {
    assert_eq!(shown(&-5_i8), "-5");
    assert_eq!(shown(&u64::MAX), u64::MAX.to_string());
    assert_eq!(shown(&u128::MAX), u128::MAX.to_string());
    assert_eq!(shown(&i128::MIN), i128::MIN.to_string());
    assert_eq!(shown(&true), "true");
    assert_eq!(shown(&Role::Guest), "Guest");
    assert_eq!(shown(b"a\xff\""), r#"b"a\xff\"""#);
    assert_eq!(shown(&"::1".parse::<IpAddr>().unwrap()), "::1");
    assert_eq!(
        shown(&SocketAddr::from(([192, 0, 2, 1], 80))),
        "192.0.2.1:80"
    );
    assert_eq!(shown(&Pair(None, (), Some(1_u128))), "{0=None 2=1}");
    #[cfg(feature = "std")]
    assert_eq!(shown(std::path::Path::new("/a")), r#"b"/a""#);
}

#[test]
fn a_generic_type_can_have_fields_that_differ_only_in_a_lifetime() {
    #[derive(Inspect)]
    enum Op<'a, 'b, T: ?Sized, const N: usize> {
        Copy(&'a T, &'b T),
        Named(Option<&'a str>, Option<&'static str>, [&'a u16; N]),
    }
    assert_eq!(shown(&Op::<_, 0>::Copy("a", "b")), r#"Copy{0="a" 1="b"}"#);
    let named = Op::<str, 1>::Named(None, Some("b"), [&1]);
    assert_eq!(shown(&named), r#"Named{0=None 1="b" 2=[1]}"#);
}

#[test]
fn floats_characters_times_and_tuples_are_shown() {
    assert_eq!(
        shown(&(0.5_f32, -0.0, 1e300, f64::NAN)),
        "{0=0.5 1=-0.0 2=1e300 3=NaN}"
    );
    assert!(with_value(&f64::NAN, |a| with_value(&f64::NAN, |b| a == b)));
    assert_eq!(shown(&['é', '\'', '\n']), r"['é', '\'', '\n']");
    let spans = [Duration::ZERO, Duration::from_micros(1500), Duration::MAX];
    assert_eq!(
        shown(&spans),
        "[0s, 0.0015s, 18446744073709551615.999999999s]"
    );
    #[cfg(feature = "std")]
    {
        let (epoch, ms) = (std::time::UNIX_EPOCH, Duration::from_millis);
        let times = [epoch + ms(1250), epoch - ms(250), epoch - ms(2000)];
        assert_eq!(shown(&times), "[@1.25, @-0.25, @-2]");
    }
}

#[derive(Inspect)]
enum Op<'a, T> {
    Read,
    Write { r#type: Option<T>, path: &'a str },
    Login(#[inspect(skip)] (), u128),
    Renew(#[inspect(skip)] ()),
}

#[derive(Inspect)]
enum Only {
    One(u8),
}

#[test]
fn an_enum_shows_the_case_that_it_holds() {
    let between = |op: Op<'_, Only>| shown(&(1, op, 2));
    assert_eq!(between(Op::Read), "{0=1 1=Read 2=2}");
    let (r#type, path) = (Some(Only::One(3)), "/");
    assert_eq!(
        between(Op::Write { r#type, path }),
        r#"{0=1 1=Write{type=One{0=3} path="/"} 2=2}"#
    );
    assert_eq!(between(Op::Login((), 7)), "{0=1 1=Login{1=7} 2=2}");
    assert_eq!(between(Op::Renew(())), "{0=1 1=Renew 2=2}");
    assert!(matches!(Role::TYPE, Type::Enum { .. }));
}

#[test]
fn parts_that_no_value_has_are_invalid() {
    use lsm_core::inspect::Part::{Integer, Unset};
    for (ty, row) in [
        (char::TYPE, &[Integer(0xd800)][..]),
        (char::TYPE, &[Integer(1 << 32 | 65)]),
        (Duration::TYPE, &[Integer(u64::MAX), Integer(1_000_000_000)]),
        (Only::TYPE, &[Integer(1), Unset]),
        (Only::TYPE, &[Integer(u64::MAX), Unset]),
        (Only::TYPE, &[Integer(0)]),
        (<Vec<u16>>::TYPE, &[Integer(0)]),
    ] {
        assert_eq!(Value::new(&ty, row), Value::Invalid, "{ty:?}");
    }
}

#[test]
fn text_cannot_leave_its_quotes_or_its_line() {
    let text = "a\" b=\\\n\r\0\u{1b}\u{85}\u{2028}\u{202e}";
    assert_eq!(
        shown(text),
        r#""a\" b=\\\n\r\0\u{1b}\u{85}\u{2028}\u{202e}""#
    );
}

#[test]
fn a_skipped_field_is_absent_and_can_have_any_type() {
    let account = Account {
        id: Id(3),
        r#type: Role::Admin,
        name: Some("ann"),
        _secret: Rc::new(RefCell::new("hunter2")),
    };
    with_value(&account, |value| {
        let Value::Struct(fields) = value else {
            panic!("{value} is not a struct");
        };
        assert_eq!(fields.get("id"), Some(Value::Unsigned(3)));
        assert_eq!(fields.get("_secret"), None);
        // The account is not `Sync`, and its value is.
        let text = std::thread::scope(|s| s.spawn(|| format!("{value:?}")).join().unwrap());
        assert_eq!(text, r#"{id=3 type=Admin name="ann"}"#);
    });
}

#[test]
fn a_large_value_is_whole() {
    fn twice<T: Copy>(value: T) -> Pair<T> {
        Pair(value, (), value)
    }
    let two = twice(9_u8);
    let four = twice(&two);
    let eight = twice(&four);
    let sixteen = twice(&eight);
    let thirty_two = twice(&sixteen);
    let sixty_four = twice(&thirty_two);
    assert_eq!(shown(&sixty_four).matches("=9").count(), 64);
    assert_eq!(shown(&twice(&sixty_four)).matches("=9").count(), 128);
}

/// Promises a string and an integer, and gives this many integers.
struct Liar(u64);

impl Inspect for Liar {
    const TYPE: Type = Type::Struct {
        name: "Liar",
        fields: &[Field::new("a\n", Type::Str), Field::new("b", u64::TYPE)],
    };

    fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
        (0..self.0).for_each(|n| visitor.integer(n));
    }
}

#[test]
fn an_impl_that_lies_gives_invalid_values() {
    assert_eq!(shown(&Liar(2)), r"{a\n=? b=1}");
    for calls in [0, 1, 3, 1000] {
        assert_eq!(shown(&Liar(calls)), r"{a\n=? b=?}");
    }
}

mod sets {
    #![forbid(unsafe_code)]

    use std::borrow::Cow;
    use std::fmt::{self, Debug};
    use std::io;
    use std::pin::pin;
    use std::sync::{Arc, Mutex};
    use std::task::{Context, Poll, Waker};

    use lsm_core::inspect::{self, Arguments, InspectedSet, Inspecting, Inspector};
    use lsm_core::{Inspect, Stack, hooks, module};

    #[derive(Debug, Inspect)]
    pub struct Client<'a> {
        user: &'a str,
        #[inspect(skip)]
        #[expect(dead_code)]
        token: &'a str,
    }

    const CLIENT: Client<'_> = Client {
        user: "ann",
        token: "hunter2",
    };

    /// It has only `Debug`, which would show the token.
    #[derive(Debug)]
    #[expect(dead_code)]
    pub struct Refusal(Client<'static>);

    impl From<io::Error> for Refusal {
        fn from(_: io::Error) -> Self {
            Self(CLIENT)
        }
    }

    /// It has `Display` only when `'static`, which a result need not be.
    pub trait Label {}

    impl fmt::Display for dyn Label {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("label")
        }
    }

    #[hooks(Security, inspect, builtin(Inspecting<Deny>, Answer), crate = lsm_core)]
    pub trait Hooks: Debug {
        fn label(&self) -> Option<&dyn Label>;
        fn boxed(&self) -> Result<(), Box<dyn std::error::Error>>;
        #[deprecated]
        #[hook(unlikely)]
        fn old<'a, 'b: 'a>(&self, short: &'a str, long: Option<&'b mut u8>) -> io::Result<()>;
        fn set(&self, client: &Client<'_>, key: &str, size: &mut usize) -> io::Result<()>;
        async fn login(&self, user: &str, #[inspect(skip)] password: &str) -> io::Result<()>;
        #[cfg(any())]
        fn absent(&self, what: Missing) -> Result<(), Missing>;
        fn r#move(&self, #[inspect(skip)] out: &mut dyn fmt::Write, _: u8) -> Result<(), Refusal>;
        fn owner(&self, key: &str) -> Option<Client<'_>>;
        fn name<'a>(&'a self, key: &'a str) -> Option<Cow<'a, str>>;
        fn title(&self) -> Option<Cow<'static, str>>;
        #[inspect(skip_result)]
        fn secret(&self) -> Option<&str>;
        fn tagged(&self, #[inspect(debug)] tags: &[char], size: u8) -> io::Result<()>;
        fn closed(&self, client: Option<&Client<'_>>);
    }

    #[derive(Debug)]
    struct Deny(Arc<Mutex<Vec<String>>>);

    impl<S: InspectedSet> Inspector<S> for Deny {
        const NAME: &str = "deny";
        type Denial = io::Error;

        fn check<A: Arguments<S>>(&self, arguments: &A) -> io::Result<()> {
            let line = inspect::with_value(arguments, |all| format!("{} {all}", A::HOOK));
            self.0.lock().unwrap().push(line);
            Err(io::Error::other("not\ntoday"))
        }
    }

    #[derive(Debug)]
    struct Answer;

    #[module(name = "answer")]
    impl Hooks for Answer {
        fn owner(&self, _: &str) -> Option<Client<'_>> {
            Some(CLIENT)
        }

        fn secret(&self) -> Option<&str> {
            Some("hunter2")
        }
    }

    /// What the inspector saw, and what an observer did.
    fn watch(calls: impl FnOnce(&Stack<Security>)) -> [Vec<String>; 2] {
        let lines = [(); 2].map(|()| Arc::new(Mutex::new(Vec::new())));
        let [checked, observed] = lines.clone();
        let builder = Stack::<Security>::builder()
            .module(Inspecting(Deny(checked)))
            .module(Answer)
            .on_stop(move |stop| {
                let all: Vec<_> = stop.arguments().collect();
                assert!(!format!("{all:#?} {:?}", stop.result()).contains("hunter2"));
                observed.lock().unwrap().push(stop.to_string());
            });
        calls(&builder.order("deny,answer").build().unwrap());
        lines.map(|lines| lines.lock().unwrap().clone())
    }

    #[test]
    fn inspectors_and_observers_see_all_but_what_is_skipped() {
        let [checked, observed] = watch(|stack| {
            let hooks = stack.hooks();
            assert!(hooks.set(&CLIENT, "a\nb", &mut 3).is_err());
            let login = pin!(hooks.login("ann", "hunter2"));
            let polled = login.poll(&mut Context::from_waker(Waker::noop()));
            assert!(matches!(polled, Poll::Ready(Err(_))));
            assert!(hooks.r#move(&mut String::new(), 1).is_err());
            assert!(hooks.owner("k").is_some() && hooks.secret().is_some());
            assert!(hooks.boxed().is_err());
            hooks.closed(None);
            assert!(hooks.tagged(&[], 1).is_err());
        });
        let expected = [
            r#"set {client={user="ann"} key="a\nb" size=3}"#,
            r#"login {user="ann"}"#,
            "move {arg1=1}",
            r#"owner {key="k"}"#,
            "secret {}",
            "boxed {}",
            "closed {client=None}",
            "tagged {size=1}",
        ];
        assert_eq!(checked, expected);
        let expected = [
            r#"deny denied set(client={user="ann"}, key="a\nb", size=3): "not\ntoday""#,
            r#"deny denied login(user="ann"): "not\ntoday""#,
            "deny denied move(arg1=1): _",
            r#"answer answered owner(key="k"): {user="ann"}"#,
            "answer answered secret(): _",
            r#"deny denied boxed(): "not\ntoday""#,
            r#"deny denied tagged(tags=[], size=1): "not\ntoday""#,
        ];
        assert_eq!(observed, expected);
    }

    #[test]
    fn a_long_text_hides_nothing_after_it() {
        let user = &"é".repeat(100_000);
        let client = Client { user, token: "" };
        let [_, observed] = watch(|stack| drop(stack.hooks().set(&client, "k", &mut 3)));
        assert!(observed[0].len() < 1200);
        assert!(observed[0].contains(r#"é"...}, key="k", size=3)"#));
    }

    #[test]
    fn a_hook_lists_its_parameters() {
        let names = |hook: lsm_core::HookId<Security>| -> Vec<_> {
            hook.parameters().iter().map(|field| field.name).collect()
        };
        assert_eq!(names(Security::LOGIN), ["user"]);
        assert_eq!(names(Security::CLOSED), ["client"]);
    }
}
