//! Boots a few small modules in the order given, then tries real file operations under them.
//!
//! ```text
//! cargo run --release --example quickstart -- secrets,readonly
//! ```

#![forbid(unsafe_code)]

use std::error::Error;
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, io};

use lsm_core::{Stack, guard, hooks, module};

#[hooks(Security)]
trait Hooks {
    fn file_read(&self, name: &Path) -> io::Result<()>;
    fn file_write(&self, name: &Path, bytes: usize) -> io::Result<()>;
    fn file_unlink(&self, name: &Path) -> io::Result<()>;
}

fn deny_if(denied: bool, why: &str) -> io::Result<()> {
    if denied {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
    }
    Ok(())
}

/// Keeps every operation inside the served folder.
struct Jail;

impl Jail {
    fn check(name: &Path) -> io::Result<()> {
        let inside = name.components().all(|c| matches!(c, Component::Normal(_)));
        deny_if(!inside, "outside the folder")
    }
}

#[module(name = "jail", first)]
impl Hooks for Jail {
    fn file_read(&self, name: &Path) -> io::Result<()> {
        Self::check(name)
    }

    fn file_write(&self, name: &Path, _bytes: usize) -> io::Result<()> {
        Self::check(name)
    }

    fn file_unlink(&self, name: &Path) -> io::Result<()> {
        Self::check(name)
    }
}

struct Secrets {
    extension: &'static str,
}

#[module(name = "secrets")]
impl Hooks for Secrets {
    fn file_read(&self, name: &Path) -> io::Result<()> {
        let secret = name.extension().is_some_and(|e| e == self.extension);
        deny_if(secret, "keys are secret")
    }
}

#[derive(Default)]
struct ReadOnly;

#[module(name = "readonly", register)]
impl Hooks for ReadOnly {
    fn file_write(&self, _name: &Path, _bytes: usize) -> io::Result<()> {
        deny_if(true, "read-only")
    }

    fn file_unlink(&self, _name: &Path) -> io::Result<()> {
        deny_if(true, "read-only")
    }
}

struct Quota {
    left: AtomicUsize,
}

#[module(name = "quota")]
impl Hooks for Quota {
    fn file_write(&self, _name: &Path, bytes: usize) -> io::Result<()> {
        let take = |left: usize| left.checked_sub(bytes);
        let taken = self
            .left
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, take);
        deny_if(taken.is_err(), "over quota")
    }
}

struct Folder(PathBuf);

impl Folder {
    #[guard(Security::file_read(name))]
    fn read(&self, name: &Path) -> io::Result<()> {
        fs::read(self.0.join(name)).map(drop)
    }

    #[guard(Security::file_write(name, data.len()))]
    fn write(&self, name: &Path, data: &[u8]) -> io::Result<()> {
        fs::write(self.0.join(name), data)
    }

    #[guard(Security::file_unlink(name))]
    fn unlink(&self, name: &Path) -> io::Result<()> {
        fs::remove_file(self.0.join(name))
    }
}

fn run(list: &str) -> Result<(), Box<dyn Error>> {
    let report = Stack::<Security>::builder()
        .module(Jail)
        .module(Secrets { extension: "key" })
        .module(Quota { left: 100.into() })
        .order(list)
        .on_stop(|stop| print!("[{}] ", stop.module()))
        .boot()?;
    println!("{report}\n");

    let scratch = tempfile::tempdir()?;
    fs::write(scratch.path().join("notes.txt"), "hello")?;
    fs::write(scratch.path().join("server.key"), "hunter2")?;
    let folder = Folder(scratch.path().into());
    let attempt = |verb: &str, name: &str, operation: &dyn Fn(&Path) -> io::Result<()>| {
        print!("{verb:<7}{name:<15}");
        match operation(Path::new(name)) {
            Ok(()) => println!("allowed"),
            Err(error) => println!("denied: {error}"),
        }
    };
    for name in ["notes.txt", "server.key", "../elsewhere"] {
        attempt("read", name, &|name| folder.read(name));
    }
    attempt("write", "small.bin", &|name| folder.write(name, &[0; 10]));
    attempt("write", "large.bin", &|name| folder.write(name, &[0; 1000]));
    attempt("unlink", "notes.txt", &|name| folder.unlink(name));
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let list = match &arguments[..] {
        [] => "secrets,quota",
        [list] if !list.starts_with('-') => list,
        _ => {
            eprintln!(
                "usage: quickstart [LIST], a comma-separated list of secrets, quota, readonly"
            );
            return ExitCode::from(2);
        }
    };
    match run(list) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
