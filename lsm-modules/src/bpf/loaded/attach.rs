//! The programs on each hook of one stack: attaching, calling and detaching them.

#![allow(unsafe_code)]

use std::convert::Infallible;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, ptr};

use lsm_core::{HookId, HookSet, Init, Reporter, Switch};

use super::called::{Called, Calls};
use super::object::Object;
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
    /// Each with the number of its link, in the order of those.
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
    links_made: u64,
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
        let (links_made, reporter) = (0, cx.reporter::<M>());
        let unused = |_| Attached {
            chain: Rcu::new(Chain::new(Vec::new(), reporter.clone())),
            in_use: AtomicBool::new(false),
        };
        Self {
            schema,
            hooks: schema.hooks().iter().map(unused).collect(),
            control: Arc::new(Mutex::new(Control {
                switches,
                links_made,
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
        // SAFETY: the caller's promise. `hold` admits only programs for this schema and hook, and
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
        let attachments = Self::choose(modules, name)?.clone();
        let number = {
            let mut control = attachments.control();
            control.links_made += 1;
            control.links_made
        };
        let mut link = Link {
            attachments,
            number,
            hooks: Vec::new(),
        };
        link.hold(programs)?;
        Ok(link)
    }

    /// What is attached, hook by hook, in the order in which it runs.
    pub fn programs(&self) -> Vec<Program> {
        let mut all = Vec::new();
        for attached in &*self.hooks {
            let chain = attached.chain.read();
            all.extend(chain.programs.iter().map(|(_, program)| program.clone()));
        }
        all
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
        self.programs().fmt(f)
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

impl Link {
    /// Puts the programs of `object` in place of those that this link holds.
    ///
    /// A hook runs either its old programs or its new ones, and never both or neither. So a map that
    /// the two [share](crate::bpf::Loader::keep_maps_of) counts each call once. Hooks change one
    /// after another, so an operation that passes several can meet some of each.
    ///
    /// # Errors
    ///
    /// If `object` is for other hooks, or as for attaching it. Then the old programs stay.
    pub fn replace<S>(&mut self, object: &Object<S>) -> Result<(), Error> {
        self.hold(object.programs())
    }

    fn hold(&mut self, programs: &[Program]) -> Result<(), Error> {
        let (attachments, number) = (&self.attachments, self.number);
        let schema = attachments.schema;
        // `call` is sound only if this holds.
        if !programs.iter().all(|p| ptr::eq(p.place().0, schema)) {
            let why = "the object was loaded for other hooks than the link's";
            return Err(Error::Unsupported(why.into()));
        }
        attachments.called.check(programs)?;
        programs.iter().for_each(Program::settle);
        let mut hooks: Vec<_> = programs.iter().map(|p| p.place().1).collect();
        hooks.sort_unstable();
        hooks.dedup();

        // Freed after the lock: a program's observer is the host's, and may own another link.
        let mut removed = Vec::new();
        let control = attachments.control();
        // The switches go first: they can fail, and one that is on with no program is harmless.
        let mut switches = (hooks.iter()).flat_map(|&hook| schema.hooks()[hook].switches());
        if let Err(error) = switches.try_for_each(|switch| control.switches[switch].set(true)) {
            (hooks.iter()).for_each(|&hook| attachments.rest(&control, hook));
            return Err(Error::Switch(error));
        }
        // Hooks that are left with no program go last, since their checks may have moved.
        let left = self.hooks.iter().filter(|hook| !hooks.contains(hook));
        for &hook in hooks.iter().chain(left.clone()) {
            attachments.change(hook, |list| {
                let start = list.partition_point(|&(link, _)| link < number);
                let end = list.partition_point(|&(link, _)| link <= number);
                let added = programs.iter().filter(|p| p.place().1 == hook);
                removed.extend(list.splice(start..end, added.map(|p| (number, p.clone()))));
            });
        }
        left.for_each(|&hook| attachments.rest(&control, hook));
        self.hooks = hooks;
        Ok(())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // Only a program can be refused.
        _ = self.hold(&[]);
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.attachments.schema.hooks();
        let hooks: Vec<_> = self.hooks.iter().map(|&hook| all[hook].name).collect();
        f.debug_tuple("Link").field(&hooks).finish()
    }
}
