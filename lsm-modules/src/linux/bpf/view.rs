//! A view during one call.
//!
//! Nothing is built for a call. An address says which argument it belongs to and which struct it
//! is seen as, and a read fetches just the fields that it covers.

#![allow(unsafe_code)]

use std::ptr;
use std::sync::Arc;

use super::argument::Presence;
use super::fields::Place;
use super::id::{CURRENT, Id};
use super::layout::LAYOUTS;
use super::signature::Signature;
use super::source::{Kind, Link, Step, Value};
use super::subject::{Node, Subject, parent};
use crate::bpf::error::Fault;
use crate::bpf::schema::{Args, Bytes, Contents, Field, Nul, Owner};
use crate::{FileType, Inode, TaskDetails};

/// Programs copy fixed amounts from strings, so zeros can be read this far past the end of one.
const STRING_SLACK: usize = 4096;

/// Linux's structs are larger than these, so a helper's read past the end would succeed there. It
/// must not fail quietly here and leave zeros: with this size, it reaches `read`, and faults.
const ENDLESS: usize = u32::MAX as usize;

/// One call's arguments.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    signature: &'static Signature,
    args: Args<'a>,
}

impl<'a> Call<'a> {
    /// # Safety
    ///
    /// `args` must be a block for `signature`'s hook.
    pub unsafe fn new(signature: &'static Signature, args: Args<'a>) -> Self {
        Self { signature, args }
    }

    pub fn argument(self, index: usize) -> Subject<'a> {
        match self.signature.slots.get(index) {
            // SAFETY: the promise made to `new`.
            Some(slot) => unsafe { slot.subject(self.args) },
            None => Subject::Unknown,
        }
    }

    pub fn view(self, view: u32) -> Option<View<'a>> {
        let id = Id::decode(view).filter(|id| id.arg < self.signature.slots.len())?;
        Some(View { call: self, id })
    }

    /// What a view shows.
    fn resolve(self, id: Id) -> Subject<'a> {
        let mut subject = self.argument(id.arg);
        if id.is_direct() {
            return subject;
        }
        for _ in 0..id.generations {
            subject = subject.parent_task();
        }
        let mut asker = self.argument(CURRENT).any_task();
        if id.exe {
            // A program's path is the system's, and need not be one that the host serves.
            asker = None;
            subject = subject.program().map_or(Subject::Unknown, Subject::Entry);
        }
        if id.levels == 0 {
            return subject;
        }
        let above = (0..id.levels).try_fold(subject.entry(), |entry, _| Some(entry?.up(asker)));
        above.flatten().map_or(Subject::Unknown, Subject::Entry)
    }

    /// The value of a pointer. Programs test it and compare it, so an unknown target has none.
    fn follow(self, place: &Place, link: Link) -> Result<u64, Fault> {
        let slot = &self.signature.slots[place.id.arg];
        if let Some(field) = place.pointer(link, slot) {
            // SAFETY: the field is one of this hook's, and so is the block.
            return unsafe { Field::get(field, self.args) };
        }
        // As in Linux, the root, and a name outside any directory, is its own parent.
        let is_top = || {
            let path = self.resolve(place.id).entry().and_then(|entry| entry.path);
            path.is_some_and(|path| parent(path).is_none())
        };
        let step = match link.step {
            Step::Up if is_top() => Step::Same,
            step => step,
        };
        let id = place.id.follow(link.to, step).ok_or(Fault::Unknown)?;
        let target = self.resolve(id);
        Ok(match exists(link.to, &target).ok_or(Fault::Unknown)? {
            true if self.may_be_a_given_directory(id, &target) => return Err(Fault::Unknown),
            true => self.first_view(id, &target).address(),
            false => 0,
        })
    }

    /// Whether `target` is a name's directory that the host cannot tell from another argument, as on
    /// the link hooks when inodes have no numbers. Any address for it could compare wrongly.
    fn may_be_a_given_directory(self, id: Id, target: &Subject<'_>) -> bool {
        let Subject::Entry(parent) = target else {
            return false;
        };
        let is_doubtful = |arg| match self.argument(arg) {
            Subject::Entry(given) if arg != id.arg => match given.node {
                Node::Inode(given) if given.file_type() == FileType::Directory => {
                    let lacks_id = |found: &Inode| given.id().is_none() || found.id().is_none();
                    parent.with_inode(|found| !ptr::eq(given, found) && lacks_id(found))
                        == Some(true)
                }
                _ => false,
            },
            _ => false,
        };
        (id.kind, id.levels, id.exe) == (Kind::Inode, 1, false)
            && matches!(parent.node, Node::Directory(_))
            && (0..self.signature.slots.len()).any(is_doubtful)
    }

    /// Programs compare pointers, so an object that is an argument has that argument's address.
    fn first_view(self, id: Id, target: &Subject<'_>) -> Id {
        let is_same = |&arg: &usize| match (id.kind, self.argument(arg), target) {
            (Kind::Task, Subject::Task(one), Subject::Task(other)) => ptr::eq(one.task, other.task),
            (Kind::Inode, Subject::Entry(one), Subject::Entry(other)) => {
                match (one.node, other.node) {
                    (Node::Inode(one), Node::Inode(other)) => ptr::eq(one, other),
                    (Node::Inode(one), Node::Directory(_))
                        if one.file_type() == FileType::Directory =>
                    {
                        other.with_inode(|other| is_same_file(one, other)) == Some(true)
                    }
                    _ => false,
                }
            }
            _ => false,
        };
        let is_shared = self.signature.slots[id.arg].facts.presence == Presence::Shared;
        if id.is_direct() && !is_shared {
            return id;
        }
        let first = (0..self.signature.slots.len()).find(is_same);
        first.map_or(id, |arg| Id::new(arg, id.kind))
    }
}

