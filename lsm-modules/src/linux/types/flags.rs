//! Sets of bits with Linux's values.

/// Defines a set of bits. The bitflags crate would put its own types in the public API.
macro_rules! flags {
    (
        $(#[$doc:meta])*
        $name:ident($bits:ty) { $($(#[$flag_doc:meta])* $flag:ident = $value:expr;)* }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, lsm_core::Inspect)]
        #[repr(transparent)]
        pub struct $name($bits);

        impl $name {
            /// No bit set.
            pub const NONE: Self = Self(0);
            $($(#[$flag_doc])* pub const $flag: Self = Self($value as $bits);)*

            /// Wraps Linux's value. Bits without a name here are kept.
            #[inline]
            pub const fn from_bits(bits: $bits) -> Self {
                Self(bits)
            }

            /// Linux's value.
            #[inline]
            pub const fn bits(self) -> $bits {
                self.0
            }

            /// Whether every bit of `other` is set.
            #[inline]
            pub const fn contains(self, other: Self) -> bool {
                self.0 & other.0 == other.0
            }

            /// Whether any bit of `other` is set.
            #[inline]
            pub const fn intersects(self, other: Self) -> bool {
                self.0 & other.0 != 0
            }
        }

        impl std::ops::BitOr for $name {
            type Output = Self;

            #[inline]
            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }

        impl std::ops::BitOrAssign for $name {
            #[inline]
            fn bitor_assign(&mut self, other: Self) {
                self.0 |= other.0;
            }
        }

        impl std::ops::BitAnd for $name {
            type Output = Self;

            #[inline]
            fn bitand(self, other: Self) -> Self {
                Self(self.0 & other.0)
            }
        }
    };
}
pub(super) use flags;

flags! {
    /// What a task wants to do with an inode or an open file: Linux's `MAY_*` mask.
    Access(u32) {
        /// Execute a file, or search a directory.
        EXEC = 0x1;
        /// Write a file, or add and remove a directory's entries.
        WRITE = 0x2;
        /// Read a file, or list a directory.
        READ = 0x4;
        /// Beside `WRITE`: the writes only append. Beside `READ` alone: the open has `O_APPEND`.
        APPEND = 0x8;
        /// The task only asks, as with `access(2)`.
        ACCESS = 0x10;
        /// Beside `EXEC`: the directory is to become the task's working directory or its root.
        CHDIR = 0x40;
        /// Beside `READ` or `WRITE`: the task opens nothing, as with `truncate(2)` or
        /// `getxattr(2)`. This bit is not Linux's, which marks the opens instead.
        NO_OPEN = 0x1_0000;
        /// In place of `APPEND`, for an open that also truncates. Linux has one bit for both.
        APPEND_AFTER_TRUNC = 0x2_0000;
    }
}

flags! {
    /// The flags of `open(2)`, with this platform's `O_*` values.
    OpenFlags(u32) {
        /// `O_RDONLY`. It has no bit: ask [`OpenFlags::access`] instead of testing for it.
        RDONLY = libc::O_RDONLY;
        /// `O_WRONLY`.
        WRONLY = libc::O_WRONLY;
        /// `O_RDWR`.
        RDWR = libc::O_RDWR;
        /// `O_CREAT`.
        CREAT = libc::O_CREAT;
        /// `O_TRUNC`.
        TRUNC = libc::O_TRUNC;
        /// `O_APPEND`.
        APPEND = libc::O_APPEND;
        /// The file is opened by `execve(2)`: Linux's `__FMODE_EXEC`.
        EXEC = 0x20;
        /// The host does not know whether the task gave `O_CREAT`, `O_EXCL` or `O_NOCTTY`, so a BPF
        /// program that reads `f_flags` on `file_open` faults. This bit is not Linux's.
        INCOMPLETE = 0x8000_0000_u32;
    }
}

impl OpenFlags {
    /// What opening with these flags asks of the inode, for
    /// [`inode_permission`](crate::Hooks::inode_permission).
    #[inline]
    pub fn access(self) -> Access {
        let access = match Self(self.0 & 3) {
            Self::RDONLY if self.contains(Self::EXEC) => Access::EXEC,
            Self::RDONLY => Access::READ,
            Self::WRONLY => Access::WRITE,
            _ => Access::READ | Access::WRITE,
        };
        // Truncation destroys data, so with it `O_APPEND` no longer means "only appends".
        access
            | match (self.contains(Self::TRUNC), self.contains(Self::APPEND)) {
                (false, false) => Access::NONE,
                (false, true) => Access::APPEND,
                (true, false) => Access::WRITE,
                (true, true) => Access::WRITE | Access::APPEND_AFTER_TRUNC,
            }
    }
}

flags! {
    /// The protection of a mapping: `PROT_*`.
    Prot(u32) {
        /// `PROT_READ`.
        READ = libc::PROT_READ;
        /// `PROT_WRITE`.
        WRITE = libc::PROT_WRITE;
        /// `PROT_EXEC`.
        EXEC = libc::PROT_EXEC;
    }
}

flags! {
    /// The flags of `mmap(2)`: `MAP_*`.
    MapFlags(u32) {
        /// `MAP_SHARED`. `MAP_SHARED_VALIDATE` holds this bit too.
        SHARED = libc::MAP_SHARED;
        /// `MAP_PRIVATE`.
        PRIVATE = libc::MAP_PRIVATE;
    }
}
