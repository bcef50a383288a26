//! Signs that a call reached a file through a link. A log gives the name that was used, and no more.

use std::collections::{HashMap, HashSet};
use std::{fs, iter};

use crate::FileId;
use crate::linux::audit::RuleSet;

/// What has been learnt from the log is forgotten when it takes about this much memory.
const MAX_BYTES: usize = 16 << 20;
const BYTES_PER_ENTRY: usize = 64;
/// Linux's `PATH_MAX`: no link or watch has a longer name.
const MAX_NAME_BYTES: usize = 4096;

/// A file of an event.
pub(super) struct Sighting<'a> {
    /// The number of its `PATH` record.
    pub(super) item: usize,
    /// From [`absolute`].
    pub(super) name: Option<Box<[u8]>>,
    /// The working directory and the name as they were logged, if that name can be placed.
    pub(super) given: Option<[&'a [u8]; 2]>,
    pub(super) id: FileId,
    pub(super) is_symlink: bool,
    /// Whether the call took this name away.
    pub(super) is_removed: bool,
}

#[derive(Default)]
pub(super) struct Links {
    /// Each watched path, with the keys of each rule on it as a record joins them.
    watches: HashMap<Box<[u8]>, HashSet<String>>,
    keys: HashSet<String>,
    /// The watched paths on this machine, which may be the one that wrote the log.
    located: HashMap<FileId, Box<[u8]>>,
    /// The name by which a watch last held each file.
    watched: HashMap<FileId, Box<[u8]>>,
    symlinks: HashSet<Box<[u8]>>,
    bytes: usize,
}

impl Links {
    /// `None` if no rule is a watch.
    pub(super) fn new(rules: &RuleSet) -> Option<Self> {
        let mut links = Self::default();
        for rule in rules.rules() {
            let Some(watch) = &rule.watch else { continue };
            let (name, keys) = (absolute(b"", watch.path.as_bytes()), rule.joined_keys());
            if let Ok(file) = fs::symlink_metadata(&watch.path) {
                links.located.insert((&file).into(), name.clone());
            }
            links.watches.entry(name).or_default().insert(keys.clone());
            links.keys.insert(keys);
        }
        (!links.watches.is_empty()).then_some(links)
    }

    /// Whether the log's writer gave the event a watch's keys, though no such watch holds its names.
    pub(super) fn was_caught_elsewhere(&self, keys: &str, files: &[Sighting]) -> bool {
        let mut places = files.iter().flat_map(Sighting::places);
        let holds = |place| {
            self.watches
                .get(place)
                .is_some_and(|all| all.contains(keys))
        };
        !keys.is_empty() && !files.is_empty() && self.keys.contains(keys) && !places.any(holds)
    }

    /// Whether the name leads through what the log has shown to be a symbolic link.
    pub(super) fn follows_symlink(&self, file: &Sighting) -> bool {
        let is_followed = |place| !file.is_symlink || file.name.as_deref() != Some(place);
        let mut follows =
            (file.places()).any(|place| self.symlinks.contains(place) && is_followed(place));
        if let Some([cwd, name]) = file.given {
            walk(cwd, name, |left| {
                follows |= left.len() <= MAX_NAME_BYTES && self.symlinks.contains(left);
            });
        }
        follows
    }

    /// Another name of the file, by which a watch holds it.
    pub(super) fn watched_name(&self, file: &Sighting) -> Option<&[u8]> {
        let names = [&self.located, &self.watched].map(|names| names.get(&file.id));
        let mut names = names.into_iter().flatten();
        let other = names.find(|&name| Some(name) != file.name.as_ref())?;
        Some(if other.is_empty() { b"/" } else { other })
    }

    pub(super) fn learn(&mut self, file: Sighting) {
        let is_watched = file.places().any(|place| self.watches.contains_key(place));
        let Some(name) = file.name else { return };
        if file.is_removed {
            self.symlinks.remove(&name);
            if self.watched.get(&file.id) == Some(&name) {
                self.watched.remove(&file.id);
            }
            return;
        }
        if self.bytes > MAX_BYTES {
            (self.watched, self.symlinks, self.bytes) = Default::default();
        }
        let cost = name.len() + BYTES_PER_ENTRY;
        if file.is_symlink && self.symlinks.insert(name.clone()) {
            self.bytes += cost;
        }
        if is_watched && self.watched.get(&file.id) != Some(&name) {
            self.watched.insert(file.id, name);
            self.bytes += cost;
        }
    }
}

impl Sighting<'_> {
    /// Each directory on the way to the name, and then the name.
    fn places(&self) -> impl Iterator<Item = &[u8]> {
        self.name.iter().flat_map(|name| {
            let slashes = (0..name.len()).filter(|&at| name[at] == b'/');
            let ends = slashes.chain(iter::once(name.len()));
            (ends.take_while(|&end| end <= MAX_NAME_BYTES)).map(|end| &name[..end])
        })
    }
}

/// With a slash before each component, and none that is `.` or `..`. So the root is empty.
pub(super) fn absolute(cwd: &[u8], name: &[u8]) -> Box<[u8]> {
    walk(cwd, name, |_| ()).into()
}

/// As [`absolute`], and calls `on_leaving` with each directory that a `..` takes away.
fn walk(cwd: &[u8], name: &[u8], mut on_leaving: impl FnMut(&[u8])) -> Vec<u8> {
    let start = if name.starts_with(b"/") { b"" } else { cwd };
    let mut path = Vec::new();
    for part in [start, name] {
        for component in part.split(|&byte| byte == b'/') {
            match component {
                b"" | b"." => {}
                b".." => {
                    on_leaving(&path);
                    path.truncate(path.iter().rposition(|&byte| byte == b'/').unwrap_or(0));
                }
                _ => path.extend(b"/".iter().chain(component)),
            }
        }
    }
    path
}
