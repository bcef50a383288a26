//! Reads that name no field, in a host that has moved its fields.

use lsm_core::inspect::InspectedSet;
use lsm_core::{Inspect, hooks};
use lsm_modules::Errno;
use lsm_modules::bpf::{Interface, Loader};

use crate::clang::compile_with;
use crate::stack;

macro_rules! host {
    ($version:ident, $limits:tt, $client:tt) => {
        #[allow(dead_code)]
        mod $version {
            use super::*;

            #[derive(Default, Inspect)]
            pub struct Limits $limits

            #[derive(Default, Inspect)]
            pub struct Client $client

            #[hooks(Security, inspect)]
            pub trait Hooks {
                fn set(&self, client: &Client, key: &str) -> Result<(), Errno>;
            }
        }
    };
}

host!(first, { low: u64, high: u64 },
    { id: u64, age: u64, name: String, own: Limits, shared: Option<Limits> });
host!(appended, { low: u64, high: u64 },
    { id: u64, age: u64, name: String, own: Limits, shared: Option<Limits>, more: u64 });
host!(outer, { low: u64, high: u64 },
    { age: u64, id: u64, name: String, own: Limits, shared: Option<Limits> });
host!(inner, { high: u64, low: u64 },
    { id: u64, age: u64, name: String, own: Limits, shared: Option<Limits> });
host!(both, { pub high: u64, pub low: u64 },
    { pub shared: Option<Limits>, pub own: Limits, pub name: String, pub age: u64, pub id: u64 });

host!(padded, { low: u64, high: u8 }, { id: u64, own: Limits });
host!(tail, { low: u64, high: u8, more: u8 }, { id: u64, own: Limits });
host!(beyond, { low: u64, high: u8, more: u64 }, { id: u64, own: Limits });
host!(narrow, { low: u8 }, { id: u64, own: Limits });
host!(wider, { low: u8, high: u8 }, { id: u64, own: Limits });

const PRELUDE: &str = r#"
    #ifndef NO_MAPS
    RING(events, 4096);
    MAP(known, HASH, struct limits, __u8, 4);
    MAP(kept, ARRAY, __u32, void *, 1);
    #endif
    struct walk { struct client *c; const char *key; __u64 sum; };
    #define FUNCTION static __noinline __attribute__((unused))
    FUNCTION __u64 low(struct limits *l) { return l->low; }
    FUNCTION __u64 word(void *of) { return *(__u64 *)of; }
    FUNCTION struct limits *shared(struct client *c) { return c->shared; }
    FUNCTION long by_name(__u64 i, struct walk *w) { w->sum += w->c->id + w->key[i]; return 0; }
    FUNCTION long by_place(__u64 i, struct walk *w) { w->sum += ((__u64 *)w->c)[i]; return 0; }
"#;

fn build(options: &str, body: &str) -> Vec<u8> {
    let head = r#"SEC("lsm/set") int BPF_PROG(p, struct client *c, const char *key)"#;
    let options = format!("{options} -Wno-unused");
    compile_with::<first::Security>(&options, &format!("{PRELUDE} {head} {{ {body} }}")).unwrap()
}

/// Whether it loads in `first`, `appended`, `outer` and `inner`. `lsm bpf check` must agree.
fn loads(loader: &Loader, object: &[u8]) -> [bool; 4] {
    [
        loads_in::<first::Security>(loader, object),
        loads_in::<appended::Security>(loader, object),
        loads_in::<outer::Security>(loader, object),
        loads_in::<inner::Security>(loader, object),
    ]
}

fn loads_in<S: lsm_core::inspect::InspectedSet>(loader: &Loader, object: &[u8]) -> bool {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, object).unwrap();
    let host = Interface::of::<S>().unwrap();
    let error = host.load(loader, object).err();
    if let Some(error) = &error {
        assert!(error.to_string().contains("by position"), "{error}");
    }
    let report = loader.check_against(host.btf(), &file).unwrap();
    assert_eq!(report.obstacles.is_empty(), error.is_none());
    error.is_none()
}

