//! Which system call a caller is waiting in.
//!
//! This is a hint and no proof. `io_uring` runs its work as another call returns, and a call made
//! by `int 0x80` has another's number. So it may add checks and name a record, but no access may
//! rest on it that the caller could not have otherwise.

use std::thread::{sleep, yield_now};
use std::time::Duration;

use libc::{c_int, c_long};

use super::thread::Thread;

/// Calls that send the same requests.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Access,
    Allocate,
    Chdir,
    Chmod,
    Chown,
    /// From one open file to another.
    Copy,
    Exec,
    GetXattr,
    Ioctl,
    Link,
    List,
    ListXattr,
    Mkdir,
    Mknod,
    Open,
    Read,
    Readlink,
    RemoveXattr,
    Rename,
    Seek,
    SetXattr,
    Stat,
    Statfs,
    Symlink,
    Sync,
    Truncate,
    Unlink,
    Utimes,
    Write,
    /// Any other call, or none that can be told.
    Other,
}

/// The libc crate lacks this one for AArch64 with glibc.
#[cfg(target_arch = "aarch64")]
pub const RENAMEAT: c_long = 38;
#[cfg(not(target_arch = "aarch64"))]
pub const RENAMEAT: c_long = libc::SYS_renameat;

/// `fchmodat2` and the four `*xattrat` have these numbers everywhere.
#[rustfmt::skip]
const CALLS: &[(Kind, &[c_long])] = {
    use libc::*;
    &[
        (Kind::Access, &[SYS_faccessat, SYS_faccessat2]),
        (Kind::Allocate, &[SYS_fallocate]),
        (Kind::Chdir, &[SYS_chdir, SYS_fchdir, SYS_chroot]),
        (Kind::Chmod, &[SYS_fchmod, SYS_fchmodat, 452]),
        (Kind::Chown, &[SYS_fchown, SYS_fchownat]),
        (Kind::Copy, &[SYS_splice, SYS_copy_file_range]),
        (Kind::Exec, &[SYS_execve, SYS_execveat]),
        (Kind::GetXattr, &[SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, 464]),
        (Kind::Ioctl, &[SYS_ioctl]),
        (Kind::Link, &[SYS_linkat]),
        (Kind::List, &[SYS_getdents64]),
        (Kind::ListXattr, &[SYS_listxattr, SYS_llistxattr, SYS_flistxattr, 465]),
        (Kind::Mkdir, &[SYS_mkdirat]),
        (Kind::Mknod, &[SYS_mknodat, SYS_bind]),
        (Kind::Open, &[SYS_openat, SYS_openat2]),
        (Kind::Read, &[SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_preadv2]),
        (Kind::Readlink, &[SYS_readlinkat]),
        (Kind::RemoveXattr, &[SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr, 466]),
        (Kind::Rename, &[RENAMEAT, SYS_renameat2]),
        (Kind::Seek, &[SYS_lseek]),
        (Kind::SetXattr, &[SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, 463]),
        (Kind::Stat, &[SYS_newfstatat, SYS_fstat, SYS_statx]),
        (Kind::Statfs, &[SYS_statfs, SYS_fstatfs]),
        (Kind::Symlink, &[SYS_symlinkat]),
        (Kind::Sync, &[SYS_fsync, SYS_fdatasync]),
        (Kind::Truncate, &[SYS_truncate, SYS_ftruncate]),
        (Kind::Unlink, &[SYS_unlinkat]),
        (Kind::Utimes, &[SYS_utimensat]),
        (Kind::Write, &[SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_pwritev2]),
    ]
};

#[rustfmt::skip]
#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(Kind, &[c_long])] = {
    use libc::*;
    &[
        (Kind::Access, &[SYS_access]),
        (Kind::Chmod, &[SYS_chmod]),
        (Kind::Chown, &[SYS_chown, SYS_lchown]),
        (Kind::Copy, &[SYS_sendfile]),
        (Kind::Link, &[SYS_link]),
        (Kind::List, &[SYS_getdents]),
        (Kind::Mkdir, &[SYS_mkdir]),
        (Kind::Mknod, &[SYS_mknod]),
        (Kind::Open, &[SYS_open, SYS_creat]),
        (Kind::Readlink, &[SYS_readlink]),
        (Kind::Rename, &[SYS_rename]),
        (Kind::Stat, &[SYS_stat, SYS_lstat]),
        (Kind::Symlink, &[SYS_symlink]),
        (Kind::Unlink, &[SYS_unlink, SYS_rmdir]),
        (Kind::Utimes, &[SYS_utime, SYS_utimes, SYS_futimesat]),
    ]
};
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[(Kind, &[c_long])] = &[];

impl Kind {
    pub fn of(number: c_long) -> Self {
        let mut all = CALLS.iter().chain(OLDER_CALLS);
        let found = all.find(|(_, numbers)| numbers.contains(&number));
        found.map_or(Self::Other, |&(kind, _)| kind)
    }
}

