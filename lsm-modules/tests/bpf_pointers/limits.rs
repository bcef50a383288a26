//! Programs that are long to follow.

use crate::{build, loader, refusal};

#[test]
#[ignore = "needs clang"]
fn calls_that_multiply_are_not_followed_for_ever() {
    let mut source =
        String::from("static __noinline int f0(char *p) { return *(volatile char *)p; }");
    for level in 1..7 {
        let calls = vec![format!("f{}(p)", level - 1); 100].join(" + ");
        source += &format!("static __noinline int f{level}(char *p) {{ return {calls}; }}");
    }
    source += r#"SEC("lsm/ismaclabel") int BPF_PROG(p, char *name) { return f6(name); }"#;
    let loader = loader().allow_addresses().allow_fixed_offsets();
    let object = loader.load(&build("-g", &source)).unwrap();
    assert!(object.warnings()[0].contains("too complex"));
}

#[test]
#[ignore = "needs clang"]
fn what_cannot_be_followed_needs_both_options() {
    let source = r#"long (*volatile chosen)(void) = (void *)35;
        SEC("lsm/file_open") int p(void *ctx) { return chosen() > 64 ? -1 : 0; }"#;
    let object = build("-g", source);
    for loader in [loader().allow_addresses(), loader().allow_fixed_offsets()] {
        assert!(refusal(&loader, &object).contains("cannot be followed"));
        assert_eq!(
            refusal(&loader.allow_addresses().allow_fixed_offsets(), &object),
            ""
        );
    }
}

#[test]
#[ignore = "needs clang"]
fn a_program_of_the_greatest_length_is_followed() {
    let step = "r2 = *(u8 *)(r6 + 0); if r2 == 7 goto +1; *(u64 *)(r10 - 8) = r6;";
    let spills: String = (1..=64)
        .map(|slot| format!("*(u64 *)(r10 - {}) = r6;", 8 * slot))
        .collect();
    let source = format!(
        r#"SEC("lsm/ismaclabel") __attribute__((naked)) int p(void) {{
            asm volatile("r6 = *(u64 *)(r1 + 0); {spills}\n .rept 21800\n {step}\n .endr\n r0 = 0; exit");
        }}"#
    );
    let object = loader().load(&build("-g", &source)).unwrap();
    assert!(object.programs()[0].instructions() > 65_000);
}
