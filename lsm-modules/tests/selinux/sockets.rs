//! The classes of sockets, and the labels of their ports and addresses.

use crate::features;
use crate::hooks::{assert_checks, host};
use crate::host::Host;
use lsm_modules::selinux::Config;
use lsm_modules::{Errno, Family, Protocol, SockAddr, SockType, Socket};

#[test]
fn each_hook_checks_the_sockets_class() {
    let (host, task) = &host();
    let hooks = host.stack.hooks();
    let create = |family, kind, protocol, class: &str| {
        let socket = Socket::new(
            family,
            kind,
            Protocol(protocol),
            host.stack.blobs().unwrap(),
        );
        assert_checks(
            host,
            || hooks.socket_create(task, &socket),
            &[&format!("node_t:{class} create")],
        );
        socket
    };
    let tcp = &create(Family::INET, SockType::STREAM, 0, "tcp_socket");
    let udp = &create(Family::INET6, SockType::DGRAM, 17, "udp_socket");
    let unix = &create(Family::UNIX, SockType::SEQPACKET, 0, "unix_stream_socket");
    create(Family::UNIX, SockType::DGRAM, 0, "unix_dgram_socket");
    create(Family::INET, SockType::DGRAM, 1, "rawip_socket");
    create(Family::NETLINK, SockType::RAW, 9, "netlink_audit_socket");
    create(Family::PACKET, SockType::RAW, 0, "packet_socket");
    create(Family(40), SockType::STREAM, 0, "socket");

    let at = |text: &str| SockAddr::from(text.parse::<std::net::SocketAddr>().unwrap());
    let expected = [
        "node_t:tcp_socket bind",
        "reserved_port_t:tcp_socket name_bind",
        "node_t:tcp_socket node_bind",
    ];
    assert_checks(
        host,
        || hooks.socket_bind(task, tcp, &at("127.0.0.1:80")),
        &expected,
    );
    let unspecified =
        SockAddr::from_bytes(&[0, 0, 0, 80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]).unwrap();
    assert_checks(
        host,
        || hooks.socket_bind(task, tcp, &unspecified),
        &expected,
    );
    assert_checks(
        host,
        || hooks.socket_bind(task, udp, &at("[::1]:40000")),
        &["node_t:udp_socket bind", "node_t:udp_socket node_bind"],
    );
    let expected = [
        "node_t:tcp_socket connect",
        "port_t:tcp_socket name_connect",
    ];
    assert_checks(
        host,
        || hooks.socket_connect(task, tcp, &at("127.0.0.1:40000")),
        &expected,
    );
    assert_checks(
        host,
        || hooks.socket_sendmsg(task, tcp, Some(&at("127.0.0.1:40000")), 1),
        &["node_t:tcp_socket write", expected[0], expected[1]],
    );
    assert_checks(
        host,
        || hooks.socket_sendmsg(task, udp, Some(&at("[::1]:53")), 1),
        &["node_t:udp_socket write"],
    );
    assert_checks(
        host,
        || hooks.socket_connect(task, udp, &at("[::1]:53")),
        &["node_t:udp_socket connect"],
    );
    let path = &SockAddr::unix(b"/s").unwrap();
    assert_checks(
        host,
        || hooks.socket_bind(task, unix, path),
        &["node_t:unix_stream_socket bind"],
    );
    assert_checks(
        host,
        || hooks.socket_sendmsg(task, udp, None, 1),
        &["node_t:udp_socket write"],
    );
    assert_checks(
        host,
        || hooks.socket_recvmsg(task, udp, 1),
        &["node_t:udp_socket read"],
    );
    assert_eq!(
        hooks.socket_connect(task, tcp, path),
        Err(Errno::EAFNOSUPPORT)
    );
}

#[test]
fn bound_addresses_take_their_nodecon() {
    let host = Host::new(Config::new(features()).permissive(true));
    let (hooks, task) = (host.stack.hooks(), host.task("app_u:app_r:app_t:s0"));
    let socket = Socket::new(
        Family::INET6,
        SockType::STREAM,
        Protocol(0),
        host.stack.blobs().unwrap(),
    );
    hooks.socket_create(&task, &socket).unwrap();
    for (address, ty) in [
        ("127.0.0.1:0", "data_t"),
        ("1.0.0.127:0", "unlabeled_t"),
        ("[::1]:0", "data_t"),
        ("[100::]:0", "unlabeled_t"),
    ] {
        // So that every denial is reported again.
        host.server().reload(features()).unwrap();
        let address = SockAddr::from(address.parse::<std::net::SocketAddr>().unwrap());
        hooks.socket_bind(&task, &socket, &address).unwrap();
        assert_eq!(
            host.records.take_checks().pop().unwrap(),
            format!("app_t {ty}:tcp_socket node_bind")
        );
    }
}

