//! The BPF engines beside rbpf, and a hook with a program beside a native module.
//!
//! `cargo run --release -p benches --features bpf-jit --bin bpf`. With `--counts` it only counts
//! instructions, and fails if a hook takes too many or compiling takes too much memory.

mod compile;
mod native;
mod objects;
mod own;

use std::env;
use std::hint::black_box;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use benches::{Case, Table, callgrind, machine, timing};
use lsm_core::Stack;
use lsm_modules::bpf::{self, Engine, Interface, Link, Loader, Object};
use lsm_modules::{Errno, Security};

use native::{Native, Policies};
use objects::{POLICIES, USER, file, task};
use own::{Member, Own, client, document, key, member};

/// `return memory.first == memory.second ? 0 : -1`, for two `u32` fields.
const TWO_FIELDS: [[u8; 8]; 6] = [
    [0x61, 0x12, 0, 0, 0, 0, 0, 0],             // r2 = *(u32 *)(r1 + 0)
    [0x61, 0x13, 4, 0, 0, 0, 0, 0],             // r3 = *(u32 *)(r1 + 4)
    [0xb7, 0x00, 0, 0, 0, 0, 0, 0],             // r0 = 0
    [0x1d, 0x32, 1, 0, 0, 0, 0, 0],             // if r2 == r3 goto +1
    [0xb7, 0x00, 0, 0, 0xff, 0xff, 0xff, 0xff], // r0 = -1
    [0x95, 0x00, 0, 0, 0, 0, 0, 0],             // exit
];
const NATIVE: &str = "Native module";
const OWNERS: std::ops::Range<u32> = USER..USER + 500;

/// How many times the native module's instructions the whole hook may take.
const MOST_FOR_TWO_FIELDS: f64 = 3.0;
const MOST_FOR_A_LOOKUP: f64 = 4.0;
const MOST_FOR_A_PREFIX: f64 = 4.0;
const MOST_FOR_A_GROUP: f64 = 5.0;

fn main() -> Result<()> {
    let policies = Policies::new(OWNERS);
    Stack::<Native>::builder().module(policies).boot()?;
    let builder = Stack::<Own>::builder();
    (builder.module_with(|cx| bpf::Config::new().init_for(cx, |errno| errno))).boot()?;
    let builder = Stack::<Security>::builder().module_with(|cx| bpf::Config::new().init(cx));
    let backend = builder.boot()?.backend();

    let bytecode = TWO_FIELDS.as_flattened();
    let load = |engine| Loader::new().engine(engine).load_bytecode(bytecode);
    let (jit, interpreter) = (load(Engine::Jit)?, load(Engine::Interpreter)?);
    let mut peer = rbpf::EbpfVmRaw::new(Some(bytecode))?;
    peer.jit_compile()?;

    // Each group's first case is its baseline.
    let mut cases = vec![
        engine_case("rbpf's JIT, unchecked", |memory| {
            // SAFETY: the program reads eight bytes and `memory` has them; it is not kept.
            #[allow(unsafe_code)]
            unsafe {
                peer.execute_program_jit(&mut *std::ptr::from_mut(memory))
                    .ok()
            }
        })?,
        engine_case("This JIT, checked", |memory| jit.run(memory).ok())?,
        engine_case("This interpreter", |memory| interpreter.run(memory).ok())?,
        hook_case(NATIVE, || None, task(), file, Native::two_fields)?,
        standard_case("JIT", Engine::Jit, "two_fields")?,
        standard_case(
            "JIT, by `BPF_CORE_READ`",
            Engine::Jit,
            "two_fields_core_read",
        )?,
        standard_case("JIT, and count the call", Engine::Jit, "two_fields_counted")?,
        standard_case("Interpreter", Engine::Interpreter, "two_fields")?,
        hook_case(NATIVE, || None, task(), file, Native::map_lookup)?,
        standard_case("JIT", Engine::Jit, "map_lookup")?,
        standard_case("Interpreter", Engine::Interpreter, "map_lookup")?,
        hook_case(
            NATIVE,
            || None,
            client(USER),
            document,
            Native::own_two_fields,
        )?,
        own_case("two_fields")?,
        hook_case(
            NATIVE,
            || None,
            client(USER),
            document,
            Native::own_map_lookup,
        )?,
        own_case("map_lookup")?,
        prefix_case(NATIVE, || None, Native::prefix)?,
        prefix_case(
            "JIT, by `lsm_starts_with`",
            text_policy("prefix")?,
            Own::del,
        )?,
        prefix_case(
            "JIT, by `bpf_strncmp`",
            text_policy("prefix_strncmp")?,
            Own::del,
        )?,
        group_case(NATIVE, || None, Native::prefix_and_group)?,
        group_case("JIT", text_policy("prefix_and_group")?, Own::del)?,
    ];
    // The limits are for a group's second case and those that follow it.
    let groups = [
        ("A program that compares two fields", 0..3, &[1.0][..]),
        (
            "A standard hook: compare two fields",
            3..8,
            &[MOST_FOR_TWO_FIELDS],
        ),
        (
            "A standard hook: look up in a map",
            8..11,
            &[MOST_FOR_A_LOOKUP],
        ),
        (
            "A host's own hook: compare two fields",
            11..13,
            &[MOST_FOR_TWO_FIELDS],
        ),
        (
            "A host's own hook: look up in a map",
            13..15,
            &[MOST_FOR_A_LOOKUP],
        ),
        (
            "A host's own hook: test a prefix",
            15..18,
            &[MOST_FOR_A_PREFIX; 2],
        ),
        (
            "A host's own hook: a prefix, and a group among four",
            18..20,
            &[MOST_FOR_A_GROUP],
        ),
    ];
    let only_counts = env::args().any(|argument| argument == "--counts");
    let counts =
        (only_counts || callgrind::available()).then(|| callgrind::count(&mut cases, 1000));
    let counts = counts.transpose()?;
    println!("{}", compile::table()?);
    if only_counts && let Some(counts) = counts {
        let mut within_limits = true;
        for (title, group, limits) in groups {
            let first = counts[group.start].instructions;
            for (case, most) in group.skip(1).zip(limits) {
                let count = counts[case].instructions;
                println!("{title}: {count:.0} instructions against {first:.0}");
                within_limits &= count <= most * first;
            }
        }
        ensure!(within_limits, "a program costs more than it should");
        return Ok(());
    }
    // Long slices, so that attaching and detaching in each is lost in it.
    let times = timing::interleave_slices(
        &mut cases,
        Duration::from_secs(15),
        Duration::from_millis(3),
    );

    println!("{}; dispatch: {backend}\n", machine());
    for (title, group, _) in groups {
        let mut table = Table::new([title, "Instructions", "ns", "Against the first"]);
        for case in group.clone() {
            let count = counts.as_ref().map(|counts| counts[case].instructions);
            let ratio = (case != group.start).then(|| times[case].ratio_to(&times[group.start]));
            table.row([
                times[case].name().into(),
                count.map_or("-".into(), |count| format!("{count:.0}")),
                format!("{:.1}", times[case].nanos()),
                ratio.map_or(String::new(), |ratio| ratio.to_string()),
            ]);
        }
        println!("{table}");
    }
    Ok(())
}

