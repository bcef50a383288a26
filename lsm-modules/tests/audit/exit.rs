//! What becomes of queued records when the process ends, and what standard error is told.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, mem, thread};

use lsm_modules::audit::Config;
use lsm_modules::record::Log;

use crate::backlog::{in_child, log_to};
use crate::host::*;
use crate::stalls::{BACKLOG, QUIET, stalled_log, write};

struct Ended {
    code: Option<i32>,
    log: String,
    stderr: String,
    time: Duration,
}

/// Runs the calling test again in a process of its own, where `main` is called with the name of a
/// log file and the result is `None`. The test harness then returns from the real `main`.
fn run(main: impl FnOnce(&Path)) -> Option<Ended> {
    const LOG: &str = "LSM_TEST_EXIT_LOG";
    if let Some(path) = env::var_os(LOG) {
        main(path.as_ref());
        return None;
    }
    let [log, stderr] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    let start = Instant::now();
    let mut child = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .env(LOG, log.path())
        .stdout(Stdio::null())
        .stderr(stderr.reopen().unwrap())
        .spawn()
        .unwrap();
    while child.try_wait().unwrap().is_none() && start.elapsed() < Duration::from_secs(40) {
        thread::sleep(Duration::from_millis(20));
    }
    child.kill().unwrap();
    let [log, stderr] = [log, stderr].map(|file| fs::read_to_string(file).unwrap());
    let (code, time) = (child.wait().unwrap().code(), start.elapsed());
    Some(Ended {
        code,
        log,
        stderr,
        time,
    })
}

impl Ended {
    /// The sum of the losses that standard error was told of.
    fn lost(&self) -> u64 {
        let count = |line: &str| {
            let rest = line.strip_prefix("audit records lost: ").expect(line);
            rest.split(' ').next().unwrap().parse::<u64>().unwrap()
        };
        self.stderr.lines().map(count).sum()
    }

    fn outcome(&self) -> (Option<i32>, u64, u64) {
        (self.code, self.log.lines().count() as u64, self.lost())
    }
}

/// A log that is never dropped, as in a booted stack. It writes 4 kB of lines after each `delay`.
fn slow_log(path: &Path, delay: Duration) -> &'static Log {
    let mut file = File::options().append(true).open(path).unwrap();
    let (log, _) = log_to(move |bytes| {
        thread::sleep(delay);
        let most = &bytes[..bytes.len().min(4096)];
        file.write(&most[..=most.iter().rposition(|&byte| byte == b'\n').unwrap()])
    });
    Box::leak(Box::new(log))
}

const SLOW: Duration = Duration::from_millis(10);

#[test]
fn records_are_written_when_main_returns() {
    if let Some(ended) = run(|path| write(slow_log(path, SLOW), 1000)) {
        assert_eq!(ended.outcome(), (Some(0), 1000, 0));
    }
}

#[test]
fn records_are_written_at_exit() {
    let main = |path: &Path| {
        write(slow_log(path, SLOW), 1000);
        process::exit(3)
    };
    if let Some(ended) = run(main) {
        assert_eq!(ended.outcome(), (Some(3), 1000, 0));
    }
}

#[test]
fn a_child_s_exit_neither_repeats_nor_loses_its_parent_s_records() {
    let main = |path: &Path| {
        let log = slow_log(path, SLOW);
        write(log, 1000);
        in_child(|| {
            let file = File::options().append(true).open(path).unwrap();
            log.replace_writer(file).unwrap();
            write(log, 10);
            process::exit(0)
        });
    };
    if let Some(ended) = run(main) {
        assert_eq!(ended.log.matches("type=TRUSTED_APP").count(), 1010);
        assert_eq!((ended.code, ended.lost()), (Some(0), 0));
    }
}

#[test]
fn a_full_disk_is_reported_at_a_limited_rate_and_in_full() {
    let main = |_: &Path| {
        let log = Log::to_writer(File::create("/dev/full").unwrap()).unwrap();
        write(&log, 5000);
        mem::forget(log);
    };
    if let Some(ended) = run(main) {
        assert_eq!(ended.outcome(), (Some(0), 0, 5000));
        assert!(
            ended
                .stderr
                .contains("(5000 in all): cannot write the log: ")
        );
        assert!(ended.stderr.lines().count() as u64 <= ended.time.as_secs() + 2);
    }
}

#[test]
fn a_stalled_sink_and_an_idle_consumer_cannot_hold_up_the_exit() {
    let main = |_: &Path| {
        let (stalled, unread) = (stalled_log(), Log::to_consumer());
        write(&stalled.0, 100);
        write(&unread.0, 20);
        mem::forget((stalled, unread));
    };
    if let Some(ended) = run(main) {
        assert_eq!(ended.outcome(), (Some(0), 0, 120));
    }
}

#[test]
fn nor_can_a_sink_that_crawls() {
    let main = |path: &Path| write(slow_log(path, Duration::from_millis(300)), BACKLOG);
    if let Some(ended) = run(main) {
        let (code, written, lost) = ended.outcome();
        assert!(code == Some(0) && written > 0 && lost > 0);
        // The write that was under way is counted as lost, and may yet have ended.
        assert!(written + lost >= BACKLOG);
    }
}

#[test]
fn a_handler_hears_of_what_the_exit_leaves_and_cannot_hold_it_up() {
    let main = |path: &Path| {
        let (stalled, path) = (stalled_log(), path.to_owned());
        let config = Config::new(stalled.0.clone()).rules(rules(QUIET));
        let host = Host::with(config.on_loss(move |loss| {
            fs::write(&path, loss.records.to_string()).unwrap();
            loop {
                thread::park();
            }
        }));
        write(&stalled.0, 100);
        mem::forget((stalled, host));
    };
    if let Some(ended) = run(main) {
        assert_eq!(
            (ended.code, &*ended.log, &*ended.stderr),
            (Some(0), "100", "")
        );
    }
}

#[test]
fn a_stalled_standard_error_holds_up_neither_callers_nor_the_exit() {
    let main = |_: &Path| {
        // Whoever writes to it now waits for ever, as behind a write to a full pipe.
        thread::spawn(|| mem::forget(io::stderr().lock()))
            .join()
            .unwrap();
        let log = Log::to_writer(io::stderr()).unwrap();
        write(&log, BACKLOG + 2000);
        assert_eq!(log.lost(), 2000);
    };
    if let Some(ended) = run(main) {
        assert_eq!(ended.outcome(), (Some(0), 0, 0));
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn nor_does_it_when_no_thread_can_start() {
    use rustix::process::{Resource, Rlimit, setrlimit};

    let main = |_: &Path| {
        let (locked, is_locked) = std::sync::mpsc::channel();
        thread::spawn(move || {
            let _lock = (io::stderr().lock(), locked.send(()));
            thread::sleep(Duration::MAX);
        });
        is_locked.recv().unwrap();
        // Too little room for another stack.
        let sizes = fs::read_to_string("/proc/self/statm").unwrap();
        let pages: u64 = sizes.split(' ').next().unwrap().parse().unwrap();
        let most = Some(pages * 4096 + (1 << 20));
        setrlimit(
            Resource::As,
            Rlimit {
                current: most,
                maximum: most,
            },
        )
        .unwrap();
        assert!(thread::Builder::new().spawn(|| ()).is_err());
        let unread = Log::to_consumer();
        write(&unread.0, 20);
        process::exit(0)
    };
    if let Some(ended) = run(main) {
        assert_eq!(ended.outcome(), (Some(0), 0, 20));
    }
}
