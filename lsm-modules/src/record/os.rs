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
