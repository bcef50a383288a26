//! The inodes that the kernel knows, with their names and labels.
//!
//! A node keeps names, not a descriptor, and is found again from the root for each request. So
//! a large tree cannot use up descriptors, and a directory that leaves SOURCE is out of reach.

use std::collections::HashMap;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Weak};

use fuser::INodeNo;
use lsm_core::Stack;
use lsm_modules::{Dentry, Errno, FileId, FileType, Inode, Security, Stat};
use rustix::fs::{Dir, OFlags};

use super::labels::LabelStore;
use super::source::{Backing, Source, join};
use crate::say;

/// An inode, held for the length of a request.
pub struct Object {
    pub backing: Backing,
    pub metadata: Metadata,
    pub path: Vec<u8>,
    pub inode: Arc<Inode>,
}

impl Object {
    pub fn dentry(&self) -> Dentry<'_> {
        Dentry::new(&self.path, &self.inode)
    }

    pub fn is_dir(&self) -> bool {
        self.metadata.is_dir()
    }

    fn id(&self) -> FileId {
        (&self.metadata).into()
    }
}

/// An entry of a directory.
#[derive(Clone, PartialEq)]
pub struct Name {
    pub parent: INodeNo,
    pub name: Vec<u8>,
}

/// The inodes whose labels were stored for a link or a rename.
#[derive(Default)]
pub struct Kept(Vec<(Vec<u8>, FileId)>);

/// What an inode's label was taken from.
#[derive(PartialEq)]
enum Origin {
    Stored(Vec<u8>),
    Path(Vec<u8>),
    /// Its names may call for different labels, so the first to be used settles it.
    FirstOfSeveralNames,
}

struct Node {
    id: FileId,
    inode: Arc<Inode>,
    origin: Option<Origin>,
    /// The latest in use comes last.
    names: Vec<Name>,
    /// The path that it last had, for when it has none.
    last_path: Vec<u8>,
    /// Held once its last name is gone, since clients may still be using it.
    orphan: Option<Backing>,
    open: Vec<Weak<Backing>>,
    lookups: u64,
}

pub struct Tree {
    pub source: Arc<Source>,
    pub labels: LabelStore,
    stack: &'static Stack<Security>,
    nodes: HashMap<INodeNo, Node>,
    numbers: HashMap<FileId, INodeNo>,
    /// Numbers are never reused, so a stale one cannot name another file.
    next_number: u64,
}

impl Tree {
    pub fn new(
        source: Arc<Source>,
        labels: LabelStore,
        stack: &'static Stack<Security>,
    ) -> io::Result<Self> {
        let backing = source.root.try_clone()?;
        let (nodes, numbers) = Default::default();
        let mut tree = Self {
            source,
            labels,
            stack,
            nodes,
            numbers,
            next_number: INodeNo::ROOT.0,
        };
        let root = tree.identify(backing, b"/".into())?;
        tree.node_for(&root);
        Ok(tree)
    }

    /// The inode that the kernel calls `number`. `ESTALE` makes the kernel look its path up anew.
    pub fn get(&mut self, number: INodeNo) -> io::Result<Object> {
        let (backing, path) = match self.find_by_name(number)? {
            Some(found) => found,
            None => {
                let node = self.nodes.get(&number).ok_or(Errno::ESTALE)?;
                // An open directory may have left SOURCE, and would lead the server after it.
                let open = node.open.iter().find_map(Weak::upgrade);
                let open = open.filter(|_| node.inode.file_type() != FileType::Directory);
                let held = node
                    .orphan
                    .as_ref()
                    .or(open.as_deref())
                    .ok_or(Errno::ESTALE)?;
                (held.try_clone()?, node.last_path.clone())
            }
        };
        let object = self.identify(backing, path)?;
        if self.numbers.get(&object.id()) == Some(&number) {
            Ok(object)
        } else {
            Err(Errno::ESTALE.into())
        }
    }

    fn find_by_name(&mut self, number: INodeNo) -> io::Result<Option<(Backing, Vec<u8>)>> {
        if number == INodeNo::ROOT {
            return Ok(Some((self.source.root.try_clone()?, b"/".into())));
        }
        while let Some(node) = self
            .nodes
            .get(&number)
            .filter(|node| !node.names.is_empty())
        {
            if let Some(path) = self.path_of(number) {
                match self.source.find(&path) {
                    Ok(found) if FileId::from(&found.metadata()?) == node.id => {
                        return Ok(Some((found, path)));
                    }
                    Err(error) if !is_absence(&error) => return Err(error),
                    _ => {}
                }
            }
            self.nodes
                .entry(number)
                .and_modify(|node| drop(node.names.pop()));
        }
        Ok(None)
    }

