//! The count tables, and the targets that CI holds them to.

use super::core_costs::{self, Cost};
use super::{Grid, cases};
use crate::dispatch::{self, Dispatcher, Shape};
use anyhow::{Context, Result, ensure};
use benches::Table;
use benches::callgrind::{self, Counts};

const ITERATIONS: u64 = 200;

/// The most instructions that static calls may run beyond direct ones, by the number of modules.
const INSTRUCTIONS_OVER_DIRECT: [(u32, u32); 5] = [(0, 2), (1, 10), (2, 10), (4, 6), (8, 0)];

/// Prints every count, and fails if one misses its target.
pub fn check() -> Result<()> {
    let cells = dispatch::matrix()?;
    let (costs, cost_cases): (Vec<_>, Vec<_>) = core_costs::all()?.into_iter().unzip();
    let mut cases = cases(&cells);
    cases.extend(cost_cases.into_iter().flatten());
    let mut counts = callgrind::count(&mut cases, ITERATIONS)?;
    let cost_counts = counts.split_off(cells.len());
    let counts = Grid::new(&cells, counts);

    let print = |title, event: fn(&Counts) -> f64| {
        let per_hook =
            |_, shape: Shape, counts: &_| Some(rounded(event(counts) / f64::from(shape.hooks)));
        println!("{}", counts.table(title, per_hook));
    };
    print("Instructions per hook call", |c| c.instructions);
    print("Indirect branches", |c| c.indirect_branches);
    print("Simulated mispredictions", |c| c.mispredictions);

    let mut targets = Targets::new();
    check_dispatch(&counts, &mut targets)?;
    for (cost, pair) in costs.iter().zip(cost_counts.as_chunks().0) {
        check_cost(cost, pair, &mut targets);
    }
    print!("{}", targets.table);
    ensure!(targets.missed == 0, "{} targets missed", targets.missed);
    Ok(())
}

fn check_dispatch(counts: &Grid<Counts>, targets: &mut Targets) -> Result<()> {
    let get = |dispatcher, shape| counts.get(dispatcher, shape).context("a cell is missing");
    let mut indirect = 0.0;
    for shape in counts.shapes() {
        indirect += get(Dispatcher::Static, shape)?.indirect_branches;
        // A comparison means nothing if the compiler has changed what a peer does.
        let calls = f64::from(shape.hooks * shape.modules);
        for (peer, expected) in [
            (Dispatcher::Direct, 0.0),
            (Dispatcher::Retpoline, 0.0),
            (Dispatcher::Boxed, calls),
            (Dispatcher::List, calls),
        ] {
            let found = get(peer, shape)?.indirect_branches;
            ensure!(
                found == expected,
                "{peer}, {shape}: {found} indirect branches, not {expected}"
            );
        }
    }
    targets.at_most("Static calls, every shape: indirect branches", indirect, 0);
    for (modules, limit) in INSTRUCTIONS_OVER_DIRECT {
        let shape = Shape { hooks: 1, modules };
        let over = get(Dispatcher::Static, shape)?.instructions
            - get(Dispatcher::Direct, shape)?.instructions;
        targets.at_most(
            &format!("Static calls, {shape}: instructions over direct calls"),
            over,
            limit,
        );
    }
    Ok(())
}

fn check_cost(cost: &Cost, [with, without]: &[Counts; 2], targets: &mut Targets) {
    let name = format!("{}: instructions", cost.name);
    let added = with.instructions - without.instructions;
    match cost.limit {
        Some(limit) => targets.at_most(&name, added, limit),
        None => _ = targets.table.row([&name, &added.to_string(), "no limit"]),
    }
    if with.indirect_branches != 0.0 {
        let name = format!("{}: indirect branches", cost.name);
        targets.at_most(&name, with.indirect_branches, 0);
    }
}

fn rounded(count: f64) -> String {
    ((count * 10.0).round() / 10.0).to_string()
}

struct Targets {
    table: Table,
    missed: usize,
}

impl Targets {
    fn new() -> Self {
        Self {
            table: Table::new(["Count", "Measured", "At most", "Result"]),
            missed: 0,
        }
    }

    fn at_most(&mut self, name: &str, measured: f64, limit: u32) {
        let met = measured <= f64::from(limit);
        self.missed += usize::from(!met);
        let result = if met { "met" } else { "missed" };
        self.table
            .row([name, &measured.to_string(), &limit.to_string(), result]);
    }
}
