//! Who waits for a sink that has stalled, and what the log says afterwards.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{fs, hint, iter, thread};

use lsm_modules::audit::Config;
use lsm_modules::record::{Log, Message, Outcome, RecordType};

use crate::backlog::{ONE_RECORD, in_child, log_to, make_calls};
use crate::host::*;

pub const BACKLOG: u64 = 8192;

/// Loading the rules makes no record.
pub const QUIET: &str = "-a never,exclude -F msgtype=CONFIG_CHANGE\n";

pub fn write(log: &Log, count: u64) {
    (0..count).for_each(|_| log.write(None, &Message::new(Outcome::Failure)));
}

/// A log whose sink takes nothing until the sender is dropped.
pub fn stalled_log() -> (Log, impl Fn() -> String, mpsc::Sender<()>) {
    let (release, released) = mpsc::channel();
    let (log, text) = log_to(move |bytes| {
        let _ = released.recv();
        Ok(bytes.len())
    });
    (log, text, release)
}

/// Fails if `work` waits as Linux would, for a minute, or for 0.4 s with each of many records.
fn promptly(work: impl FnOnce() + Send + 'static) {
    let (done, is_done) = mpsc::channel();
    thread::spawn(move || (work(), done.send(())));
    is_done.recv_timeout(Duration::from_secs(30)).unwrap();
}

fn notes(text: &str) -> Vec<&str> {
    let notes = (text.lines()).filter(|line| line.starts_with("type=DAEMON_ERR"));
    let fields = notes.map(|line| &line[line.find("op=").unwrap()..line.find(" res=").unwrap()]);
    fields.collect()
}

#[test]
fn a_stalled_sink_is_waited_for_once_and_later_told_what_it_missed() {
    let (log, text, release) = stalled_log();
    let own = log.clone();
    promptly(move || write(&own, BACKLOG + 500));
    assert_eq!((log.backlog(), log.lost()), (BACKLOG, 500));

    // No flush and no further record is needed.
    drop(release);
    promptly(move || {
        while notes(&text()).is_empty() {
            thread::sleep(Duration::from_millis(50));
        }
        assert_eq!(
            notes(&text()),
            ["op=records-lost lost=500 reason=backlog-full"]
        );
        assert_eq!(text().lines().count() as u64, BACKLOG + 1);
    });
    write(&log, 2 * BACKLOG);
    assert_eq!(log.lost(), 500);
}

#[test]
fn a_sink_that_spins_has_stalled_too() {
    let is_released = Arc::new(AtomicBool::new(false));
    let release = Arc::clone(&is_released);
    let (log, _) = log_to(move |bytes| {
        while !is_released.load(Relaxed) {
            hint::spin_loop();
        }
        Ok(bytes.len())
    });
    let _host = Host::with(Config::new(log.clone()).rules(rules(&format!("{QUIET}-b 4"))));
    let own = log.clone();
    promptly(move || write(&own, 200));
    release.store(true, Relaxed);
    assert_eq!(log.lost(), 196);
}

#[test]
fn only_the_audit_module_waits_out_backlog_wait_time() {
    let (log, _, _release) = stalled_log();
    let text = format!("{QUIET}-a always,exit\n-b 1\n--backlog_wait_time 1500");
    let host = Host::with(Config::new(log.clone()).rules(rules(&text)));
    let own = log.clone();
    promptly(move || write(&own, 101));
    assert_eq!(log.lost(), 100);

    let start = Instant::now();
    make_calls(&host, 7, 1);
    assert!(start.elapsed() >= Duration::from_millis(1500));
    assert!(log.lost() > 100);
}

