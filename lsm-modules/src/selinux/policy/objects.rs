//! The contexts that a policy itself gives to things: initial SIDs, ports, addresses.

use super::Policy;
use super::label::Label;
use crate::Protocol;
use alloc::vec::Vec;
use core::net::IpAddr;
use core::ops::RangeInclusive;

/// The initial SIDs in use here, with Linux's numbers.
#[derive(Clone, Copy)]
pub(super) enum Initial {
    Unlabeled = 3,
    Filesystem = 4,
    Port = 9,
    Node = 12,
}

pub(super) struct Port {
    pub protocol: u32,
    pub numbers: RangeInclusive<u32>,
    pub label: Label,
}

pub(super) struct Node<T> {
    pub address: T,
    pub mask: T,
    pub label: Label,
}

/// In each list the first match wins: compilers put the most specific entry first.
#[derive(Default)]
pub(super) struct Objects {
    pub initial: Vec<(u32, Label)>,
    pub ports: Vec<Port>,
    pub nodes_v4: Vec<Node<u32>>,
    pub nodes_v6: Vec<Node<u128>>,
    /// From `fs_use_xattr ext4`.
    pub disk_filesystem: Option<Label>,
}

impl Policy {
    fn initial(&self, which: Initial) -> Option<&Label> {
        let find = |which: Initial| {
            self.db
                .objects
                .initial
                .iter()
                .find(|sid| sid.0 == which as u32)
        };
        find(which)
            .or_else(|| find(Initial::Unlabeled))
            .map(|sid| &sid.1)
    }

    pub(crate) fn unlabeled(&self) -> Option<&Label> {
        self.initial(Initial::Unlabeled)
    }

    /// The label of an ordinary disk file system.
    pub(crate) fn filesystem_label(&self) -> Option<&Label> {
        let listed = self.db.objects.disk_filesystem.as_ref();
        listed.or_else(|| self.initial(Initial::Filesystem))
    }

    pub(crate) fn port_label(&self, protocol: Protocol, number: u16) -> Option<&Label> {
        let covers =
            |port: &&Port| port.protocol == protocol.0 && port.numbers.contains(&number.into());
        let listed = self
            .db
            .objects
            .ports
            .iter()
            .find(covers)
            .map(|port| &port.label);
        listed.or_else(|| self.initial(Initial::Port))
    }

    pub(crate) fn node_label(&self, address: IpAddr) -> Option<&Label> {
        fn find<T: Copy + PartialEq + core::ops::BitAnd<Output = T>>(
            nodes: &[Node<T>],
            address: T,
        ) -> Option<&Label> {
            let node = nodes
                .iter()
                .find(|node| address & node.mask == node.address)?;
            Some(&node.label)
        }
        let listed = match address {
            IpAddr::V4(address) => find(&self.db.objects.nodes_v4, address.to_bits()),
            IpAddr::V6(address) => find(&self.db.objects.nodes_v6, address.to_bits()),
        };
        listed.or_else(|| self.initial(Initial::Node))
    }
}
