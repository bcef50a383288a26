//! The names and numbers of architectures, their system calls, and io_uring's operations.

use crate::Arch;

/// Machines that auditctl knows and whose calls no host here reports, with their `AUDIT_ARCH_*`.
pub(super) const OTHER_MACHINES: &[(&str, u32)] = &[
    ("ppc", 0x14),
    ("ppc64", 0x8000_0015),
    ("ppc64le", 0xc000_0015),
    ("riscv32", 0x4000_00f3),
    ("riscv64", 0xc000_00f3),
    ("s390", 0x16),
    ("s390x", 0x8000_0016),
];

/// The operations that Linux audits, and their `IORING_OP_*`.
#[rustfmt::skip]
pub(super) const RING_OPERATIONS: &[(&str, usize)] = &[
    ("sendmsg", 9), ("recvmsg", 10), ("accept", 13), ("connect", 16), ("fallocate", 17),
    ("openat", 18), ("close", 19), ("openat2", 28), ("shutdown", 34), ("renameat", 35),
    ("unlinkat", 36), ("mkdirat", 37), ("symlinkat", 38), ("linkat", 39), ("msg_ring", 40),
    ("fsetxattr", 41), ("setxattr", 42), ("fgetxattr", 43), ("getxattr", 44), ("uring_cmd", 46),
    ("sendmsg_zc", 48), ("waitid", 50), ("futex_wait", 51), ("futex_wake", 52),
    ("futex_waitv", 53), ("fixed_fd_install", 54), ("ftruncate", 55), ("bind", 56), ("listen", 57),
    ("uring_cmd128", 64),
];

/// Newer than the `syscalls` crate, and numbered alike everywhere.
const NEW_CALLS: &[(&str, usize)] = &[("listns", 470), ("rseq_slice_yield", 471)];

impl Arch {
    pub(super) const ALL: [Self; 4] = [Self::X86_64, Self::X86, Self::Aarch64, Self::Arm];

    /// The machine that rules are read for, unless the host names one.
    pub(super) const DEFAULT: Self = if cfg!(target_arch = "aarch64") {
        Self::Aarch64
    } else if cfg!(target_arch = "arm") {
        Self::Arm
    } else if cfg!(target_arch = "x86") {
        Self::X86
    } else {
        Self::X86_64
    };

    /// `AUDIT_ARCH_*`.
    pub(super) fn code(self) -> u32 {
        match self {
            Self::X86_64 => 0xc000_003e,
            Self::X86 => 0x4000_0003,
            Self::Aarch64 => 0xc000_00b7,
            Self::Arm => 0x4000_0028,
        }
    }

    pub(super) fn from_code(code: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|arch| arch.code() == code)
    }

    pub(super) fn machine_name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::X86 => "i386",
            Self::Aarch64 => "aarch64",
            Self::Arm => "arm",
        }
    }

    /// What `b32` and `b64` mean on this machine.
    pub(super) fn family(self) -> [Self; 2] {
        match self {
            Self::X86_64 | Self::X86 => [Self::X86, Self::X86_64],
            Self::Aarch64 | Self::Arm => [Self::Arm, Self::Aarch64],
        }
    }

    pub(super) fn call_name(self, number: usize) -> Option<&'static str> {
        let name = match self {
            Self::X86_64 => syscalls::x86_64::Sysno::new(number).map(|call| call.name()),
            Self::X86 => syscalls::x86::Sysno::new(number).map(|call| call.name()),
            Self::Aarch64 => syscalls::aarch64::Sysno::new(number).map(|call| call.name()),
            Self::Arm => syscalls::arm::Sysno::new(number).map(|call| call.name()),
        };
        match name {
            Some("r#break") => Some("break"),
            Some("fstatat") => Some("newfstatat"),
            Some(name) => Some(name),
            None => (self.more_names().find(|call| call.1 == number)).map(|call| call.0),
        }
    }

    pub(super) fn call_number(self, name: &str) -> Option<usize> {
        let name = match name {
            "pread" => "pread64",
            "pwrite" => "pwrite64",
            _ => name,
        };
        let number = match self {
            Self::X86_64 => name.parse().map(|call: syscalls::x86_64::Sysno| call.id()),
            Self::X86 => name.parse().map(|call: syscalls::x86::Sysno| call.id()),
            Self::Aarch64 => name.parse().map(|call: syscalls::aarch64::Sysno| call.id()),
            Self::Arm => name.parse().map(|call: syscalls::arm::Sysno| call.id()),
        };
        (number.ok().map(|number| number as usize))
            .or_else(|| Some(self.more_names().find(|call| call.0 == name)?.1))
    }

    /// The names that auditctl has and the crate lacks.
    #[rustfmt::skip]
    fn more_names(self) -> impl Iterator<Item = &'static (&'static str, usize)> {
        let own: &[(&str, usize)] = match self {
            Self::X86_64 => &[],
            Self::X86 => &[
                ("break", 17), ("madvise1", 219), ("sys_kexec_load", 283),
                ("sched_rr_get_interval64", 423),
            ],
            Self::Aarch64 => &[("getdents", 61), ("newfstatat", 79), ("newfstat", 80)],
            Self::Arm => &[
                ("time", 13), ("umount", 22), ("stime", 25), ("alarm", 27), ("utime", 30),
                ("getrlimit", 76), ("select", 82), ("readdir", 89), ("mmap", 90),
                ("socketcall", 102), ("syscall", 113), ("ipc", 117), ("llseek", 140),
                ("newselect", 142), ("sysctl", 149), ("fadvise64_64", 270),
                ("sync_file_range", 341), ("sched_rr_get_interval64", 423),
            ],
        };
        own.iter().chain(NEW_CALLS)
    }
}
