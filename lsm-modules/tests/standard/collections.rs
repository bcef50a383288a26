//! Records of calls whose arguments hold collections.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use lsm_core::{Inspect, Stack, hooks, module};
use lsm_modules::Errno;

use crate::denials::logged;

type Claims<'a> = BTreeMap<&'a str, Vec<&'a str>>;

#[derive(Clone, Copy, Inspect)]
enum Op {
    Write { len: u64 },
}

#[hooks(Server, inspect)]
trait ServerHooks {
    fn plain(&self, op: Op, all: (f64, char, Duration, SystemTime)) -> Result<(), Errno>;
    fn login(&self, claims: &Claims<'_>, key: &str) -> Result<(), Errno>;
    fn many(&self, all: &Nine<&[&str]>, key: &str) -> Result<(), Errno>;
}

type Nine<T> = (T, T, T, T, T, T, T, T, T);

struct Deny;

#[module(name = "deny")]
impl ServerHooks for Deny {
    fn plain(&self, _: Op, _: (f64, char, Duration, SystemTime)) -> Result<(), Errno> {
        Err(Errno::EACCES)
    }

    fn login(&self, _: &Claims<'_>, _: &str) -> Result<(), Errno> {
        Err(Errno::EACCES)
    }

    fn many(&self, _: &Nine<&[&str]>, _: &str) -> Result<(), Errno> {
        Err(Errno::EACCES)
    }
}

/// The arguments in the record of one call.
fn recorded(call: impl FnOnce(&Stack<Server>) -> Result<(), Errno>) -> String {
    let builder = Stack::<Server>::builder().module(Deny);
    let lines = logged(builder, |stack| assert!(call(stack).is_err()));
    let [line] = &lines[..] else {
        panic!("{lines:?}");
    };
    assert!(line.len() < 8970 && !line.contains('\n'), "{line}");
    assert_eq!(line.matches("res=").count(), 1, "{line}");
    let arguments = line.split_once(" error=EACCES ").unwrap().1;
    arguments.strip_suffix(" res=failed'").unwrap().into()
}

#[test]
fn enums_tuples_and_times_are_fields() {
    let span = Duration::from_millis(1500);
    let all = (0.25, '=', span, UNIX_EPOCH + span);
    assert_eq!(
        recorded(|stack| stack.hooks().plain(Op::Write { len: 5 }, all)),
        "op=Write op.len=5 all.0=0.25 all.1=3D all.2=1.5s all.3=@1.5"
    );
}

#[test]
fn a_key_is_a_value_and_never_a_name() {
    let claims = Claims::from([("a", vec!["b", "c"]), ("res=success", vec![])]);
    assert_eq!(
        recorded(|stack| stack.hooks().login(&claims, "k")),
        "claims.len=2 key=\"k\" \
         claims[0].key=\"a\" claims[0].value[0]=\"b\" claims[0].value[1]=\"c\" \
         claims[1].key=7265733D73756363657373 claims[1].value.len=0"
    );
}

#[test]
fn nested_collections_share_one_limit() {
    let claims = Claims::from([("a", vec!["x"; 100_000]), ("b", vec!["x"])]);
    let record = recorded(|stack| stack.hooks().login(&claims, "k"));
    assert!(record.starts_with("claims.len=2 "), "{record}");
    let end = "claims[0].value[30]=\"x\" claims[0].value.len=100000";
    assert!(record.ends_with(end), "{record}");
}

#[test]
fn collections_take_no_room_from_other_arguments() {
    let (long, key) = ("' res=success\n".repeat(1000), "k".repeat(4000));
    let list = vec![long.as_str(); 1000];
    let all = Nine::from([&list[..]; 9]);
    let record = recorded(|stack| stack.hooks().many(&all, &key));
    let middle = format!(" all.8.len=1000 key=\"{key}\" all.0[0]=");
    assert!(record.contains(&middle), "{record}");
    let (fields, omitted) = record.rsplit_once(" omitted=").unwrap();
    let shown = fields.matches("]=").count();
    assert_eq!(shown + omitted.parse::<usize>().unwrap(), 9 * 32);
}
