//! The one stack that a hook set's functions call.

mod cell;
mod rights;
#[cfg(feature = "std")]
mod scope;

pub use cell::BootCell;
pub(crate) use rights::Claim;
#[cfg(feature = "std")]
pub use scope::Scope;

use crate::{Error, Fallback, HookSet, Stack, builtin, patch};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BootOptions {
    pub(crate) portable: bool,
    pub(crate) require_patched: bool,
    pub(crate) gated_switches: bool,
    pub(crate) allow_remap: bool,
}

pub(crate) fn boot<S: HookSet>(
    options: BootOptions,
    build: impl FnOnce() -> Result<Stack<S>, Error>,
) -> Result<&'static Stack<S>, Error> {
    let claim = Claim::take()?;
    let mut stack = build()?;
    builtin::put_in_line(&mut stack);
    let reason = if options.portable {
        Fallback::Requested
    } else {
        match patch::stage(stack, options) {
            Ok(staged) => return Ok(builtin::connect(staged.commit(claim))),
            Err(refused) => {
                let reason;
                (stack, reason) = *refused;
                reason
            }
        }
    };
    if options.require_patched {
        return Err(Error::NotPatched(reason));
    }
    stack.report.fall_back(&reason);
    Ok(builtin::connect(claim.publish(stack)))
}
