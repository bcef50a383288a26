//! The BPF engines beside rbpf, and a hook with a program beside a native module.
//!
//! `cargo run --release -p benches --features bpf-jit --bin bpf`

mod objects;

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::hint::black_box;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use benches::{Case, Table, callgrind, machine, timing};
use lsm_core::{Stack, hooks, module};
use lsm_modules::bpf::{self, Engine, Link, Loader, Program};
use lsm_modules::{Errno, File, Security, Task};

use objects::{POLICIES, USER, file, task};

/// `return memory.first == memory.second ? 0 : -1`, for two `u32` fields.
const TWO_FIELDS: [[u8; 8]; 6] = [
    [0x61, 0x12, 0, 0, 0, 0, 0, 0],             // r2 = *(u32 *)(r1 + 0)
    [0x61, 0x13, 4, 0, 0, 0, 0, 0],             // r3 = *(u32 *)(r1 + 4)
    [0xb7, 0x00, 0, 0, 0, 0, 0, 0],             // r0 = 0
    [0x1d, 0x32, 1, 0, 0, 0, 0, 0],             // if r2 == r3 goto +1
    [0xb7, 0x00, 0, 0, 0xff, 0xff, 0xff, 0xff], // r0 = -1
    [0x95, 0x00, 0, 0, 0, 0, 0, 0],             // exit
];
const OWNERS: std::ops::Range<u32> = USER..USER + 500;

/// A hook set of its own, so that the native policies are booted and patched in the same process.
#[hooks(Native)]
trait NativeHooks {
    fn two_fields(&self, task: &Task, file: &File) -> Result<(), Errno>;
    fn map_lookup(&self, task: &Task, file: &File) -> Result<(), Errno>;
}

/// About the cheapest hash there is: the baseline need not resist chosen keys.
#[derive(Default)]
struct Multiply(u64);

impl Hasher for Multiply {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u32(byte.into()));
    }

    fn write_u32(&mut self, value: u32) {
        self.0 = (self.0 ^ u64::from(value)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

struct Policies(HashMap<u32, Option<Errno>, BuildHasherDefault<Multiply>>);

#[module(name = "policies")]
impl NativeHooks for Policies {
    fn two_fields(&self, task: &Task, file: &File) -> Result<(), Errno> {
        (file.inode.uid() == task.cred.fsuid)
            .then_some(())
            .ok_or(Errno::EPERM)
    }

    fn map_lookup(&self, _: &Task, file: &File) -> Result<(), Errno> {
        let errno = self.0.get(&file.inode.uid().0).ok_or(Errno::EPERM)?;
        errno.map_or(Ok(()), Err)
    }
}

fn main() -> Result<()> {
    let policies = Policies(OWNERS.map(|owner| (owner, None)).collect());
    Stack::<Native>::builder().module(policies).boot()?;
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
        hook_case("Native module", None, Native::two_fields)?,
        program_case("JIT", Engine::Jit, "two_fields")?,
        program_case(
            "JIT, by `BPF_CORE_READ`",
            Engine::Jit,
            "two_fields_core_read",
        )?,
        program_case("Interpreter", Engine::Interpreter, "two_fields")?,
        hook_case("Native module", None, Native::map_lookup)?,
        program_case("JIT", Engine::Jit, "map_lookup")?,
        program_case("Interpreter", Engine::Interpreter, "map_lookup")?,
    ];
    let groups = [
        ("A program that compares two fields", 0..3),
        ("The whole hook: compare two fields", 3..7),
        ("The whole hook: look up in a map", 7..10),
    ];
    let counts = callgrind::available().then(|| callgrind::count(&mut cases, 1000));
    let counts = counts.transpose()?;
    // Long slices, so that attaching and detaching in each is lost in it.
    let times = timing::interleave_slices(
        &mut cases,
        Duration::from_secs(12),
        Duration::from_millis(3),
    );

    println!("{}; dispatch: {backend}\n", machine());
    for (title, group) in groups {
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

fn program_case(name: &str, engine: Engine, program: &str) -> Result<Case<'static>> {
    let object = Loader::new().engine(engine).load(POLICIES)?;
    for owner in OWNERS {
        let owners = object.map("owners").context("no map")?;
        owners.insert(&owner.to_le_bytes(), &[0; 4])?;
    }
    let program = object.program(program).context("no program")?.clone();
    hook_case(name, Some(program), Security::file_open)
}

/// The programs share one hook, so each is attached only while its case runs.
fn hook_case(
    name: &str,
    program: Option<Program>,
    hook: impl Fn(&Task, &File) -> Result<(), Errno> + 'static,
) -> Result<Case<'static>> {
    let attach = move || -> Option<Link> {
        let stack = Stack::<Security>::booted().expect("main has booted it");
        Some(
            program
                .as_ref()?
                .attach(stack)
                .expect("bpf is in the order"),
        )
    };
    let (task, own, link) = (task(), file(USER), attach());
    let verdicts = [hook(&task, &own), hook(&task, &file(0))];
    ensure!(
        verdicts == [Ok(()), Err(Errno::EPERM)],
        "{name} gives {verdicts:?}"
    );
    drop(link);
    Ok(Case::new(name, move |calls| {
        let _link = attach();
        for _ in 0..calls {
            black_box(hook(black_box(&task), black_box(&own)).is_ok());
        }
    }))
}
