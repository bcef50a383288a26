//! What checking an object finds.

use crate::bpf::error::Error;
use crate::bpf::loaded::map::Map;

/// What an object holds, and all that keeps it from loading. From
/// [`Loader::check`](crate::bpf::Loader::check).
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// The programs that have a hook, in the order of the file.
    pub programs: Vec<Listing>,
    /// The maps that can be made, in the order of the file.
    pub maps: Vec<Map>,
    /// What [`Object::warnings`](crate::bpf::Object::warnings) would give.
    pub warnings: Vec<String>,
    /// The first 256 reasons why it does not load. With none, it loads.
    pub obstacles: Vec<Error>,
}

/// A program in a [`Report`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listing {
    /// Its function's name.
    pub name: String,
    /// The name of its hook.
    pub hook: String,
    /// Its length in eight-byte instructions, with the functions that it calls.
    pub instructions: usize,
}
