//! The module and every form of the list pick the same rule, on random rules and calls.

use std::iter;
use std::sync::Arc;

use fastrand::Rng;
use lsm_core::module;
use lsm_modules::audit::Audit;
use lsm_modules::record::{Log, RecordType};
use lsm_modules::{Arch, Errno, Exe, Gid, Hooks, Inode, PathRole, Syscall, Task, TouchedPath, Uid};

use crate::list::{
    Block512, CacheLine, INDEXED, LOCK_FREE_DAEMON, List, PLAIN, UNLIKELY_MASK, in_mask,
};
use crate::matching::{Classes, Context, Names, file_passes, matches};
use crate::rule::{OPS, Rule, call_number, each_rule, exit_list, one_file};
use crate::workload::{self, DAEMON, file_id};

const ARCHES: [(&str, Arch); 4] = [
    ("b64", Arch::X86_64),
    ("b32", Arch::X86),
    ("aarch64", Arch::Aarch64),
    ("arm", Arch::Arm),
];
const CALLS: [&str; 10] = [
    "openat",
    "openat",
    "execve",
    "unlinkat",
    "renameat",
    "linkat",
    "fchmodat",
    "readlinkat",
    "getpid",
    "read",
];
/// Few, so that paths meet. `!` and `a` share a bit in the module's test of initials.
const COMPONENTS: [&str; 6] = [
    "a",
    "ab",
    "!",
    "..a",
    "a-long-component",
    "a-long-component2",
];
const NUMBERS: [u32; 6] = [0, 1, 2, 3, 1000, u32::MAX];

struct Labeller;

#[module(name = "labeller")]
impl Hooks for Labeller {
    fn task_getsecctx(&self, task: &Task) -> Option<Arc<str>> {
        (task.tgid.0 != 3).then(|| format!("u:r:t{}:s0", task.tgid.0 % 2).into())
    }
}

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn clean_path(rng: &mut Rng) -> String {
    let depth = pick(rng, &[1, 1, 1, 2, 2, 3]);
    (0..depth)
        .map(|_| format!("/{}", pick(rng, &COMPONENTS)))
        .collect()
}

fn any_path(rng: &mut Rng) -> String {
    if rng.bool() {
        return clean_path(rng);
    }
    let parts = (0..rng.usize(..7)).map(|_| match rng.bool() {
        true => pick(rng, &COMPONENTS),
        false => pick(rng, &["", "", ".", "..", ".."]),
    });
    parts.collect::<Vec<_>>().join("/")
}

fn condition(rng: &mut Rng) -> String {
    let equality = pick(rng, &["=", "!="]);
    match rng.usize(..12) {
        0 => format!("-F exe{equality}{}", clean_path(rng)),
        1 => format!("-F subj_type{equality}t{}", rng.u8(..2)),
        2 => format!(
            "-C {}{equality}{}",
            pick(rng, &["uid", "auid"]),
            pick(rng, &["euid", "obj_uid"])
        ),
        3 => format!("-F success{equality}{}", rng.u8(..2)),
        4 => format!(
            "-F exit{}{}",
            pick(rng, &OPS).0,
            pick(rng, &["-EACCES", "-EPERM", "3"])
        ),
        _ => {
            let field = pick(
                rng,
                &[
                    "pid", "auid", "uid", "euid", "gid", "a0", "a2", "obj_uid", "inode",
                ],
            );
            format!("-F {field}{}{}", pick(rng, &OPS).0, pick(rng, &NUMBERS))
        }
    }
}

fn rule(rng: &mut Rng, number: usize) -> String {
    let perm = pick(rng, &["r", "w", "x", "a", "wa", "rx", "rwxa"]);
    if rng.usize(..4) == 0 {
        return format!("-w {} -p {perm} -k {number}\n", clean_path(rng));
    }
    let action = pick(rng, &["always", "always", "never"]);
    let mut words = vec![format!("{} {action},exit", pick(rng, &["-a", "-a", "-A"]))];
    if rng.bool() {
        words.push(format!(
            "-F arch{}{}",
            pick(rng, &["=", "=", "!="]),
            pick(rng, &ARCHES).0
        ));
    }
    if rng.usize(..4) > 0 {
        let mut calls: Vec<_> = (0..rng.usize(1..4))
            .map(|_| pick(rng, &CALLS).to_owned())
            .collect();
        // Some rules name too many calls to be filed under each.
        calls.extend((0..pick(rng, &[0, 0, 40])).map(|_| rng.u32(..1023).to_string()));
        words.push(format!("-S {}", calls.join(",")));
    }
    match rng.usize(..40) {
        0 => words.push("-F dir=/".into()),
        1..10 => words.push(format!("-F dir={}", clean_path(rng))),
        10..20 => words.push(format!("-F path={}", clean_path(rng))),
        _ => {}
    }
    if rng.usize(..3) == 0 {
        // Unlike `-F perm=`, this adds no calls.
        words.push(format!("-p {perm}"));
    }
    words.extend((0..pick(rng, &[0, 1, 1, 2, 2, 5])).map(|_| condition(rng)));
    format!("{} -k {number}\n", words.join(" "))
}

