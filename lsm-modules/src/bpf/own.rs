//! Adding the module to a host's own hooks.

use lsm_core::Init;
use lsm_core::inspect::{InspectedSet, Inspecting};

use super::derived::Programs;
use super::engine::error::Error;
use super::linux::Config;
use crate::Errno;

impl Config {
    /// Makes the module for a `#[hooks(Security, inspect)]` set, with every hook switched off. Use
    /// it as `.module_with(|cx| Config::new().init_for(cx, Denied::Bpf))`.
    ///
    /// `deny` turns a program's errno into the host's error. Each hook that decides converts that
    /// to its own error type as `?` does, so `|errno| errno` serves all that are `From<Errno>`.
    ///
    /// # Errors
    ///
    /// See [`Interface::of`](super::Interface::of).
    pub fn init_for<S: InspectedSet, E>(
        self,
        cx: &mut Init<S>,
        deny: impl Fn(Errno) -> E + Send + Sync + 'static,
    ) -> Result<Inspecting<Programs<S, E>>, Error> {
        Programs::new(cx, Box::new(deny))
    }
}
