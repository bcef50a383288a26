use std::io;
use std::net::SocketAddr;

use lsm_modules::*;

#[test]
fn errno_is_never_success_and_converts_both_ways() {
    for number in [i32::MIN, -1, 0, 4096] {
        assert_eq!(Errno::new(number), None);
    }
    let error = io::Error::from(Errno::EACCES);
    assert_eq!(error.kind(), io::ErrorKind::PermissionDenied);
    assert_eq!(Errno::from(error), Errno::EACCES);
    assert_eq!(
        Errno::from(io::Error::other("not from the system")),
        Errno::EIO
    );
    assert_eq!(Errno::from(io::Error::from_raw_os_error(0)), Errno::EIO);
}

#[test]
fn open_flags_ask_for_what_they_can_do() {
    use OpenFlags as O;
    let (read, write, append) = (Access::READ, Access::WRITE, Access::APPEND);
    for (flags, access) in [
        (O::RDONLY, read),
        (O::WRONLY, write),
        (O::RDWR, read | write),
        (O::from_bits(3), read | write),
        (O::RDONLY | O::TRUNC, read | write),
        (O::RDONLY | O::APPEND, read | append),
        (O::WRONLY | O::APPEND, write | append),
        (
            O::WRONLY | O::APPEND | O::TRUNC,
            write | Access::APPEND_AFTER_TRUNC,
        ),
        (O::EXEC, Access::EXEC),
    ] {
        assert_eq!(flags.access(), access, "{flags:?}");
    }
}

#[test]
fn comm_keeps_fifteen_bytes_and_ends_at_a_nul() {
    assert_eq!(
        Comm::new("a-rather-long-program-name").as_bytes(),
        b"a-rather-long-p"
    );
    assert_eq!(Comm::new(b"a\xff\0b").as_bytes(), b"a\xff");
}

#[test]
fn internet_addresses_have_linuxs_layout() {
    let v4: SocketAddr = "192.0.2.1:443".parse().unwrap();
    let bytes = [&2u16.to_ne_bytes()[..], &[1, 187, 192, 0, 2, 1], &[0; 8]].concat();
    assert_eq!(SockAddr::from(v4).as_bytes(), bytes);
    assert_eq!(SockAddr::from_bytes(&bytes).unwrap().to_inet(), Some(v4));

    let v6: SocketAddr = "[2001:db8::1%7]:53".parse().unwrap();
    let address = SockAddr::from(v6);
    assert_eq!(address.as_bytes().len(), size_of::<libc::sockaddr_in6>());
    assert_eq!(address.to_inet(), Some(v6));
    let unscoped = SockAddr::from_bytes(&address.as_bytes()[..24]).unwrap();
    assert_eq!(unscoped.to_inet(), "[2001:db8::1]:53".parse().ok());
}

#[test]
fn addresses_of_the_wrong_length_are_refused() {
    let v4 = SockAddr::from(SocketAddr::from(([192, 0, 2, 1], 80)));
    for bytes in [&[][..], &[2], &v4.as_bytes()[..15], &[0; 129]] {
        assert_eq!(SockAddr::from_bytes(bytes), Err(Errno::EINVAL));
    }
    assert_eq!(SockAddr::unix(&[b'x'; 109]), Err(Errno::EINVAL));
    assert_eq!(SockAddr::unix(&[b'x'; 108]).unwrap().family(), Family::UNIX);
}

#[test]
fn file_capabilities_are_read_in_every_revision() {
    let read = |words: &[u32]| {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let caps = FileCaps::from_xattr(&bytes)?;
        Ok(caps.map(|caps| (caps.permitted, caps.inheritable, caps.effective)))
    };
    let raw = CapSet::NONE.with(Cap::NET_RAW);
    let chown = CapSet::NONE.with(Cap::CHOWN);
    assert_eq!(
        read(&[0x0100_0000, 1 << 13, 1]),
        Ok(Some((raw, chown, false)))
    );
    assert_eq!(
        read(&[0x0200_0001, 1 << 13, 1, 1 << 7, 0]),
        Ok(Some((raw.with(Cap::BPF), chown, true)))
    );
    assert_eq!(
        read(&[0x0300_0001, 1 << 13, 1, 0, 0, 0]),
        Ok(Some((raw, chown, true)))
    );
    assert_eq!(read(&[0x0300_0001, 1 << 13, 1, 0, 0, 100_000]), Ok(None));
    assert_eq!(read(&[0x0200_0001, 1 << 13, 1]), Err(Errno::EINVAL));
    assert_eq!(read(&[]), Err(Errno::EINVAL));
}

#[test]
fn capabilities_end_at_the_last_that_linux_has() {
    assert_eq!(Cap::new(40), Some(Cap::CHECKPOINT_RESTORE));
    assert_eq!(Cap::new(41), None);
    assert_eq!(
        (0..64).filter_map(Cap::new).collect::<CapSet>(),
        CapSet::ALL
    );
}
