//! What a C program reads of collections and of the other types that servers pass.

use std::collections::BTreeSet;
use std::env::consts::ARCH;

use lsm_core::hooks;
use lsm_core::inspect::{Inspect, InspectedSet, Type, Visitor};
use lsm_modules::Errno;
use lsm_modules::bpf::{Fault, Interface, Loader, Object};

use crate::clang::{compile_against, compile_with, seen};
use crate::server::{Call, Server, bare, full};
use crate::{ENGINES, stack};

const ON_CALL: &str =
    r#"SEC("lsm/mmap_file") int BPF_PROG(p, struct call *c, const char *key, const __u8 *body)"#;

fn load<S: InspectedSet>(loader: &Loader, source: &str) -> impl Iterator<Item = Object<S>> {
    let built = ["-g -mcpu=v1", "-g -mcpu=v4"].map(|options| {
        let built = compile_with::<S>(options, &format!("WITNESS;\n{source}"));
        built.unwrap_or_else(|complaint| panic!("{complaint}"))
    });
    let interface = Interface::of::<S>().unwrap();
    let load = |bytes: Vec<u8>| {
        let load = |&engine| {
            interface
                .load(&loader.clone().engine(engine), &bytes)
                .unwrap()
        };
        Vec::from_iter(ENGINES.iter().map(load))
    };
    built.map(load).into_iter().flatten()
}

/// What each expression is on a call, or why it faults.
fn check(call: &Call, cases: &[(&str, Result<i64, Fault>)]) {
    let arms =
        (cases.iter().enumerate()).map(|(at, (it, _))| format!("case {at}: SEE({it}); break;\n"));
    let source = format!(
        r#"__u32 which; char own[32] = "ops"; static const char padded[16] = "ops";
        static __noinline int slashes(const char *text) {{
            int count = 0;
            for (__u64 i = 0, n = lsm_len(text); i < n; i++) count += text[i] == '/';
            return count;
        }}
        {ON_CALL} {{ if (which > 999) return slashes(padded); switch (which) {{ {} }} return 0; }}"#,
        arms.collect::<String>()
    );
    let stack = stack::<Server>();
    for object in load::<Server>(&Loader::new(), &source) {
        let _link = object.attach_to(&stack).unwrap();
        let faults = || Vec::from_iter(object.programs()[0].faults());
        for (which, (expression, expected)) in (0_u32..).zip(cases) {
            object.set_global("which", &which.to_le_bytes()).unwrap();
            let before = faults();
            let verdict = stack.hooks().mmap_file(call, "prod/a", Some(b"\0asm\0"));
            let fault = faults().into_iter().find(|count| !before.contains(count));
            let values = seen(&object);
            let found = fault.map_or_else(|| Ok(values[0]), |(fault, _)| Err(fault));
            assert_eq!(found, *expected, "{expression}");
            assert_eq!(verdict, found.map(drop).map_err(|_| Errno::EPERM));
        }
    }
}

