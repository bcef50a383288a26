//! What the server remembers of the files that clients use.
//!
//! The kernel names a file by a number that the server gave it. [`tree`] turns that number into an
//! inode of SOURCE with its present attributes and label, and keeps it from being moved or
//! relabelled until the request is over. Start there; the other files hold its parts, and the open files.

pub mod claims;
pub mod handles;
mod keeping;
pub mod known;
pub mod nodes;
pub mod tree;
