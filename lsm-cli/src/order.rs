//! `lsm order`.

use std::io::{self, Write};
use std::process::ExitCode;

use lsm_core::Stack;
use lsm_modules::capability::Capability;
use lsm_modules::record::Log;
use lsm_modules::{Security, audit, bpf, selinux};

use crate::boot_error::for_operators;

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
    let advice = "To skip the names that it lacks, add --lenient";
    let stack = builder
        .build()
        .map_err(|error| for_operators(error, Some(advice)))?;
    let report = stack.report();

    let mut out = io::stdout().lock();
    writeln!(out, "{}", report.order().collect::<Vec<_>>().join(","))?;
    for module in report.modules() {
        writeln!(out, "{}: {}", module.name(), module.status())?;
    }
    Ok(ExitCode::SUCCESS)
}
