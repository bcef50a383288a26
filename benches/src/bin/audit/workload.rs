//! The rule sets and the calls that are measured.

use std::hash::BuildHasher;
use std::path::Path;

use anyhow::Result;
use lsm_core::{Blobs, Builder, Stack};
use lsm_modules::audit::{Config, RuleSet};
use lsm_modules::record::Log;
use lsm_modules::{
    Arch, Cred, Dev, Errno, Exe, FileId, Gid, Inode, Mode, PathRole, Pid, Security, Stat, Syscall,
    Task, TouchedPath, Uid,
};

use crate::rule::call_number;

pub const DAEMON: u32 = 77;

/// A made-up identity for each path, so that no figure depends on this machine's files.
pub fn file_id(path: &str) -> FileId {
    FileId {
        dev: Dev::new(8, 1),
        ino: foldhash::quality::FixedState::default().hash_one(path) >> 40,
    }
}

pub fn inode(path: &str, owner: u32) -> Inode {
    let mut stat = Stat::new(Mode(0o100_644), Uid(owner), Gid(owner));
    stat.id = Some(file_id(path));
    Inode::new(&stat, Blobs::empty())
}

pub fn task(pid: u32, uid: u32) -> Task {
    let mut task = Task::new(Pid(pid), Cred::new(Uid(uid), Gid(uid)), Blobs::empty());
    task.loginuid = Uid(uid);
    task.exe = Some(Exe::new("/usr/bin/make", Some(file_id("/usr/bin/make"))));
    task
}

pub fn parse(text: &str) -> Result<RuleSet> {
    let mut rules = RuleSet::for_machine(Arch::X86_64);
    rules.apply(text)?;
    Ok(rules)
}

pub fn with_audit(rules: RuleSet, log: Log) -> Builder<Security> {
    let config = (Config::new(log).rules(rules)).locate_with(|path| path.to_str().map(file_id));
    Stack::builder().module_with(|cx| config.init(cx))
}

pub struct Set {
    pub name: String,
    pub rules: RuleSet,
    /// Whether people run it, as opposed to its being generated.
    pub real: bool,
}

/// The generated sets, and those in `data` if that is given.
pub fn sets(data: Option<&Path>) -> Result<Vec<Set>> {
    let mut texts =
        Vec::from([0, 1, 10, 100, 1000].map(|size| (size.to_string(), generated(size))));
    // The hardest cases for an index: one short rule that every open must be compared with.
    let lone = [
        ("1 test", "-a always,exit -S openat -F uid=0 -k root"),
        ("1 watch", "-w /etc/shadow -p rwxa -k shadow"),
    ];
    texts.splice(2..2, lone.map(|(name, text)| (name.into(), text.into())));
    let mut sets = Vec::new();
    for (name, text) in texts {
        let (rules, real) = (parse(&text)?, false);
        sets.push(Set { name, rules, real });
    }
    let Some(data) = data else { return Ok(sets) };
    for (name, file) in [
        ("STIG", "audit-userspace/30-stig.rules"),
        ("CIS", "cis.rules"),
        ("neo23x0", "neo23x0.rules"),
    ] {
        let mut rules = parse("")?;
        rules.read(data.join("audit/rules").join(file))?;
        let name = format!("{name} ({})", rules.rules().count());
        sets.push(Set {
            name,
            rules,
            real: true,
        });
    }
    Ok(sets)
}

/// The kinds of rule in real files. One in ten names `openat` and tests no path, which no index
/// helps with.
fn generated(size: usize) -> String {
    const CALLS: [&str; 7] = [
        "mount",
        "ptrace",
        "setuid",
        "fchown",
        "init_module",
        "swapon",
        "bpf",
    ];
    let rule = |n: usize| {
        let (exit, calls) = ("-a always,exit -F arch=b64", CALLS[n % CALLS.len()]);
        let body = match n % 10 {
            0 => format!("{exit} -S open,openat -F exit=-EACCES -F auid={}", 1000 + n),
            1 | 5 => format!("-w /etc/service{n}.conf -p wa"),
            2 | 6 => format!("{exit} -F path=/usr/bin/tool{n} -F perm=x -F auid>=1000"),
            3 => format!("-w /var/lib/store{n} -p rwa"),
            7 => format!("{exit} -F dir=/home/user{n} -F perm=wa -F uid=0"),
            _ => format!("{exit} -S {calls} -F a0={n} -F auid>=1000 -F auid!=-1"),
        };
        format!("{body} -k rule{n}\n")
    };
    (0..size).map(rule).collect()
}

pub fn getpid(stack: &Stack<Security>) -> Syscall<'_> {
    let number = call_number(Arch::X86_64, "getpid");
    Syscall::new(stack, Arch::X86_64, number, [0; 4], Ok(4321))
}

/// What a program opens as it starts and works. The real rule sets record the last two.
pub fn opens(stack: &Stack<Security>) -> Vec<Syscall<'_>> {
    let (read, write) = (libc::O_RDONLY, libc::O_WRONLY | libc::O_CREAT);
    let opens = [
        ("/etc/ld.so.cache", read, Ok(3)),
        ("/lib/x86_64-linux-gnu/libc.so.6", read, Ok(3)),
        ("/usr/lib/locale/locale-archive", read, Ok(3)),
        (
            "/usr/share/locale/en/LC_MESSAGES/make.mo",
            read,
            Err(Errno::ENOENT),
        ),
        ("/etc/nsswitch.conf", read, Ok(3)),
        ("/etc/passwd", read, Ok(3)),
        ("/proc/self/status", read, Ok(3)),
        ("/usr/include/stdio.h", read, Ok(3)),
        ("/home/alice/.config/git/config", read, Ok(3)),
        ("src/main.c", read, Ok(3)),
        ("/home/alice/project/build/main.o", write, Ok(3)),
        ("/tmp/ccT4kq9z.s", write, Ok(3)),
        ("/dev/null", write, Ok(3)),
        ("/var/log/build.log", write, Ok(3)),
        ("/etc/shadow", read, Err(Errno::EACCES)),
        ("/etc/hosts", write, Ok(3)),
    ];
    let number = call_number(Arch::X86_64, "openat");
    let call = |(name, flags, result): (&'static str, i32, Result<u64, Errno>)| {
        let inode = (result != Err(Errno::ENOENT)).then(|| &*Box::leak(Box::new(inode(name, 0))));
        let args = [0xffff_ff9c, 0x1000, flags as u64, 0o644];
        let mut call = Syscall::new(stack, Arch::X86_64, number, args, result);
        call.paths = vec![TouchedPath::new(name.as_bytes(), inode, PathRole::Normal)].leak();
        call.cwd = Some(b"/home/alice/project");
        call
    };
    opens.map(call).into()
}
