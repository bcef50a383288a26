//! Patches a stack in, in two halves: all that can be undone, then all that cannot fail open.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::TypeId;
use core::hint::black_box;
use core::mem;

use super::arch::{Arch, Native};
use super::edit::{self, CodeWriter, Edit, OpenWriter};
use super::exclusion::Exclusive;
use super::plan::{self, HookPlan};
use super::records::{self, Jump};
use super::{proc_mem, switched};
use crate::boot::{BootOptions, Claim};
use crate::patch::Refused;
use crate::{Backend, Fallback, HookSet, Stack, Writer};

/// A stack whose code has been written, but cannot be reached yet.
pub(crate) struct Staged<S: HookSet> {
    stack: Stack<S>,
    prepared: Prepared,
}

struct Prepared {
    open: OpenWriter,
    writer: Box<dyn CodeWriter>,
    hooks: Vec<HookPlan>,
    gated_switches: bool,
    /// Last, so that it outlasts the writer.
    exclusive: Exclusive,
}

/// Fills the blanks and rehearses the flips. No call behaves differently afterwards.
pub(crate) fn stage<S: HookSet>(
    stack: Stack<S>,
    options: BootOptions,
) -> Result<Staged<S>, Refused<S>> {
    stage_with(stack, options, proc_mem::open)
}

pub(super) fn stage_with<S: HookSet>(
    mut stack: Stack<S>,
    options: BootOptions,
    open: OpenWriter,
) -> Result<Staged<S>, Refused<S>> {
    let prepared = match prepare(&stack, options, open) {
        Ok(prepared) => prepared,
        Err(reason) => return Err(Box::new((stack, reason))),
    };
    let report = &mut stack.report;
    for (hook, plan) in report.hooks.iter_mut().zip(&prepared.hooks) {
        hook.sites = plan.sites;
        hook.backend = plan.fallback.clone().map_or(Backend::Patched, Backend::Portable);
    }
    report.backend = first_fallback(&prepared.hooks).map_or(Backend::Patched, Backend::Mixed);
    report.writer = Some(Writer::ProcMem);
    report.gated_switches = prepared.gated_switches;
    Ok(Staged { stack, prepared })
}

fn first_fallback(hooks: &[HookPlan]) -> Option<Fallback> {
    hooks.iter().find_map(|hook| hook.fallback.clone())
}

fn prepare<S: HookSet>(
    stack: &Stack<S>,
    options: BootOptions,
    open: OpenWriter,
) -> Result<Prepared, Fallback> {
    // Opaque, so that the probe is in the program even where the optimiser could see it unused.
    let probe = black_box(probe::<S> as fn() -> bool);
    let jumps = records::jumps()?;
    let mut hooks = plan::plan(&stack.chains, &jumps)?;
    if let Some(reason) = first_fallback(&hooks).filter(|_| options.require_patched) {
        return Err(reason);
    }

    let exclusive = Exclusive::take();
    let mut writer = open()?;
    let gated_switches = options.gated_switches
        || hooks.iter().any(|hook| hook.switched)
            && !flips_take_effect(&mut *writer, &jumps, probe)?;

    let mut edits = Vec::new();
    for hook in &mut hooks {
        if hook.switched && gated_switches {
            hook.removals.clear();
            hook.switched = false;
        }
        edits.append(&mut hook.fills);
        edits.extend(hook.openings.iter().chain(&hook.removals).map(Edit::rehearsal));
    }
    // SAFETY: the gates are closed, so nothing can reach the blanks; rehearsals change nothing.
    unsafe { edit::apply(&mut *writer, edits) }?;
    Ok(Prepared {
        open,
        writer,
        hooks,
        gated_switches,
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
    writer: &mut dyn CodeWriter,
    jumps: &[Jump],
    probe: fn() -> bool,
) -> Result<bool, Fallback> {
    let jumps = jumps.iter().filter(|jump| jump.hook == TypeId::of::<Probe>());
    let removals = jumps.map(Edit::remove).collect::<Result<Vec<_>, _>>()?;
    let restorations: Vec<_> = removals.iter().cloned().map(Edit::reversed).collect();
    let mut taken_after = |edits| {
        // SAFETY: the probe is sound whichever way its jump goes.
        unsafe { edit::apply(writer, edits) }.map(|()| probe())
    };
    Ok(taken_after(restorations.clone())? && !taken_after(removals)? && taken_after(restorations)?)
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
            let sites = switched::Sites::new(prepared.open, removals, idle);
            switched.insert(hook, sites);
        }
        // SAFETY: `prepare` filled every blank behind these gates, and waited for all threads to see
        // that. The code points at this stack's modules and flags, which are now static. A site
        // without its jump only skips the call.
        let flipped = unsafe { edit::apply(&mut *prepared.writer, flips) };
        drop(switched);

        if let Err(reason) = flipped {
            let mut report = stack.report.clone();
            report.backend = Backend::Mixed(reason);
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
