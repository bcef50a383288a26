//! Loads and stores. Every direct access that an instruction makes is decided here.
//!
//! Where the analysis knows the address, it is checked now and the register is not used. Where it
//! only guesses the area, the code checks the guess and calls the runtime if it was wrong.

#![deny(unsafe_code)]

use std::mem::offset_of;
use std::ptr;
use std::sync::Arc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, Value};

use super::arithmetic::{int_type, narrow, widen};
use super::emit::{Base, CHECKED, STACK, Translator};
use super::runtime;
use crate::bpf::address::{self, Area};
use crate::bpf::check::analysis::known::Known;
use crate::bpf::check::analysis::{Fact, Text};
use crate::bpf::error::Fault;
use crate::bpf::isa::insn::Access;
use crate::bpf::maps::{MapKind, Storage};
use crate::bpf::run::vm::input::Input;
use crate::bpf::run::vm::machine::Machine;
use crate::bpf::run::vm::stack::STACK_BYTES;
use crate::bpf::schema::{self, Arguments, Field, NO_TEXT, Slot, Stored};
use crate::bpf::size::Size;

const ARGS: i32 = (offset_of!(Machine, arguments) + Arguments::BLOCK) as i32;
const INPUT: i32 = (offset_of!(Machine, input) + Input::START) as i32;
pub const INPUT_LEN: i32 = (offset_of!(Machine, input) + Input::LEN) as i32;

/// How an access gets to memory.
enum Route {
    /// At this host address.
    Direct(Value),
    /// At this host address, unless a check has branched to the block.
    Guarded(Value, Block),
    Runtime,
}

impl<'a> Translator<'a> {
    /// Gives a value of the access's own width.
    pub fn load(&mut self, from: Access, fact: Fact, nullable: bool) -> Value {
        if let Fact::Gives(field) = fact {
            let value = self.fetch(field);
            return narrow(&mut self.b, from.size, value);
        }
        let ty = int_type(from.size);
        let slowly = |this: &mut Self| {
            let (size, nullable) = (
                this.constant(from.size as u64),
                this.constant(nullable.into()),
            );
            let arguments = [this.address(from), size, nullable];
            let value = this.call_fallible(runtime::load as _, &arguments);
            narrow(&mut this.b, from.size, value)
        };
        match self.route(from, fact, false) {
            Route::Direct(host) => self.b.ins().load(ty, CHECKED, host, 0),
            Route::Runtime => slowly(self),
            Route::Guarded(host, missed) => {
                let done = self.b.create_block();
                let value = self.b.ins().load(ty, CHECKED, host, 0);
                self.b.ins().jump(done, &[value.into()]);
                self.continue_in(missed);
                let value = slowly(self);
                self.b.ins().jump(done, &[value.into()]);
                let value = self.b.append_block_param(done, ty);
                self.continue_in(done);
                value
            }
        }
    }

    pub fn store(&mut self, to: Access, fact: Fact, value: Value) {
        let directly = |this: &mut Self, host| {
            let value = narrow(&mut this.b, to.size, value);
            this.b.ins().store(CHECKED, value, host, 0);
        };
        let slowly = |this: &mut Self| {
            let arguments = [this.address(to), this.constant(to.size as u64), value];
            this.call_fallible(runtime::store as _, &arguments);
        };
        match self.route(to, fact, true) {
            Route::Direct(host) => directly(self, host),
            Route::Runtime => slowly(self),
            Route::Guarded(host, missed) => {
                let done = self.b.create_block();
                directly(self, host);
                self.b.ins().jump(done, &[]);
                self.continue_in(missed);
                slowly(self);
                self.b.ins().jump(done, &[]);
                self.continue_in(done);
            }
        }
    }

    /// The program's address for an access.
    pub fn address(&mut self, access: Access) -> Value {
        let base = self.get(access.base);
        self.b.ins().iadd_imm_s(base, i64::from(access.offset))
    }

