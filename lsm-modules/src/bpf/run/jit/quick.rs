//! The quick form of a program: those of its paths that need no machine.
//!
//! It reads fields, texts and maps, keeps its frame on the host's stack, and changes nothing. So wherever
//! it meets anything else, a fault included, it can give up, and the full form start from the top.

#![deny(unsafe_code)]

use crate::bpf::address::Area;
use crate::bpf::check::analysis::known::Known;
use crate::bpf::check::analysis::{Analysis, Fact};
use crate::bpf::check::program::Checked;
use crate::bpf::isa::insn::Insn;
use crate::bpf::limits;

/// Whether the quick form goes on past an instruction. Only its speed rests on this.
pub fn admits(pc: usize, insn: Insn, fact: Fact) -> bool {
    match (insn, fact) {
        (Insn::Alu { .. } | Insn::Const { .. } | Insn::Filler | Insn::Exit, _) => true,
        (Insn::Jump { target }, _) => target > pc,
        (Insn::Branch { .. }, _) => true,
        (_, Fact::Gives(_) | Fact::Copies { .. } | Fact::Finds { .. }) => true,
        (_, Fact::Reads(_) | Fact::Measures(_) | Fact::Tests { .. } | Fact::Orders { .. }) => true,
        (_, Fact::Asks(_) | Fact::AsksForNumber) => true,
        (Insn::Load { .. } | Insn::Store { .. }, Fact::At(Known::Frame(_))) => true,
        (Insn::Load { .. }, Fact::At(at)) => matches!(at.area(), Some(Area::Map(_))),
        _ => false,
    }
}

/// The facts of the first function, with `Unreachable` wherever the quick form cannot get. `None`
/// if it would never finish.
pub fn facts(program: &Checked, analysis: &Analysis) -> Option<Vec<Fact>> {
    let len = program.code.functions[0].end;
    let (mut facts, mut reached) = (vec![Fact::Unreachable; len], vec![false; len + 1]);
    let (mut finishes, mut count, mut fuel) = (false, 0, 0_u64);
    reached[0] = program.code.in_hook;
    // Only forward jumps are followed, so one pass finds everything.
    for pc in 0..len {
        let (insn, fact) = (program.code.insns[pc], analysis.facts[pc]);
        if !reached[pc] {
            continue;
        }
        (facts[pc], count) = (fact, count + 1);
        match (insn, fact) {
            _ if !admits(pc, insn, fact) => {}
            (Insn::Exit, _) => finishes = true,
            (Insn::Jump { target }, _) | (Insn::Branch { target, .. }, Fact::Taken(true)) => {
                reached[target] = true;
            }
            (Insn::Branch { target, .. }, Fact::None) => {
                (reached[target], reached[pc + 1]) = (true, true);
            }
            _ => reached[pc + 1] = true,
        }
        if let Fact::Finds { map, .. } = fact {
            fuel += u64::from(program.env.maps[usize::from(map)].key_cost());
        }
        fuel += u64::from(fact.text_fuel());
    }
    // It counts no fuel, so it must be unable to run out.
    (finishes && count <= limits::QUICK_INSTRUCTIONS && fuel <= program.fuel.into())
        .then_some(facts)
}