#[cfg(feature = "selinux")]
#[test]
fn a_host_s_own_selinux_checks_do_not_wait_for_a_stalled_sink() {
    use lsm_modules::selinux::{Client, Policy, Server};

    let (log, _, _release) = stalled_log();
    let _host = Host::with(Config::new(log.clone()).rules(rules(&format!("{QUIET}-b 1"))));
    let server = Server::new(Policy::embedded()).with_log(log.clone());
    promptly(move || {
        let read = server.permissions("file", &["read"]).unwrap();
        let user = server.sid("user_u:user_r:user_t:s0").unwrap();
        let secret = server.sid("system_u:object_r:secret_t:s0").unwrap();
        for _ in 0..100 {
            server.check(user, secret, read).unwrap_err();
            (server.check_for(&Client::new(), user, secret, read, b"a")).unwrap_err();
        }
    });
    assert_eq!(log.lost(), 199);
}

#[test]
fn a_stalled_sink_does_not_freeze_a_forked_child() {
    let (log, _, _release) = stalled_log();
    in_child(|| {
        write(&log, BACKLOG + 100);
        assert_eq!(log.lost(), 100);
    });
}

#[test]
fn a_stalled_sink_does_not_keep_its_log_from_being_dropped_and_may_still_catch_up() {
    let (log, text, release) = stalled_log();
    write(&log, 100);
    promptly(move || drop(log));
    drop(release);
    promptly(move || {
        while text().lines().count() != 100 {
            thread::sleep(Duration::from_millis(10));
        }
    });
}

#[test]
fn a_file_under_full_load_loses_nothing() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let log = Log::to_writer(file.reopen().unwrap()).unwrap();
    thread::scope(|scope| {
        for _ in 0..32 {
            scope.spawn(|| write(&log, 1000));
        }
    });
    log.flush().unwrap();
    let lines = fs::read_to_string(&file).unwrap().lines().count();
    assert_eq!((lines, log.lost()), (32_000, 0));
}

#[test]
fn a_slow_pipe_is_not_taken_for_a_stalled_one() {
    // As a pipe that is read at 50 kB a second: a write returns only when all of it is through.
    let (log, _) = log_to(|bytes| {
        thread::sleep(Duration::from_micros(20 * bytes.len() as u64));
        Ok(bytes.len())
    });
    let _host = Host::with(Config::new(log.clone()).rules(rules(&format!("{QUIET}-b 300"))));
    write(&log, 700);
    assert_eq!(log.lost(), 0);
}

#[test]
fn a_note_that_is_refused_is_not_a_loss_and_comes_again() {
    let is_full = Arc::new(AtomicBool::new(true));
    let disk = Arc::clone(&is_full);
    let (log, text) = log_to(move |bytes| match is_full.load(Relaxed) {
        true => Err(io::ErrorKind::StorageFull.into()),
        false => Ok(bytes.len()),
    });
    write(&log, 3);
    log.flush().unwrap_err();
    log.flush().unwrap();
    disk.store(false, Relaxed);
    log.flush().unwrap();
    assert_eq!(
        notes(&text()),
        ["op=records-lost lost=3 reason=write-failed"]
    );
    assert_eq!(log.lost(), 3);
}

#[test]
fn a_consumer_gets_the_note_unless_the_rules_ask_for_silence() {
    for (mode, expected) in [(1, &[RecordType::DAEMON_ERR][..]), (0, &[])] {
        let (log, consumer) = Log::to_consumer();
        let text = format!("{ONE_RECORD}-b 1\n--backlog_wait_time 0\n-f {mode}");
        make_calls(&Host::with(Config::new(log).rules(rules(&text))), 7, 3);
        let kinds = Vec::from_iter(iter::from_fn(|| consumer.try_recv()).map(|r| r.kind()));
        assert_eq!(kinds, [&[RecordType::SYSCALL], expected].concat());
    }
}

#[test]
fn a_replaced_writer_s_destructor_may_use_the_log() {
    struct SaysGoodbye(Log);

    impl Write for SaysGoodbye {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    impl Drop for SaysGoodbye {
        fn drop(&mut self) {
            write(&self.0, 1);
            self.0.flush().unwrap();
        }
    }

    let log = Log::to_writer(io::sink()).unwrap();
    log.replace_writer(SaysGoodbye(log.clone())).unwrap();
    promptly(move || log.replace_writer(io::sink()).unwrap());
}
