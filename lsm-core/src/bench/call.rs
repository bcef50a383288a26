//! A call that can be made again and again.

use super::entry::{End, Entry};
use super::waiter::{Stalled, Waiter};
use crate::dispatch::stack::HookSet;
use crate::observe::stop::Observed;
use crate::set::call::Call;
use crate::set::hook::Declared;

/// What `#[hooks]` adds to each call, with the feature `bench`.
pub trait Compared<'m>: Observed + Call<Set: HookSet> {
    /// A module's hook, as a list holds it.
    type Entry: Entry<Self>;

    /// Makes the call as the host does, and discards its result.
    fn as_booted(&mut self, waiter: &Waiter) -> Result<(), Stalled>;

    /// Calls one module, through whichever of its trait objects has the hook.
    fn on_object(
        &mut self,
        plain: &'m <Self::Set as Declared>::Hooks,
        awaited: &'m <Self::Set as Declared>::Awaited,
        waiter: &Waiter,
    ) -> End<Self::Output>;

    /// The entry for `module`.
    fn entry(module: &'m <Self::Set as Declared>::Awaited) -> Self::Entry;
}
