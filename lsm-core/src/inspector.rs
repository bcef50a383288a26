//! Modules that serve any hook set, by its description alone.

use core::any::Any;

use crate::dispatch::reporter::Reporter;
use crate::dispatch::stack::HookSet;
use crate::observe::inspect::{Field, Inspect, Type};
use crate::observe::stop::{Ending, Show};
use crate::set::hook::HookId;

/// A set declared with `#[hooks(Name, inspect)]`. Do not implement it by hand.
///
/// Each argument must be [`Inspect`] or skipped. `Debug` does not stand in:
///
/// ```compile_fail,E0277
/// #[derive(Debug)]
/// pub struct Client;
///
/// #[lsm_core::hooks(Security, inspect)]
/// pub trait Hooks {
///     fn set(&self, client: &Client) -> Result<(), String>;
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "the hooks of `{Self}` do not describe their arguments",
    note = "declare them with `#[hooks({Self}, inspect)]`"
)]
pub trait InspectedSet: HookSet {
    #[doc(hidden)]
    const PARAMETERS: &'static [&'static [Field]];
}

impl<S: InspectedSet> HookId<S> {
    /// The hook's parameters, less those marked `#[inspect(skip)]` or `#[inspect(debug)]`.
    pub const fn parameters(self) -> &'static [Field] {
        S::PARAMETERS[self.index()]
    }
}

/// The arguments of one call, as a struct of the hook's [parameters](HookId::parameters).
pub trait Arguments<S>: Inspect {
    /// The hook that is called.
    const HOOK: HookId<S>;
}

/// The [`Arguments`] of a call whose hook can make its result from the denial `D`.
pub trait Deniable<S, D>: Arguments<S> {
    #[doc(hidden)]
    fn __show(&self, denial: D, show: &mut Show<'_>);
}

impl Reporter {
    /// Tells the observers, now, that `part` of an inspector would deny a call. They see what they
    /// would of a [permissive](crate::Builder::permissive) module's denial, and the call goes on.
    ///
    /// On a hook that cannot deny, they are told nothing.
    pub fn would_deny<S: 'static, D, A: Deniable<S, D>>(
        &self,
        arguments: &A,
        part: &str,
        denial: D,
    ) {
        self.waive(A::HOOK, part, |show| arguments.__show(denial, show));
    }
}

/// One function for every hook of `S`, async or not. [`Inspecting`] makes a module of it.
///
/// ```
/// use lsm_core::inspect::{self, Arguments, InspectedSet, Inspecting, Inspector};
/// use lsm_core::{Stack, hooks};
///
/// /// Denies every call, with a description of it.
/// struct Echo;
///
/// impl<S: InspectedSet> Inspector<S> for Echo {
///     const NAME: &str = "echo";
///     type Denial = String;
///
///     fn check<A: Arguments<S>>(&self, arguments: &A) -> Result<(), String> {
///         Err(inspect::with_value(arguments, |all| format!("{} {all}", A::HOOK)))
///     }
/// }
///
/// #[hooks(Security, inspect)]
/// trait Hooks {
///     fn login(&self, user: &str, #[inspect(skip)] password: &str) -> Result<(), String>;
/// }
///
/// let stack = Stack::<Security>::builder().module(Inspecting(Echo)).build().unwrap();
/// assert_eq!(stack.hooks().login("ann", "hunter2").unwrap_err(), r#"login {user="ann"}"#);
/// ```
pub trait Inspector<S>: Send + Sync + 'static {
    /// What a list calls the module.
    const NAME: &'static str;

    /// Whether it may [follow](crate::Init::follow) hooks. That adds one test to each patched call.
    const FOLLOWS: bool = false;

    /// Each hook that can deny converts this to its own error, as `?` does.
    type Denial;

    /// Judges one call. On a hook that [cannot deny](crate::HookKind::can_deny), the result is ignored.
    ///
    /// An impl can ask only for `A: Arguments<S>`, unless it passes the arguments on to
    /// [`Reporter::would_deny`] or to another inspector.
    ///
    /// # Errors
    ///
    /// To deny the call.
    fn check<A: Deniable<S, Self::Denial>>(&self, arguments: &A) -> Result<(), Self::Denial>;

    /// Learns how a call has ended, on a hook that this module [follows](crate::Init::follow).
    ///
    /// It is called once for each call, wherever the module stands in the order and whoever stopped
    /// the call: after the observers, and before the hook returns. The arguments are as the modules
    /// left them. A call that panics, or whose future is dropped, has no ending.
    fn ended<A: Arguments<S>>(&self, _arguments: &A, _ending: Ending<'_>) {}

    /// What [`Stack::handles`](crate::Stack::handles) finds, for code that cannot name this type.
    fn handle(&self) -> Option<&dyn Any> {
        None
    }
}

/// The module that passes every hook to an [`Inspector`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Inspecting<I>(pub I);

/// `From`, with an error that says why it is needed.
#[diagnostic::on_unimplemented(
    message = "a hook's error `{Self}` cannot be made from the denial `{Denial}`",
    label = "this module denies with `{Denial}`",
    note = "it serves every hook of the set: implement `From<{Denial}>` for `{Self}`, or deny with another type"
)]
pub trait FromDenial<Denial> {
    /// The hook's error.
    fn from_denial(denial: Denial) -> Self;
}

#[diagnostic::do_not_recommend]
impl<D, E: From<D>> FromDenial<D> for E {
    #[inline(always)]
    fn from_denial(denial: D) -> Self {
        denial.into()
    }
}

/// A hook's result, made from an inspector's.
///
/// `HOOK` keeps two hooks' bounds apart where their types differ only in lifetimes.
pub trait FromVerdict<Denial, const HOOK: usize> {
    /// The result.
    fn from_verdict(verdict: Result<(), Denial>) -> Self;
}

impl<D, E: FromDenial<D>, const HOOK: usize> FromVerdict<D, HOOK> for Result<(), E> {
    #[inline(always)]
    fn from_verdict(verdict: Result<(), D>) -> Self {
        verdict.map_err(E::from_denial)
    }
}

impl<D, T, E: FromDenial<D>, const HOOK: usize> FromVerdict<D, HOOK> for Result<Option<T>, E> {
    #[inline(always)]
    fn from_verdict(verdict: Result<(), D>) -> Self {
        verdict.map(|()| None).map_err(E::from_denial)
    }
}

impl<D, T, const HOOK: usize> FromVerdict<D, HOOK> for Option<T> {
    #[inline(always)]
    fn from_verdict(_: Result<(), D>) -> Self {
        None
    }
}

impl<D, const HOOK: usize> FromVerdict<D, HOOK> for () {
    #[inline(always)]
    fn from_verdict(_: Result<(), D>) {}
}

/// The fields of the [`Arguments`] type `A`.
pub const fn parameters<A: Inspect>() -> &'static [Field] {
    match A::TYPE {
        Type::Struct { fields, .. } => fields,
        _ => &[],
    }
}
