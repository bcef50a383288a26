//! What a view is, during one call.

use super::bytes::Bytes;

#[derive(Clone, Copy)]
pub enum Contents<'a> {
    Record {
        size: usize,
    },
    Bytes(Bytes<'a>),
    /// The host withholds it, as it does a credential.
    Hidden,
}