#[test]
#[ignore = "needs clang"]
fn helpers_give_what_rust_would() {
    let cases = [
        (
            r#"lsm_equals(key, "prod/a") + 2 * lsm_equals(key, "prod/")"#,
            1,
        ),
        (
            r#"lsm_starts_with(key, "prod/") + 2 * lsm_ends_with(key + 2, "/a")"#,
            3,
        ),
        (
            r#"lsm_contains(key, "d/") + 2 * lsm_contains("a,prod/a", key)"#,
            3,
        ),
        (
            r#"lsm_starts_with(body, "\0asm") + 2 * lsm_starts_with(body, "\0elf")"#,
            1,
        ),
        (
            r#"lsm_contains(c->groups, "ops") + 2 * lsm_contains(c->groups, "op")"#,
            1,
        ),
        (
            r#"lsm_contains(c->groups, "root") + lsm_equals(lsm_at(c->groups, 1), "root")"#,
            0,
        ),
        (
            "lsm_contains(c->groups, own) + lsm_contains(c->groups, padded)",
            2,
        ),
        (
            "lsm_contains(c->roles, c->note) + 2 * lsm_contains(c->roles, key)",
            1,
        ),
        (
            "lsm_len(c->groups) * 10 + lsm_len(lsm_at(c->groups, 0))",
            45,
        ),
        ("lsm_at(c->offsets, 0)", -3),
        (
            "lsm_contains(c->offsets, -3) + 2 * lsm_contains(c->offsets, 65533)",
            1,
        ),
        (
            "lsm_contains(c->peers, &c->peer) + lsm_at(c->peers, 1)->version",
            7,
        ),
        (
            r#"*lsm_get(c->quotas, "ops") + !lsm_get(c->quotas, key)"#,
            10,
        ),
        (
            "lsm_get(c->grants, 5)->level + 10 * !lsm_get(c->grants, 5)->limit",
            12,
        ),
        (
            "lsm_at(c->grants, 1) * 10 + *lsm_value_at(c->grants, 0)->limit",
            54,
        ),
        ("lsm_starts_with(key, lsm_get(c->grants, 0)->scope)", 1),
        (
            "slashes(lsm_get(c->grants, 0)->scope) + slashes(c->uri.path)",
            3,
        ),
        (
            r#"lsm_at(lsm_get(c->headers, "Accept"), 1)[0]"#,
            b'b'.into(),
        ),
        (
            r#"lsm_contains(c->headers, "authorization") + !lsm_get(c->headers, "x")"#,
            2,
        ),
        ("c->action.kind == ACTION_WRITE && !c->action.rename", 1),
        (
            r#"c->action.write->size + lsm_contains(c->action.write->tags, "hot")"#,
            71,
        ),
        ("lsm_at(c->history, 0)->kind == ACTION_LIST", 1),
        ("lsm_at(c->history, 1)->rename->_1[0]", b'b'.into()),
        (
            r#"lsm_equals(lsm_at(lsm_at(c->history, 2)->write->tags, 0), "hot")"#,
            1,
        ),
        ("lsm_compare_floats(c->score, LSM_FLOAT(0.5))", 1),
        ("lsm_compare_floats(LSM_FLOAT(-1), c->score)", -1),
        ("lsm_compare_floats(c->score, LSM_FLOAT(0.75))", 0),
        ("c->letter", 0xe9),
        ("c->age.secs * 10 + c->age.nanos", 34),
        ("c->when.secs * 1000 + c->when.nanos / 1000000", -1500),
        ("c->range._0 + c->range._1", -1),
        (
            r#"lsm_ends_with(c->id, "-0000000000ab") + lsm_equals(c->method, "PUT")"#,
            2,
        ),
    ];
    check(
        &full(),
        &cases.map(|(expression, value)| (expression, Ok(value))),
    );
}

