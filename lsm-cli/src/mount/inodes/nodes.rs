//! The inodes that the kernel knows, by number and by name. Nothing here touches the disk.
//!
//! A node keeps names, not a descriptor, and is found again from the root for each request. So
//! a large tree cannot use up descriptors, and a directory that leaves SOURCE is out of reach.
//! It keeps no path either, so its size does not depend on its depth.

use std::iter::successors;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use fuser::INodeNo;
use lsm_modules::{FileId, FileType};

use super::known::{Key, Known};
use crate::mount::disk::source::Backing;
use crate::mount::shares::descriptors::Lease;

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
    /// Set if it has no name, and `path` is where its last one would be now.
    pub held: Option<Arc<Backing>>,
}

struct Node {
    known: Arc<Known>,
    /// The latest in use comes last.
    names: Vec<Name>,
    /// The one last in use, even if it has gone. These always lead to the root, which has none.
    last_name: Option<Name>,
    /// Held since clients may still be using it.
    orphan: Option<Orphan>,
    open: Vec<Weak<Backing>>,
    /// The kernel's lookups, the open files, and the nodes whose `last_name` is in this directory.
    uses: u64,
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
            nodes: HashMap::from_iter([(INodeNo::ROOT, Node::new(root))]),
            stand_ins: HashMap::default(),
            last_number: INodeNo::ROOT.0,
        }
    }

    pub fn place(&mut self, number: INodeNo) -> Option<Place> {
        let number = self.real(number);
        loop {
            let path = self.path_of(number);
            let node = self.nodes.get_mut(&number)?;
            let known = node.known.clone();
            let (path, held) = match path {
                Some(path) => {
                    if node.names.last() != node.last_name.as_ref() {
                        let name = node.names.last()?.clone();
                        self.set_last_name(number, name);
                    }
                    (path, None)
                }
                // The kernel has forgotten that name's directory.
                None if node.names.pop().is_some() => continue,
                None => {
                    let held = node.held()?;
                    (self.last_path(number), Some(held))
                }
            };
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
        let mut names = Vec::with_capacity(16);
        while number != INodeNo::ROOT {
            let name = self.nodes.get(&number)?.names.last()?;
            names.push(name);
            number = name.parent;
            // Renames made behind the server's back can leave a cycle.
            if names.len() > self.nodes.len() {
                return None;
            }
        }
        Some(path_from(names))
    }

    /// The path that the node's last name would have now.
    pub fn last_path(&self, number: INodeNo) -> Vec<u8> {
        path_from(self.last_names(number).collect())
    }

    pub fn known(&self, key: &Key) -> Option<Arc<Known>> {
        Some(self.nodes.get(&self.number_of(key)?)?.known.clone())
    }

    /// Whether no inode that the server has made since has taken the place of `known`.
    pub fn is_current(&self, known: &Arc<Known>) -> bool {
        let now = self.known(&known.key);
        now.is_some_and(|now| Arc::ptr_eq(&now, known))
    }

    /// Counts that the kernel is being told of an inode as `name`, and gives its number.
    pub fn remember(&mut self, known: &Arc<Known>, name: Name) -> INodeNo {
        let number = self.number_of(&known.key);
        let number = number.unwrap_or_else(|| self.fresh_number());
        self.numbers.insert(known.key.id, number);
        let node = self.nodes.entry(number);
        node.or_insert_with(|| Node::new(known.clone())).uses += 1;
        self.add_name(number, name);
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
        let number = self.real(number);
        if let Some(node) = self.nodes.get_mut(&number) {
            node.uses += 1;
            self.add_name(number, name);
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
        self.release(real, lookups)
    }

    /// Keeps the node until the file is [`closed`](Self::closed).
    pub fn opened(&mut self, number: INodeNo, backing: &Arc<Backing>) {
        if let Some(node) = self.nodes.get_mut(&number) {
            node.uses += 1;
            node.open.retain(|open| open.strong_count() > 0);
            node.open.push(Arc::downgrade(backing));
        }
    }

    #[must_use = "drop it once the nodes are unlocked"]
    pub fn closed(&mut self, number: INodeNo) -> Option<Orphan> {
        self.release(number, 1)
    }

    pub fn renamed(&mut self, id: FileId, old: &Name, new: Name) {
        if let Some(node) = self.with_id(id) {
            node.names.retain(|name| name != old);
            self.add_name(self.numbers[&id], new);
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

    fn add_name(&mut self, number: INodeNo, name: Name) {
        let Some(node) = self.nodes.get_mut(&number) else {
            return;
        };
        let is_dir = node.is_dir();
        node.names.retain(|known| !is_dir && *known != name);
        node.orphan = None;
        let last_name = (node.last_name.as_ref() != Some(&name)).then(|| name.clone());
        node.names.push(name);
        if let Some(name) = last_name {
            self.set_last_name(number, name);
        }
    }

    fn set_last_name(&mut self, number: INodeNo, name: Name) {
        // Renames made behind the server's back can seem to put a directory below itself.
        let above = self.last_names(name.parent).map(|name| name.parent);
        if above.chain([name.parent]).any(|dir| dir == number) {
            return;
        }
        let [Some(dir), Some(node)] = self.nodes.get_disjoint_mut([&name.parent, &number]) else {
            return;
        };
        dir.uses += 1;
        if let Some(old) = node.last_name.replace(name) {
            // An empty directory is quickly freed.
            drop(self.release(old.parent, 1));
        }
    }

    /// The node's last name, then its directory's, and so on.
    fn last_names(&self, number: INodeNo) -> impl Iterator<Item = &Name> {
        let of = |number| self.nodes.get(&number)?.last_name.as_ref();
        successors(of(number), move |name| of(name.parent))
    }

    /// Ends some uses of a node. The last takes it away, and with it the directories that only it kept.
    fn release(&mut self, number: INodeNo, uses: u64) -> Option<Orphan> {
        let node = self.take_if_unused(number, uses)?;
        let mut above = node.last_name;
        while let Some(dir) = above.and_then(|name| self.take_if_unused(name.parent, 1)) {
            above = dir.last_name;
        }
        node.orphan
    }

    fn take_if_unused(&mut self, number: INodeNo, ended: u64) -> Option<Node> {
        let node = self.nodes.get_mut(&number)?;
        node.uses = node.uses.saturating_sub(ended);
        if node.uses > 0 || number == INodeNo::ROOT {
            return None;
        }
        if self.numbers.get(&node.known.key.id) == Some(&number) {
            self.numbers.remove(&node.known.key.id);
        }
        self.nodes.remove(&number)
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

/// The path made of `names`, which run from an entry up to the root.
fn path_from(names: Vec<&Name>) -> Vec<u8> {
    if names.is_empty() {
        return b"/".into();
    }
    let steps = names
        .into_iter()
        .rev()
        .flat_map(|step| [b"/", &step.name[..]]);
    Vec::from_iter(steps).concat()
}

impl Node {
    fn new(known: Arc<Known>) -> Self {
        Self {
            known,
            names: Vec::new(),
            last_name: None,
            orphan: None,
            open: Vec::new(),
            uses: 0,
            lost_name_at: None,
        }
    }

    fn is_dir(&self) -> bool {
        self.known.inode.file_type() == FileType::Directory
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
