//! Pointers to the items of a host's collections, and those that the string helpers are given.

use lsm_core::{Inspect, hooks};
use lsm_modules::Errno;

use crate::clang::compile;
use crate::own::refusal;
use crate::{check_all, loader};

macro_rules! host {
    ($version:ident, $grant:tt, $ports:ty, $action:tt) => {
        #[allow(dead_code)]
        mod $version {
            use super::*;

            #[derive(Inspect)]
            pub struct Grant $grant

            #[derive(Inspect)]
            pub enum Action $action

            #[derive(Inspect)]
            pub struct Client {
                groups: Vec<String>,
                ports: $ports,
                grants: std::collections::BTreeMap<String, Grant>,
                actions: Vec<Action>,
            }

            #[hooks(Security, inspect)]
            pub trait Hooks {
                fn set(&self, client: &Client, key: &str) -> Result<(), Errno>;
            }
        }
    };
}

host!(old, { uid: u32, gid: u32 }, Vec<u16>, { Read, Write(u64) });
host!(moved, { uid: u32, pid: u32, gid: u32 }, Vec<u16>, { Read, Write(u64), Drop(u8) });
host!(retyped, { uid: u32, gid: i32 }, Vec<u16>, { Read, Write(u64) });
host!(widened, { uid: u32, gid: u32 }, Vec<u32>, { Read, Write(u64) });
host!(reordered, { uid: u32, gid: u32 }, Vec<u16>, { Write(u64), Read });

fn build(test: &str) -> Vec<u8> {
    let source = format!(
        r#"MAP(set, HASH, __u64, __u64, 8); const char *kept;
        SEC("lsm/set") int BPF_PROG(p, struct client *c, const char *key) {{
            return ({{ {test}; }}) ? -1 : 0;
        }}"#
    );
    compile::<old::Security>(&source).unwrap_or_else(|complaint| panic!("{complaint}"))
}

#[test]
#[ignore = "needs clang"]
fn an_items_address_is_no_number_and_no_identity() {
    let cases = [
        "(__u64)lsm_at(c->groups, 0) > 9",
        "lsm_at(c->groups, 0) == lsm_at(c->groups, 0)",
        "lsm_at(c->groups, 1) - lsm_at(c->groups, 0) > 9",
        "lsm_get(c->grants, key) == lsm_value_at(c->grants, 0)",
        "lsm_at(c->actions, 0)->write == lsm_at(c->actions, 1)->write",
        "lsm_at((struct lsm_list_of_u16 *)c->groups, 0) == 80",
        "void *at = lsm_get(c->grants, key); bpf_map_lookup_elem(&set, &at)",
        "const char *was = kept; kept = lsm_at(c->groups, 0); was",
        "lsm_contains(c->ports, (__u64)key)",
        "lsm_at(c->ports, (__u64)key)",
        "lsm_equals(key, (char *)&c)",
        "lsm_contains((char *)&c, key)",
        "lsm_get(c->grants, (char *)&key)",
        "struct { __u64 bits; } it = { (__u64)key }; lsm_compare_floats(it, LSM_FLOAT(1))",
    ];
    check_all(cases, |test| {
        let found = refusal::<old::Security>(&loader(), &build(test));
        (found.contains("`allow_addresses`"), found)
    });
}

#[test]
#[ignore = "needs clang"]
fn the_types_of_items_are_pinned_too() {
    let by_name = build("lsm_get(c->grants, key)->gid || lsm_at(c->actions, 0)->write->_0");
    assert_eq!(refusal::<moved::Security>(&loader(), &by_name), "");
    let by_position = build("(&lsm_get(c->grants, key)->uid)[1]");
    assert_eq!(refusal::<old::Security>(&loader(), &by_position), "");
    let refusals = [
        (
            refusal::<moved::Security>(&loader(), &by_position),
            "`struct grant` by position",
        ),
        (
            refusal::<retyped::Security>(&loader(), &by_name),
            "`struct grant gid` was __u32",
        ),
        (
            refusal::<widened::Security>(&loader(), &by_name),
            "is now struct lsm_list_of_u32",
        ),
        (
            refusal::<reordered::Security>(&loader(), &by_name),
            "ACTION_READ` was 0",
        ),
    ];
    for (found, reason) in refusals {
        assert!(found.contains(reason), "{reason}: {found}");
    }
}
