//! What one module has asked of one hook set while it was set up.

use alloc::vec::Vec;
use core::any::TypeId;

use super::link::Force;
use super::reporter::Reporter;
use crate::set::hook::HookId;

pub(crate) struct Requests<S> {
    pub(crate) switches: Vec<(HookId<S>, Force)>,
    /// The hooks whose endings it can be told.
    pub(crate) follows: Vec<HookId<S>>,
    /// Each with the type of module that it speaks for.
    pub(crate) reporters: Vec<(Reporter, TypeId)>,
}

impl<S> Default for Requests<S> {
    fn default() -> Self {
        let (switches, follows, reporters) = Default::default();
        Self {
            switches,
            follows,
            reporters,
        }
    }
}
