//! The values of per-CPU arrays, which a run has to itself as it has its stack.
//!
//! Unlike the stack, one starts with whatever an earlier run left there. So this keeps count of
//! the bytes that the current run is sure to have written, and vouches for those alone.

use std::ops::Range;

use super::cells::{Cell, Cells, indexed_write};
use super::value::{Join, Number, Value};
use crate::bpf::limits::FRAME_BYTES;

const ALL: Range<i32> = i32::MIN..i32::MAX;

#[derive(Clone, Default, PartialEq)]
pub struct Scratch {
    cells: Cells,
    /// In order, and apart.
    written: Vec<Range<i32>>,
}

impl Scratch {
    /// The parts of `bytes` that may be as an earlier run left them.
    pub fn unwritten(&self, bytes: Range<i32>) -> Vec<Range<i32>> {
        without(&[bytes], &self.written)
    }

    /// What this run has put among `bytes`.
    pub fn cells(&self, bytes: &Range<i32>) -> Cells {
        let own = |cell: &&Cell| cell.overlaps(bytes);
        self.cells.iter().filter(own).cloned().collect()
    }

    /// Takes in a write that fills `bytes`.
    pub fn write(&mut self, bytes: Range<i32>, cells: &Cells) {
        // Numbers are left out, since a value may hold many more than a frame.
        let new = cells.iter().map(|cell| {
            let (bytes, value) = (cell.bytes.clone(), cell.value.clone().blurred());
            Cell { bytes, value }
        });
        let new = new.map(|cell| cell.moved(bytes.start));
        self.cells = self.cells.without(&bytes).chain(new).collect();
        self.written = without(&[ALL], &without(&self.unwritten(ALL), &[bytes]));
    }

    /// Takes in a write of `len` somewhere among `bytes`.
    pub fn write_among(&mut self, bytes: Range<i32>, len: Number, cells: &Cells) {
        if bytes.len() <= FRAME_BYTES {
            let old = self.cells.iter().cloned().collect();
            self.cells = Cells::from_iter(indexed_write(old, bytes, len, cells));
        } else if cells.scrambled() != Value::ANY {
            self.forget(bytes);
        }
    }

    /// Stops vouching for `bytes`.
    pub fn forget(&mut self, bytes: Range<i32>) {
        self.written = without(&self.written, &[bytes]);
    }

    pub fn join(&self, other: &Self, how: Join) -> Self {
        Self {
            cells: self.cells.join(&other.cells, how),
            written: without(&self.written, &other.unwritten(ALL)),
        }
    }

    pub fn addresses(&self) -> usize {
        (self.cells.iter().filter(|cell| cell.value.shows_address())).count()
    }

    pub fn weight(&self) -> usize {
        1 + self.cells.weight() + self.written.len()
    }
}

/// What is left of `ranges` once `holes` are cut out. Both are in order.
fn without(ranges: &[Range<i32>], holes: &[Range<i32>]) -> Vec<Range<i32>> {
    let mut left = Vec::new();
    for range in ranges {
        let mut start = range.start;
        let near = holes[holes.partition_point(|hole| hole.end <= start)..].iter();
        for hole in near
            .take_while(|hole| hole.start < range.end)
            .filter(|hole| !hole.is_empty())
        {
            left.push(start..hole.start);
            start = hole.end;
        }
        left.push(start..range.end);
    }
    left.retain(|range| !range.is_empty());
    left
}
