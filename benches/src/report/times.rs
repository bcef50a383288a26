//! The time tables.

use super::{Grid, cases, chart};
use crate::dispatch::{self, Dispatcher, Shape};
use anyhow::{Context, Result};
use benches::timing::{self, Samples};
use benches::{Table, machine};
use std::fs;
use std::path::Path;
use std::time::Duration;

const BUDGET: Duration = Duration::from_secs(15);

/// The most time that static calls should take against a peer, by the number of modules.
const TARGETS: [(Dispatcher, &[(u32, f64)]); 3] = [
    (
        Dispatcher::Direct,
        &[(0, 1.0), (1, 1.4), (2, 1.4), (4, 1.3), (8, 1.2)],
    ),
    (
        Dispatcher::Boxed,
        &[(0, 1.0), (1, 1.0), (2, 1.05), (4, 0.9), (8, 0.75)],
    ),
    (
        Dispatcher::Retpoline,
        &[
            (1, 1.0 / 3.5),
            (2, 1.0 / 4.0),
            (4, 1.0 / 4.0),
            (8, 1.0 / 4.5),
        ],
    ),
];

pub fn print(chart_file: Option<&Path>) -> Result<()> {
    let cells = dispatch::matrix()?;
    eprintln!("Timing {} cases in turns for {BUDGET:?}", cells.len());
    let times = Grid::new(&cells, timing::interleave(&mut cases(&cells), BUDGET));
    let per_hook = |shape: Shape, time: &Samples| time.nanos() / f64::from(shape.hooks);

    println!("{}\n", machine());
    let nanos = times.table("Nanoseconds per hook call", |_, shape, time| {
        Some(format!("{:.2}", per_hook(shape, time)))
    });
    let ratios = times.table("Static calls' time against", |peer, shape, time| {
        let ours = times.get(Dispatcher::Static, shape)?;
        (peer != Dispatcher::Static).then(|| ours.ratio_to(time).to_string())
    });
    print!("{nanos}\n{ratios}\n{}", targets(&times));

    if let Some(file) = chart_file {
        let svg = chart::draw(&times.dispatchers(), &machine(), |dispatcher, shape| {
            Some(per_hook(shape, times.get(dispatcher, shape)?))
        });
        fs::write(file, svg).with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}

fn targets(times: &Grid<Samples>) -> Table {
    let mut table = Table::new(["Static calls", "Modules", "Target", "Measured", "Result"]);
    for (peer, limits) in TARGETS {
        for &(modules, limit) in limits {
            let time = |dispatcher| times.get(dispatcher, Shape { hooks: 1, modules });
            let (Some(ours), Some(theirs)) = (time(Dispatcher::Static), time(peer)) else {
                continue;
            };
            let ratio = ours.ratio_to(theirs);
            let met = ratio.0.value <= limit || (limit == 1.0 && ratio.within_noise());
            let (measure, target, measured) = match peer {
                Dispatcher::Retpoline => (
                    "Speed-up over",
                    format!("at least {:.1}x", limit.recip()),
                    theirs.ratio_to(ours),
                ),
                _ => ("Time against", format!("at most {limit:.2}x"), ratio),
            };
            table.row([
                format!("{measure}: {peer}"),
                modules.to_string(),
                target,
                measured.to_string(),
                if met { "met" } else { "missed" }.to_owned(),
            ]);
        }
    }
    table
}
