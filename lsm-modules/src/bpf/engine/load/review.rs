//! What a program that could run would get wrong: the pointers that it mistakes, and the values
//! that it may find unknown.

use super::link::Linked;
use crate::bpf::engine::analysis::Fact;
use crate::bpf::engine::btf::Btf;
use crate::bpf::engine::check::Examined;
use crate::bpf::engine::isa::decode::CALL;
use crate::bpf::engine::isa::insn::{AluOp, Insn, Operand};
use crate::bpf::engine::schema::{Views, view_at};

/// How far a field's offset is followed from the register that it is put in.
const MOST_DISTANCE: usize = 16;

/// Each read of one struct through a pointer to another, as when a hook's parameters have changed.
pub fn mistaken_pointers(
    linked: &Linked<'_>,
    examined: &Examined,
    views: &dyn Views,
    host: &Btf<'_>,
) -> impl Iterator<Item = (usize, String)> {
    linked.records.iter().filter_map(move |&(pc, read)| {
        let &view = examined.analysis.bases.get(&use_of_offset(examined, pc)?)?;
        let passed = views.record(view).filter(|&passed| passed != read)?;
        (!host.starts_with(passed, read) && !host.starts_with(read, passed)).then(|| {
            let advice = "compare the program's parameters with the header's";
            let reason = format!("it reads `struct {read}` from a `struct {passed}`: {advice}");
            (pc, reason)
        })
    })
}

/// The instruction that applies the offset which is at `pc`.
fn use_of_offset(examined: &Examined, pc: usize) -> Option<usize> {
    let insns = &examined.code.insns;
    let Insn::Alu {
        op: AluOp::Mov,
        dst: offset,
        ..
    } = insns[pc]
    else {
        return Some(pc);
    };
    for next in (pc + 1..insns.len()).take(MOST_DISTANCE) {
        match insns[next] {
            _ if examined.analysis.leaders[next] => break,
            Insn::Alu {
                op: AluOp::Add,
                dst,
                src: Operand::Reg(src),
                ..
            } if dst == offset || src == offset => return Some(next),
            Insn::Alu { dst, .. } | Insn::Load { dst, .. } | Insn::Const { dst, .. }
                if dst != offset => {}
            Insn::Store { .. } | Insn::Filler => {}
            _ => break,
        }
    }
    None
}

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
