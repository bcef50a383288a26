//! The programs on each hook of one stack: attaching, calling and detaching them.

#![allow(unsafe_code)]

use std::convert::Infallible;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, ptr};

use lsm_core::{HookId, HookSet, Init, Reporter, Switch};

use super::called::{Called, Calls};
use super::program::Program;
use crate::Errno;
use crate::base::rcu::{Guard, Rcu};
use crate::bpf::error::Error;
use crate::bpf::run::answer::{self, Answer, Quick};
use crate::bpf::schema::{Args, Schema};

/// What a module holds.
#[derive(Clone)]
pub struct Attachments {
    schema: &'static Schema,
    /// By the hook's place in `schema`.
    hooks: Arc<[Attached]>,
    /// Held while a hook's programs and its switch change together.
    control: Arc<Mutex<Control>>,
    called: Arc<Called>,
}

struct Attached {
    chain: Rcu<Chain>,
    in_use: AtomicBool,
}

struct Chain {
    /// That of the only program, if there is just one.
    quick: Quick,
    /// In the order attached, each with the number of its link.
    programs: Vec<(u64, Program)>,
    /// Here, so that a hook need keep nothing but the chain while a program runs.
    reporter: Reporter,
}

impl Chain {
    fn new(programs: Vec<(u64, Program)>, reporter: Reporter) -> Self {
        let quick = match &programs[..] {
            [(_, only)] => only.quick(),
            _ => answer::give_up,
        };
        Self {
            quick,
            programs,
            reporter,
        }
    }

    /// Out of line, because a machine takes pages of the stack. It takes the guard, so that a hook
    /// has nothing to do afterwards.
    ///
    /// # Safety
    ///
    /// `args` must be a block for the programs' hook.
    #[cold]
    #[inline(never)]
    unsafe fn finish(chain: Guard<'_, Self>, answer: Answer, args: Args<'_>) -> Result<(), Errno> {
        let alone = chain.programs.len() == 1;
        for (_, program) in &chain.programs {
            // SAFETY: the caller's promise.
            unsafe { program.finish(if alone { answer } else { program.quick()(args) }, args) }
                .inspect_err(|_| chain.reporter.blame(program.name()))?;
        }
        Ok(())
    }
}

struct Control {
    switches: Vec<Switch>,
    next_link: u64,
}

impl Attachments {
    /// Takes a switch for each of `switched`, in the order in which the schema numbers them. `M` is
    /// the module's type.
    pub fn new<M: 'static, S: HookSet>(
        schema: &'static Schema,
        cx: &mut Init<S>,
        switched: impl Iterator<Item = HookId<S>>,
        calls: Calls,
    ) -> Self {
        let switch = |hook: HookId<S>| (hook.name(), cx.advisory_switch(hook, false));
        let (names, switches): (Vec<_>, _) = switched.map(switch).unzip();
        let (next_link, reporter) = (0, cx.reporter::<M>());
        let unused = |_| Attached {
            chain: Rcu::new(Chain::new(Vec::new(), reporter.clone())),
            in_use: AtomicBool::new(false),
        };
        Self {
            schema,
            hooks: schema.hooks().iter().map(unused).collect(),
            control: Arc::new(Mutex::new(Control {
                switches,
                next_link,
            })),
            called: Arc::new(Called::new(calls, &names)),
        }
    }

    /// Picks from a stack's modules the one called `name`, or else the only one. They may differ in
    /// whether they enforce, so the first will not do.
    fn choose<'a>(
        modules: impl Iterator<Item = (&'a str, &'a Self)>,
        name: Option<&str>,
    ) -> Result<&'a Self, Error> {
        let is_wanted = |&(other, _): &(&str, _)| name.is_none_or(|name| name == other);
        match (&modules.filter(is_wanted).collect::<Vec<_>>()[..], name) {
            (&[(_, only)], _) => Ok(only),
            ([], None) => Err(Error::Inactive),
            ([], Some(name)) => Err(Error::NoSuchModule(name.into())),
            (several, _) => Err(Error::Ambiguous(
                several.iter().map(|&(name, _)| name.into()).collect(),
            )),
        }
    }

    /// Whether a hook has programs. Its switch may be on, or go untested, when it has none.
    #[inline(always)]
    pub fn in_use(&self, hook: usize) -> bool {
        self.hooks[hook].in_use.load(SeqCst)
    }

    /// Runs a hook's programs. If it decides, the first denial ends the call.
    ///
    /// # Safety
    ///
    /// `hook` must be a place in the schema, and `args` a block for that hook.
    #[inline(always)]
    pub unsafe fn call(&self, hook: usize, args: Args<'_>) -> Result<(), Errno> {
        // SAFETY: the caller promises a hook of the schema, and each has a place here.
        let chain = unsafe { self.hooks.get_unchecked(hook) }.chain.read();
        // SAFETY: the caller's promise. `add` admits only programs for this schema and hook, and
        // the chain keeps them alive.
        unsafe {
            match (chain.quick)(args) {
                Answer::ZERO => Ok(()),
                answer => Chain::finish(chain, answer, args),
            }
        }
    }

    /// Every way to attach ends here. It adds all of `programs`, or none, to one of a stack's
    /// `modules`.
    pub fn attach<'a>(
        modules: impl Iterator<Item = (&'a str, &'a Self)>,
        name: Option<&str>,
        programs: &[Program],
    ) -> Result<Link, Error> {
        Self::choose(modules, name)?.add(programs)
    }

    fn add(&self, programs: &[Program]) -> Result<Link, Error> {
        // An object's type sees to this, and `call` is sound only if it holds.
        assert!(programs.iter().all(|p| ptr::eq(p.place().0, self.schema)));
        self.called.check(programs)?;
        programs.iter().for_each(Program::settle);
        let mut hooks: Vec<_> = programs.iter().map(|p| p.place().1).collect();
        hooks.sort_unstable();
        hooks.dedup();

        let mut control = self.control();
        // The switches go first: they can fail, and one that is on with no program is harmless.
        let mut switches = (hooks.iter()).flat_map(|&hook| self.schema.hooks()[hook].switches());
        if let Err(error) = switches.try_for_each(|switch| control.switches[switch].set(true)) {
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
        // Not a read: its end could free a program whose observer owns a link, under our lock.
        let Ok(()) = attached.chain.update(|old| {
            let mut list = old.programs.clone();
            change(&mut list);
            attached.in_use.store(!list.is_empty(), SeqCst);
            Ok::<_, Infallible>(Chain::new(list, old.reporter.clone()))
        });
    }

    /// Turns off those of a hook's switches that no program needs.
    fn rest(&self, control: &Control, hook: usize) {
        let hooks = self.schema.hooks();
        let in_use = (0..hooks.len()).filter(|&other| self.in_use(other));
        let needed: Vec<_> = in_use.flat_map(|other| hooks[other].switches()).collect();
        for switch in hooks[hook].switches().filter(|s| !needed.contains(s)) {
            // If that fails the hook stays on, which costs time and changes no verdict.
            let _ = control.switches[switch].set(false);
        }
    }
}

impl fmt::Debug for Attachments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut list = f.debug_list();
        for attached in &*self.hooks {
            list.entries(
                attached
                    .chain
                    .read()
                    .programs
                    .iter()
                    .map(|(_, program)| program),
            );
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
        // Freed after the lock: a program's observer is the host's, and may own another link.
        let mut removed = Vec::new();
        let control = attachments.control();
        for &hook in &self.hooks {
            attachments.change(hook, |list| {
                removed.extend(list.extract_if(.., |&mut (link, _)| link == number));
            });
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
