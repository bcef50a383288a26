//! `lsm selinux`: questions to a policy file.

use anyhow::{Context as _, Result, bail};
use clap::{Args, Subcommand, ValueEnum};
use lsm_modules::FileType;
use lsm_modules::selinux::{Error, FileContexts, Policy};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;

/// Room for two of the longest contexts, and for an earlier answer after them.
const MAX_LINE_LEN: usize = 64 << 10;

#[derive(Subcommand)]
pub enum Command {
    /// Print what a policy allows, for each `scontext tcontext class` line of standard input
    ///
    /// Prints the three fields, then the allowed, auditallow and dontaudit permissions, separated
    /// by tabs. `-` is an empty list; `invalid` or `unknown-class` replaces the three lists.
    /// Further fields, blank lines and lines that start with `#` are ignored.
    #[command(after_help = "Examples:
  echo user_u:user_r:user_t:s0 system_u:object_r:etc_t:s0 file | lsm selinux decide
  lsm selinux decide --policy policy.33 --bool httpd_enable_cgi=1 < queries.tsv")]
    Decide {
        #[command(flatten)]
        policy: PolicyArgs,
    },
    /// Say why permissions are granted or denied
    #[command(after_help = "Examples:
  lsm selinux explain user_u:user_r:user_t:s0 system_u:object_r:secret_t:s0 file read
  lsm selinux explain --policy policy.33 system_u:system_r:httpd_t:s0 \\
      system_u:object_r:postgresql_port_t:s0 tcp_socket name_connect")]
    Explain {
        #[command(flatten)]
        policy: PolicyArgs,
        /// The context that acts
        scontext: String,
        /// The object's context
        tcontext: String,
        /// The object's class, such as `file`
        class: String,
        /// Permissions of that class, such as `read`
        #[arg(required = true, value_delimiter = ',')]
        permissions: Vec<String>,
    },
    /// Print the label that a file_contexts file gives each path
    ///
    /// Prints the path, a tab and the context, or `<<none>>`. The paths need not exist.
    #[command(after_help = "Examples:
  lsm selinux label /etc/shadow
  lsm selinux label --file-contexts file_contexts --type dir /var/www /etc")]
    Label {
        /// The file, read with any .homedirs, .local, .subs and .subs_dist beside it [default: the embedded one]
        #[arg(long, value_name = "FILE")]
        file_contexts: Option<PathBuf>,
        /// What the paths name [default: lines for every type count]
        #[arg(long = "type", value_name = "TYPE")]
        kind: Option<Kind>,
        /// Absolute paths
        #[arg(required = true)]
        paths: Vec<PathBuf>,
    },
}

#[derive(Args)]
pub struct PolicyArgs {
    /// A binary policy of version 30 to 35 [default: the embedded one]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Set a boolean; may be repeated
    #[arg(long = "bool", value_name = "NAME=0|1", value_parser = parse_boolean)]
    booleans: Vec<(String, bool)>,
}

/// File types, by the names of their classes.
#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Kind {
    File,
    Dir,
    LnkFile,
    ChrFile,
    BlkFile,
    FifoFile,
    SockFile,
}

