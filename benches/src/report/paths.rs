//! The table of every path, in time and in counts, and what each must show.

use super::limits::Limits;
use crate::dispatch::paths::Path::{self, *};
use crate::dispatch::paths::{Pair, Paths};
use anyhow::{Result, ensure};
use benches::callgrind::Counts;
use benches::timing::Samples;
use benches::{Case, Table};
use lsm_core::Fallback;

/// The most instructions that a path may run beyond its peer: `(modules, limit)`.
const INSTRUCTIONS_OVER_PEER: &[(Path, &[(u32, i32)])] = &[
    (DeniedBuiltin, &[(1, 3), (2, 0), (4, 0)]),
    (DeniedSlots, &[(1, 5), (2, 11), (4, 11)]),
    (AnsweredSlots, &[(1, 5), (2, 11), (4, 11)]),
    (StackBuiltin, &[(1, 0), (2, 0), (4, 0)]),
    (StackOther, &[(1, 0), (2, 0), (4, 0)]),
    (Unpatched, &[(0, 6), (1, 14), (2, 25), (4, 25)]),
    (Unpatchable, &[(0, 0), (1, 0), (2, 0), (4, 0)]),
    (AsyncBuiltin, &[(1, 35), (2, 42), (4, 55)]),
];

/// The most indirect branches that a path may take: `(modules, limit)`.
const INDIRECT_BRANCHES: &[(Path, &[(u32, i32)])] = &[
    (DeniedBuiltin, NONE),
    (DeniedSlots, NONE),
    (AnsweredSlots, NONE),
    (StackBuiltin, NONE),
    (StackOther, ONE_FOR_EACH_MODULE),
    (Unpatched, ONE_FOR_EACH_MODULE),
    (Unpatchable, ONE_FOR_EACH_MODULE),
    (AsyncBuiltin, NONE),
    (AsyncInMemory, NONE),
    (Reordered, NONE),
];
const NONE: &[(u32, i32)] = &[(1, 0), (2, 0), (4, 0)];
const ONE_FOR_EACH_MODULE: &[(u32, i32)] = &[(0, 0), (1, 1), (2, 2), (4, 4)];

/// The most time that a path should take, as a share of its peer's.
fn time_limit(pair: &Pair) -> Option<f64> {
    Some(match (pair.path, pair.modules) {
        (AsyncBuiltin | AsyncInMemory, 1) | (Reordered | ObservedBuiltin | ObservedSlots, _) => {
            return None;
        }
        (StackBuiltin, 4) => 0.7,
        (DeniedBuiltin | StackBuiltin | StackOther | AsyncBuiltin | AsyncInMemory, _) => 1.1,
        (DeniedSlots | AnsweredSlots, _) => 1.3,
        (Unpatched | Unpatchable, 0) => 2.0,
        (Unpatched | Unpatchable, 1) => 1.4,
        (Unpatched | Unpatchable, _) => 1.2,
    })
}

/// The names of a path and of its peer.
fn names(path: Path) -> [&'static str; 2] {
    match path {
        DeniedBuiltin => ["A denial, built in", "An enum"],
        DeniedSlots => ["A denial, in slots", "`dyn`"],
        AnsweredSlots => ["An answered query, in slots", "`dyn`"],
        StackBuiltin => ["`stack.hooks()`, types in `builtin`", "An enum"],
        StackOther => ["`stack.hooks()`, other types", "`dyn`"],
        Unpatched => ["Not patched, on Linux", "`dyn`"],
        Unpatchable => ["On a target that cannot be patched", "`dyn`"],
        AsyncBuiltin => ["Async, built in", "An enum with an `async fn`"],
        AsyncInMemory => ["Async, built in, in a task", "An enum with an `async fn`"],
        Reordered => ["Built in, in another order", "An enum"],
        ObservedBuiltin => ["A denial with an observer, built in", "An enum"],
        ObservedSlots => ["A denial with an observer, in slots", "`dyn`"],
    }
}

fn name(pair: &Pair) -> String {
    let plural = if pair.modules == 1 { "" } else { "s" };
    format!("{}, {} module{plural}", names(pair.path)[0], pair.modules)
}

/// Each pair's two cases: ours, then the peer.
pub fn cases(paths: &Paths) -> Vec<Case<'_>> {
    let sides = paths.pairs.iter().flat_map(|pair| {
        let peer = format!("The peer of: {}", name(pair));
        [(name(pair), &pair.ours), (peer, &pair.peer)]
    });
    sides
        .map(|(name, calls)| Case::new(name, |n| calls.run(n)))
        .collect()
}

