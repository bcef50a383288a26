//! Collects modules and options, and makes a stack of them.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::TypeId;
use core::marker::PhantomData;
use core::{fmt, iter};

use super::boot::{Staged, Stager};
use super::candidate::{Candidate, Source};
use super::init::Init;
use super::order::Request;
use super::part::{self, AnyPart, Part};
#[cfg(feature = "std")]
use super::scope::Scope;
#[cfg(feature = "code-writer")]
use crate::dispatch::code_writer::CodeWriter;
use crate::dispatch::options::Options;
use crate::dispatch::stack::{AnyStack, HookSet, Stack};
use crate::error::Error;
use crate::observe::stop::Stop;
use crate::report::Report;
use crate::set::hook::SetId;
use crate::set::module::Module;

/// Collects modules and options. Made by [`Stack::builder`]; ends in [`boot`](Self::boot) or
/// [`build`](Self::build), which report anything wrong with what it was given.
#[must_use = "no module runs until `boot` or `build` is called"]
pub struct Builder<S: HookSet, Sets = Alone> {
    own: Box<Part<S>>,
    joined: Vec<(Box<dyn AnyPart>, Stager)>,
    /// What was asked of each set, this one first.
    requests: Vec<Request>,
    options: Options,
    sets: PhantomData<Sets>,
}

/// Marks a [`Builder`] for one hook set.
#[derive(Debug)]
pub enum Alone {}

/// Marks a [`Builder`] to which others have been [joined](Builder::and). It takes no more modules or
/// observers, since each of those is for one set:
///
/// ```compile_fail,E0599
/// # #[lsm_core::hooks(Http)] trait HttpHooks {}
/// # #[lsm_core::hooks(Kv)] trait KvHooks {}
/// # use lsm_core::Stack;
/// Stack::<Http>::builder().and(Stack::<Kv>::builder()).on_stop(|stop| eprintln!("{stop}"));
/// ```
#[derive(Debug)]
pub enum Joined {}

impl<S: HookSet> Stack<S> {
    /// Starts a stack with no modules.
    pub fn builder() -> Builder<S> {
        Builder {
            own: Box::new(Part {
                candidates: Vec::new(),
                without: Vec::new(),
                observers: Vec::new(),
            }),
            joined: Vec::new(),
            requests: Vec::from([Request::default()]),
            options: Options::default(),
            sets: PhantomData,
        }
    }
}

impl<S: HookSet> Builder<S> {
    /// Offers a module. It takes the place of a registered module of the same type and name.
    pub fn module<M: Module<S>>(mut self, module: M) -> Self {
        self.own.candidates.push(Candidate::made(Arc::new(module)));
        self
    }

    /// Offers a module under another name, so that one type can run twice.
    pub fn module_as<M: Module<S>>(self, name: impl Into<String>, module: M) -> Self {
        self.module(module).rename_last(name.into())
    }

    /// Offers a module that the host goes on using, or that is in several stacks.
    pub fn module_shared<M: Module<S>>(mut self, module: Arc<M>) -> Self {
        self.own.candidates.push(Candidate::made(module));
        self
    }

    /// [`module_with`](Self::module_with) for a closure, whose error type need not be named: it can
    /// end in `Ok(..)`, and use `?` on any error.
    pub fn module_from<M: Module<S>>(
        self,
        set_up: impl FnOnce(&mut Init<S>) -> Result<M, Box<dyn core::error::Error + Send + Sync>>
        + 'static,
    ) -> Self {
        self.module_with(set_up)
    }

    /// Offers a module that has set-up to do, or needs [blobs](Init::blob) or
    /// [switches](Init::switch). `set_up` runs only if the order selects the module, after the
    /// set-up of the modules before it. Its failure is the stack's.
    pub fn module_with<M, E>(
        mut self,
        set_up: impl FnOnce(&mut Init<S>) -> Result<M, E> + 'static,
    ) -> Self
    where
        M: Module<S>,
        E: Into<Box<dyn core::error::Error + Send + Sync>>,
    {
        let make = |cx: &mut _| set_up(cx).map(Arc::new).map_err(Into::into);
        self.own
            .candidates
            .push(Candidate::new(Source::SetUp, make));
        self
    }

    /// [`module_with`](Self::module_with), under another name.
    pub fn module_with_as<M, E>(
        self,
        name: impl Into<String>,
        set_up: impl FnOnce(&mut Init<S>) -> Result<M, E> + 'static,
    ) -> Self
    where
        M: Module<S>,
        E: Into<Box<dyn core::error::Error + Send + Sync>>,
    {
        self.module_with(set_up).rename_last(name.into())
    }

    /// Has the module of type `M` that a [joined](Self::and) builder offers serve this set too, as the
    /// same instance and under the same name. If it is offered under several names, each does.
    pub fn module_joined<M: Module<S>>(mut self) -> Self {
        self.own.candidates.push(Candidate::joined::<M>());
        self
    }

