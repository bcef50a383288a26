//! The server's modules: booting them, and replacing what they have loaded.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use anyhow::{Context, anyhow};
use foldhash::HashMap;
use lsm_core::{HookId, Stack};
use lsm_modules::audit::{self, Audit, RuleSet};
use lsm_modules::bpf::{self, Link, Object};
use lsm_modules::capability::Capability;
use lsm_modules::selinux::{self, Selinux, Sid};
use lsm_modules::{Inode, Security, Task, Uid};

use super::denials;
use super::loaded::Loaded;
use super::logfile::LogFile;
use crate::boot_error::for_operators;
use crate::mount::args::Args;
use crate::mount::disk::source::Source;
use crate::mount::messages::say;
use crate::mount::shares::turns::Turns;

/// The hooks that the server calls.
#[rustfmt::skip]
const CALLED: &[&str] = &[
    "bprm_check_security", "bprm_creds_for_exec", "capable", "d_instantiate", "file_open",
    "file_permission", "file_release", "inode_create", "inode_getattr", "inode_getsecctx",
    "inode_getxattr", "inode_init_security", "inode_link", "inode_listxattr", "inode_mkdir",
    "inode_mknod", "inode_permission", "inode_post_setxattr", "inode_readlink", "inode_removexattr",
    "inode_rename", "inode_rmdir", "inode_setattr", "inode_setxattr", "inode_symlink",
    "inode_unlink", "ismaclabel", "path_change", "sb_statfs", "syscall_exit",
];

pub struct Modules {
    pub stack: &'static Stack<Security>,
    pub has_programs: bool,
    /// Whether programs or audit rules may read a caller's program, login and system call.
    pub watch_callers: bool,
    sids: HashMap<Option<Uid>, Sid>,
    in_force: RwLock<InForce>,
}

struct InForce {
    objects: Vec<(PathBuf, Object)>,
    _links: Vec<Link>,
    /// As text.
    rules: String,
}

impl Modules {
    pub fn boot(
        args: &Args,
        source: &Arc<Source>,
        log: &LogFile,
        turns: &'static Turns,
    ) -> anyhow::Result<Self> {
        let Loaded {
            policy,
            file_contexts,
            contexts,
            objects,
            rules,
        } = Loaded::read(args, log)?;
        // SELinux has such a mode of its own, which its records show.
        let (own_mode, permissive): (Vec<_>, Vec<_>) =
            args.permissive.iter().partition(|name| *name == "selinux");
        let selinux = selinux::Config::new(policy)
            .file_contexts(file_contexts)
            .permissive(!own_mode.is_empty())
            .log(log.records.clone());
        let called = CALLED.iter().filter_map(|name| HookId::from_name(name));
        let mut bpf = bpf::Config::new().calls(called);
        if args.bpf_skip_uncalled {
            bpf = bpf.on_uncalled(|program| {
                say(format_args!(
                    "warning: program {:?} will never run: lsm mount does not call {}",
                    program.name(),
                    program.hook()
                ));
            });
        }
        let source = source.clone();
        let rules_text = rules.to_string();
        let audit = audit::Config::new(log.records.clone())
            .rules(rules)
            .locate_with(move |path| source.id_of(path.as_os_str().as_bytes()))
            .on_loss(say)
            .on_panic(move |_| {
                // The exit waits for the log, and other threads run meanwhile.
                turns.close(Duration::ZERO);
                say("stopping, as the audit rule -f 2 demands");
                std::process::exit(1)
            });

        let mut builder = Stack::<Security>::builder()
            .module(Capability)
            .module_with(|cx| selinux.init(cx))
            .module_with(|cx| bpf.init_with_path_change(cx))
            .module_with(|cx| audit.init(cx))
            .on_stop(denials::note)
            .allow_remap();
        if let Some(list) = &args.lsm {
            builder = builder.order(list);
        }
        for name in permissive {
            builder = builder.permissive(name);
        }
        let stack = args
            .required_modules()
            .fold(builder, |builder, name| builder.require(name))
            .boot_stack()
            .map_err(|error| for_operators(error, None))?;

        let mut sids = HashMap::default();
        if let Some(selinux) = stack.module::<Selinux>() {
            for (uid, context) in contexts {
                sids.insert(uid, selinux.server().sid(&context)?);
            }
        }
        Ok(Self {
            stack,
            has_programs: !objects.is_empty(),
            watch_callers: !objects.is_empty() || args.audit_rules.is_some(),
            sids,
            in_force: RwLock::new(InForce {
                _links: attach(stack, &objects)?,
                objects,
                rules: rules_text,
            }),
        })
    }

