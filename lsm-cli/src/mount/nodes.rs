//! The inodes that the kernel knows, by number and by name. Nothing here touches the disk.
//!
//! A node keeps names, not a descriptor, and is found again from the root for each request. So
//! a large tree cannot use up descriptors, and a directory that leaves SOURCE is out of reach.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use fuser::INodeNo;
use lsm_modules::{FileId, FileType};

use super::descriptors::Lease;
use super::known::{Key, Known};
use super::source::Backing;

/// How long the kernel may take to count a removed name, once the server has begun to remove it.
const SETTLING: Duration = Duration::from_secs(2);

/// An entry of a directory.
#[derive(Clone, PartialEq)]
pub struct Name {
    pub parent: INodeNo,
    pub name: Vec<u8>,
}

/// An inode that has lost its last name. Dropping it may free a large file, which is slow.
pub struct Orphan {
    pub backing: Arc<Backing>,
    pub _lease: Lease,
}

/// Where to find a node.
pub struct Place {
    pub known: Arc<Known>,
    pub path: Vec<u8>,
    /// Set if it has no name, and `path` is the one that it last had.
    pub held: Option<Arc<Backing>>,
}

struct Node {
    known: Arc<Known>,
    /// The latest in use comes last.
    names: Vec<Name>,
    last_path: Vec<u8>,
    /// Held since clients may still be using it.
    orphan: Option<Orphan>,
    open: Vec<Weak<Backing>>,
    lookups: u64,
    lost_name_at: Option<Instant>,
}

pub struct Nodes {
    nodes: HashMap<INodeNo, Node>,
    numbers: HashMap<FileId, INodeNo>,
    /// The node that each stand-in is for, and how often the kernel was told of the stand-in.
    stand_ins: HashMap<INodeNo, (INodeNo, u64)>,
    /// Numbers are never reused, so a stale one cannot name another file.
    last_number: u64,
}

impl Nodes {
    pub fn new(root: Arc<Known>) -> Self {
        Self {
            numbers: HashMap::from_iter([(root.key.id, INodeNo::ROOT)]),
            nodes: HashMap::from_iter([(INodeNo::ROOT, Node::new(root, b"/"))]),
            stand_ins: HashMap::default(),
            last_number: INodeNo::ROOT.0,
        }
    }

    pub fn place(&mut self, number: INodeNo) -> Option<Place> {
        let number = self.real(number);
        loop {
            let path = self.path_of(number);
            let node = self.nodes.get_mut(&number)?;
            let (path, held) = match path {
                Some(path) => (path, None),
                // The kernel has forgotten that name's directory.
                None if node.names.pop().is_some() => continue,
                None => (node.last_path.clone(), Some(node.held()?)),
            };
            let known = node.known.clone();
            return Some(Place { known, path, held });
        }
    }

    /// Notes that `path` no longer leads to the node, and tells whether it may be found elsewhere.
    pub fn not_at(&mut self, number: INodeNo, path: &[u8]) -> bool {
        let number = self.real(number);
        self.path_of(number).is_none_or(|now| now != path)
            || (self.nodes.get_mut(&number)).is_some_and(|node| node.names.pop().is_some())
    }

    pub fn path_of(&self, mut number: INodeNo) -> Option<Vec<u8>> {
        number = self.real(number);
        if number == INodeNo::ROOT {
            return Some(b"/".into());
        }
        let mut names = Vec::with_capacity(16);
        while number != INodeNo::ROOT {
            let name = self.nodes.get(&number)?.names.last()?;
            names.push(&name.name[..]);
            number = name.parent;
            // Renames made behind the server's back can leave a cycle.
            if names.len() > self.nodes.len() {
                return None;
            }
        }
        names.push(b"");
        names.reverse();
        Some(names.join(&b'/'))
    }

    /// The node with this key, which is in use as `path`.
    pub fn known(&mut self, key: &Key, path: &[u8]) -> Option<Arc<Known>> {
        let number = self.number_of(key)?;
        let node = self.nodes.get_mut(&number)?;
        path.clone_into(&mut node.last_path);
        Some(node.known.clone())
    }

    /// Whether no inode that the server has made since has taken the place of `known`.
    pub fn is_current(&mut self, known: &Arc<Known>, path: &[u8]) -> bool {
        let now = self.known(&known.key, path);
        now.is_some_and(|now| Arc::ptr_eq(&now, known))
    }

    /// Counts that the kernel is being told of an inode as `name`, and gives its number.
    pub fn remember(&mut self, known: &Arc<Known>, path: &[u8], name: Name) -> INodeNo {
        let number = self.number_of(&known.key);
        let number = number.unwrap_or_else(|| self.fresh_number());
        self.numbers.insert(known.key.id, number);
        let node = self.nodes.entry(number);
        let node = node.or_insert_with(|| Node::new(known.clone(), path));
        node.lookups += 1;
        node.add_name(name);
        number
    }

