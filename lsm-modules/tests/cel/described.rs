//! A host's hooks as another program sees them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, SystemTime};

use lsm_core::{Inspect, hooks};
use lsm_modules::cel::{Action, Error, Interface};

use crate::host::{Client, Http, Kv, rule};

#[derive(Inspect)]
pub enum Role {
    Guest = -1,
    Owner = 7,
}

#[derive(Inspect)]
pub enum Login {
    Anonymous,
    Key { id: u16 },
}

#[hooks(Every, inspect)]
pub trait Hooks {
    fn plain(&self, all: &(i8, u128, bool, f32, char, Duration, SystemTime));
    fn text(&self, text: &str, bytes: &[u8], ip: IpAddr, socket: SocketAddr);
    fn held(&self, map: &BTreeMap<String, Vec<Option<Client>>>, set: &BTreeSet<u32>);
    fn enums(&self, role: &Role, login: &Login);
}

fn described(interface: &Interface) -> Interface {
    Interface::from_json(&interface.to_json()).unwrap()
}

#[test]
fn every_type_survives_the_description() {
    let host = Interface::of::<Every>().and::<Kv>();
    let shown = |interface: &Interface| {
        let debug = format!("{interface:#?}");
        // Only the host knows its sets' types.
        let known = debug
            .split("set_type: ")
            .map(|rest| rest.split_once("name:"));
        known.flatten().map(|(_, rest)| rest).collect::<String>()
    };
    assert!(shown(&host).contains("Owner"));
    assert_eq!(shown(&described(&host)), shown(&host));
}

#[test]
fn a_damaged_description_is_refused() {
    let json = Interface::of::<Every>().to_json();
    let deep = json.replace("\"str\"", &"{\"list\":".repeat(10_000));
    let wide = json.replace("128", "7");
    for json in ["", "{}", &json[..json.len() / 2], &wide, &deep] {
        let error = Interface::from_json(json).unwrap_err();
        assert!(matches!(error, Error::Description(_)));
    }
}

#[test]
fn a_call_is_tried_as_the_host_would_judge_it() {
    let rules = [
        rule("watch", "Kv::set", "audit", "size > 0"),
        rule("trial", "Kv::set", "permissive", "size > 1"),
        rule("big", "Kv::set", "deny", "size > 2"),
        rule("later", "Kv::set", "permissive", "size > 1"),
    ];
    let interface = described(&Interface::of::<Kv>().and::<Http>());
    let rules = interface.parse("r.toml", rules.concat()).unwrap();
    let found = |size: i64| {
        let findings = rules.try_call("Kv::set", &format!(r#"{{"size": {size}}}"#));
        let names = findings.unwrap().into_iter();
        names.map(|f| f.rule.name().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(found(0), [""; 0]);
    assert_eq!(found(2), ["trial", "later", "watch"]);
    assert_eq!(found(3), ["trial", "big", "watch"]);
    assert!(rules.iter().all(|rule| rule.matches() == 0));
    assert_eq!(rules.iter().nth(1).unwrap().action(), Action::Permissive);
    for (hook, call) in [("set", "{}"), ("del", "{"), ("del", r#"{"key": 1}"#)] {
        assert!(matches!(rules.try_call(hook, call), Err(Error::Call(_))));
    }
}
