//! What a module can ask for while it is set up.

use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::{Any, TypeId};
use core::cell::RefCell;
use core::convert::Infallible;
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use core::{fmt, mem};

use crate::blobs::{Key, Layouts};
use crate::dispatch::instance::Position;
use crate::dispatch::link::Force;
use crate::dispatch::reporter::Reporter;
use crate::dispatch::requests::Requests;
use crate::dispatch::stack::HookSet;
use crate::dispatch::switch::{Controls, Switch, Switchboard};
use crate::set::hook::HookId;

/// Whether a module has been set up by a builder with `portable()`, and by one without.
static ANY_PORTABLE: AtomicBool = AtomicBool::new(false);
static ANY_OTHER: AtomicBool = AtomicBool::new(false);

/// What a module's [`Init`]s have in common, whichever set each is for.
#[derive(Clone)]
pub(super) struct Common {
    pub(super) module: String,
    pub(super) is_last_instance: bool,
    pub(super) portable: bool,
    pub(super) layouts: Rc<RefCell<Layouts>>,
}

/// One module's [`Init`] for each of several sets.
#[derive(Default)]
pub(super) struct Inits(pub(super) Vec<Box<dyn Any>>);

impl Inits {
    pub(super) fn take<S: HookSet>(&mut self) -> Box<Init<S>> {
        let at = self.0.iter().position(|init| init.is::<Init<S>>());
        let init = at.and_then(|at| self.0.swap_remove(at).downcast().ok());
        init.expect("a module has an `Init` for each set that it serves")
    }

    /// Runs `set_up` with the `Init` for `S`, through which it can reach the others.
    pub(super) fn lend<S: HookSet, T>(&mut self, set_up: impl FnOnce(&mut Init<S>) -> T) -> T {
        let mut init = self.take();
        mem::swap(self, &mut init.joined);
        let result = set_up(&mut init);
        mem::swap(self, &mut init.joined);
        self.0.push(init);
        result
    }
}

/// Hands one module its blobs and switches, during
/// [`Builder::module_with`](crate::Builder::module_with).
pub struct Init<S> {
    common: Common,
    position: Position,
    switchboard: Arc<Switchboard>,
    requests: Requests<S>,
    joined: Inits,
}

impl<S: HookSet> Init<S> {
    pub(super) fn new(common: Common, position: Position, switchboard: Arc<Switchboard>) -> Self {
        let seen = if common.portable {
            &ANY_PORTABLE
        } else {
            &ANY_OTHER
        };
        seen.store(true, SeqCst);
        Self {
            common,
            position,
            switchboard,
            requests: Requests::default(),
            joined: Inits::default(),
        }
    }

    pub(super) fn finish(self) -> Requests<S> {
        self.requests
    }

    /// The `Init` for the set `T`, if this instance serves that too. It gives switches on the hooks of
    /// a [joined](crate::Builder::and) set.
    pub fn joined<T: HookSet>(&mut self) -> Option<&mut Init<T>> {
        if TypeId::of::<T>() == TypeId::of::<S>() {
            return (self as &mut dyn Any).downcast_mut();
        }
        let Inits(others) = &mut self.joined;
        others.iter_mut().find_map(|init| init.downcast_mut())
    }

    /// Whether no other set-up will run under this module's name. It can be false only for a module
    /// with an instance for each [joined](crate::Builder::and) set, whose last set-up can so check what
    /// needs them all.
    pub fn is_last_instance(&self) -> bool {
        self.common.is_last_instance
    }

    /// Reserves a `T` on every host object of type `O`, starting as `T::default()`.
    pub fn blob<O: 'static, T: Default + Send + Sync + 'static>(&mut self) -> Key<O, T> {
        self.blob_with(|| Ok::<T, Infallible>(T::default()))
    }

    /// Reserves a `T` on every host object of type `O`, built by `make`. If `make` fails, so does
    /// [`Stack::blobs`](crate::Stack::blobs).
    pub fn blob_with<O, T, E>(
        &mut self,
        make: impl Fn() -> Result<T, E> + Send + Sync + 'static,
    ) -> Key<O, T>
    where
        O: 'static,
        T: Send + Sync + 'static,
        E: Into<Box<dyn core::error::Error + Send + Sync>>,
    {
        let make = move || make().map_err(Into::into);
        let module = self.common.module.clone();
        self.common.layouts.borrow_mut().reserve(module, make)
    }

    /// Declares this module's part in `hook` switchable. Asking for a hook that the module does
    /// not implement fails the boot, and asking again sets the same switch to `initially_on`.
    pub fn switch(&mut self, hook: HookId<S>, initially_on: bool) -> Switch {
        self.add_switch(hook, initially_on, Force::Binding)
    }

    /// As [`switch`](Self::switch), for a module that switches off only to save time: it may still
    /// be called while off, and must give the right answer then. In return, where it is alone on a
    /// hook and switches are not gated, patched code calls it without testing the switch.
    ///
    /// If the module also calls `switch` for this hook, both give the same switch, and it is not
    /// advisory.
    pub fn advisory_switch(&mut self, hook: HookId<S>, initially_on: bool) -> Switch {
        self.add_switch(hook, initially_on, Force::Advisory)
    }

    fn add_switch(&mut self, hook: HookId<S>, initially_on: bool, force: Force) -> Switch {
        self.requests.switches.push((hook, force));
        self.new_switch(hook, Controls::Calls, initially_on)
    }

    /// Lets an inspector be [told how calls end](crate::inspect::Inspector::ended) on `hook`, while
    /// this switch is on and its own for the hook, if it has one, is too. Setting this one never fails.
    ///
    /// Boot fails unless the inspector has [`FOLLOWS`](crate::inspect::Inspector::FOLLOWS).
    pub fn follow(&mut self, hook: HookId<S>, initially_on: bool) -> Switch {
        self.requests.follows.push(hook);
        self.new_switch(hook, Controls::Endings, initially_on)
    }

    fn new_switch(&self, hook: HookId<S>, controls: Controls, on: bool) -> Switch {
        let switchboard = Arc::clone(&self.switchboard);
        Switch::new(switchboard, hook.index(), self.position, controls, on)
    }

    /// Lets this module, whose type is `M`, name the part of it that denies. A reporter serves one
    /// hook set, so a module of several takes one from each `Init`.
    ///
    /// If the module turns out to be another type, which wraps `M`, its denials go unnamed: they
    /// may be the wrapper's own.
    pub fn reporter<M: 'static>(&mut self) -> Reporter {
        let reporter = Reporter::default();
        (self.requests.reporters).push((reporter.clone(), TypeId::of::<M>()));
        reporter
    }
}

/// What a process may ask of the kernel, as far as its builders have said.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Portability {
    /// No module has been set up, so the host may yet turn out to be portable.
    Undecided,
    /// A [`portable`](crate::Builder::portable) builder has set one up. For good, modules must
    /// write no code, and make no system call that an ordinary seccomp filter would kill for.
    Portable,
    /// Only other builders have.
    Unrestricted,
}

/// This process's, for code that belongs to no one stack.
pub fn portability() -> Portability {
    // In this order, so that a portable module is never missed for a later one that is not.
    match (ANY_OTHER.load(SeqCst), ANY_PORTABLE.load(SeqCst)) {
        (_, true) => Portability::Portable,
        (true, false) => Portability::Unrestricted,
        (false, false) => Portability::Undecided,
    }
}

impl<S> fmt::Debug for Init<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Init")
            .field("module", &self.common.module)
            .finish_non_exhaustive()
    }
}
