//! The one description of the standard types: Linux's names, and where each value comes from.
//!
//! The header, the BTF and the views are all made from it. A field that no host can supply is left
//! out, so that a program that needs it is refused. New members go last, which keeps objects that
//! were built without CO-RE working.

pub mod files;
pub mod scalars;
pub mod sockets;
pub mod tasks;