/// A host may answer for a directory with another `Inode` than it gave the hook.
fn is_same_file(one: &Inode, other: &Inode) -> bool {
    ptr::eq(one, other) || one.id().is_some_and(|id| other.id() == Some(id))
}

/// Whether Linux would have such an object for `subject`, if the host can tell what it is like.
fn exists(kind: Kind, subject: &Subject<'_>) -> Option<bool> {
    match (kind, subject) {
        (_, Subject::Null) | (Kind::Address, Subject::Sent(None)) => Some(false),
        (Kind::Task, Subject::Process(_)) => Some(true),
        (_, Subject::Unknown | Subject::Process(_) | Subject::Received) => None,
        (Kind::Inode | Kind::SuperBlock, Subject::Entry(entry)) => match entry.node {
            Node::Negative => Some(kind == Kind::SuperBlock),
            Node::Directory(_) => entry.with_inode(|_| true),
            Node::Inode(_) | Node::Program(_) => Some(true),
        },
        _ => Some(true),
    }
}

pub struct View<'a> {
    call: Call<'a>,
    id: Id,
}

impl<'a> View<'a> {
    fn subject(&self) -> Subject<'a> {
        self.call.resolve(self.id)
    }

    fn string(&self) -> Option<&'a [u8]> {
        match self.id.kind {
            Kind::Name => self.subject().entry()?.name(),
            Kind::Interp => self.subject().exec()?.interp(),
            Kind::Text => match self.subject() {
                Subject::Text(text) => Some(text),
                subject => subject.exec()?.filename(),
            },
            _ => None,
        }
    }

    /// The path, if this is a `struct path`.
    pub fn as_path(&self) -> Result<&'a [u8], Fault> {
        if !matches!(self.id.kind, Kind::File | Kind::Path) {
            return Err(Fault::BadArgument);
        }
        (self.subject().entry().and_then(|entry| entry.path)).ok_or(Fault::Unknown)
    }

    /// What storage for the task or the inode is tied to.
    pub fn owner(&self, kind: Owner) -> Result<Arc<()>, Fault> {
        let subject = self.subject();
        let identity = match (kind, self.id.kind) {
            (Owner::Task, Kind::Task) => subject.any_task().and_then(|task| match task.details {
                Some(_) => subject.detail(TaskDetails::identity),
                None => Some(task.identity.get().clone()),
            }),
            (Owner::Inode, Kind::Inode) => (subject.entry())
                .and_then(|entry| entry.with_inode(|inode| inode.identity.get().clone())),
            _ => return Err(Fault::BadArgument),
        };
        identity.map(|identity| identity.0).ok_or(Fault::Unknown)
    }

    pub fn contents(&self) -> Contents<'a> {
        match self.string() {
            Some(bytes) => Contents::Bytes(Bytes {
                bytes,
                zeros: STRING_SLACK,
                nul: Nul::Ends,
            }),
            None => Contents::Record { size: ENDLESS },
        }
    }

    /// Reads a record. Padding is left as it is.
    pub fn read(&self, start: usize, out: &mut [u8]) -> Result<(), Fault> {
        let signature = self.call.signature;
        let size = match self.id.kind {
            Kind::Context => signature.context_size(),
            // A string comes here only if it is unknown.
            Kind::Text | Kind::Name | Kind::Interp | Kind::Opaque => return Err(Fault::Unknown),
            kind => LAYOUTS.size(kind),
        };
        if start.saturating_add(out.len()) > size {
            return Err(Fault::OutOfBounds);
        }
        let mut done = 0;
        while done < out.len() {
            let Some(place) = Place::find(signature, self.id, start + done) else {
                done += 1;
                continue;
            };
            if place.is_lacking(&signature.slots[place.id.arg]) {
                return Err(Fault::Unknown);
            }
            let offset = start + done - place.leaf.offset;
            let word = match place.leaf.source.value {
                Value::Link(link) => self.call.follow(&place, link)? >> (8 * offset),
                _ => {
                    (place.leaf.get(&self.call.resolve(place.id), offset)).ok_or(Fault::Unknown)?
                }
            };
            let len = (place.leaf.size - offset).min(out.len() - done).min(8);
            out[done..][..len].copy_from_slice(&word.to_le_bytes()[..len]);
            done += len;
        }
        Ok(())
    }
}
