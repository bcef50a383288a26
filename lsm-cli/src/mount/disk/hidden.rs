//! The labels of files that a user's server has made with a mode that hides the label from it.
//!
//! Each holds while its file's change time stands, or is moved only by the server itself.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::sync::{Mutex, MutexGuard};

use foldhash::HashMap;
use lsm_modules::FileId;

use super::source::Backing;

const MOST_FILES: usize = 65_536;

#[derive(Default)]
pub struct Hidden(Mutex<HashMap<FileId, Entry>>);

struct Entry {
    label: Vec<u8>,
    changed: (i64, i64),
    /// The server's own changes that are under way.
    changes: usize,
}

impl Entry {
    fn holds_for(&self, file: &Metadata) -> bool {
        self.changes > 0 || self.changed == change_time(file)
    }
}

/// While it lives, a new change time is the server's own doing.
pub struct OwnChange<'a> {
    hidden: &'a Hidden,
    id: FileId,
    file: &'a Backing,
}

impl Hidden {
    pub fn has_room(&self) -> bool {
        self.entries().len() < MOST_FILES
    }

    pub fn remember(&self, file: &Metadata, label: &[u8]) {
        let entry = Entry {
            label: label.into(),
            changed: change_time(file),
            changes: 0,
        };
        self.entries().insert(file.into(), entry);
    }

    pub fn forget(&self, id: FileId) {
        self.entries().remove(&id);
    }

    pub fn label(&self, file: &Backing) -> Option<Vec<u8>> {
        // Locked first, so that no change ends between the look and the comparison.
        let entries = self.entries();
        let now = file.metadata().ok()?;
        let entry = entries.get(&FileId::from(&now))?;
        entry.holds_for(&now).then(|| entry.label.clone())
    }

    /// Call before changing a file in any way but its label.
    pub fn own_change<'a>(&'a self, id: FileId, file: &'a Backing) -> Option<OwnChange<'a>> {
        let mut entries = self.entries();
        let entry = entries.get_mut(&id)?;
        entry.holds_for(&file.metadata().ok()?).then(|| {
            entry.changes += 1;
            OwnChange {
                hidden: self,
                id,
                file,
            }
        })
    }

    fn entries(&self) -> MutexGuard<'_, HashMap<FileId, Entry>> {
        self.0.lock().expect("a request panicked")
    }
}

impl Drop for OwnChange<'_> {
    fn drop(&mut self) {
        let mut entries = self.hidden.entries();
        match (entries.get_mut(&self.id), self.file.metadata()) {
            (Some(entry), Ok(now)) if now.mode() & libc::S_IRUSR == 0 => {
                (entry.changed, entry.changes) = (change_time(&now), entry.changes - 1);
            }
            _ => drop(entries.remove(&self.id)),
        }
    }
}

fn change_time(file: &Metadata) -> (i64, i64) {
    (file.ctime(), file.ctime_nsec())
}