    fn path_of(&self, mut number: INodeNo) -> Option<Vec<u8>> {
        let mut names = Vec::new();
        while number != INodeNo::ROOT {
            let name = self.nodes.get(&number)?.names.last()?;
            names.push(&name.name);
            number = name.parent;
            // Renames made behind the server's back can leave a cycle.
            if names.len() > libc::PATH_MAX as usize {
                return None;
            }
        }
        Some(
            names
                .iter()
                .rev()
                .flat_map(|name| b"/".iter().chain(*name))
                .copied()
                .collect(),
        )
    }

    /// The entry `name` of `dir`.
    pub fn child(&mut self, dir: &Object, name: &[u8]) -> io::Result<Object> {
        self.identify(dir.backing.below(name)?, entry_path(dir, name)?)
    }

    /// Pairs `backing` with its one `Inode`, brought up to date and labelled.
    fn identify(&mut self, backing: Backing, path: Vec<u8>) -> io::Result<Object> {
        let metadata = backing.metadata()?;
        let stat = Stat::from(&metadata);
        let origin = match self.labels.read(&backing)? {
            Some(label) => Origin::Stored(label),
            None if !metadata.is_dir() && stat.nlink > 1 => Origin::FirstOfSeveralNames,
            None => Origin::Path(path.clone()),
        };
        let should_store = origin == Origin::FirstOfSeveralNames;
        let instantiate = |inode: &Inode| {
            let stored = match &origin {
                Origin::Stored(label) => Some(&label[..]),
                _ => None,
            };
            Security::d_instantiate(&Dentry::new(&path, inode), stored)
        };

        let known = self
            .numbers
            .get(&FileId::from(&metadata))
            .and_then(|number| self.nodes.get_mut(number));
        let inode = match known.filter(|node| node.inode.file_type() == stat.mode.file_type()) {
            Some(node) => {
                node.inode.update(&stat);
                if node.origin.as_ref() != Some(&origin) {
                    instantiate(&node.inode)?;
                    node.origin = Some(origin);
                }
                node.last_path.clone_from(&path);
                node.inode.clone()
            }
            None => {
                let inode = self.blank_inode(&metadata)?;
                instantiate(&inode)?;
                inode
            }
        };
        if should_store {
            // A read-only SOURCE must still be readable. There the choice lasts as long as the node.
            let _ = self.labels.keep(&backing, &inode);
        }
        Ok(Object {
            backing,
            metadata,
            path,
            inode,
        })
    }

    /// An `Inode` with no label yet.
    pub fn blank_inode(&self, metadata: &Metadata) -> io::Result<Arc<Inode>> {
        let mut stat = Stat::from(metadata);
        stat.fs_magic = self.source.fs_magic;
        Ok(Arc::new(Inode::new(
            &stat,
            self.stack.blobs().map_err(io::Error::other)?,
        )))
    }

    /// Counts that the kernel is being told of `object` as `name`, and gives its number.
    pub fn remember(&mut self, object: &Object, name: Name) -> INodeNo {
        let (number, node) = self.node_for(object);
        node.lookups += 1;
        node.add_name(name);
        number
    }

    fn node_for(&mut self, object: &Object) -> (INodeNo, &mut Node) {
        let number = self.number_of(object).unwrap_or_else(|| {
            let number = INodeNo(self.next_number);
            self.next_number += 1;
            self.numbers.insert(object.id(), number);
            number
        });
        let node = self.nodes.entry(number).or_insert_with(|| Node {
            id: object.id(),
            inode: object.inode.clone(),
            origin: None,
            names: Vec::new(),
            last_path: object.path.clone(),
            orphan: None,
            open: Vec::new(),
            lookups: 0,
        });
        (number, node)
    }

    fn number_of(&self, object: &Object) -> Option<INodeNo> {
        let number = *self.numbers.get(&object.id())?;
        Arc::ptr_eq(&self.nodes.get(&number)?.inode, &object.inode).then_some(number)
    }

    fn node_of(&mut self, object: &Object) -> Option<&mut Node> {
        self.nodes.get_mut(&self.number_of(object)?)
    }

    pub fn forget(&mut self, number: INodeNo, lookups: u64) {
        let Some(node) = self.nodes.get_mut(&number) else {
            return;
        };
        node.lookups = node.lookups.saturating_sub(lookups);
        if node.lookups == 0 && number != INodeNo::ROOT {
            if self.numbers.get(&node.id) == Some(&number) {
                self.numbers.remove(&node.id);
            }
            self.nodes.remove(&number);
        }
    }

