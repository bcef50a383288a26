//! A host's own hooks, and their arguments.

use lsm_core::{Inspect, hooks};
use lsm_modules::Errno;

pub const POLICIES: &[u8] = include_bytes!("own.bpf.o");

#[derive(Inspect)]
pub struct Client {
    id: u64,
    pub user: u32,
    name: String,
}

#[derive(Inspect)]
pub struct Document {
    pub owner: u32,
    size: u64,
}

#[hooks(Own, inspect)]
pub trait OwnHooks {
    fn open(&self, client: &Client, document: &Document) -> Result<(), Errno>;
}

pub fn client(user: u32) -> Client {
    let (id, name) = (1, "someone".into());
    Client { id, user, name }
}

pub fn document(owner: u32) -> Document {
    Document { owner, size: 4096 }
}
