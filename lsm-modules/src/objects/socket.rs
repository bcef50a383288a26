//! Sockets.

use std::fmt;
use std::net::SocketAddr;
use std::sync::{Mutex, PoisonError};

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
    addresses: Mutex<Option<(SocketAddr, Option<SocketAddr>)>>,
}

impl Socket {
    /// The socket that `socket(2)` would make from these arguments.
    pub fn new(family: Family, kind: SockType, protocol: Protocol, blobs: Blobs<Socket>) -> Self {
        Self {
            family,
            kind,
            protocol,
            blobs,
            addresses: Mutex::new(None),
        }
    }

    /// Tells modules an Internet socket's own address, as `getsockname(2)` gives it, and its
    /// peer's if it is connected. Call it for a new socket and whenever they change, or never.
    pub fn set_addresses(&self, local: SocketAddr, peer: Option<SocketAddr>) {
        *(self.addresses.lock()).unwrap_or_else(PoisonError::into_inner) = Some((local, peer));
    }

    /// What [`set_addresses`](Self::set_addresses) was last given.
    pub fn addresses(&self) -> Option<(SocketAddr, Option<SocketAddr>)> {
        *(self.addresses.lock()).unwrap_or_else(PoisonError::into_inner)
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
