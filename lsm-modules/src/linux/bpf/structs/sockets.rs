//! Sockets, messages and addresses.

use std::net::{IpAddr, Ipv6Addr};

use super::scalars::{SA_FAMILY, word_at};
use crate::linux::bpf::encoding::socket_type;
use crate::linux::bpf::source::{Kind, Record, Type};
use crate::linux::bpf::source::{bytes, int, link, part, pointer, record, union};
use crate::linux::bpf::subject::Subject;
use crate::{Family, SockType};

#[derive(Clone, Copy)]
enum End {
    Local,
    Peer,
}

/// One end of an Internet socket, which is all zeros until it is set.
fn end(subject: &Subject<'_>, end: End) -> Option<(Ipv6Addr, u16)> {
    matches!(
        subject.socket()?.linux_family(),
        Family::INET | Family::INET6
    )
    .then_some(())?;
    let Some(address) = subject.ends()?[end as usize] else {
        return Some((Ipv6Addr::UNSPECIFIED, 0));
    };
    let ip = match address.ip() {
        IpAddr::V4(ip) => ip.to_ipv6_mapped(),
        IpAddr::V6(ip) => ip,
    };
    Some((ip, address.port()))
}

/// Linux keeps no IPv4 address worth the name for an end that has an IPv6 one.
fn ipv4(subject: &Subject<'_>, which: End) -> Option<u64> {
    match end(subject, which)?.0 {
        Ipv6Addr::UNSPECIFIED => Some(0),
        ip => Some(u32::from_le_bytes(ip.to_ipv4_mapped()?.octets()).into()),
    }
}

fn ipv6(subject: &Subject<'_>, which: End, offset: usize) -> Option<u64> {
    (subject.socket()?.family == Family::INET6).then_some(())?;
    Some(word_at(&end(subject, which)?.0.octets(), offset))
}

/// A raw socket has its protocol for a port.
fn local_port(subject: &Subject<'_>) -> Option<u64> {
    let (socket, (_, port)) = (subject.socket()?, end(subject, End::Local)?);
    Some(match socket.kind {
        SockType::RAW => socket.protocol.0.into(),
        _ => port.into(),
    })
}

fn kind(subject: &Subject<'_>) -> Option<u64> {
    Some(socket_type(subject.socket()?).get().into())
}

const OF_ADDRESS: &str =
    "is known only for an Internet socket of that family whose addresses the host gives";

#[rustfmt::skip]
static SOCK_COMMON: Record = record("sock_common", &[
    int("skc_family", Type::USHORT, |s| Some(s.socket()?.linux_family().0.into())),
    int("__sk_type", Type::U16, kind),
    int("__sk_protocol", Type::U16, |s| Some(s.socket()?.linux_protocol().0.into())),
    int("skc_num", Type::UAPI_U16, local_port).doubt(OF_ADDRESS),
    int("skc_dport", Type::BE16, |s| Some(end(s, End::Peer)?.1.swap_bytes().into())).doubt(OF_ADDRESS),
    int("skc_daddr", Type::BE32, |s| ipv4(s, End::Peer)).doubt(OF_ADDRESS),
    int("skc_rcv_saddr", Type::BE32, |s| ipv4(s, End::Local)).doubt(OF_ADDRESS),
    bytes("skc_v6_daddr", Type::Record(&IN6_ADDR), |s, at| ipv6(s, End::Peer, at)).doubt(OF_ADDRESS),
    bytes("skc_v6_rcv_saddr", Type::Record(&IN6_ADDR), |s, at| ipv6(s, End::Local, at)).doubt(OF_ADDRESS),
]);

/// These lie over the start of `sock_common`, so that it can grow without moving them.
#[rustfmt::skip]
static SOCK_KIND: Record = record("", &[
    part("__sk_family", Type::USHORT),
    part("sk_type", Type::U16),
    part("sk_protocol", Type::U16),
]);

static SOCK_PARTS: Record = union(&[
    part("__sk_common", Type::Record(&SOCK_COMMON)),
    part("", Type::Record(&SOCK_KIND)),
]);

pub static SOCK: Record = record("sock", &[part("", Type::Record(&SOCK_PARTS))]);

#[rustfmt::skip]
pub static SOCKET: Record = record("socket", &[
    int("type", Type::SHORT, kind),
    link("sk", pointer!(SOCK), Kind::Sock),
]);

#[rustfmt::skip]
pub static MSGHDR: Record = record("msghdr", &[
    link("msg_name", Type::VOID_POINTER, Kind::Address),
    int("msg_namelen", Type::INT, |s| Some(s.address().map_or(0, |to| to.as_bytes().len() as u64))),
]);

/// What every socket address is viewed as. Programs cast it to the structs below.
#[rustfmt::skip]
pub static ADDRESS_BYTES: Record = record("", &[
    bytes("bytes", Type::Array(&Type::UCHAR, 128), |s, at| Some(word_at(s.address()?.as_bytes(), at))),
]);

pub static SOCKADDR: Record = record(
    "sockaddr",
    &[
        part("sa_family", SA_FAMILY),
        part("sa_data", Type::Array(&Type::CHAR, 14)),
    ],
);

static IN_ADDR: Record = record("in_addr", &[part("s_addr", Type::BE32)]);

static SOCKADDR_IN: Record = record(
    "sockaddr_in",
    &[
        part("sin_family", SA_FAMILY),
        part("sin_port", Type::BE16),
        part("sin_addr", Type::Record(&IN_ADDR)),
        part("__pad", Type::Array(&Type::UCHAR, 8)),
    ],
);

static IN6_UNION: Record = union(&[
    part("u6_addr8", Type::Array(&Type::UAPI_U8, 16)),
    part("u6_addr16", Type::Array(&Type::BE16, 8)),
    part("u6_addr32", Type::Array(&Type::BE32, 4)),
]);

static IN6_ADDR: Record = record("in6_addr", &[part("in6_u", Type::Record(&IN6_UNION))]);

static SOCKADDR_IN6: Record = record(
    "sockaddr_in6",
    &[
        part("sin6_family", Type::USHORT),
        part("sin6_port", Type::BE16),
        part("sin6_flowinfo", Type::BE32),
        part("sin6_addr", Type::Record(&IN6_ADDR)),
        part("sin6_scope_id", Type::UAPI_U32),
    ],
);

static SOCKADDR_UN: Record = record(
    "sockaddr_un",
    &[
        part("sun_family", SA_FAMILY),
        part("sun_path", Type::Array(&Type::CHAR, 108)),
    ],
);

/// Types that programs reach only by a cast.
pub static CAST_TARGETS: [Type; 3] = [
    Type::Record(&SOCKADDR_IN),
    Type::Record(&SOCKADDR_IN6),
    Type::Record(&SOCKADDR_UN),
];
