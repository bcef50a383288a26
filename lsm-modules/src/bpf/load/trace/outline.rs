//! What is plain from a program's text: its loops, and where its local variables start.

use crate::bpf::isa::decode::Code;
use crate::bpf::isa::insn::{AluOp, Insn, Operand, Reg};

pub struct Outline {
    /// Each instruction's turn. It comes after all that lead to it, but for the ends of loops.
    pub turns: Vec<usize>,
    /// Every cycle passes through one of these.
    pub loop_heads: Vec<bool>,
    /// For each function, the offsets in its frame whose addresses it takes, in order.
    pub variables: Vec<Vec<i32>>,
}

impl Outline {
    pub fn new(code: &Code) -> Self {
        const UNSEEN: usize = usize::MAX;
        const OPEN: usize = usize::MAX - 1;
        let count = code.insns.len();
        let (mut turns, mut loop_heads) = (vec![UNSEEN; count], vec![false; count]);
        let mut next_turn = count;
        for function in &code.functions {
            let mut path = vec![(function.start, successors(code, function.start))];
            turns[function.start] = OPEN;
            while let Some((pc, rest)) = path.last_mut() {
                match rest.next() {
                    Some(next) if turns[next] == UNSEEN => {
                        turns[next] = OPEN;
                        path.push((next, successors(code, next)));
                    }
                    Some(next) => loop_heads[next] |= turns[next] == OPEN,
                    None => {
                        next_turn -= 1;
                        turns[*pc] = next_turn;
                        path.pop();
                    }
                }
            }
        }
        let functions = code.functions.iter().cloned();
        Self {
            turns,
            loop_heads,
            variables: functions.map(|at| variables(&code.insns[at])).collect(),
        }
    }
}

fn successors(code: &Code, pc: usize) -> impl Iterator<Item = usize> + use<> {
    let next = match code.insns[pc] {
        Insn::Exit => [None, None],
        Insn::Jump { target } => [Some(target), None],
        // The way out of a loop is taken first, so that its turn comes after the loop's.
        Insn::Branch { target, .. } => [Some(target.max(pc + 1)), Some(target.min(pc + 1))],
        _ => [Some(pc + 1), None],
    };
    next.into_iter().flatten()
}

fn variables(insns: &[Insn]) -> Vec<i32> {
    let taken = |pair: &[Insn]| match *pair {
        [
            Insn::Alu {
                op: AluOp::Mov,
                dst: copy,
                src: Operand::Reg(Reg::FRAME),
                ..
            },
            Insn::Alu {
                op: AluOp::Add,
                dst,
                src: Operand::Imm(offset @ ..0),
                ..
            },
        ] if dst == copy => Some(offset),
        _ => None,
    };
    let mut offsets: Vec<_> = insns.windows(2).filter_map(taken).collect();
    offsets.sort_unstable();
    offsets
}
