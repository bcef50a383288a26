//! The three example programs.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use lsm_core::Blobs;
use lsm_modules::{Binprm, Errno, SockAddr};

use crate::host::*;

#[test]
fn deny_connect() {
    for object in on_each_engine("deny_connect") {
        let (stack, denied) = (stack(), object.map("denied").unwrap());
        let _link = object.attach(&stack).unwrap();
        let v4 = Ipv4Addr::new(192, 0, 2, 1).to_ipv6_mapped().octets();
        let v6 = "2001:db8::1".parse::<Ipv6Addr>().unwrap().octets();
        denied.insert(&v4, &[0; 8]).unwrap();
        denied.insert(&v6, &[0; 8]).unwrap();
        let hook = |to: SockAddr| stack.hooks().socket_connect(&task(), &socket(), &to);
        let connect = |to: &str| hook(to.parse::<SocketAddr>().unwrap().into());
        for to in ["192.0.2.1:80", "[::ffff:192.0.2.1]:80", "[2001:db8::1]:80"] {
            assert_eq!(connect(to), Err(Errno::EPERM), "{to}");
        }
        assert_eq!(connect("192.0.2.2:80"), Ok(()));
        assert_eq!(connect("[2001:db8::2]:80"), Ok(()));
        assert_eq!(hook(SockAddr::unix(b"/run/example").unwrap()), Ok(()));
        assert_eq!(denied.get(&v4).unwrap().unwrap(), 2_u64.to_le_bytes());
        denied.remove(&v4).unwrap();
        assert_eq!(connect("192.0.2.1:80"), Ok(()));
        assert_eq!(object.programs()[0].faults().count(), 0);
    }
}

#[test]
fn deny_exec() {
    for object in on_each_engine("deny_exec") {
        let (stack, denied) = (stack(), object.map("denied").unwrap());
        let _link = object.attach(&stack).unwrap();
        denied.insert(&padded::<256>("/usr/bin/nc"), &[1]).unwrap();
        let exec = |path: &str| {
            let bprm = Binprm::new(&task(), file(path, 0), Blobs::empty());
            stack.hooks().bprm_check_security(&task(), &bprm)
        };
        for path in ["/usr/bin/nc", "/tmp/dropped", &"/long".repeat(60)] {
            assert_eq!(exec(path), Err(Errno::EPERM), "{path}");
        }
        for path in ["/usr/bin/ncal", "/usr/bin/n", "/tmpfile"] {
            assert_eq!(exec(path), Ok(()), "{path}");
        }
        assert_eq!(object.programs()[0].faults().count(), 0);
    }
}

#[test]
fn trace_open() {
    for object in on_each_engine("trace_open") {
        let stack = stack();
        let _link = object.attach(&stack).unwrap();
        assert_eq!([open(&stack), open(&stack)], [Ok(()); 2]);
        let event = [
            &0x1_0000_0002_u64.to_le_bytes()[..],
            &40_u32.to_le_bytes(),
            &1000_u32.to_le_bytes(),
            &padded::<16>("editor"),
            &padded::<256>("/etc/motd"),
        ];
        let events = object.map("events").unwrap().drain(Duration::ZERO);
        assert_eq!(events.unwrap(), [event.concat(), event.concat()]);
    }
}
