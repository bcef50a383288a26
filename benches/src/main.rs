//! Measures hook dispatch against its peers, on this machine.
//!
//! *Dispatch* is getting from a hook call to the modules, and the *peers* are the usual ways to do
//! that, such as an enum or a list of trait objects. The programs in `bin/` measure everything else.

mod dispatch;
mod report;

use anyhow::{Result, bail, ensure};
use benches::heap::Counting;
use report::times::{self, Pace};
use std::env;
use std::path::Path;

#[global_allocator]
static HEAP: Counting = Counting::new();

const USAGE: &str = "usage: cargo run --release -p benches [-- OPTION]

With no option, prints the time that each dispatcher takes.
  --quick           times them for three seconds
  --chart FILE.svg  also draws the times
  --counts          prints exact counts instead, and fails if one is over its limit (needs valgrind)
  --paths           alone, or before --quick or --counts: only the table of every path

Cargo's `--no-default-features --features patching` builds much sooner, without the standard modules
or the 64-hook columns. The feature `rotation` brings those columns back. Without `patching`,
lsm-core is compiled as for a target that cannot be patched.";

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    if let ["-h" | "--help"] = arguments[..] {
        println!("{USAGE}");
        return Ok(());
    }
    ensure!(!cfg!(debug_assertions), "build with --release to measure");
    match arguments[..] {
        [] => times::print(Pace::FULL, None),
        ["--quick"] => times::print(Pace::QUICK, None),
        ["--chart", file] => times::print(Pace::FULL, Some(Path::new(file))),
        ["--counts"] => report::counts::check(),
        ["--paths"] => times::print_paths(Pace::FULL),
        ["--paths", "--quick"] => times::print_paths(Pace::QUICK),
        ["--paths", "--counts"] => report::counts::check_paths(),
        _ => bail!("{USAGE}"),
    }
}
