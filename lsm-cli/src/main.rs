//! The `lsm` program.
//!
//! It lets an operator check policies, BPF programs and audit rules without writing a program, and
//! serve a directory under them. This file reads the arguments, and each subcommand has a file or a
//! folder of its name.

mod audit;
mod boot_error;
mod bpf;
mod cel;
mod loader_flags;
#[cfg(feature = "mount")]
mod mount;
mod order;
mod selinux;

use std::fmt;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

fn examples() -> String {
    let mount = match cfg!(feature = "mount") {
        true => "\n  lsm mount ./data /mnt/data",
        false => "",
    };
    format!(
        "\
Examples:
  lsm order selinux,bpf{mount}
  lsm selinux decide --policy policy.33 < queries.txt
  lsm cel check --hooks kv.json rules.d
  lsm bpf check deny_exec.o
  lsm audit check /etc/audit/rules.d

Exit status: 0 for success, 1 for bad input, 2 for bad usage."
    )
}

/// Linux's security modules in user space: SELinux, BPF and audit tools, and a guarded file server
#[derive(Parser)]
#[command(name = "lsm", version, after_help = examples())]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show which modules an lsm= list turns on, in what order, and why
    Order(order::Args),
    /// Serve a directory, with every operation checked by the modules
    #[cfg(feature = "mount")]
    Mount(mount::Args),
    /// Ask an SELinux policy for decisions, reasons and labels
    #[command(subcommand)]
    Selinux(selinux::Command),
    /// Check a host's rules, and try them on a call
    #[command(subcommand)]
    Cel(cel::Command),
    /// Check and run BPF programs, and print the header that they include
    #[command(subcommand)]
    Bpf(bpf::Command),
    /// Check audit rules, and try them on a log
    #[command(subcommand)]
    Audit(audit::Command),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Order(args) => order::run(&args),
        #[cfg(feature = "mount")]
        Command::Mount(args) => mount::run(args),
        Command::Selinux(command) => selinux::run(command),
        Command::Cel(command) => cel::run(command),
        Command::Bpf(command) => bpf::run(command),
        Command::Audit(command) => audit::run(command),
    };
    match outcome {
        Ok(status) => status,
        // The reader has all it wants, as with `| head`.
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            say(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Writes a line to standard error in one piece. Nobody is left to tell if that fails.
fn say(message: impl fmt::Display) {
    let _ = io::stderr().write_all(format!("lsm: {message}\n").as_bytes());
}
