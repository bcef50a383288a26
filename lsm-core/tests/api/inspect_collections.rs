//! `Inspect` for lists, sets and maps: how they are shown and searched, and what that costs.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::IpAddr;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use lsm_core::inspect::{
    Kept, Key, List, Map, Part, Type, Unreadable, Value, Visitor, with_parts, with_value,
};
use lsm_core::{Inspect, Stack, hooks, module};

use crate::allocations;
use crate::inspect::shown;

pub fn text(key: &str) -> Key<'_> {
    Key::Text(key.as_bytes())
}

/// Whether a collection has `key`, and how many elements that was charged for.
fn search(collection: &impl Inspect, key: Key<'_>) -> (Result<bool, Unreadable>, usize) {
    let mut budget = 100;
    let found = with_parts(collection, |row, _| match row {
        [Part::List(list)] => list.contains(key, &mut budget),
        [Part::Map(map)] => map.contains(key, &mut budget),
        _ => panic!("not a collection"),
    });
    (found, 100 - budget)
}

fn equal(a: &impl Inspect, b: &impl Inspect) -> bool {
    with_value(a, |a| with_value(b, |b| a == b))
}

#[derive(Inspect, PartialEq, Eq, PartialOrd, Ord)]
struct Login(&'static str, #[inspect(skip)] &'static str);

