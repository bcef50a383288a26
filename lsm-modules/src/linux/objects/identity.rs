//! What state kept outside an object is tied to.

use std::sync::{Arc, OnceLock};

/// One thread, however many [`Task`](crate::Task)s stand for it: see
/// [`TaskDetails::identity`](crate::TaskDetails::identity).
///
/// Clones are the same identity. What is stored for it lasts until the last of them is dropped.
#[derive(Clone, Debug, Default)]
pub struct Identity(pub(crate) Arc<()>);

impl Identity {
    /// An identity unlike any other.
    pub fn new() -> Self {
        Self::default()
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Identity {}

/// An object's own identity, which is allocated only if something asks for it.
#[derive(Default)]
pub(crate) struct OwnIdentity(OnceLock<Identity>);

impl OwnIdentity {
    pub(crate) fn get(&self) -> &Identity {
        self.0.get_or_init(Identity::new)
    }
}
