//! Which maps a reload keeps.

use lsm_modules::bpf::{Interface, Loader, Object};

use crate::canvas::Security;
use crate::clang::compile;

fn load(loader: &Loader, declarations: &str) -> Object<Security> {
    let program = r#"SEC("lsm/mmap_file") int p(void *ctx) { return 0; }"#;
    let object = compile::<Security>(&[declarations, program].join("\n")).unwrap();
    let host = Interface::of::<Security>().unwrap();
    host.load(loader, &object).unwrap()
}

fn is_kept(object: &Object<Security>, map: &str) -> bool {
    object.map(map).unwrap().is_kept()
}

#[test]
#[ignore = "needs clang"]
fn a_map_is_kept_only_if_its_bytes_mean_the_same() {
    const OLD: &str = "enum e { A, B }; typedef __u16 __be16; \
        struct v { __u32 used, since; enum e state; __u16 port[2]; }; MAP(m, HASH, int, struct v, 4);";
    let keeping = Loader::new().keep_maps_of(&load(&Loader::new(), OLD));
    for (from, to, expected) in [
        ("struct v", "struct renamed", true),
        ("__u32", "unsigned", true),
        ("used, since", "since, used", false),
        ("__u32", "int", false),
        ("A, B", "B, A", false),
        ("__u16 port", "__be16 port", false),
        ("HASH, int", "HASH, __u32", false),
        ("HASH", "LRU_HASH", false),
        (", 4)", ", 5)", false),
    ] {
        let new = load(&keeping, &OLD.replace(from, to));
        assert_eq!(is_kept(&new, "m"), expected, "{to}");
    }
}

#[test]
#[ignore = "needs clang"]
fn maps_that_an_object_fills_or_only_reads_are_its_own() {
    const MAPS: &str = r#"
        #define TABLE __uint(type, BPF_MAP_TYPE_HASH); __type(key, int); __type(value, int); __uint(max_entries, 4);
        #define OUTER __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS); __type(key, int); __uint(max_entries, 2); __array(values, struct table);
        struct table { TABLE } inner SEC(".maps");
        struct { TABLE __uint(map_flags, 1 << 7); } settings SEC(".maps");
        struct { OUTER } listing SEC(".maps") = { .values = { &inner } };
        struct { OUTER } empty SEC(".maps");
    "#;
    let kept = |new| ["inner", "settings", "listing", "empty"].map(|map| is_kept(new, map));
    let old = load(&Loader::new(), MAPS);
    old.assign("inner[1]=2").unwrap();
    let keeping = Loader::new().keep_maps_of(&old);

    let new = load(&keeping, MAPS);
    assert_eq!(kept(&new), [true, false, false, true]);
    let listed = new.map("listing").unwrap().get_map(&[0; 4]).unwrap();
    assert_eq!(listed.unwrap().keys().unwrap().len(), 1);

    let assigned = load(&keeping.assign("listing[0][3]=4"), MAPS);
    assert_eq!(kept(&assigned), [false, false, false, true]);
    assert_eq!(old.map("inner").unwrap().keys().unwrap().len(), 1);
}

#[test]
#[ignore = "needs clang"]
fn a_map_that_may_hold_an_address_is_not_kept() {
    const MAPS: &str = "MAP(seen, HASH, int, __u64, 4); MAP(counts, HASH, int, __u64, 4);";
    let first = load(&Loader::new(), MAPS);
    for pointer in ["ctx", "&global"] {
        let program = format!(
            r#"{MAPS} int global; SEC("lsm/mmap_file") int leave(void *ctx) {{
                int key = 0;
                __u64 address = (__u64){pointer};
                bpf_map_update_elem(&seen, &key, &address, 0);
                return 0;
            }}"#
        );
        let kept = |new: &_| ["seen", "counts"].map(|map| is_kept(new, map));
        let leaving = load(&Loader::new().keep_maps_of(&first), &program);
        let last = load(&Loader::new().keep_maps_of(&leaving), MAPS);
        for new in [&leaving, &last] {
            assert_eq!(kept(new), [false, true], "{pointer}");
            let warning = "map `seen` may hold made-up addresses or flags, so it starts empty";
            assert_eq!(new.warnings()[0], warning);
        }
    }
}

