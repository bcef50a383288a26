//! One thread's directory in `/proc`.
//!
//! Its descriptors belong to the thread and not to its number: once the thread has ended, reads
//! through them fail, whoever has the number now.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::str::FromStr;
use std::sync::{Mutex, OnceLock};

use lsm_modules::{Comm, Exe, Namespace, Pid, Task, Uid};
use rustix::fs::{Mode, OFlags, open, openat, readlinkat};

use super::status::Status;

/// When a thread began, in ticks since boot. It tells two threads of one number apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Hash)]
pub struct StartTime(u64);

/// How much to find out about a thread.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// Its credentials, name and process.
    Status,
    /// Its program and login too, which only audit rules and BPF programs read.
    Everything,
}

pub struct Thread {
    pub dir: OwnedFd,
    status: File,
    /// A kernel without auditing has no such file.
    session: Option<File>,
    /// The login user of the session last seen. Setting one always begins another session.
    login: Mutex<Option<(u32, Uid)>>,
    start_time: OnceLock<StartTime>,
}

impl Thread {
    pub const DESCRIPTORS: usize = 3;

    pub fn open(pid: Pid) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let dir = open(format!("/proc/{pid}"), flags, Mode::empty())?;
        let session = match open_in(&dir, "sessionid") {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            opened => Some(opened?),
        };
        Ok(Self {
            status: open_in(&dir, "status")?,
            session,
            dir,
            login: Mutex::default(),
            start_time: OnceLock::new(),
        })
    }

    /// Fills in `task` with what holds at this moment, or leaves it as it is.
    pub fn describe(&self, task: &mut Task, extent: Extent) -> io::Result<()> {
        let (status, comm) = self.status()?;
        if extent == Extent::Everything {
            (task.session, task.loginuid) = self.login()?;
            // No `stat` of the program: it may lie in this very mount.
            task.exe = self.link("exe").map(|exe| Exe::new(exe, None));
        }
        (task.tgid, task.ppid, task.cred) = (status.tgid, status.ppid, status.cred);
        (task.comm, task.no_new_privs) = (comm, status.no_new_privs);
        Ok(())
    }

    fn status(&self) -> io::Result<(Status, Comm)> {
        let status = Status::parse(&read_anew(&self.status)?).ok_or(io::ErrorKind::InvalidData)?;
        let comm = status
            .comm
            .map_or_else(|| self.read("comm").map(Comm::new), Ok)?;
        Ok((status, comm))
    }

    fn login(&self) -> io::Result<(Option<u32>, Uid)> {
        let session = match &self.session {
            Some(file) => parse(&read_anew(file)?)?,
            None => u32::MAX,
        };
        if session == u32::MAX {
            return Ok((None, Uid::UNSET));
        }
        let mut login = self.login.lock().expect("a request panicked");
        let uid = match *login {
            Some((seen, uid)) if seen == session => uid,
            _ => Uid(parse(&self.read("loginuid")?)?),
        };
        *login = Some((session, uid));
        Ok((Some(session), uid))
    }

    /// The inode number of one of its namespaces.
    pub fn namespace(&self, kind: Namespace) -> Option<u32> {
        let link = self.link(&format!("ns/{}", kind.name()))?;
        parse(link.split(|byte| b"[]".contains(byte)).nth(1)?).ok()
    }

    pub fn start_time(&self) -> Option<StartTime> {
        if let Some(&known) = self.start_time.get() {
            return Some(known);
        }
        let stat = self.read("stat").ok()?;
        // The 22nd field. The second is the name, in parentheses, and may hold anything.
        let after_name = stat.rsplit(|&byte| byte == b')').next()?;
        let ticks = parse(after_name.split(|&byte| byte == b' ').nth(20)?).ok()?;
        Some(*self.start_time.get_or_init(|| StartTime(ticks)))
    }

    /// One of its files, without the last newline.
    pub fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        read_anew(&open_in(&self.dir, name)?)
    }

    /// The path at `address` in its memory. That may wait for a page, so hold no claim.
    pub fn path_at(&self, address: u64) -> Option<Vec<u8>> {
        let mut path = vec![0; libc::PATH_MAX as usize];
        // No further than is needed: the next page may be slow to come, or not be there.
        let (memory, mut len) = (open_in(&self.dir, "mem").ok()?, 0);
        loop {
            let at = address.checked_add(len as u64)?;
            let end = (len + 4096 - at as usize % 4096).min(path.len());
            len += memory
                .read_at(&mut path[len..end], at)
                .ok()
                .filter(|&read| read > 0)?;
            if let Some(nul) = path[..len].iter().position(|&byte| byte == 0) {
                path.truncate(nul);
                return Some(path);
            }
        }
    }

    pub fn link(&self, name: &str) -> Option<Vec<u8>> {
        Some(readlinkat(&self.dir, name, Vec::new()).ok()?.into_bytes())
    }
}

fn open_in(dir: &OwnedFd, name: &str) -> io::Result<File> {
    Ok(openat(dir, name, OFlags::CLOEXEC, Mode::empty())?.into())
}

/// Its text without the last newline. The kernel writes it afresh for each read from its start.
fn read_anew(file: &File) -> io::Result<Vec<u8>> {
    let mut text = vec![0; 2048];
    loop {
        let len = file.read_at(&mut text, 0)?;
        if len < text.len() {
            text.truncate(len);
            text.pop_if(|byte| *byte == b'\n');
            return Ok(text);
        }
        text.resize(len * 4, 0);
    }
}

fn parse<T: FromStr>(text: &[u8]) -> io::Result<T> {
    let number = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
    Ok(number.ok_or(io::ErrorKind::InvalidData)?)
}
