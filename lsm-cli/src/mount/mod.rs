//! `lsm mount`: a file server whose every operation passes through the standard hooks.

mod args;
mod caller;
mod calls;
mod denials;
mod entries;
mod files;
mod fuse;
mod identity;
mod labels;
mod modules;
mod replies;
mod server;
mod source;
mod stat;
mod tree;
mod xattrs;

use std::collections::HashMap;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use anyhow::{Context, anyhow, ensure};
use fuser::{MountOption, Session, SessionACL};
use rustix::process::Resource;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

pub use args::Args;
use caller::Proc;
use fuse::Fuse;
use identity::Identity;
use labels::LabelStore;
use modules::{Loaded, Modules};
use server::Server;
use source::Source;
use tree::Tree;

use crate::say;

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let cannot_serve = || format!("cannot serve {}", args.source.display());
    let cannot_mount = || format!("cannot mount on {}", args.mountpoint.display());
    let source = Arc::new(Source::open(&args.source).with_context(cannot_serve)?);
    ensure!(
        args.mountpoint
            .metadata()
            .with_context(cannot_mount)?
            .is_dir(),
        "{}: not a directory",
        cannot_mount()
    );
    let (identity, proc) = (Identity::current(args.allow_other)?, Proc::open()?);
    raise_descriptor_limit()?;

    let log = modules::open_log(&args)?;
    let modules = Modules::boot(&args, &source, &log)?;
    let stack = modules.stack;
    let tree =
        Tree::new(source.clone(), LabelStore::choose()?, stack).with_context(cannot_serve)?;
    let server = Server {
        modules,
        tree,
        handles: HashMap::new(),
        last_handle: 0,
        identity,
        proc,
    };
    let server = Arc::new(Mutex::new(server));

    let fuse = Fuse {
        server: server.clone(),
        device: source.root.metadata()?.dev(),
        signals: signals.handle(),
    };
    let session = Session::new(fuse, &args.mountpoint, &mount_config(&args))
        .and_then(Session::spawn)
        .with_context(cannot_mount)?;
    // Clients are served whether or not anyone reads this.
    let _ = writeln!(
        io::stdout(),
        "{}\nserving {} at {}",
        stack.report().to_string().trim_end(),
        args.source.display(),
        args.mountpoint.display()
    );

    for _ in signals.forever().take_while(|&signal| signal == SIGHUP) {
        match reload(&args, &server) {
            Ok(()) => say("reloaded"),
            Err(error) => say(format_args!(
                "reload failed, so nothing has changed: {error:#}"
            )),
        }
    }

    let unmounted = match session.umount_and_join() {
        // It is detached all the same, and whoever still uses it is cut off at exit.
        Err(error) if error.kind() == io::ErrorKind::ResourceBusy => Ok(()),
        outcome => outcome.context("the mount did not end cleanly"),
    };
    // No request may be served from here on, since its record would be lost.
    std::mem::forget(server.lock());
    log.flush()
        .map_err(|error| anyhow!("cannot write the audit log: {error}"))?;
    unmounted.map(|()| ExitCode::SUCCESS)
}

fn reload(args: &Args, server: &Mutex<Server>) -> anyhow::Result<()> {
    // Before taking the lock: clients need not wait, and the files may lie in the mount itself.
    let loaded = Loaded::read(args)?;
    let mut server = server.lock().map_err(|_| anyhow!("a request panicked"))?;
    server.modules.replace(loaded)?;
    server.tree.relabel();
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
    config
}

/// The server holds a descriptor for each file that any client has open.
fn raise_descriptor_limit() -> io::Result<()> {
    let mut limit = rustix::process::getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    Ok(rustix::process::setrlimit(Resource::Nofile, limit)?)
}
