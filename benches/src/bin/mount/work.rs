//! What the clients do.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::servers::{CLIENT, Server};

pub const FILES: usize = 400;

/// They run in the mount, with `$HOME` outside it.
pub const COMMANDS: [(&str, &str); 4] = [
    ("git clone", "git clone -q --no-local ~/repository clone"),
    STATUS,
    ("tar x", "tar xf ~/tree.tar"),
    ("rsync -aX", "rsync -aX ~/tree/ copy"),
];
pub const STATUS: (&str, &str) = ("git status", "git -C settled status");

pub struct Client {
    home: PathBuf,
}

impl Client {
    /// Makes a tree of text files, a repository and an archive of it.
    pub fn new(home: PathBuf) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(0);
        for n in 0..FILES {
            let dir = home.join(format!("tree/part{}/unit{}", n % 5, n % 40));
            fs::create_dir_all(&dir)?;
            let text: String = (0..random.usize(200..16_000))
                .map(|_| random.lowercase())
                .collect();
            File::create(dir.join(format!("file{n}")))?.write_all(text.as_bytes())?;
        }
        let owner = format!("{CLIENT}:{CLIENT}");
        ensure!(
            Command::new("chown")
                .args(["-R", &owner])
                .arg(&home)
                .status()?
                .success()
        );
        let client = Self { home };
        client.run(
            &client.home,
            "setfattr -n user.kind -v text tree/*/*/*; tar cf tree.tar tree; cp -r tree repository
             cd repository; git init -q; git add .; git -c user.name=A -c user.email=a@example.org commit -qm one",
        )?;
        Ok(client)
    }

    /// Makes the clone that `git status` looks at. Its index is newer than its files, so git need
    /// not read them.
    pub fn prepare(&self, server: &Server) -> Result<()> {
        let clone = "git clone -q --no-local ~/repository settled; sleep 1; git -C settled status";
        self.run(&server.mountpoint, clone).map(drop)
    }

    pub fn clean_up(&self, server: &Server) -> Result<()> {
        self.run(&server.source, "rm -rf clone tree copy").map(drop)
    }

    /// Gives the nanoseconds that `script` took.
    pub fn run(&self, dir: &Path, script: &str) -> Result<f64> {
        let mut shell = Command::new("sh");
        shell
            .args(["-ec", script])
            .current_dir(dir)
            .stdout(Stdio::null());
        shell
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", &self.home);
        let start = Instant::now();
        ensure!(
            shell.uid(CLIENT).gid(CLIENT).status()?.success(),
            "failed: {script}"
        );
        Ok(start.elapsed().as_nanos() as f64)
    }
}

/// Runs `work` while another user writes and syncs a megabyte over and over.
pub fn beside_fsyncs<T>(server: &Server, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (file, is_done) = (
        File::create(server.mountpoint.join("synced"))?,
        AtomicBool::new(false),
    );
    thread::scope(|scope| {
        let syncer = scope.spawn(|| {
            let data = vec![1; 1 << 20];
            while !is_done.load(Relaxed) {
                file.write_all_at(&data, 0)?;
                file.sync_all()?;
            }
            anyhow::Ok(())
        });
        let result = work();
        is_done.store(true, Relaxed);
        syncer.join().expect("the loop does not panic").and(result)
    })
}