fn task(rng: &mut Rng) -> Task {
    let mut task = workload::task(
        pick(rng, &[1, 2, 3, 1000, 1001, DAEMON]),
        pick(rng, &NUMBERS),
    );
    task.loginuid = Uid(pick(rng, &NUMBERS));
    task.cred.euid = Uid(pick(rng, &NUMBERS));
    task.cred.groups = vec![Gid(pick(rng, &NUMBERS))];
    task.exe = (rng.bool()).then(|| Exe::new(clean_path(rng), Some(file_id(&clean_path(rng)))));
    task
}

/// A name, and the file behind it: often another path's, as with a hard link.
fn file(rng: &mut Rng) -> (String, Option<Inode>) {
    let inode = (rng.bool()).then(|| workload::inode(&clean_path(rng), pick(rng, &NUMBERS)));
    (any_path(rng), inode)
}

/// Linux tries the rules about one file for each file in turn, and stops at the first file that has
/// a match. The key, if that records a call.
fn key_by_file<'r>(
    rules: &'r [Rule],
    files: &[Option<Rule>],
    cx: &mut Context<'_>,
) -> Option<&'r str> {
    let items = 0..cx.call.paths.len();
    let mut found = Vec::new();
    for (rule, file) in rules.iter().zip(files) {
        if in_mask(rule, cx.call.number) && matches(rule, cx) {
            let is_its_file =
                |&item: &usize| file.as_ref().is_some_and(|f| file_passes(f, item, cx));
            let Some(item) = items.clone().find(is_its_file) else {
                break;
            };
            found.push((item, rule));
        }
    }
    let (_, rule) = found.into_iter().min_by_key(|found| found.0)?;
    rule.always.then_some(&rule.key)
}

#[test]
fn the_module_agrees_with_the_list() {
    let classes = Box::leak(Box::new(Classes::new()));
    let (mut recorded, mut passed) = (0, 0);
    for seed in 0..250 {
        let rng = &mut Rng::with_seed(seed);
        let text: String = (0..pick(rng, &[1, 2, 5, 12, 40]))
            .map(|n| rule(rng, n))
            .collect();
        let (log, consumer) = Log::to_consumer();
        let builder = workload::with_audit(workload::parse(&text).unwrap(), log);
        let stack = builder.module(Labeller).build().unwrap();
        let audit = stack.module::<Audit>().unwrap();
        audit.register_daemon(&workload::task(DAEMON, 0)).unwrap();
        let mut plain = List::<Block512, PLAIN>::new(exit_list(&text), classes, DAEMON);
        let mut unlikely = List::<CacheLine, UNLIKELY_MASK>::new(exit_list(&text), classes, DAEMON);
        let mut lock_free =
            List::<Block512, LOCK_FREE_DAEMON>::new(exit_list(&text), classes, DAEMON);
        let mut indexed = List::<Block512, INDEXED>::new(exit_list(&text), classes, DAEMON);
        let (rules, file_tests) = (exit_list(&text), each_rule(&text, one_file));

        for _ in 0..200 {
            let (task, cwd, arch) = (task(rng), clean_path(rng), pick(rng, &ARCHES).1);
            let files: Vec<_> = (0..rng.usize(..3)).map(|_| file(rng)).collect();
            let paths: Vec<_> = (files.iter())
                .map(|(name, inode)| {
                    TouchedPath::new(name.as_bytes(), inode.as_ref(), PathRole::Normal)
                })
                .collect();
            let number =
                call_number(arch, pick(rng, &CALLS)) + if rng.u8(..20) == 0 { 1024 } else { 0 };
            let args = [(); 4].map(|()| u64::from(pick(rng, &NUMBERS)) | rng.u64(..2) << 32);
            let result = pick(rng, &[Ok(0), Ok(3), Err(Errno::EACCES), Err(Errno::EPERM)]);
            let mut call = Syscall::new(&stack, arch, number, args, result);
            call.paths = &paths;
            call.cwd = Some(cwd.as_bytes()).filter(|_| rng.u8(..8) > 0);

            stack.hooks().syscall_exit(&task, &call);
            let records: Vec<_> = iter::from_fn(|| consumer.try_recv()).collect();
            let record = records
                .iter()
                .find(|record| record.kind() == RecordType::SYSCALL);
            let key = record.map(|record| record.body().rsplit('"').nth(1).unwrap());
            let expected = plain.decide(&task, &call);
            let names = &mut Names::default();
            let cx = &mut Context {
                task: &task,
                call: &call,
                classes,
                names,
            };
            let by_file = key_by_file(&rules, &file_tests, cx).filter(|_| task.tgid.0 != DAEMON);
            assert_eq!(
                key,
                expected.or(by_file),
                "seed {seed}: {task:?} {call:?} in {cwd}\n{text}"
            );
            assert_eq!(audit.would_record(&task, &call), key.is_some());
            assert_eq!(unlikely.decide(&task, &call), expected);
            assert_eq!(lock_free.decide(&task, &call), expected);
            assert_eq!(indexed.decide(&task, &call), expected);
            *(if key.is_some() {
                &mut recorded
            } else {
                &mut passed
            }) += 1;
        }
    }
    assert!(
        recorded > 5000 && passed > 5000,
        "{recorded} recorded, {passed} not"
    );
}
