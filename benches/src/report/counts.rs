//! The count tables, and the limits that CI holds them to.

use super::core_costs::{self, Cost};
use super::limits::Limits;
use super::{Grid, cases, paths};
use crate::HEAP;
use crate::dispatch::Dispatcher::*;
use crate::dispatch::{self, Body, Cell, Shape};
use anyhow::{Result, bail, ensure};
use benches::Table;
use benches::callgrind::{self, Counts};
use lsm_core::Fallback;

const ITERATIONS: u64 = 200;

/// The most instructions that slots may run beyond direct calls, by the number of modules.
const INSTRUCTIONS_OVER_DIRECT: [(u32, u32); 4] = [(1, 10), (2, 10), (4, 6), (8, 0)];

/// Prints every count, and fails if one is over its limit or cannot be taken.
pub fn check() -> Result<()> {
    let matrix = dispatch::matrix()?;
    let cells = &matrix.cells;
    let costs = core_costs::all(matrix.not_patched.is_none())?;
    let (costs, cost_cases): (Vec<_>, Vec<_>) = costs.into_iter().unzip();
    let every_path = dispatch::paths::boot()?;
    let mut cases = cases(cells);
    cases.extend(cost_cases.into_iter().flatten());
    let first_path = cases.len();
    cases.extend(paths::cases(&every_path));
    let mut counts = callgrind::count(&mut cases, ITERATIONS)?;
    let path_counts = counts.split_off(first_path);
    let cost_counts = counts.split_off(cells.len());
    let counts = Grid::new(cells, counts);
    let allocations = Grid::new(cells, cells.iter().map(allocations).collect());

    let print = |title, body, event: fn(&Counts) -> f64| {
        let per_hook = |shape: Shape, counts: &_| rounded(event(counts) / f64::from(shape.hooks));
        println!("{}", counts.table(title, body, per_hook));
    };
    for body in counts.bodies() {
        print("Instructions per hook call", body, |c| c.instructions);
    }
    print("Indirect branches", Body::Small, |c| c.indirect_branches);
    let title = "Allocations per hook call";
    println!(
        "{}",
        allocations.table(title, Body::Async, |_, &n| rounded(n))
    );
    let mut limits = Limits::default();
    let mut added = Table::new(["Instructions added by", "Count"]);
    for (cost, [with, without]) in costs.iter().zip(cost_counts.as_chunks().0) {
        added.row([
            &cost.name,
            &rounded(with.instructions - without.instructions),
        ]);
        check_cost(cost, with, without, &mut limits);
    }
    println!("{added}");

    check_peers(&counts)?;
    check_dispatch(&counts, &mut limits);
    check_allocations(&allocations, &mut limits)?;
    paths::check_counts(&every_path, &path_counts, &mut limits)?;
    limits.enforce()?;
    require_patched(matrix.not_patched.or(every_path.not_patched.clone()))
}

/// As [`check`], for only the table of every path. A target that cannot be patched has rows of its
/// own there, and so can pass.
pub fn check_paths() -> Result<()> {
    let every_path = dispatch::paths::boot()?;
    let counts = callgrind::count(&mut paths::cases(&every_path), ITERATIONS)?;
    let mut limits = Limits::default();
    paths::check_counts(&every_path, &counts, &mut limits)?;
    limits.enforce()?;
    require_patched(
        every_path
            .not_patched
            .filter(|reason| *reason != Fallback::Unsupported),
    )
}

fn require_patched(not_patched: Option<Fallback>) -> Result<()> {
    match not_patched {
        Some(reason) => bail!("the counts of patched code were not checked: {reason}"),
        None => Ok(()),
    }
}

fn allocations(cell: &Cell) -> f64 {
    let ((), usage) = HEAP.measure(|| cell.run(ITERATIONS));
    usage.allocations as f64 / ITERATIONS as f64
}

