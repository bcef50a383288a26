//! What reads find, and what writes leave.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use super::Tracer;
use super::budget::Followed;
use super::cells::{Cell, Cells, WHOLE, WORD, indexed_write};
use super::findings::{Bytes, Findings, Objection, Store};
use super::scratch::Scratch;
use super::state::State;
use super::value::{Join, Number, Pointer, Region, ScratchId, Span, Value};
use crate::bpf::limits::FRAME_BYTES;
use crate::bpf::load::fields::NamedField;

const FRAME: Range<i32> = -(FRAME_BYTES as i32)..0;

fn most(len: Number) -> i32 {
    len.most().try_into().unwrap_or(Span::ENDLESS)
}

/// Where an access starts, if both that and its length are known.
fn exact(pointer: Pointer, len: Number) -> Option<i32> {
    pointer
        .span
        .exact()
        .filter(|_| matches!(len, Number::Exactly(_)))
}

impl Tracer<'_> {
    /// `len` bytes that the program may go on to use.
    pub(super) fn read(&mut self, state: &State, from: &Value, len: Number) -> Followed<Cells> {
        for (store, scratch, bytes) in self.stores(from, len) {
            let parts = match scratch.and_then(|id| state.scratch.get(&id)) {
                Some(scratch) => {
                    self.budget.spend(scratch.weight())?;
                    scratch.unwritten(bytes)
                }
                None => vec![bytes],
            };
            for bytes in parts {
                if self.found.read.insert((store, bytes.start, bytes.end)) {
                    self.budget.keep()?;
                }
            }
        }
        self.peek(state, from, len)
    }

    /// The same for bytes that go to the host.
    pub(super) fn peek(&mut self, state: &State, from: &Value, len: Number) -> Followed<Cells> {
        self.take_as_pointer(from);
        let mut all: Option<Cells> = None;
        for pointer in from.addresses() {
            let bytes = self.covered(pointer, len);
            let cells = match pointer.region {
                Region::Argument(route) => Rc::new(self.argument((route, pointer), bytes.clone())?),
                Region::Frame(depth) => {
                    (state.frames.get(usize::from(depth)).cloned()).unwrap_or_default()
                }
                Region::Scratch(id) => match state.scratch.get(&id) {
                    Some(scratch) => {
                        self.budget.spend(scratch.weight())?;
                        Rc::new(scratch.cells(&bytes))
                    }
                    None => Rc::default(),
                },
                _ => Rc::default(),
            };
            self.budget
                .spend(cells.weight() + all.as_ref().map_or(0, Cells::weight))?;
            // A copy has the host's layout, so it can be read as the original can: by name.
            let is_named = matches!(pointer.region, Region::Frame(_))
                && self
                    .field(pointer)
                    .is_some_and(|field| field.record.is_none());
            let found = cells.iter().filter_map(|cell| {
                let mut cell = cell.within(&bytes)?;
                // A read of a fixed length does not stop where a buffer's data does.
                cell.value.taint.address_bits |=
                    cell.value.taint.reused && matches!(len, Number::Exactly(2..));
                (cell.value.taint.temporary, cell.value.taint.reused) = (false, false);
                cell.value.taint.unchecked = cell.value.taint.unchecked.filter(|_| !is_named);
                Some(match exact(pointer, len) {
                    Some(start) => cell.moved(start.saturating_neg()),
                    None => Cell {
                        value: match cell.bytes.len() as u64 == len.most() {
                            true => cell.value.blurred(),
                            false => cell.value.scrambled(),
                        },
                        bytes: 0..most(len),
                    },
                })
            });
            let found: Cells = found.collect();
            all = Some(match all {
                Some(all) => all.join(&found, Join::Exactly),
                None => found,
            });
        }
        Ok(all.unwrap_or_default())
    }

    pub(super) fn write(
        &mut self,
        state: &mut State,
        to: &Value,
        len: Number,
        cells: &Cells,
    ) -> Followed {
        self.take_as_pointer(to);
        self.keep(to, len, cells)?;
        self.write_scratch(state, to, len, cells)?;
        for pointer in to.addresses() {
            let Region::Frame(depth) = pointer.region else {
                continue;
            };
            let Some(frame) = state.frames.get_mut(usize::from(depth)) else {
                continue;
            };
            self.budget.spend(frame.weight() + cells.weight())?;
            let bytes = self.covered(pointer, len);
            let mut written: Vec<_> = match exact(pointer, len) {
                Some(start) => {
                    let new = cells.iter().map(|cell| cell.clone().moved(start));
                    frame.without(&bytes).chain(new).collect()
                }
                None => {
                    state.has_assumed |= pointer.span.descends
                        || bytes.end < pointer.span.last.saturating_add(most(len));
                    let old = frame.iter().map(|cell| self.reused(cell, pointer, len));
                    let bytes = bytes.start.max(FRAME.start)..bytes.end.min(FRAME.end);
                    indexed_write(old.collect(), bytes, len, cells)
                }
            };
            self.budget
                .spend(written.iter().map(|cell| cell.value.weight()).sum())?;
            written.retain_mut(|cell| cell.within(&FRAME).map(|part| *cell = part).is_some());
            let written = Cells::from_iter(written);
            *frame = Rc::new(match to.pointers().len() {
                1 => written,
                _ => frame.join(&written, Join::Exactly),
            });
        }
        Ok(())
    }

    fn write_scratch(
        &mut self,
        state: &mut State,
        to: &Value,
        len: Number,
        cells: &Cells,
    ) -> Followed {
        let is_exact = to.addresses().all(|pointer| exact(pointer, len).is_some());
        for (store, id, bytes) in self.stores(to, len) {
            let Some(id) = id else {
                // It may be one of the same values, by another way.
                for (id, scratch) in &mut state.scratch {
                    self.budget.spend(scratch.weight())?;
                    if match store {
                        Store::Values(map) => map == id.map || map.inner,
                        Store::Records => false,
                        Store::Unknown => true,
                    } {
                        Rc::make_mut(scratch).forget(bytes.clone());
                    }
                }
                continue;
            };
            self.found.parks |= cells.scrambled() != Value::ANY;
            let scratch = state.scratch.entry(id).or_default();
            let mut written = Scratch::clone(scratch);
            match is_exact {
                true => written.write(bytes, cells),
                false => written.write_among(bytes, len, cells),
            }
            self.budget.spend(scratch.weight() + written.weight())?;
            if written.addresses() != scratch.addresses() {
                state.laps = 0;
            }
            *scratch = Rc::new(match to.pointers().len() {
                1 => written,
                _ => scratch.join(&written, Join::Exactly),
            });
        }
        Ok(())
    }

    /// Notes the addresses and missing bits that a write leaves outside the stack.
    fn keep(&mut self, to: &Value, len: Number, cells: &Cells) -> Followed {
        // What is in a map stays where it is from run to run.
        let is_passing = |p: Pointer| matches!(p.region, Region::Argument(_) | Region::Frame(_));
        for (store, _, bytes) in self.stores(to, len) {
            self.budget.spend(cells.weight())?;
            if self.found.written.insert((store, bytes.start, bytes.end)) {
                self.budget.keep()?;
            }
            for Cell { bytes: at, value } in cells.iter() {
                self.take_as_checked(value);
                let is_address = value.addresses().any(is_passing)
                    || value.taint.address_bits
                    || value.taint.nullness;
                let address = is_address.then_some(Objection::Address);
                let missing = value.taint.missing.any().then_some(Objection::Missing);
                // An index may put it anywhere between its first place and its last.
                let start = bytes.start.saturating_add(at.start);
                let end = bytes.end.saturating_sub(most(len).saturating_sub(at.end));
                let place = (store, start, end.max(start.saturating_add(1)));
                let is_made_up = address.or(missing).is_some() || value.is_address();
                if is_made_up && self.found.made_up.insert(place) {
                    self.budget.keep()?;
                }
                for kind in address.into_iter().chain(missing) {
                    if !self.found.kept.contains_key(&(place, kind)) {
                        self.found.kept.insert((place, kind), self.pc);
                        self.budget.keep()?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Notes a use of the keys of the maps whose values are at `entry`, in one set of the findings.
    pub(super) fn note_keys(
        &mut self,
        entry: &Value,
        set: fn(&mut Findings) -> &mut BTreeSet<Bytes>,
    ) -> Followed {
        for (store, ..) in self.stores(entry, Number::Exactly(1)) {
            // They count as a word that no offset into a value reaches.
            if set(&mut self.found).insert((store, i32::MIN, i32::MIN + WORD)) {
                self.budget.keep()?;
            }
        }
        Ok(())
    }

    /// What an access may cover of the memory that outlasts a frame.
    fn stores(&self, at: &Value, len: Number) -> Vec<(Store, Option<ScratchId>, Range<i32>)> {
        let is_near_null = matches!(at.number, Number::Exactly(n) if i32::try_from(n).is_ok());
        if !at.is_address() && !is_near_null {
            return vec![(Store::Unknown, None, 0..Span::ENDLESS)];
        }
        let store = |pointer: Pointer| match pointer.region {
            Region::Value(map) => Some((Store::Values(map), None, self.covered(pointer, len))),
            Region::Scratch(id) => {
                Some((Store::Values(id.map), Some(id), self.covered(pointer, len)))
            }
            Region::Record => Some((Store::Records, None, self.covered(pointer, len))),
            _ => None,
        };
        at.addresses().filter_map(store).collect()
    }

    /// The bytes that an access of `len` may touch.
    pub(super) fn covered(&self, pointer: Pointer, len: Number) -> Range<i32> {
        let Span {
            first,
            last,
            descends,
        } = pointer.span;
        let end = last.saturating_add(most(len));
        if exact(pointer, len).is_some() {
            return first..end;
        }
        // A loop's bound is rounded as a number, and so may fall inside a word.
        let end = match len {
            WHOLE => end.saturating_add(first.wrapping_sub(end).rem_euclid(WORD)),
            _ => end,
        };
        let variable = self.variable(pointer);
        // A bound is often looser than its buffer, but one for an array of words is worth heeding:
        // its elements' addresses are taken too.
        let is_bounded_word = len == WHOLE && end <= FRAME.end;
        let least = match len {
            Number::Exactly(_) => first.saturating_add(most(len)),
            Number::AtMost(_) => first,
        };
        let start = if descends {
            variable.start.min(first)
        } else {
            first
        };
        start..if is_bounded_word {
            end
        } else {
            end.min(variable.end).max(least)
        }
    }

    /// The bytes of the variable or the array that a pointer is in, as far as can be told.
    pub(super) fn variable(&self, pointer: Pointer) -> Range<i32> {
        let is_buffer = |field: &&NamedField| {
            field.is_array || field.record.is_some_and(|id| self.is_fixed(id))
        };
        let (starts, whole): (Option<&Vec<i32>>, _) = match pointer.region {
            Region::Frame(depth) => {
                let function = self.calls.get(usize::from(depth));
                (function.map(|&at| &self.outline.variables[at]), FRAME)
            }
            Region::Value(map) => (self.of.globals.get(&map.index), 0..Span::ENDLESS),
            Region::Argument(_) => match self.field(pointer).filter(is_buffer) {
                Some(array) => (
                    None,
                    pointer.anchor..pointer.anchor.saturating_add(array.size),
                ),
                None => (None, 0..Span::ENDLESS),
            },
            _ => (None, 0..Span::ENDLESS),
        };
        let starts = starts.map_or(&[][..], Vec::as_slice);
        let (before, after) =
            starts.split_at(starts.partition_point(|&at| at <= pointer.span.first));
        *before.last().unwrap_or(&whole.start)..*after.first().unwrap_or(&whole.end)
    }

    /// Objects unless `value` leads where the program means it to.
    pub(super) fn take_as_pointer(&mut self, value: &Value) {
        self.take_as_checked(value);
        self.take_as_known(value.taint.missing);
        if value.taint.address_bits || value.taint.nullness {
            self.object_to_address(|| "it computes a pointer from the bits of an address".into());
        } else if value.taint.parameter && !value.is_address() {
            self.found.object(self.pc, Objection::Address, || {
                "it takes an integer parameter for an address".into()
            });
        }
    }
}
