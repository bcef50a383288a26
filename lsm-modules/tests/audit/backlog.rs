//! Slow and failing sinks.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::Duration;
use std::{iter, thread};

use lsm_modules::audit::Config;
use lsm_modules::record::{Log, Loss, LossCause};

use crate::host::*;

/// Each call then makes one record, and loading makes none.
const ONE_RECORD: &str = "-a always,exit\n-a never,exclude -F msgtype!=SYSCALL\n";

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

fn make_calls(host: &Host, pid: u32, count: usize) {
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

fn log_to(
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
