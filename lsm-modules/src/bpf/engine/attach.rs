//! The programs on each hook of one stack: attaching, calling and detaching them.

#![allow(unsafe_code)]

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, ptr};

use lsm_core::Switch;

use super::error::Error;
use super::program::Program;
use super::schema::{Args, Schema};
use crate::Errno;
use crate::rcu::Rcu;

/// What a module holds.
#[derive(Clone)]
pub struct Attachments {
    schema: &'static Schema,
    /// By the hook's place in `schema`.
    hooks: Arc<[Attached]>,
    /// Held while a hook's programs and its switch change together.
    control: Arc<Mutex<Control>>,
}

#[derive(Default)]
struct Attached {
    /// In the order attached, each with the number of its link.
    programs: Rcu<Vec<(u64, Program)>>,
    in_use: AtomicBool,
}

struct Control {
    switches: Vec<Switch>,
    next_link: u64,
}

impl Attachments {
    /// The switches must be off, and hold the one that each hook names.
    pub fn new(schema: &'static Schema, switches: Vec<Switch>) -> Self {
        let next_link = 0;
        Self {
            schema,
            hooks: schema.hooks().iter().map(|_| Attached::default()).collect(),
            control: Arc::new(Mutex::new(Control {
                switches,
                next_link,
            })),
        }
    }

    /// Whether a hook has programs. Only one that shares its switch need ask.
    #[inline(always)]
    pub fn in_use(&self, hook: usize) -> bool {
        self.hooks[hook].in_use.load(SeqCst)
    }

    /// Runs a hook's programs. If it decides, the first denial ends the call.
    ///
    /// # Safety
    ///
    /// `args` must be a block for that hook of the schema.
    #[inline(always)]
    pub unsafe fn call(&self, hook: usize, args: Args<'_>) -> Result<(), Errno> {
        // SAFETY: the caller's promise. `attach` admits only programs for this schema and hook.
        unsafe { run(&self.hooks[hook].programs, args) }
    }

    /// Attaches all of `programs`, or none.
    pub fn attach(&self, programs: &[Program]) -> Result<Link, Error> {
        if !programs.iter().all(|p| ptr::eq(p.place().0, self.schema)) {
            return Err(Error::OtherHooks);
        }
        let mut hooks: Vec<_> = programs.iter().map(|p| p.place().1).collect();
        hooks.sort_unstable();
        hooks.dedup();

        let mut control = self.control();
        // The switches go first: they can fail, and one that is on with no program is harmless.
        let switch_on =
            |&hook: &usize| control.switches[self.schema.hooks()[hook].switch].set(true);
        if let Err(error) = hooks.iter().try_for_each(switch_on) {
            hooks.iter().for_each(|&hook| self.rest(&control, hook));
            return Err(Error::Switch(error));
        }
        let number = control.next_link;
        control.next_link += 1;
        for &hook in &hooks {
            let added = programs.iter().filter(|p| p.place().1 == hook);
            self.change(hook, |list| list.extend(added.map(|p| (number, p.clone()))));
        }
        Ok(Link {
            attachments: self.clone(),
            number,
            hooks,
        })
    }

    fn control(&self) -> MutexGuard<'_, Control> {
        self.control.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change(&self, hook: usize, change: impl FnOnce(&mut Vec<(u64, Program)>)) {
        let attached = &self.hooks[hook];
        let mut list = attached.programs.read().clone();
        change(&mut list);
        attached.in_use.store(!list.is_empty(), SeqCst);
        attached.programs.replace(list);
    }

    /// Turns a hook's switch off if no program needs it.
    fn rest(&self, control: &Control, hook: usize) {
        let hooks = self.schema.hooks();
        let switch = hooks[hook].switch;
        if !(0..hooks.len()).any(|other| hooks[other].switch == switch && self.in_use(other)) {
            // If that fails the hook stays on, which costs time and changes no verdict.
            let _ = control.switches[switch].set(false);
        }
    }
}

// Out of line, so that each hook holds only the code that gathers its arguments.
#[inline(never)]
unsafe fn run(programs: &Rcu<Vec<(u64, Program)>>, args: Args<'_>) -> Result<(), Errno> {
    // SAFETY: the promise made to `call`.
    (programs.read().iter()).try_for_each(|(_, program)| unsafe { program.run(args) })
}

impl fmt::Debug for Attachments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut list = f.debug_list();
        for attached in &*self.hooks {
            list.entries(attached.programs.read().iter().map(|(_, program)| program));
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
    attachments: Attachments,
    number: u64,
    hooks: Vec<usize>,
}

impl Drop for Link {
    fn drop(&mut self) {
        let (attachments, number) = (&self.attachments, self.number);
        let control = attachments.control();
        for &hook in &self.hooks {
            attachments.change(hook, |list| list.retain(|&(link, _)| link != number));
            attachments.rest(&control, hook);
        }
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.attachments.schema.hooks();
        let hooks: Vec<_> = self.hooks.iter().map(|&hook| all[hook].name).collect();
        f.debug_tuple("Link").field(&hooks).finish()
    }
}
