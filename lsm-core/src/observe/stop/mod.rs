//! What an observer learns when a module stops a hook.
//!
//! A call *stops* when a module denies it or answers its query. An *observer* is a function that the
//! host gives to `on_stop`, usually to keep a log. These files hand it the module, the hook, the
//! arguments and the result, and write them as one line.

mod probe;
mod shown;
mod text;
mod visible;

use alloc::boxed::Box;
use core::fmt;

pub use probe::{Probe, ResultProbe};
pub use shown::{Show, Shown};
pub use text::Text;
pub use visible::{Described, Hidden, show};

use crate::set::call::Call;
use crate::set::hook::{Declared, HookId};
use crate::set::outcome::{HookKind, Outcome};

pub(crate) type Observer<S> = Box<dyn Fn(Stop<'_, S>) + Send + Sync>;

/// A call, as observers see it.
pub trait Observed: Call {
    /// Passes `show` what observers may see of the arguments and of a result that stopped the chain.
    fn show(&self, _result: &<Self::Output as Outcome>::Payload, show: &mut Show<'_>) {
        show(&[], Shown::HIDDEN);
    }
}

/// Which module stopped which call, and with what. See [`Builder::on_stop`](crate::Builder::on_stop).
///
/// `Display` gives one line, which no argument can break or add to:
///
/// ```text
/// secrets denied file_open(uid=1000, path="/etc/shadow"): "permission denied"
/// ```
///
/// `Debug` shows only the hook and the module.
pub struct Stop<'a, S> {
    pub(crate) hook: HookId<S>,
    pub(crate) module: &'a str,
    pub(crate) enforced: bool,
    pub(crate) arguments: &'a [(&'static str, Shown<'a>)],
    pub(crate) result: Shown<'a>,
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

    /// False for the denial of a [permissive](crate::Builder::permissive) module.
    pub fn enforced(&self) -> bool {
        self.enforced
    }

    /// The call's arguments by name, as the module left them, but for those marked `#[inspect(skip)]`.
    ///
    /// Each is seen through `Inspect`, or through `Debug` if it is marked `#[inspect(debug)]`, or else
    /// is hidden.
    pub fn arguments(
        &self,
    ) -> impl ExactSizeIterator<Item = (&'static str, Shown<'a>)> + Clone + use<'a, S> {
        self.arguments.iter().copied()
    }

    /// What was in the module's `Err` or `Some`. `#[inspect(skip_result)]` on the hook hides it.
    ///
    /// It is seen through `Inspect`, or else, if it is a denial, through `Display`.
    /// `#[inspect(debug_result)]` on the hook shows its `Debug` instead.
    pub fn result(&self) -> Shown<'a> {
        self.result
    }
}

impl<S: Declared> fmt::Display for Stop<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match (self.hook.kind(), self.enforced) {
            (HookKind::Decide, true) => "denied",
            (HookKind::Decide, false) => "would deny",
            _ => "answered",
        };
        write!(f, "{} {verb} {}(", self.module, self.hook.name())?;
        for (index, (name, value)) in self.arguments().enumerate() {
            let separator = if index == 0 { "" } else { ", " };
            write!(f, "{separator}{name}={value}")?;
        }
        write!(f, "): {}", self.result)
    }
}

impl<S: Declared> fmt::Debug for Stop<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stop")
            .field("hook", &self.hook)
            .field("module", &self.module)
            .finish()
    }
}

/// An observer for [`Builder::on_stop`](crate::Builder::on_stop) that emits a `tracing` event with
/// the target `lsm`: a warning for a denial, and a debug event for the answer to a query. Its message
/// is the [`Stop`]'s line, and its fields are `module`, `hook` and `enforced`.
#[cfg(feature = "tracing")]
pub fn trace_stop<S: Declared>(stop: Stop<'_, S>) {
    let (module, hook, enforced) = (stop.module, stop.hook.name(), stop.enforced);
    if stop.hook.kind() == HookKind::Decide {
        tracing::warn!(target: "lsm", module, hook, enforced, "{stop}");
    } else {
        tracing::debug!(target: "lsm", module, hook, enforced, "{stop}");
    }
}