fn new_socket(host: &Host, family: Family, kind: i32, protocol: i32) -> Socket {
    let (kind, protocol) = (SockType::new(kind as u32), Protocol(protocol as u32));
    Socket::new(family, kind, protocol, host.stack.blobs().unwrap())
}

/// `SOCK_PACKET`.
const PACKET: i32 = 10;

#[test]
fn every_kind_of_socket_has_linuxs_class() {
    use libc::{SOCK_DGRAM, SOCK_RAW, SOCK_RDM, SOCK_SEQPACKET, SOCK_STREAM};
    let (host, task) = &host();
    for (family, kind, protocol, class) in [
        (Family::INET, PACKET, 0x300, "packet_socket"),
        (
            Family::INET,
            PACKET | libc::SOCK_CLOEXEC,
            6,
            "packet_socket",
        ),
        (Family::INET6, PACKET, 0, "rawip_socket"),
        (Family::PACKET, PACKET, 0, "packet_socket"),
        (Family::INET, SOCK_STREAM, 262, "tcp_socket"),
        (Family::INET6, SOCK_SEQPACKET, 0, "tcp_socket"),
        (Family::INET, SOCK_STREAM, 132, "rawip_socket"),
        (Family::INET, SOCK_STREAM, 17, "rawip_socket"),
        (Family::INET, SOCK_DGRAM, 136, "rawip_socket"),
        (Family::INET, SOCK_RAW, 6, "rawip_socket"),
        (Family::INET, SOCK_RDM, 0, "rawip_socket"),
        (Family::INET6, libc::SOCK_DCCP, 0, "dccp_socket"),
        (Family::UNIX, SOCK_RAW, 0, "unix_dgram_socket"),
        (Family::UNIX, SOCK_RDM, 0, "socket"),
        (Family::NETLINK, SOCK_DGRAM, 2, "netlink_socket"),
        (Family(15), SOCK_RAW, 2, "key_socket"),
        (Family(5), SOCK_DGRAM, 0, "appletalk_socket"),
    ] {
        let socket = new_socket(host, family, kind, protocol);
        let create = || host.stack.hooks().socket_create(task, &socket);
        assert_checks(host, create, &[&format!("node_t:{class} create")]);
    }
}

#[test]
fn addresses_are_judged_by_the_socket_that_linux_would_make() {
    let host = Host::new(Config::new(features()).permissive(true));
    let (hooks, task) = (host.stack.hooks(), host.task("app_u:app_r:app_t:s0"));
    let bind = |family, kind, protocol, address: &SockAddr| {
        let socket = new_socket(&host, family, kind, protocol);
        hooks.socket_create(&task, &socket).unwrap();
        host.server().reload(features()).unwrap();
        host.records.take();
        let bound = hooks.socket_bind(&task, &socket, address);
        bound.map(|()| host.records.take_checks())
    };
    let unspecified = SockAddr::from_bytes(&[0; 28]).unwrap();
    assert_eq!(
        bind(Family::INET, PACKET, 0, &unspecified).unwrap(),
        ["app_t app_t:packet_socket bind"]
    );
    assert_eq!(
        bind(Family::INET6, libc::SOCK_STREAM, 0, &unspecified),
        Err(Errno::EAFNOSUPPORT)
    );
    // The last has the class of TCP, and SCTP's ports.
    let http = SockAddr::from(std::net::SocketAddr::from(([127, 0, 0, 1], 80)));
    for (kind, protocol, port) in [
        (libc::SOCK_STREAM, 0, "http_port_t"),
        (libc::SOCK_STREAM, 262, "http_port_t"),
        (libc::SOCK_SEQPACKET, 0, "port_t"),
    ] {
        let checks = bind(Family::INET, kind, protocol, &http).unwrap();
        assert_eq!(checks[1], format!("app_t {port}:tcp_socket name_bind"));
    }
}
