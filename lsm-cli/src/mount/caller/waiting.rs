//! Which system call a caller is waiting in.
//!
//! This is a hint and no proof. `io_uring` runs its work as another call returns, and a 32-bit call
//! has another's number. No access may rest on it.

use std::thread::sleep;
use std::time::Duration;

use libc::c_long;

use super::thread::Thread;

#[derive(Clone, Copy, PartialEq)]
pub enum Waiting {
    InChown,
    /// In another call that neither opens what its path names nor gives a descriptor for it.
    WithoutOpening,
    /// In the open that the C library's `lchmod` begins with.
    ForPathOnly,
    Elsewhere,
}

const CHOWNS: &[c_long] = &[
    libc::SYS_fchown,
    libc::SYS_fchownat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
];

#[rustfmt::skip]
const NEVER_OPEN: &[c_long] = {
    use libc::*;
    &[
        SYS_newfstatat, SYS_statx, SYS_statfs, SYS_faccessat, SYS_faccessat2, SYS_readlinkat,
        SYS_fchmodat, SYS_utimensat, SYS_truncate, SYS_chdir, SYS_bind,
        SYS_mknodat, SYS_mkdirat, SYS_symlinkat, SYS_linkat, SYS_unlinkat, SYS_renameat2,
        SYS_getxattr, SYS_lgetxattr, SYS_setxattr, SYS_lsetxattr,
        SYS_listxattr, SYS_llistxattr, SYS_removexattr, SYS_lremovexattr,
        super::calls::RENAMEAT,
        // `fchmodat2` and the four `*xattrat`, which have these numbers everywhere.
        452, 463, 464, 465, 466,
    ]
};

#[rustfmt::skip]
#[cfg(target_arch = "x86_64")]
const OLDER_NEVER_OPEN: &[c_long] = {
    use libc::*;
    &[
        SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_chmod, SYS_utime, SYS_utimes,
        SYS_futimesat, SYS_mknod, SYS_mkdir, SYS_symlink, SYS_link, SYS_unlink, SYS_rmdir, SYS_rename,
    ]
};
#[cfg(not(target_arch = "x86_64"))]
const OLDER_NEVER_OPEN: &[c_long] = &[];

impl Waiting {
    /// `None` if `/proc` does not tell.
    pub fn of(thread: &Thread) -> Option<Self> {
        // A caller that has just sent its request may not be asleep yet. This waits up to 2 s.
        for micros in (4..=20).map(|power| 1 << power) {
            match &thread.read("syscall").ok()?[..] {
                b"running" => sleep(Duration::from_micros(micros)),
                line => return Self::parse(str::from_utf8(line).ok()?),
            }
        }
        None
    }

    /// Reads the format of proc_pid_syscall(5).
    fn parse(line: &str) -> Option<Self> {
        let (number, registers) = line.split_once(' ')?;
        let number = number.parse().ok()?;
        let registers = registers
            .split(' ')
            .map(|register| u64::from_str_radix(register.strip_prefix("0x")?, 16).ok())
            .collect::<Option<Vec<_>>>()?;
        // A kernel's worker has no program counter, and shows the call of the thread that made it.
        let [_, _, flags, _, _, _, _, 1..=u64::MAX] = registers[..] else {
            return Some(Self::Elsewhere);
        };
        let has = |wanted: i32| flags as i32 & wanted == wanted;
        let must_fail = number == libc::SYS_openat
            && (has(libc::O_DIRECTORY)
                || (has(libc::O_CREAT | libc::O_EXCL) && !has(libc::O_PATH)));
        Some(if CHOWNS.contains(&number) {
            Self::InChown
        } else if must_fail || NEVER_OPEN.contains(&number) || OLDER_NEVER_OPEN.contains(&number) {
            Self::WithoutOpening
        } else if number == libc::SYS_openat && has(libc::O_PATH | libc::O_NOFOLLOW) {
            Self::ForPathOnly
        } else {
            Self::Elsewhere
        })
    }
}
