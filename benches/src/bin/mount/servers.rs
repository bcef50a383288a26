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

pub const OURS: usize = 0;
pub const BINDFS: usize = 1;
pub const BINDFS_THREADED: usize = 2;
/// With a rule that matches nothing, but for which each request reads all about its caller.
pub const AUDITED: usize = 3;
pub const SERVERS: usize = 4;

pub struct Server {
    pub name: &'static str,
    pub source: PathBuf,
    pub mountpoint: PathBuf,
    pub process: Child,
}

impl Server {
    /// In the order of [`OURS`] and the places that follow it.
    pub fn start_all(lsm: &Path, dir: &Path) -> Result<[Self; SERVERS]> {
        let ours = || {
            let mut ours = Command::new(lsm);
            ours.args(["mount", "--allow-other"]).env_remove("LSM");
            ours
        };
        let (rules, mut audited) = (dir.join("audit.rules"), ours());
        fs::write(&rules, "-w /etc/shadow -p rwa\n")?;
        audited.arg("--audit-rules").arg(rules);
        audited.arg("--audit-log").arg(dir.join("audit.log"));
        let bindfs = |more: &[&str]| {
            let mut bindfs = Command::new("bindfs");
            bindfs.args(["-f", "-o", NO_CACHES]).args(more);
            bindfs
        };
        Ok([
            Self::start("lsm mount", ours(), &dir.join("a"))?,
            Self::start("bindfs", bindfs(&[]), &dir.join("b"))?,
            Self::start(
                "bindfs --multithreaded",
                bindfs(&["--multithreaded"]),
                &dir.join("c"),
            )?,
            Self::start("lsm mount --audit-rules", audited, &dir.join("d"))?,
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
