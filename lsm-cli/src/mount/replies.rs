//! Replies, which leave nothing in the kernel's caches.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use fuser::{
    FileAttr, FopenFlags, Generation, INodeNo, ReplyAttr, ReplyEmpty, ReplyEntry, ReplyStatfs,
    ReplyXattr,
};
use rustix::fs::StatVfs;

use super::entries::Entry;

/// How long the kernel may trust a name or an attribute: it would do so for every user alike.
pub const NEVER: &Duration = &Duration::ZERO;
/// Every read and write reaches the server, rather than the page cache.
pub const UNCACHED: FopenFlags = FopenFlags::FOPEN_DIRECT_IO.union(FopenFlags::FOPEN_NOFLUSH);

/// Sends an error, or gives the value to the arm that sends it.
macro_rules! answer {
    ($reply:ident, $result:expr, $value:pat => $send:expr) => {
        match $result {
            Ok($value) => $send,
            Err(error) => $reply.error(io::Error::into(error)),
        }
    };
}
pub(super) use answer;

/// `device` is that of SOURCE itself.
pub fn send_attr(reply: ReplyAttr, device: u64, metadata: io::Result<Metadata>) {
    let attr = metadata.and_then(|metadata| {
        // Subvolumes and overlay layers number their inodes apart, but all share one device here.
        let ino = INodeNo(metadata.ino() ^ (metadata.dev() ^ device).reverse_bits());
        Ok(FileAttr {
            ino,
            ..FileAttr::try_from(&metadata)?
        })
    });
    answer!(reply, attr, attr => reply.attr(NEVER, &attr));
}

pub fn entry_attr(entry: &Entry) -> io::Result<FileAttr> {
    Ok(FileAttr {
        ino: entry.number,
        ..FileAttr::try_from(&entry.metadata)?
    })
}

pub fn send_entry(reply: ReplyEntry, entry: io::Result<Entry>) {
    answer!(reply, entry.and_then(|entry| entry_attr(&entry)), attr => reply.entry(NEVER, &attr, Generation(0)));
}

pub fn send_done(reply: ReplyEmpty, result: io::Result<()>) {
    answer!(reply, result, () => reply.ok());
}

pub fn send_xattr(reply: ReplyXattr, room: u32, value: io::Result<Vec<u8>>) {
    answer!(reply, value, value => match value.len() as u32 {
        size if room == 0 => reply.size(size),
        size if size <= room => reply.data(&value),
        _ => reply.error(fuser::Errno::ERANGE),
    });
}

pub fn send_usage(reply: ReplyStatfs, usage: io::Result<StatVfs>) {
    answer!(reply, usage, fs => {
        let [block, name_max, fragment] = [fs.f_bsize, fs.f_namemax, fs.f_frsize].map(|size| size as u32);
        reply.statfs(fs.f_blocks, fs.f_bfree, fs.f_bavail, fs.f_files, fs.f_ffree, block, name_max, fragment);
    });
}