pub fn run(command: Command) -> Result<ExitCode> {
    let mut out = BufWriter::new(io::stdout().lock());
    match command {
        Command::Decide { policy } => decide(&policy.load()?, &mut out)?,
        Command::Explain {
            policy,
            scontext,
            tcontext,
            class,
            permissions,
        } => {
            let policy = policy.load()?;
            let (source, target) = (policy.context(&scontext)?, policy.context(&tcontext)?);
            let class = policy.class(&class)?;
            for permission in permissions {
                let explanation = policy.explain(&source, &target, &class, &permission)?;
                writeln!(out, "{permission}: {explanation}")?;
            }
        }
        Command::Label {
            file_contexts,
            kind,
            paths,
        } => {
            let contexts =
                file_contexts.map_or_else(|| Ok(FileContexts::embedded()), FileContexts::open)?;
            for path in paths {
                label(&contexts, &path, kind, &mut out)?;
            }
        }
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn decide(policy: &Policy, out: &mut impl Write) -> Result<()> {
    let mut input = BufReader::new(io::stdin().lock());
    let mut line = String::new();
    for number in 1u64.. {
        // Whoever types queries, or feeds them one by one, is waiting for the answers so far.
        if input.buffer().is_empty() {
            out.flush()?;
        }
        line.clear();
        let read = input
            .by_ref()
            .take(MAX_LINE_LEN as u64 + 1)
            .read_line(&mut line);
        match read.with_context(|| format!("cannot read line {number}"))? {
            0 => break,
            len if len > MAX_LINE_LEN => bail!("line {number} is longer than {MAX_LINE_LEN} bytes"),
            _ => {}
        }
        let fields: Vec<_> = line
            .trim_start_matches('\u{feff}')
            .split_whitespace()
            .take(3)
            .collect();
        match fields[..] {
            _ if line.trim().contains('\r') => {
                bail!("line {number} ends in CR alone: use LF or CRLF")
            }
            [] => {}
            [first, ..] if first.starts_with('#') => {}
            [source, target, class] => {
                writeln!(
                    out,
                    "{source}\t{target}\t{class}\t{}",
                    answer(policy, source, target, class)?
                )?;
            }
            _ => bail!(
                "line {number}: expected `scontext tcontext class`, separated by spaces or tabs"
            ),
        }
    }
    Ok(())
}

fn answer(policy: &Policy, source: &str, target: &str, class: &str) -> Result<String> {
    fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
        let list = Vec::from_iter(names).join(",");
        if list.is_empty() { "-".into() } else { list }
    }
    let (Ok(source), Ok(target)) = (policy.context(source), policy.context(target)) else {
        return Ok("invalid".into());
    };
    let Ok(class) = policy.class(class) else {
        return Ok("unknown-class".into());
    };
    let decision = policy.decide(&source, &target, &class)?;
    Ok([
        list(decision.allowed()),
        list(decision.audit_allow()),
        list(decision.dont_audit()),
    ]
    .join("\t"))
}

fn label(
    contexts: &FileContexts,
    path: &Path,
    kind: Option<Kind>,
    out: &mut impl Write,
) -> Result<()> {
    if !path.is_absolute() {
        bail!("{path:?} is not an absolute path");
    }
    if path.components().any(|part| part == Component::ParentDir) {
        bail!("{path:?} has a `..`, whose meaning depends on symbolic links: resolve it first");
    }
    let without_dots = PathBuf::from_iter(path.components());
    let file_type = kind.map(|kind| match kind {
        Kind::File => FileType::Regular,
        Kind::Dir => FileType::Directory,
        Kind::LnkFile => FileType::Symlink,
        Kind::ChrFile => FileType::CharDevice,
        Kind::BlkFile => FileType::BlockDevice,
        Kind::FifoFile => FileType::Fifo,
        Kind::SockFile => FileType::Socket,
    });
    let context = contexts
        .try_lookup(without_dots.as_os_str().as_bytes(), file_type)
        .with_context(|| format!("cannot label {path:?}"))?
        .unwrap_or("<<none>>");
    match path
        .to_str()
        .filter(|text| !text.contains(char::is_control))
    {
        Some(text) => writeln!(out, "{text}\t{context}")?,
        // Quoted and escaped, so that it cannot pass for another line or column.
        None => writeln!(out, "{path:?}\t{context}")?,
    }
    Ok(())
}

impl PolicyArgs {
    fn load(&self) -> Result<Policy> {
        let mut policy = match &self.policy {
            Some(path) => match Policy::open(path) {
                Err(error @ Error::Read { .. }) => bail!(error),
                other => other.with_context(|| format!("cannot load {}", path.display()))?,
            },
            None => Policy::embedded(),
        };
        let booleans: Vec<_> = self
            .booleans
            .iter()
            .map(|(name, value)| (name.as_str(), *value))
            .collect();
        policy.set_booleans(&booleans)?;
        Ok(policy)
    }
}

/// Takes the words that `setsebool` takes.
fn parse_boolean(setting: &str) -> Result<(String, bool), &'static str> {
    match setting.split_once('=') {
        Some((name, "1" | "on" | "true")) => Ok((name.into(), true)),
        Some((name, "0" | "off" | "false")) => Ok((name.into(), false)),
        _ => Err("expected NAME=0 or NAME=1"),
    }
}
