//! Slow and failing sinks.

use std::collections::HashSet;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::Duration;
use std::{fs, iter, thread};

use lsm_modules::audit::Config;
use lsm_modules::record::{Log, Loss, LossCause};

use crate::host::*;

/// Each call then makes one record, and loading makes none.
pub const ONE_RECORD: &str = "-a always,exit\n-a never,exclude -F msgtype!=SYSCALL\n";

type Losses = Arc<Mutex<Vec<(&'static str, Loss)>>>;

fn host(log: &Log, settings: &str) -> (Host, Losses) {
    let losses = Losses::default();
    let handler = |name| {
        let losses = Arc::clone(&losses);
        move |loss| losses.lock().unwrap().push((name, loss))
    };
    let config = Config::new(log.clone()).rules(rules(&format!("{ONE_RECORD}{settings}")));
    let config = config.on_loss(handler("loss")).on_panic(handler("panic"));
    (Host::with(config), losses)
}

pub fn make_calls(host: &Host, pid: u32, count: usize) {
    let task = host.task(pid, 0);
    (0..count).for_each(|_| host.report(&task, &host.call(GETPID)));
}

/// A writer whose function says how much of each write to accept.
struct Sink<F>(Arc<Mutex<Vec<u8>>>, F);

impl<F: FnMut(&[u8]) -> io::Result<usize>> Write for Sink<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.1(bytes)?;
        self.0.lock().unwrap().extend(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn log_to(
    accept: impl FnMut(&[u8]) -> io::Result<usize> + Send + 'static,
) -> (Log, impl Fn() -> String) {
    let bytes = Arc::<Mutex<Vec<u8>>>::default();
    let log = Log::to_writer(Sink(Arc::clone(&bytes), accept)).unwrap();
    (log, move || {
        String::from_utf8(bytes.lock().unwrap().clone()).unwrap()
    })
}

#[test]
fn a_full_backlog_follows_the_failure_mode() {
    for (mode, expected) in [(0, &[][..]), (1, &["loss"]), (2, &["loss", "panic"])] {
        let (log, consumer) = Log::to_consumer();
        let (host, losses) = host(&log, &format!("-b 3\n--backlog_wait_time 1\n-f {mode}"));
        make_calls(&host, 7, 4);
        assert_eq!((log.backlog(), log.lost()), (3, 1));
        let losses = losses.lock().unwrap().clone();
        assert_eq!(
            losses.iter().map(|loss| loss.0).collect::<Vec<_>>(),
            expected
        );
        assert!(
            losses
                .iter()
                .all(|loss| loss.1.cause == LossCause::BacklogFull)
        );

        assert_eq!(consumer.try_recv().unwrap().serial(), 1);
        make_calls(&host, 7, 1);
        assert_eq!((log.backlog(), log.lost()), (3, 1));
    }
}

#[test]
fn a_slow_sink_makes_callers_wait_and_a_clean_shutdown_loses_nothing() {
    for flush in [true, false] {
        let (log, text) = log_to(|bytes| {
            thread::sleep(Duration::from_micros(200));
            Ok(bytes.len().min(500))
        });
        let (host, losses) = host(&log, "-b 4");
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| make_calls(&host, 7, 40));
            }
        });
        assert!(log.backlog() <= 4);
        match flush {
            true => log.flush().unwrap(),
            false => drop((host, log)),
        }
        assert_eq!(text().lines().count(), 120);
        assert!(losses.lock().unwrap().is_empty());
    }
}

#[test]
fn a_failing_sink_loses_only_what_it_refused() {
    // The disk fills inside the second record, and later has room again.
    let mut writes = 0;
    let (log, text) = log_to(move |bytes| {
        writes += 1;
        match writes {
            2 => Ok(10),
            3 => Err(io::ErrorKind::StorageFull.into()),
            4 => panic!("a faulty writer"),
            _ => Ok(bytes.len()),
        }
    });
    let (host, losses) = host(&log, "");
    let outcomes = [(); 4].map(|()| {
        make_calls(&host, 7, 1);
        log.flush().map_err(|error| error.kind())
    });
    let (full, other) = (io::ErrorKind::StorageFull, io::ErrorKind::Other);
    assert_eq!(outcomes, [Ok(()), Err(full), Err(other), Ok(())]);
    assert_eq!(log.lost(), 2);
    assert_eq!(losses.lock().unwrap()[0].1.cause, LossCause::Write(full));
    let text = text();
    let lines: Vec<_> = text.lines().collect();
    assert_eq!((lines.len(), lines[1]), (3, "type=SYSCA"));
    assert!(lines[2].starts_with("type=SYSCALL") && lines[2].contains(":4): "));
}

