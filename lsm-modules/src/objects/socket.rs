//! Sockets.

use std::fmt;

use lsm_core::Blobs;

use crate::{Family, Protocol, SockType};

/// A socket.
///
/// A labelling module denies every use of one that has not passed
/// [`socket_create`](crate::Hooks::socket_create).
#[non_exhaustive]
pub struct Socket {
    /// The address family.
    pub family: Family,
    /// The type.
    pub kind: SockType,
    /// The protocol.
    pub protocol: Protocol,
    /// The modules' state.
    pub blobs: Blobs<Socket>,
}

impl Socket {
    /// The socket that `socket(2)` would make from these arguments.
    pub fn new(family: Family, kind: SockType, protocol: Protocol, blobs: Blobs<Socket>) -> Self {
        Self {
            family,
            kind,
            protocol,
            blobs,
        }
    }
}

impl fmt::Debug for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Socket")
            .field(&self.family)
            .field(&self.kind)
            .field(&self.protocol)
            .finish()
    }
}