/// Each pair, with what was measured of its two [`cases`].
fn measured<'a, T>(
    paths: &'a Paths,
    results: &'a [T],
) -> impl Iterator<Item = (&'a Pair, &'a [T; 2])> {
    paths.pairs.iter().zip(results.as_chunks().0)
}

/// A row for each path, and a column for each number of modules.
fn table<T>(
    title: &str,
    paths: &Paths,
    results: &[T],
    text: impl Fn(&Pair, &T, &T) -> String,
) -> Table {
    let columns = ["0 modules", "1 module", "2 modules", "4 modules"];
    let mut table = Table::new([title, "Against"].into_iter().chain(columns));
    let measured: Vec<_> = measured(paths, results).collect();
    for row in measured.chunk_by(|a, b| a.0.path == b.0.path) {
        let cells = [0, 1, 2, 4].map(|modules| {
            let cell = row.iter().find(|cell| cell.0.modules == modules);
            cell.map_or_else(String::new, |(pair, [ours, peer])| text(pair, ours, peer))
        });
        table.row(
            names(row[0].0.path)
                .map(String::from)
                .into_iter()
                .chain(cells),
        );
    }
    table
}

pub fn print_times(paths: &Paths, samples: &[Samples]) {
    let nanos = table(
        "Nanoseconds: path / peer",
        paths,
        samples,
        |_, ours, peer| format!("{:.2} / {:.2}", ours.nanos(), peer.nanos()),
    );
    let ratios = table(
        "Every path: ratio of times / at most",
        paths,
        samples,
        |pair, ours, peer| {
            let ratio = ours.ratio_to(peer);
            match time_limit(pair) {
                Some(limit) if ratio.0.value <= limit => format!("{ratio} / {limit:.1} met"),
                Some(limit) => format!("{ratio} / {limit:.1} MISSED"),
                None => ratio.to_string(),
            }
        },
    );
    println!("{nanos}\n{ratios}");
    print_missing(paths);
}

fn print_missing(paths: &Paths) {
    if let Some(reason) = &paths.not_patched {
        println!("The paths that need patched code are left out: {reason}.\n");
    }
    if paths.not_patched != Some(Fallback::Unsupported) {
        println!("For a target that cannot be patched, build with --no-default-features.\n");
    }
}

/// Prints the counts, and adds their limits.
pub fn check_counts(paths: &Paths, counts: &[Counts], limits: &mut Limits) -> Result<()> {
    let print = |title, event: fn(&Counts) -> f64| {
        let text = |_: &_, ours: &_, peer: &_| format!("{} / {}", event(ours), event(peer));
        println!("{}", table(title, paths, counts, text));
    };
    print("Instructions: path / peer", |c| c.instructions);
    print("Indirect branches: path / peer", |c| c.indirect_branches);
    print_missing(paths);

    for (pair, [ours, peer]) in measured(paths, counts) {
        check_peer(pair, peer)?;
        let over = ours.instructions - peer.instructions;
        for (what, count, table) in [
            ("instructions over the peer", over, INSTRUCTIONS_OVER_PEER),
            (
                "indirect branches",
                ours.indirect_branches,
                INDIRECT_BRANCHES,
            ),
        ] {
            let rows = table.iter().filter(|row| row.0 == pair.path);
            for &(_, limit) in rows
                .flat_map(|row| row.1)
                .filter(|cell| cell.0 == pair.modules)
            {
                limits.add(format!("{}: {what}", name(pair)), Some(count), limit);
            }
        }
    }
    Ok(())
}

/// A comparison means nothing if the compiler has seen through a `dyn`, or hoisted an empty `Vec`.
fn check_peer(pair: &Pair, peer: &Counts) -> Result<()> {
    const LOOP_INSTRUCTIONS: f64 = 2.0;
    let name = name(pair);
    ensure!(
        peer.instructions > LOOP_INSTRUCTIONS,
        "{name}: the peer's loop is empty"
    );
    let expected = match pair.path {
        DeniedSlots | AnsweredSlots | ObservedSlots => 1,
        StackOther | Unpatched | Unpatchable => pair.modules,
        _ => return Ok(()),
    };
    let found = peer.indirect_branches;
    ensure!(
        found == f64::from(expected),
        "{name}: the peer took {found} indirect branches, not {expected}"
    );
    Ok(())
}
