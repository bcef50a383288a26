//! Storing labels in SOURCE, so that an inode keeps its own when its path or its mode changes.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;

use lsm_modules::{Errno, Stat};
use rustix::fs::Mode;

use super::claims::Scope;
use super::known::Origin;
use super::tree::{Object, Tree, label_of};
use crate::mount::disk::hidden::OwnChange;
use crate::mount::disk::source::{Backing, is_absence};
use crate::mount::disk::staging;
use crate::mount::messages::{say, shown};

impl Tree {
    /// Whether `object` would lose its label with its path.
    pub fn goes_by_path(&self, object: &Object) -> bool {
        !object.has_stored_label && self.labels.holds(object.inode().file_type())
    }

    /// Stores the label that `object` has, and tells whether that had yet to be done.
    pub fn keep_label(&self, object: &Object) -> io::Result<bool> {
        if !self.goes_by_path(object) {
            return Ok(false);
        }
        let label = label_of(object.inode())?;
        (self.labels.keep(&object.backing, label.as_bytes()))
            .inspect_err(|error| self.report_unstored(&object.path, error))
    }

    /// Stores the label of what has just been made.
    pub fn keep_first_label(&self, object: &Object) -> io::Result<()> {
        if !self.goes_by_path(object) {
            return Ok(());
        }
        let label = label_of(object.inode())?;
        (self.labels.write_first(&object.backing, label.as_bytes()))
            .inspect_err(|error| self.report_unstored(&object.path, error))
    }

    /// Call once a new file has its name, in case its mode hides its label.
    pub fn remember_hidden_label(&self, object: &Object) -> io::Result<()> {
        let mode = Mode::from_raw_mode(object.metadata.mode());
        if self.goes_by_path(object) && self.labels.would_hide(&object.metadata, mode) {
            let label = label_of(object.inode())?;
            (self.labels.hidden).remember(&object.backing.metadata()?, label.as_bytes());
        }
        Ok(())
    }

    /// Hold the result while changing `object`, so that a label that its mode hides stays known.
    pub fn own_change<'a>(&'a self, object: &'a Object) -> Option<OwnChange<'a>> {
        self.labels.hidden.own_change(object.id(), &object.backing)
    }

    /// Refuses a mode under which the server could not read the label of `object`, nor undo that.
    pub fn keep_label_readable(&self, object: &Object, mode: Mode) -> io::Result<()> {
        if object.has_stored_label && self.labels.would_hide(&object.metadata, mode) {
            let (path, attribute) = (shown(&object.path), self.labels.attribute);
            say(format_args!(
                "\"{path}\" must stay readable to its owner, or the server could not read {attribute}"
            ));
            return Err(Errno::EPERM.into());
        }
        Ok(())
    }

    /// The client gets only an error number, which does not point to the cause.
    fn report_unstored(&self, path: &[u8], error: &io::Error) {
        let (path, attribute) = (shown(path), self.labels.attribute);
        say(format_args!(
            "cannot store the label of \"{path}\" in {attribute}: {error}"
        ));
    }

    /// Stores the label of everything below `top`, whose paths are about to change.
    ///
    /// Call it with no claim held: clients go on using the tree. Whatever they make or move in it
    /// meanwhile gets its label stored by their own request, and so does all of it if they move
    /// a directory above.
    pub fn keep_labels_below(&self, top: &Object) -> io::Result<()> {
        let visit = |dir: &_, name: &_, path: &_| self.keep_label_of_entry(dir, name, path);
        self.source.walk(&top.path, visit, |path, error| {
            if is_absence(&error) {
                return Ok(());
            }
            self.report_unstored(path, &error);
            Err(error)
        })
    }

    fn keep_label_of_entry(&self, dir: &Backing, name: &[u8], path: &[u8]) -> io::Result<Metadata> {
        if staging::is_name(name) {
            return Err(Errno::ENOENT.into());
        }
        let _claim = self.claims.take(vec![Scope::Path(path.into())]);
        let backing = dir.below(name)?;
        let metadata = backing.metadata()?;
        if self.labels.holds(Stat::from(&metadata).mode.file_type()) {
            let label = match self.origin(&backing, &metadata, Some(path))? {
                Origin::Stored(_) | Origin::Nameless => return Ok(metadata),
                Origin::Path(_) => self.label_of_path(&metadata, path)?,
                Origin::Names(label) => label,
                Origin::Undecided => return Err(self.refuse_undecided(path)),
            };
            self.labels.keep(&backing, label.as_bytes())?;
        }
        Ok(metadata)
    }
}
