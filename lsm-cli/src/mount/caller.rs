//! Who sent a request. FUSE gives a thread, a user and a group; `/proc` has the rest.

use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, ensure};
use lsm_modules::{CapSet, Comm, Cred, Exe, Gid, Pid, Task, Uid};

/// What a request's header says of its sender.
#[derive(Clone, Copy)]
pub struct Caller {
    pub pid: Pid,
    pub uid: Uid,
    pub gid: Gid,
}

/// The `/proc` of the server's own PID namespace.
pub struct Proc {
    user_namespace: Option<PathBuf>,
}

impl Proc {
    pub fn open() -> anyhow::Result<Self> {
        let own = fs::read_link("/proc/self").context("lsm mount needs /proc")?;
        ensure!(
            own.as_os_str() == std::process::id().to_string().as_str(),
            "/proc belongs to another PID namespace, so callers cannot be identified"
        );
        Ok(Self {
            user_namespace: fs::read_link("/proc/self/ns/user").ok(),
        })
    }

    /// Fills in `task`, which holds what the request said. The thread waits for the reply, so
    /// its number is not reused and its credentials do not change meanwhile.
    pub fn describe(&self, task: &mut Task) -> io::Result<()> {
        let pid = task.pid;
        let path = |name: &str| format!("/proc/{pid}/{name}");
        let number = |name| fs::read_to_string(path(name)).ok()?.parse::<u32>().ok();

        let status = fs::read(path("status"))?;
        let status =
            Status::parse(&String::from_utf8_lossy(&status)).ok_or(io::ErrorKind::InvalidData)?;
        let (fsuid, fsgid) = (task.cred.fsuid, task.cred.fsgid);
        (task.tgid, task.ppid, task.cred) = (status.tgid, status.ppid, status.cred);

        // Anyone can hold every capability in a user namespace of their own. And where the ids
        // differ, the kernel acts under other credentials than the thread's, as in `access(2)`.
        let has_own_ids = (task.cred.fsuid, task.cred.fsgid) == (fsuid, fsgid);
        let shares_namespace = || fs::read_link(path("ns/user")).ok() == self.user_namespace;
        if task.cred.cap_effective != CapSet::NONE && !(has_own_ids && shares_namespace()) {
            task.cred.cap_effective = CapSet::NONE;
        }
        (task.cred.fsuid, task.cred.fsgid) = (fsuid, fsgid);

        let comm = fs::read(path("comm"))?;
        task.comm = Comm::new(comm.strip_suffix(b"\n").unwrap_or(&comm));
        // No `stat` of the program: it may lie in this very mount.
        let exe = fs::read_link(path("exe")).ok();
        task.exe = exe.map(|exe| Exe::new(exe.into_os_string().into_vec(), None));
        task.loginuid = number("loginuid").map_or(Uid::UNSET, Uid);
        task.session = number("sessionid").filter(|&session| session != u32::MAX);
        Ok(())
    }
}

struct Status {
    tgid: Pid,
    ppid: Pid,
    cred: Cred,
}

impl Status {
    /// Reads the format of proc_pid_status(5). The kernel escapes newlines in the thread's name,
    /// so a name cannot forge a line.
    fn parse(text: &str) -> Option<Self> {
        let field = |name: &str| {
            text.split('\n')
                .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
        };
        let numbers = |name| -> Option<Vec<u32>> {
            field(name)?
                .split_whitespace()
                .map(|number| number.parse().ok())
                .collect()
        };
        let ids = |name| <[u32; 4]>::try_from(numbers(name)?).ok();
        let pid = |name| field(name)?.trim().parse().ok().map(Pid);
        let caps = |name| {
            u64::from_str_radix(field(name)?.trim(), 16)
                .ok()
                .map(CapSet::from_bits)
        };

        let mut cred = Cred::new(Uid::UNSET, Gid(u32::MAX));
        [cred.uid, cred.euid, cred.suid, cred.fsuid] = ids("Uid")?.map(Uid);
        [cred.gid, cred.egid, cred.sgid, cred.fsgid] = ids("Gid")?.map(Gid);
        cred.groups = numbers("Groups")?.into_iter().map(Gid).collect();
        cred.cap_effective = caps("CapEff")?;
        cred.cap_permitted = caps("CapPrm")?;
        cred.cap_inheritable = caps("CapInh")?;
        cred.cap_bounding = caps("CapBnd")?;
        cred.cap_ambient = caps("CapAmb")?;
        Some(Self {
            tgid: pid("Tgid")?,
            ppid: pid("PPid")?,
            cred,
        })
    }
}
