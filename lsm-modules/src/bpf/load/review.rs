//! The values that a program may find unknown.

use super::link::Linked;
use crate::bpf::check::analysis::Fact;
use crate::bpf::check::program::Examined;
use crate::bpf::isa::decode::CALL;
use crate::bpf::isa::insn::{Insn, Operand};
use crate::bpf::schema::{Views, view_at};

/// The host's warnings about what the program reads and calls.
pub fn doubts(
    linked: &Linked<'_>,
    examined: &Examined,
    views: &dyn Views,
) -> impl Iterator<Item = String> {
    let reads = examined.analysis.reads.values();
    let reads = reads.filter_map(|&(address, size)| {
        let (view, offset) = view_at(address)?;
        views.doubt(view, offset, size)
    });
    let members = linked.records.iter().filter_map(|&(pc, record)| {
        let offset = match (examined.analysis.facts[pc], examined.code.insns[pc]) {
            (Fact::Unreachable, _) => return None,
            (_, Insn::Load { from, .. }) => from.offset.try_into(),
            (
                _,
                Insn::Alu {
                    src: Operand::Imm(offset),
                    ..
                },
            ) => offset.try_into(),
            _ => return None,
        };
        views.member_doubt(record, offset.ok()?)
    });
    let calls = (linked.raw.iter().zip(&examined.analysis.facts))
        .filter(|(raw, fact)| {
            raw.code == CALL && raw.src == 0 && !matches!(fact, Fact::Unreachable)
        })
        .filter_map(|(raw, _)| views.helper_doubt(raw.imm as u32));
    reads.chain(members).chain(calls)
}
