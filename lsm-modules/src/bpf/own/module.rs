//! The `bpf` module, for a host's own hooks.

#![allow(unsafe_code)]

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;

use lsm_core::inspect::{Arguments, InspectedSet, Inspecting, Inspector};
use lsm_core::{HookId, Init, Stack};

use super::block::{self, MOST_WORDS, USUAL_WORDS};
use super::extent::Extent;
use super::interface::Interface;
use crate::Errno;
use crate::bpf::error::Error;
use crate::bpf::loaded::attach::{Attachments, Link};
use crate::bpf::loaded::called::Calls;
use crate::bpf::loaded::object::Object;

/// Runs the programs that are attached to a host's own hooks `S`, and denies with an `E`. A hook
/// with none is switched off.
///
/// Made by [`Config::init_for`](crate::bpf::Config::init_for).
pub struct Programs<S, E> {
    /// For the schema of `S`.
    attachments: Attachments,
    deny: Box<dyn Fn(Errno) -> E + Send + Sync>,
    set: PhantomData<fn(S) -> S>,
}

impl<S: InspectedSet, E: 'static> Programs<S, E> {
    pub(crate) fn new(
        cx: &mut Init<S>,
        calls: Calls,
        deny: Box<dyn Fn(Errno) -> E + Send + Sync>,
    ) -> Result<Inspecting<Self>, Error> {
        let schema = Interface::of::<S>()?.schema();
        Ok(Inspecting(Self {
            attachments: Attachments::new::<Inspecting<Self>, S>(schema, cx, HookId::all(), calls),
            deny,
            set: PhantomData,
        }))
    }

    // Forced in an unoptimised build, it would give every hook the larger frame.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn run<const WORDS: usize, A: Arguments<S>>(&self, arguments: &A) -> Result<(), Errno> {
        let (hook, extent) = const { (A::HOOK.index(), extent::<S, A>()) };
        let verdict = block::lend::<WORDS, _>(extent, arguments, |block| {
            // SAFETY: the hook's layout was made from the same parameters as `extent`.
            unsafe { self.attachments.call(hook, block) }
        });
        // A hand-written `Inspect` broke its word, so any value may be under another's name.
        verdict.unwrap_or_else(|| match self.attachments.in_use(hook) {
            true => Err(Errno::EPERM),
            false => Ok(()),
        })
    }
}

const fn extent<S: InspectedSet, A: Arguments<S>>() -> Extent {
    let extent = Extent::of_all(A::HOOK.parameters());
    assert!(
        extent.room() <= MOST_WORDS,
        "a hook has too many fields for BPF: hide some with `#[inspect(skip)]`"
    );
    extent
}

impl<S: InspectedSet, E: 'static> Inspector<S> for Programs<S, E> {
    const NAME: &'static str = "bpf";
    type Denial = E;

    #[inline(always)]
    fn check<A: Arguments<S>>(&self, arguments: &A) -> Result<(), E> {
        let verdict = if const { extent::<S, A>().room() <= USUAL_WORDS } {
            self.run::<USUAL_WORDS, A>(arguments)
        } else {
            self.run::<MOST_WORDS, A>(arguments)
        };
        verdict.map_err(|errno| (self.deny)(errno))
    }

    fn handle(&self) -> Option<&dyn Any> {
        Some(&self.attachments)
    }
}

impl<S, E> fmt::Debug for Programs<S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.attachments.fmt(f)
    }
}

impl<S: InspectedSet> Object<S> {
    /// As [`attach`](Object::attach), for an object that an [`Interface`] loaded.
    ///
    /// # Errors
    ///
    /// If `stack` runs no `bpf` module or more than one, a hook cannot be switched on, or the host
    /// has said that it [never calls](crate::bpf::Config::calls) one. Then nothing is attached.
    pub fn attach_to(&self, stack: &Stack<S>) -> Result<Link, Error> {
        Attachments::attach(stack.handles(), None, self.programs())
    }

    /// As [`attach_to`](Self::attach_to), to the `bpf` module that `stack` runs under `name`.
    ///
    /// # Errors
    ///
    /// If it runs none of that name, and otherwise as for `attach_to`.
    pub fn attach_named(&self, stack: &Stack<S>, name: &str) -> Result<Link, Error> {
        Attachments::attach(stack.handles(), Some(name), self.programs())
    }
}
