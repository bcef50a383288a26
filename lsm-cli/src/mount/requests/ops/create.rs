//! Making files, directories, links and nodes.
//!
//! Each is made out of clients' sight, labelled, and only then given its name. So wherever the
//! server is killed, nothing is left under a name without its label.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use fuser::{FileAttr, FileHandle, INodeNo};
use lsm_modules::{
    Access, Cap, Change, Dentry, Dev, Errno, FileType, Mode, OpenFlags, PathRole, Security,
};
use rustix::fs::{self as sys, AtFlags, CWD, OFlags, RenameFlags};

use super::files::backing_flags;
use crate::mount::disk::identity::set_umask;
use crate::mount::disk::source::Backing;
use crate::mount::disk::staging;
use crate::mount::inodes::nodes::Name;
use crate::mount::inodes::tree::{Object, Target, entry_path};
use crate::mount::requests::request::Op;

/// The mode that a caller asks for, and its umask. A default ACL overrides the umask, so the
/// file system underneath must get the two apart.
#[derive(Clone, Copy)]
pub struct NewMode {
    pub mode: Mode,
    pub umask: u32,
}

impl NewMode {
    /// Sets the umask, and gives the mode to create with.
    fn apply(self) -> io::Result<sys::Mode> {
        set_umask(self.umask)?;
        Ok(sys::Mode::from_raw_mode(self.mode.0))
    }
}

/// An entry that is to be added to its directory.
struct NewEntry<'a> {
    dir: Object,
    name: &'a Name,
    path: Vec<u8>,
}

/// Where a new inode is until its label is stored.
#[derive(Clone, Copy, PartialEq)]
enum Cradle {
    /// Under its own name, since it gets no stored label.
    InPlace,
    Staged,
    /// Under no name, since nothing can be renamed in an append-only directory.
    Nameless,
}

impl NewEntry<'_> {
    fn first_name(&self, cradle: Cradle) -> &[u8] {
        match cradle {
            Cradle::InPlace => &self.name.name,
            Cradle::Staged => staging::NAME,
            Cradle::Nameless => b".",
        }
    }

    /// Gives `object` its name, unless something has taken it.
    fn publish(&self, cradle: Cradle, object: &Object) -> rustix::io::Result<()> {
        let (dir, name) = (&self.dir.backing, &self.name.name[..]);
        let rename = |flags| sys::renameat_with(dir, staging::NAME, dir, name, flags);
        match cradle {
            Cradle::InPlace => Ok(()),
            Cradle::Staged => match rename(RenameFlags::NOREPLACE) {
                // NFS lacks the flag. The claim keeps clients from the name all the same.
                Err(rustix::io::Errno::INVAL) if dir.below(name).is_ok() => {
                    Err(rustix::io::Errno::EXIST)
                }
                Err(rustix::io::Errno::INVAL) => rename(RenameFlags::empty()),
                renamed => renamed,
            },
            Cradle::Nameless => {
                let nameless = object.backing.proc_path();
                sys::linkat(CWD, nameless, dir, name, AtFlags::SYMLINK_FOLLOW)
            }
        }
    }

    /// The error that counts is the one that led here.
    fn abandon(&self, cradle: Cradle, kind: FileType) {
        let flags = match kind {
            FileType::Directory => AtFlags::REMOVEDIR,
            _ => AtFlags::empty(),
        };
        if cradle != Cradle::Nameless {
            let _ = sys::unlinkat(&self.dir.backing, self.first_name(cradle), flags);
        }
    }
}

impl Op {
    pub fn mkdir(&mut self, name: &Name, mode: NewMode) -> io::Result<FileAttr> {
        let new = self.new_entry(name)?;
        let (dir, path) = (&**new.dir.inode(), &new.path[..]);
        self.may_add(
            &new.dir,
            &name.name,
            Change::Mkdir {
                dir,
                path,
                mode: mode.mode,
            },
        )?;
        Security::inode_mkdir(&self.task, dir, path, mode.mode)?;
        let mode = mode.apply()?;
        self.make_by_name(&new, FileType::Directory, |dir, name| {
            sys::mkdirat(dir, name, mode)
        })
    }

    pub fn mknod(&mut self, name: &Name, mode: NewMode, dev: Dev) -> io::Result<FileAttr> {
        let (new, kind) = (self.new_node(name, mode.mode, dev)?, mode.mode.file_type());
        let (raw_kind, mode) = (sys::FileType::from_raw_mode(mode.mode.0), mode.apply()?);
        self.make_by_name(&new, kind, |dir, name| {
            sys::mknodat(dir, name, raw_kind, mode, dev.0)
        })
    }

