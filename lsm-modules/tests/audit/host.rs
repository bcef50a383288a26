//! A small host for the tests. Its calls are x86-64's on every machine.

use std::sync::{Arc, Mutex};

use lsm_core::{Blobs, Stack, module};
use lsm_modules::audit::{Audit, Config, RuleSet};
use lsm_modules::record::{Log, Record, RecordType};
use lsm_modules::{
    Arch, Comm, Cred, Dev, Errno, Exe, FileId, Gid, Hooks, Inode, Mode, PathRole, Pid, Security,
    Stat, Syscall, Task, TouchedPath, Uid,
};

pub const WRITE: u32 = 1;
pub const GETPID: u32 = 39;
pub const CONNECT: u32 = 42;
pub const EXECVE: u32 = 59;
pub const UNLINK: u32 = 87;
pub const CHMOD: u32 = 90;
pub const OPENAT: u32 = 257;
pub const OPENAT2: u32 = 437;

pub const O_RDONLY: u64 = 0;
pub const O_WRONLY: u64 = 1;

pub fn rules(text: &str) -> RuleSet {
    let mut set = RuleSet::for_machine(Arch::X86_64);
    set.apply(text).unwrap();
    set
}

/// Labels every task and inode, as SELinux would.
struct Labeller;

#[module(name = "labeller")]
impl Hooks for Labeller {
    fn task_getsecctx(&self, task: &Task) -> Option<Arc<str>> {
        (task.comm.as_bytes() == b"crond").then(|| "system_u:system_r:crond_t:s0".into())
    }

    fn inode_getsecctx(&self, inode: &Inode) -> Option<Arc<str>> {
        (inode.gid() == Gid(42)).then(|| "system_u:object_r:shadow_t:s0".into())
    }
}

pub struct Host {
    pub stack: Stack<Security>,
    records: Arc<Mutex<Vec<Record>>>,
}

impl Host {
    /// A host that keeps its records, less those of loading the rules.
    pub fn new(text: &str) -> Self {
        Self::configured(text, |config| config.locate_with(|_| None))
    }

    pub fn configured(text: &str, configure: impl FnOnce(Config) -> Config) -> Self {
        let records = Arc::<Mutex<Vec<Record>>>::default();
        let kept = Arc::clone(&records);
        let log = Log::to_fn(move |record| kept.lock().unwrap().push(record.clone()));
        let stack = Self::with(configure(Config::new(log).rules(rules(text)))).stack;
        records.lock().unwrap().clear();
        Self { stack, records }
    }

    pub fn with(config: Config) -> Self {
        let builder = Stack::<Security>::builder().module_with(|cx| config.init(cx));
        Self {
            stack: builder.module(Labeller).build().unwrap(),
            records: Arc::default(),
        }
    }

    pub fn audit(&self) -> &Audit {
        self.stack.module().unwrap()
    }

    pub fn task(&self, pid: u32, uid: u32) -> Task {
        let cred = Cred::new(Uid(uid), Gid(uid));
        let mut task = Task::new(Pid(pid), cred, self.stack.blobs().unwrap());
        task.loginuid = Uid(1000);
        task.session = Some(3);
        task.comm = Comm::new("vi");
        task.exe = Some(Exe::new("/usr/bin/vi", None));
        task
    }

    pub fn call(&self, number: u32) -> Syscall<'_> {
        Syscall::new(&self.stack, Arch::X86_64, number, [0; 4], Ok(0))
    }

    pub fn open<'a>(&'a self, paths: &'a [TouchedPath<'a>], flags: u64) -> Syscall<'a> {
        let mut call = self.call(OPENAT);
        call.args = [0xffff_ff9c, 0x1000, flags, 0];
        call.result = Ok(3);
        call.paths = paths;
        call.cwd = Some(b"/root");
        call
    }

    pub fn report(&self, task: &Task, call: &Syscall<'_>) {
        self.stack.hooks().syscall_exit(task, call);
    }

    pub fn take(&self) -> Vec<Record> {
        std::mem::take(&mut self.records.lock().unwrap())
    }

    /// The records so far as `TYPE fields`.
    pub fn lines(&self) -> Vec<String> {
        let line = |record: &Record| format!("{} {}", record.kind(), record.body());
        self.take().iter().map(line).collect()
    }

    /// The `key=` that the call is recorded with, if it is.
    pub fn key(&self, task: &Task, call: &Syscall<'_>) -> Option<String> {
        self.take();
        let expected = self.audit().would_record(task, call);
        self.report(task, call);
        let record = (self.take().into_iter()).find(|r| r.kind() == RecordType::SYSCALL);
        assert_eq!(record.is_some(), expected);
        let key = record?.body().rsplit_once(" key=").unwrap().1.to_owned();
        Some(key.trim_matches('"').into())
    }

    pub fn key_of_open(&self, name: &str, flags: u64) -> Option<String> {
        self.key(&self.task(7, 1000), &self.open(&[path(name, None)], flags))
    }
}

pub fn path<'a>(
    name: &'a (impl AsRef<[u8]> + ?Sized),
    inode: Option<&'a Inode>,
) -> TouchedPath<'a> {
    TouchedPath::new(name.as_ref(), inode, PathRole::Normal)
}

pub fn file_id(ino: u64) -> FileId {
    let dev = Dev::new(8, 1);
    FileId { dev, ino }
}

pub fn inode(ino: u64, edit: impl FnOnce(&mut Stat)) -> Inode {
    let mut stat = Stat::new(Mode(0o100_644), Uid(0), Gid(0));
    stat.id = Some(file_id(ino));
    edit(&mut stat);
    Inode::new(&stat, Blobs::empty())
}

pub fn failed(mut call: Syscall<'_>, errno: Errno) -> Syscall<'_> {
    call.result = Err(errno);
    call
}