    /// Says that this set is meant to do without the module of type `M`, which a [joined](Self::and)
    /// builder offers, or which is registered. One that is given to this builder still runs.
    pub fn without<M: Module<S>>(mut self) -> Self {
        self.own.without.push(TypeId::of::<M>());
        self
    }

    fn rename_last(mut self, name: String) -> Self {
        if let Some(candidate) = self.own.candidates.last_mut() {
            candidate.offer.profile.name = name;
        }
        self
    }

    /// Calls `observer` whenever a module stops a hook, by denying or by answering a query.
    ///
    /// It runs on the calling thread before the hook returns. Calls that no module stops do not
    /// pay for it. Several observers run in the order given.
    pub fn on_stop(mut self, observer: impl Fn(Stop<'_, S>) + Send + Sync + 'static) -> Self {
        self.own.observers.push(Box::new(observer));
        self
    }
}

impl<S: HookSet, Sets> Builder<S, Sets> {
    /// Joins the builder of another hook set. One list then orders the modules of both, they boot
    /// together or not at all, and they share blobs and a report.
    ///
    /// Offers of one type under one name are one instance. Offer the module once, and call
    /// [`module_joined`](Builder::module_joined) on the other builders. Of several set-ups only the first
    /// runs, and the report names the rest.
    ///
    /// Options hold for all the sets, whichever builder was given them. Give [`order`](Self::order),
    /// [`ignore_unknown`](Self::ignore_unknown) and [`permissive`](Self::permissive) last: they are an
    /// error if they would weaken a set that was not given them.
    ///
    /// The stack that is built or booted is this set's, and [`Stack::joined`] gives the others.
    pub fn and<T: HookSet, Theirs>(mut self, other: Builder<T, Theirs>) -> Builder<S, Joined> {
        self.joined.push((other.own, Stager::of::<T>()));
        self.joined.extend(other.joined);
        self.requests.extend(other.requests);
        Builder {
            own: self.own,
            joined: self.joined,
            requests: self.requests,
            options: self.options.with(other.options),
            sets: PhantomData,
        }
    }

    fn ask(mut self, ask: impl FnMut(&mut Request)) -> Self {
        self.requests.iter_mut().for_each(ask);
        self
    }

    /// Names the modules that run, in order and separated by commas, as Linux's `lsm=` does.
    ///
    /// A module that the list leaves out is off, unless it is declared `first` or `last`. A
    /// repeated name keeps its first place, and of the `exclusive` modules the first wins. Case,
    /// spaces around names, spare commas, quotes around the list and a leading `lsm=` make no
    /// difference. An empty list is an error: `none` asks for no optional module. A list may have
    /// 4,096 bytes.
    ///
    /// With no list, modules run in the order offered, registered modules are off, and two
    /// exclusive ones are an error. A second call replaces the list.
    pub fn order(self, list: impl Into<String>) -> Self {
        let list = list.into();
        self.ask(|request| request.list = Some(list.clone()))
    }

    /// Fails unless the module called `name` runs, whatever the list says.
    pub fn require(self, name: impl Into<String>) -> Self {
        let name = name.into();
        self.ask(|request| request.required.push(name.clone()))
    }

    /// Skips and reports names that this program lacks, as in a distribution's list. A misspelt
    /// name is then skipped too, so [`require`](Self::require) what matters.
    pub fn ignore_unknown(self) -> Self {
        self.ask(|request| request.ignore_unknown = true)
    }

    /// Tries out the module called `name`: [observers](Self::on_stop) see its denials, which are not
    /// enforced, and later modules still run. All else that it does counts, its answers to queries
    /// and its changes to `&mut` arguments too. This does not switch the module on.
    ///
    /// A name that the program lacks is an error, even with [`ignore_unknown`](Self::ignore_unknown).
    /// So is a module declared `first`: a permissive `capability` would grant every privilege.
    pub fn permissive(self, name: impl Into<String>) -> Self {
        let name = name.into();
        self.ask(|request| request.permissive.push(name.clone()))
    }

    /// Makes [`boot`](Self::boot) fail where it would fall back to the portable dispatcher.
    ///
    /// This covers the sites in the executable or shared library that calls `boot`, which are all
    /// that boot can see. It tries a write to each before it commits. Should the system refuse a
    /// write only after that, boot succeeds and reports [`Backend::Mixed`](crate::Backend::Mixed).
    ///
    /// It implies [`allow_remap`](Self::allow_remap).
    pub fn require_patched(mut self) -> Self {
        self.options.require_patched = true;
        self.allow_remap()
    }

    /// Lets boot and switches use [`Writer::Remap`](crate::Writer::Remap) under a seccomp filter.
    ///
    /// That writer is used where `/proc/self/mem` cannot be written, as on a default Linux 7.1. A
    /// filter might kill the process for its system calls, so with one in force it is used only
    /// after this promise that the filter does not. With no filter, it needs no permission.
    pub fn allow_remap(mut self) -> Self {
        self.options.allow_remap = true;
        self
    }

