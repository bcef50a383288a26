//! `lsm cel`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Subcommand;
use lsm_modules::cel::{Action, Fault, Finding, Interface, Rule, Rules};

/// In a description or a call, so that an endless input ends in an error.
const MOST_INPUT_BYTES: u64 = 16 << 20;

#[derive(Subcommand)]
pub enum Command {
    /// List the rules, or say where the first mistake is
    #[command(after_help = "\
Example:
  lsm cel check --hooks kv.json rules.d")]
    Check(Files),
    /// Say which rule decides a call, and which would report or record it
    #[command(after_help = "\
The last line starts with `allowed` or `denied`, and the exit status is 0 for both. Other modules
may still deny what the rules allow. A field that no rule reads can be left out.

Example:
  lsm cel try --hooks kv.json rules.d del '{\"key\": \"prod/a\", \"client\": {\"groups\": []}}'")]
    Try {
        #[command(flatten)]
        files: Files,
        /// The hook that is called
        hook: String,
        /// An object with the arguments by name; without it, standard input
        #[arg(value_name = "JSON")]
        call: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Files {
    /// The description that the host exports
    #[arg(long, value_name = "FILE.json")]
    hooks: PathBuf,
    /// A rule file, or a folder of them
    #[arg(value_name = "PATH")]
    rules: PathBuf,
}

impl Files {
    fn load(&self) -> Result<Rules> {
        let describe = || -> Result<_> {
            let json = read(File::open(&self.hooks)?)?;
            Ok(Interface::from_json(&json)?)
        };
        let interface = describe().with_context(|| self.hooks.display().to_string())?;
        Ok(interface.open(&self.rules)?)
    }
}

pub fn run(command: Command) -> Result<ExitCode> {
    let output = match command {
        Command::Check(files) => files.load()?.iter().map(listed).collect(),
        Command::Try { files, hook, call } => {
            let rules = files.load()?;
            let call = call.map_or_else(|| read(io::stdin()).context("standard input"), Ok)?;
            verdict(&rules.try_call(&hook, &call)?)?
        }
    };
    io::stdout().write_all(output.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn listed(rule: &Rule) -> String {
    let (action, hook) = (rule.action(), rule.hook().escape_debug());
    format!("{}: {action} on {hook}\n", named(rule))
}

fn named(rule: &Rule) -> String {
    format!("{} ({})", rule.name(), rule.place())
}

fn verdict(findings: &[Finding]) -> Result<String> {
    let (mut lines, mut last) = (String::new(), "allowed\n".to_owned());
    for Finding { rule, fault, .. } in findings {
        let rule_and_reason = match fault {
            // The host would have had a value, and the verdict may rest on it.
            Some(Fault::Invalid) => bail!("{} reads what the call leaves out", named(rule)),
            Some(fault) => format!("{}, on an error: {fault}\n", named(rule)),
            None => format!("{}\n", named(rule)),
        };
        match rule.action() {
            Action::Permissive => lines += &format!("would be denied by {rule_and_reason}"),
            Action::Audit => lines += &format!("recorded by {rule_and_reason}"),
            _ => last = format!("denied by {rule_and_reason}"),
        }
    }
    Ok(lines + &last)
}

fn read(source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(MOST_INPUT_BYTES + 1).read_to_end(&mut bytes)?;
    let fits = bytes.len() as u64 <= MOST_INPUT_BYTES;
    ensure!(fits, "it is larger than {} MiB", MOST_INPUT_BYTES >> 20);
    String::from_utf8(bytes).context("it is not UTF-8")
}
