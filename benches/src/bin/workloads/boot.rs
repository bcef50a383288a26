//! Boots the modules that every column runs.

use crate::Options;
use crate::sequence::Kernel;
use anyhow::{Context, Result};
use lsm_core::{Report, Stack};
use lsm_modules::audit::{self, Audit, RuleSet};
use lsm_modules::record::{Log, RecordType};
use lsm_modules::selinux::{self, FileContexts, Policy, Selinux};
use lsm_modules::{Cred, Gid, Pid, Security, Task, Uid, bpf};
use std::process;

/// The booted modules, for the lists to call.
pub struct Modules {
    pub selinux: &'static Selinux,
    pub audit: &'static Audit,
    pub report: &'static Report,
}

impl Modules {
    pub fn implements(&self, module: &str, hook: &str) -> bool {
        let mut hooks = self.report.hooks().iter();
        hooks.any(|found| found.name() == hook && found.modules().any(|name| name == module))
    }
}

/// Boots SELinux, BPF with no program, and audit, and labels the task of a logged-in user.
pub fn boot(options: &Options) -> Result<(Kernel, Modules)> {
    let log = Log::to_fn(|record| {
        if record.kind() == RecordType::AVC {
            eprintln!("{record}");
        }
    });
    let selinux = selinux_config(options)?.log(log.clone());
    let rules = match &options.audit_rules {
        Some(file) => RuleSet::load(file)?,
        None => RuleSet::parse(include_str!("audit.rules"))?,
    };
    let audit = audit::Config::new(log)
        .rules(rules)
        .on_panic(|_| process::abort());
    let stack = Stack::<Security>::builder()
        .module_with(|cx| selinux.init(cx))
        .module_with(|cx| bpf::Config::new().init(cx))
        .module_with(|cx| audit.init(cx))
        .allow_remap()
        .boot_stack()?;

    let modules = Modules {
        selinux: stack.module().context("SELinux is off")?,
        audit: stack.module().context("audit is off")?,
        report: stack.report(),
    };
    let mut task = Task::new(
        Pid(process::id()),
        Cred::new(Uid(1000), Gid(1000)),
        stack.blobs()?,
    );
    task.loginuid = task.cred.uid;
    let context = options
        .context
        .as_deref()
        .unwrap_or(selinux::Config::EMBEDDED_CONTEXT);
    let sid = modules.selinux.server().sid(context);
    let sid = sid.context("give the task a label of this policy with --context")?;
    modules.selinux.set_task_sid(&task, sid)?;
    Ok((Kernel { stack, task }, modules))
}

fn selinux_config(options: &Options) -> Result<selinux::Config> {
    let mut config = match &options.selinux_policy {
        Some(file) => {
            let policy = Policy::open(file).with_context(|| file.display().to_string())?;
            selinux::Config::new(policy)
        }
        None => selinux::Config::embedded(),
    };
    if let Some(file) = &options.file_contexts {
        let contexts = FileContexts::open(file).with_context(|| file.display().to_string())?;
        config = config.file_contexts(contexts);
    }
    Ok(config)
}