    /// Makes [`boot`](Self::boot) write code through `writer`, and no other. This is how a kernel gets
    /// direct calls.
    ///
    /// Switches are then [gated](Self::gated_switches), so the writer is not used after boot.
    #[cfg(feature = "code-writer")]
    pub fn code_writer(mut self, writer: &'static dyn CodeWriter) -> Self {
        self.options.code_writer = Some(writer);
        self
    }

    /// Makes [`boot`](Self::boot) write no code and make no system call, and leave every hook on
    /// the portable dispatcher. It does sleep if it has to wait for another thread's boot.
    ///
    /// It also tells modules that the process may be under a filter that kills. That lasts from the
    /// first module's set-up, for the whole process, even after [`build`](Self::build) or a failed boot.
    pub fn portable(mut self) -> Self {
        self.options.portable = true;
        self
    }

    /// Makes switches work without writing code after boot, for a host that will drop privileges
    /// or enter a sandbox.
    ///
    /// Calls stay direct. A hook whose modules are all switched off then costs a call and a test
    /// of each flag, where it would have cost one no-op.
    pub fn gated_switches(mut self) -> Self {
        self.options.gated_switches = true;
        self
    }

    /// Makes these modules the ones that the hook set's functions call, for the rest of the
    /// process, and patches the call sites. Other threads may be running. If one of them is booting
    /// this hook set, this waits to see whether it succeeds.
    ///
    /// # Errors
    ///
    /// Those of [`build`](Self::build), a second boot, a boot from a module's set-up or while a
    /// scope lives, and an unmet [`require_patched`](Self::require_patched). A boot that fails
    /// changes nothing, and may be tried again.
    pub fn boot(self) -> Result<&'static Report, Error> {
        self.boot_stack().map(Stack::report)
    }

    /// [`boot`](Self::boot), returning the stack, which makes blobs and has the modules' handles and
    /// the report.
    ///
    /// # Errors
    ///
    /// Those of `boot`.
    pub fn boot_stack(self) -> Result<&'static Stack<S>, Error> {
        self.stage().map(Staged::commit)
    }

    pub(crate) fn stage(self) -> Result<Staged<S>, Error> {
        self.check_sets()?;
        let joined = self.joined.iter().map(|&(_, stager)| stager);
        let stagers: Vec<_> = iter::once(Stager::of::<S>()).chain(joined).collect();
        Staged::new(&stagers, self.options, || self.assemble())
    }

    /// Puts these modules in force on this thread alone, until the scope is dropped, so that tests
    /// can each choose their own. It patches nothing, and the stack is never freed.
    ///
    /// # Errors
    ///
    /// Those of [`build`](Self::build). And a scope is no way round a booted stack: once the hook
    /// set is booted this fails.
    #[cfg(feature = "std")]
    pub fn boot_scoped(self) -> Result<Scope<S>, Error> {
        Scope::open(self.check_sets()?.into_iter(), || {
            let mut stacks = self.assemble()?;
            for report in stacks.iter_mut().map(|stack| stack.report_mut()) {
                report.fall_back(&crate::report::Fallback::Scoped);
                // A scope's calls all take the general loop.
                for hook in &mut report.hooks {
                    hook.in_line.clear();
                }
            }
            Ok(Box::leak(Stack::unite(stacks)))
        })
    }

    /// Makes a stack that is called through [`Stack::hooks`]. It patches nothing, so the options
    /// about patching do not apply, and a process can have any number.
    ///
    /// # Errors
    ///
    /// A bad list or name, a required module that is off, or a module whose set-up fails.
    pub fn build(self) -> Result<Stack<S>, Error> {
        self.check_sets()?;
        Ok(*Stack::unite(self.assemble()?))
    }

    /// The sets, if no two are the same.
    fn check_sets(&self) -> Result<Vec<SetId>, Error> {
        let mut sets = Vec::from([SetId::of::<S>()]);
        for (_, Stager { set, .. }) in &self.joined {
            if sets.contains(set) {
                return Err(Error::DuplicateSet { set: set.name });
            }
            sets.push(*set);
        }
        Ok(sets)
    }

    fn assemble(self) -> Result<Vec<Box<dyn AnyStack>>, Error> {
        let joined = self.joined.into_iter().map(|(part, _)| part);
        let parts = iter::once(self.own as Box<dyn AnyPart>).chain(joined);
        part::assemble(parts.collect(), &self.requests, self.options.portable)
    }
}

impl<S: HookSet, Sets> fmt::Debug for Builder<S, Sets> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = self.joined.iter().map(|(part, _)| part.offered());
        let offers = iter::once(self.own.offered())
            .chain(joined)
            .flat_map(|set| set.offers);
        let modules: Vec<_> = offers.map(|offer| offer.profile.name).collect();
        f.debug_struct("Builder")
            .field("modules", &modules)
            .field("order", &self.requests[0].list)
            .finish_non_exhaustive()
    }
}
