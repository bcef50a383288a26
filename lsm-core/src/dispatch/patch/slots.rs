//! Lays out one hook's run of direct calls.
//!
//! Each module is called in turn, the last by a tail jump. Switchable modules are decided up front,
//! where there is room: the code tests their flags and branches to a run made for that very
//! combination, so one that is off costs only its test.

use alloc::vec::Vec;

use super::address::Address;
use super::arch::{Arch, Native, Op, OutOfReach};
use crate::report::Fallback;

/// The modules that one hook can call directly.
pub(super) const SLOTS: usize = 16;

/// The most flags to test up front. Each doubles the code.
const MAX_FORKS: usize = 4;

/// One module on a hook.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub(super) module: Address,
    pub(super) shim: Address,
    pub(super) flag: Option<Address>,
}

/// What a hook's sites load and call, and the code that they need.
#[derive(Debug)]
pub(super) struct Chain {
    pub(super) pointer: Address,
    pub(super) target: Address,
    /// At most `BYTES_PER_HOOK`. Empty for a lone module, which the site calls itself.
    pub(super) code: Vec<u8>,
}

/// The chain for `slots`, which is not empty, with its code at `origin`. It returns by `exit`.
pub(super) fn assemble(slots: &[Slot], origin: Address, exit: Op) -> Result<Chain, Fallback> {
    if let [lone @ Slot { flag: None, .. }] = slots {
        return Ok(Chain {
            pointer: lone.module,
            target: lone.shim,
            code: Vec::new(),
        });
    }
    if slots.len() <= SLOTS {
        // Unless gated, sites bypass a lone module that is off. So it falls through when it is on.
        let most_forks = if slots.len() == 1 { 0 } else { MAX_FORKS };
        for forks in (0..=most_forks).rev() {
            let mut assembler = Assembler::new(origin, exit);
            assembler.fork(slots, forks)?;
            if let Some(pointer) = assembler.first_load
                && assembler.code.len() <= Native::BYTES_PER_HOOK
            {
                return Ok(Chain {
                    pointer,
                    target: origin,
                    code: assembler.code,
                });
            }
        }
    }
    Err(Fallback::TooManyModules {
        modules: slots.len(),
        slots: SLOTS,
    })
}

struct Assembler {
    origin: Address,
    exit: Op,
    code: Vec<u8>,
    /// The first load comes before any branch, and is left for the site to make.
    first_load: Option<Address>,
    /// What the pointer register is known to hold.
    loaded: Option<Address>,
}

/// A branch whose target is not known yet.
struct Forward {
    offset: usize,
    op: Op,
}

impl Assembler {
    fn new(origin: Address, exit: Op) -> Self {
        Self {
            origin,
            exit,
            code: Vec::new(),
            first_load: None,
            loaded: None,
        }
    }

    /// Branches on up to `forks` flags, with a run for each outcome. Off falls through.
    fn fork(&mut self, slots: &[Slot], forks: usize) -> Result<(), OutOfReach> {
        let mut flags = slots.iter().enumerate();
        let first = flags.find_map(|(index, slot)| Some((index, slot.flag?)));
        let Some((index, flag)) = first.filter(|_| forks > 0) else {
            return self.run(slots);
        };
        let on = self.branch_on_flag(flag, true)?;
        let loaded = self.loaded;
        self.fork(&[&slots[..index], &slots[index + 1..]].concat(), forks - 1)?;

        self.land(on)?;
        self.loaded = loaded;
        let mut decided = slots.to_vec();
        decided[index].flag = None;
        self.fork(&decided, forks - 1)
    }

    /// Calls each module in turn, testing any flags as it comes to them.
    fn run(&mut self, slots: &[Slot]) -> Result<(), OutOfReach> {
        let Some((last, earlier)) = slots.split_last() else {
            return self.emit(self.exit);
        };
        let makes_calls = !earlier.is_empty();
        let mut exits = Vec::new();
        if makes_calls {
            self.emit(Op::Enter)?;
        }
        for slot in earlier {
            let skip = self.skip_if_off(slot)?;
            self.load(slot.module)?;
            self.emit(Op::Call(slot.shim))?;
            exits.push(self.forward(Op::BranchIfStopped(self.origin))?);
            skip.into_iter().try_for_each(|skip| self.land(skip))?;
            self.loaded = None;
        }
        exits.extend(self.skip_if_off(last)?);
        self.load(last.module)?;
        let leave = |this: &mut Self, how| {
            if makes_calls {
                this.emit(Op::Leave)?;
            }
            this.emit(how)
        };
        leave(self, Op::TailCall(last.shim))?;

        if exits.is_empty() {
            return Ok(());
        }
        exits.into_iter().try_for_each(|exit| self.land(exit))?;
        leave(self, self.exit)
    }

    fn skip_if_off(&mut self, slot: &Slot) -> Result<Option<Forward>, OutOfReach> {
        let skip = slot.flag.map(|flag| self.branch_on_flag(flag, false));
        skip.transpose()
    }

    fn branch_on_flag(&mut self, flag: Address, set: bool) -> Result<Forward, OutOfReach> {
        // A hook's flags lie side by side, so one load usually serves them all.
        let offset = match self.loaded.map(|pointer| flag.relative_to(pointer)) {
            Some(offset @ 0..128) => offset as u8,
            _ => self.load(flag).map(|()| 0)?,
        };
        let to = self.origin;
        self.forward(Op::BranchOnFlag { offset, set, to })
    }

    fn load(&mut self, pointer: Address) -> Result<(), OutOfReach> {
        self.loaded = Some(pointer);
        if self.first_load.is_none() {
            self.first_load = Some(pointer);
            return Ok(());
        }
        self.emit(Op::Load(pointer))
    }

    fn forward(&mut self, op: Op) -> Result<Forward, OutOfReach> {
        let offset = self.code.len();
        self.emit(op)?;
        Ok(Forward { offset, op })
    }

    /// Points `branch` at the next instruction.
    fn land(&mut self, mut branch: Forward) -> Result<(), OutOfReach> {
        if let Op::BranchOnFlag { to, .. } | Op::BranchIfStopped(to) = &mut branch.op {
            *to = self.here();
        }
        let mut bytes = Vec::new();
        Native::encode(branch.op, self.origin.add(branch.offset), &mut bytes)?;
        self.code[branch.offset..][..bytes.len()].copy_from_slice(&bytes);
        Ok(())
    }

    fn emit(&mut self, op: Op) -> Result<(), OutOfReach> {
        Native::encode(op, self.here(), &mut self.code)
    }

    fn here(&self) -> Address {
        self.origin.add(self.code.len())
    }
}