#[test]
fn records_over_the_rate_are_counted() {
    let (log, consumer) = Log::to_consumer();
    let (host, losses) = host(&log, "-r 2");
    make_calls(&host, 7, 500);
    let kept = iter::from_fn(|| consumer.try_recv()).count() as u64;
    assert!(kept >= 2);
    assert_eq!(kept + log.lost(), 500);
    assert_eq!(losses.lock().unwrap()[0].1.cause, LossCause::RateLimit);
}

#[test]
fn a_dropped_consumer_blocks_nobody() {
    let (log, consumer) = Log::to_consumer();
    let (host, _) = host(&log, "-b 2");
    make_calls(&host, 7, 2);
    drop(consumer);
    make_calls(&host, 7, 3);
    assert_eq!(log.lost(), 5);
    assert_eq!(log.flush().unwrap_err().kind(), io::ErrorKind::BrokenPipe);
}

#[test]
fn loading_and_the_daemon_do_not_wait_for_room() {
    let (log, consumer) = Log::to_consumer();
    let host = Host::with(Config::new(log.clone()).rules(rules("-b 1\n-w /a\n-w /b")));
    let daemon = host.task(7, 0);
    host.audit().register_daemon(&daemon).unwrap();
    host.audit().apply(Some(&daemon), "-w /c").unwrap();
    assert_eq!(log.lost(), 0);
    drop((host, log));
    assert_eq!(iter::from_fn(|| consumer.recv()).count(), 5);
}

#[test]
fn a_report_that_panics_does_not_cancel_the_stop() {
    let (log, _) = log_to(|_| Err(io::ErrorKind::StorageFull.into()));
    let (stop, stops) = mpsc::channel();
    let config = (Config::new(log.clone()).rules(rules(&format!("{ONE_RECORD}-f 2"))))
        .on_loss(|_| panic!("standard error is full too"))
        .on_panic(move |loss| stop.send(loss.total).unwrap());
    let host = Host::with(config);
    for total in [1, 2] {
        make_calls(&host, 7, 1);
        log.flush().unwrap_err();
        assert_eq!(stops.try_recv(), Ok(total));
    }
}

#[test]
fn a_handler_may_make_calls_of_its_own() {
    static HOST: OnceLock<Host> = OnceLock::new();
    let (log, _) = Log::to_consumer();
    let config = (Config::new(log.clone()).rules(rules(ONE_RECORD)))
        .on_loss(|_| make_calls(HOST.get().unwrap(), 8, 1));
    make_calls(HOST.get_or_init(|| Host::with(config)), 7, 2);
    assert_eq!(log.lost(), 4);
}

#[test]
fn losses_at_shutdown_are_reported() {
    let (log, _) = log_to(|_| {
        thread::sleep(Duration::from_millis(50));
        Err(io::ErrorKind::StorageFull.into())
    });
    let (host, losses) = host(&log, "");
    make_calls(&host, 7, 1);
    drop((log, host));
    assert_eq!(losses.lock().unwrap().len(), 1);
}

/// A log whose first write has begun, and ends when the sender is dropped.
fn blocked_log(settings: &str) -> (Log, Host, impl Fn() -> String + use<>, mpsc::Sender<()>) {
    let ((release, released), (begin, begun)) = (mpsc::channel(), mpsc::channel());
    let (log, text) = log_to(move |bytes| {
        let _ = (begin.send(()), released.recv());
        Ok(bytes.len())
    });
    let (host, _) = host(&log, settings);
    make_calls(&host, 7, 1);
    begun.recv().unwrap();
    (log, host, text, release)
}

#[test]
fn a_blocked_writer_holds_up_neither_its_successor_nor_the_end() {
    let (log, host, old, release) = blocked_log("-b 3\n--backlog_wait_time 600000");
    make_calls(&host, 7, 2);
    let error = log.flush_within(Duration::from_millis(10)).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::TimedOut);
    assert!(error.to_string().ends_with("not written: 3"), "{error}");
    thread::scope(|scope| {
        scope.spawn(|| make_calls(&host, 7, 2));
        thread::sleep(Duration::from_millis(10));
        log.stop_waiting();
    });
    assert_eq!(log.lost(), 2);

    let new = tempfile::NamedTempFile::new().unwrap();
    log.replace_writer(new.reopen().unwrap()).unwrap();
    drop(release);
    log.flush_within(Duration::MAX).unwrap();
    assert_eq!(old().lines().count(), 1);
    assert_eq!(fs::read_to_string(&new).unwrap().lines().count(), 2);
}

#[test]
fn a_stopped_log_is_dropped_although_its_writer_is_blocked() {
    let (_release, released) = mpsc::channel::<()>();
    let (log, _) = log_to(move |_| released.recv().map(|()| 0).map_err(io::Error::other));
    let (host, losses) = host(&log, "");
    make_calls(&host, 7, 3);
    log.stop_waiting();
    drop((log, host));
    let (_, loss) = losses.lock().unwrap()[0];
    let timed_out = LossCause::Write(io::ErrorKind::TimedOut);
    assert_eq!((loss.records, loss.cause), (3, timed_out));
}

