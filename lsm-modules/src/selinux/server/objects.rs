//! What a module asks as it labels its objects. A refusal leaves a record.

use super::labels::Found;
use super::{Actor, ClassIndex, Server, SidIndex, State};
use crate::record::{Body, RecordType};
use crate::selinux::Error;
use crate::selinux::policy::{Label, is_subject_class};
use crate::{Errno, Protocol};
use std::net::IpAddr;

impl Server {
    pub(crate) fn is_valid(&self, text: &str) -> bool {
        self.read().policy.label(text).is_ok()
    }

    /// Records that `task` tried to store an invalid label, and returns the error for it.
    pub(crate) fn refuse_label(&self, task: &dyn Actor, value: &[u8]) -> Errno {
        let mut body = Body::new();
        body.field("op", "setxattr")
            .untrusted("invalid_context", value);
        self.submit(Some(task), RecordType::SELINUX_ERR, body);
        Errno::EINVAL
    }

    /// The SID of a process or object that `task`, labelled `source`, creates.
    pub(crate) fn new_sid(
        &self,
        task: &dyn Actor,
        [source, target]: [SidIndex; 2],
        class: ClassIndex,
        name: Option<&[u8]>,
    ) -> Result<SidIndex, Errno> {
        let found = self.intern(|state| {
            let class = state.classes.get(class);
            // Otherwise an exec would give the task the type of its program.
            if class.id.is_none() && is_subject_class(&class.name) {
                return Ok(Found::Sid(source));
            }
            state.new_context(source, target, class.id, name)
        });
        let Err(Error::InvalidContext { context, .. }) = &found else {
            return found.map_err(errno);
        };
        let mut body = Body::new();
        body.field("op", "security_compute_sid")
            .untrusted("invalid_context", context);
        body.field("scontext", self.text(source))
            .field("tcontext", self.text(target));
        body.field("tclass", &self.read().classes.get(class).name);
        self.refuse(task, body, Errno::EACCES)?;
        self.restored_sid(context).map_err(errno)
    }

    pub(crate) fn port_sid(&self, protocol: Protocol, port: u16) -> Result<SidIndex, Errno> {
        self.intern(|state| Ok(state.found(state.policy.port_label(protocol, port))))
            .map_err(errno)
    }

    pub(crate) fn node_sid(&self, address: IpAddr) -> Result<SidIndex, Errno> {
        self.intern(|state| Ok(state.found(state.policy.node_label(address))))
            .map_err(errno)
    }

    /// Applies the `validatetrans` statements to a change of label from `old` to `new`.
    pub(crate) fn permit_relabel(
        &self,
        task: &dyn Actor,
        [actor, old]: [SidIndex; 2],
        new: &str,
        class: ClassIndex,
    ) -> Result<(), Errno> {
        let state = self.read();
        let State {
            policy,
            sids,
            classes,
            ..
        } = &*state;
        let class = classes.get(class);
        let parsed = policy.label(new).ok();
        let labels = (
            sids.label(old),
            parsed.as_ref().or(policy.unlabeled()),
            sids.label(actor),
        );
        if let (Some(old), Some(new), Some(actor)) = labels
            && class
                .id
                .is_none_or(|id| policy.allows_relabel(old, new, actor, id))
        {
            return Ok(());
        }
        let mut body = Body::new();
        body.field("op", "security_validate_transition")
            .field("seresult", "denied");
        body.field("oldcontext", sids.text(old))
            .field("newcontext", new);
        body.field("taskcontext", sids.text(actor))
            .field("tclass", &class.name);
        drop(state);
        self.refuse(task, body, Errno::EPERM)
    }

    pub(crate) fn is_bounded_by(&self, new: SidIndex, old: SidIndex) -> bool {
        let state = self.read();
        let labels = state.sids.label(new).zip(state.sids.label(old));
        labels.is_some_and(|(new, old)| state.policy.is_bounded_by(new, old))
    }

    /// Reports a failure that is not about a permission, and enforces it unless permissive.
    fn refuse(&self, task: &dyn Actor, body: Body, errno: Errno) -> Result<(), Errno> {
        self.submit(Some(task), RecordType::SELINUX_ERR, body);
        if self.is_enforcing() {
            Err(errno)
        } else {
            Ok(())
        }
    }
}

impl State {
    fn found(&self, label: Option<&Label>) -> Found {
        match label {
            Some(label) => self
                .sids
                .find_label(label)
                .map_or_else(|| Found::Valid(label.clone()), Found::Sid),
            None => Found::Sid(SidIndex::UNLABELED),
        }
    }
}

/// The error of a hook that could not get a SID.
pub(crate) fn errno(error: Error) -> Errno {
    match error {
        Error::Limit { .. } => Errno::ENOMEM,
        _ => Errno::EACCES,
    }
}
