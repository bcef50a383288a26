//! `Inspect`: what is seen of each kind of type, and what is not.

use std::cell::RefCell;
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;

use lsm_core::Inspect;
use lsm_core::inspect::{Field, Type, Value, Visitor, with_value};

fn shown(subject: &(impl Inspect + ?Sized)) -> String {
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
    assert_eq!(shown(&twice(&thirty_two)).matches("=9").count(), 64);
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
