//! Where audit records go.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use lsm_modules::record::Log;
use rustix::fs::{OFlags, fcntl_setfl};

pub struct LogFile {
    pub records: Log,
    /// Whether it is a pipe, a socket or a terminal, whose reader may stop.
    pub may_block: bool,
    path: Option<PathBuf>,
}

impl LogFile {
    /// With no `path`, it is standard error.
    pub fn open(path: Option<&Path>) -> anyhow::Result<Self> {
        let file = match path {
            Some(path) => append_to(path, 0)?,
            None => io::stderr().as_fd().try_clone_to_owned()?.into(),
        };
        Ok(Self {
            may_block: !file.metadata()?.is_file(),
            records: match path {
                Some(_) => Log::to_writer(file)?,
                // Its lock keeps messages out of the middle of a record.
                None => Log::to_writer(io::stderr())?,
            },
            path: path.map(Path::to_owned),
        })
    }

    /// Goes on in whatever file now has the log's name. On an error the old one stays in use.
    pub fn reopen(&self) -> anyhow::Result<()> {
        let Some(path) = &self.path else {
            return Ok(());
        };
        // Without the flag, opening a pipe would wait for a reader.
        let file = append_to(path, libc::O_NONBLOCK)?;
        fcntl_setfl(&file, OFlags::APPEND)?;
        Ok(self.records.replace_writer(file)?)
    }
}

fn append_to(path: &Path, flags: i32) -> anyhow::Result<File> {
    File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .custom_flags(flags)
        .open(path)
        .with_context(|| format!("cannot open {}", path.display()))
}
