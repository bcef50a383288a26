//! The audit filter beside a linked list like Linux's, and each idea for speeding that up alone.
//!
//! `LSM_TEST_DATA` names a folder with the public rule sets under `audit/rules`. With `--check`
//! nothing is timed, and the exit status says whether the counts meet their targets.

#[cfg(test)]
mod agreement;
mod list;
mod matching;
mod report;
mod rule;
mod workload;

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use benches::{Case, callgrind, heap, timing};
use lsm_core::Stack;
use lsm_modules::audit::Audit;
use lsm_modules::record::Log;
use lsm_modules::{Hooks, Security, Syscall, Task};

use list::{Block512, CacheLine, INDEXED, LOCK_FREE_DAEMON, List, PLAIN, UNLIKELY_MASK};
use matching::Classes;
use report::{Figures, Row};
use workload::{DAEMON, Set};

#[global_allocator]
static HEAP: heap::Counting = heap::Counting::new();

type Filter<'a, T> = Box<dyn FnMut(&Task, &Syscall<'_>) -> T + 'a>;

/// The calls of one row, and who makes them.
#[derive(Clone, Copy)]
struct Calls<'a> {
    task: &'a Task,
    calls: &'a [Syscall<'a>],
}

impl<'a> Calls<'a> {
    /// Every filter is called from the same loop, which therefore cancels out exactly.
    fn case<T: 'a>(self, filter: impl FnMut(&Task, &Syscall<'_>) -> T + 'a) -> Case<'a> {
        self.case_of(black_box(Box::new(filter)))
    }

    #[inline(never)]
    fn case_of<T: 'a>(self, mut filter: Filter<'a, T>) -> Case<'a> {
        Case::each("", move || {
            for call in self.calls {
                filter(self.task, call);
            }
        })
    }

    fn list<A: 'static, const IDEA: u8>(
        self,
        set: &Set,
        classes: &'static Classes,
    ) -> (Case<'a>, usize) {
        let text = set.rules.to_string();
        let (mut list, heap) =
            HEAP.measure(|| List::<A, IDEA>::new(rule::exit_list(&text), classes, DAEMON));
        let case = self.case(move |task, call| list.decide(task, call).is_some());
        (case, heap.retained)
    }

    /// For `getpid` this is the hook's own method. An open may be recorded, so the mix runs the same
    /// filter without the writing. With no rules it is the booted hook, which is switched off.
    fn module(self, audit: &'a Audit, has_rules: bool) -> Case<'a> {
        match (has_rules, self.calls.len()) {
            (false, _) => self.case(Security::syscall_exit),
            (true, 1) => self.case(move |task, call| audit.syscall_exit(task, call)),
            (true, _) => self.case(move |task, call| audit.would_record(task, call)),
        }
    }
}

/// A stack with the audit module, and all the bytes that the module adds to the parsed rules.
fn compile(set: &Set) -> Result<(Stack<Security>, usize)> {
    let (empty, without) = HEAP.measure(|| Stack::<Security>::builder().build());
    drop(empty?);
    let (rules, log) = (set.rules.clone(), Log::to_fn(|_| ()));
    let (stack, with) = HEAP.measure(|| workload::with_audit(rules, log).build());
    let stack = stack?;
    audit_of(&stack).register_daemon(&workload::task(DAEMON, 0))?;
    Ok((stack, with.retained - without.retained))
}

fn audit_of(stack: &Stack<Security>) -> &Audit {
    stack.module().expect("the stack was built with audit")
}

fn main() -> Result<()> {
    let check = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => false,
        [flag] if flag == "--check" => true,
        _ => anyhow::bail!("usage: [LSM_TEST_DATA=FOLDER] audit [--check]"),
    };
    let data = std::env::var_os("LSM_TEST_DATA").map(PathBuf::from);
    ensure!(data.is_some() || !check, "--check needs LSM_TEST_DATA");
    ensure!(
        callgrind::available() || callgrind::is_child(),
        "this benchmark needs valgrind"
    );

    let booted = workload::with_audit(workload::parse("")?, Log::to_fn(|_| ())).boot_stack()?;
    let classes = Box::leak(Box::new(Classes::new()));
    let sets = workload::sets(data.as_deref())?;
    let stacks = sets.iter().map(compile).collect::<Result<Vec<_>>>()?;
    let task = &workload::task(4321, 1000);
    let (getpid, opens) = ([workload::getpid(booted)], workload::opens(booted));

    let mut rows = Vec::new();
    let mut cases = Vec::new();
    for (workload, calls) in [("getpid", &getpid[..]), ("opens", &opens[..])] {
        let calls = Calls { task, calls };
        for (set, (stack, bytes)) in sets.iter().zip(&stacks) {
            let (audit, size) = (audit_of(stack), set.rules.rules().count());
            check_agreement(set, audit, calls, classes)?;
            let mut module = calls.module(audit, size > 0);
            let allocations = HEAP.measure(|| module.run(1)).1.allocations;
            // In the order of `report::COLUMNS`.
            let columns = [
                calls.list::<Block512, PLAIN>(set, classes),
                calls.list::<CacheLine, PLAIN>(set, classes),
                calls.list::<Block512, UNLIKELY_MASK>(set, classes),
                calls.list::<Block512, LOCK_FREE_DAEMON>(set, classes),
                calls.list::<Block512, INDEXED>(set, classes),
                (module, *bytes),
            ];
            rows.push(Row {
                name: &set.name,
                real: set.real,
                size,
                workload,
                calls: calls.calls.len() as f64,
                allocations,
                columns: columns
                    .iter()
                    .map(|column| Figures::new(column.1))
                    .collect(),
            });
            cases.extend(columns.map(|column| column.0));
            cases.push(calls.case(|_, _| ()));
        }
    }

    let per_row = report::COLUMNS.len() + 1;
    let counts = callgrind::count(&mut cases, 20)?;
    for ((row, counts), cases) in
        (rows.iter_mut().zip(counts.chunks(per_row))).zip(cases.chunks_mut(per_row))
    {
        row.set_counts(counts);
        if !check {
            row.set_times(timing::interleave(cases, Duration::from_millis(1500)));
        }
    }
    report::print(&rows);
    if data.is_none() {
        println!("Set LSM_TEST_DATA to add STIG, CIS and neo23x0.");
    }
    let misses: Vec<_> = rows.iter().flat_map(Row::missed_targets).collect();
    ensure!(misses.is_empty() || !check, "{}", misses.join("\n"));
    Ok(())
}

/// A comparison means nothing unless both filters give the same answers.
fn check_agreement(
    set: &Set,
    audit: &Audit,
    calls: Calls<'_>,
    classes: &'static Classes,
) -> Result<()> {
    let rules = rule::exit_list(&set.rules.to_string());
    let mut list = List::<Block512, PLAIN>::new(rules, classes, DAEMON);
    for call in calls.calls {
        let agree = list.decide(calls.task, call).is_some() == audit.would_record(calls.task, call);
        ensure!(agree, "the filters disagree on {call:?} with {}", set.name);
    }
    Ok(())
}
