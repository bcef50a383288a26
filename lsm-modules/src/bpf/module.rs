//! The `bpf` module: the programs on each hook, and attaching and detaching them.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use lsm_core::{HookId, Init, Stack, Switch};

use super::abi::{Arg, HOOKS};
use super::{Error, Program};
use crate::rcu::Rcu;
use crate::{Errno, Security};

/// The settings of the `bpf` module.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Config {}

impl Config {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes the module, with every hook switched off. Use it as
    /// `.module_with(|cx| Config::new().init(cx))`.
    ///
    /// # Errors
    ///
    /// If a standard hook cannot take programs, which would be a fault in this crate.
    pub fn init(self, cx: &mut Init<Security>) -> Result<Bpf, Error> {
        let mut switches = Vec::with_capacity(HOOKS.len());
        for signature in &HOOKS {
            let hook = HookId::<Security>::all().find(|hook| hook.name() == signature.name);
            let unknown = || Error::Unsupported(format!("unknown hook `{}`", signature.name));
            switches.push(cx.switch(hook.ok_or_else(unknown)?, false));
        }
        Ok(Bpf(Arc::new(Attachments {
            programs: std::array::from_fn(|_| Rcu::default()),
            control: Mutex::new(Control {
                switches,
                next_link: 0,
            }),
        })))
    }
}

/// The module that runs attached programs. A hook with none is switched off.
///
/// Attach with [`Object::attach`](super::Object::attach) or [`Program::attach`].
pub struct Bpf(Arc<Attachments>);

struct Attachments {
    /// By hook, in the order attached, each with the number of its link.
    programs: [Rcu<Vec<(u64, Program)>>; HOOKS.len()],
    /// Held while a hook's programs and its switch change together.
    control: Mutex<Control>,
}

struct Control {
    switches: Vec<Switch>,
    next_link: u64,
}

impl Bpf {
    /// Runs a hook's programs. If it `decides`, the first denial ends the call.
    #[inline(always)]
    pub(super) fn call(&self, hook: usize, decides: bool, args: &[Arg<'_>]) -> Result<(), Errno> {
        let programs = &self.0.programs[hook];
        match decides {
            true => run::<true>(programs, args),
            false => run::<false>(programs, args),
        }
    }
}

// Out of line, so that each hook holds only the code that gathers its arguments.
#[inline(never)]
fn run<const DECIDES: bool>(
    programs: &Rcu<Vec<(u64, Program)>>,
    args: &[Arg<'_>],
) -> Result<(), Errno> {
    for (_, program) in programs.read().iter() {
        if DECIDES {
            program.decide(args)?;
        } else {
            program.observe(args);
        }
    }
    Ok(())
}

impl fmt::Debug for Bpf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut list = f.debug_list();
        for programs in &self.0.programs {
            list.entries(programs.read().iter().map(|(_, program)| program));
        }
        list.finish()
    }
}

/// Keeps programs attached, and detaches them when dropped.
///
/// No call that starts after the drop runs them. Calls in progress finish, and the last to leave
/// frees the code and the maps, unless the host still holds those.
#[must_use = "the programs are detached as soon as the link is dropped"]
pub struct Link {
    attachments: Arc<Attachments>,
    number: u64,
    hooks: Vec<usize>,
}

impl Link {
    /// Attaches all of `programs`, or none.
    pub(super) fn new(stack: &Stack<Security>, programs: &[Program]) -> Result<Self, Error> {
        let Bpf(attachments) = stack.module().ok_or(Error::Inactive)?;
        let mut hooks: Vec<_> = programs.iter().map(|p| p.signature().index).collect();
        hooks.sort_unstable();
        hooks.dedup();

        let mut control = (attachments.control.lock()).unwrap_or_else(PoisonError::into_inner);
        // The switches go first: they can fail, and one that is on with no program is harmless.
        let switched = (hooks.iter()).try_for_each(|&hook| control.switches[hook].set(true));
        if let Err(error) = switched {
            (hooks.iter()).for_each(|&hook| attachments.rest(&control, hook));
            return Err(Error::Switch(error));
        }
        let number = control.next_link;
        control.next_link += 1;
        for &hook in &hooks {
            let added = programs.iter().filter(|p| p.signature().index == hook);
            let mut list = attachments.programs[hook].read().clone();
            list.extend(added.map(|program| (number, program.clone())));
            attachments.programs[hook].replace(list);
        }
        Ok(Self {
            attachments: attachments.clone(),
            number,
            hooks,
        })
    }
}

impl Attachments {
    /// Switches a hook off if it has no program.
    fn rest(&self, control: &Control, hook: usize) {
        if self.programs[hook].read().is_empty() {
            // If that fails the hook stays on, which costs time and changes no verdict.
            let _ = control.switches[hook].set(false);
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let attachments = &self.attachments;
        let control = (attachments.control.lock()).unwrap_or_else(PoisonError::into_inner);
        for &hook in &self.hooks {
            let mut list = attachments.programs[hook].read().clone();
            list.retain(|&(link, _)| link != self.number);
            attachments.programs[hook].replace(list);
            attachments.rest(&control, hook);
        }
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hooks: Vec<_> = self.hooks.iter().map(|&hook| HOOKS[hook].name).collect();
        f.debug_tuple("Link").field(&hooks).finish()
    }
}
