//! Reads of a host's strings and collections that need no machine.

use super::known::{Known, State};
use super::{Analyser, Fact, Literal, Text};
use crate::bpf::address::{self, Area};
use crate::bpf::isa::helper::{Form, Helper};
use crate::bpf::limits;
use crate::bpf::schema::{NO_TEXT, view_at};

impl Analyser<'_> {
    /// The string or slice that a pointer is sure to be in, unless it is NULL.
    pub(super) fn text(&self, pointer: Known) -> Option<Text> {
        let (Known::Const(address) | Known::OrNull(address)) = pointer else {
            return None;
        };
        let (view, offset) = view_at(address)?;
        let slot = *self.views?.texts().get(view as usize)?;
        (slot != NO_TEXT).then_some(Text {
            slot,
            offset: offset as u32,
            may_be_null: pointer != Known::Const(address),
        })
    }

    pub(super) fn text_helper(&self, helper: Helper, state: &State) -> Option<Fact> {
        use Helper::{Compare, Contains, EndsWith, Equals, Length, StartsWith};
        let [whole, second, part, fourth, _] = state.arguments();
        if whole.area() != Some(Area::View) || self.views?.texts().is_empty() {
            return None;
        }
        let form = |known| match known {
            Known::Const(form) => Some(Form::new(form)),
            _ => None,
        };
        let is_short = |literal: &Literal| literal.len as usize <= limits::INLINE_TEXT_BYTES;
        match (helper, second) {
            (Length, _) => return Some(self.text(whole).map_or(Fact::Asks(None), Fact::Measures)),
            (Compare, Known::Const(size)) if size as u32 > 0 => {
                let size = size as u32;
                let literal = self.string(part, size as usize).filter(is_short)?;
                let text = self.text(whole)?;
                return Some(Fact::Orders {
                    text,
                    literal,
                    size,
                });
            }
            (Equals | StartsWith | EndsWith | Contains, _) if form(second)? == Form::Text => {}
            _ => return None,
        }
        let literal = match form(fourth)? {
            Form::Number if helper == Contains => return Some(Fact::AsksForNumber),
            Form::Text if part.area() == Some(Area::View) => return Some(Fact::Asks(None)),
            Form::Text => self.string(part, usize::MAX)?,
            Form::Literal(len) => {
                let most = self.constant(part)?;
                (len <= most.len).then_some(Literal { len, ..most })?
            }
            Form::Number | Form::IpAddr | Form::Invalid => return None,
        };
        Some(match self.text(whole) {
            Some(text) if helper != Contains && is_short(&literal) => Fact::Tests { text, literal },
            _ => Fact::Asks(Some(literal)),
        })
    }

    /// The constant data at a pointer, as far as a literal may go.
    fn constant(&self, pointer: Known) -> Option<Literal> {
        let Known::Const(address) = pointer else {
            return None;
        };
        let Area::Map(map) = Area::of(address)? else {
            return None;
        };
        let (storage, (slot, offset)) = (
            self.env.maps.get(usize::from(map))?,
            address::split(address),
        );
        let (at, room) = storage.locate(slot, offset)?;
        storage.frozen.then_some(Literal {
            map,
            at: at as u32,
            len: room.min(limits::LITERAL_BYTES) as u32,
        })
    }

    /// The constant string at a pointer, cut to `most` bytes.
    fn string(&self, pointer: Known, most: usize) -> Option<Literal> {
        let all = self.constant(pointer)?;
        let values = &self.env.maps[usize::from(all.map)].values;
        let is_end =
            |&len: &u32| len as usize == most || values.load((all.at + len) as usize, 1) == 0;
        let len = (0..all.len).find(is_end)?;
        Some(Literal { len, ..all })
    }
}
