//! Puts stacks in force for the rest of the process, all or none, and patches their sites where that
//! can be done.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::Any;

use super::rights::Claim;
use crate::dispatch::options::Options;
use crate::dispatch::patch;
use crate::dispatch::stack::{AnyStack, HookSet, Stack};
use crate::error::Error;
use crate::report::Fallback;
use crate::set::hook::SetId;

/// [`patch::stage`] for a stack of some set. Its caller makes the promise that that function needs.
type Stage =
    unsafe fn(&dyn Any, Options, Option<&patch::Staged>) -> Result<patch::Staged, Fallback>;

/// Stages the code of one set. This is no method of [`AnyStack`], which would compile it into whatever
/// only builds a stack: it patches the executable or library that it is compiled into.
#[derive(Clone, Copy)]
pub(super) struct Stager {
    pub(super) set: SetId,
    stage: Stage,
}

impl Stager {
    pub(super) fn of<S: HookSet>() -> Self {
        Self {
            set: SetId::of::<S>(),
            stage: |stack, options, beside| {
                let stack: &Stack<S> = stack.downcast_ref().expect("each set has its own stager");
                let hooks = (0..S::HOOKS.len()).map(|hook| stack.chains.rest(hook));
                // SAFETY: the caller of a `Stage` makes the promise that this needs.
                unsafe { patch::stage(&hooks.collect::<Vec<_>>(), options, beside) }
            },
        }
    }
}

/// A boot that has done all that can fail. No call behaves differently yet.
pub(crate) struct Staged<S: HookSet> {
    /// For each set, code that calls its modules, and that nothing can reach yet.
    code: Vec<Option<patch::Staged>>,
    stack: Box<Stack<S>>,
    claims: Vec<Claim>,
}

impl<S: HookSet> Staged<S> {
    /// `build` makes a stack for each of the `stagers`, of which the first is for `S`.
    pub(super) fn new(
        stagers: &[Stager],
        options: Options,
        build: impl FnOnce() -> Result<Vec<Box<dyn AnyStack>>, Error>,
    ) -> Result<Self, Error> {
        let claims = Claim::take_all(stagers.iter().map(|stager| stager.set))?;
        let mut stacks = build()?;
        let mut code: Vec<Option<patch::Staged>> = Vec::new();
        for (stager, stack) in stagers.iter().zip(&mut stacks) {
            let staged = if options.portable {
                Err(Fallback::Requested)
            } else {
                // SAFETY: a claim is the right to boot its set, which is granted until it is used, once.
                unsafe { (stager.stage)(&**stack, options, code.iter().flatten().next()) }
            };
            match &staged {
                Ok(staged) => staged.describe(stack.report_mut()),
                Err(reason) if options.require_patched => {
                    code.into_iter().flatten().for_each(patch::Staged::withdraw);
                    return Err(Error::NotPatched(reason.clone()));
                }
                Err(reason) => stack.report_mut().fall_back(reason),
            }
            code.push(staged.ok());
        }
        Ok(Self {
            code,
            stack: Stack::unite(stacks),
            claims,
        })
    }

    /// Publishes the stacks, then lets calls reach the staged code. Nothing here can fail open.
    pub(crate) fn commit(self) -> &'static Stack<S> {
        let first: &'static Stack<S> = Box::leak(self.stack);
        // A thread that finds the first set booted finds the others so too.
        first.with_joined().rev().for_each(AnyStack::publish);
        self.claims.into_iter().for_each(Claim::spend);

        let mut failure = None;
        for (stack, code) in first.with_joined().zip(self.code) {
            let Some(code) = code else { continue };
            let switchboard = stack.switchboard();
            // SAFETY: the code was staged for this stack, which is now never dropped.
            let patched = unsafe { code.commit(&switchboard.sites, |hook| switchboard.row(hook)) };
            failure = failure.or(patched.err());
        }
        for stack in first.with_joined() {
            if let Some(reason) = &failure {
                stack.report_partly_patched(reason.clone());
            }
            stack.connect_sites();
        }
        first
    }
}
