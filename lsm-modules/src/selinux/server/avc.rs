//! The record of a check: `AVC` as the kernel writes it, or `USER_AVC` as D-Bus does.

use super::{Client, Party, Request, Server, State};
use crate::record::{Body, Message, Outcome, RecordType};
use crate::selinux::policy::Label;
use crate::{Cap, Inode, Task};
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

/// What a record says about the object.
#[derive(Clone, Copy, Default)]
pub(crate) enum Object<'a> {
    #[default]
    Unnamed,
    Named(&'a [u8]),
    Path(&'a [u8], Option<&'a Inode>),
    Capability(Cap),
    Local(SocketAddr),
    Remote(SocketAddr),
}

/// What a check needs only if it leaves a record.
#[derive(Clone, Copy, Default)]
pub(crate) struct About<'a> {
    pub task: Option<&'a Task>,
    /// Makes the record a `USER_AVC`.
    pub client: Option<&'a Client<'a>>,
    pub object: Object<'a>,
    /// A `dontaudit` rule on one of these permissions hides the whole denial.
    pub hidden_by: u32,
}

impl<'a> About<'a> {
    #[inline]
    pub fn new(task: &'a Task, object: Object<'a>) -> Self {
        Self {
            task: Some(task),
            object,
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Granted,
    Denied,
    /// Denied, and let through.
    Permissive,
}

/// What a record needs from the policy, copied so that it can be written under no lock.
pub(super) struct Avc {
    verdict: Verdict,
    permissions: String,
    contexts: [String; 2],
    /// The text of each side that counts as unlabelled because it is invalid.
    invalid_contexts: [Option<Arc<str>>; 2],
    class: Box<str>,
}

impl Avc {
    pub fn new(
        state: &State,
        parties: [Party; 2],
        labels: [Option<&Label>; 2],
        request: Request,
        verdict: Verdict,
    ) -> Self {
        let class = state.classes.get(request.class);
        // A host may ask for any name, and these go in no field that could be quoted.
        let is_odd = |c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c);
        let names = class.names(request.bits);
        let names = Vec::from_iter(names.map(|name| name.replace(is_odd, "?")));
        let text = |label| state.policy.text(label);
        Self {
            verdict,
            permissions: names.join(" "),
            contexts: labels.map(|label| label.map_or("unlabeled".into(), text)),
            invalid_contexts: parties.map(|party| match party {
                Party::Sid(sid) if state.sids.valid_label(sid).is_none() => {
                    Some(state.sids.text(sid).clone())
                }
                _ => None,
            }),
            class: class.name.clone(),
        }
    }

    /// This can run the host's code, which may call back: hold no lock.
    pub fn write(&self, server: &Server, about: About) {
        match about.client.zip(server.log.as_ref()) {
            Some((client, log)) => log.write(None, &self.for_client(client, about.object)),
            None => server.submit(about.task, RecordType::AVC, self.for_task(about)),
        }
    }

    fn for_task(&self, about: About) -> Body {
        let mut body = Body::new();
        body.text(self.opening());
        if let Some(task) = about.task {
            let (process, name) = task.process();
            body.field("pid", process)
                .untrusted("comm", name.as_bytes());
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
            message.standard_text("exe", program.as_os_str().as_bytes());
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

    fn opening(&self) -> String {
        let word = match self.verdict {
            Verdict::Granted => "granted",
            Verdict::Denied | Verdict::Permissive => "denied",
        };
        format!("avc:  {word}  {{ {} }} for ", self.permissions)
    }

    fn decision(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let [source, target] = &self.contexts;
        let permissive = match self.verdict {
            Verdict::Granted => None,
            Verdict::Denied => Some(("permissive", "0")),
            Verdict::Permissive => Some(("permissive", "1")),
        };
        let fields = [
            ("scontext", &**source),
            ("tcontext", &**target),
            ("tclass", &*self.class),
        ];
        fields.into_iter().chain(permissive)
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
            Self::Path(path, inode) => match inode.and_then(Inode::id) {
                Some(id) => body.untrusted("path", path).field("ino", id.ino),
                None => body.untrusted("path", path),
            },
            Self::Capability(cap) => body.field("capability", cap.get()),
            Self::Local(address) => body
                .field("saddr", address.ip())
                .field("src", address.port()),
            Self::Remote(address) => body
                .field("daddr", address.ip())
                .field("dest", address.port()),
        };
    }
}
