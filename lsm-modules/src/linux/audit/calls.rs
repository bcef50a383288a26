//! Sets of calls, and the classes that `perm=` goes by.

use std::sync::LazyLock;

use crate::{Arch, Syscall};

/// Call numbers that the index tells apart. The last stands for every higher number too, so a rule
/// cannot name it.
pub(super) const CALLS: usize = 1024;

/// The place of call `number` in a [`CallSet`] or an index.
#[inline]
pub(super) fn slot(number: u32) -> usize {
    (number as usize).min(CALLS - 1)
}

/// A set of call [slots](slot).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct CallSet([u64; CALLS / 64]);

impl CallSet {
    pub(super) const NONE: Self = Self([0; CALLS / 64]);
    pub(super) const ALL: Self = Self([u64::MAX; CALLS / 64]);

    /// The calls that auditctl adds to a rule for `perm=`.
    pub(super) fn of_class(arch: Arch, perm: Perm) -> Self {
        let mut calls = Self::NONE;
        if perm.is_empty() {
            return calls;
        }
        for (slot, class) in CLASSES[arch as usize].iter().enumerate() {
            // Its lists have only the names that 64-bit machines use.
            let is_32_bit = |n: &str| n.ends_with("32") || n.ends_with("64") || n == "socketcall";
            if class.possible().intersects(perm) && !arch.call_name(slot).is_some_and(is_32_bit) {
                calls.insert(slot);
            }
        }
        calls
    }

    pub(super) fn add_all(&mut self, other: &Self) {
        for (word, other) in self.0.iter_mut().zip(&other.0) {
            *word |= other;
        }
    }

    pub(super) fn includes(&self, other: &Self) -> bool {
        (self.0.iter().zip(&other.0)).all(|(word, other)| word & other == *other)
    }

    pub(super) fn insert(&mut self, slot: usize) {
        self.0[slot / 64] |= 1 << (slot % 64);
    }

    #[inline]
    pub(super) fn contains(&self, slot: usize) -> bool {
        self.0[slot / 64] >> (slot % 64) & 1 != 0
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = usize> {
        (0..CALLS).filter(|&slot| self.contains(slot))
    }

    /// Removes the calls of `other`, and tells whether there were any.
    pub(super) fn remove_all(&mut self, other: &Self) -> bool {
        let mut removed = 0;
        for (word, other) in self.0.iter_mut().zip(&other.0) {
            removed |= *word & other;
            *word &= !other;
        }
        removed != 0
    }
}

bitflags::bitflags! {
    /// The kinds of access of `-p` and `perm=`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub(super) struct Perm: u8 {
        const READ = 1;
        const WRITE = 2;
        const EXEC = 4;
        const ATTR = 8;
    }
}

impl Perm {
    pub(super) const LETTERS: [(char, Self); 4] = [
        ('r', Self::READ),
        ('w', Self::WRITE),
        ('x', Self::EXEC),
        ('a', Self::ATTR),
    ];

    pub(super) fn letters(self) -> String {
        let letters = Self::LETTERS.iter().filter(|(_, bit)| self.contains(*bit));
        letters.map(|(letter, _)| letter).collect()
    }
}

/// How to tell which kinds of access a call makes: one or two [`Perm`] bits, or where to look.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Class(u8);

pub(super) type Classes = [[Class; CALLS]; Arch::ALL.len()];

pub(super) static CLASSES: LazyLock<Classes> = LazyLock::new(|| {
    Arch::ALL.map(|arch| std::array::from_fn(|slot| Class::of(arch.call_name(slot).unwrap_or(""))))
});

impl Class {
    const OPENAT: Self = Self(0x10);
    const OPEN: Self = Self(0x11);
    const OPENAT2: Self = Self(0x12);
    const SOCKETCALL: Self = Self(0x13);

    #[rustfmt::skip]
    fn of(call: &str) -> Self {
        let fixed = match call {
            "openat" => return Self::OPENAT,
            "open" => return Self::OPEN,
            "openat2" => return Self::OPENAT2,
            "socketcall" => return Self::SOCKETCALL,
            "execve" | "execveat" => Perm::EXEC,
            "link" | "linkat" => Perm::WRITE | Perm::ATTR,
            "quotactl" => Perm::READ | Perm::WRITE,
            "acct" | "bind" | "creat" | "fallocate" | "ftruncate" | "ftruncate64" | "mkdir"
            | "mkdirat" | "mknod" | "mknodat" | "quotactl_fd" | "rename" | "renameat" | "renameat2"
            | "rmdir" | "swapon" | "symlink" | "symlinkat" | "truncate" | "truncate64" | "unlink"
            | "unlinkat" => Perm::WRITE,
            "fgetxattr" | "file_getattr" | "flistxattr" | "getxattr" | "getxattrat" | "lgetxattr"
            | "listxattr" | "listxattrat" | "llistxattr" | "readlink" | "readlinkat" => Perm::READ,
            "chmod" | "chown" | "chown32" | "fchmod" | "fchmodat" | "fchmodat2" | "fchown"
            | "fchown32" | "fchownat" | "file_setattr" | "fremovexattr" | "fsetxattr" | "lchown"
            | "lchown32" | "lremovexattr" | "lsetxattr" | "removexattr" | "removexattrat"
            | "setxattr" | "setxattrat" => Perm::ATTR,
            _ => Perm::empty(),
        };
        Self(fixed.bits())
    }

    /// Every kind of access that some call of this class makes.
    pub(super) fn possible(self) -> Perm {
        match self {
            Self::OPENAT | Self::OPEN | Self::OPENAT2 => Perm::READ | Perm::WRITE,
            Self::SOCKETCALL => Perm::WRITE,
            Self(fixed) => Perm::from_bits_retain(fixed),
        }
    }

    #[inline]
    pub(super) fn access(self, call: &Syscall<'_>) -> Perm {
        if self == Self::OPENAT {
            open_access(call.args[2])
        } else if self.0 < Self::OPENAT.0 {
            Perm::from_bits_retain(self.0)
        } else if self == Self::OPEN {
            open_access(call.args[1])
        } else {
            self.rare_access(call)
        }
    }

    #[cold]
    fn rare_access(self, call: &Syscall<'_>) -> Perm {
        const SYS_BIND: u64 = 2;
        match (self, call.open_how) {
            (Self::OPENAT2, Some(flags)) => open_access(flags.bits().into()),
            (Self::SOCKETCALL, _) if call.args[0] != SYS_BIND => Perm::empty(),
            // An openat2 whose flags the host left out must not slip past a watch.
            _ => self.possible(),
        }
    }
}

#[inline]
fn open_access(flags: u64) -> Perm {
    const BOTH: Perm = Perm::READ.union(Perm::WRITE);
    static BY_MODE: [Perm; 4] = [Perm::READ, Perm::WRITE, BOTH, BOTH];
    BY_MODE[flags as usize & 3]
}
