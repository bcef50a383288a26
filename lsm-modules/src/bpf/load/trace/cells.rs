//! What a stretch of memory may hold.

use std::ops::Range;

use super::value::{Join, Number, Value};

pub const WORD: i32 = 8;
pub const WHOLE: Number = Number::Exactly(WORD as u64);

/// Some bytes that were written together.
#[derive(Clone, PartialEq)]
pub struct Cell {
    pub bytes: Range<i32>,
    pub value: Value,
}

impl Cell {
    fn key(&self) -> (i32, i32) {
        (self.bytes.start, self.bytes.end)
    }

    pub fn overlaps(&self, bytes: &Range<i32>) -> bool {
        self.bytes.start < bytes.end && bytes.start < self.bytes.end
    }

    /// The part of it that is among `bytes`.
    pub fn within(&self, bytes: &Range<i32>) -> Option<Self> {
        let part = self.bytes.start.max(bytes.start)..self.bytes.end.min(bytes.end);
        (!part.is_empty()).then(|| Self {
            value: self.value.seen(&self.bytes, &part),
            bytes: part,
        })
    }

    pub fn moved(mut self, by: i32) -> Self {
        self.bytes = self.bytes.start.saturating_add(by)..self.bytes.end.saturating_add(by);
        self
    }
}

/// A stretch of memory. Bytes in no cell are ordinary data, and cells from different paths may
/// overlap.
#[derive(Clone, Default, PartialEq)]
pub struct Cells(Vec<Cell>);

impl Cells {
    pub fn one(len: i32, value: Value) -> Self {
        let bytes = 0..len;
        Self::from_iter([Cell { bytes, value }])
    }

    pub fn iter(&self) -> impl Iterator<Item = &Cell> {
        self.0.iter()
    }

    /// What a load of the first `len` bytes gives.
    pub fn value(&self, len: i32) -> Value {
        let value = |cell: &Cell| cell.value.seen(&cell.bytes, &(0..len));
        let joined = (self.iter().map(value)).reduce(|a, b| a.join(&b, Join::Exactly));
        joined.unwrap_or(Value::ANY)
    }

    /// What may be in any of its bytes.
    pub fn scrambled(&self) -> Value {
        let values = self.iter().map(|cell| cell.value.scrambled());
        values.fold(Value::ANY, |a, b| a.join(&b, Join::Exactly))
    }

    pub fn without(&self, bytes: &Range<i32>) -> impl Iterator<Item = Cell> {
        let sides = [i32::MIN..bytes.start, bytes.end..i32::MAX];
        (self.iter())
            .flat_map(move |cell| sides.clone().map(|side| cell.within(&side)))
            .flatten()
    }

    pub fn join(&self, other: &Self, how: Join) -> Self {
        let joined = self.iter().map(|cell| Cell {
            bytes: cell.bytes.clone(),
            value: (cell.value).join(other.find(cell).unwrap_or(&Value::ANY), how),
        });
        let new = other.iter().filter(|cell| self.find(cell).is_none());
        let new = new.map(|cell| Cell {
            bytes: cell.bytes.clone(),
            value: cell.value.clone().blurred(),
        });
        joined.chain(new).collect()
    }

    fn find(&self, like: &Cell) -> Option<&Value> {
        let found = self.0.binary_search_by_key(&like.key(), Cell::key);
        Some(&self.0[found.ok()?].value)
    }

    pub fn weight(&self) -> usize {
        self.iter().map(|cell| cell.value.weight()).sum()
    }
}

impl FromIterator<Cell> for Cells {
    fn from_iter<I: IntoIterator<Item = Cell>>(cells: I) -> Self {
        let is_notable = |cell: &Cell| !cell.bytes.is_empty() && cell.value != Value::ANY;
        let mut cells: Vec<_> = cells.into_iter().filter(is_notable).collect();
        cells.sort_by_key(Cell::key);
        cells.dedup_by(|later, kept| {
            let is_same = later.bytes == kept.bytes;
            if is_same {
                kept.value = kept.value.join(&later.value, Join::Exactly);
            }
            is_same
        });
        Self(cells)
    }
}

/// What is `written` already, after `cells` were written somewhere among `bytes`.
pub fn indexed_write(
    mut written: Vec<Cell>,
    bytes: Range<i32>,
    len: Number,
    cells: &Cells,
) -> Vec<Cell> {
    for cell in written.iter_mut().filter(|cell| cell.overlaps(&bytes)) {
        cell.value.number = Number::ANY;
    }
    if len == WHOLE {
        let value = cells.value(WORD).blurred();
        written.extend(bytes.step_by(WORD as usize).map(|start| Cell {
            bytes: start..start.saturating_add(WORD),
            value: value.clone(),
        }));
    } else {
        let value = cells.scrambled();
        written.push(Cell { bytes, value });
    }
    written
}
