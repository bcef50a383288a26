//! Collects modules and options, and makes a stack of them.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use super::candidate::Candidate;
use super::init::Init;
use super::order::{self, Request};
#[cfg(feature = "std")]
use super::scope::Scope;
use super::{boot, registry};
use crate::blobs::Layouts;
use crate::dispatch::chains::Chains;
#[cfg(feature = "code-writer")]
use crate::dispatch::code_writer::CodeWriter;
use crate::dispatch::instance::Position;
use crate::dispatch::options::Options;
use crate::dispatch::stack::{HookSet, Stack};
use crate::dispatch::switch::Switchboard;
use crate::error::Error;
use crate::observe::stop::{Observer, Stop};
use crate::report::Report;
use crate::set::module::Module;

/// Collects modules and options. Made by [`Stack::builder`]; ends in [`boot`](Self::boot) or
/// [`build`](Self::build), which report anything wrong with what it was given.
#[must_use = "no module runs until `boot` or `build` is called"]
pub struct Builder<S: HookSet> {
    candidates: Vec<Candidate<S>>,
    request: Request,
    options: Options,
    observers: Vec<Observer<S>>,
}

impl<S: HookSet> Stack<S> {
    /// Starts a stack with no modules.
    pub fn builder() -> Builder<S> {
        Builder {
            candidates: Vec::new(),
            request: Request::default(),
            options: Options::default(),
            observers: Vec::new(),
        }
    }
}

impl<S: HookSet> Builder<S> {
    /// Offers a module. It takes the place of a registered module of the same type and name.
    pub fn module<M: Module<S>>(mut self, module: M) -> Self {
        self.candidates.push(Candidate::new(|_| Ok(module)));
        self
    }

    /// Offers a module under another name, so that one type can run twice.
    pub fn module_as<M: Module<S>>(self, name: impl Into<String>, module: M) -> Self {
        self.module(module).rename_last(name.into())
    }

    /// Offers a module that the host goes on using, or that is in several stacks.
    pub fn module_shared<M: Module<S>>(mut self, module: Arc<M>) -> Self {
        self.candidates.push(Candidate::shared(|_| Ok(module)));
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
        let candidate = Candidate::new(|cx| set_up(cx).map_err(Into::into));
        self.candidates.push(candidate);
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

    fn rename_last(mut self, name: String) -> Self {
        if let Some(candidate) = self.candidates.last_mut() {
            candidate.profile.name = name;
        }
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
    pub fn order(mut self, list: impl Into<String>) -> Self {
        self.request.list = Some(list.into());
        self
    }

    /// Fails unless the module called `name` runs, whatever the list says.
    pub fn require(mut self, name: impl Into<String>) -> Self {
        self.request.required.push(name.into());
        self
    }

    /// Skips and reports names that this program lacks, as in a distribution's list. A misspelt
    /// name is then skipped too, so [`require`](Self::require) what matters.
    pub fn ignore_unknown(mut self) -> Self {
        self.request.ignore_unknown = true;
        self
    }

    /// Tries out the module called `name`: [observers](Self::on_stop) see its denials, which are not
    /// enforced, and later modules still run. All else that it does counts, its answers to queries
    /// and its changes to `&mut` arguments too. This does not switch the module on.
    ///
    /// A name that the program lacks is an error, even with [`ignore_unknown`](Self::ignore_unknown).
    /// So is a module declared `first`: a permissive `capability` would grant every privilege.
    pub fn permissive(mut self, name: impl Into<String>) -> Self {
        self.request.permissive.push(name.into());
        self
    }

    /// Calls `observer` whenever a module stops a hook, by denying or by answering a query.
    ///
    /// It runs on the calling thread before the hook returns. Calls that no module stops do not
    /// pay for it. Several observers run in the order given.
    pub fn on_stop(mut self, observer: impl Fn(Stop<'_, S>) + Send + Sync + 'static) -> Self {
        self.observers.push(Box::new(observer));
        self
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
        boot::boot(self.options, || self.build())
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
        Scope::open(|| {
            let mut stack = self.build()?;
            stack.report.fall_back(&crate::report::Fallback::Scoped);
            // A scope's calls all take the general loop.
            for hook in &mut stack.report.hooks {
                hook.in_line.clear();
            }
            Ok(Box::leak(Box::new(stack)))
        })
    }

    /// Makes a stack that is called through [`Stack::hooks`]. It patches nothing, so the options
    /// about patching do not apply, and a process can have any number.
    ///
    /// # Errors
    ///
    /// A bad list or name, a required module that is off, or a module whose set-up fails.
    pub fn build(self) -> Result<Stack<S>, Error> {
        let mut candidates = self.candidates;
        for registered in registry::registered::<S>() {
            let replaces = |given: &Candidate<S>| {
                given.module_type == registered.module_type
                    && given.profile.name == registered.profile.name
            };
            if !candidates.iter().any(replaces) {
                candidates.push(registered);
            }
        }
        let profiles: Vec<_> = candidates.iter().map(|c| &c.profile).collect();
        let modules = order::resolve(&self.request, &profiles)?;

        let place = |candidate: &Candidate<S>| {
            let mut running = modules.iter().filter(|module| module.status().is_on());
            running.position(|module| module.name() == candidate.profile.name)
        };
        candidates.retain(|candidate| place(candidate).is_some());
        candidates.sort_by_cached_key(place);

        let switchboard = Arc::new(Switchboard::new(S::HOOKS.len(), candidates.len()));
        let mut chains = Chains::new(Arc::clone(&switchboard), self.observers);
        let mut layouts = Layouts::default();
        for (index, candidate) in candidates.into_iter().enumerate() {
            let (module, position) = (candidate.profile.name, Position(index));
            let (portable, switchboard) = (self.options.portable, Arc::clone(&switchboard));
            let mut cx = Init::new(module.clone(), position, portable, switchboard, layouts);
            let mut instance = (candidate.set_up)(&mut cx, module.clone())
                .map_err(|cause| Error::Setup { module, cause })?;
            instance.permissive = modules[index].is_permissive();
            let requests;
            (layouts, requests) = cx.finish();
            chains.push(instance, requests)?;
        }
        Ok(Stack::new(chains, layouts, modules))
    }
}

impl<S: HookSet> fmt::Debug for Builder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let modules: Vec<_> = self.candidates.iter().map(|c| &c.profile.name).collect();
        f.debug_struct("Builder")
            .field("modules", &modules)
            .field("order", &self.request.list)
            .finish_non_exhaustive()
    }
}
