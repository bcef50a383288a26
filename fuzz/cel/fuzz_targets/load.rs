//! The loader on any bytes. What loads is put in force and called.
//!
//! Each input is also tried as one rule's condition, since few changes to a whole file leave it TOML.
//!
//! Start it from `seeds`: see `docs/cel.md`.

#![no_main]

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, SystemTime};

use lsm_core::{Inspect, Stack, hooks};
use lsm_modules::Errno;
use lsm_modules::cel::{Error, Interface, Policy};
use lsm_modules::record::Log;

#[derive(Inspect)]
pub enum Role {
    Guest,
    Owner,
}

#[derive(Inspect)]
pub enum Login {
    Anonymous,
    Key { id: u16 },
}

#[derive(Inspect)]
pub struct Client {
    id: i64,
    user: Option<String>,
    address: IpAddr,
    peer: SocketAddr,
    groups: Vec<String>,
    ports: BTreeSet<u16>,
    quotas: BTreeMap<String, Vec<u128>>,
    role: Role,
    login: Login,
    load: (f64, char, bool),
    since: SystemTime,
    idle: Duration,
    secret: Vec<u8>,
}

#[hooks(Kv, inspect)]
pub trait Hooks {
    fn set(&self, client: &Client, key: &str, size: usize) -> Result<(), Errno>;
    fn closed(&self, client: &Client);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    load(bytes);
    load(&[b"[[rule]]\nname='r'\nhook='set'\ndeny='''", bytes, b"'''"].concat());
});

fn load(file: &[u8]) {
    let rules = match Interface::of::<Kv>().parse("f", file) {
        Ok(rules) => rules,
        Err(error) => {
            assert!(!error.to_string().contains(char::is_control));
            if let Error::Mistake { place, .. } = error {
                let line = file.split(|&byte| byte == b'\n').nth(place.line - 1);
                assert!(place.column - 1 <= line.unwrap().len());
            }
            return;
        }
    };
    let policy = Policy::new(rules, Some(Log::to_fn(|_| {}))).unwrap();
    let builder = Stack::<Kv>::builder().module_with(policy.module(|errno| errno));
    let stack = builder.build().unwrap();
    for (client, key, size) in [(least(), "", 0), (most(), "prod/é", usize::MAX)] {
        let _ = stack.hooks().set(&client, key, size);
        stack.hooks().closed(&client);
    }
}

fn least() -> Client {
    Client {
        id: i64::MIN,
        user: None,
        address: [10, 0, 0, 1].into(),
        peer: ([0; 4], 0).into(),
        groups: Vec::new(),
        ports: BTreeSet::new(),
        quotas: BTreeMap::new(),
        role: Role::Guest,
        login: Login::Anonymous,
        load: (f64::NAN, '\0', false),
        since: SystemTime::UNIX_EPOCH - Duration::from_secs(1 << 62),
        idle: Duration::ZERO,
        secret: Vec::new(),
    }
}

fn most() -> Client {
    Client {
        id: i64::MAX,
        user: Some("Ann".into()),
        address: [0, 0, 0, 0, 0, 0xffff, 0x7f00, 1].into(),
        peer: ([u16::MAX; 8], u16::MAX).into(),
        groups: vec!["dev".into(), "ops".into()],
        ports: [0, 443].into(),
        quotas: [("a".into(), vec![1, u128::MAX])].into(),
        role: Role::Owner,
        login: Login::Key { id: 7 },
        load: (f64::INFINITY, char::MAX, true),
        since: SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30),
        idle: Duration::MAX,
        secret: vec![0, 0xff],
    }
}
