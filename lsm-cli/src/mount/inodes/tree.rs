//! Finding inodes in SOURCE, each with its attributes and its label.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};

use fuser::INodeNo;
use lsm_core::Stack;
use lsm_modules::{Dentry, Errno, FileId, Inode, Security, Stat};
use rustix::fs::OFlags;

use super::claims::{Claim, Claims, Scope};
use super::known::{Key, Known, Origin, PathHash, Seen};
use super::nodes::{Name, Nodes, Place};
use crate::mount::disk::labels::LabelStore;
use crate::mount::disk::links::Links;
use crate::mount::disk::source::{Backing, Source, is_absence, join};
use crate::mount::disk::staging;
use crate::mount::messages::{say, shown};
use crate::mount::shares::descriptors::{Descriptors, Holder};

/// An inode, held for the length of a request.
pub struct Object {
    pub backing: Arc<Backing>,
    pub metadata: Metadata,
    pub path: Vec<u8>,
    pub known: Arc<Known>,
    pub(super) has_stored_label: bool,
    /// See [`Origin::Undecided`].
    pub is_undecided: bool,
}

impl Object {
    pub fn inode(&self) -> &Arc<Inode> {
        &self.known.inode
    }

    pub fn dentry(&self) -> Dentry<'_> {
        Dentry::new(&self.path, self.inode())
    }

    pub fn is_dir(&self) -> bool {
        self.metadata.is_dir()
    }

    /// Whether it is a directory in which only owners may remove entries.
    pub fn is_sticky(&self) -> bool {
        self.is_dir() && self.metadata.mode() & libc::S_ISVTX != 0
    }

    pub fn id(&self) -> FileId {
        self.known.key.id
    }
}

