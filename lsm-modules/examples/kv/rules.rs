//! A native module.

use lsm_core::module;

use crate::hooks::{Client, Denied, Hooks};

pub struct Rules;

#[module(name = "rules")]
impl Hooks for Rules {
    async fn auth(&self, _: &Client, _: &str, password: &[u8]) -> Result<(), Denied> {
        match password {
            [] => Err(Denied::Rule("the password is empty")),
            _ => Ok(()),
        }
    }

    fn set(&self, _: &Client, key: &str, _: usize) -> Result<(), Denied> {
        match key.starts_with("sys:") {
            true => Err(Denied::Rule("sys: keys are reserved")),
            false => Ok(()),
        }
    }
}
