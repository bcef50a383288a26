//! Where the server asks for permission, and what it says of each request.

use std::net::IpAddr;

use lsm_core::{Inspect, hooks};
use lsm_modules::Errno;

#[derive(Inspect)]
pub struct Client {
    /// Counts connections from 1.
    pub id: u64,
    /// `default` until `AUTH` names another.
    pub user: String,
    pub address: IpAddr,
    /// Those that `--group` gives the user.
    pub groups: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Denied {
    #[error("{0}")]
    Rule(&'static str),
    #[error("{0:?}")]
    Policy(Errno),
}

#[hooks(Security, inspect)]
pub trait Hooks {
    async fn auth(
        &self,
        client: &Client,
        user: &str,
        #[inspect(skip)] password: &[u8],
    ) -> Result<(), Denied>;
    fn get(&self, client: &Client, key: &str) -> Result<(), Denied>;
    /// `size` is the value's length.
    fn set(&self, client: &Client, key: &str, size: usize) -> Result<(), Denied>;
    fn del(&self, client: &Client, key: &str) -> Result<(), Denied>;
}