#[test]
#[ignore = "needs clang"]
fn what_cannot_be_answered_faults() {
    use Fault::{BadArgument, Hidden, InnerNul, OutOfBounds};
    let cases = [
        ("lsm_at(c->offsets, 3)", OutOfBounds),
        ("lsm_at(c->offsets, -1)", OutOfBounds),
        ("lsm_at(c->offsets, 1ull << 32)", OutOfBounds),
        ("lsm_value_at(c->grants, 2)->level", OutOfBounds),
        (r#"*lsm_get(c->quotas, "nobody")"#, OutOfBounds),
        ("c->action.rename->_0[0]", OutOfBounds),
        ("c->offsets->item", OutOfBounds),
        (r#"lsm_equals(key + 7, "")"#, OutOfBounds),
        ("lsm_at(c->groups, 1)[4]", InnerNul),
        (r#"bpf_strncmp(lsm_at(c->groups, 1), 9, "root")"#, InnerNul),
        ("lsm_contains(c->groups, 5)", BadArgument),
        (r#"lsm_contains(c->offsets, "5")"#, BadArgument),
        (r#"lsm_contains(c, "ops")"#, BadArgument),
        (r#"lsm_contains((char *)c->groups + 1, "ops")"#, BadArgument),
        (r#"lsm_equals(lsm_at(c->peers, 0), "")"#, BadArgument),
        ("lsm_at((struct lsm_list_of_s16 *)key, 0)", BadArgument),
        (r#"lsm_len(lsm_get(c->headers, "authorization"))"#, Hidden),
        (
            r#"lsm_contains(lsm_get(c->headers, "authorization"), "")"#,
            Hidden,
        ),
    ];
    check(&full(), &cases.map(|(it, fault)| (it, Err(fault))));
    let cases = [
        ("lsm_compare_floats(c->score, LSM_FLOAT(1))", BadArgument),
        ("lsm_at(c->history, 0)->kind", BadArgument),
        (r#"lsm_contains(c->history, "a")"#, OutOfBounds),
        (r#"lsm_equals(c->note, "")"#, Hidden),
        (r#"lsm_starts_with(key, c->note)"#, Hidden),
        (r#"lsm_contains(c->groups, c->note)"#, Hidden),
        (r#"bpf_strncmp(c->note, 1, "a")"#, Hidden),
        ("bpf_probe_read_kernel_str(own, 8, c->note)", Hidden),
        ("lsm_len(c->note)", Hidden),
        ("c->note[0]", Hidden),
    ];
    check(&bare(), &cases.map(|(it, fault)| (it, Err(fault))));
}

#[test]
#[ignore = "needs clang"]
fn an_address_that_a_program_makes_is_found_by_its_version() {
    let cases = [
        (".version = 4, .v4 = 0x010200c0", Ok(1)),
        (".version = 4, .v4 = 0x020200c0", Ok(0)),
        (".version = 6, .v6 = { 32, 1, 13, 184, [15] = 1 }", Ok(1)),
        (
            ".version = 4, .v6 = { [10] = 255, 255, 192, 0, 2, 1 }",
            Err(Fault::BadArgument),
        ),
        (".v4 = 0x010200c0", Err(Fault::BadArgument)),
    ];
    let cases = cases.map(|(members, expected)| {
        let made = format!("struct lsm_ip_addr ip = {{ {members} }}");
        let search = format!("({{ {made}; lsm_contains(c->peers, &ip); }})");
        (search, expected)
    });
    check(&full(), &cases.each_ref().map(|(it, to)| (&**it, *to)));
}

#[hooks(Numbers, inspect)]
trait NumbersHooks {
    fn set(&self, ids: &[u32], offsets: &[i32], how: u32) -> Result<(), Errno>;
}

#[test]
#[ignore = "needs clang"]
fn a_key_of_the_other_sign_does_not_pass_for_absent() {
    let source = r#"SEC("lsm/set") int BPF_PROG(p, struct lsm_list_of_u32 *ids,
        struct lsm_list_of_s32 *offsets, __u32 how) {
        __u32 id = lsm_at(ids, 0);
        if (how == 0) return lsm_contains(ids, id) && lsm_contains(offsets, (int)id) ? -EACCES : 0;
        if (how == 1) return lsm_contains(ids, (int)id) ? -EACCES : 0;
        if (how == 2) return lsm_contains(offsets, id) ? -EACCES : 0;
        return lsm_contains(ids, id + (1ull << 32)) ? -EACCES : 0;
    }"#;
    let (found, fault) = (Err(Errno::EACCES), Err(Errno::EPERM));
    let stack = stack::<Numbers>();
    for object in load::<Numbers>(&Loader::new(), source) {
        let _link = object.attach_to(&stack).unwrap();
        let verdicts = |id| [0, 1, 2, 3].map(|how| stack.hooks().set(&[id], &[id as i32], how));
        assert_eq!(verdicts((1 << 31) - 1), [found, found, found, Ok(())]);
        assert_eq!(verdicts(1 << 31), [found, fault, fault, Ok(())]);
        assert_eq!(verdicts(u32::MAX), [found, fault, fault, Ok(())]);
    }
}

/// Taken for a string, this one would be empty, and so a prefix of anything.
#[test]
#[ignore = "needs clang"]
fn an_array_of_bytes_does_not_pass_for_a_string() {
    for test in [
        "lsm_starts_with(body, magic)",
        "lsm_equals(magic, body)",
        "lsm_contains(c->groups, magic)",
    ] {
        let source = format!(
            "static const __u8 magic[] = {{ 0, 'a', 's', 'm' }}; {ON_CALL} {{ return -{test}; }}"
        );
        let complaint = compile_with::<Server>("-g", &source).err();
        assert!(
            complaint.is_some_and(|it| it.contains("as a literal")),
            "{test}"
        );
    }
}

#[test]
#[ignore = "needs clang"]
fn work_on_a_collection_is_bounded_and_none_is_done_unasked() {
    let on = |name, body| {
        format!(
            r#"SEC("lsm/each") int BPF_PROG({name}, struct lsm_list_of_u32 *numbers,
                struct lsm_set_of_str *names) {{ {body}; return 0; }}"#
        )
    };
    let source = [
        on("scan", "if (lsm_contains(numbers, 1)) return -EACCES"),
        on(
            "last",
            "if (lsm_at(numbers, lsm_len(numbers) - 1)) return -EACCES",
        ),
        on("find", r#"if (lsm_contains(names, "x")) return -EACCES"#),
        on(
            "walk",
            "if (!lsm_len(lsm_at(names, lsm_len(names) - 1))) return -EACCES",
        ),
        on("hoard", "while (lsm_len(lsm_at(names, 0))) count++"),
    ];
    let (stack, numbers) = (stack::<Server>(), vec![0; 5000]);
    let names = BTreeSet::from_iter((0..5000).map(|number| number.to_string()));
    let run = |object: &Object<Server>, name, len| {
        let object = object.only(name).unwrap();
        let _link = object.attach_to(&stack).unwrap();
        let verdict = stack.hooks().each(&numbers[..len], &names);
        verdict.map_err(|_| object.programs()[0].faults().next().unwrap().0)
    };
    for object in load::<Server>(&Loader::new().fuel(4000), &source.concat()) {
        assert_eq!(run(&object, "scan", 3000), Ok(()));
        assert_eq!(run(&object, "scan", 5000), Err(Fault::OutOfFuel));
        assert_eq!(run(&object, "last", 5000), Ok(()));
        assert_eq!(run(&object, "find", 5000), Ok(()));
        assert_eq!(run(&object, "walk", 5000), Err(Fault::OutOfFuel));
    }
    let walk = load::<Server>(&Loader::new().fuel(4000), &source[3]).last();
    let link = walk.unwrap().attach_to(&stack).unwrap();
    let verdicts = [16_000, 80_000].map(|len| stack.hooks().each(&[], &["x".repeat(len)].into()));
    assert_eq!(verdicts, [Ok(()), Err(Errno::EPERM)]);
    drop(link);
    let object = load::<Server>(&Loader::new().fuel(1 << 30), &source[4]).last();
    assert_eq!(run(&object.unwrap(), "hoard", 0), Err(Fault::Exhausted));
}

/// An item that gives nothing of what it promises, or panics.
struct Broken(bool);

impl Inspect for Broken {
    const TYPE: Type = Type::Str;

    fn inspect<'a>(&'a self, _: &mut impl Visitor<'a>) {
        assert!(!self.0, "an item was inspected");
    }
}

#[hooks(Careless, inspect)]
trait CarelessHooks {
    fn set(&self, all: &[Broken], how: u32) -> Result<(), Errno>;
}

#[test]
#[ignore = "needs clang"]
fn an_item_that_lies_or_panics_denies_only_if_it_is_read() {
    let source = r#"SEC("lsm/set") int BPF_PROG(p, struct lsm_list_of_str *all, __u32 how) {
        if (how == 1) return lsm_contains(all, "a") ? -EACCES : 0;
        if (how == 2) return lsm_at(all, 0) ? 0 : -EACCES;
        return lsm_len(all) == 1 ? 0 : -EACCES;
    }"#;
    let stack = stack::<Careless>();
    for object in load::<Careless>(&Loader::new(), source) {
        let _link = object.attach_to(&stack).unwrap();
        for panics in [false, true] {
            let verdicts = [0, 1, 2].map(|how| stack.hooks().set(&[Broken(panics)], how));
            assert_eq!(verdicts, [Ok(()), Err(Errno::EPERM), Err(Errno::EPERM)]);
        }
    }
}

#[test]
#[ignore = "needs clang"]
fn the_errno_names_give_way_to_a_programs_own() {
    let header = Interface::of::<Server>().unwrap().header();
    let checks =
        "_Static_assert(EACCES == 13 && EDQUOT == 122 && EROFS == 30 && EHWPOISON == 133, \"\");";
    let own = "enum { EDQUOT = 122, EROFS = 30, EHWPOISON = 133 };";
    let system = "#include <asm-generic/errno.h>";
    let libc = "#include <errno.h>";
    let options = format!("-g -D__{ARCH}__ -I/usr/include/{ARCH}-linux-gnu");
    for (before, after) in [
        ("", ""),
        ("#define EROFS (30)", "#define EDQUOT 0x7a"),
        (system, ""),
        ("", system),
        (libc, ""),
        ("", libc),
        ("#define LSM_NO_ERRNO", own),
    ] {
        let built = compile_against(
            &format!("{before}\n{header}"),
            &options,
            &format!("{after}\n{checks}"),
        );
        assert_eq!(built.err(), None, "{before}; {after}");
    }
}
