//! The policies as a native module.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use lsm_core::{hooks, module};
use lsm_modules::{Errno, File, Task};

use crate::own::{Client, Document, Member};

/// A hook set of its own, so that the native policies are booted and patched in the same process.
#[hooks(Native)]
pub trait NativeHooks {
    fn two_fields(&self, task: &Task, file: &File) -> Result<(), Errno>;
    fn map_lookup(&self, task: &Task, file: &File) -> Result<(), Errno>;
    fn own_two_fields(&self, client: &Client, document: &Document) -> Result<(), Errno>;
    fn own_map_lookup(&self, client: &Client, document: &Document) -> Result<(), Errno>;
    fn prefix(&self, member: &Member, key: &str) -> Result<(), Errno>;
    fn prefix_and_group(&self, member: &Member, key: &str) -> Result<(), Errno>;
}

/// About the cheapest hash there is: the baseline need not resist chosen keys.
#[derive(Default)]
struct Multiply(u64);

impl Hasher for Multiply {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u32(byte.into()));
    }

    fn write_u32(&mut self, value: u32) {
        self.0 = (self.0 ^ u64::from(value)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

pub struct Policies(HashMap<u32, Option<Errno>, BuildHasherDefault<Multiply>>);

impl Policies {
    pub fn new(owners: impl Iterator<Item = u32>) -> Self {
        Self(owners.map(|owner| (owner, None)).collect())
    }
}

#[module(name = "policies")]
impl NativeHooks for Policies {
    fn two_fields(&self, task: &Task, file: &File) -> Result<(), Errno> {
        (file.inode.uid() == task.cred.fsuid)
            .then_some(())
            .ok_or(Errno::EPERM)
    }

    fn map_lookup(&self, _: &Task, file: &File) -> Result<(), Errno> {
        let errno = self.0.get(&file.inode.uid().0).ok_or(Errno::EPERM)?;
        errno.map_or(Ok(()), Err)
    }

    fn own_two_fields(&self, client: &Client, document: &Document) -> Result<(), Errno> {
        (document.owner == client.user)
            .then_some(())
            .ok_or(Errno::EPERM)
    }

    fn own_map_lookup(&self, _: &Client, document: &Document) -> Result<(), Errno> {
        let errno = self.0.get(&document.owner).ok_or(Errno::EPERM)?;
        errno.map_or(Ok(()), Err)
    }

    fn prefix(&self, _: &Member, key: &str) -> Result<(), Errno> {
        (!key.starts_with("prod/"))
            .then_some(())
            .ok_or(Errno::EPERM)
    }

    fn prefix_and_group(&self, member: &Member, key: &str) -> Result<(), Errno> {
        (!key.starts_with("prod/") || member.groups.iter().any(|group| group == "ops"))
            .then_some(())
            .ok_or(Errno::EPERM)
    }
}
