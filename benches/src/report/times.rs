//! The time tables, and the targets that the times are held against.

use super::{Grid, cases, chart, paths, table};
use crate::dispatch::Dispatcher::{self, *};
use crate::dispatch::{self, Body, Shape};
use anyhow::{Context, Result};
use benches::timing::{self, Ratio, Samples};
use benches::{Case, machine};
use std::path::Path;
use std::time::Duration;
use std::{fmt, fs};

/// How long a run takes, and how long each case's turn is.
#[derive(Clone, Copy)]
pub struct Pace {
    budget: Duration,
    slice: Duration,
}

impl Pace {
    pub const FULL: Self = Self {
        budget: Duration::from_secs(20),
        slice: timing::SLICE,
    };
    /// Shorter turns keep the rounds many, and fewer of them are interrupted.
    pub const QUICK: Self = Self {
        budget: Duration::from_secs(3),
        slice: Duration::from_micros(50),
    };

    fn time(self, cases: &mut [Case<'_>]) -> Vec<Samples> {
        eprintln!(
            "Timing {} cases in turns for {:?}",
            cases.len(),
            self.budget
        );
        timing::interleave_slices(cases, self.budget, self.slice)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Peer {
    One(Dispatcher),
    /// Whichever dispatcher from outside the library is fastest on the shape.
    Best,
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::One(dispatcher) => dispatcher.fmt(f),
            Self::Best => f.write_str("The fastest peer"),
        }
    }
}

/// The rows of a body's table of ratios.
fn comparisons(body: Body) -> Vec<(Dispatcher, Peer)> {
    let against = |ours, peers: &[_]| peers.iter().map(|&peer| (ours, Peer::One(peer))).collect();
    let rows: Vec<Vec<_>> = match body {
        Body::Small => vec![
            against(Builtin, &[Enum, Direct, Retpoline, Tracing]),
            against(BuiltinPortable, &[Enum, Direct, Retpoline]),
            against(Slots, &[Boxed, Direct, Retpoline, Tracing]),
            against(Unlikely, &[Boxed, Tracing]),
        ],
        Body::Large => vec![
            [Builtin, BuiltinPortable, Slots]
                .map(|ours| (ours, Peer::Best))
                .into(),
        ],
        Body::Async => vec![
            against(AsyncBuiltin, &[AsyncTrait]),
            against(Async, &[AsyncTrait]),
        ],
    };
    rows.concat()
}

/// The most time that `ours` should take, as a share of the peer's.
fn limit(ours: Dispatcher, peer: Peer, shape: Shape) -> Option<f64> {
    let Peer::One(peer) = peer else {
        return Some(1.05);
    };
    Some(match (ours, peer, shape.modules) {
        (_, Tracing | AsyncTrait, _) => 1.0,
        (_, _, 0) => return None,
        (Builtin | BuiltinPortable, Enum, 1) => 0.9,
        (Builtin | BuiltinPortable, Enum, 2) => 0.8,
        (Builtin | BuiltinPortable, Enum | Direct, _) => 0.6,
        (Builtin | BuiltinPortable, Retpoline, _) => 0.1,
        (Slots, Boxed, 1) => 1.0,
        (Slots, Boxed, 2) => 0.95,
        (Slots, Boxed, _) => 0.85,
        _ => return None,
    })
}

pub fn print(pace: Pace, chart_file: Option<&Path>) -> Result<()> {
    let matrix = dispatch::matrix()?;
    let cells = &matrix.cells;
    let every_path = dispatch::paths::boot()?;
    let mut cases = cases(cells);
    cases.extend(paths::cases(&every_path));
    let mut samples = pace.time(&mut cases);
    let path_samples = samples.split_off(cells.len());
    let times = Grid::new(cells, samples);
    let per_hook = |shape: Shape, time: &Samples| time.nanos() / f64::from(shape.hooks);

    println!("{}\n", machine());
    if let Some(reason) = &matrix.not_patched {
        println!("The rows that need patched code are left out: {reason}.\n");
    }
    let ratios = |title, body, text: fn(Ratio, Option<f64>) -> Option<String>| {
        let rows = comparisons(body).into_iter();
        let rows = rows.map(|(ours, peer)| (format!("{ours} ÷ {peer}"), (ours, peer)));
        table(title, rows, &times.shapes(body), |(ours, peer), shape| {
            text(ratio(&times, ours, peer, shape)?, limit(ours, peer, shape))
        })
    };
    for body in times.bodies() {
        let nanos = times.table("Nanoseconds per hook call", body, |shape, time| {
            format!("{:.2}", per_hook(shape, time))
        });
        let ratios = ratios("Ratio of times", body, |ratio, _| Some(ratio.to_string()));
        println!("{nanos}\n{ratios}");
    }
    for body in times.bodies() {
        println!("{}", ratios("Target: measured / at most", body, judge));
    }
    paths::print_times(&every_path, &path_samples);

    if let Some(file) = chart_file {
        let svg = chart::draw(&machine(), |dispatcher, shape| {
            Some(per_hook(shape, times.get(dispatcher, shape)?))
        });
        fs::write(file, svg).with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}

/// Times only the table of every path.
pub fn print_paths(pace: Pace) -> Result<()> {
    let every_path = dispatch::paths::boot()?;
    let samples = pace.time(&mut paths::cases(&every_path));
    println!("{}\n", machine());
    paths::print_times(&every_path, &samples);
    Ok(())
}

fn ratio(times: &Grid<Samples>, ours: Dispatcher, peer: Peer, shape: Shape) -> Option<Ratio> {
    let theirs = match peer {
        // With no module the other peers leave next to no code, and a ratio would be to the loop.
        _ if shape.modules == 0 && !matches!(peer, Peer::One(Tracing | AsyncTrait)) => None,
        Peer::One(peer) => times.get(peer, shape),
        Peer::Best => [Enum, Direct, Boxed, List]
            .into_iter()
            .filter_map(|peer| times.get(peer, shape))
            .min_by(|a, b| a.nanos().total_cmp(&b.nanos())),
    };
    Some(times.get(ours, shape)?.ratio_to(theirs?))
}

fn judge(ratio: Ratio, limit: Option<f64>) -> Option<String> {
    let (measured, limit) = (ratio.0.value, limit?);
    let met = measured <= limit || (limit == 1.0 && ratio.within_noise());
    let result = if met { "met" } else { "MISSED" };
    Some(format!("{measured:.3} / {limit:.2} {result}"))
}
