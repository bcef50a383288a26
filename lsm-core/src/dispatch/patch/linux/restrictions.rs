//! What the process has been forbidden. Asked at each write, since a restriction can come at any
//! time, and a seccomp filter to one thread alone.

#![allow(unsafe_code)]

use core::ffi::{c_int, c_ulong};
use std::os::unix::fs::FileExt;

use super::lineage::open;

pub(super) fn memory_deny_write_execute() -> bool {
    const PR_GET_MDWE: c_int = 66;
    // Kernels before 6.3 lack it, and return -1.
    query(PR_GET_MDWE) > 0
}

/// Whether this thread may be under a seccomp filter.
///
/// `/proc` is asked first, since a filter may look at `prctl`'s request and kill on a new one. Its
/// "no" is checked, since in a jail it may describe another process.
pub(super) fn may_be_filtered() -> bool {
    let listed = status_lists_a_filter();
    listed == Some(true)
        || match query(libc::PR_GET_SECCOMP) {
            0 => false,
            // The answer of an emulator, of a kernel without seccomp, or of a filter.
            -1 => listed.is_none(),
            _ => true,
        }
}

fn status_lists_a_filter() -> Option<bool> {
    const FIELD: &[u8] = b"\nSeccomp:\t";
    let status = open(c"/proc/thread-self/status", libc::O_RDONLY).ok()?;
    // Room for some hundreds of groups, which come before the field.
    let mut text = [0; 8192];
    let len = status.read_at(&mut text, 0).ok()?;
    let mut windows = text[..len].windows(FIELD.len() + 1);
    windows.find_map(|window| Some(window.strip_prefix(FIELD)? != b"0"))
}

fn query(request: c_int) -> c_int {
    let unused: c_ulong = 0;
    // SAFETY: neither request above takes a pointer.
    unsafe { libc::prctl(request, unused, unused, unused, unused) }
}