#[derive(Clone, Copy)]
pub struct Waiting {
    pub kind: Kind,
    pub number: c_long,
    pub args: [u64; 4],
}

impl Waiting {
    const ELSEWHERE: Self = Self {
        kind: Kind::Other,
        number: -1,
        args: [0; 4],
    };

    /// `None` if `/proc` does not tell.
    pub fn of(thread: &Thread) -> Option<Self> {
        // A caller that has just sent its request may not be asleep yet. This waits up to 2 s.
        for attempt in 0..=20 {
            match &thread.read("syscall").ok()?[..] {
                b"running" if attempt < 4 => yield_now(),
                b"running" => sleep(Duration::from_micros(1 << attempt)),
                line => return Some(Self::parse(line).unwrap_or(Self::ELSEWHERE)),
            }
        }
        None
    }

    /// Reads the format of proc_pid_syscall(5).
    fn parse(line: &[u8]) -> Option<Self> {
        let (number, registers) = str::from_utf8(line).ok()?.split_once(' ')?;
        let number = number.parse().ok()?;
        let registers = registers
            .split(' ')
            .map(|register| u64::from_str_radix(register.strip_prefix("0x")?, 16).ok())
            .collect::<Option<Vec<_>>>()?;
        // A 32-bit program has a low stack. A kernel's worker has no program counter, and shows
        // the call of the thread that made it.
        let [a, b, c, d, _, _, 0x1_0000_0000..=u64::MAX, 1..=u64::MAX] = registers[..] else {
            return None;
        };
        Some(Self {
            kind: Kind::of(number),
            number,
            args: [a, b, c, d],
        })
    }

    /// `None` for `openat2`, whose flags lie in memory that may have changed since.
    pub fn open_flags(&self) -> Option<c_int> {
        match self.number {
            libc::SYS_openat => Some(self.args[2] as c_int),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open => Some(self.args[1] as c_int),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_creat => Some(libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC),
            _ => None,
        }
    }

    /// Whether it is an open that surely has all of `flags`.
    pub fn opens_with(&self, flags: c_int) -> bool {
        self.open_flags().is_some_and(|all| all & flags == flags)
    }

    /// Whether it can walk a path. If not, a walk is some other call's: by `int 0x80`, `open` has
    /// the number of `fstat`, and `openat` that of `preadv`.
    pub fn takes_path(&self) -> bool {
        use libc::*;
        #[rustfmt::skip]
        const ON_DESCRIPTORS: &[c_long] = &[
            SYS_fchdir, SYS_fchmod, SYS_fchown, SYS_fgetxattr, SYS_flistxattr, SYS_fremovexattr,
            SYS_fsetxattr, SYS_fstat, SYS_fstatfs, SYS_ftruncate,
        ];
        use Kind::{Allocate, Copy, Ioctl, List, Read, Seek, Sync, Write};
        !matches!(
            self.kind,
            Allocate | Copy | Ioctl | List | Read | Seek | Sync | Write
        ) && !ON_DESCRIPTORS.contains(&self.number)
    }

    /// Whether it can go on after finding that `name` does not exist. Hold no claim.
    pub fn may_create(&self, thread: &Thread, name: &[u8]) -> bool {
        let is_older = OLDER_CALLS
            .iter()
            .any(|(_, calls)| calls.contains(&self.number));
        let new_path = match self.kind {
            Kind::Open if self.open_flags().is_some() && !self.opens_with(libc::O_CREAT) => {
                return false;
            }
            _ if self.kind == Kind::Other || !self.takes_path() => return true,
            // The first has its flags in memory, and the second an address for a path.
            _ if [libc::SYS_openat2, libc::SYS_bind].contains(&self.number) => return true,
            Kind::Mkdir | Kind::Mknod | Kind::Open => usize::from(!is_older),
            Kind::Link | Kind::Rename | Kind::Symlink if is_older => 1,
            Kind::Symlink => 2,
            Kind::Link | Kind::Rename => 3,
            _ => return false,
        };
        thread.path_at(self.args[new_path]).is_none_or(|path| {
            let mut steps = path
                .rsplit(|&byte| byte == b'/')
                .filter(|step| !step.is_empty());
            // An open follows a symbolic link, to a name that its path lacks.
            steps.next() == Some(name)
                || (self.kind == Kind::Open && steps.all(|step| step != name))
        })
    }

    /// Whether it may read a symbolic link for its own sake, and not to follow it.
    pub fn may_read_link(&self) -> bool {
        // A 32-bit `readlink` has this number.
        #[cfg(target_arch = "x86_64")]
        if self.number == libc::SYS_creat {
            return true;
        }
        matches!(self.kind, Kind::Readlink | Kind::Other)
    }

    /// Whether it is an `access(2)` that goes by the real user.
    pub fn asks_as_real_user(&self) -> bool {
        let is_effective =
            self.number == libc::SYS_faccessat2 && self.args[3] as c_int & libc::AT_EACCESS != 0;
        self.kind == Kind::Access && !is_effective
    }
}
