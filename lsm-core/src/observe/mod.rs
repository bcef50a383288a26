//! What others may see of a call.
//!
//! [`inspect`] describes a value by its parts, less those that its type hides. [`stop`] uses that to
//! tell the host's observers which module denied a call or answered it.

pub(crate) mod inspect;
pub(crate) mod stop;
