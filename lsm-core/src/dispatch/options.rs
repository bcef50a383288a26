//! What the host has asked of patching.

use super::code_writer::CodeWriter;

/// Each field is set by the [`Builder`](crate::Builder) method of its name.
#[derive(Clone, Copy, Default)]
#[allow(dead_code, reason = "some matter only where Linux's writers are")]
pub(crate) struct Options {
    pub(crate) portable: bool,
    pub(crate) require_patched: bool,
    pub(crate) gated_switches: bool,
    pub(crate) allow_remap: bool,
    pub(crate) code_writer: Option<&'static dyn CodeWriter>,
}
