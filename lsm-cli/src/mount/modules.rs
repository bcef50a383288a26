//! The server's modules: loading what the flags name, booting, and replacing it.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use anyhow::{Context, bail};
use lsm_core::Stack;
use lsm_modules::audit::{self, Audit, RuleSet};
use lsm_modules::bpf::{self, Link, Object};
use lsm_modules::capability::Capability;
use lsm_modules::record::Log;
use lsm_modules::selinux::{self, FileContexts, Policy, Selinux, Sid};
use lsm_modules::{FileType, Security, Task, Uid};

use super::source::Source;
use super::{Args, denials};
use crate::say;

pub fn open_log(args: &Args) -> anyhow::Result<Log> {
    let Some(path) = &args.audit_log else {
        return Ok(Log::to_writer(io::stderr())?);
    };
    let file = fs::File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path);
    Ok(Log::to_writer(file.with_context(|| {
        format!("cannot open {}", path.display())
    })?)?)
}

/// The files that the flags name, read and checked but not yet in force.
pub struct Loaded {
    policy: Policy,
    file_contexts: FileContexts,
    /// `None` stands for every other user.
    contexts: HashMap<Option<Uid>, String>,
    objects: Vec<(PathBuf, Object)>,
    rules: RuleSet,
}

impl Loaded {
    pub fn read(args: &Args) -> anyhow::Result<Self> {
        let mut contexts = HashMap::new();
        for given in &args.context {
            if contexts.insert(given.uid, given.context.clone()).is_some() {
                let whose = given
                    .uid
                    .map_or("the default".into(), |uid| format!("user {uid}'s"));
                bail!("--context gives {whose} context twice");
            }
        }
        let (policy, mut file_contexts) = match &args.selinux_policy {
            Some(path) => (
                Policy::open(path).with_context(cannot_load(path))?,
                FileContexts::default(),
            ),
            None => {
                contexts
                    .entry(None)
                    .or_insert_with(|| selinux::Config::EMBEDDED_CONTEXT.into());
                (Policy::embedded(), FileContexts::embedded())
            }
        };
        if let Some(path) = &args.file_contexts {
            file_contexts = FileContexts::open(path)?;
        }
        for context in contexts.values() {
            policy.context(context)?;
        }
        warn_of_unlabelled(args, &policy, &file_contexts);
        if !contexts.contains_key(&None) {
            say("warning: each --context names a user, so every other user is denied everything");
        }

        let load = |path: &PathBuf| {
            Ok((
                path.clone(),
                Object::open(path).with_context(cannot_load(path))?,
            ))
        };
        let objects = args.bpf.iter().map(load).collect::<anyhow::Result<_>>()?;

        let rules = args
            .audit_rules
            .as_ref()
            .map_or(Ok(RuleSet::new()), RuleSet::load)?;
        for problem in rules.waived() {
            say(format_args!("skipped: {problem}"));
        }
        for warning in rules.warnings() {
            say(format_args!("warning: {warning}"));
        }
        Ok(Self {
            policy,
            file_contexts,
            contexts,
            objects,
            rules,
        })
    }
}

/// Labels that are missing, or meant for another policy, otherwise show only as puzzling denials.
fn warn_of_unlabelled(args: &Args, policy: &Policy, file_contexts: &FileContexts) {
    if args.selinux_policy.is_some() && args.file_contexts.is_none() {
        say("warning: no --file-contexts, so files without a stored label are unlabelled");
    } else if let Some(root) = file_contexts.lookup(b"/", Some(FileType::Directory))
        && let Err(error) = policy.context(root)
    {
        say(format_args!(
            "warning: the file contexts do not fit the policy: {error}"
        ));
    }
}

fn cannot_load(path: &Path) -> impl FnOnce() -> String {
    move || format!("cannot load {}", path.display())
}

pub struct Modules {
    pub stack: &'static Stack<Security>,
    sids: HashMap<Option<Uid>, Sid>,
    objects: Vec<(PathBuf, Object)>,
    links: Vec<Link>,
    /// The rules in force, as text.
    rules: String,
}

