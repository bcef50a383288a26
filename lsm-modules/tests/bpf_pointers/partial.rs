//! What the host has only in part: some bits of a field, and a map that is meant to be shared.

use crate::{EVERY_CPU, build, check_all, loader, refusal};

const PRELUDE: &str = r#"
    #define OPEN SEC("lsm/file_open") int BPF_PROG(p, struct file *f)
    #define PERMISSION SEC("lsm/inode_permission") int BPF_PROG(p, struct inode *i, int mask)
    #define FMODE_CREATED 0x100000
    MAP(table, HASH, __u32, __u32, 4);
    volatile __u32 kept;
    static __noinline int has(__u32 mode, __u32 bits) { return mode & bits; }
"#;

/// Each program's refusal, on each CPU: with no option, and with `allow_missing_bits`.
fn check(programs: &[&str], is_right: impl Fn(&str) -> bool) {
    let cases = (programs.iter()).flat_map(|program| EVERY_CPU.map(|cpu| (cpu, *program)));
    check_all(cases, |(options, program)| {
        let object = build(options, &[PRELUDE, program].concat());
        let found = [loader(), loader().allow_missing_bits()].map(|with| refusal(&with, &object));
        (is_right(&found[0]) && found[1].is_empty(), found.join("; "))
    });
}

#[test]
#[ignore = "needs clang"]
fn a_result_that_can_depend_on_a_missing_bit_is_refused() {
    let programs = [
        "OPEN { return f->f_mode & FMODE_CREATED ? -1 : 0; }",
        "OPEN { return BPF_CORE_READ(f, f_mode) & (FMODE_CREATED | 2) ? -1 : 0; }",
        "OPEN { return f->f_mode == 1 ? -1 : 0; }",
        "OPEN { return (int)f->f_mode < 0 ? -1 : 0; }",
        "OPEN { return has(f->f_mode, kept) ? -1 : 0; }",
        "OPEN { volatile __u32 m = f->f_mode; return ((volatile __u8 *)&m)[2] & 1 ? -1 : 0; }",
        "OPEN { __u32 key = f->f_mode; return bpf_map_lookup_elem(&table, &key) ? -1 : 0; }",
        "OPEN { kept = f->f_mode; return kept & FMODE_CREATED ? -1 : 0; }",
        "OPEN { return f->f_flags == 0 ? -1 : 0; }",
    ];
    check(&programs, |found| found.contains("`allow_missing_bits`"));
}

#[test]
#[ignore = "needs clang"]
fn known_bits_decide_and_any_may_be_reported() {
    let programs = [
        "OPEN { return f->f_mode & 2 ? -1 : 0; }",
        "OPEN { return (BPF_CORE_READ(f, f_mode) & 0x23) == 0x21 ? -13 : 0; }",
        "OPEN { return has(f->f_mode, 1) + has(f->f_flags, 0100) ? -1 : 0; }",
        "OPEN { volatile __u32 m = f->f_flags; return ((volatile __u8 *)&m)[0] ? -1 : 0; }",
        "OPEN { return (f->f_flags + 1) & 2 ? -1 : 0; }",
        "OPEN { __u32 key = f->f_mode & 3; return bpf_map_lookup_elem(&table, &key) ? -1 : 0; }",
        "OPEN { kept = f->f_mode; bpf_printk(\"%x\", f->f_flags); return 0; }",
        "PERMISSION { return mask == 0x2a && i->i_uid.val ? -1 : 0; }",
    ];
    check(&programs, str::is_empty);
}

#[test]
#[ignore = "needs clang"]
fn a_pinned_map_is_refused_unless_a_private_copy_will_do() {
    let object = |pinning| {
        let map = format!(
            r#"struct {{ __uint(type, BPF_MAP_TYPE_ARRAY); __uint(max_entries, 1);
                __type(key, __u32); __type(value, __u32); __uint(pinning, {pinning});
            }} shared SEC(".maps");"#
        );
        build("-g", &[PRELUDE, &map, "OPEN { return 0; }"].concat())
    };
    assert_eq!(refusal(&loader(), &object("LIBBPF_PIN_NONE")), "");
    let pinned = object("LIBBPF_PIN_BY_NAME");
    assert!(refusal(&loader(), &pinned).starts_with("map `shared` is pinned"));
    let private = loader().allow_private_maps().load(&pinned).unwrap();
    assert!(private.warnings()[0].starts_with("map `shared` is pinned"));
}
