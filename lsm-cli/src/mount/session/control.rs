//! What the signals do: reopening the log, reloading and stopping.
//!
//! Whatever can block runs on a thread of its own, so that `SIGTERM` always ends the server.

use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use anyhow::{Context, ensure};
use fuser::BackgroundSession;
use signal_hook::consts::{SIGHUP, SIGUSR1};
use signal_hook::iterator::Signals;

use super::server::Server;
use crate::mount::args::Args;
use crate::mount::messages::say;
use crate::mount::security::loaded::Loaded;
use crate::mount::security::logfile::LogFile;

/// How long stopping waits for each of: the unmount, the requests under way, and the log.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Control {
    pub args: &'static Args,
    pub log: &'static LogFile,
    pub server: &'static Server,
}

impl Control {
    /// Returns once a signal says to stop, or the mount has gone.
    pub fn obey(self, signals: &mut Signals) -> io::Result<()> {
        let (reload, reloads) = mpsc::sync_channel(1);
        spawn("reload", move || {
            reloads.iter().for_each(|()| self.reload())
        })?;
        let (reopen, reopenings) = mpsc::channel();
        spawn("reopen", move || {
            for signal in reopenings {
                if let Err(error) = self.log.reopen() {
                    say(format_args!(
                        "the audit log stays in its old file: {error:#}"
                    ));
                }
                if signal == SIGHUP {
                    // If it is full, a reload that has yet to begin will serve this signal too.
                    let _ = reload.try_send(());
                }
            }
        })?;
        for signal in signals
            .forever()
            .take_while(|signal| [SIGHUP, SIGUSR1].contains(signal))
        {
            let _ = reopen.send(signal);
        }
        Ok(())
    }

    fn reload(self) {
        // Clients need not wait for the reading, and the files may lie in the mount itself.
        let loaded = Loaded::read_again(self.args, self.log);
        match loaded.and_then(|loaded| self.server.reload(loaded)) {
            Ok(()) => say("reloaded"),
            Err(error) => say(format_args!(
                "reload failed, so nothing has changed: {error:#}"
            )),
        }
    }

    /// If the session `has_ended` already, a file that is still open was cut off, as by `umount -f`.
    pub fn stop(self, session: BackgroundSession, has_ended: bool) -> anyhow::Result<()> {
        let (server, log) = (self.server, &self.log.records);
        log.stop_waiting();
        server.mappings.seal();
        let mappable = server.handles.mappable();
        let is_written_back = mappable.is_empty()
            || (!has_ended && server.write_back(mappable) && server.kernel().is_listening());
        server.kernel().give_up_dropping();

        let (done, outcome) = mpsc::channel();
        thread::Builder::new().spawn(move || done.send(session.umount_and_join()))?;
        let unmounted = match outcome.recv_timeout(PATIENCE) {
            Ok(Err(error)) if error.kind() != io::ErrorKind::ResourceBusy => Err(error),
            // It is detached all the same, and whoever still uses it is cut off at exit.
            _ => Ok(()),
        };

        // No request may be served from here on, since its record could be lost.
        let unfinished = server.turns.close(PATIENCE);
        let unwritten = server.mappings.unwritten();
        if unwritten > 0 {
            say(format_args!(
                "{unwritten} bytes of changed pages in shared mappings did not reach SOURCE"
            ));
        }
        if !is_written_back {
            say(
                "writing back was cut short, so what shared mappings held may not have reached SOURCE",
            );
        }
        log.flush_within(PATIENCE)
            .context("cannot write the audit log")?;
        ensure!(
            unfinished == 0,
            "{unfinished} requests were cut short, and have no audit record"
        );
        if let lost @ 1.. = log.lost() {
            say(format_args!("{lost} audit records were lost in all"));
        }
        unmounted.context("the mount did not end cleanly")?;
        ensure!(
            is_written_back && unwritten == 0,
            "not all that clients stored was saved"
        );
        Ok(())
    }
}

fn spawn(name: &str, job: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new()
        .name(name.into())
        .spawn(job)
        .map(drop)
}