fn engine_case<'a>(name: &str, run: impl Fn(&mut [u8]) -> Option<u64> + 'a) -> Result<Case<'a>> {
    let (mut same, mut different) = ([7, 0, 0, 0, 7, 0, 0, 0], [7, 0, 0, 0, 8, 0, 0, 0]);
    let results = [run(&mut same), run(&mut different)];
    ensure!(
        results == [Some(0), Some(u64::MAX)],
        "{name} gives {results:?}"
    );
    Ok(Case::each(name, move || {
        run(black_box(&mut same[..])) == Some(0)
    }))
}

fn program<S>(object: &Object<S>, name: &str) -> Result<Object<S>> {
    OWNERS
        .into_iter()
        .try_for_each(|owner| object.assign(&format!("owners[{owner}]=0")))?;
    object.only(name).context("no program")
}

fn standard_case(name: &str, engine: Engine, policy: &str) -> Result<Case<'static>> {
    let program = program(&Loader::new().engine(engine).load(POLICIES)?, policy)?;
    let attach = move || program.attach(Stack::booted()?).ok();
    hook_case(name, attach, task(), file, Security::file_open)
}

fn own_case(policy: &str) -> Result<Case<'static>> {
    // The object declares the host's two structs for itself.
    let loader = Loader::new().engine(Engine::Jit).allow_no_header();
    let program = program(
        &Interface::of::<Own>()?.load(&loader, own::POLICIES)?,
        policy,
    )?;
    let attach = move || program.attach_to(Stack::<Own>::booted()?).ok();
    hook_case("JIT", attach, client(USER), document, Own::open)
}

fn text_policy(policy: &str) -> Result<impl Fn() -> Option<Link> + use<>> {
    let loader = Loader::new().engine(Engine::Jit).allow_no_header();
    let object = Interface::of::<Own>()?.load(&loader, own::TEXT_POLICIES)?;
    let program = object.only(policy).context("no program")?;
    Ok(move || program.attach_to(Stack::<Own>::booted()?).ok())
}

/// It is timed on a key without the prefix.
fn prefix_case(
    name: &str,
    attach: impl Fn() -> Option<Link> + 'static,
    hook: impl Fn(&Member, &str) -> Result<(), Errno> + 'static,
) -> Result<Case<'static>> {
    hook_case(name, attach, member(USER), key, move |member, key| {
        hook(member, key)
    })
}

/// It is timed on a key with the prefix, and a member whose last group is the one.
fn group_case(
    name: &str,
    attach: impl Fn() -> Option<Link> + 'static,
    hook: impl Fn(&Member, &str) -> Result<(), Errno> + 'static,
) -> Result<Case<'static>> {
    hook_case(name, attach, key(0), member, move |key, member| {
        hook(member, key)
    })
}

/// The programs share a hook, so each is attached only while its case runs.
fn hook_case<S: 'static, O: 'static>(
    name: &str,
    attach: impl Fn() -> Option<Link> + 'static,
    subject: S,
    owned_by: fn(u32) -> O,
    hook: impl Fn(&S, &O) -> Result<(), Errno> + 'static,
) -> Result<Case<'static>> {
    let (own, link) = (owned_by(USER), attach());
    let verdicts = [hook(&subject, &own), hook(&subject, &owned_by(0))];
    ensure!(
        verdicts == [Ok(()), Err(Errno::EPERM)],
        "{name} gives {verdicts:?}"
    );
    let attaches = link.is_some();
    drop(link);
    Ok(Case::new(name, move |calls| {
        let link = attach();
        assert_eq!(link.is_some(), attaches);
        for _ in 0..calls {
            black_box(hook(black_box(&subject), black_box(&own)).is_ok());
        }
    }))
}
