//! What a call to a function or a helper does to what is known.

use super::known::{Known, State};
use super::{Analyser, Fact};
use crate::bpf::address::{self, Area};
use crate::bpf::isa::helper::{Helper, Iteration};
use crate::bpf::limits::FRAME_BYTES;
use crate::bpf::maps::MapKind;
use crate::bpf::schema::{Field, HostHelper};
use crate::bpf::size::Size;

impl Analyser<'_> {
    pub(super) fn call(&mut self, function: usize, arguments: [Known; 5], state: &mut State) {
        let arguments = arguments.map(|argument| match argument {
            Known::Frame(_) => argument.blur(),
            _ => argument,
        });
        let start = self.code.functions[function].start;
        self.reach(start, &State::entry(arguments));
        state.blur_spills();
    }

    /// Follows a helper into its callback, if it has one that is known.
    pub(super) fn callback(&mut self, number: i32, state: &mut State) -> Option<usize> {
        let iteration = Iteration::new(number).filter(|_| self.code.in_hook)?;
        let [over, Known::Const(callback), context, ..] = state.arguments() else {
            return None;
        };
        let (function, _) = address::split(callback);
        let index = function as usize;
        if callback != Area::Function.item(function) || index >= self.code.functions.len() {
            return None;
        }
        let (any, zero) = (Known::Nothing, Known::Const(0));
        let arguments = match iteration {
            Iteration::Loop => [any, context, zero, zero, zero],
            Iteration::ForEach => [over, any, self.value_of(over), context, zero],
        };
        self.call(index, arguments, state);
        state.returned(Known::Nothing);
        Some(index)
    }

    /// A pointer to a value of the map that `handle` names.
    fn value_of(&self, handle: Known) -> Known {
        let Known::Const(handle) = handle else {
            return Known::Nothing;
        };
        let map = self.env.map(handle).filter(|(_, map)| map.slots != 0);
        map.map_or(Known::Nothing, |(index, _)| Known::Near(Area::Map(index)))
    }

    pub(super) fn host_helper(&self, number: u32, state: &mut State) -> Fact {
        let arguments = state.arguments();
        match self.views.and_then(|views| views.helper(number)) {
            Some(HostHelper::Gives(field)) => {
                state.returned(known(field));
                return Fact::Gives(field);
            }
            Some(HostHelper::Runs {
                writes: Some((buffer, size)),
            }) => {
                state.overwrite(arguments[buffer], arguments[size]);
            }
            _ => {}
        }
        state.returned(Known::Nothing);
        Fact::None
    }

    pub(super) fn helper(&mut self, pc: usize, helper: Helper, state: &mut State) -> Fact {
        if let Some(fact) = self.text_helper(helper, state) {
            state.returned(Known::Nothing);
            return fact;
        }
        let [first, second, third, ..] = state.arguments();
        if let Helper::ProbeRead | Helper::ProbeReadStr = helper {
            let size = match second {
                Known::Const(len) => Size::from_bytes(len),
                _ => None,
            };
            self.note_read(pc, third, size.unwrap_or(Size::Byte));
        }
        if let (Helper::ProbeRead, Known::Frame(to), Known::Const(len)) = (helper, first, second)
            && let Some(size) = Size::from_bytes(len)
            && in_frame(to, size)
            && let Some(field) = self.field(third, size)
        {
            state.store(first, size, known(field));
            state.returned(Known::Const(0));
            return Fact::Copies { field, size, to };
        }
        if let Helper::ProbeRead | Helper::ProbeReadStr = helper {
            state.overwrite(first, second);
        }
        state.returned(match helper {
            Helper::Lookup | Helper::TaskStorageGet | Helper::InodeStorageGet => {
                self.value_of(first)
            }
            _ => Known::Nothing,
        });
        if let (Helper::Lookup, Known::Const(handle), Known::Frame(key)) = (helper, first, second)
            && let Some((map, storage)) = self.env.map(handle)
            && let MapKind::Hash | MapKind::LruHash | MapKind::Array = storage.shape.kind
        {
            return Fact::Finds { map, key };
        }
        Fact::None
    }
}

fn known(field: Field) -> Known {
    match field {
        Field::Const(value) => Known::Const(value),
        Field::Pointer { to, .. } | Field::Case { to, .. } => Known::OrNull(to),
        Field::Stored(_) | Field::Call { .. } => Known::Nothing,
    }
}

fn in_frame(offset: i16, size: Size) -> bool {
    (-(FRAME_BYTES as i16)..=-(size as i16)).contains(&offset)
}