#[test]
#[ignore = "needs clang"]
fn a_read_by_position_is_refused_once_its_struct_has_changed() {
    let of_client = [
        ("-g0 -DNO_MAPS", "return c->id > 1 ? -1 : 0;"),
        (
            "-g -DBPF_NO_PRESERVE_ACCESS_INDEX",
            "return c->id > 1 ? -1 : 0;",
        ),
        (
            "-g",
            "struct client copy = *c; return word(&copy) > 1 ? -1 : 0;",
        ),
        (
            "-g",
            "__u64 w[2]; bpf_probe_read_kernel(w, 16, c); return w[0] ? -1 : 0;",
        ),
        (
            "-g",
            "return bpf_ringbuf_output(&events, c, sizeof(*c), 0);",
        ),
        ("-g", "return word(c) ? -1 : 0;"),
        (
            "-g",
            "struct walk w = { c, key }; bpf_loop(2, by_place, &w, 0); return w.sum ? -1 : 0;",
        ),
    ];
    for (options, body) in of_client {
        let expected = [true, true, false, false];
        assert_eq!(
            loads(&Loader::new(), &build(options, body)),
            expected,
            "{options} {body}"
        );
    }
    let of_limits = [
        "struct limits copy = c->own; return word(&copy) ? -1 : 0;",
        "struct limits copy = *c->shared; return word(&copy) ? -1 : 0;",
        "return bpf_map_lookup_elem(&known, &c->own) ? 0 : -1;",
        "return *(__u64 *)BPF_CORE_READ(c, shared) ? -1 : 0;",
        "return *(__u64 *)shared(c) ? -1 : 0;",
        "struct { __u64 first; void *l; } a = { 0, c->shared }, b;
            bpf_probe_read_kernel(&b, sizeof(b), &a); return *(__u64 *)b.l ? -1 : 0;",
        "void *l = c->shared; return *(__u64 *)__sync_lock_test_and_set(&l, 0) + word(&l) ? -1 : 0;",
    ];
    // The last also takes a pointer for a number.
    let loader = Loader::new().allow_addresses();
    for body in of_limits {
        assert_eq!(
            loads(&loader, &build("-g", body)),
            [true, true, true, false],
            "{body}"
        );
    }
    // Through a map it cannot be followed, so any move counts.
    let kept = "__u32 k = 0; void *l = c->shared; bpf_map_update_elem(&kept, &k, &l, 0);
        __u64 **p = bpf_map_lookup_elem(&kept, &k); return p && **p ? -1 : 0;";
    assert_eq!(
        loads(&loader, &build("-g", kept)),
        [true, true, false, false]
    );
}

#[test]
#[ignore = "needs clang"]
fn reads_by_name_load_however_they_are_written() {
    let body = r#"
        struct walk w = { c, key };
        char name[8];
        __u64 length = 0;

        bpf_loop(2, by_name, &w, 0);
        while (length < 100 && c->name[length])
            length++;
        bpf_probe_read_kernel_str(name, sizeof(name), BPF_CORE_READ(c, name));
        bpf_ringbuf_output(&events, &c->age, 8, 0);
        bpf_printk("%s %llu", key, c->id);
        return w.sum == 2 + 'a' + 'b' && length == 3 && name[0] == 'a' && low(&c->own) == 2 &&
            low(shared(c)) == 4 && BPF_CORE_READ(c, shared, high) == 5 && c->own.high == 3 &&
            !bpf_strncmp(c->name, 4, "ann") ? -EACCES : 0;
    "#;
    let limits = |low, high| both::Limits { low, high };
    let client = both::Client {
        id: 1,
        age: 9,
        name: "ann".into(),
        own: limits(2, 3),
        shared: Some(limits(4, 5)),
    };
    let (host, stack) = (Interface::of::<both::Security>(), stack::<both::Security>());
    let host = host.unwrap();
    for options in ["-g -mcpu=v1", "-g -mcpu=v3", "-g -mcpu=v4", "-g -O1"] {
        let object = build(options, body);
        assert_eq!(loads(&Loader::new(), &object), [true; 4], "{options}");
        let object = host.load(&Loader::new(), &object).unwrap();
        let _link = object.attach_to(&stack).unwrap();
        assert_eq!(stack.hooks().set(&client, "ab"), Err(Errno::EACCES));
    }
}

/// The new field would be part of the key, which then matches no entry.
#[test]
#[ignore = "needs clang"]
fn a_field_added_in_padding_is_a_change_too() {
    fn loads<Then: InspectedSet, Now: InspectedSet>(key: &str, body: &str) -> bool {
        let head = r#"SEC("lsm/set") int BPF_PROG(p, struct client *c)"#;
        let source = format!("MAP(denied, HASH, struct {key}, __u8, 4); {head} {{ {body} }}");
        let object = compile_with::<Then>("-g", &source).unwrap();
        let loaded = Interface::of::<Now>()
            .unwrap()
            .load(&Loader::new(), &object);
        let error = loaded.err().map(|error| error.to_string());
        assert!(
            error.as_ref().is_none_or(|e| e.contains("by position")),
            "{error:?}"
        );
        error.is_none()
    }
    let own = "return bpf_map_lookup_elem(&denied, &c->own) ? -1 : 0;";
    let whole = "return bpf_map_lookup_elem(&denied, c) ? -1 : 0;";
    let named = "return c->own.high ? -1 : 0;";
    assert!(!loads::<padded::Security, tail::Security>("limits", own));
    assert!(loads::<padded::Security, tail::Security>("limits", named));
    assert!(loads::<padded::Security, beyond::Security>("limits", own));
    // There the padding is that of the struct which holds it.
    assert!(!loads::<narrow::Security, wider::Security>("client", whole));
    assert!(loads::<narrow::Security, wider::Security>("limits", own));
}