    pub fn symlink(&mut self, name: &Name, target: &[u8]) -> io::Result<FileAttr> {
        let new = self.new_entry(name)?;
        let (dir, path) = (&**new.dir.inode(), &new.path[..]);
        self.may_add(&new.dir, &name.name, Change::Symlink { dir, path, target })?;
        Security::inode_symlink(&self.task, dir, path, target)?;
        self.make_by_name(&new, FileType::Symlink, |dir, name| {
            sys::symlinkat(target, dir, name)
        })
    }

    pub fn create(
        &mut self,
        name: &Name,
        mode: NewMode,
        flags: OpenFlags,
    ) -> io::Result<(FileAttr, FileHandle)> {
        let (lease, flags) = (self.lease()?, self.as_given(flags));
        let new = self.new_node(name, mode.mode, Dev(0))?;

        let (cradle, mode) = (self.cradle(&new, FileType::Regular)?, mode.apply()?);
        let kept = backing_flags(flags) | OFlags::CLOEXEC;
        let how = match cradle {
            // The kernel holds the client to its own access mode.
            Cradle::Nameless => (kept - OFlags::ACCMODE) | OFlags::RDWR | OFlags::TMPFILE,
            _ => kept | OFlags::CREATE | OFlags::EXCL,
        };
        let made = self.begin(&new, cradle, |dir, name| sys::openat(dir, name, how, mode));
        let made =
            made.and_then(|file| self.complete(&new, cradle, FileType::Regular, Ok(file.into())));
        let object = made.map_err(|error| match error.kind() {
            // What has appeared since the lookup has passed no check, and may be a symbolic link.
            // `ESTALE` has the kernel start again and find it.
            io::ErrorKind::AlreadyExists if flags.bits() & OFlags::EXCL.bits() == 0 => {
                Errno::ESTALE.into()
            }
            _ => error,
        })?;

        // As in Linux, the file stays even if it may not be opened.
        Security::inode_permission(&self.task, &object.dentry(), Access::NONE)?;
        let file = self.check_open(&object, flags)?;
        let entry = self.enter(&object, name.clone());
        let entry = entry.inspect_err(|_| Security::file_release(&self.task, &file))?;
        let handle = self.hand_out(entry.ino, object.known, file, Ok(object.backing), lease)?;
        Ok((entry, handle))
    }

    /// `O_TMPFILE`. Linux asks only to write the directory, and leaves the rest to a later link.
    pub fn create_nameless(
        &mut self,
        parent: INodeNo,
        mode: NewMode,
        flags: OpenFlags,
    ) -> io::Result<(FileAttr, FileHandle)> {
        let (lease, flags) = (self.lease()?, self.as_given(flags));
        let [dir] = self.locate([Target::Node(parent)])?;
        // Linux records no inode until the file is open.
        self.touch_path(&dir.path, None, PathRole::Unknown);
        self.permission(&dir, Access::WRITE | Access::EXEC)?;
        self.ask_to_inherit_set_gid(&dir, mode.mode);

        let (how, mode) = (backing_flags(flags) | OFlags::TMPFILE, mode.apply()?);
        let made = self.act(|| Ok(sys::openat(&dir.backing, ".", how | OFlags::CLOEXEC, mode)?))?;
        let made = Backing::from(made);
        // What Linux calls it.
        let name = format!("#{}", made.metadata()?.ino()).into_bytes();
        let object = (self.server.tree).newborn(Arc::new(made), entry_path(&dir, &name)?)?;
        self.label_new(&dir, &object, b"")?;
        self.server.tree.remember_hidden_label(&object)?;

        let (file, name) = (self.check_open(&object, flags)?, Name { parent, name });
        let entry = Security::inode_permission(&self.task, &object.dentry(), Access::NONE)
            .map_err(io::Error::from)
            .and_then(|()| self.enter(&object, name.clone()))
            .inspect_err(|_| Security::file_release(&self.task, &file))?;
        self.hold_without_name(&object, &name);
        self.forget_paths();
        self.touch(&object, PathRole::Normal);
        let handle = self.hand_out(entry.ino, object.known, file, Ok(object.backing), lease)?;
        Ok((entry, handle))
    }

    /// The path that the entry `name` of `dir` would have.
    pub(super) fn path_to_add(&mut self, dir: &Object, name: &[u8]) -> io::Result<Vec<u8>> {
        self.touch(dir, PathRole::Parent);
        let path = entry_path(dir, name)?;
        self.touch_path(&path, None, PathRole::Create);
        Ok(path)
    }

    /// Checks that `change` may give `dir` the entry `name`.
    pub(super) fn may_add(
        &mut self,
        dir: &Object,
        name: &[u8],
        change: Change<'_>,
    ) -> io::Result<()> {
        Security::path_change(&self.task, &change)?;
        self.permission(dir, Access::WRITE | Access::EXEC)?;
        Ok(staging::refuse(name)?)
    }

