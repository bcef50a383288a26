//! A host that passes what servers do: collections, times, floats, enums with data and headers.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use http::{HeaderMap, HeaderValue, Method, Uri};
use lsm_core::{Inspect, hooks};
use lsm_modules::Errno;
use uuid::Uuid;

#[derive(Inspect)]
pub struct Grant {
    pub level: u32,
    pub scope: String,
    #[inspect(skip)]
    pub _token: &'static str,
    pub limit: Option<u16>,
}

#[derive(Inspect)]
pub enum Action {
    List,
    Write { size: u64, tags: Vec<String> },
    Rename(String, String),
}

#[derive(Inspect)]
pub struct Call {
    pub groups: Vec<String>,
    pub offsets: Vec<i16>,
    pub roles: HashSet<String>,
    pub peers: BTreeSet<IpAddr>,
    pub quotas: HashMap<String, u64>,
    pub grants: BTreeMap<u32, Grant>,
    pub headers: HeaderMap,
    pub history: Option<Vec<Action>>,
    pub action: Action,
    pub score: f64,
    pub letter: char,
    pub age: Duration,
    pub when: SystemTime,
    pub range: (u8, i64),
    pub id: Uuid,
    pub method: Method,
    pub uri: Uri,
    pub note: HeaderValue,
    pub peer: IpAddr,
}

/// The first is named as the hook of the assembled programs is.
#[hooks(Server, inspect)]
pub trait Hooks {
    fn mmap_file(&self, call: &Call, key: &str, body: Option<&[u8]>) -> Result<(), Errno>;
    fn each(&self, numbers: &[u32], names: &BTreeSet<String>) -> Result<(), Errno>;
}

/// Whatever a program must not see is made of `~`.
pub fn full() -> Call {
    let grant = |level, scope: &str, limit| Grant {
        level,
        scope: scope.into(),
        _token: "~~~~",
        limit,
    };
    let write = || Action::Write {
        size: 70,
        tags: vec!["hot".into()],
    };
    let mut headers = HeaderMap::new();
    for (name, value) in [("accept", "a"), ("accept", "b"), ("authorization", "~~~~")] {
        headers.append(name, HeaderValue::from_static(value));
    }
    Call {
        groups: ["staff", "root\0x", "", "ops"].map(String::from).into(),
        offsets: vec![-3, 0, 5],
        roles: ["ops".into(), "a role with a long name".into()].into(),
        peers: ["192.0.2.1", "2001:db8::1"]
            .map(|ip| ip.parse().unwrap())
            .into(),
        quotas: [("ops".into(), 9), ("staff".into(), 0)].into(),
        grants: [(0, grant(1, "prod/", Some(4))), (5, grant(2, "dev/", None))].into(),
        headers,
        history: Some(vec![
            Action::List,
            Action::Rename("a".into(), "b".into()),
            write(),
        ]),
        action: write(),
        score: 0.75,
        letter: 'é',
        age: Duration::new(3, 4),
        when: SystemTime::UNIX_EPOCH - Duration::from_millis(1500),
        range: (1, -2),
        id: Uuid::from_u128(0xab),
        method: Method::PUT,
        uri: Uri::from_static("http://example.org/prod/a?~~~~"),
        note: HeaderValue::from_static("ops"),
        peer: "::ffff:192.0.2.1".parse().unwrap(),
    }
}

pub fn bare() -> Call {
    let mut note = HeaderValue::from_static("~~~~");
    note.set_sensitive(true);
    Call {
        groups: Vec::new(),
        roles: HashSet::new(),
        history: None,
        action: Action::List,
        score: f64::NAN,
        note,
        ..full()
    }
}
