//! The system call that each request is audited as.
//!
//! A request gives a likely call and some of its arguments. Where `/proc` shows the caller in a
//! call that sends such a request, that one takes its place.

use fuser::RenameFlags;
use libc::c_long;
use lsm_modules::{Iattr, OpenFlags};

use super::waiting::{Kind, RENAMEAT, Waiting};

/// An argument that the request does not give, such as a pointer or a descriptor.
pub const ANY: u64 = u64::MAX;

/// The flags that the kernel keeps from the server.
pub const HIDDEN_FLAGS: u32 = (libc::O_CREAT | libc::O_EXCL | libc::O_NOCTTY).cast_unsigned();

#[derive(Clone, Copy)]
pub struct Call {
    /// What a denial's message calls it.
    pub name: &'static str,
    pub number: c_long,
    pub args: [u64; 4],
    pub unknown_bits: [u32; 4],
    /// The `flags` of a call that has them after its fourth argument.
    pub flags: Option<u64>,
    /// Those of an open.
    pub open_flags: Option<OpenFlags>,
    pub part: Part,
}

/// What a request is to its system call.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Whole,
    /// The call goes on, and is recorded by a later request unless this one is denied.
    Step,
    /// It is the last that the server hears of a call of any kind.
    Last,
    /// Its caller need not be waiting for it.
    Background,
}

macro_rules! call {
    ($number:ident $(, $arg:expr)*) => {
        Call::new(&stringify!($number)["SYS_".len()..], libc::$number, &[$($arg as u64),*])
    };
}
pub(crate) use call;

impl Call {
    pub fn new(name: &'static str, number: c_long, given: &[u64]) -> Self {
        let mut args = [ANY; 4];
        args[..given.len()].copy_from_slice(given);
        Self {
            name,
            number,
            args: args.map(|arg| if arg == ANY { 0 } else { arg }),
            unknown_bits: args.map(|arg| if arg == ANY { u32::MAX } else { 0 }),
            flags: None,
            open_flags: None,
            part: Part::Whole,
        }
    }

    pub fn with_flags(self, flags: u32) -> Self {
        let flags = Some(flags.into());
        Self { flags, ..self }
    }

    pub fn with_part(self, part: Part) -> Self {
        Self { part, ..self }
    }

    /// One step of a path.
    pub fn lookup() -> Self {
        Self {
            name: "lookup",
            // So that a watch for reading and one for writing both record it.
            args: [0, 0, libc::O_RDWR as u64, 0],
            ..call!(SYS_openat).with_part(Part::Step)
        }
    }

    /// `mode` is that of a file to create.
    pub fn open(flags: OpenFlags, mode: Option<u32>) -> Self {
        if flags.contains(OpenFlags::EXEC) {
            return call!(SYS_execve);
        }
        let mut call = call!(
            SYS_openat,
            ANY,
            ANY,
            flags.bits(),
            mode.map_or(ANY, u64::from)
        );
        let hidden = mode.map_or(HIDDEN_FLAGS, |_| libc::O_NOCTTY.cast_unsigned());
        call.unknown_bits[2] = hidden | libc::O_CLOEXEC.cast_unsigned();
        call.open_flags = Some(flags);
        call
    }

    pub fn rename(flags: RenameFlags) -> Self {
        let call = if flags.is_empty() {
            Self::new("renameat", RENAMEAT, &[])
        } else {
            call!(SYS_renameat2)
        };
        call.with_flags(flags.bits())
    }

    pub fn setattr(attr: &Iattr) -> Self {
        if let Some(size) = attr.size {
            if attr.through_file {
                call!(SYS_ftruncate, ANY, size)
            } else {
                call!(SYS_truncate, ANY, size)
            }
        } else if let Some(mode) = attr.mode {
            call!(SYS_fchmodat, ANY, ANY, mode.permissions())
        } else if attr.atime.is_some() || attr.mtime.is_some() {
            call!(SYS_utimensat)
        } else {
            let uid = attr.uid.map_or(u32::MAX, |uid| uid.0);
            let gid = attr.gid.map_or(u32::MAX, |gid| gid.0);
            call!(SYS_fchownat, ANY, ANY, uid, gid)
        }
    }

    /// Whether the request can have come from that call.
    pub fn fits(&self, waiting: &Waiting) -> bool {
        const TOLD: u32 = (libc::O_ACCMODE | libc::O_TRUNC | libc::O_APPEND).cast_unsigned();
        let flags = self.open_flags.zip(waiting.open_flags());
        match (Kind::of(self.number), waiting.kind) {
            (_, Kind::Other) => false,
            (Kind::Open | Kind::Readlink, _) if self.part != Part::Whole => waiting.takes_path(),
            _ if self.part != Part::Whole => true,
            (Kind::Access, Kind::Chdir) | (Kind::Read | Kind::Write, Kind::Copy) => true,
            (own, shown) => {
                let agree = |(own, shown): (OpenFlags, i32)| {
                    (own.bits() ^ shown.cast_unsigned()) & TOLD == 0
                };
                own == shown && flags.is_none_or(agree)
            }
        }
    }

    /// The call as its caller made it, if that is `waiting`.
    pub fn as_made(self, waiting: Option<Waiting>) -> Self {
        match waiting.filter(|waiting| self.fits(waiting)) {
            Some(Waiting { number, args, .. }) => Self {
                number,
                args,
                unknown_bits: [0; 4],
                ..self
            },
            None => self,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_lookup_is_not_recorded_as_a_call_that_takes_no_path() {
        let recorded = |number| {
            let (kind, args) = (Kind::of(number), [0; 4]);
            let waiting = Waiting { kind, number, args };
            Call::lookup().as_made(Some(waiting)).number
        };
        for number in [libc::SYS_fstat, libc::SYS_preadv, libc::SYS_lseek] {
            assert_eq!(recorded(number), libc::SYS_openat);
        }
        for number in [libc::SYS_statx, libc::SYS_unlinkat, libc::SYS_execve] {
            assert_eq!(recorded(number), number);
        }
    }
}
