//! The served directory, reached only from its descriptor.

use std::cell::Cell;
use std::fs::{self, Metadata};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use lsm_modules::FileId;
use nix::sched::{CloneFlags, unshare};
use rustix::fs::{AtFlags, Dir, Mode, OFlags, RawDir, ResolveFlags, StatxAttributes, StatxFlags};
use rustix::io::Errno;

use super::generation::{Generation, Generations};

pub const FILE_CAPS: &[u8] = b"security.capability";
const FD_DIRECTORY: &str = "/proc/self/fd";

thread_local! {
    static IS_IN_FD_DIRECTORY: Cell<Option<bool>> = const { Cell::new(None) };
}

/// Gives this thread a working directory of its own, from which a [`Backing::proc_path`] is one
/// step. It must use no other relative path.
pub fn shorten_proc_paths() {
    if IS_IN_FD_DIRECTORY.get().is_none() {
        let moved =
            unshare(CloneFlags::CLONE_FS).is_ok() && rustix::process::chdir(FD_DIRECTORY).is_ok();
        IS_IN_FD_DIRECTORY.set(Some(moved));
    }
}

/// An inode of the served directory. Holding it keeps it the same, whatever becomes of its name.
pub struct Backing(fs::File);

impl Backing {
    /// Opens `path` below this directory for no access. The kernel refuses a path that would pass
    /// through a symbolic link or a mount point, or leave the directory; a symbolic link at the
    /// end is opened itself.
    pub fn below(&self, path: &[u8]) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS | ResolveFlags::NO_XDEV;
        Ok(rustix::fs::openat2(self, path, flags, Mode::empty(), resolve)?.into())
    }

    /// A path to this very inode, for calls that take no `O_PATH` descriptor. It ends at a
    /// symbolic link rather than following it.
    pub fn proc_path(&self) -> String {
        match IS_IN_FD_DIRECTORY.get() {
            Some(true) => self.0.as_raw_fd().to_string(),
            _ => format!("{FD_DIRECTORY}/{}", self.0.as_raw_fd()),
        }
    }

    pub fn reopen(&self, flags: OFlags) -> io::Result<Self> {
        Ok(rustix::fs::open(self.proc_path(), flags | OFlags::CLOEXEC, Mode::empty())?.into())
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        self.0.metadata()
    }

    /// Whether `chattr +a` or `+i` keeps it, and a directory's entries, from being moved or removed.
    pub fn is_pinned(&self) -> io::Result<bool> {
        let found = rustix::fs::statx(self, "", AtFlags::EMPTY_PATH, StatxFlags::empty())?;
        let pinned = StatxAttributes::APPEND | StatxAttributes::IMMUTABLE;
        Ok(found.stx_attributes.intersects(pinned))
    }

    /// Whether this directory has entries.
    pub fn has_entries(&self) -> io::Result<bool> {
        let mut buffer = [MaybeUninit::uninit(); 1024];
        let mut entries = RawDir::new(self.reopen(OFlags::DIRECTORY)?, &mut buffer);
        while let Some(entry) = entries.next() {
            if !matches!(entry?.file_name().to_bytes(), b"." | b"..") {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The value of an extended attribute, if it is set.
    pub fn xattr(&self, name: &[u8]) -> io::Result<Option<Vec<u8>>> {
        match sized(|buffer| rustix::fs::getxattr(self.proc_path(), name, buffer)) {
            Err(Errno::NODATA) => Ok(None),
            value => Ok(Some(value?)),
        }
    }

    /// Whether it grants capabilities to whoever runs it.
    pub fn has_capabilities(&self) -> io::Result<bool> {
        match rustix::fs::getxattr(self.proc_path(), FILE_CAPS, &mut [0_u8; 0]) {
            Err(Errno::NODATA | Errno::OPNOTSUPP) => Ok(false),
            // They belong to another user namespace.
            Ok(_) | Err(Errno::OVERFLOW) => Ok(true),
            Err(error) => Err(error.into()),
        }
    }

    /// The names of the extended attributes, each ending in a NUL.
    pub fn xattr_names(&self) -> io::Result<Vec<u8>> {
        Ok(sized(|buffer| {
            rustix::fs::listxattr(self.proc_path(), buffer)
        })?)
    }
}

/// Runs a call that fills a buffer: a small one, and failing that the largest that Linux fills.
fn sized(call: impl Fn(&mut [u8]) -> Result<usize, Errno>) -> Result<Vec<u8>, Errno> {
    let fill = |size| {
        let mut buffer = vec![0; size];
        let len = call(&mut buffer)?;
        buffer.truncate(len);
        Ok(buffer)
    };
    match fill(256) {
        Err(Errno::RANGE) => fill(64 * 1024),
        filled => filled,
    }
}

impl From<OwnedFd> for Backing {
    fn from(fd: OwnedFd) -> Self {
        Self(fd.into())
    }
}

impl AsFd for Backing {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// The served directory. Paths are rooted at it: `/etc/shadow`.
pub struct Source {
    pub root: Arc<Backing>,
    pub device: u64,
    pub fs_magic: u32,
    generations: Option<Generations>,
}

impl Source {
    pub fn open(path: &Path) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let root = Backing::from(rustix::fs::open(path, flags, Mode::empty())?);
        let fs_magic = rustix::fs::fstatfs(&root)?.f_type as u32;
        Ok(Self {
            device: root.metadata()?.dev(),
            generations: Generations::of_file_system(&root, fs_magic),
            root: Arc::new(root),
            fs_magic,
        })
    }

    /// A path may be longer than the kernel takes in one piece.
    pub fn find(&self, path: &[u8]) -> io::Result<Arc<Backing>> {
        let (mut found, mut rest) = (self.root.clone(), path);
        while let relative @ [_, ..] = rest.strip_prefix(b"/").unwrap_or(rest) {
            let end = match relative.get(..libc::PATH_MAX as usize) {
                Some(most) => most.iter().rposition(|&byte| byte == b'/'),
                None => Some(relative.len()),
            };
            let piece;
            (piece, rest) = relative.split_at(end.ok_or(Errno::NAMETOOLONG)?);
            found = Arc::new(found.below(piece)?);
        }
        Ok(found)
    }

    /// `None` on a file system that gives none.
    pub fn generation(&self, inode: &Backing) -> io::Result<Option<Generation>> {
        self.generations.map(|all| all.read(inode)).transpose()
    }

    /// Where the kernel last saw `inode`, if that was in SOURCE. It may be there no longer.
    pub fn last_seen(&self, inode: &Backing) -> Option<Vec<u8>> {
        let [root, path] = [&self.root, inode].map(|it| fs::read_link(it.proc_path()).ok());
        let path = Path::new("/").join(path?.strip_prefix(root?).ok()?);
        Some(path.into_os_string().into_vec())
    }

    /// Calls `visit` with the directory, name and path of each entry below `top`, and enters those
    /// that it finds to be directories. It goes on past a failure if `on_error` does.
    pub fn walk(
        &self,
        top: &[u8],
        mut visit: impl FnMut(&Backing, &[u8], &[u8]) -> io::Result<Metadata>,
        mut on_error: impl FnMut(&[u8], io::Error) -> io::Result<()>,
    ) -> io::Result<()> {
        // Each directory to visit is a name after so many bytes of the path last visited.
        let (mut path, mut pending) = (Vec::new(), vec![(0, top.to_vec())]);
        while let Some((shared, rest)) = pending.pop() {
            path.truncate(shared);
            path.extend(rest);
            let opened = self.find(&path).and_then(|dir| {
                let dir = dir.reopen(OFlags::DIRECTORY)?;
                Ok((Dir::read_from(&dir)?, dir))
            });
            let (entries, dir) = match opened {
                Ok(opened) => opened,
                Err(error) => {
                    on_error(&path, error)?;
                    continue;
                }
            };
            for entry in entries {
                let entry = match entry {
                    Ok(entry) => entry,
                    Err(error) => {
                        on_error(&path, error.into())?;
                        break;
                    }
                };
                let name = entry.file_name().to_bytes();
                if matches!(name, b"." | b"..") {
                    continue;
                }
                let (shared, path) = (path.len(), join(&path, name));
                match visit(&dir, name, &path) {
                    Ok(found) if found.is_dir() => pending.push((shared, path[shared..].into())),
                    Ok(_) => {}
                    Err(error) => on_error(&path, error)?,
                }
            }
        }
        Ok(())
    }

    pub fn id_of(&self, path: &[u8]) -> Option<FileId> {
        let metadata = self.find(path).and_then(|found| found.metadata()).ok()?;
        Some((&metadata).into())
    }
}

/// The path of the entry `name` in `dir`.
pub fn join(dir: &[u8], name: &[u8]) -> Vec<u8> {
    [dir.strip_suffix(b"/").unwrap_or(dir), name].join(&b'/')
}

/// Whether a path failed to resolve because nothing that is served lies there.
pub fn is_absence(error: &io::Error) -> bool {
    matches!(
        error.raw_os_error(),
        Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP | libc::EXDEV)
    )
}
