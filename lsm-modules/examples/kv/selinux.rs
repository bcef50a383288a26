//! SELinux, on the class `kv_key` of `policy.conf`.

use lsm_core::module;
use lsm_modules::selinux::{Error, Permissions, Policy, Server, Sid};

use crate::hooks::{Client, Denied, Hooks};

pub struct Selinux {
    server: Server,
    admin: Sid,
    client: Sid,
    secret: Sid,
    data: Sid,
    get: Permissions,
    set: Permissions,
    del: Permissions,
}

impl Selinux {
    pub fn new() -> Result<Self, Error> {
        // It has no log: the stack's observer already writes a record for each denial.
        let server = Server::new(Policy::from_bytes(include_bytes!("policy.33"))?);
        Ok(Self {
            admin: server.sid("kv_u:kv_r:admin_t")?,
            client: server.sid("kv_u:kv_r:client_t")?,
            secret: server.sid("kv_u:object_r:secret_t")?,
            data: server.sid("kv_u:object_r:data_t")?,
            get: server.permissions("kv_key", &["get"])?,
            set: server.permissions("kv_key", &["set"])?,
            del: server.permissions("kv_key", &["del"])?,
            server,
        })
    }

    fn check(&self, client: &Client, key: &str, wanted: Permissions) -> Result<(), Denied> {
        let source = match client.user.as_str() {
            "admin" => self.admin,
            _ => self.client,
        };
        let target = match key.starts_with("secret:") {
            true => self.secret,
            false => self.data,
        };
        self.server
            .check(source, target, wanted)
            .map_err(Denied::Policy)
    }
}

#[module(name = "selinux")]
impl Hooks for Selinux {
    fn get(&self, client: &Client, key: &str) -> Result<(), Denied> {
        self.check(client, key, self.get)
    }

    fn set(&self, client: &Client, key: &str, _: usize) -> Result<(), Denied> {
        self.check(client, key, self.set)
    }

    fn del(&self, client: &Client, key: &str) -> Result<(), Denied> {
        self.check(client, key, self.del)
    }
}
