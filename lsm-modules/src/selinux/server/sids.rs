//! The table of contexts. Entries are never removed, so a SID outlives any reload.

use crate::selinux::Error;
use crate::selinux::HashMap;
use crate::selinux::policy::{Label, Policy};
use alloc::sync::Arc;
use alloc::vec::Vec;

/// A position in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SidIndex(pub u16);

impl SidIndex {
    /// Stands for no context at all, and is denied everything.
    pub const NONE: Self = Self(0);
    /// Whatever the policy in force calls unlabelled.
    pub const UNLABELED: Self = Self(1);
    /// The file system that holds a host's inodes.
    pub const FILESYSTEM: Self = Self(2);
}

const RESERVED: usize = 3;
pub(super) const MAX_CONTEXTS: usize = 65_000;

#[derive(Clone)]
struct Entry {
    text: Arc<str>,
    /// `None` while the text is not valid in the policy.
    label: Option<Label>,
}

pub(super) struct Sids {
    entries: Vec<Entry>,
    by_text: HashMap<Arc<str>, SidIndex>,
    by_label: HashMap<Label, SidIndex>,
    pub limit: usize,
}

impl Sids {
    pub fn new(policy: &Policy, limit: usize) -> Self {
        let reserved: [_; RESERVED] = [None, policy.unlabeled(), policy.filesystem_label()];
        let entries = reserved.map(|label| Entry {
            text: label.map_or("unlabeled".into(), |label| policy.text(label).into()),
            label: label.cloned(),
        });
        Self {
            entries: entries.into(),
            by_text: HashMap::default(),
            by_label: HashMap::default(),
            limit,
        }
    }

    /// The same SIDs, with their texts read under another policy.
    pub fn convert(&self, policy: &Policy) -> Self {
        let mut sids = Self::new(policy, self.limit);
        for Entry { text, .. } in &self.entries[RESERVED..] {
            sids.push(text.clone(), policy.label(text).ok());
        }
        sids
    }

    pub fn text(&self, sid: SidIndex) -> &Arc<str> {
        &self.entries[usize::from(sid.0)].text
    }

    /// The label that checks use: the unlabelled one, if the policy has it, for an invalid text.
    pub fn label(&self, sid: SidIndex) -> Option<&Label> {
        self.valid_label(sid)
            .or_else(|| self.valid_label(SidIndex::UNLABELED))
    }

    pub fn valid_label(&self, sid: SidIndex) -> Option<&Label> {
        self.entries[usize::from(sid.0)].label.as_ref()
    }

    pub fn find_text(&self, text: &str) -> Option<SidIndex> {
        self.by_text.get(text).copied()
    }

    pub fn find_label(&self, label: &Label) -> Option<SidIndex> {
        self.by_label.get(label).copied()
    }

    pub fn add_valid(&mut self, policy: &Policy, label: Label) -> Result<SidIndex, Error> {
        match self.find_label(&label) {
            Some(sid) => Ok(sid),
            None => self.add(&policy.text(&label), Some(label)),
        }
    }

    pub fn add_invalid(&mut self, text: &str) -> Result<SidIndex, Error> {
        self.find_text(text)
            .map_or_else(|| self.add(text, None), Ok)
    }

    fn add(&mut self, text: &str, label: Option<Label>) -> Result<SidIndex, Error> {
        if self.entries.len() - RESERVED >= self.limit {
            return Err(Error::Limit {
                what: "contexts",
                limit: self.limit,
            });
        }
        Ok(self.push(text.into(), label))
    }

    fn push(&mut self, text: Arc<str>, label: Option<Label>) -> SidIndex {
        let sid = SidIndex(self.entries.len() as u16);
        self.by_text.insert(text.clone(), sid);
        if let Some(label) = &label {
            self.by_label.entry(label.clone()).or_insert(sid);
        }
        self.entries.push(Entry { text, label });
        sid
    }
}
