//! What the `bpf` module costs with nothing attached, in exact instructions. It fails if that is
//! more than promised.
//!
//! `cargo run --release -p benches --bin bpf-idle`

#[path = "../bpf/objects.rs"]
mod objects;

use std::env;
use std::hint::black_box;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use benches::{Case, Table, callgrind};
use lsm_core::{Stack, module};
use lsm_modules::{Access, Errno, File, Hooks, Security, Task, bpf};

use objects::{POLICIES, USER, file, task};

/// For a hook that another module is on. One that `bpf` has to itself gets nothing.
const MOST_EXTRA: f64 = 4.0;

struct Owner;

#[module(name = "owner")]
impl Hooks for Owner {
    fn file_permission(&self, task: &Task, file: &File, _: Access) -> Result<(), Errno> {
        (file.inode.uid() == task.cred.fsuid)
            .then_some(())
            .ok_or(Errno::EPERM)
    }
}

fn main() -> Result<()> {
    // A process boots once, so each order gets its own.
    if let [order, state] = &env::args().skip(1).collect::<Vec<_>>()[..] {
        return count(order, state == "detached");
    }
    let mut table = Table::new([
        "Order",
        "Programs",
        "Hook with no other module",
        "Hook with one",
    ]);
    let (without, mut within_target) = (measure("owner", "none")?, true);
    table.row([
        "`owner`",
        "",
        &without[0].to_string(),
        &without[1].to_string(),
    ]);
    for order in ["owner,bpf", "bpf,owner"] {
        for state in ["none", "detached"] {
            let [alone, shared] = measure(order, state)?;
            within_target &= alone == without[0] && shared <= without[1] + MOST_EXTRA;
            table.row([
                &format!("`{order}`"),
                state,
                &alone.to_string(),
                &shared.to_string(),
            ]);
        }
    }
    println!("Instructions for each call, the loop included:\n\n{table}");
    ensure!(within_target, "an idle `bpf` costs more than it should");
    Ok(())
}

fn measure(order: &str, state: &str) -> Result<[f64; 2]> {
    let mut command = Command::new(env::current_exe()?);
    let output = command
        .args([order, state])
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "counting `{order}` failed");
    let text = String::from_utf8(output.stdout)?;
    let (alone, shared) = text.trim().split_once(' ').context("no counts")?;
    Ok([alone.parse()?, shared.parse()?])
}

fn count(order: &str, attach_first: bool) -> Result<()> {
    Stack::<Security>::builder()
        .module(Owner)
        .module_with(|cx| bpf::Config::new().init(cx))
        .order(order)
        .require_patched()
        .boot()?;
    let (task, own, other) = (task(), file(USER), file(0));
    let open = |file| Security::file_open(black_box(&task), black_box(file));
    let read = |file| Security::file_permission(black_box(&task), black_box(file), Access::READ);
    let mut cases = [
        Case::each("alone", || open(&other).is_ok()),
        Case::each("shared", || read(&own).is_ok()),
    ];
    if attach_first {
        let stack = Stack::<Security>::booted().context("not booted")?;
        let _link = bpf::Loader::new().load(POLICIES)?.attach(stack)?;
        ensure!(
            open(&other).is_err() && read(&own).is_err(),
            "the programs did not run"
        );
    }
    ensure!(
        open(&other).is_ok() && read(&own).is_ok() && read(&other).is_err(),
        "a wrong verdict"
    );
    let counts = callgrind::count(&mut cases, 1000)?;
    println!("{} {}", counts[0].instructions, counts[1].instructions);
    Ok(())
}