#[test]
fn each_kind_of_collection_is_shown() {
    assert_eq!(shown(&vec!["a", "b\", \"c"]), r#"["a", "b\", \"c"]"#);
    assert_eq!(shown(&[[1_u16; 0]]), "[[]]");
    assert_eq!(shown(&VecDeque::from([Some(1), None])), "[1, None]");
    assert_eq!(shown(&BTreeSet::from([2, -1])), "[-1, 2]");
    let map = BTreeMap::from([("a\n", vec![(1, 'x')]), ("b", vec![])]);
    assert_eq!(shown(&map), r#"{"a\n": [{0=1 1='x'}], "b": []}"#);
}

#[test]
fn slices_of_bytes_stay_bytes() {
    for ty in [
        <[u8]>::TYPE,
        <[u8; 3]>::TYPE,
        <Vec<u8>>::TYPE,
        <Arc<[u8]>>::TYPE,
    ] {
        assert_eq!(ty, Type::Bytes);
    }
    assert_eq!(shown(&vec![b"a".to_vec()]), r#"[b"a"]"#);
    assert_eq!(shown(&[97_i8]), "[97]");
}

#[test]
fn a_skipped_field_is_hidden_at_any_depth() {
    #[derive(Inspect)]
    enum Attempt {
        By(Login, #[inspect(skip)] &'static str),
    }
    let login = || Login("ann", "hunter2");
    let attempt = Attempt::By(login(), "hunter2");
    let Attempt::By(_, secret) = &attempt;
    assert_eq!(*secret, "hunter2");
    assert_eq!(
        shown(&vec![BTreeMap::from([(login(), (Some([attempt]),))])]),
        r#"[{{0="ann"}: {0=[By{0={0="ann"}}]}}]"#
    );
}

#[test]
fn a_list_is_searched_within_a_budget() {
    let groups = ["dev", "ops", "qa"].map(String::from).to_vec();
    assert_eq!(search(&groups, text("dev")), (Ok(true), 3));
    assert_eq!(search(&groups, text("op")), (Ok(false), 3));
    assert_eq!(search(&groups, Key::Integer(1)).0, Err(Unreadable::Invalid));
    assert_eq!(search(&[0.0], Key::Integer(0)).0, Err(Unreadable::Invalid));
    assert_eq!(search(&["a"; 100], text("a")), (Ok(true), 100));
    assert_eq!(
        search(&["a"; 101], text("a")),
        (Err(Unreadable::TooLong), 0)
    );
}

#[test]
fn integers_are_compared_by_value_whatever_their_type() {
    fn check<T: Inspect + Ord + Copy + Sync>(element: T, same: i128, different: i128) {
        for (key, expected) in [(same, true), (different, false)] {
            let key = Key::Integer(key);
            assert_eq!(search(&[element], key), (Ok(expected), 1));
            assert_eq!(search(&BTreeSet::from([element]), key), (Ok(expected), 0));
        }
    }
    check(-1_i64, -1, u64::MAX.into());
    check(u64::MAX, u64::MAX.into(), -1);
    check(1_u16, 1, 0x1_0001);
    check(i128::MIN, i128::MIN, 0);
    assert_eq!(search(&[u128::MAX], Key::Integer(-1)).0, Ok(false));
    assert_eq!(search(&['a'], Key::Integer(97)).0, Ok(true));
}

#[test]
fn sets_and_maps_use_their_own_look_up() {
    fn check<T: Inspect + Ord + std::hash::Hash + Clone + Sync>(element: T) {
        let set = BTreeSet::from([element.clone()]);
        for (key, expected) in [(text("ops"), true), (Key::Text(b"op\xff"), false)] {
            assert_eq!(search(&set, key), (Ok(expected), 0));
            let map = BTreeMap::from([(element.clone(), 1)]);
            assert_eq!(search(&map, key), (Ok(expected), 0));
            #[cfg(feature = "std")]
            {
                use std::collections::{HashMap, HashSet};
                let set = HashSet::from([element.clone()]);
                assert_eq!(search(&set, key), (Ok(expected), 0));
                let map = HashMap::from([(element.clone(), 1)]);
                assert_eq!(search(&map, key), (Ok(expected), 0));
            }
        }
        assert_eq!(search(&set, Key::Integer(1)).0, Err(Unreadable::Invalid));
    }
    check("ops");
    check(String::from("ops"));
    check(Arc::<str>::from("ops"));
    check(std::borrow::Cow::Borrowed("ops"));
    check(b"ops".to_vec());
    check(*b"ops");

    // Its order need not be that of the text inside.
    #[derive(Inspect, PartialEq, Eq, PartialOrd, Ord)]
    struct Group(&'static str);
    let groups = BTreeSet::from([Group("dev"), Group("ops")]);
    assert_eq!(search(&groups, text("ops")), (Ok(true), 2));
}

#[test]
fn an_ipv4_address_is_found_in_both_spellings() {
    let ip = |text: &str| text.parse::<IpAddr>().unwrap();
    let spellings = [ip("10.0.0.1"), ip("::ffff:10.0.0.1")];
    for (held, wanted) in spellings
        .into_iter()
        .flat_map(|a| spellings.map(|b| (a, b)))
    {
        let set = BTreeSet::from([held]);
        assert_eq!(search(&[held], Key::IpAddr(wanted)), (Ok(true), 1));
        assert_eq!(search(&set, Key::IpAddr(wanted)), (Ok(true), 0));
        assert_eq!(search(&set, Key::IpAddr(ip("::10.0.0.1"))).0, Ok(false));
    }
}

#[cfg(feature = "uuid")]
#[test]
fn a_uuid_is_its_usual_text() {
    const TEXT: &str = "67e55044-10b1-426f-9247-bb680e5fe0c8";
    let id: uuid::Uuid = TEXT.parse().unwrap();
    assert_eq!(allocations::during(|| with_parts(&id, |_, _| ())).0, 0);
    assert_eq!(shown(&[id; 20]), format!("{:?}", [TEXT; 20]));
    for (key, expected) in [(TEXT, true), (&TEXT.to_uppercase(), false)] {
        assert_eq!(search(&[id], text(key)), (Ok(expected), 1));
        assert_eq!(search(&BTreeSet::from([id]), text(key)), (Ok(expected), 0));
    }
}

#[test]
fn reading_allocates_nothing_and_parts_outlive_the_call_that_found_them() {
    let claims = BTreeMap::from([("groups".to_owned(), vec!["dev".to_owned(), "ops".into()])]);
    let read = |row: &[Part<'_>], kept: &Kept| {
        let [Part::Map(map)] = *row else { return None };
        let get = |key| map.get(text(key), &mut 0, kept, |row| row[0]).unwrap();
        let (Some(Part::List(list)), None) = (get("groups"), get("other")) else {
            return None;
        };
        let first = list.each(kept, |row| ControlFlow::Break(row[0]));
        let parts = [1, 2, usize::MAX].map(|at| list.get(at, kept, |row| row[0]));
        let expected = matches!(first, ControlFlow::Break(Part::Str("dev")))
            && matches!(parts, [Some(Part::Str("ops")), None, None]);
        Some((map.len(), list.len(), expected))
    };
    let outcome = allocations::during(|| with_parts(&claims, read));
    assert_eq!(outcome, (0, Some((1, 2, true))));
}

/// Counts how often it is inspected.
#[derive(Clone)]
struct Counted<'a>(&'a AtomicUsize);

impl Inspect for Counted<'_> {
    const TYPE: Type = u8::TYPE;

    fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
        self.0.fetch_add(1, Relaxed);
        visitor.integer(0);
    }
}

#[hooks(Batches, inspect)]
trait BatchHooks {
    fn submit(&self, batch: &[Counted<'_>], after: u8) -> Result<(), u8>;
}

struct Deny;

#[module(name = "deny")]
impl BatchHooks for Deny {
    fn submit(&self, _: &[Counted<'_>], _: u8) -> Result<(), u8> {
        Err(1)
    }
}

#[test]
fn only_the_elements_that_are_read_are_visited() {
    let visits = AtomicUsize::new(0);
    let batch = vec![Counted(&visits); 100_000];
    let call = |observer: fn(lsm_core::Stop<'_, Batches>)| {
        let builder = Stack::<Batches>::builder().module(Deny).on_stop(observer);
        assert!(builder.build().unwrap().hooks().submit(&batch, 7).is_err());
        visits.swap(0, Relaxed)
    };
    assert_eq!(call(|stop| assert_eq!(stop.arguments().len(), 2)), 0);
    let line = |stop: lsm_core::Stop<'_, Batches>| {
        let end = ", 0, ... 99936 more], after=7): 1";
        assert!(stop.to_string().ends_with(end), "{stop}");
    };
    assert_eq!(call(line), 65);
    let last = with_parts(&batch, |row, kept| match row {
        [Part::List(list)] => list.get(99_999, kept, |_| ()),
        _ => None,
    });
    assert_eq!((last, visits.load(Relaxed)), (Some(()), 1));
}

#[test]
fn a_line_is_bounded_whatever_a_collection_holds() {
    let long = "\u{1b}".repeat(100_000);
    let texts = vec![long.as_str(); 1000];
    let line = shown(&(vec![&texts; 1000], "after"));
    let element = format!("{:?}...", &long[..256]);
    let inner = [element.as_str(); 4].join(", ");
    assert_eq!(
        line,
        format!(r#"{{0=[[{inner}, ... 996 more], ... 999 more] 1="after"}}"#)
    );

    let empty = vec![[0_u16; 0]; 1000];
    let nested = vec![&empty; 1000];
    assert_eq!(shown(&vec![&nested; 1000]).matches('[').count(), 1 + 64);
}

#[test]
fn a_value_with_collections_crosses_threads_and_compares() {
    let value = (std::cell::Cell::new(1), vec!["a"]);
    let line = with_value(&value, |value| {
        std::thread::scope(|s| s.spawn(move || value.to_string()).join().unwrap())
    });
    assert_eq!(line, r#"{0=1 1=["a"]}"#);

    assert!(equal(&[1, 2], &VecDeque::from([1, 2])));
    assert!(!equal(&[1, 2], &[2, 1]) && !equal(&[1], &[1, 2]));
    let logins =
        |all: [(&'static str, &'static str); 3]| BTreeSet::from(all.map(|l| Login(l.0, l.1)));
    let two_of_a = logins([("a", "1"), ("a", "2"), ("b", "1")]);
    assert!(equal(
        &two_of_a,
        &logins([("a", "3"), ("a", "4"), ("b", "5")])
    ));
    assert!(!equal(
        &two_of_a,
        &logins([("a", "1"), ("b", "2"), ("b", "1")])
    ));
    #[cfg(feature = "std")]
    {
        let pairs = || (0..50).map(|n| (n, n));
        let mut hashed: std::collections::HashMap<_, _> = pairs().collect();
        assert!(equal(&hashed, &BTreeMap::from_iter(pairs())));
        hashed.insert(7, 8);
        assert!(!equal(&hashed, &BTreeMap::from_iter(pairs())));
    }
}

#[test]
fn a_collection_of_another_type_than_promised_has_invalid_elements() {
    struct Liar<T>(Vec<T>);

    impl<T: Inspect + Sync> Inspect for Liar<T> {
        const TYPE: Type = Type::List(&<(String, u8)>::TYPE);

        fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
            visitor.list(List::of(&self.0));
        }
    }
    assert_eq!(shown(&Liar(vec![1_u64])), "[?]");
    assert_eq!(shown(&Liar(vec![("a", 1, 2)])), "[?]");
    assert_eq!(shown(&Liar(vec![(1, "a")])), "[{0=? 1=?}]");
}

#[test]
fn rows_stand_for_a_collection_whose_type_is_known_at_run_time() {
    let (key, value) = ([Part::Integer(u64::MAX)], [Part::Str("a")]);
    let (elements, entries) = ([&key[..]], [(&key[..], &value[..])]);
    for signed in [false, true] {
        let list = List::of_rows(&elements, signed);
        assert_eq!(list.contains(Key::Integer(-1), &mut 1), Ok(signed));
    }
    let map = Map::of_rows(&entries, true);
    let is_a = |row: &[Part<'_>]| matches!(row, [Part::Str("a")]);
    let found = map.get(Key::Integer(-1), &mut 1, &Kept::new(), is_a);
    assert_eq!(found, Ok(Some(true)));
    let row = [Part::Map(map)];
    let value = Value::new(&<BTreeMap<i8, String>>::TYPE, &row);
    assert_eq!(value.to_string(), r#"{-1: "a"}"#);
}
