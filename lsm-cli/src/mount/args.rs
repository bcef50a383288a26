//! The command line of `lsm mount`.

use std::path::PathBuf;

use lsm_modules::Uid;

use crate::loader_flags::MountFlags;

const EXAMPLES: &str = "\
Policies, rules and programs see paths as rooted at SOURCE. SIGHUP reloads them all, or none if one
fails to load. SIGHUP and SIGUSR1 reopen the audit log. SIGINT and SIGTERM unmount.

Examples:
  lsm mount ./data /mnt/data
  lsm mount ./data /mnt/data --lsm bpf --bpf deny_exec.o --permissive=bpf
  lsm mount /srv/root /mnt/root --allow-other \\
      --selinux-policy policy.33 --file-contexts file_contexts \\
      --context unconfined_u:unconfined_r:unconfined_t:s0 \\
      --context 33=system_u:system_r:httpd_t:s0 \\
      --audit-rules audit.rules --audit-log audit.log";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The directory to serve
    pub source: PathBuf,
    /// Where clients find it
    pub mountpoint: PathBuf,
    /// The modules to run, in order [default: selinux,bpf]
    #[arg(long, env = "LSM", value_name = "LIST")]
    pub lsm: Option<String>,
    /// A binary SELinux policy, in place of the embedded one; needs --context
    #[arg(long, value_name = "FILE", requires = "context")]
    pub selinux_policy: Option<PathBuf>,
    /// Labels by path, for inodes that have none stored
    #[arg(long, value_name = "FILE")]
    pub file_contexts: Option<PathBuf>,
    /// The SELinux context of one user's callers, or of all the others; may be repeated
    #[arg(long, value_name = "[UID=]CONTEXT", value_parser = parse_context)]
    pub context: Vec<CallerContext>,
    /// Report what this module would deny, and allow it; may be repeated [alone: selinux]
    // The `=` keeps `--permissive SOURCE MOUNTPOINT` from taking SOURCE for a module.
    #[arg(long, value_name = "MODULE", num_args = 0..=1, require_equals = true, default_missing_value = "selinux")]
    pub permissive: Vec<String>,
    /// A BPF object whose programs to attach; may be repeated
    #[arg(long, value_name = "FILE.o")]
    pub bpf: Vec<PathBuf>,
    /// Set a map's entry or a global variable, in each object that has it; may be repeated
    #[arg(long, value_name = "NAME[KEY]=VALUE", requires = "bpf")]
    pub bpf_set: Vec<String>,
    #[command(flatten)]
    pub bpf_flags: MountFlags,
    /// Leave out the objects' programs on hooks that the server never calls
    #[arg(long, requires = "bpf")]
    pub bpf_skip_uncalled: bool,
    /// Audit rules: a file or a rules.d folder
    #[arg(long, value_name = "RULES")]
    pub audit_rules: Option<PathBuf>,
    /// Append audit and AVC records to this file [default: standard error]
    #[arg(long, value_name = "FILE")]
    pub audit_log: Option<PathBuf>,
    /// Let every user in, not only the one who mounts; needs root
    #[arg(long)]
    pub allow_other: bool,
}

#[derive(Clone)]
pub struct CallerContext {
    pub uid: Option<Uid>,
    pub context: String,
}

fn parse_context(text: &str) -> Result<CallerContext, String> {
    let (uid, context) = match text.split_once('=') {
        Some((uid, context)) => {
            let uid = uid
                .trim()
                .parse()
                .map_err(|_| format!("{uid:?} is not a user's number; `id -u NAME` gives it"))?;
            (Some(Uid(uid)), context)
        }
        None => (None, text),
    };
    Ok(CallerContext {
        uid,
        context: context.trim().into(),
    })
}

impl Args {
    /// The modules that the other flags configure. Leaving one out of the list is an error.
    pub fn required_modules(&self) -> impl Iterator<Item = &str> {
        let selinux = self.selinux_policy.is_some()
            || self.file_contexts.is_some()
            || !self.context.is_empty();
        [
            selinux.then_some("selinux"),
            (!self.bpf.is_empty()).then_some("bpf"),
        ]
        .into_iter()
        .flatten()
        .chain(self.permissive.iter().map(String::as_str))
    }
}
