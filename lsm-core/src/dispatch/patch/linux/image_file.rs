//! Opens the file that an image was loaded from, so that copies of its pages keep its name.
//!
//! It must be that very file. Whoever can truncate a file can replace even the private pages mapped
//! from it, and after `chroot` or an upgrade the same path leads to another.

#![allow(unsafe_code)]

use core::ffi::CStr;
use core::mem::MaybeUninit;
use core::str;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};

use super::lineage::open;
use crate::dispatch::patch::address::Address;

/// Room for a line of `maps` with the longest path.
const LINE_BYTES: usize = libc::PATH_MAX as usize + 256;

pub(super) struct ImageFile {
    pub(super) file: File,
    pub(super) len: u64,
    identity: Identity,
    /// Whether `fstat` has confirmed the identity. Btrfs and overlayfs give it another device.
    confirmed: bool,
}

/// A file, as `maps` shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Identity {
    device: u64,
    inode: u64,
}

impl ImageFile {
    /// The file whose start is mapped at `header`, if there is a `/proc` and its path still works.
    pub(super) fn open(header: Address) -> Option<Self> {
        let mut buffer = [0; LINE_BYTES];
        let mapping = find(header, &mut buffer).filter(|mapping| mapping.offset == 0)?;
        let flags = libc::O_RDONLY | libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY;
        let file = open(mapping.path, flags).ok()?;
        let metadata = file.metadata().ok()?;
        (metadata.is_file() && metadata.ino() == mapping.identity.inode).then_some(Self {
            file,
            len: metadata.len(),
            identity: mapping.identity,
            confirmed: metadata.dev() == mapping.identity.device,
        })
    }

    /// Whether this, now mapped at `copy`, is the image's own file.
    pub(super) fn confirm(&mut self, copy: Address) -> bool {
        self.confirmed = self.confirmed
            || find(copy, &mut [0; LINE_BYTES])
                .is_some_and(|found| found.identity == self.identity);
        self.confirmed
    }
}

#[derive(Debug, PartialEq, Eq)]
struct Mapping<'a> {
    offset: u64,
    identity: Identity,
    path: &'a CStr,
}

/// The mapping that holds `address`, if it is of a file.
fn find(address: Address, buffer: &mut [u8; LINE_BYTES]) -> Option<Mapping<'_>> {
    let maps = open(c"/proc/thread-self/maps", libc::O_RDONLY | libc::O_NONBLOCK).ok();
    let maps = maps.filter(is_in_procfs)?;
    let (mut start, mut end, mut position) = (0, 0, 0);
    loop {
        let Some(len) = buffer[start..end].iter().position(|&byte| byte == b'\n') else {
            buffer.copy_within(start..end, 0);
            (start, end) = (0, end - start);
            let read = maps.read_at(&mut buffer[end..], position);
            let read = read.ok().filter(|&read| read > 0)?;
            end += read;
            position += read as u64;
            continue;
        };
        let mut bounds = buffer[start..end].split(|byte| b"- ".contains(byte));
        let (low, high) = (number(bounds.next()?, 16)?, number(bounds.next()?, 16)?);
        if (low..high).contains(&(address.0 as u64)) {
            buffer[start + len] = 0;
            return parse(&buffer[start..=start + len]);
        }
        start += len + 1;
    }
}

/// In a jail, `/proc` may be a plain directory that others can write.
fn is_in_procfs(file: &File) -> bool {
    let mut status = MaybeUninit::<libc::statfs>::uninit();
    // SAFETY: `status` is valid for a write, and is filled in if the call succeeds.
    unsafe {
        libc::fstatfs(file.as_raw_fd(), status.as_mut_ptr()) == 0
            && i128::from(status.assume_init().f_type) == i128::from(libc::PROC_SUPER_MAGIC)
    }
}

/// Reads `low-high permissions offset major:minor inode   path`, which ends in a NUL.
fn parse(line: &[u8]) -> Option<Mapping<'_>> {
    let mut fields = line.splitn(7, |byte| b" :".contains(byte)).skip(2);
    let mut field = |radix| number(fields.next()?, radix);
    let (offset, major, minor, inode) = (field(16)?, field(16)?, field(16)?, field(10)?);
    let device = libc::makedev(major.try_into().ok()?, minor.try_into().ok()?);
    let path = Some(fields.next()?.trim_ascii_start()).filter(|path| path.starts_with(b"/"))?;
    Some(Mapping {
        offset,
        identity: Identity { device, inode },
        path: CStr::from_bytes_with_nul(path).ok()?,
    })
}

fn number(digits: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_hold_spaces_and_colons() {
        let identity = Identity {
            device: libc::makedev(0x103, 2),
            inode: 77,
        };
        let expected = Mapping {
            offset: 0x1000,
            identity,
            path: c"/opt/my app:2/bin",
        };
        let line = b"400000-401000 r-xp 00001000 103:02 77      /opt/my app:2/bin\0";
        assert_eq!(parse(line), Some(expected));
        assert_eq!(
            parse(b"400000-401000 rw-p 00000000 00:00 0      [heap]\0"),
            None
        );
        assert_eq!(parse(b"400000-401000 rw-p 00000000 00:00 0 \0"), None);
    }
}
