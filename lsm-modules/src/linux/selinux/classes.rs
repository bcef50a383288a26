//! The classes and permissions of Linux that the hooks check.

use crate::selinux::server::{ClassIndex, Request};
use crate::selinux::{Error, Server};
use crate::{Cap, Family, FileType, Protocol, SockType, Socket};

/// Defines a module of permission bits, counting up from `$first`, and their names.
macro_rules! permissions {
    ($($module:ident from $first:expr => $($name:ident)+;)*) => {$(
        pub(super) mod $module {
            #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
            enum Position { $($name),+ }
            $(pub const $name: u32 = 1 << ($first + Position::$name as usize);)+
            pub const NAMES: &[&str] = &[$(stringify!($name)),+];
        }
    )*};
}

permissions! {
    inode from 0 => READ WRITE CREATE GETATTR SETATTR RELABELFROM RELABELTO APPEND MAP UNLINK LINK
        RENAME EXECUTE AUDIT_ACCESS OPEN IOCTL;
    file from super::inode::NAMES.len() => EXECUTE_NO_TRANS ENTRYPOINT;
    dir from super::inode::NAMES.len() => ADD_NAME REMOVE_NAME REPARENT SEARCH RMDIR;
    process from 0 => FORK TRANSITION SIGCHLD SIGKILL SIGSTOP SIGNULL SIGNAL NOATSECURE EXECMEM;
    process2 from 0 => NNP_TRANSITION NOSUID_TRANSITION;
    fd from 0 => USE;
    filesystem from 0 => ASSOCIATE GETATTR;
    socket from 0 => READ WRITE CREATE BIND CONNECT NAME_BIND;
    inet from super::socket::NAMES.len() => NODE_BIND;
    connection from super::socket::NAMES.len() + 1 => NAME_CONNECT;
}

/// Defines [`Class`], whose values are the numbers that [`register`] gets from a new server.
macro_rules! classes {
    ($($($class:ident)+ => $lists:expr;)*) => {
        /// Spelled as in a policy.
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(super) enum Class { $($($class,)+)* }

        const CLASSES: &[(&str, &[&[&str]])] = &[$($((stringify!($class), &$lists),)+)*];
    };
}

classes! {
    file => [inode::NAMES, file::NAMES];
    dir => [inode::NAMES, dir::NAMES];
    lnk_file chr_file blk_file fifo_file sock_file => [inode::NAMES];
    process => [process::NAMES];
    process2 => [process2::NAMES];
    fd => [fd::NAMES];
    filesystem => [filesystem::NAMES];
    tcp_socket dccp_socket sctp_socket => [socket::NAMES, inet::NAMES, connection::NAMES];
    udp_socket rawip_socket icmp_socket => [socket::NAMES, inet::NAMES];
    socket unix_stream_socket unix_dgram_socket packet_socket key_socket appletalk_socket
    netlink_socket netlink_route_socket netlink_tcpdiag_socket netlink_nflog_socket
    netlink_xfrm_socket netlink_selinux_socket netlink_iscsi_socket netlink_audit_socket
    netlink_fib_lookup_socket netlink_connector_socket netlink_netfilter_socket netlink_dnrt_socket
    netlink_kobject_uevent_socket netlink_generic_socket netlink_scsitransport_socket
    netlink_rdma_socket netlink_crypto_socket ax25_socket ipx_socket netrom_socket atmpvc_socket
    x25_socket rose_socket decnet_socket atmsvc_socket rds_socket irda_socket pppox_socket
    llc_socket can_socket tipc_socket bluetooth_socket iucv_socket rxrpc_socket isdn_socket
    phonet_socket ieee802154_socket caif_socket alg_socket nfc_socket vsock_socket kcm_socket
    qipcrtr_socket smc_socket xdp_socket mctp_socket => [socket::NAMES];
}

const SOCK_DCCP: SockType = SockType::new(6);

/// The classes of capabilities 0 to 31 and 32 up. They come after [`CLASSES`].
const CAPABILITY_CLASSES: [&str; 2] = ["capability", "capability2"];

/// Gives the constants here their meaning. `server` must have no classes yet.
pub(super) fn register(server: &Server) -> Result<(), Error> {
    let register = |class, names: Vec<String>| {
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        server.permissions(class, &names).map(drop)
    };
    for (class, lists) in CLASSES {
        register(
            class,
            lists
                .concat()
                .iter()
                .map(|name| name.to_lowercase())
                .collect(),
        )?;
    }
    for (class, first) in CAPABILITY_CLASSES.into_iter().zip([0, 32]) {
        let name = |cap| format!("{cap:?}").trim_start_matches("CAP_").to_lowercase();
        register(
            class,
            (first..first + 32).map_while(Cap::new).map(name).collect(),
        )?;
    }
    Ok(())
}

#[inline]
pub(super) fn capability(cap: Cap) -> Request {
    let class = ClassIndex((CLASSES.len() as u32 + cap.get() / 32) as u8);
    Request {
        class,
        bits: 1 << (cap.get() % 32),
    }
}

impl Class {
    #[inline]
    pub fn index(self) -> ClassIndex {
        ClassIndex(self as u8)
    }

    #[inline]
    pub fn request(self, bits: u32) -> Request {
        Request {
            class: self.index(),
            bits,
        }
    }

