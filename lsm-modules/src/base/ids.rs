//! The numbers that name users, groups, processes and signals.

use core::fmt;

use lsm_core::Inspect;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Inspect)]
        #[repr(transparent)]
        pub struct $name(pub u32);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

ids! {
    /// A user's number.
    Uid;
    /// A group's number.
    Gid;
    /// The number of a process or a thread.
    Pid;
    /// A signal's number. 0 only tests whether a signal could be sent.
    Signal;
}

impl Uid {
    /// The superuser.
    pub const ROOT: Self = Self(0);
    /// No user: the login id of a task that no login started.
    pub const UNSET: Self = Self(u32::MAX);
}
