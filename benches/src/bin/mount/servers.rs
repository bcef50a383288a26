//! The file servers that are compared, each serving a directory of its own.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail};

/// The user and group of every client.
pub const CLIENT: u32 = 1001;
const NO_CACHES: &str = "attr_timeout=0,entry_timeout=0,negative_timeout=0,direct_io";

pub struct Server {
    pub name: &'static str,
    pub source: PathBuf,
    pub mountpoint: PathBuf,
    pub process: Child,
}

impl Server {
    /// `lsm mount` comes first.
    pub fn start_all(lsm: &Path, dir: &Path) -> Result<[Self; 3]> {
        let mut ours = Command::new(lsm);
        ours.args(["mount", "--allow-other"]).env_remove("LSM");
        let bindfs = |more: &[&str]| {
            let mut bindfs = Command::new("bindfs");
            bindfs.args(["-f", "-o", NO_CACHES]).args(more);
            bindfs
        };
        Ok([
            Self::start("lsm mount", ours, &dir.join("a"))?,
            Self::start("bindfs", bindfs(&[]), &dir.join("b"))?,
            Self::start(
                "bindfs --multithreaded",
                bindfs(&["--multithreaded"]),
                &dir.join("c"),
            )?,
        ])
    }

    fn start(name: &'static str, mut command: Command, dir: &Path) -> Result<Self> {
        let (source, mountpoint) = (dir.join("source"), dir.join("mount"));
        fs::create_dir_all(&source)?;
        fs::create_dir(&mountpoint)?;
        chown(&source, Some(CLIENT), Some(CLIENT))?;
        command.args([&source, &mountpoint]).stdout(Stdio::null());
        let process = command
            .spawn()
            .with_context(|| format!("cannot run {name}"))?;
        let mut server = Self {
            name,
            source,
            mountpoint,
            process,
        };
        while server.mountpoint.metadata()?.dev() == dir.metadata()?.dev() {
            if let Some(status) = server.process.try_wait()? {
                bail!("{name} ended with {status}");
            }
            sleep(Duration::from_millis(20));
        }
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = Command::new("umount")
            .arg("-l")
            .arg(&self.mountpoint)
            .status();
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
