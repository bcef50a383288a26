//! Audit records, their encoding and their sink.

// Each module uses its own part of the crate-private half.
#![allow(dead_code, unused_imports)]

mod body;
mod kind;
mod stamp;

pub(crate) use body::Body;
pub use kind::RecordType;
pub(crate) use stamp::{OpenEvent, Stamp};
