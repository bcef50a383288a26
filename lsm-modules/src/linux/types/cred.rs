//! Who a task is.

use std::fmt;

use lsm_core::inspect::{Inspect, Type, Visitor};

use crate::{CapSet, Gid, Uid};

/// A task's credentials, as in credentials(7).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cred {
    /// The real user.
    pub uid: Uid,
    /// The real group.
    pub gid: Gid,
    /// The effective user.
    pub euid: Uid,
    /// The effective group.
    pub egid: Gid,
    /// The saved user.
    pub suid: Uid,
    /// The saved group.
    pub sgid: Gid,
    /// The user for file access.
    pub fsuid: Uid,
    /// The group for file access.
    pub fsgid: Gid,
    /// The supplementary groups, in any order.
    pub groups: Vec<Gid>,
    /// The capabilities that count in checks.
    pub cap_effective: CapSet,
    /// The capabilities that the task may make effective.
    pub cap_permitted: CapSet,
    /// The capabilities that a program's file may let through an exec.
    pub cap_inheritable: CapSet,
    /// The most that a program's file may grant.
    pub cap_bounding: CapSet,
    /// The capabilities kept across the exec of an unprivileged program.
    pub cap_ambient: CapSet,
}

impl Cred {
    /// One user and one group in every role, with no capability, even for user 0.
    pub const fn new(uid: Uid, gid: Gid) -> Self {
        Self {
            uid,
            gid,
            euid: uid,
            egid: gid,
            suid: uid,
            sgid: gid,
            fsuid: uid,
            fsgid: gid,
            groups: Vec::new(),
            cap_effective: CapSet::NONE,
            cap_permitted: CapSet::NONE,
            cap_inheritable: CapSet::NONE,
            cap_bounding: CapSet::ALL,
            cap_ambient: CapSet::NONE,
        }
    }

    /// User and group 0, with every capability.
    pub const fn root() -> Self {
        let mut cred = Self::new(Uid::ROOT, Gid(0));
        cred.cap_effective = CapSet::ALL;
        cred.cap_permitted = CapSet::ALL;
        cred
    }

    /// Whether `gid` is the group for file access or a supplementary one.
    pub fn in_group(&self, gid: Gid) -> bool {
        self.fsgid == gid || self.groups.contains(&gid)
    }
}

/// A task's short name: at most 15 bytes.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Comm([u8; 16]);

impl Comm {
    /// The first 15 bytes of `name`, or those before a NUL.
    pub fn new(name: impl AsRef<[u8]>) -> Self {
        let mut padded = [0; 16];
        let name = name.as_ref().iter().take_while(|&&byte| byte != 0);
        padded[..15]
            .iter_mut()
            .zip(name)
            .for_each(|(to, from)| *to = *from);
        Self(padded)
    }

    /// The name.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0[..self.0.iter().take_while(|&&byte| byte != 0).count()]
    }

    /// The name as Linux keeps it, filled up with NULs.
    #[cfg(feature = "bpf")]
    #[inline]
    pub(crate) const fn padded(&self) -> &[u8; 16] {
        &self.0
    }
}

impl Inspect for Comm {
    const TYPE: Type = Type::Bytes;

    fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
        visitor.bytes(self.as_bytes());
    }
}

impl fmt::Debug for Comm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.as_bytes().escape_ascii())
    }
}
