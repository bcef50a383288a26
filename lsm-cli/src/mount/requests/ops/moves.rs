//! Giving inodes new names, which must not change their labels.

use std::{fs, io};

use fuser::{FileAttr, INodeNo, RenameFlags};
use lsm_modules::{Access, Change, Errno, FileId, FileType, PathRole, Security};
use rustix::fs::{self as sys, AtFlags, CWD};

use crate::mount::disk::staging;
use crate::mount::inodes::nodes::Name;
use crate::mount::inodes::tree::{Object, Target, entry_path};
use crate::mount::requests::request::Op;

/// What a rename works on.
struct Move {
    old_dir: Object,
    moved: Object,
    new_dir: Object,
    new_path: Vec<u8>,
    replaced: Option<Object>,
    flags: RenameFlags,
}

impl Move {
    fn exchanged(&self) -> Option<&Object> {
        let is_exchange = self.flags.contains(RenameFlags::RENAME_EXCHANGE);
        self.replaced.as_ref().filter(|_| is_exchange)
    }

    fn removed(&self) -> Option<&Object> {
        self.replaced
            .as_ref()
            .filter(|_| self.exchanged().is_none())
    }

    /// The inodes that get a new path.
    fn moving(&self) -> impl Iterator<Item = &Object> {
        [&self.moved].into_iter().chain(self.exchanged())
    }

    fn ids(&self) -> (FileId, Option<FileId>) {
        (self.moved.id(), self.replaced.as_ref().map(Object::id))
    }
}

impl Op {
    pub fn link(&mut self, number: INodeNo, name: Name) -> io::Result<FileAttr> {
        let [object, dir] = self.locate([Target::Linked(number), Target::Changed(&name)])?;
        self.touch(&object, PathRole::Normal);
        let path = self.path_to_add(&dir, &name.name)?;
        self.may_link(&object)?;
        let change = Change::Link {
            old: object.dentry(),
            dir: dir.inode(),
            path: &path,
        };
        self.may_add(&dir, &name.name, change)?;
        Security::inode_link(&self.task, &object.dentry(), dir.inode(), &path)?;
        self.give_new_names([&object], || {
            let (old, flags) = (object.backing.proc_path(), AtFlags::SYMLINK_FOLLOW);
            Ok(sys::linkat(CWD, old, &dir.backing, &name.name[..], flags)?)
        })?;
        self.touch_path(&path, Some(object.inode()), PathRole::Create);
        let tree = &self.server.tree;
        let attr = FileAttr::try_from(&tree.refresh(&object.backing, &object.known)?)?;
        tree.nodes().linked(number, name);
        Ok(FileAttr {
            ino: number,
            ..attr
        })
    }

    /// See `protected_hardlinks` in proc_sys_fs(5). The kernel cannot apply it to this mount's modes.
    fn may_link(&mut self, object: &Object) -> io::Result<()> {
        if fs::read("/proc/sys/fs/protected_hardlinks").is_ok_and(|setting| setting == b"0\n") {
            return Ok(());
        }
        let mode = object.inode().mode();
        let has = |bits| mode.0 & bits == bits;
        let is_safe = mode.file_type() == FileType::Regular
            && !(has(libc::S_ISUID) || has(libc::S_ISGID | libc::S_IXGRP))
            && self
                .permission(object, Access::READ | Access::WRITE | Access::NO_OPEN)
                .is_ok();
        if !is_safe {
            self.require_owner(object.inode())?;
        }
        Ok(())
    }

    pub fn rename(&mut self, from: Name, to: Name, flags: RenameFlags) -> io::Result<()> {
        // A whiteout would be a new inode that no hook has seen.
        if !(RenameFlags::RENAME_NOREPLACE | RenameFlags::RENAME_EXCHANGE).contains(flags) {
            return Err(Errno::EINVAL.into());
        }
        let mut plan = self.find_move(&from, &to, flags)?;
        self.check_move(&plan, &to)?;
        if self.has_trees_to_label(&plan) {
            plan = self.label_trees(plan, &from, &to)?;
        }

        self.touch_replaced(&plan);
        self.touch_path(&plan.new_path, Some(plan.moved.inode()), PathRole::Create);
        let raw_flags = sys::RenameFlags::from_bits_retain(flags.bits());
        let (old_dir, new_dir) = (&plan.old_dir.backing, &plan.new_dir.backing);
        self.give_new_names(plan.moving(), || {
            Ok(sys::renameat_with(
                old_dir,
                &from.name[..],
                new_dir,
                &to.name[..],
                raw_flags,
            )?)
        })?;

        if let Some(removed) = plan.removed() {
            self.unlinked(removed, &to);
        }
        let mut nodes = self.server.tree.nodes();
        if let Some(other) = plan.exchanged() {
            nodes.renamed(other.id(), &to, from.clone());
        }
        nodes.renamed(plan.moved.id(), &from, to);
        Ok(())
    }

    fn find_move(&mut self, from: &Name, to: &Name, flags: RenameFlags) -> io::Result<Move> {
        let dirs = self.locate_to_change([from, to], |op, dirs| {
            let plan = op.plan_move(dirs, from, to, flags)?;
            op.permit_move(&plan, to)
        })?;
        self.plan_move(dirs, from, to, flags)
    }

    fn plan_move(
        &mut self,
        [old_dir, new_dir]: [Object; 2],
        from: &Name,
        to: &Name,
        flags: RenameFlags,
    ) -> io::Result<Move> {
        self.touch(&old_dir, PathRole::Parent);
        self.touch(&new_dir, PathRole::Parent);
        let moved = self.server.tree.child(&old_dir, &from.name)?;
        let new_path = entry_path(&new_dir, &to.name)?;
        let replaced = match self.server.tree.child(&new_dir, &to.name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            found => Some(found?),
        };
        self.touch_path(&new_path, None, PathRole::Create);
        self.touch(&moved, PathRole::Delete);
        Ok(Move {
            old_dir,
            moved,
            new_dir,
            new_path,
            replaced,
            flags,
        })
    }

