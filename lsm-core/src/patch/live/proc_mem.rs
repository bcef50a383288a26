//! Writes code through `/proc/self/mem`, which needs no writable page.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use alloc::string::ToString;
use core::ffi::{c_int, c_ulong};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::Address;
use super::arch::{Arch, Native};
use super::edit::CodeWriter;
use crate::Fallback;

/// Opened for one boot or one switch: kept across `fork`, it would write to the parent.
struct ProcMem(File);

pub(super) fn open() -> Result<Box<dyn CodeWriter>, Fallback> {
    if !Native::kernel_writes_flips_whole() {
        return Err(Fallback::Unsupported);
    }
    // The kernel would let the writes through, but the administrator asked for no new code.
    if memory_deny_write_execute() {
        return Err(Fallback::Forbidden);
    }
    membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE)?;
    let file = File::options().read(true).write(true).open("/proc/self/mem");
    let file = file.map_err(failed("opening /proc/self/mem"))?;
    // A file lock, unlike a mutex, also keeps out other versions of this crate in the process.
    while let Err(error) = file.lock() {
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(failed("locking /proc/self/mem")(error));
        }
    }
    Ok(Box::new(ProcMem(file)))
}

impl CodeWriter for ProcMem {
    fn read(&mut self, at: Address, into: &mut [u8]) -> Result<(), Fallback> {
        let read = self.0.read_exact_at(into, at.0 as u64);
        read.map_err(failed("reading /proc/self/mem"))
    }

    unsafe fn write(&mut self, at: Address, bytes: &[u8]) -> Result<(), Fallback> {
        let written = self.0.write_all_at(bytes, at.0 as u64);
        written.map_err(failed("writing /proc/self/mem"))?;
        // SAFETY: the write succeeded, so the range is mapped.
        unsafe { Native::flush(at, bytes.len()) };
        Ok(())
    }

    fn synchronize(&mut self) -> Result<(), Fallback> {
        membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE)
    }
}

impl Drop for ProcMem {
    fn drop(&mut self) {
        // Closing is not enough while a child of `posix_spawn` shares the lock.
        _ = self.0.unlock();
    }
}

fn memory_deny_write_execute() -> bool {
    const PR_GET_MDWE: c_int = 66;
    let unused: c_ulong = 0;
    // SAFETY: this request takes no pointer. Kernels before 6.3 lack it, and return -1.
    unsafe { libc::prctl(PR_GET_MDWE, unused, unused, unused, unused) > 0 }
}

fn membarrier(command: c_int) -> Result<(), Fallback> {
    // SAFETY: `membarrier` takes no pointer.
    match unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } {
        0 => Ok(()),
        _ => Err(failed("membarrier")(io::Error::last_os_error())),
    }
}

fn failed(operation: &'static str) -> impl Fn(io::Error) -> Fallback {
    move |error| Fallback::System {
        operation,
        message: error.to_string(),
    }
}
