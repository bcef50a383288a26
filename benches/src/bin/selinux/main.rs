//! The SELinux engine and module, beside libsepol.
//!
//! libsepol is SELinux's own library. Both load the same policy and answer the same questions, to show
//! what a decision costs with and without the cache.

mod cached;
mod libsepol;

use anyhow::{Context, Result, bail, ensure};
use benches::{heap, machine};
use lsm_modules::selinux::Policy;
use std::path::Path;

#[global_allocator]
static HEAP: heap::Counting = heap::Counting::new();

const USAGE: &str = "usage: selinux [--check] POLICY QUERIES

QUERIES has a valid `scontext tcontext class` on each line. Needs valgrind, cc and libsepol-dev.
--check only counts instructions and allocations, and fails if they pass their limits.";

struct Query<'a> {
    source: &'a str,
    target: &'a str,
    class: &'a str,
}

fn parse(line: &str) -> Result<Query<'_>> {
    let mut fields = line.split_whitespace();
    let mut field = || {
        fields
            .next()
            .with_context(|| format!("not a query: {line:?}"))
    };
    Ok(Query {
        source: field()?,
        target: field()?,
        class: field()?,
    })
}

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let (check_only, policy, list) = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [libsepol::LOAD_ONLY, policy] => return libsepol::load_only(policy.as_ref()),
        ["--check", policy, list] => (true, Path::new(policy), Path::new(list)),
        [policy, list] => (false, Path::new(policy), Path::new(list)),
        _ => bail!(USAGE),
    };
    let text =
        std::fs::read_to_string(list).with_context(|| format!("cannot read {}", list.display()))?;
    let queries = text.lines().map(parse).collect::<Result<Vec<_>>>()?;
    let fixture = cached::Fixture::new(&Policy::open(policy)?, &queries)?;

    let (counts, within_limits) = fixture.count()?;
    println!("{}\n\n{counts}", machine());
    if check_only {
        ensure!(within_limits, "a check passed its limit");
        return Ok(());
    }
    println!("{}", fixture.scale());
    println!("{}", libsepol::compare(policy, list, &queries)?);
    Ok(())
}
