//! The `lsm` program.

mod selinux;

use std::fmt;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  lsm selinux decide --policy policy.33 < queries.txt
  lsm audit check /etc/audit/rules.d

Exit status: 0 for success, 1 for bad input, 2 for bad usage.";

/// Linux's security modules in user space: SELinux, BPF and audit tools, and a guarded file server
#[derive(Parser)]
#[command(name = "lsm", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Ask an SELinux policy for decisions, reasons and labels
    #[command(subcommand)]
    Selinux(selinux::Command),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Selinux(command) => selinux::run(command),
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
