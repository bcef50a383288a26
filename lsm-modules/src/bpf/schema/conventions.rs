//! What the loader may take for granted where hooks imitate a kernel's.

use std::ops::Range;
use std::panic::RefUnwindSafe;

/// Programs for such hooks may have been built against the kernel's header and not the host's, so
/// the loader needs to be told where the two agree. A host's own hooks have none of this: their
/// header puts checks into each object.
pub trait Conventions: Sync + RefUnwindSafe {
    /// Whether the kernel has a hook, whether or not the host does.
    fn has_hook(&self, name: &str) -> bool;

    /// The name for what a helper returns a pointer to, and its struct.
    fn result_of(&self, helper: u32) -> Option<(&'static str, &'static str)>;

    /// Whether a struct is the same in every header.
    fn has_fixed_layout(&self, record: &str) -> bool;

    /// Whether two pointers are equal here exactly when they are in the kernel. Each is given by
    /// the names of the pointers that lead to it.
    fn are_comparable(&self, a: &[&str], b: &[&str]) -> bool;

    /// The members of a struct that are only partly filled.
    fn partial_members(&self, record: &str) -> Vec<Partial>;
}

/// An integer in which the kernel may set bits that the host does not.
pub struct Partial {
    /// Where it is in its struct.
    pub bytes: Range<i32>,
    pub missing: u64,
}
