//! Works out the edits that patch a stack in. Nothing here writes code.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::any::TypeId;
use core::sync::atomic::AtomicBool;

use super::address::Address;
use super::arch::{Arch, Native, Op};
use super::edit::Edit;
use super::records::{Jump, Role};
use super::slots::{self, Slot};
use crate::dispatch::link::Link;
use crate::report::Fallback;
use crate::set::hook::Declared;

/// Runs start on a fetch-block boundary.
const RUN_ALIGN: usize = 32;

/// The edits for one hook.
#[derive(Default)]
pub(super) struct HookPlan {
    /// Fill the slots and the sites' blanks.
    pub(super) fills: Vec<Edit>,
    /// Open the gates. Sound only once `fills` are made and the stack will never be dropped.
    pub(super) openings: Vec<Edit>,
    /// Make the sites bypass their calls, for when there is no module. Empty if there always is one.
    pub(super) removals: Vec<Edit>,
    /// Whether the hook has calls to bypass, and modules, all of them switchable.
    pub(super) switched: bool,
    pub(super) sites: usize,
    /// Why the gates stay closed.
    pub(super) fallback: Option<Fallback>,
}

/// A hook whose sites bypass their calls while all its modules are off.
#[allow(dead_code, reason = "only where switches flip jumps")]
pub(super) struct Switched<'a> {
    pub(super) hook: usize,
    pub(super) flags: &'a [AtomicBool],
    pub(super) removals: Vec<Edit>,
}

/// How a hook's sites come to pass over modules that are all off.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Switching {
    /// They bypass their calls.
    Flipped,
    /// They always call the slots, which test the flags.
    Gated,
}

/// A plan for each hook of `S`, whose sites are to call its `links`. Slots return by `exit`.
pub(super) fn plan<S: Declared>(
    links: &[&[Link<S>]],
    jumps: &[Jump],
    switching: Switching,
    exit: Op,
) -> Result<Vec<HookPlan>, Fallback> {
    let mut by_hook: BTreeMap<TypeId, Vec<&Jump>> = BTreeMap::new();
    for jump in jumps {
        by_hook.entry(jump.hook).or_default().push(jump);
    }
    let start = Native::slot_space::<S>();
    let mut space = Space {
        next: start,
        end: start.add(S::HOOKS.len() * Native::BYTES_PER_HOOK),
        exit,
    };
    let plans = S::HOOKS.iter().zip(links).map(|(info, links)| {
        let slots = links.iter().filter(|_| !info.awaited).map(|link| Slot {
            module: Address::of(link.module()),
            shim: Address::of(link.shim() as *const ()),
            flag: link.flag().map(|flag| Address::of(flag)),
        });
        let mut slots: Vec<_> = slots.collect();
        let may_bypass = match switching {
            Switching::Flipped => slots.iter().all(|slot| slot.flag.is_some()),
            Switching::Gated => slots.is_empty(),
        };
        // Its sites bypass it while it is off, unless they could not be flipped.
        if let [lone] = &mut slots[..]
            && may_bypass
            && links[0].is_advisory()
        {
            lone.flag = None;
        }
        let jumps = by_hook.remove(&info.identity).unwrap_or_default();
        plan_hook(&slots, may_bypass, &jumps, &mut space)
    });
    plans.collect()
}

/// What is left of the blank space. Runs are packed, so that they share cache lines and pages.
struct Space {
    next: Address,
    end: Address,
    /// How each run returns.
    exit: Op,
}

fn plan_hook(
    slots: &[Slot],
    may_bypass: bool,
    jumps: &[&Jump],
    space: &mut Space,
) -> Result<HookPlan, Fallback> {
    let with_role = |role| jumps.iter().copied().filter(move |jump| jump.role == role);
    let mut plan = HookPlan {
        // Sites with built-in modules have a gate and no jump.
        sites: match with_role(Role::Jump).chain(with_role(Role::Skip)).count() {
            0 => with_role(Role::Gate).count(),
            jumps => jumps,
        },
        ..HookPlan::default()
    };
    if may_bypass {
        let no_ops = with_role(Role::Jump).map(Edit::remove);
        let skips = with_role(Role::Skip).map(|skip| Edit::remove(skip).map(Edit::reversed));
        plan.removals = no_ops.chain(skips).collect::<Result<_, _>>()?;
        plan.switched = !slots.is_empty() && !plan.removals.is_empty();
    }
    if !slots.is_empty() {
        match fills(slots, with_role(Role::Gate), space) {
            Ok(fills) => {
                let openings = with_role(Role::Gate).map(Edit::remove);
                plan.openings = openings.collect::<Result<_, _>>()?;
                plan.fills = fills;
            }
            Err(reason) => plan.fallback = Some(reason),
        }
    }
    Ok(plan)
}

fn fills<'a>(
    slots: &[Slot],
    gates: impl Iterator<Item = &'a Jump>,
    space: &mut Space,
) -> Result<Vec<Edit>, Fallback> {
    let mut origin = Address(space.next.0.next_multiple_of(RUN_ALIGN));
    let mut chain = slots::assemble(slots, origin, space.exit)?;
    // No hook may take more than its share, padding included, so the space cannot run out.
    if origin.add(chain.code.len()) > space.next.add(Native::BYTES_PER_HOOK) {
        origin = space.next;
        chain = slots::assemble(slots, origin, space.exit)?;
    }

    let fills = gates.map(|gate| Edit::fill_site(gate, chain.pointer, chain.target));
    let mut fills = fills.collect::<Result<Vec<_>, _>>()?;
    if !chain.code.is_empty() {
        space.next = origin.add(chain.code.len());
        assert!(space.next <= space.end);
        fills.push(Edit::fill(origin, chain.code));
    }
    Ok(fills)
}
