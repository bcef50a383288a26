//! A host's own hooks, and their arguments.

use lsm_core::{Inspect, hooks};
use lsm_modules::Errno;

pub const POLICIES: &[u8] = include_bytes!("own.bpf.o");
pub const TEXT_POLICIES: &[u8] = include_bytes!("texts.bpf.o");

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

#[derive(Inspect)]
pub struct Member {
    id: u64,
    name: String,
    pub groups: Vec<String>,
}

#[hooks(Own, inspect)]
pub trait OwnHooks {
    fn open(&self, client: &Client, document: &Document) -> Result<(), Errno>;
    fn del(&self, member: &Member, key: &str) -> Result<(), Errno>;
}

pub fn client(user: u32) -> Client {
    let (id, name) = (1, "someone".into());
    Client { id, user, name }
}

/// `ops` is the last of four groups, for any user but 0.
pub fn member(user: u32) -> Member {
    let groups = [
        "staff",
        "dev",
        "billing",
        if user == 0 { "web" } else { "ops" },
    ];
    Member {
        id: user.into(),
        name: "someone".into(),
        groups: groups.map(String::from).into(),
    }
}

/// Only user 0's starts with `prod/`.
pub fn key(owner: u32) -> String {
    let folder = if owner == 0 { "prod" } else { "test" };
    format!("{folder}/sessions/42")
}

pub fn document(owner: u32) -> Document {
    Document { owner, size: 4096 }
}
