//! `lsm mount`: a file server whose every operation passes through the standard hooks.
//!
//! This file starts it. Each folder imports only from those listed after it: `requests` serves the
//! kernel's messages, `session` is the running server, `inodes` remembers the files in use,
//! `security` holds the modules, `caller` learns who asks, `disk` reaches SOURCE, and `shares` divides
//! threads and descriptors among users.

mod args;
mod caller;
mod disk;
mod inodes;
mod messages;
mod requests;
mod security;
mod session;
mod shares;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};
use std::thread;

use anyhow::{Context, ensure};
use fuser::{MountOption, Session, SessionACL};
use lsm_modules::selinux::Selinux;
use rustix::io::Errno;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1};
use signal_hook::iterator::Signals;

pub use args::Args;
use caller::Proc;
use disk::identity::Identity;
use disk::labels::LabelStore;
use disk::source::Source;
use inodes::tree::Tree;
use requests::fuse::Fuse;
use security::logfile::LogFile;
use security::modules::Modules;
use session::control::Control;
use session::kernel::Kernel;
use session::server::Server;
use shares::descriptors::Descriptors;

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    messages::start()?;
    // Said here, since `main` would wait for a standard error that nobody reads.
    let status = match serve(Box::leak(Box::new(args))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            messages::say(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    };
    messages::finish();
    Ok(status)
}

fn serve(args: &'static Args) -> anyhow::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGUSR1])?;
    let cannot_mount = || format!("cannot mount on {}", args.mountpoint.display());
    check_directory(&args.source).with_context(|| cannot_serve(args))?;
    check_directory(&args.mountpoint).with_context(cannot_mount)?;
    // As given, the path may lead through the mount itself.
    let mountpoint = args.mountpoint.canonicalize().with_context(cannot_mount)?;
    let log = LogFile::open(args.audit_log.as_deref(), &mountpoint)?;
    let log = &*Box::leak(Box::new(log));
    let server = &*Box::leak(Box::new(assemble(args, log)?));

    // Until now these simply end the process, which may be waiting to open a pipe.
    signals.add_signal(SIGINT)?;
    signals.add_signal(SIGTERM)?;
    let fuse = Fuse {
        server,
        signals: signals.handle(),
    };
    let session = Session::new(fuse, &mountpoint, &mount_config(args))
        .and_then(|session| {
            let kernel = Kernel::new(session.notifier(), &mountpoint)?;
            server.kernel.get_or_init(|| kernel);
            session.spawn()
        })
        .with_context(cannot_mount)?;
    let banner = format!(
        "{}\nserving {} at {}\n",
        server.modules.stack.report().to_string().trim_end(),
        args.source.display(),
        args.mountpoint.display()
    );
    // Clients are served, and signals obeyed, whether or not anyone reads this.
    thread::Builder::new().spawn(move || io::stdout().write_all(banner.as_bytes()))?;

    let control = Control { args, log, server };
    control.obey(&mut signals)?;
    let stopped = control.stop(session, signals.handle().is_closed());
    server.kernel().finish_dropping();
    stopped
}

fn assemble(args: &Args, log: &LogFile) -> anyhow::Result<Server> {
    let source = Arc::new(Source::open(&args.source).with_context(|| cannot_serve(args))?);
    let identity = Identity::current(args.allow_other)?;
    let descriptors = &*Box::leak(Box::new(Descriptors::new(args.allow_other)?));
    let proc = Proc::open(descriptors.own / 4)?;
    let turns = &*Box::leak(Box::default());
    let modules = Modules::boot(args, &source, log, turns)?;
    let labels = LabelStore::choose(modules.stack.module::<Selinux>().is_some())?;
    Ok(Server {
        tree: Tree::new(source, labels, modules.stack, descriptors)
            .with_context(|| cannot_serve(args))?,
        modules,
        handles: Default::default(),
        mappings: Default::default(),
        descriptors,
        turns,
        identity,
        proc,
        kernel: OnceLock::new(),
    })
}

fn cannot_serve(args: &Args) -> String {
    format!("cannot serve {}", args.source.display())
}

fn check_directory(path: &Path) -> anyhow::Result<()> {
    let found = path.metadata();
    ensure!(
        found.as_ref().err().and_then(Errno::from_io_error) != Some(Errno::NOTCONN),
        "a server that was killed has left its mount there; remove it with `umount -l {0}`, \
         or as its user with `fusermount3 -uz {0}`",
        path.display()
    );
    ensure!(found?.is_dir(), "not a directory");
    Ok(())
}

fn mount_config(args: &Args) -> fuser::Config {
    let mut config = fuser::Config::default();
    // No `default_permissions`: the kernel would refuse callers where audit cannot see it, and
    // make every step of a path look like a `stat`.
    config.mount_options = vec![
        MountOption::FSName(args.source.to_string_lossy().into()),
        MountOption::Subtype("lsm".into()),
        MountOption::NoSuid,
        MountOption::NoDev,
    ];
    config.acl = if args.allow_other {
        SessionACL::All
    } else {
        SessionACL::Owner
    };
    config.n_threads = Some(shares::turns::THREADS);
    config
}
