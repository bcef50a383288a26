//! The system call that each request is audited as.
//!
//! Flags, modes and ids stand where the call has them. Pointers and descriptors are 0.

use fuser::RenameFlags;
use lsm_modules::{Iattr, OpenFlags};

const CWD: u64 = libc::AT_FDCWD.cast_unsigned() as u64;

/// The libc crate lacks this one for AArch64 with glibc.
#[cfg(target_arch = "aarch64")]
pub const RENAMEAT: libc::c_long = 38;
#[cfg(not(target_arch = "aarch64"))]
pub const RENAMEAT: libc::c_long = libc::SYS_renameat;

#[derive(Clone, Copy)]
pub struct Call {
    pub name: &'static str,
    pub number: u32,
    pub args: [u64; 4],
    /// The `flags` of a call that has them after its fourth argument.
    pub flags: Option<u64>,
    pub only_if_denied: bool,
}

macro_rules! call {
    ($number:ident $(, $arg:expr)*) => {
        Call::new(&stringify!($number)["SYS_".len()..], libc::$number, &[$($arg as u64),*])
    };
}
pub(crate) use call;

impl Call {
    pub fn new(name: &'static str, number: libc::c_long, given: &[u64]) -> Self {
        let mut args = [0; 4];
        args[..given.len()].copy_from_slice(given);
        Self {
            name,
            number: number as u32,
            args,
            flags: None,
            only_if_denied: false,
        }
    }

    /// A call whose first argument is the directory that its path starts from.
    pub fn at(mut self) -> Self {
        self.args[0] = CWD;
        self
    }

    pub fn with_flags(self, flags: u32) -> Self {
        let flags = Some(flags.into());
        Self { flags, ..self }
    }

    /// One step of a path. The call that it belongs to is unknown, and follows as a request of
    /// its own unless this one is denied.
    pub fn lookup() -> Self {
        Self {
            name: "lookup",
            only_if_denied: true,
            ..call!(SYS_openat, CWD, 0, libc::O_PATH)
        }
    }

    pub fn open(flags: OpenFlags, mode: u32) -> Self {
        if flags.contains(OpenFlags::EXEC) {
            call!(SYS_execve)
        } else {
            call!(SYS_openat, CWD, 0, flags.bits(), mode)
        }
    }

    pub fn rename(flags: RenameFlags) -> Self {
        let call = if flags.is_empty() {
            Self::new("renameat", RENAMEAT, &[CWD, 0, CWD])
        } else {
            call!(SYS_renameat2, CWD, 0, CWD)
        };
        call.with_flags(flags.bits())
    }

    pub fn setattr(attr: &Iattr) -> Self {
        if let Some(size) = attr.size {
            if attr.through_file {
                call!(SYS_ftruncate, 0, size)
            } else {
                call!(SYS_truncate, 0, size)
            }
        } else if let Some(mode) = attr.mode {
            call!(SYS_fchmodat, CWD, 0, mode.permissions())
        } else if attr.atime.is_some() || attr.mtime.is_some() {
            call!(SYS_utimensat, CWD)
        } else {
            let uid = attr.uid.map_or(u32::MAX, |uid| uid.0);
            let chown = call!(
                SYS_fchownat,
                CWD,
                0,
                uid,
                attr.gid.map_or(u32::MAX, |gid| gid.0)
            );
            // The kernel sends an empty change of its own before it writes to a set-id file.
            Self {
                only_if_denied: attr.uid.is_none() && attr.gid.is_none(),
                ..chown
            }
        }
    }
}
