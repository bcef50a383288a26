//! Loading and uncached decisions, beside libsepol.

use crate::Query;
use anyhow::{Context, Result, ensure};
use benches::timing::{self, Estimate, Samples};
use benches::{Case, Table};
use lsm_modules::selinux::Policy;
use std::hint::black_box;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

/// The argument on which this program loads a policy, reports as `peer.c` does, and exits.
pub const LOAD_ONLY: &str = "--load-only";

const LOADS: usize = 15;

pub fn load_only(policy: &Path) -> Result<()> {
    let resident = status_kib("VmRSS:")?;
    let start = Instant::now();
    let _policy = black_box(Policy::open(policy)?);
    println!(
        "{} {}",
        start.elapsed().as_nanos(),
        status_kib("VmHWM:")? - resident
    );
    Ok(())
}

fn status_kib(field: &str) -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    Ok(value.with_context(|| format!("no {field}"))?.parse()?)
}

/// The nanoseconds and KiB of one load in a new process.
fn load(command: &mut Command) -> Result<[f64; 2]> {
    let output = String::from_utf8(command.stderr(Stdio::inherit()).output()?.stdout)?;
    let (nanos, kib) = output.trim().split_once(' ').context("loading failed")?;
    Ok([nanos.parse()?, kib.parse()?])
}

pub fn compare(policy_path: &Path, queries_path: &Path, queries: &[Query]) -> Result<Table> {
    let dir = tempfile::tempdir()?;
    let (source, peer) = (dir.path().join("peer.c"), dir.path().join("peer"));
    fs::write(&source, include_str!("peer.c"))?;
    let cc = Command::new("cc")
        .args(["-O2", "-o"])
        .args([&peer, &source])
        .arg("-l:libsepol.a")
        .status();
    ensure!(
        cc.is_ok_and(|status| status.success()),
        "the peer needs cc and libsepol-dev"
    );

    let mut loads = [Vec::new(), Vec::new()];
    for _ in 0..LOADS {
        loads[0].push(load(
            Command::new(env::current_exe()?)
                .arg(LOAD_ONLY)
                .arg(policy_path),
        )?);
        loads[1].push(load(Command::new(&peer).arg(policy_path))?);
    }
    let load_times = loads
        .each_ref()
        .map(|runs| Samples::new("load", runs.iter().map(|run| run[0])));
    let mib = loads.map(|runs| Estimate::median_of(runs.iter().map(|run| run[1] / 1024.0)).value);
    let decisions = time_decisions(
        Command::new(&peer).args([policy_path, queries_path]),
        &Policy::open(policy_path)?,
        queries,
    )?;

    let mut table = Table::new(["Measure", "Here", "libsepol", "libsepol ÷ here"]);
    for (name, times, unit, nanos) in [
        ("Uncached decision", &decisions[..], "µs", 1e3),
        ("Load", &load_times, "ms", 1e6),
    ] {
        let [ours, theirs] =
            [0, 1].map(|side| format!("{:.2} {unit}", times[side].nanos() / nanos));
        table.row([
            name,
            &ours,
            &theirs,
            &times[1].ratio_to(&times[0]).to_string(),
        ]);
    }
    let [ours, theirs] = mib.map(|mib| format!("{mib:.1} MiB"));
    table.row([
        "Peak memory of loading",
        &ours,
        &theirs,
        &format!("{:.2}x", mib[1] / mib[0]),
    ]);
    Ok(table)
}

fn time_decisions(peer: &mut Command, policy: &Policy, queries: &[Query]) -> Result<Vec<Samples>> {
    let parse = |query: &Query| {
        Ok((
            policy.context(query.source)?,
            policy.context(query.target)?,
            policy.class(query.class)?,
        ))
    };
    let parsed = queries.iter().map(parse).collect::<Result<Vec<_>>>()?;
    let mut next = parsed.iter().cycle();

    let mut child = peer.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut requests = child.stdin.take().context("no pipe")?;
    let mut replies = BufReader::new(child.stdout.take().context("no pipe")?).lines();
    replies
        .next()
        .context("the peer could not load the queries")??;
    let mut cases = [
        Case::each("here", || {
            next.next()
                .map(|(source, target, class)| policy.decide(source, target, class))
        }),
        // A turn is long enough to make the round trip through the pipes negligible.
        Case::new("libsepol", move |count| {
            writeln!(requests, "{count}").expect("the peer is running");
            assert!(replies.next().is_some(), "the peer failed");
        }),
    ];
    let times = timing::interleave_slices(
        &mut cases,
        Duration::from_secs(6),
        Duration::from_millis(100),
    );
    drop(cases);
    child.wait()?;
    Ok(times)
}
