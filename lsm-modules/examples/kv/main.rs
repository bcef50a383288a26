//! A key-value server with hooks of its own, under a native module, SELinux, CEL rules and BPF.
//!
//! `docs/own-hooks.md` walks through it.

#![forbid(unsafe_code)]

mod connections;
mod groups;
mod hooks;
mod resp;
mod rules;
mod selinux;
mod store;

use std::fs::File;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use lsm_core::Stack;
use lsm_modules::bpf::{self, Interface, Link, Loader, Object};
use lsm_modules::cel::{self, Policy};
use lsm_modules::record::Log;
use rustix::fs::{Mode, OFlags, fcntl_setfl, open};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use crate::groups::Group;
use crate::hooks::{Denied, Security};
use crate::store::Store;

/// How long the end waits for the audit log, and for everything.
const FLUSH_TIME: Duration = Duration::from_secs(2);
const STOP_TIME: Duration = Duration::from_secs(3);
const LAST_WORDS: Duration = Duration::from_millis(200);

/// A key-value server for redis-cli, with AUTH, GET, SET and DEL, on 127.0.0.1
#[derive(Parser)]
#[command(name = "kv")]
struct Args {
    /// The port; 0 picks one. The address is printed on standard output
    #[arg(long, value_name = "N", default_value_t = 0)]
    port: u16,
    /// The modules to run, in order
    #[arg(long, value_name = "LIST", default_value = "rules,selinux,cel,bpf")]
    lsm: String,
    /// Enforce the rules in this file or folder, and read them again on SIGHUP
    #[arg(long, value_name = "PATH")]
    rules: Option<PathBuf>,
    /// Put these users in a group, which rules see in `client.groups`. It can be repeated
    #[arg(long, value_name = "NAME=USER,...", default_value = "ops=admin")]
    group: Vec<Group>,
    /// Attach these programs, and read them again on SIGHUP
    #[arg(long, value_name = "FILE.o")]
    bpf: Option<PathBuf>,
    /// Append a record for each denial, and those of audit rules
    #[arg(long, value_name = "FILE")]
    audit_log: Option<PathBuf>,
    /// Print the description for `lsm cel check --hooks`, and exit
    #[arg(long, conflicts_with_all = ["bpf_header", "bpf_btf"])]
    cel_hooks: bool,
    /// Print the C header that programs include, and exit
    #[arg(long)]
    bpf_header: bool,
    /// Print the BTF for `lsm bpf check --btf`, and exit
    #[arg(long, conflicts_with = "bpf_header")]
    bpf_btf: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let interface = cel::Interface::of::<Security>();
    if args.cel_hooks {
        return print(interface.to_json().as_bytes());
    }
    if args.bpf_header {
        return print(Interface::of::<Security>()?.header().as_bytes());
    }
    if args.bpf_btf {
        return print(Interface::of::<Security>()?.btf());
    }

    let rules = match &args.rules {
        Some(path) => interface.open(path)?,
        None => interface.no_rules(),
    };
    let file = (args.audit_log.as_deref()).map(|path| open_log(path, OFlags::empty()));
    let log = match file.transpose()? {
        Some(file) => Log::to_writer(file)?,
        // Only audit rules write to this one.
        None => Log::to_writer(io::stderr())?,
    };
    let policy = Policy::new(rules, Some(log.clone()))?;

    let mut builder = Stack::<Security>::builder()
        .module(rules::Rules)
        .module_with(|_| selinux::Selinux::new())
        .module_with(policy.module(Denied::Policy))
        .module_with(|cx| bpf::Config::new().init_for(cx, Denied::Policy))
        .order(&args.lsm)
        .allow_remap();
    if args.rules.is_some() {
        builder = builder.require("cel");
    }
    if args.audit_log.is_some() {
        builder = builder.on_stop(log.denials());
    }
    let stack = builder.boot_stack()?;

    limit_stop_time()?;
    let runtime = Runtime::new()?;
    let programs = runtime.block_on(serve(&args, stack, &policy, &log))?;
    // In this order, no command runs without the programs or after the flush.
    drop(runtime);
    drop(programs);
    log.flush_within(FLUSH_TIME)
        .context("cannot write the audit log")?;
    ensure!(log.lost() == 0, "{} audit records were lost", log.lost());
    Ok(())
}

