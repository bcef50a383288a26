//! Who a server is checking for.

use crate::{Pid, Uid};
use core::net::IpAddr;

/// What a `USER_AVC` record says of the client, for [`Server::check_for`](super::Server::check_for).
///
/// It has no bearing on the decision. What is not set is left out of the record.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Client<'a> {
    pub(super) pid: Option<Pid>,
    pub(super) uid: Option<Uid>,
    pub(super) account: Option<&'a [u8]>,
    pub(super) address: Option<IpAddr>,
}

impl<'a> Client<'a> {
    /// A client of whom nothing is known.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// The client's process, as `spid`.
    #[inline]
    pub fn pid(mut self, pid: Pid) -> Self {
        self.pid = Some(pid);
        self
    }

    /// The client's user, as `sauid`.
    #[inline]
    pub fn uid(mut self, uid: Uid) -> Self {
        self.uid = Some(uid);
        self
    }

    /// The name that the client logged in with, as `acct`.
    #[inline]
    pub fn account(mut self, name: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        self.account = Some(name.as_ref());
        self
    }

    /// Where the client connected from, as `addr`.
    #[inline]
    pub fn address(mut self, address: IpAddr) -> Self {
        self.address = Some(address);
        self
    }
}
