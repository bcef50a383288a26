//! What the modules have been told of an inode, and which of several readings of it prevails.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use lsm_modules::{Errno, FileId, FileType, Inode};

use crate::mount::disk::generation::Generation;
use crate::mount::disk::source::Backing;
use crate::mount::shares::descriptors::Lease;

/// Stands for a path, which may be long. Its key is secret, so nobody can choose two paths that match.
#[derive(Debug, PartialEq)]
pub struct PathHash(u64);

impl PathHash {
    pub fn of(path: &[u8]) -> Self {
        static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(KEY.hash_one(path))
    }
}

/// What an inode's label was taken from.
#[derive(Debug, PartialEq)]
pub enum Origin {
    Stored(Vec<u8>),
    Path(PathHash),
    /// What all its names in SOURCE call for.
    Names(Arc<str>),
    /// Its names call for different labels, or cannot all be found. It can only be relabelled.
    Undecided,
    /// It has no name left, so it keeps the label that it has.
    Nameless,
}

/// What sets an inode apart from every other, including those that had its number before it.
#[derive(PartialEq)]
pub struct Key {
    pub id: FileId,
    pub kind: FileType,
    pub generation: Option<Generation>,
}

/// What the modules know of an inode.
pub struct Known {
    pub key: Key,
    /// With no generation, the inode is held open, so that no other can get its number.
    pub _held: Option<(Backing, Lease)>,
    pub inode: Arc<Inode>,
    pub seen: Mutex<Seen>,
    /// Whether the kernel has fetched any of its pages, as it does for a mapping.
    pub has_pages: AtomicBool,
}

impl Known {
    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().expect("a request panicked")
    }

    /// Has the inode labelled anew when it is next found. Call it with everything claimed.
    pub fn forget_label(&self) {
        let mut seen = self.seen();
        (seen.origin, seen.is_in_doubt) = (None, true);
    }
}

/// The latest looks at an inode. Each goes by when it began, as a count of all looks.
#[derive(Default)]
pub struct Seen {
    /// The latest to give its attributes.
    pub at: u64,
    /// The latest to read `origin`.
    origin_at: u64,
    origin: Option<Origin>,
    is_in_doubt: bool,
    /// The server removed its only name. An overlay goes on counting that of a lower file.
    pub is_removed: bool,
}

impl Seen {
    /// Takes what the look `at` has read, and runs `label` if that is news. A label may be changed
    /// in SOURCE at any time, so a later look prevails, even one that failed.
    pub fn accept(
        &mut self,
        at: u64,
        origin: io::Result<Origin>,
        label: impl FnOnce(&Origin) -> Result<(), Errno>,
    ) -> io::Result<()> {
        if at > self.origin_at {
            (self.origin_at, self.is_in_doubt) = (at, true);
            let (old, new) = (self.origin.take(), origin?);
            if old.as_ref() != Some(&new) {
                label(&new)?;
            }
            self.is_in_doubt = new == Origin::Undecided;
            self.origin = Some(new);
        }
        match self.origin {
            Some(_) => Ok(()),
            None => Err(Errno::ESTALE.into()),
        }
    }

    /// Whether the label must be read again before those who have the file open go on.
    pub fn is_in_doubt(&self) -> bool {
        self.is_in_doubt
    }

    pub fn is_undecided(&self) -> bool {
        self.origin == Some(Origin::Undecided)
    }

    pub fn has_stored_label(&self) -> bool {
        matches!(self.origin, Some(Origin::Stored(_)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(label: &str) -> io::Result<Origin> {
        Ok(Origin::Stored(label.into()))
    }

    #[test]
    fn a_reading_gives_way_to_any_later_look() {
        let mut seen = Seen::default();
        seen.accept(3, stored("new"), |_| Ok(())).unwrap();
        seen.accept(2, stored("old"), |_| panic!("relabelled"))
            .unwrap();
        assert_eq!(seen.origin, stored("new").ok());
    }

    #[test]
    fn after_a_failure_only_a_later_look_labels() {
        for reading in [stored("new"), Err(Errno::EIO.into())] {
            let mut seen = Seen::default();
            seen.accept(1, stored("old"), |_| Ok(())).unwrap();
            assert!(seen.accept(3, reading, |_| Err(Errno::ENOMEM)).is_err());
            assert!(seen.accept(2, stored("old"), |_| Ok(())).is_err());
            assert!(seen.is_in_doubt());
            seen.accept(4, stored("new"), |_| Ok(())).unwrap();
            assert!(!seen.is_in_doubt());
        }
    }
}