    pub fn opened(&mut self, number: INodeNo, backing: &Arc<Backing>) {
        if let Some(node) = self.nodes.get_mut(&number) {
            node.open.retain(|open| open.strong_count() > 0);
            node.open.push(Arc::downgrade(backing));
        }
    }

    pub fn renamed(&mut self, object: &Object, old: &Name, new: Name) {
        if let Some(node) = self.node_of(object) {
            node.names.retain(|name| name != old);
            node.add_name(new);
        }
    }

    pub fn unlinked(&mut self, object: Object, old: &Name) {
        // A directory that lives on, swapped behind the server's back, could yet leave SOURCE.
        let may_hold =
            !object.is_dir() || object.backing.metadata().is_ok_and(|now| now.nlink() == 0);
        if let Some(node) = self.node_of(&object) {
            node.names.retain(|name| name != old);
            if node.names.is_empty() && may_hold {
                node.orphan = Some(object.backing);
            }
        }
    }

    /// Tells whether the label had yet to be stored.
    pub fn keep_label(&self, object: &Object) -> io::Result<bool> {
        // The client gets only an error number, which does not point to the cause.
        self.labels
            .keep(&object.backing, &object.inode)
            .inspect_err(|error| {
                let (path, attribute) = (object.path.escape_ascii(), self.labels.attribute);
                say(format_args!(
                    "cannot store the label of \"{path}\" in {attribute}: {error}"
                ));
            })
    }

    /// Stores the labels of `top` and of everything below it, whose paths are about to change.
    pub fn keep_labels(&mut self, top: &Object, kept: &mut Kept) -> io::Result<()> {
        let mut keep = |tree: &Self, object: &Object| -> io::Result<()> {
            if tree.keep_label(object)? {
                kept.0.push((object.path.clone(), object.id()));
            }
            Ok(())
        };
        keep(self, top)?;
        if !top.is_dir() || Security::inode_getsecctx(&top.inode).is_none() {
            return Ok(());
        }
        let mut pending = vec![top.path.clone()];
        while let Some(path) = pending.pop() {
            let dir = self.identify(self.source.find(&path)?, path)?;
            for entry in Dir::read_from(dir.backing.reopen(OFlags::DIRECTORY)?)? {
                let entry = entry?;
                let name = entry.file_name().to_bytes();
                if name == b"." || name == b".." {
                    continue;
                }
                let child = match self.child(&dir, name) {
                    Err(error) if is_absence(&error) => continue,
                    child => child?,
                };
                keep(self, &child)?;
                if child.is_dir() {
                    pending.push(child.path);
                }
            }
        }
        Ok(())
    }

    /// Removes labels stored for a change that then failed. One that stays is still the right one.
    pub fn discard_labels(&self, kept: Kept) {
        for (path, id) in kept.0 {
            if let Ok(found) = self.source.find(&path)
                && found.metadata().is_ok_and(|now| FileId::from(&now) == id)
            {
                let _ = self.labels.remove(&found);
            }
        }
    }

    /// After a reload: labels every inode anew, open ones at once and the rest when next used.
    pub fn relabel(&mut self) {
        let mut open = Vec::new();
        for (&number, node) in &mut self.nodes {
            node.origin = None;
            if node.open.iter().any(|open| open.strong_count() > 0) {
                open.push(number);
            }
        }
        for number in open {
            // One that can no longer be found keeps the label that it has.
            let _ = self.get(number);
        }
    }
}

impl Node {
    fn add_name(&mut self, name: Name) {
        if self.inode.file_type() == FileType::Directory {
            self.names.clear();
        }
        self.names.retain(|known| *known != name);
        self.names.push(name);
        self.orphan = None;
    }
}

/// The path of the entry `name` of `dir`, which need not exist.
pub fn entry_path(dir: &Object, name: &[u8]) -> io::Result<Vec<u8>> {
    // The kernel sends no such name; each would be a way out of `dir`.
    if matches!(name, b"" | b"." | b"..") || name.contains(&b'/') {
        return Err(Errno::EINVAL.into());
    }
    let path = join(&dir.path, name);
    if path.len() >= libc::PATH_MAX as usize {
        return Err(Errno::ENAMETOOLONG.into());
    }
    Ok(path)
}

/// Whether a path failed to resolve because nothing that is served lies there.
fn is_absence(error: &io::Error) -> bool {
    matches!(
        error.raw_os_error(),
        Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP | libc::EXDEV)
    )
}
