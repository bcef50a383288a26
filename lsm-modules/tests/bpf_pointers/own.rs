//! Objects for a host's own hooks.

use lsm_core::inspect::InspectedSet;
use lsm_core::{Inspect, hooks};
use lsm_modules::Errno;
use lsm_modules::bpf::{self, Interface, Loader};

use crate::clang::{compile, compile_against};
use crate::loader;

macro_rules! host {
    ($version:ident, $client:tt) => {
        #[allow(dead_code)]
        mod $version {
            use super::*;

            #[derive(Inspect)]
            pub struct Client $client

            #[hooks(Security, inspect)]
            pub trait Hooks {
                fn set(&self, client: &Client, key: &str, size: u64) -> Result<(), Errno>;
            }
        }
    };
}

host!(old, { uid: u32, gid: u32, name: String });
host!(new, { uid: u32, pid: u32, gid: u32, name: String });

/// Empty if it loads. Checking against the host's BTF must say the same.
pub fn refusal<S: InspectedSet>(loader: &Loader, object: &[u8]) -> String {
    let (host, file) = (
        Interface::of::<S>().unwrap(),
        tempfile::NamedTempFile::new().unwrap(),
    );
    std::fs::write(&file, object).unwrap();
    let error = host
        .open(loader, &file)
        .err()
        .map(|error| error.to_string());
    let report = loader.check_against(host.btf(), &file).unwrap();
    assert_eq!(report.obstacles.first().map(ToString::to_string), error);
    error.unwrap_or_default()
}

fn build(parameters: &str, body: &str) -> Vec<u8> {
    let source = format!(r#"SEC("lsm/set") int BPF_PROG(p, {parameters}) {{ {body} }}"#);
    compile::<old::Security>(&source).unwrap()
}

#[test]
#[ignore = "needs clang"]
fn a_parameter_of_another_kind_is_refused() {
    for (parameters, test, reason) in [
        (
            "struct client *c, __u64 size",
            "size < 64",
            "address of `key` with a number",
        ),
        (
            "struct client *c, int size",
            "size < 64",
            "part of an address",
        ),
        (
            "const char *key, struct client *c",
            "c->uid",
            "reads `struct client` from something",
        ),
        (
            "void *c, char *key, char *value",
            "*value",
            "an integer parameter for an address",
        ),
        (
            "struct client *c, const char *key",
            "c->name == key",
            "`client->name` and `key`",
        ),
    ] {
        let object = build(parameters, &format!("return {test} ? -EACCES : 0;"));
        let found = refusal::<old::Security>(&loader(), &object);
        assert!(found.contains(reason), "{test}: {found}");
    }
}

#[test]
#[ignore = "needs clang"]
fn a_read_that_runs_on_into_the_next_field_is_by_position() {
    for body in [
        "__u32 ids[2]; bpf_probe_read_kernel(ids, 8, &c->uid); return ids[1] == 33 ? -1 : 0;",
        "return (&c->uid)[1] == 33 ? -1 : 0;",
        "return (&c->gid)[-1] == 33 ? -1 : 0;",
        "return *(__u64 *)&c->uid == 33 ? -1 : 0;",
    ] {
        let object = build("struct client *c", body);
        assert_eq!(refusal::<old::Security>(&loader(), &object), "", "{body}");
        // The header has told that it would be wrong, so no option helps.
        let lenient = loader().allow_addresses().allow_fixed_offsets();
        let found = refusal::<new::Security>(&lenient, &object);
        assert!(
            found.contains("`struct client` by position"),
            "{body}: {found}"
        );
    }
}

#[test]
#[ignore = "needs clang"]
fn an_object_without_the_header_loads_only_on_request() {
    let build = |test| {
        let source = format!(
            r#"SEC("lsm/set") int BPF_PROG(p, __u32 *ids, char *key, __u64 size) {{ return {test} ? -1 : 0; }}"#
        );
        compile_against(&bpf::header(), "-g", &source).unwrap()
    };
    let refusal = |loader, object: &[u8]| refusal::<old::Security>(&loader, object);
    let (by_size, by_position) = (build("size > 100"), build("ids[1]"));
    assert!(refusal(loader(), &by_size).contains("without the host's header"));
    let loader = loader().allow_no_header();
    assert_eq!(refusal(loader.clone(), &by_size), "");
    assert!(refusal(loader.clone(), &by_position).contains("by position"));
    assert_eq!(refusal(loader.allow_fixed_offsets(), &by_position), "");
}