    pub fn fetch(&mut self, field: Field) -> Value {
        match field {
            Field::Const(value) => self.constant(value),
            Field::Stored(stored) => self.load_stored(stored),
            Field::Pointer { to, present } => {
                let present = self.load_stored(present);
                let (to, null) = (self.constant(to), self.constant(0));
                self.b.ins().select(present, to, null)
            }
            Field::Case { to, tag, index } => {
                let tag = self.load_stored(tag);
                let is_live = self.b.ins().icmp_imm_u(IntCC::Equal, tag, i64::from(index));
                let (to, null) = (self.constant(to), self.constant(0));
                self.b.ins().select(is_live, to, null)
            }
            Field::Call { get, at, extra } => {
                let block = self.block_of_arguments();
                let arguments = [
                    self.b.ins().iadd_imm_u(block, i64::from(at)),
                    self.constant(extra),
                ];
                let [value, fault] = self.call_giving(get as _, &arguments);
                self.exit_with(fault);
                value
            }
        }
    }

    pub fn block_of_arguments(&mut self) -> Value {
        match self.base {
            Base::Machine(_) => self.field(I64, ARGS),
            Base::Quick { block, .. } => block,
        }
    }

    /// `map_lookup_elem`, if the key is within the part of the frame that is zeroed on entry.
    pub fn find(&mut self, index: u8, key: i16) -> Option<Value> {
        let map = self.unit.program.env.maps.get(usize::from(index))?;
        if key < -(self.depth as i16) || i64::from(key) + map.key_size() as i64 > 0 {
            return None;
        }
        let key = self.frame_address(key);
        let first = self.constant(Area::Map(index).base());
        let size = Size::from_bytes(map.key_size() as u64);
        Some(match (map.shape.kind, map.plain_index(), size) {
            (MapKind::Array, _, Some(size)) => {
                let slot = self.load_at(key, 0, size);
                let slots = i64::from(map.slots);
                let exists = (self.b.ins()).icmp_imm_u(IntCC::UnsignedLessThan, slot, slots);
                let distance = self.b.ins().ishl_imm_u(slot, 32);
                let (value, null) = (self.b.ins().iadd(first, distance), self.constant(0));
                self.b.ins().select(exists, value, null)
            }
            (_, Some(index), Some(size)) => {
                let index = self.constant(ptr::from_ref(index).expose_provenance() as u64);
                let key = self.load_at(key, 0, size);
                self.call(runtime::find_word as _, &[index, key, first])
            }
            _ => {
                let map = self.constant(Arc::as_ptr(map).expose_provenance() as u64);
                self.call(runtime::find as _, &[map, key, first])
            }
        })
    }

    fn load_stored(&mut self, stored: Stored) -> Value {
        let block = self.block_of_arguments();
        let object = match stored.within {
            schema::Within::Block => block,
            schema::Within::Reference(at) => self.load_at(block, at, Size::Double),
            schema::Within::Optional(at) => {
                let object = self.load_at(block, at, Size::Double);
                self.unknown_if_zero(object);
                object
            }
        };
        let value = self.load_at(object, stored.offset, stored.size);
        match stored.known {
            schema::Known::Always => {}
            schema::Known::Flag { offset, mask } => {
                let flags = self.load_at(object, offset, Size::Byte);
                let flag = self.b.ins().band_imm_u(flags, i64::from(mask));
                self.unknown_if_zero(flag);
            }
        }
        value
    }

    pub fn load_at(&mut self, object: Value, offset: u32, size: Size) -> Value {
        let address = self.b.ins().iadd_imm_u(object, i64::from(offset));
        let value = self.b.ins().load(int_type(size), CHECKED, address, 0);
        widen(&mut self.b, size, false, value)
    }

    fn unknown_if_zero(&mut self, value: Value) {
        let is_unknown = self.b.ins().icmp_imm_u(IntCC::Equal, value, 0);
        self.exit_if(is_unknown, Fault::Unknown);
    }

