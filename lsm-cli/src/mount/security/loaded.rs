//! Reading the files that the flags name.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use lsm_modules::audit::RuleSet;
use lsm_modules::bpf::Object;
use lsm_modules::selinux::{self, FileContexts, Policy};
use lsm_modules::{FileType, Uid};

use super::denials;
use super::logfile::LogFile;
use crate::mount::args::Args;
use crate::mount::messages::say;

/// The files that the flags name, read and checked but not yet in force.
pub struct Loaded {
    pub policy: Policy,
    pub file_contexts: FileContexts,
    /// `None` stands for every other user.
    pub contexts: HashMap<Option<Uid>, String>,
    pub objects: Vec<(PathBuf, Object)>,
    pub rules: RuleSet,
}

impl Loaded {
    /// A pipe would now seem empty, or keep the reload waiting for a writer.
    pub fn read_again(args: &Args, log: &LogFile) -> anyhow::Result<Self> {
        let named = [&args.selinux_policy, &args.file_contexts, &args.audit_rules];
        let mut paths: Vec<_> = named
            .into_iter()
            .flatten()
            .chain(&args.bpf)
            .cloned()
            .collect();
        if let Some(Ok(folder)) = args.audit_rules.as_ref().map(fs::read_dir) {
            let entries = folder.flatten().map(|entry| entry.path());
            paths.extend(entries.filter(|path| path.extension() == Some("rules".as_ref())));
        }
        if let Some(contexts) = &args.file_contexts {
            // `FileContexts::open` reads these too.
            let companions = ["homedirs", "local", "subs", "subs_dist"];
            paths.extend(companions.map(|suffix| contexts.with_added_extension(suffix)));
        }
        for path in paths {
            ensure!(
                !is_stream(&path),
                "{} is a pipe or a device, which can be read only once",
                path.display()
            );
        }
        Self::read(args, log)
    }

    pub fn read(args: &Args, log: &LogFile) -> anyhow::Result<Self> {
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

        let objects = load_programs(args)?;

        let mut rules = RuleSet::new();
        if log.may_block {
            // A reader that stops must stop no client, unless the rules ask for that.
            rules.apply("--backlog_wait_time 0")?;
        }
        if let Some(path) = &args.audit_rules {
            rules.read(path)?;
        }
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

fn load_programs(args: &Args) -> anyhow::Result<Vec<(PathBuf, Object)>> {
    let (mut objects, mut unused) = (Vec::new(), Vec::from_iter(&args.bpf_set));
    for path in &args.bpf {
        let elf = read_object(path).with_context(cannot_load(path))?;
        let name = path.clone();
        let mut loader =
            (args.bpf_flags.loader()).on_denial(move |run| denials::note_program(&name, run));
        // A constant can be set only while loading, so a first load tells whose each name is.
        let first = (args.bpf.len() > 1 && !args.bpf_set.is_empty()).then(|| loader.load(&elf));
        let first = first.transpose().with_context(cannot_load(path))?;
        for setting in &args.bpf_set {
            let name = setting.split(['[', '=']).next().unwrap_or_default().trim();
            let has_name =
                |object: &Object| object.map(name).is_some() || object.global(name).is_some();
            if first.as_ref().is_none_or(has_name) {
                loader = loader.assign(setting);
                unused.retain(|other| *other != setting);
            }
        }
        let object = loader.load(&elf).with_context(cannot_load(path))?;
        // The server is a host that gives those values.
        for warning in object
            .warnings()
            .iter()
            .filter(|text| !text.contains("if the host"))
        {
            say(format_args!("warning: {}: {warning}", path.display()));
        }
        objects.push((path.clone(), object));
    }
    match unused.first() {
        Some(setting) => bail!("no --bpf object has the map or variable of {setting:?}"),
        None => Ok(objects),
    }
}

fn is_stream(path: &Path) -> bool {
    const DEV_NULL: u64 = libc::makedev(1, 3);
    fs::metadata(path).is_ok_and(|found| {
        let kind = found.file_type();
        kind.is_fifo() || kind.is_socket() || (kind.is_char_device() && found.rdev() != DEV_NULL)
    })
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

/// Stops well past the loader's limit, which the loader then states, so that an endless file ends.
fn read_object(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::File::open(path)?
        .take(32 << 20)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn cannot_load(path: &Path) -> impl FnOnce() -> String {
    move || format!("cannot load {}", path.display())
}
