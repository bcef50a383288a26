//! Finding all the names that a file has in SOURCE.
//!
//! Linux keeps no list of them, so that may take a walk of the whole tree. One walk notes every
//! file that could need it, and the notes are checked whenever they are used.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, MutexGuard};

use foldhash::HashMap;
use lsm_modules::FileId;

use super::labels::LabelStore;
use super::source::{Backing, Source, is_absence};

/// Clients cannot add to it, since a link that they make stores the label.
#[derive(Default)]
pub struct Links(Mutex<HashMap<FileId, Names>>);

#[derive(Default)]
struct Names {
    paths: BTreeSet<Vec<u8>>,
    /// The walk that found `paths`, unless they have changed since.
    walk: Option<Walk>,
    /// What all of `paths` call for, once that is known.
    label: Option<Arc<str>>,
}

#[derive(Clone, Copy)]
struct Walk {
    links: u64,
    /// If so, the names that it did not find are outside SOURCE.
    saw_everything: bool,
}

impl Names {
    fn add(&mut self, path: &[u8]) {
        if self.paths.insert(path.into()) {
            (self.walk, self.label) = (None, None);
        }
    }

    fn drop_stale(&mut self, source: &Source, id: FileId) {
        let before = self.paths.len();
        self.paths.retain(|path| source.id_of(path) == Some(id));
        if self.paths.len() != before {
            (self.walk, self.label) = (None, None);
        }
    }
}

impl Links {
    /// The label that every name of `file` calls for. `None` if they differ, if one may have been
    /// missed, or if it has none in SOURCE. `path` is one that it may have.
    pub fn common_label(
        &self,
        source: &Source,
        labels: &LabelStore,
        file: &Metadata,
        path: Option<&[u8]>,
        label_of: impl Fn(&[u8]) -> io::Result<Arc<str>>,
    ) -> io::Result<Option<Arc<str>>> {
        let (id, links, mut all) = (FileId::from(file), file.nlink(), self.all());
        let names = all.entry(id).or_default();
        if let Some(path) = path.filter(|path| source.id_of(path) == Some(id)) {
            names.add(path);
        }
        names.drop_stale(source, id);
        let has_all = |names: &Names| names.paths.len() as u64 >= links;
        if !has_all(names) && names.walk.is_none_or(|walk| walk.links != links) {
            walk(&mut all, source, labels, file);
        }
        let names = all.entry(id).or_default();
        if !has_all(names) && !names.walk.is_some_and(|walk| walk.saw_everything) {
            return Ok(None);
        }
        if names.label.is_none() {
            let each = names.paths.iter().map(|path| label_of(path));
            let mut different = each.collect::<io::Result<BTreeSet<_>>>()?;
            names.label = different.pop_first().filter(|_| different.is_empty());
        }
        Ok(names.label.clone())
    }

    /// Call when paths get other labels.
    pub fn forget(&self) {
        self.all().clear();
    }

    fn all(&self) -> MutexGuard<'_, HashMap<FileId, Names>> {
        self.0.lock().expect("a request panicked")
    }
}

/// Notes the names of `sought`, and of every file that has several and no stored label.
fn walk(all: &mut HashMap<FileId, Names>, source: &Source, labels: &LabelStore, sought: &Metadata) {
    let mut counts = HashMap::from_iter([(FileId::from(sought), sought.nlink())]);
    let mut saw_everything = true;
    let visit = |dir: &Backing, name: &[u8], path: &[u8]| {
        let entry = dir.below(name)?;
        let found = entry.metadata()?;
        let id = FileId::from(&found);
        let is_linked = !found.is_dir() && found.nlink() > 1;
        if counts.contains_key(&id) || (is_linked && matches!(labels.read(&entry), Ok(None))) {
            counts.entry(id).or_insert(found.nlink());
            all.entry(id).or_default().add(path);
        }
        Ok(found)
    };
    let _ = source.walk(b"/", visit, |_, error| {
        saw_everything &= is_absence(&error);
        Ok(())
    });
    for (id, links) in counts {
        all.entry(id).or_default().walk = Some(Walk {
            links,
            saw_everything,
        });
    }
}