    fn check_move(&mut self, plan: &Move, to: &Name) -> io::Result<()> {
        self.permit_move(plan, to)?;
        if let Some(removed) = plan.removed() {
            self.before_unlinking(removed);
        }
        let tree = &self.server.tree;
        if self.has_trees_to_label(plan) || plan.moving().any(|object| tree.goes_by_path(object)) {
            self.foresee_refusal(plan)?;
        }
        Ok(())
    }

    /// The permissions and the hooks, in Linux's order.
    fn permit_move(&mut self, plan: &Move, to: &Name) -> io::Result<()> {
        let (old_dir, new_dir) = (&**plan.old_dir.inode(), &**plan.new_dir.inode());
        let (old, new_path) = (plan.moved.dentry(), &plan.new_path[..]);
        let replaced = plan.replaced.as_ref().map(|replaced| &**replaced.inode());
        let change = Change::Rename {
            old_dir,
            old,
            new_dir,
            new_path,
            replaced,
        };
        Security::path_change(&self.task, &change)?;

        self.may_take_from(&plan.old_dir, &plan.moved)?;
        self.touch_replaced(plan);
        match &plan.replaced {
            Some(replaced) => self.may_take_from(&plan.new_dir, replaced)?,
            None => self.permission(&plan.new_dir, Access::WRITE | Access::EXEC)?,
        }
        staging::refuse(&to.name)?;
        for moved in plan.moving() {
            // A directory that changes parents has its `..` rewritten.
            if moved.is_dir() && plan.old_dir.path != plan.new_dir.path {
                self.permission(moved, Access::WRITE)?;
            }
        }
        if let Some(other) = plan.exchanged().map(Object::dentry) {
            Security::inode_rename(
                &self.task,
                new_dir,
                &other,
                old_dir,
                old.path,
                Some(old.inode),
            )?;
        }
        Ok(Security::inode_rename(
            &self.task, old_dir, &old, new_dir, new_path, replaced,
        )?)
    }

    /// Linux records it only for a caller who may take the old name away.
    fn touch_replaced(&mut self, plan: &Move) {
        if let Some(replaced) = &plan.replaced {
            self.touch(replaced, PathRole::Delete);
            // A denial names the last path.
            self.touch(&plan.moved, PathRole::Delete);
        }
    }

    /// Refuses what rename(2) would, before any label is stored for it.
    fn foresee_refusal(&self, plan: &Move) -> io::Result<()> {
        match &plan.replaced {
            Some(_) if plan.flags.contains(RenameFlags::RENAME_NOREPLACE) => {
                return Err(Errno::EEXIST.into());
            }
            None if plan.flags.contains(RenameFlags::RENAME_EXCHANGE) => {
                return Err(Errno::ENOENT.into());
            }
            _ => {}
        }
        let refusal = match plan.removed() {
            Some(removed) if plan.moved.is_dir() && !removed.is_dir() => libc::ENOTDIR,
            Some(removed) if !plan.moved.is_dir() && removed.is_dir() => libc::EISDIR,
            // A server that is not root may be unable to tell.
            Some(removed) if removed.is_dir() && removed.backing.has_entries().unwrap_or(false) => {
                libc::ENOTEMPTY
            }
            _ => return Ok(()),
        };
        Err(io::Error::from_raw_os_error(refusal))
    }

    fn has_trees_to_label(&self, plan: &Move) -> bool {
        let labels = &self.server.tree.labels;
        plan.moving()
            .any(|object| object.is_dir() && labels.holds(object.inode().file_type()))
    }

    /// Stores the labels below the directories that move. That may take long, so it gives up its
    /// claim, and afterwards checks again if anything that the checks saw has changed.
    fn label_trees(&mut self, plan: Move, from: &Name, to: &Name) -> io::Result<Move> {
        let trees = || plan.moving().filter(|object| object.is_dir());
        for dir in trees() {
            self.server.tree.keep_label(dir)?;
        }
        let epoch = self.claim.take().map(|claim| claim.epoch);
        for dir in trees() {
            self.server.tree.keep_labels_below(dir)?;
        }
        let now = self.find_move(from, to, plan.flags)?;
        if now.ids() != plan.ids() {
            return Err(Errno::ESTALE.into());
        }
        if self.claim.as_ref().map(|claim| claim.epoch) != epoch
            || (&now.moved.path, &now.new_path) != (&plan.moved.path, &plan.new_path)
        {
            self.check_move(&now, to)?;
        }
        Ok(now)
    }

    /// Runs `action` once the labels of `objects` no longer hang on their paths. If it fails they
    /// do again, or a refused attempt would pin a label against later file contexts.
    fn give_new_names<'a>(
        &mut self,
        objects: impl IntoIterator<Item = &'a Object>,
        action: impl Fn() -> io::Result<()>,
    ) -> io::Result<()> {
        let (tree, mut kept) = (&self.server.tree, Vec::new());
        let mut changes = Vec::new();
        let keep = |object: &'a Object| {
            changes.extend(tree.own_change(object));
            kept.extend(tree.keep_label(object)?.then_some(object));
            Ok(())
        };
        let stored: io::Result<()> = objects.into_iter().try_for_each(keep);
        stored.and_then(|()| self.act(action)).inspect_err(|_| {
            // One that stays is still the right one.
            for object in kept {
                let _ = tree.labels.remove(&object.backing);
            }
        })
    }
}