    fn new_entry<'a>(&mut self, name: &'a Name) -> io::Result<NewEntry<'a>> {
        let [dir] = self.locate([Target::Created(name)])?;
        let path = self.path_to_add(&dir, &name.name)?;
        Ok(NewEntry { dir, name, path })
    }

    /// Checks the making of anything but a directory or a symbolic link.
    fn new_node<'a>(&mut self, name: &'a Name, mode: Mode, dev: Dev) -> io::Result<NewEntry<'a>> {
        let new = self.new_entry(name)?;
        let (dir, path) = (&**new.dir.inode(), &new.path[..]);
        self.ask_to_inherit_set_gid(&new.dir, mode);
        self.may_add(
            &new.dir,
            &name.name,
            Change::Mknod {
                dir,
                path,
                mode,
                dev,
            },
        )?;
        // Character device 0:0 is a whiteout, which anyone may make.
        if let (FileType::BlockDevice, _) | (FileType::CharDevice, 1..) = (mode.file_type(), dev.0)
        {
            self.require(Cap::MKNOD)?;
        }
        match mode.file_type() {
            FileType::Regular => Security::inode_create(&self.task, dir, path, mode)?,
            _ => Security::inode_mknod(&self.task, dir, path, mode, dev)?,
        }
        Ok(new)
    }

    /// A set-group-id program that gets its directory's group may take a capability.
    fn ask_to_inherit_set_gid(&mut self, dir: &Object, mode: Mode) {
        const SET_GID: u32 = libc::S_ISGID | libc::S_IXGRP;
        if mode.0 & SET_GID == SET_GID && dir.inode().mode().0 & libc::S_ISGID != 0 {
            self.may_keep_set_gid(dir.inode().gid());
        }
    }

    fn cradle(&self, new: &NewEntry, kind: FileType) -> io::Result<Cradle> {
        Ok(if !self.server.tree.labels.holds(kind) {
            Cradle::InPlace
        } else if new.dir.backing.is_pinned()? {
            Cradle::Nameless
        } else {
            Cradle::Staged
        })
    }

    fn make_by_name(
        &mut self,
        new: &NewEntry,
        kind: FileType,
        make: impl Fn(&Backing, &[u8]) -> rustix::io::Result<()>,
    ) -> io::Result<FileAttr> {
        let cradle = self.cradle(new, kind)?;
        // Only `open` can make an inode without a name.
        if cradle == Cradle::Nameless {
            return Err(Errno::EPERM.into());
        }
        self.begin(new, cradle, make)?;
        let made = new.dir.backing.below(new.first_name(cradle));
        let object = self.complete(new, cradle, kind, made)?;
        self.enter(&object, new.name.clone())
    }

    /// Runs `make` as the caller, with the directory and the name to make.
    fn begin<T>(
        &mut self,
        new: &NewEntry,
        cradle: Cradle,
        make: impl Fn(&Backing, &[u8]) -> rustix::io::Result<T>,
    ) -> io::Result<T> {
        let make = || Ok(make(&new.dir.backing, new.first_name(cradle))?);
        match self.act(make) {
            Err(error)
                if error.kind() == io::ErrorKind::AlreadyExists
                    && cradle == Cradle::Staged
                    && staging::clear(&new.dir.backing) =>
            {
                self.act(make)
            }
            made => made,
        }
    }

    fn label_new(&self, dir: &Object, made: &Object, path: &[u8]) -> io::Result<()> {
        let dentry = Dentry::new(path, made.inode());
        Security::inode_init_security(&self.task, Some(dir.inode()), &dentry)?;
        self.server.tree.keep_first_label(made)
    }

    /// Labels what was just made and gives it its name, or else removes it.
    fn complete(
        &mut self,
        new: &NewEntry,
        cradle: Cradle,
        kind: FileType,
        made: io::Result<Backing>,
    ) -> io::Result<Object> {
        let tree = &self.server.tree;
        let finish = |made| {
            let object = tree.newborn(Arc::new(made), new.path.clone())?;
            self.label_new(&new.dir, &object, &new.path)?;
            self.touch(&object, PathRole::Create);
            new.publish(cradle, &object)?;
            Ok(object)
        };
        let mut object = made
            .and_then(finish)
            .inspect_err(|_| new.abandon(cradle, kind))?;
        tree.remember_hidden_label(&object)?;
        if cradle == Cradle::Nameless {
            object.metadata = tree.refresh(&object.backing, &object.known)?;
        }
        Ok(object)
    }
}
