//! Patches a stack in, in two halves: all that can be undone, then all that cannot fail open.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::sync::atomic::AtomicBool;

use super::address::Address;
use super::arch::{Arch, Native, Op};
use super::edit::{self, Direction, Edit};
use super::plan::{self, HookPlan, Switched, Switching};
use super::probe::Probe;
use super::records;
use super::system::{Session, SwitchedSites};
use crate::dispatch::link::Link;
use crate::dispatch::options::Options;
use crate::report::{Backend, Fallback, Report};
use crate::set::hook::Declared;
use crate::set::shim;

/// Code that has been written, but cannot be reached yet.
pub(crate) struct Staged {
    session: Session,
    hooks: Vec<HookPlan>,
    /// What has been written, sorted.
    written: Vec<Edit>,
    gated_switches: bool,
}

/// Fills the blanks with calls to each hook's `links`, and rehearses the flips. No call behaves
/// differently afterwards. If this boot holds another set's staged code, that goes in `beside`.
///
/// # Safety
///
/// Nothing else may be staging `S`, and no staging of it may have been committed.
pub(crate) unsafe fn stage<S: Declared>(
    links: &[&[Link<S>]],
    options: Options,
    beside: Option<&Staged>,
) -> Result<Staged, Fallback> {
    // A kernel may be compiled to return through a thunk, which only compiled code can know.
    let exit = Op::Return {
        through: options
            .code_writer
            .map(|_| Address::of(shim::pass as *const ())),
    };
    // SAFETY: the linker puts these bounds around the section.
    let jumps = unsafe { records::jumps(Native::records()) }?;
    let probe = Probe::find::<S>(&jumps)?;
    let plan = |switching| {
        let hooks = plan::plan(links, &jumps, switching, exit)?;
        let fatal = first_fallback(&hooks).filter(|_| options.require_patched);
        fatal.map_or(Ok(hooks), Err)
    };
    let mut gated_switches = options.gated_switches || options.code_writer.is_some();
    let mut hooks = plan(if gated_switches {
        Switching::Gated
    } else {
        Switching::Flipped
    })?;

    let beside = beside.map(|other| &other.session);
    let mut session = Session::open(options, jumps[0].at, beside)?;
    // SAFETY: the caller's promise.
    unsafe { probe.prove_reach(&mut session) }?;
    if hooks.iter().any(|hook| hook.switched)
        // SAFETY: as above, and the probe has been reached.
        && !(unsafe { probe.flips_take_effect(&mut session) }? && session.can_flip_later())
    {
        (gated_switches, hooks) = (true, plan(Switching::Gated)?);
    }

    let mut edits = Vec::new();
    for hook in &mut hooks {
        edits.append(&mut hook.fills);
        edits.extend(
            hook.openings
                .iter()
                .chain(&hook.removals)
                .map(Edit::rehearsal),
        );
    }
    let written = edit::sorted(edits);
    // SAFETY: the gates are closed, so nothing can reach the blanks; rehearsals change nothing.
    unsafe { session.write(&written, Direction::Make) }?;
    Ok(Staged {
        session,
        hooks,
        written,
        gated_switches,
    })
}

fn first_fallback(hooks: &[HookPlan]) -> Option<Fallback> {
    hooks.iter().find_map(|hook| hook.fallback.clone())
}

impl Staged {
    /// Says in `report` how calls will go once this is committed.
    pub(crate) fn describe(&self, report: &mut Report) {
        for (hook, plan) in report.hooks.iter_mut().zip(&self.hooks) {
            hook.sites = plan.sites;
            hook.backend = plan
                .fallback
                .clone()
                .map_or(Backend::Patched, Backend::Portable);
        }
        report.backend = first_fallback(&self.hooks).map_or(Backend::Patched, Backend::Mixed);
        report.writer = Some(self.session.writer());
        report.gated_switches = self.gated_switches;
        report.flipped_switches = self.hooks.iter().any(|hook| hook.switched);
    }

    /// Blanks the code again, for a later boot. If that fails, such a boot finds unexpected code.
    pub(crate) fn withdraw(mut self) {
        // SAFETY: the gates are still closed, so nothing can reach what changes.
        _ = unsafe { self.session.write(&self.written, Direction::Unmake) };
    }

    /// Lets calls reach the staged code. After an error some sites do, and the rest are as compiled.
    ///
    /// # Safety
    ///
    /// The modules and flags of the links that were staged must never be dropped.
    pub(crate) unsafe fn commit<'a>(
        self,
        sites: &SwitchedSites,
        flags: impl Fn(usize) -> &'a [AtomicBool],
    ) -> Result<(), Fallback> {
        let (mut flips, mut switched) = (Vec::new(), Vec::new());
        for (hook, plan) in self.hooks.into_iter().enumerate() {
            flips.extend(plan.openings);
            match plan.switched {
                true => switched.push(Switched {
                    hook,
                    flags: flags(hook),
                    removals: plan.removals,
                }),
                false => flips.extend(plan.removals),
            }
        }
        // SAFETY: `stage` filled every blank behind these gates, and waited for all threads to see
        // that. The caller vouches for what the code points at.
        unsafe { self.session.finish(flips, switched, sites) }
    }
}