#[test]
fn rotation_under_load_keeps_each_record_once_and_in_order() {
    let files = [(); 20].map(|()| tempfile::NamedTempFile::new().unwrap());
    let log = Log::to_writer(files[0].reopen().unwrap()).unwrap();
    let (host, _) = host(&log, "-b 8");
    for file in &files[1..] {
        make_calls(&host, 7, 50);
        log.replace_writer(file.reopen().unwrap()).unwrap();
    }
    log.flush().unwrap();
    let text = files.map(|file| fs::read_to_string(file).unwrap()).concat();
    assert_eq!(text.lines().count(), 950);
    for (line, serial) in text.lines().zip(1..) {
        assert!(line.contains(&format!(":{serial}): ")), "{serial}: {line}");
    }
    let error = Log::to_fn(|_| ()).replace_writer(io::sink()).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::Unsupported);
}

/// Runs `child` in a forked process, which ends without flushing anything.
#[allow(unsafe_code)]
pub fn in_child(child: impl FnOnce()) {
    // SAFETY: the child uses only the allocator, which the C library keeps usable, and the log.
    let pid = unsafe { libc::fork() };
    if pid == 0 {
        // SAFETY: it only ends a child that hangs.
        unsafe { libc::alarm(30) };
        let failed = catch_unwind(AssertUnwindSafe(child)).is_err();
        // SAFETY: the child must not return into the test harness.
        unsafe { libc::_exit(failed.into()) };
    }
    let mut status = -1;
    // SAFETY: `status` outlives the call.
    assert_eq!(unsafe { libc::waitpid(pid, &mut status, 0) }, pid);
    assert_eq!(status, 0);
}

#[test]
fn a_forked_child_writes_its_records() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let log = Log::to_writer(file.reopen().unwrap()).unwrap();
    let (host, _) = host(&log, "-b 2");
    make_calls(&host, 7, 1);
    log.flush().unwrap();
    for _ in 0..2 {
        in_child(|| {
            make_calls(&host, 8, 10);
            in_child(|| make_calls(&host, 9, 1));
            assert_eq!((log.lost(), log.backlog()), (0, 0));
        });
    }
    make_calls(&host, 7, 1);
    log.flush().unwrap();
    let text = fs::read_to_string(&file).unwrap();
    let counts = [" pid=7 ", " pid=8 ", " pid=9 "].map(|pid| text.matches(pid).count());
    assert_eq!(counts, [2, 20, 2]);
    let serials: HashSet<_> = text.lines().map(|line| line.split(':').nth(1)).collect();
    assert_eq!(serials.len(), 24);
}

#[test]
fn a_child_forked_during_a_write_counts_its_losses() {
    let (log, host, text, release) = blocked_log("-b 2");
    make_calls(&host, 7, 1);
    let own = tempfile::NamedTempFile::new().unwrap();
    in_child(|| {
        make_calls(&host, 8, 5);
        assert_eq!(log.lost(), 5);
        assert!(log.flush().unwrap_err().to_string().contains("forked"));
        log.replace_writer(own.reopen().unwrap()).unwrap();
        make_calls(&host, 8, 3);
    });
    drop(release);
    log.flush().unwrap();
    assert_eq!((text().lines().count(), log.lost()), (2, 0));
    assert_eq!(fs::read_to_string(&own).unwrap().lines().count(), 3);
}

#[test]
fn a_forked_child_can_drop_its_log_and_read_its_consumer() {
    let mut written = Some(Log::to_writer(io::sink()).unwrap());
    let (log, consumer) = Log::to_consumer();
    let (host, _) = host(&log, "");
    make_calls(&host, 7, 1);
    in_child(|| {
        drop(written.take());
        make_calls(&host, 8, 1);
        assert_eq!(iter::from_fn(|| consumer.try_recv()).count(), 2);
    });
}

#[test]
fn a_handler_in_a_forked_child_does_not_wait_for_itself() {
    let (log, _) = log_to(|_| Err(io::ErrorKind::StorageFull.into()));
    let (own, (flushed, outcomes)) = (log.clone(), mpsc::channel());
    let settings = format!("{ONE_RECORD}-b 1\n--backlog_wait_time 600000");
    static HOST: OnceLock<Host> = OnceLock::new();
    let config = (Config::new(log.clone()).rules(rules(&settings))).on_loss(move |_| {
        make_calls(HOST.get().unwrap(), 9, 1);
        flushed.send(own.flush().unwrap_err().kind()).unwrap();
    });
    let host = HOST.get_or_init(|| Host::with(config));
    in_child(|| {
        make_calls(host, 8, 1);
        assert_eq!(outcomes.try_recv(), Ok(io::ErrorKind::Deadlock));
        assert_eq!(log.lost(), 2);
        assert_eq!(log.flush().unwrap_err().kind(), io::ErrorKind::StorageFull);
    });
}
