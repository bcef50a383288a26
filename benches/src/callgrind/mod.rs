//! Exact counts, from running this same program again under valgrind's callgrind.
//!
//! Each case is counted for `n` iterations and for `2n`. The difference is the cost of `n`
//! iterations with nothing of the harness in it.

mod request;

use crate::Case;
use anyhow::{Context, Result, ensure};
use request::Request;
use std::process::{self, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs};

const CHILD_VARIABLE: &str = "BENCHES_UNDER_CALLGRIND";

const OPTIONS: [&str; 12] = [
    "--tool=callgrind",
    "--quiet",
    // Set-up runs at several times the speed when it is not instrumented.
    "--instr-atstart=no",
    "--collect-atstart=no",
    // By default valgrind misses patches to file-backed code that it has already run.
    "--smc-check=all",
    "--branch-sim=yes",
    "--collect-jumps=yes",
    // Otherwise a jump within one line of source is left out.
    "--dump-instr=yes",
    "--cache-sim=yes",
    // Fixed caches give the same misses on every machine.
    "--I1=32768,8,64",
    "--D1=32768,8,64",
    "--LL=8388608,16,64",
];

/// The events in one iteration of a case, on the calling thread and in user space.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    /// Instructions executed.
    pub instructions: f64,
    /// Indirect jumps and calls. Returns are not among them, nor therefore are retpolines.
    pub indirect_branches: f64,
    /// Unconditional jumps within a function.
    pub jumps: f64,
    /// Conditional and indirect branches that callgrind's simple predictor got wrong.
    pub mispredictions: f64,
    /// Reads and writes that missed a simulated 32 KiB, 8-way first-level data cache.
    pub l1d_misses: f64,
}

/// Whether valgrind is installed and [`count`] can drive it on this processor.
pub fn available() -> bool {
    let installed = || Command::new("valgrind").arg("--version").output().is_ok();
    is_child() || (request::SUPPORTED && installed())
}

/// Whether this process is the second run that [`count`] starts.
pub fn is_child() -> bool {
    env::var_os(CHILD_VARIABLE).is_some()
}

/// Counts the events per iteration of each case, and returns them in the same order.
///
/// This runs the program again, with the same arguments and its output discarded. That run must
/// reach this call with the same cases; it counts them and exits. So call this once, with every
/// case, and before anything slow (or skip that when [`is_child`]).
///
/// Each case runs `4 * iterations` times, the first quarter to warm up. For a case that cycles
/// through inputs, make `iterations` a multiple of their number.
pub fn count(cases: &mut [Case<'_>], iterations: u64) -> Result<Vec<Counts>> {
    static CALLED: AtomicBool = AtomicBool::new(false);
    ensure!(
        !CALLED.swap(true, Ordering::Relaxed),
        "callgrind::count works once per process: pass it every case together"
    );
    ensure!(request::SUPPORTED, "counting needs an x86-64 processor");
    ensure!(iterations > 0, "counting needs at least one iteration");
    if is_child() {
        run_cases(cases, iterations);
        process::exit(0);
    }

    let folder = tempfile::tempdir()?;
    let output = Command::new("valgrind")
        .args(OPTIONS)
        .arg(format!(
            "--callgrind-out-file={}/out",
            folder.path().display()
        ))
        .arg(env::current_exe()?)
        .args(env::args_os().skip(1))
        .env(CHILD_VARIABLE, "1")
        .stdout(Stdio::null())
        .output()
        .context("cannot run valgrind: is it installed?")?;
    ensure!(
        output.status.success(),
        "the run under callgrind failed ({}):\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );

    let dump = |number: usize| fs::read_to_string(folder.path().join(format!("out.{number}")));
    ensure!(
        dump(2 * cases.len() + 1).is_err(),
        "the run under callgrind had more cases than this one"
    );
    let read = |index| per_iteration(&dump(2 * index + 1)?, &dump(2 * index + 2)?, iterations);
    (cases.iter().enumerate())
        .map(|(index, case)| {
            read(index).with_context(|| format!("no counts for `{}`", case.name()))
        })
        .collect()
}

fn run_cases(cases: &mut [Case<'_>], iterations: u64) {
    Request::StartInstrumentation.send();
    for case in cases {
        case.run(iterations);
        dump_one_run(case, iterations);
        dump_one_run(case, 2 * iterations);
    }
}

/// Not inlined, so that both runs of a case pass through the same instructions.
#[inline(never)]
fn dump_one_run(case: &mut Case<'_>, iterations: u64) {
    // Jumps are counted even while collection is off.
    Request::Zero.send();
    Request::ToggleCollection.send();
    case.run(iterations);
    Request::ToggleCollection.send();
    Request::Dump.send();
}

fn per_iteration(single: &str, double: &str, iterations: u64) -> Result<Counts> {
    let event = |name| -> Result<f64> {
        Ok((total(double, name)? as f64 - total(single, name)? as f64) / iterations as f64)
    };
    // The first run of the two can be the colder one.
    let simulated = |a, b| -> Result<f64> { Ok((event(a)? + event(b)?).max(0.0)) };
    Ok(Counts {
        instructions: event("Ir")?,
        indirect_branches: event("Bi")?,
        jumps: (jumps(double)? - jumps(single)?) / iterations as f64,
        mispredictions: simulated("Bcm", "Bim")?,
        l1d_misses: simulated("D1mr", "D1mw")?,
    })
}

/// Each jump has a line `jump=COUNT TARGET`.
fn jumps(dump: &str) -> Result<f64> {
    let lines = dump.lines().filter_map(|line| line.strip_prefix("jump="));
    let counts = lines.filter_map(|line| line.split_whitespace().next());
    Ok(counts.map(str::parse::<f64>).sum::<Result<_, _>>()?)
}

fn total(dump: &str, event: &str) -> Result<u64> {
    let fields = |key| {
        let line = dump.lines().find_map(|line| line.strip_prefix(key));
        line.map(str::split_whitespace)
            .with_context(|| format!("callgrind wrote no `{key}` line"))
    };
    let column = fields("events:")?
        .position(|name| name == event)
        .with_context(|| format!("callgrind did not count {event}"))?;
    // Callgrind leaves out trailing zeros.
    Ok(fields("totals:")?.nth(column).map_or(Ok(0), str::parse)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_harness_cancels_out() {
        let dump = |jumps, totals| {
            format!(
                "events: Ir D1mr D1mw Bcm Bi Bim\n\njump={jumps} +5 0\njump=2 -9 0\ntotals: {totals}\n"
            )
        };
        let (single, double) = (dump(30, "130 1 0 2 1"), dump(60, "230 6 5 2 21 10"));
        let counts = per_iteration(&single, &double, 10).unwrap();
        let expected = Counts {
            instructions: 10.0,
            indirect_branches: 2.0,
            jumps: 3.0,
            mispredictions: 1.0,
            l1d_misses: 1.0,
        };
        assert_eq!(counts, expected);
    }

    #[test]
    fn an_event_that_was_not_counted_is_not_zero() {
        assert!(total("events: Ir\ntotals: 5\n", "Bi").is_err());
    }
}
