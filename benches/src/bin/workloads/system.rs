//! The system calls that the standard library does not offer.
#![allow(unsafe_code)]

use std::{io, mem, ptr};

fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    match result {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(result),
    }
}

/// Keeps this process and its children on one core. Waking another core takes far longer, and
/// far less steadily, than anything measured here.
pub fn stay_on_this_core() -> io::Result<()> {
    // SAFETY: zeros are an empty set, `CPU_SET` checks its index, and the size given is the set's.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        libc::CPU_SET(check(libc::sched_getcpu())? as usize, &mut set);
        check(libc::sched_setaffinity(0, size_of_val(&set), &set))?;
    }
    Ok(())
}

/// Forks a child that exits at once, and waits for it.
pub fn fork_and_wait() -> io::Result<()> {
    // SAFETY: the child calls only `_exit`, which is safe after a fork; no status is asked for.
    unsafe {
        match check(libc::fork())? {
            0 => libc::_exit(0),
            child => check(libc::waitpid(child, ptr::null_mut(), 0))?,
        };
    }
    Ok(())
}

/// `getpid`, `getuid` and `umask`.
pub fn trivial_calls() {
    // SAFETY: these calls take no pointer and cannot fail.
    unsafe {
        libc::getpid();
        libc::getuid();
        libc::umask(0o022);
    }
}
