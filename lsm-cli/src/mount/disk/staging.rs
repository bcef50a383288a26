//! The name that a new entry has until its label is stored.
//!
//! Each directory has one, which clients never see. Whatever is found under it while nobody is
//! creating there was left by a server that was killed.

use rustix::fs::{AtFlags, unlinkat};
use rustix::io::Errno;

use super::source::Backing;

/// It has no `k` or `s`, which other letters become on a file system that folds case.
pub const NAME: &[u8] = b".new-entry-being-labelled-5d1e7a90";

pub fn is_name(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(NAME)
}

/// Refuses a client the name.
pub fn refuse(name: &[u8]) -> Result<(), Errno> {
    match is_name(name) {
        true => Err(Errno::PERM),
        false => Ok(()),
    }
}

/// Removes what `dir` has under the name, and tells whether it did. Nobody else may be creating
/// in `dir`.
pub fn clear(dir: &Backing) -> bool {
    match unlinkat(dir, NAME, AtFlags::empty()) {
        Err(Errno::ISDIR) => unlinkat(dir, NAME, AtFlags::REMOVEDIR).is_ok(),
        removed => removed.is_ok(),
    }
}
