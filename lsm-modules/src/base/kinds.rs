//! The kinds of file and of port by which a policy gives labels.

use lsm_core::Inspect;

/// The kind of an inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileType {
    /// A regular file.
    Regular,
    /// A directory.
    Directory,
    /// A symbolic link.
    Symlink,
    /// A character device.
    CharDevice,
    /// A block device.
    BlockDevice,
    /// A pipe, with or without a name.
    Fifo,
    /// The name of a Unix socket.
    Socket,
}

/// A protocol within a family, such as `IPPROTO_*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Inspect)]
#[repr(transparent)]
pub struct Protocol(pub u32);

impl Protocol {
    /// The usual protocol for the family and type.
    pub const DEFAULT: Self = Self(0);
    /// `IPPROTO_TCP`.
    pub const TCP: Self = Self(6);
    /// `IPPROTO_UDP`.
    pub const UDP: Self = Self(17);
}