/// What a request works on. For an entry, the object found is its directory.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Node(INodeNo),
    /// A node that is to get another name.
    Linked(INodeNo),
    Relabelled(INodeNo),
    Entry(&'a Name),
    /// An entry that is to be removed, moved or replaced.
    Changed(&'a Name),
    Created(&'a Name),
}

impl Target<'_> {
    pub fn number(self) -> INodeNo {
        match self {
            Self::Node(number) | Self::Linked(number) | Self::Relabelled(number) => number,
            Self::Entry(name) | Self::Changed(name) | Self::Created(name) => name.parent,
        }
    }

    fn add_scopes(self, path: &[u8], scopes: &mut Vec<Scope>) {
        scopes.push(match self {
            Self::Node(_) => Scope::Path(path.into()),
            Self::Linked(_) => Scope::Subtree(path.into()),
            // It may be in use under any number of names.
            Self::Relabelled(_) => Scope::Everything,
            Self::Entry(name) => Scope::Path(join(path, &name.name)),
            Self::Changed(name) | Self::Created(name) => Scope::Subtree(join(path, &name.name)),
        });
        if let Self::Created(name) = self {
            scopes.push(Scope::Staging(name.parent));
        }
    }
}

pub struct Tree {
    pub source: Arc<Source>,
    pub labels: LabelStore,
    pub claims: Claims,
    stack: &'static Stack<Security>,
    descriptors: &'static Descriptors,
    nodes: Mutex<Nodes>,
    links: Links,
    looks: AtomicU64,
}

/// An inode's attributes, and when the server began to read them.
struct Look {
    at: u64,
    metadata: Metadata,
}

impl Tree {
    pub fn new(
        source: Arc<Source>,
        labels: LabelStore,
        stack: &'static Stack<Security>,
        descriptors: &'static Descriptors,
    ) -> io::Result<Self> {
        let metadata = source.root.metadata()?;
        let root = Arc::new(Known {
            key: key(&source, &source.root, &metadata)?,
            // `source` holds it.
            _held: None,
            inode: unlabelled(stack, &source, &metadata)?,
            seen: Mutex::default(),
            has_pages: false.into(),
        });
        let tree = Self {
            source,
            labels,
            claims: Claims::default(),
            stack,
            descriptors,
            nodes: Mutex::new(Nodes::new(root)),
            links: Links::default(),
            looks: AtomicU64::new(0),
        };
        tree.locate([Target::Node(INodeNo::ROOT)])?;
        Ok(tree)
    }

    pub fn nodes(&self) -> MutexGuard<'_, Nodes> {
        self.nodes.lock().expect("a request panicked")
    }

    /// Finds the targets, which keep their paths and labels while the claim is held. `ESTALE` makes
    /// the kernel look a path up anew.
    pub fn locate<const N: usize>(
        &self,
        targets: [Target; N],
    ) -> io::Result<(Claim<'_>, [Object; N])> {
        let found = self.locate_by(targets, |scopes| Some(self.claims.take(scopes)))?;
        Ok(found.expect("the claim is waited for"))
    }

    /// As [`locate`](Self::locate), but `None` if that would wait for other requests.
    pub fn try_locate<const N: usize>(
        &self,
        targets: [Target; N],
    ) -> io::Result<Option<(Claim<'_>, [Object; N])>> {
        self.locate_by(targets, |scopes| self.claims.try_take(scopes))
    }

    fn locate_by<'a, const N: usize>(
        &self,
        targets: [Target; N],
        take: impl Fn(Vec<Scope>) -> Option<Claim<'a>>,
    ) -> io::Result<Option<(Claim<'a>, [Object; N])>> {
        loop {
            let (mut places, mut scopes) = (Vec::new(), Vec::new());
            for target in targets {
                let place = self.nodes().place(target.number()).ok_or(Errno::ESTALE)?;
                target.add_scopes(&place.path, &mut scopes);
                places.push((target.number(), place));
            }
            let Some(claim) = take(scopes) else {
                return Ok(None);
            };
            let found = places
                .into_iter()
                .map_while(|(number, place)| self.find(number, place).transpose())
                .collect::<io::Result<Vec<_>>>()?;
            for (target, object) in targets.iter().zip(&found) {
                if object.is_undecided && !matches!(target, Target::Relabelled(_)) {
                    return Err(self.refuse_undecided(&object.path));
                }
            }
            if let Ok(objects) = found.try_into() {
                return Ok(Some((claim, objects)));
            }
        }
    }

    /// `None` if the node has moved, and is to be sought again.
    fn find(&self, number: INodeNo, place: Place) -> io::Result<Option<Object>> {
        let Place { known, path, held } = place;
        let has_name = held.is_none();
        match held.map_or_else(|| self.source.find(&path), Ok) {
            Ok(backing) => {
                let look = self.look(&backing)?;
                if key(&self.source, &backing, &look.metadata)? == known.key {
                    if !self.nodes().is_current(&known) {
                        return Err(Errno::ESTALE.into());
                    }
                    return self.label(backing, look, path, has_name, known).map(Some);
                }
            }
            Err(error) if is_absence(&error) => {}
            Err(error) => return Err(error),
        }
        match self.nodes().not_at(number, &path) {
            true => Ok(None),
            false => Err(Errno::ESTALE.into()),
        }
    }

    /// The entry `name` of `dir`.
    pub fn child(&self, dir: &Object, name: &[u8]) -> io::Result<Object> {
        let child = self.child_even_if_undecided(dir, name)?;
        match child.is_undecided {
            true => Err(self.refuse_undecided(&child.path)),
            false => Ok(child),
        }
    }

    /// For a lookup, without which nobody could give the file a label.
    pub fn child_even_if_undecided(&self, dir: &Object, name: &[u8]) -> io::Result<Object> {
        if staging::is_name(name) {
            return Err(Errno::ENOENT.into());
        }
        let path = entry_path(dir, name)?;
        let backing = Arc::new(dir.backing.below(name)?);
        let look = self.look(&backing)?;
        let key = key(&self.source, &backing, &look.metadata)?;
        let known = self.nodes().known(&key);
        let known = known.map_or_else(|| self.meet(key, &backing, &look.metadata), Ok)?;
        self.label(backing, look, path, true, known)
    }

    /// What has just been made, and has no label yet.
    pub fn newborn(&self, backing: Arc<Backing>, path: Vec<u8>) -> io::Result<Object> {
        let metadata = self.look(&backing)?.metadata;
        let key = key(&self.source, &backing, &metadata)?;
        let known = self.meet(key, &backing, &metadata)?;
        self.nodes().reused(known.key.id);
        Ok(Object {
            backing,
            metadata,
            path,
            known,
            has_stored_label: false,
            is_undecided: false,
        })
    }

    /// Reads an inode's attributes again, for the modules too.
    pub fn refresh(&self, backing: &Backing, known: &Known) -> io::Result<Metadata> {
        let look = self.look(backing)?;
        if FileId::from(&look.metadata) != known.key.id {
            return Err(Errno::ESTALE.into());
        }
        drop(look.update(known));
        Ok(look.metadata)
    }

    /// The directory `path`, if `below` is it or lies under it at this moment. Calls no hook.
    pub fn ancestor(&self, below: INodeNo, path: &[u8]) -> Option<Arc<Inode>> {
        let below = self.nodes().path_of(below)?;
        if !join(&below, b"").starts_with(&join(path, b"")) {
            return None;
        }
        let backing = self.source.find(path).ok()?;
        let key = key(&self.source, &backing, &backing.metadata().ok()?).ok()?;
        let known = self.nodes().known(&key)?;
        self.refresh(&backing, &known).ok()?;
        Some(known.inode.clone())
    }

    fn look(&self, backing: &Backing) -> io::Result<Look> {
        let at = self.looks.fetch_add(1, SeqCst) + 1;
        let metadata = backing.metadata()?;
        Ok(Look { at, metadata })
    }

    /// Begins to know an inode.
    fn meet(&self, key: Key, backing: &Backing, metadata: &Metadata) -> io::Result<Arc<Known>> {
        let hold = || -> io::Result<_> {
            let lease = self.descriptors.lease(Holder::KnownInodes)?;
            Ok((backing.reopen(OFlags::PATH)?, lease))
        };
        Ok(Arc::new(Known {
            _held: key.generation.is_none().then(hold).transpose()?,
            key,
            inode: unlabelled(self.stack, &self.source, metadata)?,
            seen: Mutex::default(),
            has_pages: false.into(),
        }))
    }

    /// Brings what the modules know of `backing` up to date, its label too.
    fn label(
        &self,
        backing: Arc<Backing>,
        look: Look,
        path: Vec<u8>,
        has_name: bool,
        known: Arc<Known>,
    ) -> io::Result<Object> {
        // Others may use the inode while the disk is read.
        let was_removed = look.update(&known).is_removed;
        let origin = match !has_name && (was_removed || look.metadata.nlink() == 0) {
            true => Ok(match self.labels.read(&backing) {
                Ok(Some(label)) => Origin::Stored(label),
                _ => Origin::Nameless,
            }),
            false => self.origin(&backing, &look.metadata, has_name.then_some(&path)),
        };
        let mut seen = known.seen();
        seen.accept(look.at, origin, |origin| {
            let dentry = Dentry::new(&path, &known.inode);
            match origin {
                Origin::Stored(label) => Security::d_instantiate(&dentry, Some(label)),
                Origin::Nameless => Ok(()),
                Origin::Path(_) => Security::d_instantiate(&dentry, None),
                Origin::Names(label) => Security::d_instantiate(&dentry, Some(label.as_bytes())),
                // No policy knows this label, so a relabel is checked as from an unlabelled file.
                Origin::Undecided => Security::d_instantiate(&dentry, Some(b"undecided")),
            }
        })?;
        let (has_stored_label, is_undecided) = (seen.has_stored_label(), seen.is_undecided());
        drop(seen);
        Ok(Object {
            backing,
            metadata: look.metadata,
            path,
            known,
            has_stored_label,
            is_undecided,
        })
    }

    pub(super) fn origin(
        &self,
        backing: &Backing,
        metadata: &Metadata,
        path: Option<&[u8]>,
    ) -> io::Result<Origin> {
        if let Some(label) = self.labels.read(backing)? {
            return Ok(Origin::Stored(label));
        }
        let can_be_stored = self.labels.holds(Stat::from(metadata).mode.file_type());
        let has_one_name = metadata.is_dir() || metadata.nlink() < 2;
        let last_seen;
        let path = match path {
            Some(path) if has_one_name || !can_be_stored => {
                return Ok(Origin::Path(PathHash::of(path)));
            }
            Some(path) => Some(path),
            // Without labels, or as a link or node that nobody can have open here, it has none to lose.
            None if !can_be_stored => return Ok(Origin::Nameless),
            None => {
                last_seen = self.source.last_seen(backing);
                last_seen.as_deref()
            }
        };
        let label_of = |path: &[u8]| self.label_of_path(metadata, path);
        let label =
            (self.links).common_label(&self.source, &self.labels, metadata, path, label_of)?;
        Ok(label.map_or(Origin::Undecided, Origin::Names))
    }

    pub(super) fn refuse_undecided(&self, path: &[u8]) -> io::Error {
        let (path, attribute) = (shown(path), self.labels.attribute);
        say(format_args!(
            "denied: \"{path}\" has no stored label, and its names in SOURCE call for different \
             ones or cannot all be found; label it with `setfattr -n security.selinux -v CONTEXT` \
             in the mount, or set {attribute} in SOURCE"
        ));
        Errno::EACCES.into()
    }

    pub(super) fn label_of_path(&self, metadata: &Metadata, path: &[u8]) -> io::Result<Arc<str>> {
        let inode = unlabelled(self.stack, &self.source, metadata)?;
        Security::d_instantiate(&Dentry::new(path, &inode), None)?;
        label_of(&inode)
    }

    /// After a reload, with everything claimed: labels every inode anew, open ones at once and the
    /// rest when next used. Gives the open ones.
    pub fn relabel(&self) -> Vec<INodeNo> {
        self.links.forget();
        let open = self.nodes().forget_labels();
        for &number in &open {
            // One that can no longer be found stays in doubt, and so out of reach.
            let place = || self.nodes().place(number);
            while let Some(Ok(None)) = place().map(|place| self.find(number, place)) {}
        }
        open
    }
}