/// Ends the process soon after SIGTERM or SIGINT, even if `main` is stuck on a pipe or a disk.
fn limit_stop_time() -> Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    thread::Builder::new().spawn(move || {
        signals.forever().next();
        thread::sleep(STOP_TIME - LAST_WORDS);
        // Standard error may be what is stuck.
        let _ = thread::Builder::new()
            .spawn(|| eprintln!("stopping takes too long; any queued audit records will be lost"));
        thread::sleep(LAST_WORDS);
        // `process::exit` would wait for the log again.
        signal_hook::low_level::exit(1)
    })?;
    Ok(())
}

/// Serves until SIGTERM or SIGINT. The programs are still attached when it returns.
async fn serve(
    args: &Args,
    stack: &Stack<Security>,
    policy: &Policy,
    log: &Log,
) -> Result<Option<Programs>> {
    let mut hangup = signal(SignalKind::hangup())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let attach =
        |path: &Path| Programs::attach(path, stack).with_context(|| path.display().to_string());
    let mut programs = args.bpf.as_deref().map(attach).transpose()?;

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {}", args.port))?;
    print(format!("{}\n", listener.local_addr()?).as_bytes())?;
    tokio::spawn(connections::accept(
        listener,
        Store::new(args.group.clone()),
    ));
    loop {
        tokio::select! {
            _ = hangup.recv() => {}
            _ = interrupt.recv() => return Ok(programs),
            _ = terminate.recv() => return Ok(programs),
        }
        if let Some(path) = &args.audit_log
            && let Err(error) = reopen_log(path, log)
        {
            tell(&format!("keeping the old log: {error:#}"));
        }
        let mut is_reloaded = true;
        if let Some(path) = &args.rules
            && let Err(error) = reload_rules(path, policy)
        {
            tell(&format!("keeping the old rules: {error}"));
            is_reloaded = false;
        }
        if let Some((programs, path)) = programs.as_mut().zip(args.bpf.as_deref())
            && let Err(error) = programs.reload(path)
        {
            tell(&format!(
                "keeping the old programs: {}: {error:#}",
                path.display()
            ));
            is_reloaded = false;
        }
        if is_reloaded {
            tell("reloaded");
        }
    }
}

fn reload_rules(path: &Path, policy: &Policy) -> Result<(), cel::Error> {
    policy.replace(cel::Interface::of::<Security>().open(path)?)
}

/// What `--bpf` attached.
struct Programs {
    object: Object<Security>,
    link: Link,
}

impl Programs {
    fn attach(path: &Path, stack: &Stack<Security>) -> Result<Self> {
        let object = Self::open(&Loader::new(), path)?;
        let link = object.attach_to(stack)?;
        Ok(Self { object, link })
    }

    /// There is no gap, and a map whose shape is unchanged keeps its entries.
    fn reload(&mut self, path: &Path) -> Result<()> {
        let object = Self::open(&Loader::new().keep_maps_of(&self.object), path)?;
        self.link.replace(&object)?;
        self.object = object;
        Ok(())
    }

    fn open(loader: &Loader, path: &Path) -> Result<Object<Security>> {
        let object = Interface::of::<Security>()?.open(loader, path)?;
        object.warnings().iter().for_each(|warning| tell(warning));
        Ok(object)
    }
}

fn open_log(path: &Path, flags: OFlags) -> Result<File> {
    let flags = flags | OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE | OFlags::CLOEXEC;
    let file = open(path, flags, Mode::RUSR | Mode::WUSR);
    Ok(file.with_context(|| path.display().to_string())?.into())
}

fn reopen_log(path: &Path, log: &Log) -> Result<()> {
    // Without `O_NONBLOCK`, opening a pipe would wait for a reader.
    let file = open_log(path, OFlags::NONBLOCK)?;
    fcntl_setfl(&file, OFlags::APPEND)?;
    Ok(log.replace_writer(file)?)
}

fn print(bytes: &[u8]) -> Result<()> {
    let mut out = io::stdout();
    out.write_all(bytes)?;
    Ok(out.flush()?)
}

/// `eprintln!` would panic once the terminal is gone, which is when SIGHUP comes.
fn tell(news: &str) {
    let _ = writeln!(io::stderr(), "kv: {news}");
}