/// A comparison means nothing if the compiler has changed what a peer does.
fn check_peers(counts: &Grid<Counts>) -> Result<()> {
    for (peer, shape, counts) in counts.iter() {
        let expected = match peer {
            Direct | Retpoline => 0.0,
            Boxed | List => f64::from(shape.hooks * shape.modules),
            // An `unlikely` hook jumps to its modules, which shows that jumps are being counted.
            Unlikely if shape.modules > 0 && counts.jumps == 0.0 => bail!("no jump was counted"),
            _ => continue,
        };
        let found = counts.indirect_branches;
        ensure!(
            found == expected,
            "{peer}, {shape}: {found} indirect branches, not {expected}"
        );
    }
    Ok(())
}

fn check_dispatch(counts: &Grid<Counts>, limits: &mut Limits) {
    let over_direct = |ours, shape: Shape, event: fn(&Counts) -> f64| {
        let over = event(counts.get(ours, shape)?) - event(counts.get(Direct, shape)?);
        Some(over / f64::from(shape.hooks))
    };
    for ours in [Builtin, BuiltinPortable, Slots, Unlikely] {
        let cells = counts.iter().filter(|cell| cell.0 == ours);
        let indirect = cells.map(|cell| cell.2.indirect_branches).reduce(f64::max);
        limits.add(format!("{ours}, any shape: indirect branches"), indirect, 0);
    }
    let mut shapes = counts.shapes(Body::Small);
    shapes.retain(|shape| shape.modules == 0);
    for shape in shapes {
        for ours in [Builtin, Slots, Unlikely] {
            let over = over_direct(ours, shape, |c| c.instructions);
            limits.add(format!("{ours}, {shape}: instructions"), over, 1);
        }
        let jumps = over_direct(Unlikely, shape, |c| c.jumps);
        limits.add(format!("{Unlikely}, {shape}: jumps"), jumps, 0);
    }
    // A call that the compiler has moved out of line takes a jump or two.
    for ours in [Builtin, BuiltinPortable, Slots] {
        let shape = Shape::new(1, 1, Body::Small);
        let jumps = over_direct(ours, shape, |c| c.jumps);
        limits.add(format!("{ours}, {shape}: jumps"), jumps, 0);
    }
    for ours in [Builtin, BuiltinPortable] {
        let shapes = counts.shapes(Body::Small).into_iter();
        let over = shapes
            .filter(|shape| shape.modules > 0)
            .filter_map(|shape| over_direct(ours, shape, |c| c.instructions));
        let name = format!("{ours}, any modules: instructions over direct calls");
        limits.add(name, over.reduce(f64::max), 0);
    }
    for ours in [Slots, Unlikely] {
        for (modules, limit) in INSTRUCTIONS_OVER_DIRECT {
            let shape = Shape::new(1, modules, Body::Small);
            let name = format!("{ours}, {shape}: instructions over direct calls");
            limits.add(name, over_direct(ours, shape, |c| c.instructions), limit);
        }
    }
}

fn check_allocations(allocations: &Grid<f64>, limits: &mut Limits) -> Result<()> {
    let mut others = 0.0;
    for (dispatcher, shape, &count) in allocations.iter() {
        match dispatcher {
            AsyncTrait => ensure!(
                count == f64::from(shape.modules),
                "{dispatcher}, {shape}: {count} allocations"
            ),
            Async | AsyncBuiltin => {
                let name = format!("{dispatcher}, {shape}: allocations");
                limits.add(name, Some(count), shape.modules);
            }
            _ => others += count,
        }
    }
    limits.add(
        "Hooks that are not async: allocations".into(),
        Some(others),
        0,
    );
    Ok(())
}

fn check_cost(cost: &Cost, with: &Counts, without: &Counts, limits: &mut Limits) {
    if let Some(limit) = cost.limit {
        let added = with.instructions - without.instructions;
        limits.add(format!("{}: instructions", cost.name), Some(added), limit);
    }
    if with.indirect_branches != 0.0 {
        let name = format!("{}: indirect branches", cost.name);
        limits.add(name, Some(with.indirect_branches), 0);
    }
}

fn rounded(count: f64) -> String {
    ((count * 10.0).round() / 10.0).to_string()
}