    /// Puts `loaded` in force, wholly or not at all. No request may run meanwhile.
    pub fn replace(&self, loaded: Loaded) -> anyhow::Result<()> {
        let mut in_force = self.in_force.write().expect("a reload panicked");
        let links = attach(self.stack, &loaded.objects)?;
        match self.stack.module::<Selinux>() {
            Some(selinux) => {
                let old_policy = selinux.server().policy();
                selinux.server().reload(loaded.policy)?;
                if let Err(error) = self.replace_rules(&mut in_force.rules, loaded.rules) {
                    selinux.server().reload(old_policy)?;
                    return Err(error);
                }
                selinux.set_file_contexts(loaded.file_contexts);
            }
            None => self.replace_rules(&mut in_force.rules, loaded.rules)?,
        }
        (in_force.objects, in_force._links) = (loaded.objects, links);
        Ok(())
    }

    fn replace_rules(&self, in_force: &mut String, rules: RuleSet) -> anyhow::Result<()> {
        // Rules locked by `-e 2` refuse any replacement, which need not hold up the rest.
        let text = rules.to_string();
        if text != *in_force {
            self.stack
                .module::<Audit>()
                .context("audit is off")?
                .replace(None, rules)?;
            *in_force = text;
        }
        Ok(())
    }

    /// Passes on what the BPF programs have written with `bpf_printk`.
    pub fn print_traces(&self) {
        if !self.has_programs {
            return;
        }
        let mut lines = Vec::new();
        for (path, object) in &self.in_force.read().expect("a reload panicked").objects {
            let named = |line| format!("{}: {line}", path.display());
            lines.extend(object.take_trace().into_iter().map(named));
        }
        lines.into_iter().for_each(say);
    }

    /// The label that `task` reads from an inode, if a module gives labels.
    pub fn shown_label(&self, task: &Task, inode: &Inode) -> Option<Arc<str>> {
        self.stack.module::<Selinux>()?.shown_label(task, inode)
    }

    /// Gives `task` its user's context. SELinux denies everything to a task that gets none.
    pub fn label(&self, task: &Task) -> io::Result<()> {
        let sid = self
            .sids
            .get(&Some(task.cred.fsuid))
            .or_else(|| self.sids.get(&None));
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
            .map_err(|error| match error {
                bpf::Error::Uncalled { .. } => {
                    anyhow!("{error}; --bpf-skip-uncalled leaves it out")
                }
                other => other.into(),
            })
            .with_context(|| format!("cannot attach {}", path.display()))
    };
    objects.iter().map(attach).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;

    use super::*;

    #[test]
    fn the_hooks_said_to_be_called_are_those_that_the_code_calls() {
        // `XattrName::new` calls this one.
        let mut called = BTreeSet::from(["ismaclabel".to_owned()]);
        let mut paths = vec![PathBuf::from("src/mount")];
        while let Some(path) = paths.pop() {
            if let Ok(entries) = fs::read_dir(&path) {
                paths.extend(entries.map(|entry| entry.unwrap().path()));
                continue;
            }
            let text = fs::read_to_string(path).unwrap();
            let names = text
                .split("Security::")
                .skip(1)
                .filter_map(|rest| HookId::<Security>::from_name(rest.split_once('(')?.0));
            called.extend(names.map(|hook| hook.name().to_owned()));
        }
        assert_eq!(Vec::from_iter(called), CALLED);
    }
}
