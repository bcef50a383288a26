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

impl Options {
    /// All that either asks. If both have a writer, this one's serves.
    pub(crate) fn with(self, other: Self) -> Self {
        Self {
            portable: self.portable || other.portable,
            require_patched: self.require_patched || other.require_patched,
            gated_switches: self.gated_switches || other.gated_switches,
            allow_remap: self.allow_remap || other.allow_remap,
            code_writer: self.code_writer.or(other.code_writer),
        }
    }
}
