//! One access check: the cache, the policy behind it, and the AVC record.

use super::cache::{Entry, Key, Pair};
use super::{Request, Server, SidIndex, State};
use crate::record::{Body, RecordType};
use crate::selinux::policy::{Label, Vectors};
use crate::{Cap, Errno, Inode, Task};
use std::net::SocketAddr;

/// One side of a check.
#[derive(Clone, Copy)]
pub(in crate::selinux) enum Party<'a> {
    Sid(SidIndex),
    /// A context that a task asked for. It stays out of the table until it has been allowed.
    Proposed(&'a str),
}

/// What a record says about the object.
#[derive(Clone, Copy, Default)]
pub(in crate::selinux) enum Object<'a> {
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
pub(in crate::selinux) struct About<'a> {
    pub task: Option<&'a Task>,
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
            hidden_by: 0,
        }
    }
}

#[inline(always)]
fn verdict(granted: bool) -> Result<(), Errno> {
    if granted { Ok(()) } else { Err(Errno::EACCES) }
}

impl Server {
    #[inline(always)]
    pub(in crate::selinux) fn permit<'a>(
        &self,
        source: SidIndex,
        target: SidIndex,
        request: Request,
        about: impl FnOnce() -> About<'a>,
    ) -> Result<(), Errno> {
        let pair = Pair::new(source, target);
        match self
            .cache
            .quiet_verdict(Key::new(pair, request.class), request.bits)
        {
            Some(granted) => verdict(granted),
            None => self.permit_missed(pair, request, about),
        }
    }

    /// Apart, so that a hit prepares none of the arguments.
    #[cold]
    #[inline(never)]
    fn permit_missed<'a>(
        &self,
        pair: Pair,
        request: Request,
        about: impl FnOnce() -> About<'a>,
    ) -> Result<(), Errno> {
        self.permit_uncached(pair.sids().map(Party::Sid), request, about())
    }

    pub(in crate::selinux) fn permit_uncached(
        &self,
        parties: [Party; 2],
        request: Request,
        about: About,
    ) -> Result<(), Errno> {
        let key = match parties {
            [Party::Sid(SidIndex::NONE), _] | [_, Party::Sid(SidIndex::NONE)] => {
                return Err(Errno::EACCES);
            }
            [Party::Sid(source), Party::Sid(target)] => {
                Some(Key::new(Pair::new(source, target), request.class))
            }
            _ => None,
        };
        let state = self.read();
        let proposed = parties.map(|party| match party {
            Party::Sid(_) => None,
            Party::Proposed(text) => state.policy.label(text).ok(),
        });
        let labels = [0, 1].map(|side| match parties[side] {
            Party::Sid(sid) => state.sids.label(sid),
            Party::Proposed(_) => proposed[side].as_ref().or(state.policy.unlabeled()),
        });
        let vectors = match labels {
            [Some(source), Some(target)] => {
                state
                    .classes
                    .get(request.class)
                    .decide(&state.policy, source, target)
            }
            _ => Vectors::default(),
        };
        let permissive =
            !state.enforcing || labels[0].is_some_and(|label| state.policy.is_permissive(label));

        let cached = key.and_then(|key| self.cache.get(key));
        let silent = self.log.is_none()
            || labels[0].is_some_and(|label| state.policy.is_never_audited(label));
        let audited = match cached {
            Some(entry) => entry.audited(),
            None if silent => 0,
            None => {
                (vectors.allowed & vectors.audit_allow) | !(vectors.allowed | vectors.dont_audit)
            }
        };
        let denied = request.bits & !vectors.allowed;
        let reported = match denied {
            0 => request.bits & audited,
            _ if vectors.dont_audit & about.hidden_by != 0 => 0,
            _ => denied & audited,
        };
        let entry = match permissive {
            // A denial that is not enforced is reported once, as in Linux.
            true => Entry::new(!0, audited & !(reported & denied)),
            false => Entry::new(vectors.allowed, audited),
        };
        if let Some(key) = key.filter(|_| cached != Some(entry)) {
            self.cache.insert(key, entry);
        }

        if reported != 0 {
            let request = Request {
                bits: reported,
                ..request
            };
            let body = state.avc_record(
                parties,
                labels,
                request,
                about,
                (denied != 0).then_some(permissive),
            );
            drop(state);
            self.submit(about.task, RecordType::AVC, body);
        }
        verdict(denied == 0 || permissive)
    }
}

impl State {
    /// `permissive` is `None` for a grant.
    fn avc_record(
        &self,
        parties: [Party; 2],
        labels: [Option<&Label>; 2],
        request: Request,
        about: About,
        permissive: Option<bool>,
    ) -> Body {
        let class = self.classes.get(request.class);
        let outcome = if permissive.is_some() {
            "denied"
        } else {
            "granted"
        };
        let names = Vec::from_iter(class.names(request.bits)).join(" ");
        let mut body = Body::new();
        body.text(format_args!("avc:  {outcome}  {{ {names} }} for "));
        if let Some(task) = about.task {
            body.field("pid", task.tgid)
                .untrusted("comm", task.comm.as_bytes());
        }
        about.object.describe(&mut body);
        for (name, label) in ["scontext", "tcontext"].into_iter().zip(labels) {
            body.field(
                name,
                label.map_or("unlabeled".into(), |label| self.policy.text(label)),
            );
        }
        body.field("tclass", &class.name);
        if let Some(permissive) = permissive {
            body.field("permissive", u8::from(permissive));
        }
        for (name, party) in ["srawcon", "trawcon"].into_iter().zip(parties) {
            if let Party::Sid(sid) = party
                && self.sids.valid_label(sid).is_none()
            {
                body.untrusted(name, self.sids.text(sid).as_bytes());
            }
        }
        body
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
