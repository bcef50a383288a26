//! Patches a stack in, in two halves: all that can be undone, then all that cannot fail open.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::TypeId;
use core::hint::black_box;
use core::mem;

use super::arch::{Arch, Native};
use super::edit::{self, Direction, Edit};
use super::exclusion::Exclusive;
use super::image::Image;
use super::plan::{self, HookPlan, Switching};
use super::{records, switched};
use super::writers::{Apply, Writers};
use crate::boot::{BootOptions, Claim};
use crate::patch::Refused;
use crate::{Backend, Fallback, HookSet, Stack};

/// A stack whose code has been written, but cannot be reached yet.
pub(crate) struct Staged<S: HookSet> {
    stack: Stack<S>,
    prepared: Prepared,
}

struct Prepared {
    writers: Arc<Writers>,
    hooks: Vec<HookPlan>,
    gated_switches: bool,
    exclusive: Exclusive,
}

/// Fills the blanks and rehearses the flips. No call behaves differently afterwards.
pub(crate) fn stage<S: HookSet>(
    stack: Stack<S>,
    options: BootOptions,
) -> Result<Staged<S>, Refused<S>> {
    stage_with(stack, options, edit::apply)
}

pub(super) fn stage_with<S: HookSet>(
    mut stack: Stack<S>,
    options: BootOptions,
    apply: Apply,
) -> Result<Staged<S>, Refused<S>> {
    let prepared = match prepare(&stack, options, apply) {
        Ok(prepared) => prepared,
        Err(reason) => return Err(Box::new((stack, reason))),
    };
    let report = &mut stack.report;
    for (hook, plan) in report.hooks.iter_mut().zip(&prepared.hooks) {
        hook.sites = plan.sites;
        hook.backend = plan.fallback.clone().map_or(Backend::Patched, Backend::Portable);
    }
    report.backend = first_fallback(&prepared.hooks).map_or(Backend::Patched, Backend::Mixed);
    report.writer = Some(prepared.writers.chosen_at_boot());
    report.gated_switches = prepared.gated_switches;
    Ok(Staged { stack, prepared })
}

fn first_fallback(hooks: &[HookPlan]) -> Option<Fallback> {
    hooks.iter().find_map(|hook| hook.fallback.clone())
}

fn prepare<S: HookSet>(
    stack: &Stack<S>,
    options: BootOptions,
    apply: Apply,
) -> Result<Prepared, Fallback> {
    // Opaque, so that the probe is in the program even where the optimiser could see it unused.
    let probe = black_box(probe::<S> as fn() -> bool);
    let jumps = records::jumps()?;
    let plan = |switching| {
        let hooks = plan::plan(&stack.chains, &jumps, switching)?;
        let fatal = first_fallback(&hooks).filter(|_| options.require_patched);
        fatal.map_or(Ok(hooks), Err)
    };
    let asked = if options.gated_switches { Switching::Gated } else { Switching::Flipped };
    let mut hooks = plan(asked)?;

    let image = jumps.first().map(|jump| Image::containing(jump.at));
    let mut writers = Writers::new(image.unwrap_or_default(), options.allow_remap, apply);
    let exclusive = Exclusive::take()?;
    let probes = jumps.iter().filter(|jump| jump.hook == TypeId::of::<Probe>());
    let probes = edit::sorted(probes.map(Edit::remove).collect::<Result<_, _>>()?);
    // Hosts often install their filter after boot, and must still be able to switch a module on.
    let must_gate = hooks.iter().any(|hook| hook.switched)
        && (!flips_take_effect(&mut writers, &exclusive, &probes, probe)?
            || writers.a_filter_would_stop_switches());
    if must_gate {
        hooks = plan(Switching::Gated)?;
    }

    let mut edits = Vec::new();
    for hook in &mut hooks {
        edits.append(&mut hook.fills);
        edits.extend(hook.openings.iter().chain(&hook.removals).map(Edit::rehearsal));
    }
    if edits.is_empty() {
        // The report must not name a writer that has not been tried.
        edits.extend(probes.iter().map(Edit::rehearsal));
    }
    // SAFETY: the gates are closed, so nothing can reach the blanks; rehearsals change nothing.
    unsafe { writers.write_at_boot(&exclusive, &edit::sorted(edits), Direction::Make) }?;
    Ok(Prepared {
        writers: Arc::new(writers),
        hooks,
        gated_switches: options.gated_switches || must_gate,
        exclusive,
    })
}

/// Shared by every hook set's probe, since a linker may fold them.
struct Probe;

/// A site that no hook uses. It also gives a program with no other site a table of records.
#[expect(clippy::extra_unused_type_parameters, reason = "puts it in the image that boots `S`")]
#[inline(never)]
fn probe<S: HookSet>() -> bool {
    Native::jump::<Probe>()
}

/// Whether a change to code that has already run is obeyed. Some emulators miss it, and a hook
/// switched on there would go on skipping its module.
fn flips_take_effect(
    writers: &mut Writers,
    exclusive: &Exclusive,
    removals: &[Edit],
    probe: fn() -> bool,
) -> Result<bool, Fallback> {
    let mut taken_after = |direction| {
        // SAFETY: the probe is sound whichever way its jump goes.
        unsafe { writers.write_at_boot(exclusive, removals, direction) }.map(|()| probe())
    };
    Ok(taken_after(Direction::Unmake)?
        && !taken_after(Direction::Make)?
        && taken_after(Direction::Unmake)?)
}

impl<S: HookSet> Staged<S> {
    /// Publishes the stack, then lets calls reach the staged code.
    pub(crate) fn commit(self, claim: Claim<S>) -> &'static Stack<S> {
        let mut prepared = self.prepared;
        let stack = claim.publish(self.stack);
        let switchboard = stack.chains.switchboard();

        // No flag can be set between reading it here and making the flips.
        let mut switched = switchboard.sites.lock(&prepared.exclusive);
        let mut flips = Vec::new();
        for (hook, plan) in prepared.hooks.iter_mut().enumerate() {
            flips.append(&mut plan.openings);
            let removals = mem::take(&mut plan.removals);
            if !plan.switched {
                flips.extend(removals);
                continue;
            }
            let idle = switched::all_off(switchboard.row(hook));
            if idle {
                flips.extend(removals.iter().cloned());
            }
            let sites = switched::Sites::new(Arc::clone(&prepared.writers), removals, idle);
            switched.insert(hook, sites);
        }
        let flips = edit::sorted(flips);
        // SAFETY: `prepare` filled every blank behind these gates, and waited for all threads to see
        // that. The code points at this stack's modules and flags, which are now static. A site
        // without its jump only skips the call.
        let flipped = unsafe { prepared.writers.write(&prepared.exclusive, &flips, Direction::Make) };
        drop(switched);

        if let Err(reason) = flipped {
            let mut report = stack.report.clone();
            report.backend = Backend::Mixed(reason.into());
            for hook in &mut report.hooks {
                if hook.backend == Backend::Patched {
                    hook.backend = report.backend.clone();
                }
            }
            stack.amended_report.get_or_init(|| Box::new(report));
        }
        stack
    }
}
