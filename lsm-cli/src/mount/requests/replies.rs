//! Replies, which leave nothing in the kernel's caches.

use std::io;
use std::time::Duration;

use fuser::{
    FileAttr, FileHandle, FopenFlags, Generation, ReplyAttr, ReplyCreate, ReplyData, ReplyEmpty,
    ReplyEntry, ReplyIoctl, ReplyLseek, ReplyOpen, ReplyStatfs, ReplyWrite, ReplyXattr,
};
use rustix::fs::StatVfs;

/// How long the kernel may trust a name or an attribute: it would do so for every user alike.
const NEVER: &Duration = &Duration::ZERO;
/// Every read and write reaches the server, rather than the page cache.
pub const UNCACHED: FopenFlags = FopenFlags::FOPEN_DIRECT_IO.union(FopenFlags::FOPEN_NOFLUSH);

pub trait Reply: Send + 'static {
    type Value;

    fn send(self, result: io::Result<Self::Value>);
}

macro_rules! replies {
    ($($kind:ty: |$reply:ident, $value:pat_param| $type:ty => $send:expr;)*) => {$(
        impl Reply for $kind {
            type Value = $type;

            fn send(self, result: io::Result<$type>) {
                let $reply = self;
                match result {
                    Ok($value) => $send,
                    Err(error) => $reply.error(error.into()),
                }
            }
        }
    )*};
}

replies! {
    ReplyEmpty: |reply, ()| () => reply.ok();
    ReplyAttr: |reply, attr| FileAttr => reply.attr(NEVER, &attr);
    ReplyEntry: |reply, attr| FileAttr => reply.entry(NEVER, &attr, Generation(0));
    ReplyData: |reply, data| Vec<u8> => reply.data(&data);
    ReplyIoctl: |reply, data| Vec<u8> => reply.ioctl(0, &data);
    ReplyWrite: |reply, len| u32 => reply.written(len);
    ReplyLseek: |reply, offset| i64 => reply.offset(offset);
    ReplyOpen: |reply, (handle, flags)| (FileHandle, FopenFlags) => reply.opened(handle, flags);
    ReplyCreate: |reply, (attr, handle)| (FileAttr, FileHandle) =>
        reply.created(NEVER, &attr, Generation(0), handle, UNCACHED);
    // The value, and the room that the caller has for it.
    ReplyXattr: |reply, (value, room)| (Vec<u8>, u32) => match value.len() as u32 {
        size if room == 0 => reply.size(size),
        size if size <= room => reply.data(&value),
        _ => reply.error(fuser::Errno::ERANGE),
    };
    ReplyStatfs: |reply, fs| StatVfs => {
        let [block, name_max, fragment] = [fs.f_bsize, fs.f_namemax, fs.f_frsize].map(|size| size as u32);
        reply.statfs(fs.f_blocks, fs.f_bfree, fs.f_bavail, fs.f_files, fs.f_ffree, block, name_max, fragment);
    };
}
