//! `lsm mount` beside bindfs, a FUSE server that checks nothing, with its caches off.
//!
//! The same file operations run through each server, so the difference is what the checks cost, apart
//! from FUSE itself.

mod servers;
mod work;

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use benches::timing::Samples;
use benches::{Table, machine};

use servers::{AUDITED, BINDFS, BINDFS_THREADED, OURS, SERVERS, Server};
use work::{COMMANDS, Client, FILES, STATUS, beside_fsyncs};

const USAGE: &str = "usage: mount LSM

LSM is a release build of the lsm program. Needs root, /dev/fuse, attr, bindfs, git, rsync and strace.";
const IN_NAMESPACE: &str = "--in-namespace";
const BUDGET: Duration = Duration::from_secs(240);

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [IN_NAMESPACE, lsm] => compare(lsm.as_ref()),
        [lsm] if !lsm.starts_with('-') => {
            let mut private = Command::new("unshare");
            private
                .arg("--mount")
                .arg(env::current_exe()?)
                .args([IN_NAMESPACE, lsm]);
            Err(private.exec()).context("cannot run unshare")
        }
        _ => bail!(USAGE),
    }
}

fn compare(lsm: &Path) -> Result<()> {
    let dir = tempfile::tempdir()?;
    fs::set_permissions(&dir, fs::Permissions::from_mode(0o755))?;
    let client = Client::new(dir.path().join("home"))?;
    let servers = Server::start_all(lsm, dir.path())?;
    servers
        .iter()
        .try_for_each(|server| client.prepare(server))?;

    // For each server, each round's times: the commands, then `git status` beside the syncs.
    let mut rounds = [const { Vec::new() }; SERVERS];
    let mut order = [OURS, BINDFS, BINDFS_THREADED, AUDITED];
    let mut random = fastrand::Rng::with_seed(0);
    let start = Instant::now();
    while start.elapsed() < BUDGET {
        let mut times = [const { Vec::new() }; SERVERS];
        for (_, script) in COMMANDS {
            random.shuffle(&mut order);
            for n in order {
                times[n].push(client.run(&servers[n].mountpoint, script)?);
            }
        }
        for n in order {
            let status = || client.run(&servers[n].mountpoint, STATUS.1);
            times[n].push(beside_fsyncs(&servers[n], status)?);
            rounds[n].push(times[n].clone());
        }
        servers
            .iter()
            .try_for_each(|server| client.clean_up(server))?;
    }

    let mut table = Table::new([
        "Work",
        "`lsm mount`, ms",
        "Against bindfs",
        "Against `bindfs --multithreaded`",
        "With an audit rule, against bindfs",
        "System calls per request, with no rule",
    ]);
    let samples = |n: usize, row: usize| {
        Samples::new(servers[n].name, rounds[n].iter().map(|times| times[row]))
    };
    let times = |name: String, row| {
        let ratio = |n, peer| samples(n, row).ratio_to(&samples(peer, row)).to_string();
        vec![
            name,
            format!("{:.0}", samples(OURS, row).nanos() / 1e6),
            ratio(OURS, BINDFS),
            ratio(OURS, BINDFS_THREADED),
            ratio(AUDITED, BINDFS),
        ]
    };
    for (row, (name, script)) in COMMANDS.into_iter().enumerate() {
        let mut cells = times(format!("`{name}`"), row);
        let calls = calls_per_request(&servers[OURS], || {
            client.run(&servers[OURS].mountpoint, script)
        })?;
        cells.push(format!("{calls:.1}"));
        table.row(cells);
    }
    table.row(times(
        format!("`{}` beside an `fsync` loop", STATUS.0),
        COMMANDS.len(),
    ));
    println!(
        "{}; {FILES} files, {} rounds\n\n{table}",
        machine(),
        rounds[OURS].len()
    );

    let mut slowed = Table::new(["Server", "`git status` beside the loop, against alone"]);
    let alone = COMMANDS.iter().position(|&command| command == STATUS);
    for (n, server) in servers.iter().enumerate() {
        let alone = samples(n, alone.context("no such command")?);
        let ratio = samples(n, COMMANDS.len()).ratio_to(&alone);
        slowed.row([format!("`{}`", server.name), ratio.to_string()]);
    }
    println!("{slowed}");
    Ok(())
}

/// Each reply is one `writev`, and reading the request and replying count too.
fn calls_per_request(server: &Server, work: impl FnOnce() -> Result<f64>) -> Result<f64> {
    let mut strace = Command::new("strace")
        .args([
            "-f",
            "-c",
            "-U",
            "name,calls",
            "-p",
            &server.process.id().to_string(),
        ])
        .stderr(Stdio::piped())
        .spawn()
        .context("cannot run strace")?;
    let mut said = BufReader::new(strace.stderr.take().context("no pipe")?).lines();
    let first = said.next().context("strace said nothing")??;
    ensure!(first.contains("attached"), "{first}");
    let worked = work();
    Command::new("sh")
        .arg("-c")
        .arg(format!("kill -INT {}", strace.id()))
        .status()?;
    let said = said.collect::<Result<Vec<_>, _>>()?;
    strace.wait()?;
    worked?;

    let count = |name| {
        let number = |line: &String| line.strip_prefix(name)?.trim().parse::<f64>().ok();
        said.iter()
            .find_map(number)
            .with_context(|| format!("strace counted no {name}"))
    };
    Ok(count("total")? / count("writev")?)
}
