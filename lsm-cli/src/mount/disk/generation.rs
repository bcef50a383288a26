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
    /// `None` if the file system of `root` gives no handles.
    pub fn of_file_system(root: impl AsFd) -> Option<Self> {
        // Handles that serve only for comparing are newer, and more file systems give them.
        [libc::AT_HANDLE_FID, 0]
            .map(|flags| Self { flags })
            .into_iter()
            .find(|generations| generations.read(&root).is_ok())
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
