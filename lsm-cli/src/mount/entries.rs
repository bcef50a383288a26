//! Looking up, making, removing and moving the entries of directories.

use std::fs::Metadata;
use std::io;

use fuser::{INodeNo, RenameFlags};
use lsm_modules::{Access, Cap, Dev, Errno, FileType, Mode, PathRole, Security};
use rustix::fs::{self as sys, AtFlags, CWD};

use super::server::Op;
use super::source::Backing;
use super::tree::{Kept, Name, Object, entry_path};

/// What the kernel is told of an entry.
pub struct Entry {
    pub number: INodeNo,
    pub metadata: Metadata,
}

/// The mode that a caller asks for, and its umask. A default ACL overrides the umask, so the
/// file system underneath must get the two apart.
#[derive(Clone, Copy)]
pub struct NewMode {
    pub mode: Mode,
    pub umask: u32,
}

impl NewMode {
    pub fn masked(self) -> Mode {
        Mode(self.mode.0 & !self.umask)
    }

    pub fn apply<T>(
        self,
        create: impl FnOnce(sys::Mode) -> rustix::io::Result<T>,
    ) -> io::Result<T> {
        let own = rustix::process::umask(sys::Mode::from_raw_mode(self.umask));
        let result = create(sys::Mode::from_raw_mode(self.mode.0));
        rustix::process::umask(own);
        Ok(result?)
    }
}

