//! Where audit records go.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::Context;
use lsm_modules::record::Log;
use rustix::fs::{CWD, Mode, OFlags, fcntl_setfl, open, openat};

pub struct LogFile {
    pub records: Log,
    /// Whether it is a pipe, a socket or a terminal, whose reader may stop.
    pub may_block: bool,
    place: Option<Place>,
}

struct Place {
    path: PathBuf,
    /// Its directory and name, if the mount will cover them. A server that wrote through its own
    /// mount would record its own writes, and could not end while it waited for one.
    covered: Option<(OwnedFd, PathBuf)>,
}

impl LogFile {
    /// With no `path`, it is standard error. `mountpoint` is canonical.
    pub fn open(path: Option<&Path>, mountpoint: &Path) -> anyhow::Result<Self> {
        let file = match path {
            Some(path) => append_to(CWD, path, OFlags::empty()).with_context(cannot_open(path))?,
            None => io::stderr().as_fd().try_clone_to_owned()?.into(),
        };
        let place = path.map(|path| Place::new(path, mountpoint).with_context(cannot_open(path)));
        Ok(Self {
            may_block: !file.metadata()?.is_file(),
            records: match path {
                Some(_) => Log::to_writer(file)?,
                // Its lock keeps messages out of the middle of a record.
                None => Log::to_writer(io::stderr())?,
            },
            place: place.transpose()?,
        })
    }

    /// Goes on in whatever file now has the log's name. On an error the old one stays in use.
    pub fn reopen(&self) -> anyhow::Result<()> {
        let Some(Place { path, covered }) = &self.place else {
            return Ok(());
        };
        // Without `O_NONBLOCK`, opening a pipe would wait for a reader.
        let file = match covered {
            // A client may have put a link there.
            Some((dir, name)) => append_to(dir, name, OFlags::NONBLOCK | OFlags::NOFOLLOW),
            None => append_to(CWD, path, OFlags::NONBLOCK),
        };
        let file = file.with_context(cannot_open(path))?;
        fcntl_setfl(&file, OFlags::APPEND)?;
        Ok(self.records.replace_writer(file)?)
    }
}

impl Place {
    fn new(path: &Path, mountpoint: &Path) -> io::Result<Self> {
        // An inherited pipe has no real path.
        let real = path.canonicalize().unwrap_or_default();
        let covered = match real.parent().zip(real.file_name()) {
            Some((dir, name)) if dir.starts_with(mountpoint) => {
                let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
                Some((open(dir, flags, Mode::empty())?, name.into()))
            }
            _ => None,
        };
        let path = path.into();
        Ok(Self { path, covered })
    }
}

fn append_to(dir: impl AsFd, path: &Path, flags: OFlags) -> io::Result<File> {
    let flags = flags | OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE | OFlags::CLOEXEC;
    Ok(openat(dir, path, flags, Mode::RUSR | Mode::WUSR)?.into())
}

fn cannot_open(path: &Path) -> impl FnOnce() -> String {
    move || format!("cannot open {}", path.display())
}
