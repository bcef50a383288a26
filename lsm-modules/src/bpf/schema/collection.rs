//! Lists, sets and maps. A call only lends them: an item is written down when a program asks for it.

use lsm_core::inspect::{Kept, List, Map, Part, Type};

use super::contents::Contents;
use super::slot::Slot;
use crate::bpf::error::Fault;

/// One of the host's collections, during one call.
#[derive(Clone, Copy)]
pub struct Collection<'a> {
    pub handle: Handle<'a>,
    pub shape: &'a Shape,
}

#[derive(Clone, Copy)]
pub struct Handle<'a> {
    pub items: Items<'a>,
    pub kept: &'a Kept,
}

#[derive(Clone, Copy)]
pub enum Items<'a> {
    /// A set, too.
    List(List<'a>),
    Map(Map<'a>),
}

/// How programs see the collections of one type.
pub struct Shape {
    /// An item is found by its index without a walk past those before it.
    pub is_indexed: bool,
    pub item_type: &'static Type,
    /// A map's items are its keys.
    pub item: Box<dyn ItemViews>,
    pub value: Option<Box<dyn ItemViews>>,
}

/// The views of one item. The first is a word: the item itself, or a pointer to it.
pub trait ItemViews: Send + Sync {
    fn count(&self) -> usize;

    /// The words that [`append`](Self::append) takes.
    fn room(&self) -> usize;

    /// Fails if the host's `parts` are not what its type promised.
    fn append<'a>(
        &self,
        parts: &[Part<'a>],
        kept: &'a Kept,
        to: &mut OwnedRows<'a>,
    ) -> Result<(), Fault>;

    fn open<'a>(&self, rows: Rows<'_, 'a>, view: u32) -> Option<Contents<'a>>;

    /// Fills `out`, which is zeroed and lies within a [`Contents::Record`].
    fn read(
        &self,
        rows: Rows<'_, '_>,
        view: u32,
        offset: usize,
        out: &mut [u8],
    ) -> Result<(), Fault>;

    fn collection<'a>(&'a self, rows: Rows<'_, 'a>, view: u32) -> Result<Collection<'a>, Fault>;
}

/// A call's arguments or an item, written down.
#[derive(Clone, Copy)]
pub struct Rows<'r, 'a> {
    /// The address of its first view.
    pub origin: u64,
    pub words: &'r [u64],
    pub slots: &'r [Slot<'a>],
    pub handles: &'r [Option<Handle<'a>>],
}

/// The rows of several items, end to end.
#[derive(Default)]
pub struct OwnedRows<'a> {
    pub words: Vec<u64>,
    pub slots: Vec<Slot<'a>>,
    pub handles: Vec<Option<Handle<'a>>>,
}
