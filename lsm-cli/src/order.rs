//! `lsm order`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::anyhow;
use lsm_core::{Error, Stack};
use lsm_modules::capability::Capability;
use lsm_modules::record::Log;
use lsm_modules::{Security, audit, bpf, selinux};

const EXAMPLES: &str = "\
The first line is the order. Then comes each module, with why it is on or off.

Examples:
  lsm order bpf,selinux
  lsm order none
  lsm order --lenient landlock,lockdown,yama,apparmor,selinux,bpf";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Module names separated by commas, or `none`
    list: String,
    /// Skip names that this program lacks, as in a distribution's list
    #[arg(long)]
    lenient: bool,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let mut builder = Stack::<Security>::builder()
        .module(Capability)
        .module_with(|cx| selinux::Config::embedded().init(cx))
        .module_with(|cx| bpf::Config::new().init(cx))
        .module_with(|cx| audit::Config::new(Log::to_fn(|_| ())).init(cx))
        .order(&args.list);
    if args.lenient {
        builder = builder.ignore_unknown();
    }
    let stack = builder.build().map_err(for_operators)?;
    let report = stack.report();

    let mut out = io::stdout().lock();
    writeln!(out, "{}", report.order().collect::<Vec<_>>().join(","))?;
    for module in report.modules() {
        writeln!(out, "{}: {}", module.name(), module.status())?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The library's advice on an unknown name is for whoever builds the program.
fn for_operators(error: Error) -> anyhow::Error {
    let Error::UnknownModule {
        name,
        known,
        suggestion,
        ..
    } = error
    else {
        return error.into();
    };
    let suggestion = suggestion.map(|name| format!(" (did you mean `{name}`?)"));
    anyhow!(
        "unknown module `{}`{}; this program has: {}. To skip the names that it lacks, add --lenient",
        name.escape_debug(),
        suggestion.unwrap_or_default(),
        known.join(", ")
    )
}
