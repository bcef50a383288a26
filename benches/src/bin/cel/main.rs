//! A whole hook with a rule, beside a native module and the `cel` crate.
//!
//! `cargo run --release -p benches --features cel --bin cel`. With `--counts` it only counts
//! instructions and allocations, and fails if a rule takes too many.

mod host;

use std::collections::HashMap;
use std::env;
use std::hint::black_box;
use std::time::Duration;

use anyhow::{Result, ensure};
use benches::{Case, Table, callgrind, heap, machine, timing};
use cel::{Context, Program, Value};

use host::{Client, Document, Few, Many, Native, PREFIX_AND_GROUP, TWO_INTEGERS};

#[global_allocator]
static HEAP: heap::Counting = heap::Counting::new();

/// Each group's title and size, and how many times the instructions of its first case its second may
/// take. A third case is the `cel` crate.
const GROUPS: [(&str, usize, f64); 5] = [
    ("Two integers", 3, 5.0),
    ("A prefix, and a group among four", 3, 8.0),
    ("`in` a literal list", 2, 1.2),
    ("Two integers, with rules on other hooks", 2, 1.05),
    ("A hook that no rule names", 2, 1.05),
];
/// How many times a rule's instructions the `cel` crate must take. The target of 50 is for time, and
/// the crate's instructions are slower ones: it has 42 times as many for the prefix and group.
const LEAST_FOR_THE_CRATE: f64 = 40.0;

const NATIVE: &str = "Native module";
const RULE: &str = "Rule";
const CRATE: &str = "The `cel` crate, with its context";

fn main() -> Result<()> {
    let backend = host::boot()?;
    let client = |group: &str| Client {
        user: 1000,
        name: "someone".into(),
        groups: ["staff", "dev", "oncall", group].map(Into::into).into(),
    };
    let (operator, guest) = (client("ops"), client("guests"));
    let [own, other] = [1000, 0].map(|owner| Document { owner, size: 4096 });
    let opens = [(&operator, &own), (&operator, &other)];
    let deletes = [(&operator, "prod/orders"), (&guest, "prod/orders")];
    // Enough keys that no one bucket of a table decides the result.
    let unlisted: Vec<_> = (10_000..11_000).map(host::listed_key).collect();
    let listed = host::listed_key(7);

    // The crate's functions are set up once, and it is given only the fields that a rule reads.
    let root = Context::default();
    let (two_integers, prefix) = (
        Program::compile(TWO_INTEGERS)?,
        Program::compile(PREFIX_AND_GROUP)?,
    );
    let crate_allows = |program: &Program, variables: [(&str, Value); 2]| {
        let mut context = root.new_inner_scope();
        for (name, value) in variables {
            context.add_variable_from_value(name, value);
        }
        program.execute(&context) == Ok(Value::Bool(false))
    };
    let field = |name: &str, value: Value| Value::from(HashMap::from([(name, value)]));

    let mut cases = vec![
        case(NATIVE, opens, |c, d| Native::open(c, d).is_ok())?,
        case(RULE, opens, |c, d| Few::open(c, d).is_ok())?,
        case(CRATE, opens, |client, document| {
            let client = field("user", client.user.into());
            let document = field("owner", document.owner.into());
            crate_allows(&two_integers, [("client", client), ("document", document)])
        })?,
        case(NATIVE, deletes, |c, key| Native::delete(c, key).is_ok())?,
        case(RULE, deletes, |c, key| Few::delete(c, key).is_ok())?,
        case(CRATE, deletes, |client, key| {
            let client = field("groups", client.groups.clone().into());
            crate_allows(&prefix, [("client", client), ("key", key.into())])
        })?,
        list_case("Of 10", &unlisted, &listed, |key| Few::get(key).is_ok())?,
        list_case("Of 10,000", &unlisted, &listed, |key| {
            Many::get(key).is_ok()
        })?,
        case("2 rules", opens, |c, d| Few::open(c, d).is_ok())?,
        case("1,002 rules", opens, |c, d| Many::open(c, d).is_ok())?,
        Case::each("No module has it", || Native::ping(black_box("a")).is_ok()),
        Case::each("1,003 rules", || Many::ping(black_box("a")).is_ok()),
    ];

    let only_counts = env::args().any(|argument| argument == "--counts");
    let counts =
        (only_counts || callgrind::available()).then(|| callgrind::count(&mut cases, 1000));
    let counts = counts.transpose()?;
    let allocations: Vec<_> = (cases.iter_mut())
        .map(|case| {
            case.run(1);
            HEAP.measure(|| case.run(100)).1.allocations.div_ceil(100)
        })
        .collect();
    let times = (!only_counts).then(|| timing::interleave(&mut cases, Duration::from_secs(10)));

    println!("{}; dispatch: {backend}\n", machine());
    let (mut first, mut within_limits) = (0, true);
    for (title, size, most) in GROUPS {
        let mut table = Table::new([
            title,
            "Instructions",
            "Allocations",
            "ns",
            "Against the first",
        ]);
        for case in first..first + size {
            let count = counts.as_ref().map(|counts| counts[case].instructions);
            let time = times.as_ref().map(|times| (&times[case], &times[first]));
            let ratio = time.filter(|_| case != first).map(|(a, b)| a.ratio_to(b));
            table.row([
                cases[case].name().into(),
                count.map_or("-".into(), |count| format!("{count:.0}")),
                allocations[case].to_string(),
                time.map_or("-".into(), |(time, _)| format!("{:.1}", time.nanos())),
                ratio.map_or(String::new(), |ratio| ratio.to_string()),
            ]);
        }
        println!("{table}");
        if let Some(counts) = &counts {
            let count = |case: usize| counts[first + case].instructions.round();
            within_limits &= count(1) <= most * count(0) && allocations[first + 1] == 0;
            within_limits &= size < 3 || count(2) >= LEAST_FOR_THE_CRATE * count(1);
        }
        first += size;
    }
    ensure!(
        within_limits || !only_counts,
        "a rule costs more than it should"
    );
    Ok(())
}

/// Times the first call, which must be allowed after every test is made. The second must be denied.
fn case<'a, S, O: ?Sized>(
    name: &str,
    calls: [(&'a S, &'a O); 2],
    allows: impl Fn(&S, &O) -> bool + 'a,
) -> Result<Case<'a>> {
    let verdicts = calls.map(|(subject, object)| allows(subject, object));
    ensure!(verdicts == [true, false], "{name} gives {verdicts:?}");
    let (subject, object) = calls[0];
    Ok(Case::each(name, move || {
        allows(black_box(subject), black_box(object))
    }))
}

fn list_case<'a>(
    name: &str,
    unlisted: &'a [String],
    listed: &str,
    allows: impl Fn(&str) -> bool + 'a,
) -> Result<Case<'a>> {
    let is_right = unlisted.iter().all(|key| allows(key)) && !allows(listed);
    ensure!(is_right, "{name} gives a wrong verdict");
    let mut keys = unlisted.iter().cycle();
    Ok(Case::each(name, move || {
        keys.next().is_some_and(|key| allows(key))
    }))
}
