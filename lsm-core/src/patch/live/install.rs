//! Patches a stack in, in two halves: all that can be undone, then all that cannot fail open.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem;

use super::edit::{self, Direction, Edit};
use super::exclusion::Exclusive;
use super::image::Image;
use super::plan::{self, HookPlan, Switching};
use super::probe::Probe;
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
    let jumps = records::jumps()?;
    let probe = Probe::find::<S>(&jumps)?;
    let plan = |switching| {
        let hooks = plan::plan(&stack.chains, &jumps, switching)?;
        let fatal = first_fallback(&hooks).filter(|_| options.require_patched);
        fatal.map_or(Ok(hooks), Err)
    };
    let asked = if options.gated_switches { Switching::Gated } else { Switching::Flipped };
    let mut hooks = plan(asked)?;

    let image = Image::containing(jumps[0].at);
    if image.has_appended_code() {
        return Err(Fallback::CodeMoved);
    }
    let mut writers = Writers::new(image, options.allow_remap, apply);
    let exclusive = Exclusive::take()?;
    // SAFETY: only the probe's edits come here, and nothing runs its site during a write.
    let mut write = |edits: &[Edit], direction| unsafe { Ok(writers.write_at_boot(&exclusive, edits, direction)?) };
    // SAFETY: `write` makes the edits or fails, and only a boot stages.
    unsafe { probe.prove_reach(&mut write) }?;
    // Hosts often install their filter after boot, and must still be able to switch a module on.
    let must_gate = hooks.iter().any(|hook| hook.switched)
        // SAFETY: as above.
        && (!unsafe { probe.flips_take_effect(&mut write) }? || writers.a_filter_would_stop_switches());
    if must_gate {
        hooks = plan(Switching::Gated)?;
    }

    let mut edits = Vec::new();
    for hook in &mut hooks {
        edits.append(&mut hook.fills);
        edits.extend(hook.openings.iter().chain(&hook.removals).map(Edit::rehearsal));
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