    /// Notes that `id` belongs to a new inode. A node that had it is of a file that has gone.
    pub fn reused(&mut self, id: FileId) {
        self.numbers.remove(&id);
    }

    /// Tells the kernel another number in place of `real`, which was just remembered. To the
    /// kernel it is another inode, so a pipe or socket under it is joined to nobody.
    pub fn stand_in(&mut self, real: INodeNo) -> INodeNo {
        let number = self.fresh_number();
        self.stand_ins.insert(number, (real, 1));
        number
    }

    /// Counts that the kernel is being told of the further name of a node that it calls `number`.
    pub fn linked(&mut self, number: INodeNo, name: Name) {
        self.stand_ins
            .entry(number)
            .and_modify(|(_, told)| *told += 1);
        if let Some(node) = self.nodes.get_mut(&self.real(number)) {
            node.lookups += 1;
            node.add_name(name);
        }
    }

    #[must_use = "drop it once the nodes are unlocked"]
    pub fn forget(&mut self, number: INodeNo, lookups: u64) -> Option<Orphan> {
        let real = self.real(number);
        if let Some((_, told)) = self.stand_ins.remove(&number)
            && told > lookups
        {
            self.stand_ins.insert(number, (real, told - lookups));
        }
        let node = self.nodes.get_mut(&real)?;
        node.lookups = node.lookups.saturating_sub(lookups);
        if node.lookups > 0 || real == INodeNo::ROOT {
            return None;
        }
        if self.numbers.get(&node.known.key.id) == Some(&real) {
            self.numbers.remove(&node.known.key.id);
        }
        self.nodes.remove(&real)?.orphan
    }

    pub fn opened(&mut self, number: INodeNo, backing: &Arc<Backing>) {
        if let Some(node) = self.nodes.get_mut(&number) {
            node.open.retain(|open| open.strong_count() > 0);
            node.open.push(Arc::downgrade(backing));
        }
    }

    pub fn renamed(&mut self, id: FileId, old: &Name, new: Name) {
        if let Some(node) = self.with_id(id) {
            node.names.retain(|name| name != old);
            node.add_name(new);
        }
    }

    /// Notes that an inode is about to lose one of several names.
    pub fn losing_name(&mut self, id: FileId) {
        if let Some(node) = self.with_id(id) {
            node.lost_name_at = Some(Instant::now());
        }
    }

    /// Whether the kernel may have yet to count a name that the node has lost.
    pub fn is_losing_name(&self, number: INodeNo) -> bool {
        let since = self.nodes.get(&number).and_then(|node| node.lost_name_at);
        since.is_some_and(|since| since.elapsed() < SETTLING)
    }

    /// Keeps `orphan` if the name was the last that is known.
    pub fn unlinked(&mut self, id: FileId, old: &Name, orphan: Option<Orphan>) {
        if let Some(node) = self.with_id(id) {
            node.names.retain(|name| name != old);
            if node.names.is_empty() {
                node.orphan = orphan;
            }
        }
    }

    /// Has every node labelled anew when next used, and gives those that are open.
    pub fn forget_labels(&self) -> Vec<INodeNo> {
        for node in self.nodes.values() {
            node.known.forget_label();
        }
        let numbers = self.nodes.keys().copied();
        numbers.filter(|&number| self.is_open(number)).collect()
    }

    pub fn is_open(&self, number: INodeNo) -> bool {
        let node = self.nodes.get(&number);
        node.is_some_and(|node| node.open.iter().any(|open| open.strong_count() > 0))
    }

    fn real(&self, number: INodeNo) -> INodeNo {
        self.stand_ins.get(&number).map_or(number, |found| found.0)
    }

    fn fresh_number(&mut self) -> INodeNo {
        self.last_number += 1;
        INodeNo(self.last_number)
    }

    fn number_of(&self, key: &Key) -> Option<INodeNo> {
        let number = *self.numbers.get(&key.id)?;
        (self.nodes.get(&number)?.known.key == *key).then_some(number)
    }

    fn with_id(&mut self, id: FileId) -> Option<&mut Node> {
        self.nodes.get_mut(self.numbers.get(&id)?)
    }
}

impl Node {
    fn new(known: Arc<Known>, path: &[u8]) -> Self {
        Self {
            known,
            names: Vec::new(),
            last_path: path.into(),
            orphan: None,
            open: Vec::new(),
            lookups: 0,
            lost_name_at: None,
        }
    }

    fn is_dir(&self) -> bool {
        self.known.inode.file_type() == FileType::Directory
    }

    fn add_name(&mut self, name: Name) {
        if self.is_dir() {
            self.names.clear();
        }
        self.names.retain(|known| *known != name);
        self.names.push(name);
        self.orphan = None;
    }

    fn held(&self) -> Option<Arc<Backing>> {
        match &self.orphan {
            Some(orphan) => Some(orphan.backing.clone()),
            // An open directory may have left SOURCE, and would lead the server after it.
            None if self.is_dir() => None,
            None => self.open.iter().find_map(Weak::upgrade),
        }
    }
}
