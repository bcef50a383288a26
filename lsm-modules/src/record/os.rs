//! All that the log needs of the operating system beyond `std`, with a stand-in where a system
//! lacks it.

use std::io::{self, Write};
use std::time::Duration;

/// Has the C library call `last_words` when `main` returns or `exit` is called.
#[allow(unsafe_code)]
pub(super) fn at_exit(last_words: extern "C" fn()) {
    // SAFETY: `atexit` only keeps the pointer, and a safe function may be called at any time. It
    // fails only for lack of memory.
    unsafe { libc::atexit(last_words) };
}

/// This process's real user, if the system numbers its users.
pub(super) fn user() -> Option<u32> {
    #[cfg(unix)]
    if !crate::base::stands_in() {
        return Some(rustix::process::getuid().as_raw());
    }
    None
}

/// Writes to standard error without its lock, which a forked child may find held for ever.
pub(super) fn write_stderr_unlocked(bytes: &[u8]) -> io::Result<()> {
    #[cfg(unix)]
    if !crate::base::stands_in() {
        let own = std::os::fd::AsFd::as_fd(&io::stderr()).try_clone_to_owned()?;
        return std::fs::File::from(own).write_all(bytes);
    }
    io::stderr().write_all(bytes)
}

/// Whether standard error is known to have room for a line.
#[allow(unsafe_code)]
pub(super) fn stderr_has_room() -> bool {
    #[cfg(unix)]
    if !crate::base::stands_in() {
        let mut stderr = libc::pollfd {
            fd: libc::STDERR_FILENO,
            events: libc::POLLOUT,
            revents: 0,
        };
        // SAFETY: `poll` is given one `pollfd`, and does not keep the pointer.
        unsafe { libc::poll(&raw mut stderr, 1, 0) };
        return stderr.revents == libc::POLLOUT;
    }
    false
}

/// A thread of this process, by the scheduler's file for it if the system has one.
pub(super) struct Thread(Option<std::fs::File>);

impl Thread {
    /// Opens its file now, since whoever asks later may be under a seccomp filter that forbids it.
    pub(super) fn current() -> Self {
        #[cfg(target_os = "linux")]
        if !crate::base::stands_in() {
            return Self(std::fs::File::open("/proc/thread-self/stat").ok());
        }
        Self(None)
    }

    /// The processor time that it has used, if it is known to be running or ready to run.
    pub(super) fn time_if_runnable(&self) -> Option<Duration> {
        let stat = read_start(self.0.as_ref()?)?;
        // After the name come the state, ten other fields, and two times in hundredths of a second.
        let mut fields = stat.rsplit_once(") ")?.1.strip_prefix("R ")?.split(' ');
        let (user, system) = (fields.nth(10)?, fields.next()?);
        let hundredths = user.parse::<u64>().ok()? + system.parse::<u64>().ok()?;
        Some(Duration::from_millis(10 * hundredths))
    }
}

/// The start of a file that several threads may read at once.
fn read_start(_file: &std::fs::File) -> Option<String> {
    #[cfg(unix)]
    {
        let mut start = [0; 512];
        let len = std::os::unix::fs::FileExt::read_at(_file, &mut start, 0).ok()?;
        Some(String::from_utf8_lossy(&start[..len]).into_owned())
    }
    #[cfg(not(unix))]
    None
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::sync::mpsc;
    use std::thread;

    use rustix::time::{ClockId, clock_gettime};

    use super::*;
    use crate::base::stands_in;
    use crate::record::{Log, Message, Outcome};

    #[test]
    fn a_record_names_the_user_or_says_that_it_is_unset() {
        let (log, records) = Log::to_consumer();
        log.write_from(None, &Message::new(Outcome::Success));
        let uid = match stands_in() {
            true => u32::MAX,
            false => rustix::process::getuid().as_raw(),
        };
        let record = records.recv().unwrap();
        assert!(record.body().contains(&format!(" uid={uid} ")), "{record}");
    }

    #[test]
    fn a_blocked_sink_frees_its_senders_and_every_record_is_accounted_for() {
        const SENT: u64 = 20_000;
        let (reader, writer) = io::pipe().unwrap();
        let log = Log::to_writer(writer).unwrap();
        (0..SENT).for_each(|_| log.write_from(None, &Message::new(Outcome::Success)));
        let lost = log.lost();
        let reader = thread::spawn(|| io::read_to_string(reader).unwrap());
        log.flush().unwrap();
        drop(log);
        let written = reader.join().unwrap().matches("type=TRUSTED_APP").count() as u64;
        assert!(lost > 0 && written + lost == SENT, "{written} and {lost}");
    }

    #[test]
    fn only_a_runnable_thread_has_a_time_and_it_is_its_own() {
        let used = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
        while used() < Duration::from_millis(60) {}
        let time = Thread::current().time_if_runnable();
        assert_eq!(time.is_none(), stands_in());
        let Some(time) = time else { return };
        assert!(
            time >= Duration::from_millis(30) && time <= used(),
            "{time:?}"
        );

        let (send, receive) = mpsc::channel();
        let (_keep, asleep) = mpsc::channel::<()>();
        thread::spawn(move || (send.send(Thread::current()), asleep.recv()));
        let sleeper = receive.recv().unwrap();
        assert!((0..3000).any(|_| {
            thread::sleep(Duration::from_millis(10));
            sleeper.time_if_runnable().is_none()
        }));
    }
}
