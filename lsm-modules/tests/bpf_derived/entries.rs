//! Entries from text, for types that the checked-in objects lack.

use lsm_modules::bpf::{Interface, Loader, Object};

use crate::canvas::Security;
use crate::clang::compile;

fn build(declarations: &str) -> Vec<u8> {
    let program = r#"SEC("lsm/mmap_file") int p(void *ctx) { return 0; }"#;
    compile::<Security>(&[declarations, program].join("\n")).unwrap()
}

fn load(object: &[u8]) -> Object<Security> {
    let host = Interface::of::<Security>().unwrap();
    host.load(&Loader::new(), object).unwrap()
}

#[test]
#[ignore = "needs clang"]
fn a_prefix_of_text_is_not_written_over_another_member() {
    let object = load(&build(
        "struct key { __u32 bits, uid; char path[8]; }; MAP(paths, LPM_TRIE, struct key, int, 4);",
    ));
    for text in ["paths[/etc]=1", "paths[etc]=1", r#"paths["/etc"]=1"#] {
        let error = object.assign(text).unwrap_err().to_string();
        assert!(error.contains("use braces"), "{error}");
    }
    object.assign("paths[{64, 7, /etc}]=1").unwrap();
    let keys = object.map("paths").unwrap().keys().unwrap();
    assert_eq!(keys, [b"\x40\0\0\0\x07\0\0\0/etc\0\0\0\0"]);
}

/// Compiled code may test only the lowest bit of a `bool`.
#[test]
#[ignore = "needs clang"]
fn an_integer_takes_the_values_of_its_type() {
    let object = load(&build(
        "bool enforce; enum wide : unsigned long long { TOP = 1ULL << 63 } level;",
    ));
    let error = object.assign("enforce=2").unwrap_err().to_string();
    assert!(error.contains("neither true nor false"), "{error}");
    for text in ["enforce=0", "enforce=1", "enforce=true", "level=TOP"] {
        object.assign(text).unwrap();
    }
    assert_eq!(object.global("enforce").unwrap(), [1]);
    assert_eq!(object.global("level").unwrap(), (1_u64 << 63).to_le_bytes());
}

#[test]
#[ignore = "needs clang"]
fn a_name_with_two_types_is_read_as_its_map_was_made() {
    let small = "MAP(table_a, HASH, __u8, int, 4);";
    let trie = "MAP(table_b, LPM_TRIE, __u32[2], int, 4);";
    let keys = [[small, trie], [trie, small]].map(|maps| {
        let mut bytes = build(&maps.concat());
        while let Some(at) = bytes.windows(7).position(|name| name == b"table_b") {
            bytes[at + 6] = b'a';
        }
        let object = load(&bytes);
        let map = object.map("table_a").unwrap();
        let key = if map.key_size() == 1 {
            "8"
        } else {
            "10.0.0.0/8"
        };
        object.assign(&format!("table_a[{key}]=1")).unwrap();
        map.keys().unwrap().concat()
    });
    assert_eq!(keys, [&[8, 0, 0, 0, 10, 0, 0, 0][..], &[8]]);
}
