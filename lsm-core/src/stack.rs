//! An ordered set of modules, ready to be called.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;
use core::ops::ControlFlow;

use once_cell::race::OnceBox;

use crate::blobs::{Blueprints, Layouts};
use crate::chains::Chains;
use crate::hook::{Call, hook_id};
use crate::module::{Instance, Position};
use crate::outcome::Outcome;
use crate::{
    Backend, Blobs, Builder, Error, Fallback, HookId, HookReport, HookSet, Module, ModuleReport,
    Report,
};

pub(crate) type Observer<S> = Box<dyn Fn(Stop<'_, S>) + Send + Sync>;

/// An ordered set of modules for the hook set `S`.
///
/// One stack can be [booted](Builder::boot), and the hook set's own functions then call it. Any
/// number can be [built](Builder::build) and called through [`hooks`](Self::hooks), for tests or
/// for one policy per tenant.
pub struct Stack<S: HookSet> {
    pub(crate) chains: Chains<S>,
    blueprints: Blueprints,
    observers: Vec<Observer<S>>,
    pub(crate) report: Report,
    /// Replaces `report` if patching fails after other threads can see the stack.
    pub(crate) amended_report: OnceBox<Report>,
}

impl<S: HookSet> Stack<S> {
    /// Starts a stack with no modules.
    pub fn builder() -> Builder<S> {
        Builder::new()
    }

    /// The booted stack, once there is one.
    #[inline]
    pub fn booted() -> Option<&'static Self> {
        S::__boot_cell().get()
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
            modules: chains.links(hook).map(|(m, _)| m.name.clone()).collect(),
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
        Self {
            chains,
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

    /// The running module called `name`, if it has the type `M`.
    pub fn module_named<M: Module<S>>(&self, name: &str) -> Option<&M> {
        let mut modules = self.chains.modules().iter();
        modules.find(|module| module.name == name)?.downcast()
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
    pub(crate) fn call<'m, C: Call<'m, Set = S>>(&'m self, call: &mut C) -> C::Output {
        match self.chains.run(call) {
            ControlFlow::Continue(()) => C::Output::proceed(),
            ControlFlow::Break((module, outcome)) => {
                self.observe_stop(hook_id(C::INDEX), module);
                outcome
            }
        }
    }

    #[cold]
    pub(crate) fn observe_stop(&self, hook: HookId<S>, module: Position) {
        let module = &self.chains.modules()[module.0].name;
        for observer in &self.observers {
            observer(Stop { hook, module });
        }
    }
}

/// Calls a hook on `stack`.
#[inline]
pub fn call_on<'m, C: Call<'m>>(stack: &'m Stack<C::Set>, mut call: C) -> C::Output {
    stack.call(&mut call)
}

impl<S: HookSet> fmt::Debug for Stack<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stack")
            .field("order", &self.report.order().collect::<Vec<_>>())
            .field("backend", self.report().backend())
            .finish_non_exhaustive()
    }
}

/// Which module stopped which hook. See [`Builder::on_stop`].
pub struct Stop<'a, S> {
    hook: HookId<S>,
    module: &'a str,
}

impl<'a, S> Stop<'a, S> {
    /// The hook. Its [kind](HookId::kind) tells a denial from the answer to a query.
    pub fn hook(&self) -> HookId<S> {
        self.hook
    }

    /// The module's name.
    pub fn module(&self) -> &'a str {
        self.module
    }
}

impl<S: HookSet> fmt::Debug for Stop<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stop")
            .field("hook", &self.hook)
            .field("module", &self.module)
            .finish()
    }
}