#[test]
#[ignore = "needs clang"]
fn nor_is_one_with_an_address_for_a_key_or_a_map_that_could_hold_either() {
    const MAPS: &str = r#"
        struct table { __uint(type, BPF_MAP_TYPE_HASH); __type(key, __u64); __type(value, __u64); __uint(max_entries, 4); } inner SEC(".maps");
        struct { __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS); __type(key, int); __uint(max_entries, 2); __array(values, struct table); } outer SEC(".maps");
        MAP(unlike, HASH, int, __u64, 4);
    "#;
    for (map, key, value, expected) in [
        ("&inner", "&global", "1", false),
        ("&inner", "1", "&global", false),
        (
            "bpf_map_lookup_elem(&outer, &global)",
            "1",
            "&global",
            false,
        ),
        ("bpf_map_lookup_elem(&outer, &global)", "1", "1", true),
    ] {
        let program = format!(
            r#"{MAPS} int global; SEC("lsm/mmap_file") int leave(void *ctx) {{
                __u64 key = (__u64){key}, value = (__u64){value};
                void *map = {map};
                if (map) bpf_map_update_elem(map, &key, &value, 0);
                return 0;
            }}"#
        );
        let old = load(&Loader::new().allow_addresses(), &program);
        let new = load(&Loader::new().keep_maps_of(&old), MAPS);
        let kept = ["inner", "outer", "unlike"].map(|map| is_kept(&new, map));
        assert_eq!(kept, [expected, expected, true], "{program}");
    }
}

#[test]
#[ignore = "needs clang"]
fn an_address_that_is_loaded_from_a_global_may_be_in_any_map_that_is_written() {
    const MAPS: &str = "MAP(seen, HASH, int, __u64, 4); MAP(listed, HASH, int, __u64, 4);";
    const SPLIT: &str = "__u64 whole = (__u64)both.pointer; low = whole; high = whole >> 32;";
    for (first, then, loaded, expected) in [
        ("&global", "", "both.pointer", false),
        ("0", "both.pointer = &global;", "both.pointer", false),
        ("&global", "relay = both.pointer;", "relay", false),
        ("&global", SPLIT, "high << 32 | low", false),
        ("&global", "low += !both.pointer;", "low", true),
        ("&global", "relay = both.pointer;", "both.number", true),
        ("&global", "", "both.number", true),
        ("0", "both.pointer = &global;", "both.number", true),
    ] {
        let program = format!(
            r#"{MAPS} int global, *relay; volatile __u32 low, high;
            volatile struct {{ int *pointer; __u64 number; }} both = {{ {first} }};
            SEC("lsm/mmap_file") int set(void *ctx) {{ {then} return 0; }}
            SEC("lsm/mmap_file") int copy(void *ctx) {{
                int key = 0;
                __u64 value = (__u64){loaded};
                if (bpf_map_lookup_elem(&listed, &key)) bpf_map_update_elem(&seen, &key, &value, 0);
                return 0;
            }}"#
        );
        let old = load(&Loader::new(), &program);
        let new = load(&Loader::new().keep_maps_of(&old), MAPS);
        let kept = ["seen", "listed"].map(|map| is_kept(&new, map));
        assert_eq!(kept, [expected, true], "{program}");
    }
}

#[test]
#[ignore = "needs clang"]
fn an_address_that_is_read_from_a_key_may_be_in_any_map_that_is_written() {
    const MAPS: &str = "MAP(keyed, HASH, __u64, int, 4); MAP(seen, HASH, int, __u64, 4);";
    for (key, expected) in [("&global", false), ("1", true)] {
        let program = format!(
            r#"{MAPS} int global;
            SEC("lsm/mmap_file") int set(void *ctx) {{
                __u64 key = (__u64){key};
                bpf_map_update_elem(&keyed, &key, &global, 0);
                return 0;
            }}
            static long each(void *map, __u64 *key, int *value, void *unused) {{
                __u64 copy = *key;
                return bpf_map_update_elem(&seen, &global, &copy, 0) != 0;
            }}
            SEC("lsm/mmap_file") int copy(void *ctx) {{
                bpf_for_each_map_elem(&keyed, each, 0, 0);
                return 0;
            }}"#
        );
        let old = load(&Loader::new().allow_addresses(), &program);
        let new = load(&Loader::new().keep_maps_of(&old), MAPS);
        assert_eq!(is_kept(&new, "seen"), expected, "{key}");
    }
}
