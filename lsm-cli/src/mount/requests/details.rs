//! What the server finds out about a caller only when a BPF program asks.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::{ffi::OsStr, fs};

use fuser::INodeNo;
use lsm_modules::{
    Cred, Dev, FileId, Gid, Identity, Inode, Mode, Namespace, Pid, Stat, Task, TaskDetails, Uid,
    UtsName,
};
use rustix::fs::{AtFlags, StatxFlags, statfs, statx};

use crate::mount::caller::{Extent, StartTime, Thread, namespaces};
use crate::mount::session::server::Server;

/// Where the version 2 hierarchy is mounted: alone, or beside version 1.
const CGROUP_ROOTS: [&str; 2] = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"];

/// It holds no descriptor, since it lasts as long as any file that its request opens.
pub struct Details {
    server: &'static Server,
    pid: Pid,
    /// `None` for a caller that `/proc` does not show.
    start: Option<StartTime>,
    call_flags: Option<u64>,
    /// The nodes that the request is about.
    nodes: Mutex<Vec<INodeNo>>,
    parent: OnceLock<Option<Task>>,
    uts_name: OnceLock<Option<UtsName>>,
    exe: OnceLock<Option<Stat>>,
    cgroup: OnceLock<Option<u64>>,
    net_cookie: OnceLock<Option<u64>>,
}

impl Details {
    pub fn new(
        server: &'static Server,
        pid: Pid,
        thread: Option<&Thread>,
        call_flags: Option<u64>,
    ) -> Arc<Self> {
        Arc::new(Self {
            server,
            pid,
            start: thread.and_then(Thread::start_time),
            call_flags,
            nodes: Mutex::default(),
            parent: OnceLock::new(),
            uts_name: OnceLock::new(),
            exe: OnceLock::new(),
            cgroup: OnceLock::new(),
            net_cookie: OnceLock::new(),
        })
    }

    /// Lets programs read the directories above this node.
    pub fn add_node(&self, number: INodeNo) {
        self.nodes.lock().expect("a request panicked").push(number);
    }

    /// `None` once the thread has ended, whoever has its number now.
    fn thread(&self) -> Option<Thread> {
        let thread = Thread::open(self.pid).ok()?;
        (thread.start_time()? == self.start?).then_some(thread)
    }

    fn find_parent(&self, ppid: Pid) -> Option<Task> {
        let thread = Thread::open(ppid).ok()?;
        // A process that began after its child has only inherited the parent's number.
        if thread.start_time()? > self.start? {
            return None;
        }
        let nobody = Cred::new(Uid::UNSET, Gid(u32::MAX));
        let mut parent = Task::new(ppid, nobody, self.server.modules.stack.blobs().ok()?);
        thread.describe(&mut parent, Extent::Everything).ok()?;
        self.server.proc.drop_foreign_caps(&thread, &mut parent);
        parent.details = Some(Self::new(self.server, ppid, Some(&thread), None));
        Some(parent)
    }

    fn find_exe(&self) -> Option<Stat> {
        // From the kernel's cache: the program may lie in this very mount.
        let (flags, wanted) = (AtFlags::STATX_DONT_SYNC, StatxFlags::BASIC_STATS);
        let found = statx(&self.thread()?.dir, "exe", flags, wanted).ok()?;
        // FUSE answers a stranger with no error and no attributes.
        if !StatxFlags::from_bits_retain(found.stx_mask).contains(StatxFlags::UID | StatxFlags::INO)
        {
            return None;
        }
        let mode = Mode(found.stx_mode.into());
        let mut stat = Stat::new(mode, Uid(found.stx_uid), Gid(found.stx_gid));
        (stat.nlink, stat.size) = (found.stx_nlink, found.stx_size);
        let (dev, ino) = (
            Dev::new(found.stx_dev_major, found.stx_dev_minor),
            found.stx_ino,
        );
        // Hooks know this mount's files by their numbers in SOURCE, which that cache lacks.
        stat.id = (dev != self.server.kernel().device).then_some(FileId { dev, ino });
        Some(stat)
    }

    fn find_cgroup(&self) -> Option<u64> {
        let listed = self.thread()?.read("cgroup").ok()?;
        let mut lines = listed.split(|&byte| byte == b'\n');
        let path = Path::new(OsStr::from_bytes(
            lines.find_map(|line| line.strip_prefix(b"0::/"))?,
        ));
        // It lies outside the server's cgroup namespace.
        if path.starts_with("..") {
            return None;
        }
        let is_version_2 =
            |root: &&str| statfs(*root).is_ok_and(|fs| fs.f_type == libc::CGROUP2_SUPER_MAGIC);
        let root = CGROUP_ROOTS.into_iter().find(is_version_2)?;
        Some(fs::metadata(Path::new(root).join(path)).ok()?.ino())
    }

    fn inside<T: Send>(&self, kind: Namespace, ask: fn() -> Option<T>) -> Option<T> {
        namespaces::inside(kind, &self.thread()?, &self.server.proc.own, ask)
    }
}

impl TaskDetails for Details {
    fn namespace(&self, _: &Task, kind: Namespace) -> Option<u32> {
        self.thread()?.namespace(kind)
    }

    fn net_cookie(&self, _: &Task) -> Option<u64> {
        let find = || self.inside(Namespace::Net, namespaces::net_cookie);
        *self.net_cookie.get_or_init(find)
    }

    fn cgroup_id(&self, _: &Task) -> Option<u64> {
        *self.cgroup.get_or_init(|| self.find_cgroup())
    }

    fn uts_name(&self, _: &Task) -> Option<&UtsName> {
        let find = || self.inside(Namespace::Uts, || Some(UtsName::current()));
        self.uts_name.get_or_init(find).as_ref()
    }

    fn parent(&self, task: &Task) -> Option<&Task> {
        self.parent
            .get_or_init(|| self.find_parent(task.ppid))
            .as_ref()
    }

    fn exe_stat(&self, _: &Task) -> Option<Stat> {
        *self.exe.get_or_init(|| self.find_exe())
    }

    fn directory(&self, _: &Task, path: &[u8]) -> Option<Arc<Inode>> {
        let nodes = self.nodes.lock().ok()?;
        nodes
            .iter()
            .find_map(|&below| self.server.tree.ancestor(below, path))
    }

    fn call_flags(&self, _: &Task) -> Option<u64> {
        self.call_flags
    }

    fn personality(&self, _: &Task) -> Option<u32> {
        let text = self.thread()?.read("personality").ok()?;
        u32::from_str_radix(str::from_utf8(&text).ok()?, 16).ok()
    }

    fn identity(&self, _: &Task) -> Option<Identity> {
        Some(self.server.proc.identity(self.pid, self.start?))
    }
}
