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

#[cfg(any(feature = "bpf", feature = "selinux"))]
impl Socket {
    /// The family as Linux's hooks see it: `socket(2)` still takes an old spelling of a packet socket.
    pub(crate) fn linux_family(&self) -> Family {
        const OLD_PACKET: SockType = SockType::new(10);
        match (self.family, self.kind) {
            (Family::INET, OLD_PACKET) => Family::PACKET,
            (family, _) => family,
        }
    }

    /// `sk_protocol`: what the default stands for. Unix and packet sockets keep none there.
    pub(crate) fn linux_protocol(&self) -> Protocol {
        const DCCP: SockType = SockType::new(libc::SOCK_DCCP as u32);
        match (self.linux_family(), self.protocol) {
            (Family::INET | Family::INET6, Protocol::DEFAULT) => match self.kind {
                SockType::STREAM => Protocol::TCP,
                SockType::DGRAM => Protocol::UDP,
                SockType::SEQPACKET => Protocol(libc::IPPROTO_SCTP as u32),
                DCCP => Protocol(libc::IPPROTO_DCCP as u32),
                // Linux makes no such socket.
                _ => Protocol::DEFAULT,
            },
            (Family::UNIX | Family::PACKET, _) => Protocol::DEFAULT,
            (_, protocol) => protocol,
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
