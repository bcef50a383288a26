//! Telling a file from an earlier one that had its inode number.
//!
//! A file system may give a removed file's number to the next one made, at once. Its file handles
//! differ all the same, since they are meant to go stale: see name_to_handle_at(2).

// Neither rustix nor nix has that call.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use libc::{c_int, c_uint};

const MOST_BYTES: usize = libc::MAX_HANDLE_SZ as usize;
const FUSE_MAGIC: u32 = 0x6573_5546;
/// Linux's `OVL_FILEID_V1`.
const OVERLAY_HANDLE: c_int = 0xf8;

/// The same for an inode throughout its life, and for no later one of its number.
#[derive(PartialEq)]
pub struct Generation {
    kind: c_int,
    handle: Box<[u8]>,
}

/// How one file system is asked for generations.
#[derive(Clone, Copy)]
pub struct Generations {
    flags: c_int,
}

/// `libc::file_handle`, with room for the bytes that follow it.
#[repr(C)]
struct FileHandle {
    len: c_uint,
    kind: c_int,
    bytes: [u8; MOST_BYTES],
}

impl Generations {
    /// `None` unless the file system of `root` gives handles that are known to differ.
    pub fn of_file_system(root: impl AsFd, fs_magic: u32) -> Option<Self> {
        let [to_open, to_compare] = [0, libc::AT_HANDLE_FID].map(|flags| Self { flags });
        if to_open.read(&root).is_ok() {
            // A FUSE server may leave every generation at 0.
            return (fs_magic != FUSE_MAGIC).then_some(to_open);
        }
        // From Linux 6.7 any file system gives handles for comparing, made of the number and a
        // generation that it need never set. An overlay's own kind wraps its layers' real handles.
        (to_compare.read(&root).ok()?.kind == OVERLAY_HANDLE).then_some(to_compare)
    }

    pub fn read(self, inode: impl AsFd) -> io::Result<Generation> {
        let mut found = FileHandle {
            len: MOST_BYTES as c_uint,
            kind: 0,
            bytes: [0; MOST_BYTES],
        };
        let mut mount_id = 0;
        // SAFETY: the path is a C string. `found` begins as a `file_handle` does, and the kernel
        // writes at most `len` bytes after that. Without `AT_HANDLE_MNT_ID_UNIQUE` it writes one
        // `c_int` to `mount_id`. It keeps none of the pointers.
        let status = unsafe {
            libc::name_to_handle_at(
                inode.as_fd().as_raw_fd(),
                c"".as_ptr(),
                (&raw mut found).cast(),
                &raw mut mount_id,
                self.flags | libc::AT_EMPTY_PATH,
            )
        };
        if status != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(Generation {
            kind: found.kind,
            handle: found.bytes[..found.len as usize].into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn handles_that_the_kernel_makes_up_are_not_trusted() {
        let proc = std::fs::File::open("/proc").unwrap();
        assert!(Generations::of_file_system(proc, libc::PROC_SUPER_MAGIC as u32).is_none());
    }
}
