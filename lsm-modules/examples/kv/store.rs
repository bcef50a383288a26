//! The commands. Each calls its hook before it acts.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use lsm_core::guard;

use crate::groups::Group;
use crate::hooks::{Client, Denied, Security};
use crate::resp::Reply;

pub const DEFAULT_USER: &str = "default";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("NOPERM denied: {0}")]
    Denied(#[from] Denied),
    #[error("WRONGPASS invalid username-password pair")]
    WrongPassword,
    #[error("ERR keys and user names must be UTF-8")]
    NotText(#[from] std::str::Utf8Error),
    #[error("ERR try AUTH [USER] PASSWORD, GET KEY, SET KEY VALUE, DEL KEY... or PING")]
    Usage,
}

type Table = HashMap<String, Vec<u8>>;

pub struct Store {
    values: Mutex<Table>,
    passwords: Mutex<Table>,
    groups: Vec<Group>,
}

impl Store {
    pub fn new(groups: Vec<Group>) -> Self {
        Self {
            values: Mutex::default(),
            passwords: Mutex::default(),
            groups,
        }
    }

    pub fn groups_of(&self, user: &str) -> Vec<String> {
        let joined = self.groups.iter().filter(|group| group.has(user));
        joined.map(|group| group.name.clone()).collect()
    }

    pub async fn execute(&self, client: &mut Client, words: &[Vec<u8>]) -> Result<Reply, Error> {
        let (name, rest) = words.split_first().ok_or(Error::Usage)?;
        match (&name.to_ascii_uppercase()[..], rest) {
            (b"PING", []) => Ok(Reply::Status("PONG")),
            (b"AUTH", [password]) => self.auth(client, DEFAULT_USER, password).await,
            (b"AUTH", [user, password]) => self.auth(client, str::from_utf8(user)?, password).await,
            (b"GET", [key]) => self.get(client, str::from_utf8(key)?),
            (b"SET", [key, value]) => self.set(client, str::from_utf8(key)?, value),
            (b"DEL", keys @ [_, ..]) => self.del(client, keys),
            _ => Err(Error::Usage),
        }
    }

    /// The example has no account file: a user's first `AUTH` chooses the password.
    #[guard(Security::auth(client, user, password).await)]
    async fn auth(&self, client: &mut Client, user: &str, password: &[u8]) -> Result<Reply, Error> {
        if lock(&self.passwords)
            .entry(user.into())
            .or_insert(password.into())
            != password
        {
            return Err(Error::WrongPassword);
        }
        client.user = user.into();
        client.groups = self.groups_of(user);
        Ok(Reply::Status("OK"))
    }

    #[guard(Security::get(client, key))]
    fn get(&self, client: &Client, key: &str) -> Result<Reply, Error> {
        Ok(Reply::Value(lock(&self.values).get(key).cloned()))
    }

    #[guard(Security::set(client, key, value.len()))]
    fn set(&self, client: &Client, key: &str, value: &[u8]) -> Result<Reply, Error> {
        lock(&self.values).insert(key.into(), value.into());
        Ok(Reply::Status("OK"))
    }

    /// Deletes nothing unless it may delete them all.
    fn del(&self, client: &Client, keys: &[Vec<u8>]) -> Result<Reply, Error> {
        let keys = keys.iter().map(|key| str::from_utf8(key));
        let keys: Vec<_> = keys.collect::<Result<_, _>>()?;
        keys.iter().try_for_each(|key| Security::del(client, key))?;
        let mut values = lock(&self.values);
        let removed = keys.into_iter().filter_map(|key| values.remove(key));
        Ok(Reply::Count(removed.count()))
    }
}

fn lock(table: &Mutex<Table>) -> MutexGuard<'_, Table> {
    table.lock().unwrap_or_else(PoisonError::into_inner)
}
