//! Rule files: finding them, reading their TOML, and pointing at a place in one.
//!
//! Nothing here knows the host's hooks or the language of conditions.

mod folder;
mod source;
mod syntax;

pub(super) use folder::read;
pub(super) use source::Source;
pub use syntax::Action;
pub(super) use syntax::{Written, parse};
