//! The served directory, SOURCE, as its file system holds it.
//!
//! These files open what lies in it without ever being led out, act on it with a caller's
//! credentials, and keep labels in its extended attributes. They know nothing of FUSE, and call no hook.

pub mod generation;
pub mod hidden;
pub mod identity;
pub mod labels;
pub mod links;
pub mod source;
pub mod staging;