    #[inline]
    pub fn of_file(file_type: FileType) -> Self {
        match file_type {
            FileType::Regular => Self::file,
            FileType::Directory => Self::dir,
            FileType::Symlink => Self::lnk_file,
            FileType::CharDevice => Self::chr_file,
            FileType::BlockDevice => Self::blk_file,
            FileType::Fifo => Self::fifo_file,
            FileType::Socket => Self::sock_file,
        }
    }

    /// `extended` is the policy capability `extended_socket_class`.
    pub fn of_socket(socket: &Socket, extended: bool) -> Self {
        match (socket.linux_family(), socket.kind) {
            (Family::UNIX, SockType::STREAM | SockType::SEQPACKET) => Self::unix_stream_socket,
            (Family::UNIX, SockType::DGRAM | SockType::RAW) => Self::unix_dgram_socket,
            (Family::INET | Family::INET6, kind) => Self::of_inet(kind, socket.protocol, extended),
            (Family::NETLINK, _) => Self::of_netlink(socket.protocol),
            (Family(family), _) => match i32::from(family) {
                libc::AF_PACKET => Self::packet_socket,
                libc::AF_KEY => Self::key_socket,
                libc::AF_APPLETALK => Self::appletalk_socket,
                family if extended => Self::of_extended_family(family),
                _ => Self::socket,
            },
        }
    }

    fn of_inet(kind: SockType, protocol: Protocol, extended: bool) -> Self {
        let is_stream = matches!(kind, SockType::STREAM | SockType::SEQPACKET);
        let is_datagram = kind == SockType::DGRAM;
        match protocol.0.cast_signed() {
            0 | libc::IPPROTO_TCP | libc::IPPROTO_MPTCP if is_stream => Self::tcp_socket,
            libc::IPPROTO_SCTP if is_stream && extended => Self::sctp_socket,
            0 | libc::IPPROTO_UDP if is_datagram => Self::udp_socket,
            libc::IPPROTO_ICMP | libc::IPPROTO_ICMPV6 if is_datagram && extended => {
                Self::icmp_socket
            }
            _ if kind == SOCK_DCCP => Self::dccp_socket,
            _ => Self::rawip_socket,
        }
    }

    fn of_netlink(protocol: Protocol) -> Self {
        match protocol.0.cast_signed() {
            libc::NETLINK_ROUTE => Self::netlink_route_socket,
            libc::NETLINK_SOCK_DIAG => Self::netlink_tcpdiag_socket,
            libc::NETLINK_NFLOG => Self::netlink_nflog_socket,
            libc::NETLINK_XFRM => Self::netlink_xfrm_socket,
            libc::NETLINK_SELINUX => Self::netlink_selinux_socket,
            libc::NETLINK_ISCSI => Self::netlink_iscsi_socket,
            libc::NETLINK_AUDIT => Self::netlink_audit_socket,
            libc::NETLINK_FIB_LOOKUP => Self::netlink_fib_lookup_socket,
            libc::NETLINK_CONNECTOR => Self::netlink_connector_socket,
            libc::NETLINK_NETFILTER => Self::netlink_netfilter_socket,
            libc::NETLINK_DNRTMSG => Self::netlink_dnrt_socket,
            libc::NETLINK_KOBJECT_UEVENT => Self::netlink_kobject_uevent_socket,
            libc::NETLINK_GENERIC => Self::netlink_generic_socket,
            libc::NETLINK_SCSITRANSPORT => Self::netlink_scsitransport_socket,
            libc::NETLINK_RDMA => Self::netlink_rdma_socket,
            libc::NETLINK_CRYPTO => Self::netlink_crypto_socket,
            _ => Self::netlink_socket,
        }
    }

    fn of_extended_family(family: i32) -> Self {
        match family {
            libc::AF_AX25 => Self::ax25_socket,
            libc::AF_IPX => Self::ipx_socket,
            libc::AF_NETROM => Self::netrom_socket,
            libc::AF_ATMPVC => Self::atmpvc_socket,
            libc::AF_X25 => Self::x25_socket,
            libc::AF_ROSE => Self::rose_socket,
            libc::AF_DECnet => Self::decnet_socket,
            libc::AF_ATMSVC => Self::atmsvc_socket,
            libc::AF_RDS => Self::rds_socket,
            libc::AF_IRDA => Self::irda_socket,
            libc::AF_PPPOX => Self::pppox_socket,
            libc::AF_LLC => Self::llc_socket,
            libc::AF_CAN => Self::can_socket,
            libc::AF_TIPC => Self::tipc_socket,
            libc::AF_BLUETOOTH => Self::bluetooth_socket,
            libc::AF_IUCV => Self::iucv_socket,
            libc::AF_RXRPC => Self::rxrpc_socket,
            libc::AF_ISDN => Self::isdn_socket,
            libc::AF_PHONET => Self::phonet_socket,
            libc::AF_IEEE802154 => Self::ieee802154_socket,
            libc::AF_CAIF => Self::caif_socket,
            libc::AF_ALG => Self::alg_socket,
            // The libc crate lacks these on some targets.
            39 => Self::nfc_socket,
            40 => Self::vsock_socket,
            41 => Self::kcm_socket,
            42 => Self::qipcrtr_socket,
            43 => Self::smc_socket,
            44 => Self::xdp_socket,
            45 => Self::mctp_socket,
            _ => Self::socket,
        }
    }
}
