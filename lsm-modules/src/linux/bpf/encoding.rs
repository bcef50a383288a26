//! The numbers that Linux 6.12 has where the host's types say the same thing another way.

use crate::{Access, Dev, Family, FileType, Iattr, Inode, Mode, OpenFlags, Prot};
use crate::{SetTime, SockType, Socket};

/// In a `kuid_t` or a `kgid_t`: leave it as it is.
pub const NO_ID: u32 = u32::MAX;

/// The kernel's own encoding, which is not that of `stat(2)`.
pub fn kernel_dev(dev: Dev) -> u32 {
    dev.major() << 20 | dev.minor() & 0xf_ffff
}

/// The encoding that `mknod(2)` takes.
pub fn user_dev(dev: Dev) -> u32 {
    dev.minor() & 0xff | (dev.major() & 0xfff) << 8 | (dev.minor() & !0xff) << 12
}

/// The `FMODE_READ`, `FMODE_WRITE` and `FMODE_EXEC` bits.
pub fn file_mode(flags: OpenFlags) -> u32 {
    (flags.bits().wrapping_add(1) & 3) | (flags & OpenFlags::EXEC).bits()
}

/// The `MAY_*` bits of `inode_permission`. Hosts mark what is not an open, and Linux what is.
#[inline(always)]
pub fn permission_mask(mask: Access, inode: &Inode) -> u32 {
    const MAY_OPEN: u32 = 0x20;
    let opens = !mask.intersects(Access::ACCESS | Access::CHDIR | Access::NO_OPEN)
        && match inode.file_type() {
            FileType::Directory => mask.contains(Access::READ),
            // A write to a socket's name is a connection.
            FileType::Socket => mask != Access::WRITE,
            _ => true,
        };
    let appends = mask.contains(Access::APPEND_AFTER_TRUNC);
    let bit = |is_set, bit| if is_set { bit } else { 0 };
    let shared = mask.bits() & !(Access::NO_OPEN | Access::APPEND_AFTER_TRUNC).bits();
    shared | bit(opens, MAY_OPEN) | bit(appends, Access::APPEND.bits())
}

/// A new directory's mode has no type, and no set-id bit.
pub fn directory_mode(mode: Mode) -> u32 {
    mode.0 & 0o1777
}

/// What a mapping will allow, which may be more than was asked for. `None` if that depends on a
/// personality that is unknown.
pub fn protection(asked: Prot, personality: impl FnOnce() -> Option<u32>) -> Option<Prot> {
    const READ_IMPLIES_EXEC: u32 = 0x40_0000;
    let may_gain = asked.contains(Prot::READ) && !asked.contains(Prot::EXEC);
    Some(match may_gain && personality()? & READ_IMPLIES_EXEC != 0 {
        true => asked | Prot::EXEC,
        false => asked,
    })
}

/// The mode that the inode will have, with its type.
pub fn new_mode(attr: &Iattr, inode: &Inode) -> u32 {
    let mode = attr.mode.unwrap_or(inode.mode()).0 & !attr.cleared_bits(inode.mode());
    Mode::new(inode.file_type(), mode).0
}

/// The `ATTR_*` bits.
pub fn changes(attr: &Iattr, inode: &Inode) -> u32 {
    let given = |time| matches!(time, Some(SetTime::At(_)));
    let (cleared, truncates) = (attr.cleared_bits(inode.mode()), attr.size.is_some());
    let sets_times = !truncates && (attr.atime.is_some() || attr.mtime.is_some());
    let touches = [attr.atime, attr.mtime] == [Some(SetTime::Now); 2];
    let through_file = truncates && attr.through_file;
    let sets_ctime = through_file || !(truncates || attr.is_forced());
    let bits = [
        (0, attr.mode.is_some() || inode.mode().0 & cleared != 0), // MODE
        (1, attr.uid.is_some()),                                   // UID
        (2, attr.gid.is_some()),                                   // GID
        (3, truncates),                                            // SIZE
        (4, attr.atime.is_some()),                                 // ATIME
        (5, attr.mtime.is_some() || through_file),                 // MTIME
        (6, sets_ctime),                                           // CTIME
        (7, given(attr.atime)),                                    // ATIME_SET
        (8, given(attr.mtime)),                                    // MTIME_SET
        (9, attr.is_forced()),                                     // FORCE
        (11, cleared & libc::S_ISUID != 0),                        // KILL_SUID
        (12, cleared & libc::S_ISGID != 0),                        // KILL_SGID
        (13, attr.through_file),                                   // FILE
        (14, attr.drops_caps),                                     // KILL_PRIV
        (15, attr.on_open),                                        // OPEN
        (16, sets_times && !touches),                              // TIMES_SET
        (17, sets_times && touches),                               // TOUCH
    ];
    bits.iter().map(|&(bit, set)| u32::from(set) << bit).sum()
}

/// Saturates, so that a huge size does not pass for a small one.
pub fn int_size(size: usize) -> u64 {
    size.min(i32::MAX as usize) as u64
}

/// The type of the socket that is made.
pub fn socket_type(socket: &Socket) -> SockType {
    match (socket.family, socket.kind) {
        (Family::UNIX, SockType::RAW) => SockType::DGRAM,
        (_, kind) => kind,
    }
}
