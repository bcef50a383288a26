//! The language, tried on one call that has every type.

mod conformance;
mod differential;
mod limits;
mod meaning;
mod mistakes;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, SystemTime};

use lsm_core::Inspect;
use lsm_core::inspect::{Field, Type, Visitor, with_parts};

use super::{Call, Condition, Fault, Mistake};

#[derive(Inspect)]
struct Request {
    key: String,
    value: Vec<u8>,
    size: u64,
    offset: i32,
    ratio: f64,
    letter: char,
    wide: (u128, i128),
    huge: (u128, i128),
    age: Duration,
    forever: Duration,
    when: SystemTime,
    access: Access,
    commands: Vec<Command>,
    command: Command,
    client: Client,
    owner: Option<String>,
    quota: Option<u32>,
    parent: Option<Certificate>,
    limits: HashMap<String, u32>,
    by_access: BTreeMap<Access, Certificate>,
    ports: HashSet<u16>,
    tries: Vec<Option<i64>>,
    token: Credential,
}

#[derive(Inspect)]
struct Client {
    #[inspect(skip)]
    _password: (),
    admin: bool,
    groups: Vec<String>,
    address: SocketAddr,
    proxies: Vec<IpAddr>,
    certificate: Option<Certificate>,
}

#[derive(Inspect)]
struct Certificate {
    subject: &'static str,
    issuer: Option<&'static str>,
}

#[derive(Inspect, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    Read = -1,
    Write = 7,
}

#[derive(Inspect)]
enum Command {
    Ping,
    Get(&'static str),
    Set { key: &'static str, seconds: u32 },
}

struct Credential;

impl Inspect for Credential {
    const TYPE: Type = Type::Str;

    fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
        visitor.hidden();
    }
}

fn request() -> Request {
    let certificate = |subject, issuer| Certificate { subject, issuer };
    let set = |key, seconds| Command::Set { key, seconds };
    Request {
        key: "prod/Café".into(),
        value: b"\xff\0abc".into(),
        size: 100,
        offset: -5,
        ratio: f64::NAN,
        letter: 'é',
        wide: (u64::MAX.into(), i64::MIN.into()),
        huge: (1 << 64, i128::from(i64::MIN) - 1),
        age: Duration::from_millis(90_500),
        forever: Duration::MAX,
        when: SystemTime::UNIX_EPOCH - Duration::from_millis(500),
        access: Access::Read,
        commands: vec![Command::Ping, Command::Get("a"), set("b", 2)],
        command: set("k", 60),
        client: Client {
            _password: (),
            admin: false,
            groups: vec!["dev".into(), "ops".into()],
            address: "[::ffff:10.1.2.3]:4000".parse().unwrap(),
            proxies: vec!["::ffff:127.0.0.1".parse().unwrap(), "::2".parse().unwrap()],
            certificate: Some(certificate("ann", None)),
        },
        owner: None,
        quota: Some(3),
        parent: None,
        limits: [("get".into(), 10), ("set".into(), 2)].into(),
        by_access: [(Access::Write, certificate("bob", Some("ca")))].into(),
        ports: [80, 443].into(),
        tries: vec![None, Some(-1)],
        token: Credential,
    }
}

fn parameters<A: Inspect>() -> &'static [Field] {
    match A::TYPE {
        Type::Struct { fields, .. } => fields,
        _ => panic!("not a struct"),
    }
}

fn compile(text: &str) -> Result<Condition, Mistake> {
    Condition::compile(text, parameters::<Request>())
}

fn run(condition: &Condition, arguments: &impl Inspect) -> Result<bool, Fault> {
    with_parts(arguments, |parts, kept| {
        let result = condition.holds(&mut Call::new(parts, kept));
        assert!(result == Ok(false) || !condition.is_plainly_false(parts));
        result
    })
}

fn evaluate<A: Inspect>(text: &str, arguments: &A) -> Result<bool, Fault> {
    let condition = Condition::compile(text, parameters::<A>());
    run(
        &condition.unwrap_or_else(|m| panic!("{text}: {m:?}")),
        arguments,
    )
}

/// The lines of a table, trimmed.
fn lines(table: &str) -> impl Iterator<Item = &str> {
    table.lines().map(str::trim).filter(|line| !line.is_empty())
}
