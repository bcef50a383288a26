//! UnixBench's table for static calls in Linux, reproduced in user space with real system calls.
//!
//! A hook call is a small part of an operation. This times whole operations, such as a write to a
//! pipe, to show how much of a faster call a program would notice.

mod boot;
mod dispatch;
mod report;
mod rows;
mod sequence;
mod system;

use anyhow::{Context, Result, bail, ensure};
use benches::{Case, list, machine, timing};
use dispatch::{Dispatch, Lists, NoHooks, StaticCalls};
use lsm_core::{Backend, Blobs};
use lsm_modules::{Access, Errno};
use report::{Columns, Row};
use rows::*;
use sequence::Kernel;
use std::env;
use std::hint::black_box;
use std::path::PathBuf;
use std::time::Duration;

const USAGE: &str = "usage: cargo run --release -p benches --bin workloads [-- OPTIONS]

  --selinux-policy FILE  a binary policy in place of the embedded one
  --file-contexts FILE   the labels of that policy's files
  --context CONTEXT      the task's label (unconfined_t)
  --audit-rules FILE     a rule file in place of the embedded one
  --seconds N            the time for each whole operation (5)";

/// The most time that the booted stack's hooks should take, against the list without retpolines.
const TARGET: Option<f64> = Some(0.75);

#[derive(Default)]
struct Options {
    selinux_policy: Option<PathBuf>,
    file_contexts: Option<PathBuf>,
    context: Option<String>,
    audit_rules: Option<PathBuf>,
    seconds: Option<u16>,
}

impl Options {
    fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Self> {
        let mut options = Self::default();
        while let Some(option) = arguments.next() {
            let value = arguments.next().context(USAGE)?;
            match option.as_str() {
                "--selinux-policy" => options.selinux_policy = Some(value.into()),
                "--file-contexts" => options.file_contexts = Some(value.into()),
                "--context" => options.context = Some(value),
                "--audit-rules" => options.audit_rules = Some(value.into()),
                "--seconds" => options.seconds = Some(value.parse().context(USAGE)?),
                _ => bail!(USAGE),
            }
        }
        Ok(options)
    }
}

fn main() -> Result<()> {
    let options = Options::parse(env::args().skip(1))?;
    ensure!(!cfg!(debug_assertions), "build with --release to measure");
    ensure!(
        list::HAS_RETPOLINE,
        "the retpoline column needs an x86-64 processor"
    );
    let machine = machine();
    let (kernel, modules) = boot::boot(&options)?;
    let bench = Bench {
        list: Lists::new(&modules),
        retpolines: Lists::new(&modules),
        budget: Duration::from_secs(options.seconds.unwrap_or(5).into()),
        kernel,
    };
    bench.verify(&bench.list)?;
    bench.verify(&bench.retpolines)?;
    bench.verify(&StaticCalls)?;

    system::stay_on_this_core()?;
    let scratch = tempfile::tempdir()?;
    let (kernel, folder) = (&bench.kernel, scratch.path());
    let rows = [
        bench.row("Execl", Execl::new(kernel)?, None)?,
        bench.row(
            "File write, 1024 bytes",
            FileWrite::new(kernel, folder)?,
            TARGET,
        )?,
        bench.row("Pipe throughput", PipeThroughput::new(kernel)?, TARGET)?,
        bench.row(
            "Pipe context switching",
            ContextSwitching::new(kernel)?,
            TARGET,
        )?,
        bench.row("Process creation", ProcessCreation, None)?,
        bench.row("Shell script", ShellScript::new(kernel, folder)?, None)?,
        bench.whole_only("System call overhead", &SystemCallOverhead::new()?)?,
        bench.row("UDP stream on loopback", UdpStream::new(kernel)?, None)?,
    ];
    let audited = [bench.row(
        "One-byte read and write, audited",
        AuditedBytes::new(kernel)?,
        None,
    )?];

    let source = |file: &Option<PathBuf>| {
        let name = file.as_ref().and_then(|file| file.file_name());
        name.map_or("embedded".into(), |name| name.display().to_string())
    };
    println!(
        "{machine}. Policy: {}. Audit rules: {}.\nRatios are times against no hooks; intervals are 95%.\n",
        source(&options.selinux_policy),
        source(&options.audit_rules)
    );
    let backend = modules.report.backend();
    if *backend != Backend::Patched {
        println!("Code is not patched here, so the booted stack is {backend}.\n");
    }
    println!("{}", report::whole_operations(&rows, &audited));
    println!("{}", report::hooks_alone(rows.iter().chain(&audited)));
    print!("{}", report::targets(&rows));
    Ok(())
}

struct Bench {
    kernel: Kernel,
    list: Lists<false>,
    retpolines: Lists<true>,
    budget: Duration,
}

impl Bench {
    /// Proves that a column reaches SELinux, which refuses a task that has no label.
    fn verify(&self, hooks: &impl Dispatch) -> Result<()> {
        let task = &self.kernel.task;
        let [reader, _] = self
            .kernel
            .pipe(hooks)
            .context("the policy refuses a pipe")?;
        hooks.file_permission(task, &reader, Access::READ)?;
        let verdict =
            hooks.file_permission(&task.fork(task.pid, Blobs::empty()), &reader, Access::READ);
        ensure!(
            verdict == Err(Errno::EACCES),
            "a task with no label got {verdict:?}"
        );
        Ok(())
    }

    fn row(&self, name: &'static str, workload: impl Workload, target: Option<f64>) -> Result<Row> {
        let row = self.whole_only(name, &workload)?;
        let hooks_alone = Some(self.columns::<false>(&workload, self.budget / 5));
        Ok(Row {
            hooks_alone,
            target,
            ..row
        })
    }

    fn whole_only(&self, name: &'static str, workload: &impl Workload) -> Result<Row> {
        eprintln!("Timing: {name}");
        // A refusal by the policy shows here, as an error.
        workload
            .run::<_, true>(&self.kernel, &StaticCalls)
            .context(name)?;
        let whole = self.columns::<true>(workload, self.budget);
        Ok(Row {
            name,
            whole,
            hooks_alone: None,
            target: None,
        })
    }

    fn columns<const CALLS: bool>(&self, workload: &impl Workload, budget: Duration) -> Columns {
        let mut cases = [
            self.case::<CALLS>("no hooks", workload, &NoHooks),
            self.case::<CALLS>("linked list", workload, &self.list),
            self.case::<CALLS>("retpolines", workload, &self.retpolines),
            self.case::<CALLS>("booted stack", workload, &StaticCalls),
        ];
        let interleave = match CALLS {
            true => timing::interleave_alike,
            false => timing::interleave,
        };
        let [no_hooks, list, retpolines, static_calls] = interleave(&mut cases, budget)
            .try_into()
            .expect("one result for each case");
        Columns {
            no_hooks,
            list,
            retpolines,
            static_calls,
        }
    }

    fn case<'a, const CALLS: bool>(
        &'a self,
        name: &str,
        workload: &'a impl Workload,
        hooks: &'a impl Dispatch,
    ) -> Case<'a> {
        Case::new(name, move |iterations| {
            let (kernel, workload, hooks) = (
                black_box(&self.kernel),
                black_box(workload),
                black_box(hooks),
            );
            for _ in 0..iterations {
                workload
                    .run::<_, CALLS>(kernel, hooks)
                    .expect("an operation failed while it was timed");
                black_box(());
            }
        })
    }
}
