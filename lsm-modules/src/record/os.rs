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
    return Some(rustix::process::getuid().as_raw());
    #[cfg(not(unix))]
    None
}

/// Standard error without its lock, which a forked child may find held for ever.
pub(super) fn unlocked_stderr() -> io::Result<impl Write> {
    #[cfg(unix)]
    return (std::os::fd::AsFd::as_fd(&io::stderr()).try_clone_to_owned()).map(std::fs::File::from);
    #[cfg(not(unix))]
    Ok(io::stderr())
}

/// A thread of this process, as the scheduler knows it.
pub(super) struct Thread(#[cfg(target_os = "linux")] rustix::thread::Pid);

#[cfg(target_os = "linux")]
impl Thread {
    pub(super) fn current() -> Self {
        Self(rustix::thread::gettid())
    }

    /// The processor time that it has used, if it is running or ready to run.
    pub(super) fn time_if_runnable(&self) -> Option<Duration> {
        let path = format!("/proc/self/task/{}/stat", self.0.as_raw_nonzero());
        let stat = std::fs::read_to_string(path).ok()?;
        // After the name come the state, ten other fields, and two times in hundredths of a second.
        let mut fields = stat.rsplit_once(") ")?.1.strip_prefix("R ")?.split(' ');
        let (user, system) = (fields.nth(10)?, fields.next()?);
        let hundredths = user.parse::<u64>().ok()? + system.parse::<u64>().ok()?;
        Some(Duration::from_millis(10 * hundredths))
    }
}

#[cfg(not(target_os = "linux"))]
impl Thread {
    pub(super) fn current() -> Self {
        Self()
    }

    pub(super) fn time_if_runnable(&self) -> Option<Duration> {
        None
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::sync::mpsc;
    use std::thread;

    use rustix::time::{ClockId, clock_gettime};

    use super::*;

    #[test]
    fn only_a_runnable_thread_has_a_time_and_it_is_its_own() {
        let used = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
        while used() < Duration::from_millis(60) {}
        let time = Thread::current().time_if_runnable().unwrap();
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
