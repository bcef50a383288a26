//! Loads and stores. Every direct access that compiled code makes for a program is decided here.
//!
//! Where the analysis knows the address, it is checked now and the register is not used. Where it
//! only guesses the area, the code checks the guess and calls the runtime if it was wrong.

#![deny(unsafe_code)]

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, Value};

use super::arithmetic::{int_type, narrow, widen};
use super::runtime;
use super::translate::{CHECKED, STACK, Translator};
use crate::bpf::Fault;
use crate::bpf::abi::{Arg, Field, Signature, Stored};
use crate::bpf::address::{self, Area};
use crate::bpf::maps::Storage;
use crate::bpf::vm::analysis::Fact;
use crate::bpf::vm::insn::{Access, Size};
use crate::bpf::vm::known::Known;
use crate::bpf::vm::machine::Machine;
use crate::bpf::vm::slices::{Args, Input};
use crate::bpf::vm::stack::STACK_BYTES;

const ARGS: i32 = (offset_of!(Machine, args) + Args::START) as i32;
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
            Field::Host {
                get,
                arg,
                offset,
                stored,
            } => {
                let count = self.unit.program.signature.map_or(0, Signature::arg_count);
                assert!(usize::from(arg) < count);
                let args = self.field(I64, ARGS);
                let distance = usize::from(arg) * size_of::<Arg<'_>>();
                let arg = self.b.ins().iadd_imm_u(args, distance as i64);
                if let Some(stored) = stored {
                    return self.load_stored(arg, stored);
                }
                let offset = self.constant(offset.into());
                self.call(get as _, &[arg, offset])
            }
        }
    }

    /// An aligned load of the whole integer, as a relaxed atomic one is.
    fn load_stored(&mut self, arg: Value, stored: Stored) -> Value {
        let size = Size::from_bytes(stored.size as u64).expect("an integer's size");
        let (present, absent, done) = (self.b.create_block(), self.missed(), self.b.create_block());
        let object = self.b.ins().load(I64, CHECKED, arg, stored.pointer as i32);
        self.b.ins().brif(object, present, &[], absent, &[]);
        self.continue_in(present);
        let value = self
            .b
            .ins()
            .load(int_type(size), CHECKED, object, stored.offset as i32);
        let value = widen(&mut self.b, size, false, value);
        self.b.ins().jump(done, &[value.into()]);
        self.continue_in(absent);
        let zero = self.constant(0);
        self.b.ins().jump(done, &[zero.into()]);
        let value = self.b.append_block_param(done, I64);
        self.continue_in(done);
        value
    }

    /// Whether an access this far from the frame pointer is within the part zeroed on entry.
    pub fn in_frame(&self, offset: i16, size: Size) -> bool {
        (-(self.depth as i16)..=-(size as i16)).contains(&offset)
    }

    fn route(&mut self, access: Access, fact: Fact, writes: bool) -> Route {
        let Fact::At(known) = fact else {
            return Route::Runtime;
        };
        let route = match (known, known.area()) {
            (Known::Frame(offset), _) => self.in_frame(offset, access.size).then(|| {
                let frame = self.b.ins().iadd(self.machine, self.frame);
                Route::Direct(
                    (self.b.ins()).iadd_imm_s(frame, i64::from(STACK) + i64::from(offset)),
                )
            }),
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
        (size.bytes() <= map.value_size() && !(writes && map.read_only)).then_some(map)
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

    /// `offset` is below 2^56, so adding the size cannot wrap.
    fn input_at(&mut self, offset: u64, size: Size) -> Route {
        let (len, end) = (
            self.field(I64, INPUT_LEN),
            self.constant(offset + size as u64),
        );
        let beyond = self.b.ins().icmp(IntCC::UnsignedLessThan, len, end);
        self.exit_if(beyond, Some(Fault::OutOfBounds));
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
        let host = self.b.ins().iadd(self.machine, offset);
        Route::Guarded(self.b.ins().iadd_imm_s(host, i64::from(STACK)), missed)
    }

    /// The distance of an access from the start of `area`. It is huge for any other area.
    fn within(&mut self, area: Area, access: Access) -> Value {
        let address = self.address(access);
        (self.b.ins()).iadd_imm_s(address, area.base().wrapping_neg() as i64)
    }

    fn missed(&mut self) -> Block {
        let block = self.b.create_block();
        self.b.set_cold_block(block);
        block
    }

    fn guard(&mut self, code: IntCC, left: Value, right: Value, missed: Block) {
        let (holds, next) = (self.b.ins().icmp(code, left, right), self.b.create_block());
        self.b.ins().brif(holds, next, &[], missed, &[]);
        self.continue_in(next);
    }
}