impl Op<'_> {
    pub fn lookup(&mut self, name: Name) -> io::Result<Entry> {
        let dir = self.server.tree.get(name.parent)?;
        self.touch_path(&entry_path(&dir, &name.name)?, None, PathRole::Unknown);
        self.permission(&dir, Access::EXEC)?;
        let object = self.server.tree.child(&dir, &name.name)?;

        // The kernel opens pipes and connects to sockets without asking, so this is the last
        // chance to refuse.
        let unseen = match object.inode.file_type() {
            FileType::Fifo => Access::READ | Access::WRITE,
            FileType::Socket => Access::WRITE,
            _ => return Ok(self.enter(object, name)),
        };
        // Its owner could change its mode, and must be able to find it to do so.
        if object.inode.uid() != self.task.cred.fsuid {
            self.unix_permission(&object, unseen)?;
        }
        Security::inode_permission(&self.task, &object.dentry(), unseen)?;
        Ok(self.enter(object, name))
    }

    pub fn enter(&mut self, object: Object, name: Name) -> Entry {
        Entry {
            number: self.server.tree.remember(&object, name),
            metadata: object.metadata,
        }
    }

    fn parent(&mut self, name: &Name) -> io::Result<Object> {
        let dir = self.server.tree.get(name.parent)?;
        self.touch(&dir, PathRole::Parent);
        Ok(dir)
    }

    /// The directory that may get the new entry `name`, and the entry's path.
    pub fn may_create(&mut self, name: &Name) -> io::Result<(Object, Vec<u8>)> {
        let dir = self.parent(name)?;
        let path = entry_path(&dir, &name.name)?;
        self.touch_path(&path, None, PathRole::Create);
        self.permission(&dir, Access::WRITE | Access::EXEC)?;
        Ok((dir, path))
    }

    /// Labels what was just made as `name` in `dir`, and runs `finish` on it. If either fails,
    /// removes it.
    pub fn adopt<T>(
        &mut self,
        dir: &Object,
        name: &Name,
        backing: Backing,
        finish: impl FnOnce(&mut Self, &Object) -> io::Result<T>,
    ) -> io::Result<(Entry, T)> {
        let metadata = backing.metadata()?;
        let removal = if metadata.is_dir() {
            AtFlags::REMOVEDIR
        } else {
            AtFlags::empty()
        };
        let label = || {
            let inode = self.server.tree.blank_inode(&metadata)?;
            let object = Object {
                backing,
                metadata,
                path: entry_path(dir, &name.name)?,
                inode,
            };
            Security::inode_init_security(&self.task, Some(&dir.inode), &object.dentry())?;
            self.server.tree.keep_label(&object)?;
            self.touch(&object, PathRole::Create);
            let finished = finish(self, &object)?;
            Ok((self.enter(object, name.clone()), finished))
        };
        label().inspect_err(|_| {
            // The error that counts is the first.
            let _ = sys::unlinkat(&dir.backing, &name.name[..], removal);
        })
    }

    fn adopt_by_name(&mut self, dir: &Object, name: &Name) -> io::Result<Entry> {
        let backing = dir.backing.below(&name.name)?;
        Ok(self.adopt(dir, name, backing, |_, _| Ok(()))?.0)
    }

    pub fn mkdir(&mut self, name: &Name, mode: NewMode) -> io::Result<Entry> {
        let (dir, path) = self.may_create(name)?;
        Security::inode_mkdir(&self.task, &dir.inode, &path, mode.masked())?;
        self.act(&[], || {
            mode.apply(|mode| sys::mkdirat(&dir.backing, &name.name[..], mode))
        })?;
        self.adopt_by_name(&dir, name)
    }

    pub fn mknod(&mut self, name: &Name, mode: NewMode, dev: Dev) -> io::Result<Entry> {
        let (dir, path) = self.may_create(name)?;
        match mode.mode.file_type() {
            FileType::Regular => {
                Security::inode_create(&self.task, &dir.inode, &path, mode.masked())?
            }
            _ => Security::inode_mknod(&self.task, &dir.inode, &path, mode.masked(), dev)?,
        }
        let kind = sys::FileType::from_raw_mode(mode.mode.0);
        self.act(&[Cap::MKNOD], || {
            mode.apply(|mode| sys::mknodat(&dir.backing, &name.name[..], kind, mode, dev.0))
        })?;
        self.adopt_by_name(&dir, name)
    }

    pub fn symlink(&mut self, name: &Name, target: &[u8]) -> io::Result<Entry> {
        let (dir, path) = self.may_create(name)?;
        Security::inode_symlink(&self.task, &dir.inode, &path, target)?;
        self.act(&[], || {
            Ok(sys::symlinkat(target, &dir.backing, &name.name[..])?)
        })?;
        self.adopt_by_name(&dir, name)
    }

    pub fn link(&mut self, number: INodeNo, name: Name) -> io::Result<Entry> {
        let mut object = self.object(number)?;
        let (dir, path) = self.may_create(&name)?;
        Security::inode_link(&self.task, &object.dentry(), &dir.inode, &path)?;
        self.give_new_names([&object], || {
            let old = object.backing.proc_path();
            Ok(sys::linkat(
                CWD,
                old,
                &dir.backing,
                &name.name[..],
                AtFlags::SYMLINK_FOLLOW,
            )?)
        })?;
        self.touch_path(&path, Some(&object.inode), PathRole::Create);
        object.metadata = object.backing.metadata()?;
        Ok(self.enter(object, name))
    }

    /// Runs `action` once the labels of `objects` no longer hang on their paths. If it fails they
    /// do again, or a refused attempt would pin a label against later file contexts.
    fn give_new_names<'a>(
        &mut self,
        objects: impl IntoIterator<Item = &'a Object>,
        action: impl Fn() -> io::Result<()>,
    ) -> io::Result<()> {
        let mut kept = Kept::default();
        objects
            .into_iter()
            .try_for_each(|object| self.server.tree.keep_labels(object, &mut kept))
            .and_then(|()| self.act(&[Cap::FOWNER], action))
            .inspect_err(|_| self.server.tree.discard_labels(kept))
    }

    /// `unlink`, or with `AtFlags::REMOVEDIR` `rmdir`.
    pub fn remove(&mut self, name: &Name, flags: AtFlags) -> io::Result<()> {
        let dir = self.parent(name)?;
        let object = self.server.tree.child(&dir, &name.name)?;
        self.touch(&object, PathRole::Delete);
        self.permission(&dir, Access::WRITE | Access::EXEC)?;
        if flags.contains(AtFlags::REMOVEDIR) {
            Security::inode_rmdir(&self.task, &dir.inode, &object.dentry())?;
        } else {
            Security::inode_unlink(&self.task, &dir.inode, &object.dentry())?;
        }
        self.act(&[Cap::FOWNER], || {
            Ok(sys::unlinkat(&dir.backing, &name.name[..], flags)?)
        })?;
        self.server.tree.unlinked(object, name);
        Ok(())
    }

    pub fn rename(&mut self, from: Name, to: Name, flags: RenameFlags) -> io::Result<()> {
        // A whiteout would be a new inode that no hook has seen.
        if !(RenameFlags::RENAME_NOREPLACE | RenameFlags::RENAME_EXCHANGE).contains(flags) {
            return Err(Errno::EINVAL.into());
        }
        let (old_dir, new_dir) = (self.parent(&from)?, self.parent(&to)?);
        let moved = self.server.tree.child(&old_dir, &from.name)?;
        let new_path = entry_path(&new_dir, &to.name)?;
        let replaced = match self.server.tree.child(&new_dir, &to.name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            found => Some(found?),
        };
        if let Some(replaced) = &replaced {
            self.touch(replaced, PathRole::Delete);
        }
        self.touch_path(&new_path, Some(&moved.inode), PathRole::Create);
        self.touch(&moved, PathRole::Delete);
        let exchanged = replaced
            .as_ref()
            .filter(|_| flags.contains(RenameFlags::RENAME_EXCHANGE));

        self.permission(&old_dir, Access::WRITE | Access::EXEC)?;
        self.permission(&new_dir, Access::WRITE | Access::EXEC)?;
        self.may_move(&old_dir, &moved, &new_dir, &new_path, replaced.as_ref())?;
        if let Some(other) = exchanged {
            self.may_move(&new_dir, other, &old_dir, &moved.path, Some(&moved))?;
        }

        let raw_flags = sys::RenameFlags::from_bits_retain(flags.bits());
        self.give_new_names(exchanged.into_iter().chain([&moved]), || {
            Ok(sys::renameat_with(
                &old_dir.backing,
                &from.name[..],
                &new_dir.backing,
                &to.name[..],
                raw_flags,
            )?)
        })?;

        if let Some(other) = exchanged {
            self.server.tree.renamed(other, &to, from.clone());
        } else if let Some(replaced) = replaced {
            self.server.tree.unlinked(replaced, &to);
        }
        self.server.tree.renamed(&moved, &from, to);
        Ok(())
    }

    fn may_move(
        &mut self,
        old_dir: &Object,
        moved: &Object,
        new_dir: &Object,
        new_path: &[u8],
        replaced: Option<&Object>,
    ) -> io::Result<()> {
        // A directory that changes parents has its `..` rewritten.
        if moved.is_dir() && old_dir.path != new_dir.path {
            self.permission(moved, Access::WRITE)?;
        }
        let replaced = replaced.map(|replaced| &*replaced.inode);
        Ok(Security::inode_rename(
            &self.task,
            &old_dir.inode,
            &moved.dentry(),
            &new_dir.inode,
            new_path,
            replaced,
        )?)
    }
}