impl Modules {
    pub fn boot(args: &Args, source: &Arc<Source>, log: &Log) -> anyhow::Result<Self> {
        let Loaded {
            policy,
            file_contexts,
            contexts,
            objects,
            rules,
        } = Loaded::read(args)?;
        let selinux = selinux::Config::new(policy)
            .file_contexts(file_contexts)
            .permissive(args.permissive)
            .log(log.clone());
        let source = source.clone();
        let rules_text = rules.to_string();
        let audit = audit::Config::new(log.clone())
            .rules(rules)
            .locate_with(move |path| source.id_of(path.as_os_str().as_bytes()))
            .on_loss(say)
            .on_panic(|_| {
                say("stopping, as the audit rule -f 2 demands");
                std::process::exit(1)
            });

        let mut builder = Stack::<Security>::builder()
            .module(Capability)
            .module_with(|cx| selinux.init(cx))
            .module_with(|cx| bpf::Config::new().init(cx))
            .module_with(|cx| audit.init(cx))
            .on_stop(denials::note);
        if let Some(list) = &args.lsm {
            builder = builder.order(list);
        }
        args.required_modules()
            .fold(builder, |builder, name| builder.require(name))
            .boot()?;

        let stack = Stack::<Security>::booted().context("the modules did not boot")?;
        let mut sids = HashMap::new();
        if let Some(selinux) = stack.module::<Selinux>() {
            for (uid, context) in contexts {
                sids.insert(uid, selinux.server().sid(&context)?);
            }
        }
        Ok(Self {
            stack,
            sids,
            links: attach(stack, &objects)?,
            objects,
            rules: rules_text,
        })
    }

    /// Puts `loaded` in force, wholly or not at all. No request may run meanwhile.
    pub fn replace(&mut self, loaded: Loaded) -> anyhow::Result<()> {
        let links = attach(self.stack, &loaded.objects)?;
        match self.stack.module::<Selinux>() {
            Some(selinux) => {
                let old_policy = selinux.server().policy();
                selinux.server().reload(loaded.policy)?;
                if let Err(error) = self.replace_rules(loaded.rules) {
                    selinux.server().reload(old_policy)?;
                    return Err(error);
                }
                selinux.set_file_contexts(loaded.file_contexts);
            }
            None => self.replace_rules(loaded.rules)?,
        }
        (self.objects, self.links) = (loaded.objects, links);
        Ok(())
    }

    fn replace_rules(&mut self, rules: RuleSet) -> anyhow::Result<()> {
        // Rules locked by `-e 2` refuse any replacement, which need not hold up the rest.
        let text = rules.to_string();
        if text != self.rules {
            self.stack
                .module::<Audit>()
                .context("audit is off")?
                .replace(None, rules)?;
            self.rules = text;
        }
        Ok(())
    }

    /// Passes on what the BPF programs have written with `bpf_printk`.
    pub fn print_traces(&self) {
        for (path, object) in &self.objects {
            for line in object.take_trace() {
                say(format_args!("{}: {line}", path.display()));
            }
        }
    }

    /// Gives `task` its user's context. SELinux denies everything to a task that gets none.
    pub fn label(&self, task: &Task) -> io::Result<()> {
        let sid = self
            .sids
            .get(&Some(task.cred.fsuid))
            .or(self.sids.get(&None));
        match self.stack.module::<Selinux>().zip(sid) {
            Some((selinux, &sid)) => selinux.set_task_sid(task, sid).map_err(io::Error::other),
            None => Ok(()),
        }
    }
}

fn attach(stack: &Stack<Security>, objects: &[(PathBuf, Object)]) -> anyhow::Result<Vec<Link>> {
    let attach = |(path, object): &(PathBuf, Object)| {
        object
            .attach(stack)
            .with_context(|| format!("cannot attach {}", path.display()))
    };
    objects.iter().map(attach).collect()
}