    /// Whether an access this far from the frame pointer is within the part zeroed on entry.
    pub fn in_frame(&self, offset: i16, size: Size) -> bool {
        (-(self.depth as i16)..=-(size as i16)).contains(&offset)
    }

    fn route(&mut self, access: Access, fact: Fact, writes: bool) -> Route {
        let known = match fact {
            Fact::At(known) => known,
            Fact::Reads(text) => return self.text_at(text),
            _ => return Route::Runtime,
        };
        let route = match (known, known.area()) {
            (Known::Frame(offset), _) => (self.in_frame(offset, access.size))
                .then(|| Route::Direct(self.frame_address(offset))),
            (Known::Const(address), Some(Area::Input)) => {
                Some(self.input_at(address - Area::Input.base(), access.size))
            }
            (Known::Const(address), Some(Area::Map(index))) => {
                let map = self.map(index, access.size, writes);
                map.and_then(|map| self.map_at(map, address, access.size))
            }
            (Known::Near(_), Some(Area::Stack)) if self.depth >= access.size.bytes() => {
                Some(self.near_stack(access))
            }
            (Known::Near(_), Some(Area::View)) if access.size == Size::Byte && !writes => {
                self.near_text(access)
            }
            (Known::Near(_), Some(Area::Input)) => Some(self.near_input(access)),
            (Known::Near(_), Some(area @ Area::Map(index))) => {
                let map = self.map(index, access.size, writes);
                map.map(|map| self.near_map(map, area, access))
            }
            _ => None,
        };
        route.unwrap_or(Route::Runtime)
    }