impl Look {
    /// Gives the modules these attributes, unless they have later ones.
    fn update<'a>(&self, known: &'a Known) -> MutexGuard<'a, Seen> {
        let mut seen = known.seen();
        if self.at > seen.at {
            seen.at = self.at;
            known.inode.update(&Stat::from(&self.metadata));
        }
        seen
    }
}

pub(super) fn label_of(inode: &Inode) -> io::Result<Arc<str>> {
    Ok(Security::inode_getsecctx(inode).ok_or(Errno::EACCES)?)
}

fn key(source: &Source, backing: &Backing, metadata: &Metadata) -> io::Result<Key> {
    Ok(Key {
        id: metadata.into(),
        kind: Stat::from(metadata).mode.file_type(),
        generation: source.generation(backing)?,
    })
}

fn unlabelled(
    stack: &Stack<Security>,
    source: &Source,
    metadata: &Metadata,
) -> io::Result<Arc<Inode>> {
    let mut stat = Stat::from(metadata);
    stat.fs_magic = source.fs_magic;
    let blobs = stack.blobs().map_err(io::Error::other)?;
    Ok(Arc::new(Inode::new(&stat, blobs)))
}

/// The path of the entry `name` of `dir`, which need not exist.
pub fn entry_path(dir: &Object, name: &[u8]) -> io::Result<Vec<u8>> {
    // The kernel sends no such name; each would be a way out of `dir`.
    if matches!(name, b"" | b"." | b"..") || name.contains(&b'/') {
        return Err(Errno::EINVAL.into());
    }
    Ok(join(&dir.path, name))
}
