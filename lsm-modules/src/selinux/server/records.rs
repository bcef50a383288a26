//! What a server sends to a [`Log`], and what audit rules ask it about labels.
//!
//! A check leaves an `AVC` as the kernel writes it, or a `USER_AVC` as D-Bus does.

use super::avc::{About, Avc, Object, Verdict};
use super::{Change, Client, Server, SidIndex};
use crate::record::{Body, Log, Message, Outcome, Patience, RecordType, Sender, SenderLabel};
use crate::{LabelOrder, LabelPart};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

/// The task that a module checks for.
pub(crate) trait Actor: Sender {
    /// Appends the fields that name it in an `AVC`.
    fn describe(&self, body: &mut Body);
}

/// Reads a task's label, which the module keeps.
pub(crate) type TaskSids = Box<dyn Fn(&dyn Actor) -> Option<SidIndex> + Send + Sync>;

impl Server {
    /// Sends `log` an AVC record for each denial, and a record of each change of policy or mode.
    #[must_use]
    pub fn with_log(mut self, log: Log) -> Self {
        self.log = Some(log);
        self.forget_answers(&mut self.write());
        self
    }

    pub(crate) fn with_task_sids(mut self, task_sids: TaskSids) -> Self {
        self.task_sids = Some(task_sids);
        self
    }

    /// A context that is invalid counts as unlabelled here too.
    pub(crate) fn compare(&self, context: &str, part: LabelPart, name: &str) -> LabelOrder {
        let state = self.read();
        let parsed;
        let label = match state.sids.find_text(context) {
            Some(sid) => state.sids.label(sid),
            None => {
                parsed = state.policy.label(context).ok();
                parsed.as_ref().or(state.policy.unlabeled())
            }
        };
        label.map_or(LabelOrder::Undefined, |label| {
            state.policy.compare(label, part, name)
        })
    }

    pub(super) fn record(&self, avc: &Avc, about: About) {
        let Some(log) = &self.log else { return };
        match about.client {
            Some(client) => log.write_from(None, &avc.for_client(client, about.object)),
            None => self.submit(about.task, RecordType::AVC, avc.for_task(about)),
        }
    }

    pub(super) fn announce(&self, change: Change) {
        let mut body = Body::new();
        let kind = match change {
            Change::Policy => {
                body.text("lsm=selinux res=1");
                RecordType::MAC_POLICY_LOAD
            }
            Change::Boolean(name, value) => {
                let (old, new) = (u8::from(!value), u8::from(value));
                body.text(format_args!("bool={name} val={new} old_val={old}"));
                RecordType::MAC_CONFIG_CHANGE
            }
            Change::Enforcing(value) => {
                let (old, new) = (u8::from(!value), u8::from(value));
                body.text(format_args!(
                    "enforcing={new} old_enforcing={old} lsm=selinux res=1"
                ));
                RecordType::MAC_STATUS
            }
        };
        self.submit(None, kind, body);
    }

    /// This can run the host's code, which may call back: hold no lock.
    pub(super) fn submit(&self, task: Option<&dyn Actor>, kind: RecordType, body: Body) {
        let Some(log) = &self.log else { return };
        // Only what Linux's own SELinux would send waits as long as in Linux.
        let is_hosts_own = self.task_sids.is_none() || (task.is_none() && kind == RecordType::AVC);
        let patience = match is_hosts_own {
            true => Patience::WhileMoving,
            false => Patience::AsRulesSay,
        };
        let label = TaskLabel { server: self, task };
        log.submit(
            task.map(|task| task as _),
            kind,
            body,
            Some(&label),
            patience,
        );
    }
}

struct TaskLabel<'a> {
    server: &'a Server,
    task: Option<&'a dyn Actor>,
}

impl SenderLabel for TaskLabel<'_> {
    fn context(&self) -> Option<Arc<str>> {
        let sid = self.server.task_sids.as_ref()?(self.task?)?;
        Some(self.server.text(sid))
    }

    fn compare(&self, context: &str, part: LabelPart, name: &str) -> LabelOrder {
        self.server.compare(context, part, name)
    }
}

impl Avc {
    fn for_task(&self, about: About) -> Body {
        let mut body = Body::new();
        body.text(self.opening());
        if let Some(task) = about.task {
            task.describe(&mut body);
        }
        about.object.describe(&mut body);
        for (name, value) in self.decision() {
            body.field(name, value);
        }
        for (name, text) in self.raw_contexts() {
            body.untrusted(name, text);
        }
        body
    }

    /// The readers look for these fields in this order.
    fn for_client(&self, client: &Client, object: Object) -> Message {
        static PROGRAM: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::current_exe().ok());
        // The outcome is the operation's, as a SYSCALL record's is beside the kernel's AVC.
        let outcome = match self.verdict {
            Verdict::Denied => Outcome::Failure,
            Verdict::Granted | Verdict::Permissive => Outcome::Success,
        };
        let mut message =
            Message::of_type(RecordType::USER_AVC, outcome).expect("programs may send USER_AVC");
        message.opening(self.opening());
        if let Object::Named(name) = object {
            message.standard_text("name", name);
        }
        if let Some(pid) = client.pid {
            message.standard_field("spid", pid);
        }
        for (name, value) in self.decision() {
            message.standard_field(name, value);
        }
        for (name, text) in self.raw_contexts() {
            message.standard_text(name, text);
        }
        if let Some(account) = client.account {
            message.standard_text("acct", account);
        }
        if let Some(program) = &*PROGRAM {
            message.standard_text("exe", program.as_os_str().as_encoded_bytes());
        }
        if let Some(uid) = client.uid {
            message.standard_field("sauid", uid);
        }
        if let Some(address) = client.address {
            // `ausearch --host` reads `addr` only after an unknown `hostname`.
            message
                .standard_field("hostname", "?")
                .standard_field("addr", address.to_canonical());
        }
        message
    }

    fn raw_contexts(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let sides = ["srawcon", "trawcon"]
            .into_iter()
            .zip(&self.invalid_contexts);
        sides.filter_map(|(name, text)| Some((name, text.as_deref()?)))
    }
}

impl Object<'_> {
    fn describe(self, body: &mut Body) {
        match self {
            Self::Unnamed => body,
            Self::Named(name) => body.untrusted("name", name),
            Self::Path(path, Some(ino)) => body.untrusted("path", path).field("ino", ino),
            Self::Path(path, None) => body.untrusted("path", path),
            Self::Capability(cap) => body.field("capability", cap),
            Self::Local(address) => body
                .field("saddr", address.ip())
                .field("src", address.port()),
            Self::Remote(address) => body
                .field("daddr", address.ip())
                .field("dest", address.port()),
        };
    }
}
