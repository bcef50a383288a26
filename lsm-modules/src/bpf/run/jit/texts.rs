//! The helpers for strings and collections, where the analysis knows enough to do without a machine.
//!
//! Only answers are made here. Whatever may be a fault is left to the helper itself.

#![deny(unsafe_code)]

use std::ptr;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, Value};

use super::answers::{self, NO_ANSWER, Question};
use super::emit::Translator;
use crate::bpf::check::analysis::{Fact, Literal, Text};
use crate::bpf::error::Fault;
use crate::bpf::isa::helper::Helper;
use crate::bpf::size::{Size, word};

impl Translator<'_> {
    /// `None` if the helper is to be called as any other is.
    pub fn text_helper(&mut self, helper: Helper, fact: Fact) -> Option<Value> {
        let text = match fact {
            Fact::Measures(text) | Fact::Tests { text, .. } | Fact::Orders { text, .. } => text,
            Fact::Asks(_) | Fact::AsksForNumber if self.is_quick() => {
                return Some(self.ask(helper, fact));
            }
            _ => return None,
        };
        let (missed, done) = (self.missed(), self.b.create_block());
        let [pointer, ..] = self.arguments();
        let (start, len) = self.open(text, pointer, missed);
        let result = match fact {
            Fact::Tests { literal, .. } => self.test(helper, (start, len), literal),
            Fact::Orders { literal, size, .. } => self.order((start, len), literal, size, missed),
            _ => len,
        };
        let fuel = fact.text_fuel();
        if fuel != 0 && !self.is_quick() {
            self.spend(fuel);
        }
        self.b.ins().jump(done, &[result.into()]);
        self.continue_in(missed);
        if self.is_quick() {
            self.give_up();
        } else {
            let result = self.call_any_helper(helper);
            self.b.ins().jump(done, &[result.into()]);
        }
        Some(self.meet(done))
    }

    /// The host's address and the length of the rest of a text.
    fn open(&mut self, text: Text, pointer: Value, missed: Block) -> (Value, Value) {
        if text.may_be_null {
            let null = self.constant(0);
            self.guard(IntCC::NotEqual, pointer, null, missed);
        }
        let slot = self.constant(text.slot.into());
        let (start, len) = self.open_slot(slot, missed);
        if text.offset == 0 {
            return (start, len);
        }
        let offset = self.constant(text.offset.into());
        self.guard(IntCC::UnsignedLessThanOrEqual, offset, len, missed);
        let start = self.b.ins().iadd(start, offset);
        (start, self.b.ins().isub(len, offset))
    }

    fn test(&mut self, helper: Helper, (start, len): (Value, Value), literal: Literal) -> Value {
        let wanted = self.bytes(literal);
        let fits = match helper {
            Helper::Equals => IntCC::Equal,
            _ => IntCC::UnsignedGreaterThanOrEqual,
        };
        let (size, no) = (self.constant(literal.len.into()), self.constant(0));
        let (compare, done) = (self.b.create_block(), self.b.create_block());
        let fits = self.b.ins().icmp(fits, len, size);
        self.b.ins().brif(fits, compare, &[], done, &[no.into()]);
        self.continue_in(compare);
        let mut start = start;
        if helper == Helper::EndsWith {
            let end = self.b.ins().iadd(start, len);
            start = self.b.ins().isub(end, size);
        }
        let mut differences = no;
        for (at, size) in pieces(wanted.len()) {
            let found = self.load_at(start, at as u32, size);
            let wanted = self.constant(word(&wanted[at..][..size.bytes()]));
            let difference = self.b.ins().bxor(found, wanted);
            differences = self.b.ins().bor(differences, difference);
        }
        let is_same = self.b.ins().icmp(IntCC::Equal, differences, no);
        let is_same = self.b.ins().uextend(I64, is_same);
        self.b.ins().jump(done, &[is_same.into()]);
        self.meet(done)
    }

    /// `strncmp`, which looks as far as the literal's NUL if `size` lets it.
    fn order(
        &mut self,
        (start, len): (Value, Value),
        literal: Literal,
        size: u32,
        missed: Block,
    ) -> Value {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        let mut wanted = self.bytes(literal);
        wanted.extend((size > literal.len).then_some(0));
        let (short, done) = (self.missed(), self.b.create_block());
        let needed = self.constant(wanted.len() as u64);
        self.guard(IntCC::UnsignedGreaterThanOrEqual, len, needed, short);

        let zero = self.constant(0);
        let (mut order, mut nuls) = (zero, zero);
        // The first word that differs decides, so it comes last.
        for (index, wanted) in wanted.chunks(8).enumerate().rev() {
            let mut found = zero;
            for (at, size) in pieces(wanted.len()) {
                let piece = self.load_at(start, (8 * index + at) as u32, size);
                let piece = self.b.ins().ishl_imm_u(piece, 8 * at as i64);
                found = self.b.ins().bor(found, piece);
            }
            // Taking one from each byte sets a top bit that was clear only if some byte is zero.
            let ones = ONES >> (8 * (8 - wanted.len()));
            let less = self.b.ins().iadd_imm_s(found, ones.wrapping_neg() as i64);
            let borrowed = self.b.ins().band_not(less, found);
            let tops = self.constant(ones << 7);
            let nul = self.b.ins().band(borrowed, tops);
            nuls = self.b.ins().bor(nuls, nul);

            let found = self.b.ins().bswap(found);
            let wanted = self.constant(word(wanted).swap_bytes());
            let [above, below] =
                [IntCC::UnsignedGreaterThan, IntCC::UnsignedLessThan].map(|code| {
                    let holds = self.b.ins().icmp(code, found, wanted);
                    self.b.ins().uextend(I64, holds)
                });
            let here = self.b.ins().isub(above, below);
            order = match order == zero {
                true => here,
                false => self.b.ins().select(here, here, order),
            };
        }
        self.guard(IntCC::Equal, nuls, zero, missed);
        self.b.ins().jump(done, &[order.into()]);

        self.continue_in(short);
        let [literal, literal_len] = self.literal(literal);
        let order = self.call(answers::order as _, &[start, len, literal, literal_len]);
        let none = self.constant(NO_ANSWER);
        self.guard(IntCC::NotEqual, order, none, missed);
        self.b.ins().jump(done, &[order.into()]);
        self.meet(done)
    }

    /// Only for the quick form, since it counts no fuel.
    fn ask(&mut self, helper: Helper, fact: Fact) -> Value {
        let [whole, _, register, ..] = self.arguments();
        let hook = ptr::from_ref(self.unit.program.hook).expose_provenance();
        let (hook, block) = (self.constant(hook as u64), self.block_of_arguments());
        let helper = self.constant(helper as u64);
        let answer = if let Fact::Asks(Some(literal)) = fact {
            let [start, len] = self.literal(literal);
            let arguments = [hook, block, helper, whole, start, len];
            self.call(answers::ask_with_literal as _, &arguments)
        } else {
            let question = self.constant(match fact {
                Fact::AsksForNumber => Question::Number as u64,
                _ => Question::Text as u64,
            });
            let arguments = [hook, block, helper, whole, register, question];
            self.call(answers::ask as _, &arguments)
        };
        let is_none = self
            .b
            .ins()
            .icmp_imm_s(IntCC::Equal, answer, NO_ANSWER as i64);
        self.exit_if(is_none, Fault::UnknownHelper);
        answer
    }

    /// Goes on in a block to which each way brings a value.
    fn meet(&mut self, block: Block) -> Value {
        let value = self.b.append_block_param(block, I64);
        self.continue_in(block);
        value
    }

    fn bytes(&self, Literal { map, at, len }: Literal) -> Vec<u8> {
        let mut bytes = vec![0; len as usize];
        let map = &self.unit.program.env.maps[usize::from(map)];
        map.values.read(at as usize, &mut bytes);
        bytes
    }

    /// Its address in the host, and its length.
    fn literal(&mut self, Literal { map, at, len }: Literal) -> [Value; 2] {
        let values = &self.unit.program.env.maps[usize::from(map)].values;
        let start = values.as_ptr().expose_provenance() + at as usize;
        [self.constant(start as u64), self.constant(len.into())]
    }
}

/// The fewest loads that cover `len` bytes and no others. The last may overlap the one before.
fn pieces(len: usize) -> impl Iterator<Item = (usize, Size)> {
    let size = match len {
        ..2 => Size::Byte,
        2..4 => Size::Half,
        4..8 => Size::Word,
        _ => Size::Double,
    };
    let starts = (0..len).step_by(size.bytes());
    starts.map(move |at| (at.min(len - size.bytes()), size))
}
