//! The items of collections that one run has asked for. Each gets views of its own, until the end.

use lsm_core::inspect::{Kept, Part};

use crate::bpf::address::Area;
use crate::bpf::error::Fault;
use crate::bpf::limits;
use crate::bpf::schema::{Collection, Contents, ItemViews, OwnedRows, Rows};

/// What an entry of `Taken::items` counts as.
const ENTRY_WORDS: usize = 6;

#[derive(Default)]
pub struct Taken<'a> {
    /// In the order of their views.
    items: Vec<Item<'a>>,
    rows: OwnedRows<'a>,
    next_view: u32,
    words: usize,
}

#[derive(Clone, Copy)]
struct Item<'a> {
    views: &'a dyn ItemViews,
    first_view: u32,
    /// Where it starts in each row.
    starts: [usize; 3],
}

/// One view of an item.
#[derive(Clone, Copy)]
pub struct ItemView<'r, 'a> {
    views: &'a dyn ItemViews,
    rows: Rows<'r, 'a>,
    view: u32,
}

/// What taking an item costs, in words of memory and in fuel.
pub fn cost(views: &dyn ItemViews) -> usize {
    ENTRY_WORDS + views.room() + views.count()
}

/// The fuel for an item's texts, which the host may have had to scan or to make.
pub fn text_cost(parts: &[Part<'_>]) -> usize {
    let cost = |part: &Part<'_>| match part {
        Part::Str(text) => text.len() / 16,
        Part::Bytes(bytes) => bytes.len() / 16,
        _ => 0,
    };
    parts.iter().map(cost).fold(0, usize::saturating_add)
}

impl<'a> Taken<'a> {
    /// Gives what a program gets for the item: a number, or an address.
    pub fn add(
        &mut self,
        views: &'a dyn ItemViews,
        parts: &[Part<'a>],
        kept: &'a Kept,
    ) -> Result<u64, Fault> {
        if self.words + cost(views) > limits::ITEM_WORDS {
            return Err(Fault::Exhausted);
        }
        let rows = &mut self.rows;
        let item = Item {
            views,
            first_view: self.next_view,
            starts: [rows.words.len(), rows.slots.len(), rows.handles.len()],
        };
        views.append(parts, kept, rows)?;
        let mut result = [0; 8];
        views.read(self.rows(item), 0, 0, &mut result)?;
        if views.count() == 1 {
            // It is a number, and nothing points to it.
            self.rows.words.truncate(item.starts[0]);
        } else {
            self.items.push(item);
            self.next_view += views.count() as u32;
            self.words += cost(views);
        }
        Ok(u64::from_le_bytes(result))
    }

    pub fn view(&self, number: u32) -> Option<ItemView<'_, 'a>> {
        let after = self.items.partition_point(|it| it.first_view <= number);
        let item = self.items[after.checked_sub(1)?];
        Some(ItemView {
            views: item.views,
            rows: self.rows(item),
            view: number - item.first_view,
        })
    }

    fn rows(&self, item: Item<'a>) -> Rows<'_, 'a> {
        let [words, slots, handles] = item.starts;
        Rows {
            origin: Area::Item.item(item.first_view),
            words: &self.rows.words[words..],
            slots: &self.rows.slots[slots..],
            handles: &self.rows.handles[handles..],
        }
    }
}

impl<'a> ItemView<'_, 'a> {
    pub fn open(self) -> Option<Contents<'a>> {
        self.views.open(self.rows, self.view)
    }

    pub fn read(self, offset: usize, out: &mut [u8]) -> Result<(), Fault> {
        out.fill(0);
        self.views.read(self.rows, self.view, offset, out)
    }

    pub fn collection(self) -> Result<Collection<'a>, Fault> {
        self.views.collection(self.rows, self.view)
    }
}
