//! A key-value server with hooks of its own, under a native module, SELinux and BPF.
//!
//! `docs/own-hooks.md` walks through it.

#![forbid(unsafe_code)]

mod connections;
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
use lsm_modules::bpf::{self, Interface, Link, Loader};
use lsm_modules::record::Log;
use rustix::fs::{Mode, OFlags, fcntl_setfl, open};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use crate::hooks::{Denied, Security};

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
    #[arg(long, value_name = "LIST", default_value = "rules,selinux,bpf")]
    lsm: String,
    /// Attach these programs, and read them again on SIGHUP
    #[arg(long, value_name = "FILE.o")]
    bpf: Option<PathBuf>,
    /// Append a record for each denial
    #[arg(long, value_name = "FILE")]
    audit_log: Option<PathBuf>,
    /// Print the C header that programs include, and exit
    #[arg(long)]
    bpf_header: bool,
    /// Print the BTF for `lsm bpf check --btf`, and exit
    #[arg(long, conflicts_with = "bpf_header")]
    bpf_btf: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    if args.bpf_header {
        return print(Interface::of::<Security>()?.header().as_bytes());
    }
    if args.bpf_btf {
        return print(Interface::of::<Security>()?.btf());
    }

    let mut builder = Stack::<Security>::builder()
        .module(rules::Rules)
        .module_with(|_| selinux::Selinux::new())
        .module_with(|cx| bpf::Config::new().init_for(cx, Denied::Policy))
        .order(&args.lsm)
        .allow_remap();
    let file = (args.audit_log.as_deref()).map(|path| open_log(path, OFlags::empty()));
    let log = file.transpose()?.map(Log::to_writer).transpose()?;
    if let Some(log) = &log {
        builder = builder.on_stop(log.denials());
    }
    let stack = builder.boot_stack()?;

    limit_stop_time()?;
    let runtime = Runtime::new()?;
    let link = runtime.block_on(serve(&args, stack, log.as_ref()))?;
    // In this order, no command runs without the programs or after the flush.
    drop(runtime);
    drop(link);
    if let Some(log) = log {
        log.flush_within(FLUSH_TIME)
            .context("cannot write the audit log")?;
        ensure!(log.lost() == 0, "{} audit records were lost", log.lost());
    }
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
async fn serve(args: &Args, stack: &Stack<Security>, log: Option<&Log>) -> Result<Option<Link>> {
    let mut hangup = signal(SignalKind::hangup())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let attach = || {
        args.bpf
            .as_deref()
            .map(|path| attach(path, stack))
            .transpose()
    };
    let mut link = attach()?;

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {}", args.port))?;
    print(format!("{}\n", listener.local_addr()?).as_bytes())?;
    tokio::spawn(connections::accept(listener));
    loop {
        tokio::select! {
            _ = hangup.recv() => {}
            _ = interrupt.recv() => return Ok(link),
            _ = terminate.recv() => return Ok(link),
        }
        if let Some((log, path)) = log.zip(args.audit_log.as_deref())
            && let Err(error) = reopen_log(path, log)
        {
            tell(&format!("keeping the old log: {error:#}"));
        }
        // The new programs are attached before the old link is dropped, so there is no gap.
        match attach() {
            Ok(new) => {
                link = new;
                tell("reloaded");
            }
            Err(error) => tell(&format!("keeping the old programs: {error:#}")),
        }
    }
}

fn attach(path: &Path, stack: &Stack<Security>) -> Result<Link> {
    let object = Interface::of::<Security>()?.open(&Loader::new(), path);
    let link = object.and_then(|object| {
        object.warnings().iter().for_each(|warning| tell(warning));
        object.attach_to(stack)
    });
    link.with_context(|| path.display().to_string())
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
