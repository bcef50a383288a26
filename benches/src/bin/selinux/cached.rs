//! Checks that the cache, or an open file, answers.

use crate::{HEAP, Query};
use anyhow::{Context, Result, ensure};
use benches::{Case, Table, callgrind, timing};
use lsm_core::Stack;
use lsm_modules::record::Log;
use lsm_modules::selinux::{Config, Permissions, Policy, Selinux, Server, Sid};
use lsm_modules::{
    Access, Cred, Dentry, Errno, File, FileType, Gid, Hooks, Inode, Mode, OpenFlags, Pid, Security,
    Stat, Task, Uid,
};
use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

/// How many different checks take turns: as many as Linux's cache holds.
const WORKING_SET: usize = 512;

const MAX_CHECK_INSTRUCTIONS: f64 = 40.0;
const MAX_FILE_INSTRUCTIONS: f64 = 35.0;

type Check = (Sid, Sid, Permissions);

/// A stack with a file open, and checks that the policy settles without a record.
pub struct Fixture {
    stack: Stack<Security>,
    task: Task,
    file: File,
    granted: Vec<Check>,
    denied: Vec<Check>,
}

/// What a function that only returns `Ok` executes.
const EMPTY_FUNCTION_INSTRUCTIONS: f64 = 2.0;

// Each check is a whole function behind a pointer, so that none of it is hoisted out of the loop.

fn checks<'a>(
    name: &str,
    server: &'a Server,
    list: &'a [Check],
    check: fn(&Server, &Check) -> Result<(), Errno>,
) -> Case<'a> {
    let list = list
        .first_chunk::<WORKING_SET>()
        .expect("the fixture has enough checks");
    Case::new(name, move |count| {
        let check = black_box(check);
        for index in 0..count as usize {
            let _ = check(server, &list[index % WORKING_SET]);
        }
    })
}

fn reads<'a>(
    name: &str,
    fixture: &'a Fixture,
    hook: fn(&Selinux, &Task, &File, Access) -> Result<(), Errno>,
) -> Case<'a> {
    let selinux = fixture.selinux();
    Case::new(name, move |count| {
        let hook = black_box(hook);
        for _ in 0..count {
            let _ = hook(selinux, &fixture.task, &fixture.file, Access::READ);
        }
    })
}

fn check(server: &Server, &(source, target, permissions): &Check) -> Result<(), Errno> {
    server.check(source, target, permissions)
}

impl Fixture {
    pub fn new(policy: &Policy, queries: &[Query]) -> Result<Self> {
        let config =
            Config::new(policy.clone()).log(Log::to_fn(|record| panic!("unexpected {record}")));
        let stack = Stack::builder().module_with(|cx| config.init(cx)).build()?;
        let selinux: &Selinux = stack.module().context("no module")?;
        let server = selinux.server();

        let (mut granted, mut denied, mut readable) = (Vec::new(), Vec::new(), None);
        for query in queries {
            let decision = policy.decide(
                &policy.context(query.source)?,
                &policy.context(query.target)?,
                &policy.class(query.class)?,
            )?;
            let quiet = |name: &str| {
                decision.allows(name) && decision.audit_allow().all(|other| other != name)
            };
            for (list, name) in [
                (&mut granted, decision.allowed().find(|name| quiet(name))),
                (
                    &mut denied,
                    decision.dont_audit().find(|name| !decision.allows(name)),
                ),
            ] {
                if let Some(name) = name.filter(|_| list.len() < WORKING_SET) {
                    list.push((
                        server.sid(query.source)?,
                        server.sid(query.target)?,
                        server.permissions(query.class, &[name])?,
                    ));
                }
            }
            if query.class == "file" && quiet("read") && quiet("open") {
                readable.get_or_insert(query);
            }
        }
        ensure!(
            granted.len().min(denied.len()) == WORKING_SET,
            "too few queries are granted, or denied under dontaudit"
        );
        let readable = readable.context("no query may read a file")?;

        let task = Task::new(Pid(1), Cred::root(), stack.blobs()?);
        selinux.set_task_sid(&task, server.sid(readable.source)?)?;
        let stat = Stat::new(Mode::new(FileType::Regular, 0o644), Uid::ROOT, Gid(0));
        let inode = Arc::new(Inode::new(&stat, stack.blobs()?));
        selinux.d_instantiate(
            &Dentry::new(b"/file", &inode),
            Some(readable.target.as_bytes()),
        )?;
        let file = File::new("/file", inode, OpenFlags::RDONLY, stack.blobs()?);
        selinux.file_open(&task, &file)?;
        selinux.file_permission(&task, &file, Access::READ)?;

        ensure!(granted.iter().all(|one| check(server, one).is_ok()));
        ensure!(denied.iter().all(|one| check(server, one).is_err()));
        Ok(Self {
            stack,
            task,
            file,
            granted,
            denied,
        })
    }

    fn selinux(&self) -> &Selinux {
        self.stack.module().expect("the fixture added it")
    }

    /// The three measured cases, then the loops that they run in, calling an empty function.
    fn cases(&self) -> [Case<'_>; 5] {
        let server = self.selinux().server();
        [
            checks("Cached grant", server, &self.granted, check),
            checks("Cached denial", server, &self.denied, check),
            reads(
                "`file_permission`, file unchanged",
                self,
                Selinux::file_permission,
            ),
            checks("Empty function", server, &self.granted, |_, _| Ok(())),
            reads("loop of reads", self, |_, _, _, _| Ok(())),
        ]
    }

    /// Returns the table, and whether every count is within its limit.
    pub fn count(&self) -> Result<(Table, bool)> {
        let mut cases = self.cases();
        let counts = callgrind::count(&mut cases, 4 * WORKING_SET as u64)?;
        let limits = [
            (MAX_CHECK_INSTRUCTIONS, &counts[3]),
            (MAX_CHECK_INSTRUCTIONS, &counts[3]),
            (MAX_FILE_INSTRUCTIONS, &counts[4]),
        ];
        let mut table = Table::new(["Check", "Instructions", "Limit", "Allocations"]);
        let mut within_limits = true;
        for ((case, count), (limit, bare)) in cases.iter_mut().zip(&counts).zip(limits) {
            let instructions = count.instructions - bare.instructions + EMPTY_FUNCTION_INSTRUCTIONS;
            let ((), heap) = HEAP.measure(|| case.run(WORKING_SET as u64));
            within_limits &= instructions <= limit && heap.allocations == 0;
            table.row([
                case.name(),
                &format!("{instructions:.1}"),
                &limit.to_string(),
                &heap.allocations.to_string(),
            ]);
        }
        Ok((table, within_limits))
    }

    /// Times each case on one thread and on two, which share the server, the task and the file.
    pub fn scale(&self) -> Table {
        let on_threads = |index: usize, threads: u64| {
            Case::new(self.cases()[index].name(), move |count| {
                std::thread::scope(|scope| {
                    for _ in 0..threads {
                        scope.spawn(|| self.cases()[index].run(count / threads));
                    }
                });
            })
        };
        let mut table = Table::new(["Check", "ns", "Throughput of two threads ÷ one"]);
        // The empty function shares nothing, so it shows the most that the machine can give.
        for index in 0..4 {
            let mut pair = [on_threads(index, 1), on_threads(index, 2)];
            let times = timing::interleave_slices(
                &mut pair,
                Duration::from_secs(3),
                Duration::from_millis(40),
            );
            table.row([
                times[0].name(),
                &format!("{:.1}", times[0].nanos()),
                &times[0].ratio_to(&times[1]).to_string(),
            ]);
        }
        table
    }
}
