//! A key-value store with hooks of its own, and one module for them. It knows nothing of HTTP.

use std::collections::HashMap;
use std::net::TcpStream;
use std::sync::Mutex;

use lsm_core::{Blobs, Inspect, guard, hooks, module};

/// Why a module refused.
#[derive(Debug, Inspect)]
pub enum Refusal {
    /// The client may not do this.
    Forbidden,
    /// The client has done too much.
    Exhausted,
}

/// What the store asks.
#[hooks(Kv, inspect)]
pub trait KvHooks {
    /// Whether to store a value of this size.
    fn set(
        &self,
        #[inspect(skip)] connection: &Blobs<TcpStream>,
        key: &str,
        bytes: usize,
    ) -> Result<(), Refusal>;
}

/// Text by key, in memory.
#[derive(Default)]
pub struct Store(Mutex<HashMap<String, String>>);

impl Store {
    /// The value under `key`.
    pub fn get(&self, key: &str) -> Option<String> {
        self.0.lock().unwrap().get(key).cloned()
    }

    /// Stores `value` for the client on `connection`, unless a module refuses.
    #[guard(Kv::set(connection, &key, value.len()))]
    pub fn set(
        &self,
        connection: &Blobs<TcpStream>,
        key: String,
        value: String,
    ) -> Result<(), Refusal> {
        self.0.lock().unwrap().insert(key, value);
        Ok(())
    }
}

/// Refuses to change the keys that start with this.
pub struct Reserved(pub &'static str);

#[module(name = "reserved")]
impl KvHooks for Reserved {
    fn set(&self, _: &Blobs<TcpStream>, key: &str, _: usize) -> Result<(), Refusal> {
        match key.starts_with(self.0) {
            true => Err(Refusal::Forbidden),
            false => Ok(()),
        }
    }
}
