//! Checks on sockets.

use super::Selinux;
use super::blobs::blob;
use super::classes::{Class, connection, inet, socket};
use crate::selinux::policy::PolicyCapability;
use crate::selinux::server::{About, ClassIndex, Object, Request};
use crate::{Errno, Family, Protocol, SockAddr, SockType, Socket, Task};
use std::net::SocketAddr;
use std::ops::RangeInclusive;

/// Linux's default `ip_local_port_range`. Anyone may get these ports, so they need no `name_bind`.
const EPHEMERAL_PORTS: RangeInclusive<u16> = 32768..=60999;

/// Whether the class's connections need `name_connect`.
fn names_connections(class: ClassIndex) -> bool {
    let classes = [Class::tcp_socket, Class::dccp_socket, Class::sctp_socket];
    classes.map(Class::index).contains(&class)
}

/// The protocol whose `portcon` statements label an Internet socket's ports.
fn port_protocol(socket: &Socket) -> Protocol {
    match (socket.kind, socket.protocol.0.cast_signed()) {
        (SockType::STREAM, libc::IPPROTO_MPTCP) => Protocol::TCP,
        _ => socket.linux_protocol(),
    }
}

/// The address that an Internet socket would bind. Old programs write `AF_UNSPEC` for `AF_INET`.
fn bound_address(socket: &Socket, address: &SockAddr) -> Result<SocketAddr, Errno> {
    if (socket.family, address.family()) != (Family::INET, Family::UNSPEC) {
        return address.to_inet().ok_or(Errno::EAFNOSUPPORT);
    }
    match address.as_bytes() {
        &[_, _, high, low, 0, 0, 0, 0, ..] => Ok(([0; 4], u16::from_be_bytes([high, low])).into()),
        _ => Err(Errno::EAFNOSUPPORT),
    }
}

impl Selinux {
    pub(super) fn check_socket_create(&self, task: &Task, socket: &Socket) -> Result<(), Errno> {
        let (actor, state) = (self.task(task)?, blob(self.sockets, &socket.blobs)?);
        let class = Class::of_socket(
            socket,
            self.server.has(PolicyCapability::ExtendedSocketClass),
        );
        let new = self
            .server
            .new_sid(task, [actor, actor], class.index(), None)?;
        self.server
            .permit(actor, new, class.request(socket::CREATE), || {
                About::new(task, Object::Unnamed)
            })?;
        state.set(new, class.index());
        Ok(())
    }

    #[inline(always)]
    pub(super) fn check_socket(
        &self,
        task: &Task,
        socket: &Socket,
        bits: u32,
    ) -> Result<(), Errno> {
        let state = blob(self.sockets, &socket.blobs)?;
        let request = Request {
            class: state.class(),
            bits,
        };
        let about = move || About::new(task, Object::Unnamed);
        self.server
            .permit(self.task(task)?, state.label.sid()?, request, about)
    }

    pub(super) fn check_bind(
        &self,
        task: &Task,
        socket: &Socket,
        address: &SockAddr,
    ) -> Result<(), Errno> {
        self.check_socket(task, socket, socket::BIND)?;
        if !matches!(socket.linux_family(), Family::INET | Family::INET6) {
            return Ok(());
        }
        let address = bound_address(socket, address)?;
        let state = blob(self.sockets, &socket.blobs)?;
        let (sid, class) = (state.label.sid()?, state.class());
        let about = || About::new(task, Object::Local(address));
        if address.port() != 0 && !EPHEMERAL_PORTS.contains(&address.port()) {
            let port = self
                .server
                .port_sid(port_protocol(socket), address.port())?;
            self.server.permit(
                sid,
                port,
                Request {
                    class,
                    bits: socket::NAME_BIND,
                },
                about,
            )?;
        }
        let node = self.server.node_sid(address.ip())?;
        self.server.permit(
            sid,
            node,
            Request {
                class,
                bits: inet::NODE_BIND,
            },
            about,
        )
    }

    /// Sending to an address can open a connection, as TCP Fast Open and SCTP do.
    pub(super) fn check_send_to(
        &self,
        task: &Task,
        socket: &Socket,
        address: &SockAddr,
    ) -> Result<(), Errno> {
        if names_connections(blob(self.sockets, &socket.blobs)?.class()) {
            self.check_connect(task, socket, address)?;
        }
        Ok(())
    }

    pub(super) fn check_connect(
        &self,
        task: &Task,
        socket: &Socket,
        address: &SockAddr,
    ) -> Result<(), Errno> {
        self.check_socket(task, socket, socket::CONNECT)?;
        let state = blob(self.sockets, &socket.blobs)?;
        let class = state.class();
        // Connecting to `AF_UNSPEC` disconnects.
        if !names_connections(class) || address.family() == Family::UNSPEC {
            return Ok(());
        }
        let address = address.to_inet().ok_or(Errno::EAFNOSUPPORT)?;
        let port = self
            .server
            .port_sid(port_protocol(socket), address.port())?;
        let request = Request {
            class,
            bits: connection::NAME_CONNECT,
        };
        self.server.permit(state.label.sid()?, port, request, || {
            About::new(task, Object::Remote(address))
        })
    }
}
