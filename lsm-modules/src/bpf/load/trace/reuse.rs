//! Slots that a compiler gives first to a temporary pointer and then to a buffer.
//!
//! `BPF_CORE_READ` leaves a pointer on the stack. If a buffer in the same place is then filled to a
//! length that is not known, some of the pointer may be left, and a correct program does not read
//! that far. The same instructions can be a struct that starts with a pointer. So the slot is taken
//! for a buffer's only if it had no initialiser, and only for reads that can stop where the data ends.

use super::Tracer;
use super::cells::{Cell, WHOLE, WORD};
use super::state::State;
use super::value::{Number, Pointer, Region, Value};
use crate::bpf::isa::insn::{Insn, Reg};
use crate::bpf::size::Size;

impl Tracer<'_> {
    /// Whether a helper fills `slot` only for the next instructions to load it.
    pub(super) fn is_temporary(&self, state: &State, slot: &Value) -> bool {
        let is_zero = |cell: &Cell| cell.value.number == Number::Exactly(0);
        self.is_loaded_next(slot) && !self.touches(state, slot, WHOLE, is_zero)
    }

    /// Whether the instructions after the current one go straight on to load the word at `slot`.
    fn is_loaded_next(&self, slot: &Value) -> bool {
        let [slot] = slot.pointers() else {
            return false;
        };
        let is_load = |pc: usize| {
            matches!(self.of.examined.code.insns[pc], Insn::Load { from, .. }
                if from.base == Reg::FRAME
                    && from.size == Size::Double
                    && Some(from.offset.into()) == slot.span.exact())
        };
        slot.region == Region::Frame(self.calls.len() as u8 - 1)
            && (self.pc + 1..self.straight_line(16).end).any(is_load)
    }

    /// A compiler gives a buffer the slot of a temporary that is no longer in use. That shows when
    /// the buffer is filled from the same place, to a length that is not known.
    pub(super) fn reused(&self, cell: &Cell, to: Pointer, len: Number) -> Cell {
        let mut cell = cell.clone();
        // Words may be pointers, in an array whose first element is in use.
        if cell.value.taint.temporary
            && len != WHOLE
            && to.span.first <= cell.bytes.start
            && cell.bytes.end <= self.covered(to, len).end
            && cell.bytes.end <= self.variable(to).start.saturating_add(WORD)
        {
            cell.value = Value::ANY;
            cell.value.taint.reused = true;
        }
        cell
    }

    /// Notes a load of one byte, and says whether it is to be taken for part of an address.
    pub(super) fn reads_leftover(&self, state: &mut State, from: &Value) -> bool {
        if !self.touches(state, from, Number::Exactly(1), |cell| {
            cell.value.taint.reused
        }) {
            return false;
        }
        state.blind_bytes = (state.blind_bytes + 1).min(WORD as u8);
        state.blind_bytes == WORD as u8
    }

    fn touches(&self, state: &State, at: &Value, len: Number, is: impl Fn(&Cell) -> bool) -> bool {
        at.addresses().any(|pointer| {
            let Region::Frame(depth) = pointer.region else {
                return false;
            };
            let (frame, bytes) = (
                state.frames.get(usize::from(depth)),
                self.covered(pointer, len),
            );
            frame.is_some_and(|frame| frame.iter().any(|cell| cell.overlaps(&bytes) && is(cell)))
        })
    }
}

impl State {
    /// Notes a branch. One on data may be the test for a buffer's end. One on constants is the end
    /// of a lap in a loop that reads on whatever the length was.
    pub(super) fn branches_on(&mut self, operands: [&Value; 2]) {
        let is_constant = |value: &Value| match value.pointers() {
            [pointer] => {
                matches!(pointer.region, Region::Frame(_)) && pointer.span.exact().is_some()
            }
            _ => matches!(value.number, Number::Exactly(_)),
        };
        let goes_on = self.blind_bytes > 0 && operands.into_iter().all(is_constant);
        self.blind_bytes = if goes_on { WORD as u8 } else { 0 };
    }
}