    /// The map, if an access of this kind could succeed in it.
    fn map(&self, index: u8, size: Size, writes: bool) -> Option<&'a Storage> {
        let map = self.unit.program.env.maps.get(usize::from(index))?;
        (size.bytes() <= map.value_size() && !(writes && map.shape.read_only)).then_some(map)
    }

    fn map_at(&mut self, map: &Storage, address: u64, size: Size) -> Option<Route> {
        let (slot, offset) = address::split(address);
        let (at, room) = map.locate(slot, offset)?;
        let host = map.values.as_ptr().expose_provenance() + at;
        (size.bytes() <= room).then(|| Route::Direct(self.constant(host as u64)))
    }

    fn near_map(&mut self, map: &Storage, area: Area, access: Access) -> Route {
        let within = self.within(area, access);
        let slot = self.b.ins().ushr_imm_u(within, 32);
        let offset = self.b.ins().band_imm_u(within, i64::from(u32::MAX));
        let missed = self.missed();
        let slots = self.constant(map.slots.into());
        self.guard(IntCC::UnsignedLessThan, slot, slots, missed);
        let last = self.constant((map.value_size() - access.size.bytes()) as u64);
        self.guard(IntCC::UnsignedLessThanOrEqual, offset, last, missed);
        let value = self.b.ins().imul_imm_u(slot, map.stride as i64);
        let at = self.b.ins().iadd(value, offset);
        let start = map.values.as_ptr().expose_provenance();
        Route::Guarded(self.b.ins().iadd_imm_u(at, start as i64), missed)
    }

    /// The host's address and the length of the text whose slot is this far into the block.
    pub fn open_slot(&mut self, slot: Value, missed: Block) -> (Value, Value) {
        let block = self.block_of_arguments();
        let slot = self.b.ins().iadd(block, slot);
        let (start, null) = (
            self.load_at(slot, Slot::START, Size::Double),
            self.constant(0),
        );
        self.guard(IntCC::NotEqual, start, null, missed);
        (start, self.load_at(slot, Slot::LEN, Size::Double))
    }

    fn text_at(&mut self, Text { slot, offset, .. }: Text) -> Route {
        let (slot, offset) = (self.constant(slot.into()), self.constant(offset.into()));
        let missed = self.missed();
        self.byte_of_text(slot, offset, missed)
    }

    fn near_text(&mut self, access: Access) -> Option<Route> {
        let texts = self.unit.program.hook.views.texts();
        texts.iter().find(|&&slot| slot != NO_TEXT)?;
        let within = self.within(Area::View, access);
        let view = self.b.ins().ushr_imm_u(within, 32);
        let offset = self.b.ins().band_imm_u(within, i64::from(u32::MAX));
        let (missed, views) = (self.missed(), self.constant(texts.len() as u64));
        self.guard(IntCC::UnsignedLessThan, view, views, missed);
        let entry = self.b.ins().imul_imm_u(view, size_of::<u32>() as i64);
        let entry = (self.b.ins()).iadd_imm_u(entry, texts.as_ptr().expose_provenance() as i64);
        let (slot, none) = (
            self.load_at(entry, 0, Size::Word),
            self.constant(NO_TEXT.into()),
        );
        self.guard(IntCC::NotEqual, slot, none, missed);
        Some(self.byte_of_text(slot, offset, missed))
    }

    /// What a NUL means is for the runtime to say.
    fn byte_of_text(&mut self, slot: Value, offset: Value, missed: Block) -> Route {
        let (start, len) = self.open_slot(slot, missed);
        self.guard(IntCC::UnsignedLessThan, offset, len, missed);
        let host = self.b.ins().iadd(start, offset);
        let (byte, nul) = (self.load_at(host, 0, Size::Byte), self.constant(0));
        self.guard(IntCC::NotEqual, byte, nul, missed);
        Route::Guarded(host, missed)
    }

    /// `offset` is below 2^56, so adding the size cannot wrap.
    fn input_at(&mut self, offset: u64, size: Size) -> Route {
        let (len, end) = (
            self.field(I64, INPUT_LEN),
            self.constant(offset + size as u64),
        );
        let beyond = self.b.ins().icmp(IntCC::UnsignedLessThan, len, end);
        self.exit_if(beyond, Fault::OutOfBounds);
        let start = self.field(I64, INPUT);
        Route::Direct(self.b.ins().iadd_imm_u(start, offset as i64))
    }

    fn near_input(&mut self, access: Access) -> Route {
        let (offset, len) = (self.within(Area::Input, access), self.field(I64, INPUT_LEN));
        let missed = self.missed();
        self.guard(IntCC::UnsignedLessThan, offset, len, missed);
        let end = self.b.ins().iadd_imm_u(offset, access.size as i64);
        self.guard(IntCC::UnsignedLessThanOrEqual, end, len, missed);
        let start = self.field(I64, INPUT);
        Route::Guarded(self.b.ins().iadd(start, offset), missed)
    }

    /// Accepts the zeroed part of this frame, and the callers' frames above it.
    fn near_stack(&mut self, access: Access) -> Route {
        let offset = self.within(Area::Stack, access);
        let missed = self.missed();
        let bottom = self.b.ins().iadd_imm_s(self.frame, -(self.depth as i64));
        self.guard(IntCC::UnsignedGreaterThanOrEqual, offset, bottom, missed);
        let last = self.constant((STACK_BYTES - access.size.bytes()) as u64);
        self.guard(IntCC::UnsignedLessThanOrEqual, offset, last, missed);
        let machine = self.machine();
        let host = self.b.ins().iadd(machine, offset);
        Route::Guarded(self.b.ins().iadd_imm_s(host, i64::from(STACK)), missed)
    }

    /// The distance of an access from the start of `area`. It is huge for any other area.
    fn within(&mut self, area: Area, access: Access) -> Value {
        let address = self.address(access);
        (self.b.ins()).iadd_imm_s(address, area.base().wrapping_neg() as i64)
    }

    pub fn missed(&mut self) -> Block {
        let block = self.b.create_block();
        self.b.set_cold_block(block);
        block
    }

    pub fn guard(&mut self, code: IntCC, left: Value, right: Value, missed: Block) {
        let (holds, next) = (self.b.ins().icmp(code, left, right), self.b.create_block());
        self.b.ins().brif(holds, next, &[], missed, &[]);
        self.continue_in(next);
    }
}
