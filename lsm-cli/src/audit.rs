//! `lsm audit`: checks rules, and tries them on a log.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use clap::{Args, Subcommand, ValueEnum};
use lsm_modules::Arch;
use lsm_modules::audit::{Error, Replay, RuleSet};

/// Past this many malformed lines, the file is taken not to be an audit log.
const MAX_MALFORMED_LINES: usize = 100;

#[derive(Subcommand)]
pub enum Command {
    /// Validate and list audit rules, and warn of those that can never match
    ///
    /// The rules go to standard output, errors and warnings to standard error. The exit status is 1
    /// after an error that -i in the rules does not waive.
    #[command(after_help = "Examples:
  lsm audit check /etc/audit/rules.d
  lsm audit check 10-base-config.rules 30-stig.rules")]
    Check {
        /// Rule files or rules.d folders, loaded one after another
        #[arg(required = true)]
        rules: Vec<PathBuf>,
        #[command(flatten)]
        machine: Machine,
    },
    /// Print the serial, a tab and the keys of each call in a log that the rules would record
    ///
    /// Keys are separated by commas; - stands for none. No privilege and no kernel support is needed.
    /// A warning says how many events could not be judged from the log.
    #[command(after_help = "Examples:
  lsm audit replay --rules new.rules /var/log/audit/audit.log
  zcat audit.log.gz | lsm audit replay --rules /etc/audit/rules.d -")]
    Replay {
        /// A rule file or rules.d folder; repeat it to load several
        #[arg(long, required = true)]
        rules: Vec<PathBuf>,
        /// Also print the events that need no rule, such as logins, unless a rule drops them
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        machine: Machine,
        /// An audit.log, raw or enriched; - for standard input
        log: PathBuf,
    },
}

#[derive(Args)]
pub struct Machine {
    /// The machine that the rules are for [default: this one]
    #[arg(long)]
    arch: Option<MachineArch>,
}

#[derive(Clone, Copy, ValueEnum)]
enum MachineArch {
    #[value(name = "x86_64")]
    X86_64,
    I386,
    Aarch64,
    Arm,
}

impl Machine {
    fn empty_rules(&self) -> RuleSet {
        match self.arch {
            None => RuleSet::new(),
            Some(MachineArch::X86_64) => RuleSet::for_machine(Arch::X86_64),
            Some(MachineArch::I386) => RuleSet::for_machine(Arch::X86),
            Some(MachineArch::Aarch64) => RuleSet::for_machine(Arch::Aarch64),
            Some(MachineArch::Arm) => RuleSet::for_machine(Arch::Arm),
        }
    }
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    let succeeded = match command {
        Command::Check { rules, machine } => check(&rules, &machine)?,
        Command::Replay {
            rules,
            all,
            machine,
            log,
        } => {
            let mut set = machine.empty_rules();
            load(&mut set, &rules)? && replay(&set, &log, all)?
        }
    };
    Ok(ExitCode::from(u8::from(!succeeded)))
}

/// Reports every refused line, and returns whether all were waived.
fn load(set: &mut RuleSet, paths: &[PathBuf]) -> anyhow::Result<bool> {
    let mut refused = Vec::new();
    for path in paths {
        match set.read(path) {
            Ok(()) => {}
            Err(Error::Rules(problems)) => refused.extend(problems),
            Err(error) => return Err(error.into()),
        }
    }
    for problem in set.waived() {
        tell("error (waived by -i)", problem);
    }
    for problem in &refused {
        tell("error", problem);
    }
    Ok(refused.is_empty())
}

fn check(paths: &[PathBuf], machine: &Machine) -> anyhow::Result<bool> {
    let mut set = machine.empty_rules();
    let loaded = load(&mut set, paths)?;
    for warning in set.warnings() {
        tell("warning", warning);
    }
    let mut out = BufWriter::new(io::stdout().lock());
    let listed = write!(out, "{set}").and_then(|()| out.flush());
    match listed {
        // A reader that leaves early must not turn bad rules into success.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(loaded),
    }
}

/// Unlike `eprintln!`, does not panic if standard error cannot be written.
fn tell(severity: &str, message: impl fmt::Display) {
    let _ = io::stderr().write_all(format!("{severity}: {message}\n").as_bytes());
}

fn replay(rules: &RuleSet, path: &Path, all: bool) -> anyhow::Result<bool> {
    let name = || path.display().to_string();
    let log: Box<dyn BufRead> = match path.to_str() {
        Some("-") => Box::new(io::stdin().lock()),
        _ => Box::new(BufReader::new(File::open(path).with_context(name)?)),
    };
    let mut out = BufWriter::new(io::stdout().lock());
    let mut malformed = 0;
    let mut events = Replay::new(rules, log)?;
    for event in &mut events {
        match event {
            Ok(event) if !event.has_call && !all => {}
            Ok(event) if event.keys.is_empty() => writeln!(out, "{}\t-", event.serial)?,
            Ok(event) => writeln!(out, "{}\t{}", event.serial, event.keys.join(","))?,
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                tell("error", format_args!("{}: {error}", name()));
                malformed += 1;
                if malformed == MAX_MALFORMED_LINES {
                    bail!("{}: stopped after {malformed} malformed lines", name());
                }
            }
            Err(error) => return Err(error).with_context(name),
        }
    }
    out.flush()?;
    if let count @ 1.. = events.unjudged() {
        let (log, noun) = (name(), if count == 1 { "event" } else { "events" });
        let cause = "a file was reached by a descriptor or a link, or its place is not logged, \
                     and a watch may hold it";
        tell(
            "warning",
            format_args!("{log}: {count} {noun} could not be judged: {cause}"),
        );
    }
    Ok(malformed == 0)
}
