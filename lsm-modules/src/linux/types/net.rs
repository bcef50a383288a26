//! Socket kinds and addresses.

use std::fmt;
use std::net::{SocketAddr, SocketAddrV6};

use lsm_core::Inspect;

use crate::Errno;

/// An address family: `AF_*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Inspect)]
#[repr(transparent)]
pub struct Family(pub u16);

impl Family {
    /// `AF_UNSPEC`.
    pub const UNSPEC: Self = Self(libc::AF_UNSPEC as u16);
    /// `AF_UNIX`.
    pub const UNIX: Self = Self(libc::AF_UNIX as u16);
    /// `AF_INET`.
    pub const INET: Self = Self(libc::AF_INET as u16);
    /// `AF_INET6`.
    pub const INET6: Self = Self(libc::AF_INET6 as u16);
    /// `AF_NETLINK`.
    pub const NETLINK: Self = Self(libc::AF_NETLINK as u16);
    /// `AF_PACKET`.
    pub const PACKET: Self = Self(libc::AF_PACKET as u16);
}

/// A socket's type: `SOCK_*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Inspect)]
#[repr(transparent)]
pub struct SockType(u32);

impl SockType {
    /// `SOCK_STREAM`.
    pub const STREAM: Self = Self::new(libc::SOCK_STREAM as u32);
    /// `SOCK_DGRAM`.
    pub const DGRAM: Self = Self::new(libc::SOCK_DGRAM as u32);
    /// `SOCK_RAW`.
    pub const RAW: Self = Self::new(libc::SOCK_RAW as u32);
    /// `SOCK_SEQPACKET`.
    pub const SEQPACKET: Self = Self::new(libc::SOCK_SEQPACKET as u32);

    /// The type in the second argument of `socket(2)`, without flags such as `SOCK_CLOEXEC`.
    pub const fn new(argument: u32) -> Self {
        Self(argument & 0xf)
    }

    /// Linux's number.
    #[inline]
    pub const fn get(self) -> u32 {
        self.0
    }
}

const STORAGE_LEN: usize = 128;
const INET_LEN: usize = 16;
/// Linux also takes the older `sockaddr_in6`, which has no scope.
const INET6_MIN_LEN: usize = 24;
const UNIX_PATH_MAX: usize = 108;

/// A socket address of any family, laid out as Linux's `struct sockaddr`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SockAddr {
    bytes: [u8; STORAGE_LEN],
    len: u8,
}

impl SockAddr {
    /// The address that a task passed to a system call.
    ///
    /// Fails with `EINVAL` if it is longer than 128 bytes or too short for its family, so that
    /// no module meets an Internet address that it cannot read.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Errno> {
        let (&family, rest) = bytes.split_first_chunk().ok_or(Errno::EINVAL)?;
        let family = Family(u16::from_ne_bytes(family));
        let least = match family {
            Family::INET => INET_LEN,
            Family::INET6 => INET6_MIN_LEN,
            _ => 0,
        };
        if !(least..=STORAGE_LEN).contains(&bytes.len()) {
            return Err(Errno::EINVAL);
        }
        Ok(Self::from_fields(family, &[rest]))
    }

    /// The address of a Unix socket; an abstract name starts with a NUL. Fails with `EINVAL`
    /// past 108 bytes.
    pub fn unix(path: &[u8]) -> Result<Self, Errno> {
        if path.len() > UNIX_PATH_MAX {
            return Err(Errno::EINVAL);
        }
        Ok(Self::from_fields(Family::UNIX, &[path]))
    }

    #[inline]
    fn from_fields(family: Family, fields: &[&[u8]]) -> Self {
        let mut bytes = [0; STORAGE_LEN];
        bytes[..2].copy_from_slice(&family.0.to_ne_bytes());
        let mut len = 2;
        for field in fields {
            bytes[len..][..field.len()].copy_from_slice(field);
            len += field.len();
        }
        Self {
            bytes,
            len: len as u8,
        }
    }

    #[inline]
    fn field<const N: usize>(&self, offset: usize) -> [u8; N] {
        std::array::from_fn(|index| self.bytes[offset + index])
    }

    /// The address's own family, which need not be its socket's.
    #[inline]
    pub fn family(&self) -> Family {
        Family(u16::from_ne_bytes(self.field(0)))
    }

    /// The whole `struct sockaddr`.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }

    /// The address and port, for IPv4 and IPv6.
    #[inline]
    pub fn to_inet(&self) -> Option<SocketAddr> {
        let port = u16::from_be_bytes(self.field(2));
        match self.family() {
            Family::INET => Some((self.field::<4>(4), port).into()),
            Family::INET6 => {
                let flow = u32::from_ne_bytes(self.field(4));
                let scope = u32::from_ne_bytes(self.field(INET6_MIN_LEN));
                Some(SocketAddrV6::new(self.field::<16>(8).into(), port, flow, scope).into())
            }
            _ => None,
        }
    }
}

impl From<SocketAddr> for SockAddr {
    #[inline]
    fn from(address: SocketAddr) -> Self {
        let port = address.port().to_be_bytes();
        match address {
            SocketAddr::V4(v4) => {
                Self::from_fields(Family::INET, &[&port, &v4.ip().octets(), &[0; 8]])
            }
            SocketAddr::V6(v6) => {
                let (flow, scope) = (v6.flowinfo().to_ne_bytes(), v6.scope_id().to_ne_bytes());
                Self::from_fields(Family::INET6, &[&port, &flow, &v6.ip().octets(), &scope])
            }
        }
    }
}

impl fmt::Debug for SockAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_inet() {
            Some(address) => address.fmt(f),
            None => write!(
                f,
                "{:?}:\"{}\"",
                self.family(),
                self.as_bytes()[2..].escape_ascii()
            ),
        }
    }
}
