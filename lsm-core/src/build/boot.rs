//! Puts a stack in force for the rest of the process, and patches its sites where that can be done.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use alloc::vec::Vec;

use super::rights::Claim;
use crate::dispatch::options::Options;
use crate::dispatch::patch;
use crate::dispatch::stack::{HookSet, Stack};
use crate::error::Error;
use crate::report::Fallback;

pub(super) fn boot<S: HookSet>(
    options: Options,
    build: impl FnOnce() -> Result<Stack<S>, Error>,
) -> Result<&'static Stack<S>, Error> {
    Ok(Staged::new(Claim::take()?, build()?, options)?.commit())
}

/// A boot that has done all that can be undone. No call behaves differently yet.
pub(crate) struct Staged<S: HookSet> {
    /// Code that calls `stack`'s modules, and that nothing can reach yet.
    code: Option<patch::Staged>,
    stack: Stack<S>,
    claim: Claim<S>,
}

impl<S: HookSet> Staged<S> {
    pub(crate) fn new(
        claim: Claim<S>,
        mut stack: Stack<S>,
        options: Options,
    ) -> Result<Self, Error> {
        let code = if options.portable {
            Err(Fallback::Requested)
        } else {
            let hooks = (0..S::HOOKS.len()).map(|hook| stack.chains.rest(hook));
            // SAFETY: the claim is the right to boot `S`, which is granted until it is used, once.
            unsafe { patch::stage(&hooks.collect::<Vec<_>>(), options) }
        };
        match &code {
            Ok(code) => code.describe(&mut stack.report),
            Err(reason) if options.require_patched => {
                return Err(Error::NotPatched(reason.clone()));
            }
            Err(reason) => stack.report.fall_back(reason),
        }
        Ok(Self {
            code: code.ok(),
            stack,
            claim,
        })
    }

    /// Publishes the stack, then lets calls reach the staged code. Nothing here can fail open.
    pub(crate) fn commit(self) -> &'static Stack<S> {
        // The set is booted only once, so the cell is empty and takes this very stack.
        let stack = S::__boot_cell().0.get_or_init(|| Box::new(self.stack));
        self.claim.spend();
        let switchboard = stack.chains.switchboard();
        if let Some(code) = self.code
            // SAFETY: the code was staged for this stack, which is now never dropped.
            && let Err(reason) = unsafe { code.commit(&switchboard.sites, |hook| switchboard.row(hook)) }
        {
            let amended = || Box::new(stack.report.partly_patched(reason));
            stack.amended_report.get_or_init(amended);
        }
        stack.connect_sites();
        stack
    }
}
