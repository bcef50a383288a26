//! An ordered set of modules, ready to be called.

use alloc::vec::Vec;
use core::fmt;
use core::ops::ControlFlow;

use once_cell::race::OnceBox;

#[cfg(feature = "std")]
use crate::Scope;
use crate::blobs::{Blueprints, Layouts};
use crate::call::{Call, PlainCall};
use crate::chains::{Chains, Cursor};
use crate::hook::hook_id;
use crate::module::{Instance, Position};
use crate::outcome::Outcome;
use crate::stop::{Observer, Stop};
use crate::{
    Backend, Blobs, Builder, Error, Fallback, HookKind, HookReport, HookSet, Module, ModuleReport,
    Report,
};

/// An ordered set of modules for the hook set `S`.
///
/// One stack can be [booted](Builder::boot), and the hook set's own functions then call it. Any
/// number can be [built](Builder::build) and called through [`hooks`](Self::hooks), for tests or
/// for one policy per tenant.
pub struct Stack<S: HookSet> {
    pub(crate) chains: Chains<S>,
    blueprints: Blueprints,
    observers: Vec<Observer<S>>,
    /// Whether a stop needs no more than returning: nobody observes it, and it is always enforced.
    plain_stops: bool,
    pub(crate) report: Report,
    /// Replaces `report` if patching fails after other threads can see the stack.
    pub(crate) amended_report: OnceBox<Report>,
}

impl<S: HookSet> Stack<S> {
    /// Starts a stack with no modules.
    pub fn builder() -> Builder<S> {
        Builder::new()
    }

    /// The stack that the hook set's functions call: the booted one, or that of this thread's scope.
    #[inline]
    pub fn booted() -> Option<&'static Self> {
        S::__boot_cell().in_force()
    }

    /// Puts this stack in force on the calling thread until the scope is dropped. This is how a test
    /// carries its [`Scope::stack`] to the threads that it starts.
    ///
    /// # Errors
    ///
    /// Once the hook set is booted.
    #[cfg(feature = "std")]
    pub fn enter(&'static self) -> Result<Scope<S>, Error> {
        Scope::open(|| Ok(self))
    }

    pub(crate) fn new(
        chains: Chains<S>,
        layouts: Layouts,
        modules: Vec<ModuleReport>,
        observers: Vec<Observer<S>>,
    ) -> Self {
        let backend = Backend::Portable(Fallback::NotBooted);
        let hooks = S::HOOKS.iter().enumerate().map(|(hook, info)| HookReport {
            name: info.name,
            modules: chains
                .links(hook, Cursor::START)
                .map(|(m, _)| m.name.clone())
                .collect(),
            in_line: Vec::new(),
            awaited: info.awaited,
            backend: backend.clone(),
            sites: 0,
        });
        let report = Report {
            modules,
            hooks: hooks.collect(),
            backend,
            writer: None,
            gated_switches: true,
        };
        let any_permissive = report.modules.iter().any(ModuleReport::is_permissive);
        Self {
            chains,
            plain_stops: observers.is_empty() && !any_permissive,
            blueprints: layouts.freeze(),
            observers,
            report,
            amended_report: OnceBox::new(),
        }
    }

    /// This stack's hooks, as methods: `stack.hooks().file_open(..)`. These calls always go
    /// through the portable dispatcher, on the booted stack too.
    #[inline]
    pub fn hooks(&self) -> S::View<'_> {
        S::__view(self)
    }

    /// The first running module of type `M`.
    pub fn module<M: Module<S>>(&self) -> Option<&M> {
        self.chains.modules().iter().find_map(Instance::downcast)
    }

    /// Every running module of type `M`, in order, with its name.
    pub fn modules<M: Module<S>>(&self) -> impl Iterator<Item = (&str, &M)> {
        let modules = self.chains.modules().iter();
        modules.filter_map(|module| Some((module.name.as_str(), module.downcast()?)))
    }

    /// The running module called `name`, if it has the type `M`.
    pub fn module_named<M: Module<S>>(&self, name: &str) -> Option<&M> {
        let mut modules = self.chains.modules().iter();
        modules.find(|module| module.name == name)?.downcast()
    }

    /// The first [handle](crate::inspect::Inspector::handle) of type `T` among the running modules.
    pub fn handle<T: 'static>(&self) -> Option<&T> {
        self.chains.modules().iter().find_map(Instance::handle)
    }

    /// Every [handle](crate::inspect::Inspector::handle) of type `T`, in order, with its module's name.
    pub fn handles<T: 'static>(&self) -> impl Iterator<Item = (&str, &T)> {
        let modules = self.chains.modules().iter();
        modules.filter_map(|module| Some((module.name.as_str(), module.handle()?)))
    }

    /// Builds every running module's state for one new object of type `O`.
    ///
    /// # Errors
    ///
    /// When a module fails to build its state, or memory runs out. What was already built is
    /// dropped, and the host should refuse to create the object.
    pub fn blobs<O: 'static>(&self) -> Result<Blobs<O>, Error> {
        self.blueprints.build()
    }

    /// What this stack runs, and how.
    pub fn report(&self) -> &Report {
        self.amended_report.get().unwrap_or(&self.report)
    }

    #[inline]
    pub(crate) fn call<'m, C: PlainCall<'m, Set = S>>(
        &'m self,
        call: &mut C,
        from: Cursor,
    ) -> C::Output {
        match self.chains.run(call, from) {
            ControlFlow::Continue(()) => C::Output::proceed(),
            ControlFlow::Break((module, outcome)) => self.stopped(call, module, outcome),
        }
    }

    #[inline]
    pub(crate) fn has_plain_stops(&self) -> bool {
        self.plain_stops
    }

    /// Ends a call that `module` has stopped, or carries on past a permissive module's denial.
    #[cold]
    #[inline(never)]
    pub(crate) fn stopped<'m, C: PlainCall<'m, Set = S>>(
        &'m self,
        call: &mut C,
        mut module: Position,
        mut outcome: C::Output,
    ) -> C::Output {
        while !self.observe(call, module, &outcome) {
            drop(outcome);
            match self.chains.run(call, self.chains.after(C::INDEX, module)) {
                ControlFlow::Continue(()) => return C::Output::proceed(),
                ControlFlow::Break(next) => (module, outcome) = next,
            }
        }
        outcome
    }

    /// Tells the observers that `module` stopped a call. True if that is enforced.
    #[cold]
    pub(crate) fn observe<C: Call<Set = S>>(
        &self,
        call: &C,
        module: Position,
        outcome: &C::Output,
    ) -> bool {
        let module = &self.chains.modules()[module.0];
        let enforced = !(module.permissive && C::Output::KIND == HookKind::Decide);
        if let Some(result) = outcome.payload().filter(|_| !self.observers.is_empty()) {
            call.show(result, &mut |arguments, result| {
                for observer in &self.observers {
                    observer(Stop {
                        hook: hook_id(C::INDEX),
                        module: &module.name,
                        enforced,
                        arguments,
                        result,
                    });
                }
            });
        }
        enforced
    }
}

/// Calls a hook on `stack`.
#[inline]
pub fn call_on<'m, C: PlainCall<'m>>(stack: &'m Stack<C::Set>, mut call: C) -> C::Output {
    stack.call(&mut call, Cursor::START)
}

impl<S: HookSet> fmt::Debug for Stack<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stack")
            .field("order", &self.report.order().collect::<Vec<_>>())
            .field("backend", self.report().backend())
            .finish_non_exhaustive()
    }
}
