//! What an observer learns when a module stops a hook.
//!
//! A call *stops* when a module denies it or answers its query. An *observer* is a function that the
//! host gives to `on_stop`, usually to keep a log. These files hand it the module, the hook, the
//! arguments and the result, and write them as one line.

pub(crate) mod blame;
mod ending;
mod probe;
mod shown;
mod text;
mod visible;

use alloc::boxed::Box;
use core::any::Any;
use core::fmt;

pub use ending::Ending;
pub use probe::{DenialProbe, Probe};
pub use shown::{Show, Shown};
pub use text::Text;
pub use visible::{Described, Hidden, Visible, show};

use crate::set::call::Call;
use crate::set::hook::{Declared, HookId};

pub(crate) type Observer<S> = Box<dyn Fn(Stop<'_, S>) + Send + Sync>;

/// A call, as observers see it.
pub trait Observed: Call {
    /// Passes `show` what observers may see of the arguments and of a result, if that stops the chain.
    fn show(&self, _result: &Self::Output, show: &mut Show<'_>) {
        show(&[], Shown::HIDDEN);
    }

    /// Tells a module's [`Follower`](crate::set::module::Follower) how this call has ended.
    fn tell(&self, _follower: &dyn Any, _ending: Ending<'_>) {}
}

/// Which module stopped which call, and with what. See [`Builder::on_stop`](crate::Builder::on_stop).
///
/// `Display` gives one line, which no argument can break or add to:
///
/// ```text
/// secrets denied file_open(uid=1000, path="/etc/shadow"): "permission denied"
/// bpf denied file_open(uid=1000, path="/etc/shadow"): "EACCES" by no_secrets
/// ```
///
/// `Debug` shows only the hook and the module.
pub struct Stop<'a, S> {
    pub(crate) origin: &'a Origin<'a, S>,
    pub(crate) arguments: &'a [(&'static str, Shown<'a>)],
    pub(crate) result: Shown<'a>,
}

/// What is known of a stop before its call is described. Observers share it, and so none is copied.
pub(crate) struct Origin<'a, S> {
    pub(crate) hook: HookId<S>,
    pub(crate) module: &'a str,
    pub(crate) part: Option<&'a str>,
    pub(crate) effect: Effect,
}

impl<'a, S> Origin<'a, S> {
    /// How the call ends, if this stop ends it.
    pub(crate) fn ending(&self) -> Option<Ending<'a>> {
        let Self { module, part, .. } = *self;
        match self.effect {
            Effect::Denied => Some(Ending::Denied { module, part }),
            Effect::WouldDeny => None,
            Effect::Answered => Some(Ending::Answered { module }),
        }
    }
}

/// What a stop does to its call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Denied,
    WouldDeny,
    Answered,
}

impl<'a, S> Stop<'a, S> {
    /// The hook.
    pub fn hook(&self) -> HookId<S> {
        self.origin.hook
    }

    /// The module's name.
    pub fn module(&self) -> &'a str {
        self.origin.module
    }

    /// The part of the module that denied, such as a BPF program or a rule, if the module
    /// [named](crate::Reporter::blame) it. The name can hold any text, so escape it as `Display` does.
    pub fn part(&self) -> Option<&'a str> {
        self.origin.part
    }

    /// True for an `Err`, enforced or not, and false for the answer to a query.
    pub fn is_denial(&self) -> bool {
        self.origin.effect != Effect::Answered
    }

    /// False for the denial of a [permissive](crate::Builder::permissive) module, or of a permissive
    /// part of one.
    pub fn enforced(&self) -> bool {
        self.origin.effect != Effect::WouldDeny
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
        let verb = match self.origin.effect {
            Effect::Denied => "denied",
            Effect::WouldDeny => "would deny",
            Effect::Answered => "answered",
        };
        write!(f, "{} {verb} {}(", self.module(), self.hook().name())?;
        for (index, (name, value)) in self.arguments().enumerate() {
            let separator = if index == 0 { "" } else { ", " };
            write!(f, "{separator}{name}={value}")?;
        }
        write!(f, "): {}", self.result)?;
        (self.part()).map_or(Ok(()), |name| write!(f, " by {}", blame::Escaped(name)))
    }
}

impl<S: Declared> fmt::Debug for Stop<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stop")
            .field("hook", &self.origin.hook)
            .field("module", &self.origin.module)
            .finish()
    }
}

/// An observer for [`Builder::on_stop`](crate::Builder::on_stop) that emits a `tracing` event with
/// the target `lsm`: a warning for a denial, and a debug event for the answer to a query. Its message
/// is the [`Stop`]'s line, and its fields are `module`, `hook`, `enforced` and, where there is one,
/// `part`, as the line has it.
#[cfg(feature = "tracing")]
pub fn trace_stop<S: Declared>(stop: Stop<'_, S>) {
    let (module, hook, enforced) = (stop.module(), stop.hook().name(), stop.enforced());
    if stop.is_denial() {
        let part = stop.part().map(blame::Escaped).map(tracing::field::display);
        tracing::warn!(target: "lsm", module, hook, enforced, part, "{stop}");
    } else {
        tracing::debug!(target: "lsm", module, hook, enforced, "{stop}");
    }
}

/// An observer for [`Builder::on_stop`](crate::Builder::on_stop) that adds one to the `metrics`
/// counter `lsm_stops_total`. Its labels are `set`, `module`, `hook` and `outcome`, which is `denied`,
/// `would_deny` or `answered`. No argument becomes a label, so the number of series is fixed at boot.
#[cfg(feature = "metrics")]
pub fn count_stop<S: Declared>(stop: Stop<'_, S>) {
    let outcome = match stop.origin.effect {
        Effect::Denied => "denied",
        Effect::WouldDeny => "would_deny",
        Effect::Answered => "answered",
    };
    let counter = metrics::counter!(
        "lsm_stops_total",
        "set" => S::NAME,
        "module" => alloc::string::String::from(stop.module()),
        "hook" => stop.hook().name(),
        "outcome" => outcome,
    );
    counter.increment(1);
}
