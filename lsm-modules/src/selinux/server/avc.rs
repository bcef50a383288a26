//! What is told of a check that the policy audits, to the log and to the host's callback.

use super::{Client, Party, Request, Server, State};
use crate::selinux::policy::Label;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::net::SocketAddr;

/// What a record says about the object.
#[derive(Clone, Copy, Default)]
pub(crate) enum Object<'a> {
    #[default]
    Unnamed,
    Named(&'a [u8]),
    /// With the inode's number.
    Path(&'a [u8], Option<u64>),
    Capability(u32),
    Local(SocketAddr),
    Remote(SocketAddr),
}

/// What a check needs only if it leaves a record.
#[derive(Clone, Copy, Default)]
pub(crate) struct About<'a> {
    #[cfg(feature = "std")]
    pub task: Option<&'a dyn super::Actor>,
    /// Makes the record a `USER_AVC`.
    pub client: Option<&'a Client<'a>>,
    pub object: Object<'a>,
    /// A `dontaudit` rule on one of these permissions hides the whole denial.
    pub hidden_by: u32,
}

#[cfg(feature = "std")]
impl<'a> About<'a> {
    #[inline]
    pub fn new(task: &'a dyn super::Actor, object: Object<'a>) -> Self {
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
    pub verdict: Verdict,
    permissions: Vec<String>,
    contexts: [String; 2],
    /// The text of each side that counts as unlabelled because it is invalid.
    pub invalid_contexts: [Option<Arc<str>>; 2],
    class: String,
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
        let text = |label| state.policy.text(label);
        Self {
            verdict,
            permissions: names.map(|name| name.replace(is_odd, "?")).collect(),
            contexts: labels.map(|label| label.map_or("unlabeled".into(), text)),
            invalid_contexts: parties.map(|party| match party {
                Party::Sid(sid) if state.sids.valid_label(sid).is_none() => {
                    Some(state.sids.text(sid).clone())
                }
                _ => None,
            }),
            class: class.name.replace(is_odd, "?"),
        }
    }

    /// This runs the host's code, which may call back: hold no lock.
    pub fn report(&self, server: &Server, about: About) {
        #[cfg(feature = "std")]
        server.record(self, about);
        if let Some(callback) = &server.on_denial
            && self.verdict != Verdict::Granted
        {
            let name = match about.object {
                Object::Named(name) | Object::Path(name, _) => Some(name),
                _ => None,
            };
            callback(&Denial { avc: self, name });
        }
    }

    pub fn opening(&self) -> String {
        let word = match self.verdict {
            Verdict::Granted => "granted",
            Verdict::Denied | Verdict::Permissive => "denied",
        };
        format!("avc:  {word}  {{ {} }} for ", self.permissions.join(" "))
    }

    pub fn decision(&self) -> impl Iterator<Item = (&'static str, &str)> {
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
}

/// A denial, for [`Server::on_denial`].
///
/// It prints as one line of an AVC message, which `audit2allow` reads. That leaves out the
/// [`name`](Self::name), which a user may have chosen.
pub struct Denial<'a> {
    avc: &'a Avc,
    name: Option<&'a [u8]>,
}

impl Denial<'_> {
    /// The context that asked.
    pub fn source(&self) -> &str {
        &self.avc.contexts[0]
    }

    /// The object's context.
    pub fn target(&self) -> &str {
        &self.avc.contexts[1]
    }

    /// The object's class.
    pub fn class(&self) -> &str {
        &self.avc.class
    }

    /// The permissions that were denied, less those under a `dontaudit` rule.
    pub fn permissions(&self) -> impl Iterator<Item = &str> {
        self.avc.permissions.iter().map(String::as_str)
    }

    /// The object's name, if the check gave one.
    pub fn name(&self) -> Option<&[u8]> {
        self.name
    }

    /// False if the mode or the source's type is permissive, so that the check passed.
    pub fn enforced(&self) -> bool {
        self.avc.verdict == Verdict::Denied
    }
}

impl fmt::Display for Denial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.avc.opening())?;
        (self.avc.decision()).try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}

impl fmt::Debug for Denial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Denial({self})")
    }
}
