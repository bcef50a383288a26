//! Getting SIDs, for texts and for new objects.

use super::{Server, SidIndex, State};
use crate::selinux::Error;
use crate::selinux::policy::{ClassId, Label, MAX_CONTEXT_LEN};
use alloc::string::String;
use alloc::sync::Arc;

/// A context that may not be in the table yet.
pub(super) enum Found {
    Sid(SidIndex),
    Valid(Label),
    Invalid(String),
}

impl Server {
    /// The SID of what `find` gives. Under the write lock `find` runs again, since a label
    /// means nothing once the policy has changed.
    pub(super) fn intern(
        &self,
        find: impl Fn(&State) -> Result<Found, Error>,
    ) -> Result<SidIndex, Error> {
        let state = self.read();
        let known = match find(&state)? {
            Found::Sid(sid) => Some(sid),
            Found::Valid(label) => state.sids.find_label(&label),
            Found::Invalid(text) => state.sids.find_text(&text),
        };
        drop(state);
        if let Some(sid) = known {
            return Ok(sid);
        }
        let state = &mut *self.write();
        let sid = match find(state)? {
            Found::Sid(sid) => return Ok(sid),
            Found::Valid(label) => state.sids.add_valid(&state.policy, label)?,
            Found::Invalid(text) => state.sids.add_invalid(&text)?,
        };
        #[cfg(feature = "std")]
        self.texts.publish(&state.sids, sid);
        Ok(sid)
    }

    pub(crate) fn valid_sid(&self, text: &str) -> Result<SidIndex, Error> {
        self.intern(|state| match state.sids.find_text(text) {
            Some(sid) if state.sids.valid_label(sid).is_some() => Ok(Found::Sid(sid)),
            _ => state.policy.label(text).map(Found::Valid),
        })
    }

    /// The SID of a stored label. An invalid one keeps its text, for a policy that knows it.
    pub(crate) fn restored_sid(&self, text: &str) -> Result<SidIndex, Error> {
        if text.is_empty() || text.len() > MAX_CONTEXT_LEN {
            return Ok(SidIndex::UNLABELED);
        }
        self.intern(|state| {
            Ok(match state.sids.find_text(text) {
                Some(sid) => Found::Sid(sid),
                None => state
                    .policy
                    .label(text)
                    .map_or_else(|_| Found::Invalid(text.into()), Found::Valid),
            })
        })
    }

    pub(crate) fn text(&self, sid: SidIndex) -> Arc<str> {
        #[cfg(feature = "std")]
        return self.texts.get(sid);
        #[cfg(not(feature = "std"))]
        self.read().sids.text(sid).clone()
    }
}

impl State {
    pub(super) fn new_context(
        &self,
        source: SidIndex,
        target: SidIndex,
        class: Option<ClassId>,
        name: Option<&[u8]>,
    ) -> Result<Found, Error> {
        let (Some(creator), Some(related)) = (self.sids.label(source), self.sids.label(target))
        else {
            return Ok(Found::Sid(SidIndex::UNLABELED));
        };
        let label = self.policy.new_label(creator, related, class, name)?;
        // A reload can leave two SIDs with one label, and an exec must still see "no change".
        Ok(if label == *creator {
            Found::Sid(source)
        } else {
            Found::Valid(label)
        })
    }
}
