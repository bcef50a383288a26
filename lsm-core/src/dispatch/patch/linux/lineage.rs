//! Tells a forked child from its kin without a system call, and keeps it out of its parent's memory.

#![allow(unsafe_code)]

use core::ffi::CStr;
use core::mem::ManuallyDrop;
use core::ops::Deref;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicI32, AtomicU64};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};

static FORKS: AtomicU64 = AtomicU64::new(0);
static LINEAGE: AtomicU64 = AtomicU64::new(0);

const NONE: RawFd = -1;
/// The descriptor of the one [`Uninherited`] file.
static UNINHERITED: AtomicI32 = AtomicI32::new(NONE);

/// A number that changes in the child at each `fork`, and differs between siblings.
pub(super) fn current() -> u64 {
    LINEAGE.load(SeqCst)
}

pub(super) fn before_fork() {
    FORKS.fetch_add(1, SeqCst);
}

pub(super) fn in_child() {
    const LARGE_ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = current()
        .wrapping_add(FORKS.load(SeqCst))
        .wrapping_mul(LARGE_ODD);
    LINEAGE.store(mixed, SeqCst);

    // One is open only if a signal handler forked in the middle of a switch. That switch may be
    // about to write to the number, so the number stays taken, by something that cannot be written.
    let inherited = UNINHERITED.load(SeqCst);
    if inherited != NONE {
        // SAFETY: the descriptor belongs to an `Uninherited`, which closes it only if still listed.
        unsafe {
            let replace = |inert: File| libc::dup3(inert.as_raw_fd(), inherited, libc::O_CLOEXEC);
            if !open(c"/", libc::O_PATH).is_ok_and(|inert| replace(inert) == inherited) {
                libc::close(UNINHERITED.swap(NONE, SeqCst));
            }
        }
    }
}

/// `File::open`, which would allocate for a long path.
pub(super) fn open(path: &CStr, flags: i32) -> io::Result<File> {
    loop {
        // SAFETY: the path is a C string.
        let descriptor = unsafe { libc::open(path.as_ptr(), flags | libc::O_CLOEXEC) };
        if descriptor >= 0 {
            // SAFETY: nothing else owns the new descriptor.
            return Ok(unsafe { File::from_raw_fd(descriptor) });
        }
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
}

/// A file on which every operation fails in a forked child. There is one at a time, under the lock.
pub(super) struct Uninherited(ManuallyDrop<File>);

impl Uninherited {
    pub(super) fn open(path: &CStr) -> io::Result<Self> {
        loop {
            let opener = current();
            let file = Self(ManuallyDrop::new(open(path, libc::O_RDWR)?));
            UNINHERITED.store(file.as_raw_fd(), SeqCst);
            // A fork just before the store would have missed it.
            if current() == opener {
                return Ok(file);
            }
        }
    }
}

impl Deref for Uninherited {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}

impl Drop for Uninherited {
    fn drop(&mut self) {
        if UNINHERITED.swap(NONE, SeqCst) != NONE {
            // SAFETY: the file is not used again.
            unsafe { ManuallyDrop::drop(&mut self.0) };
        }
    }
}
