//! Measures hook dispatch against its peers, on this machine.

mod dispatch;
mod report;

use anyhow::{Result, bail, ensure};
use std::env;
use std::path::Path;

const USAGE: &str = "usage: cargo run --release -p benches [-- --chart FILE.svg | -- --counts]

With no option, prints the time that each dispatcher takes.
  --chart FILE.svg  also draws those times
  --counts          prints exact counts instead, and fails if one misses its target (needs valgrind)";

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    if let ["-h" | "--help"] = arguments[..] {
        println!("{USAGE}");
        return Ok(());
    }
    ensure!(!cfg!(debug_assertions), "build with --release to measure");
    match arguments[..] {
        [] => report::times::print(None),
        ["--chart", file] => report::times::print(Some(Path::new(file))),
        ["--counts"] => report::counts::check(),
        _ => bail!("{USAGE}"),
    }
}
