//! The host's modules.

#![forbid(unsafe_code)]

use hooks::{Hooks, TwinHooks, Verdict};
use security::{Switch, module};

/// Denies one user.
pub struct Ban(pub u32, pub &'static str);

impl Ban {
    fn check(&self, uid: u32) -> Verdict {
        if uid == self.0 { Err(self.1) } else { Ok(()) }
    }
}

#[module(name = "ban", crate = security)]
impl Hooks for Ban {
    fn read(&self, uid: u32) -> Verdict {
        self.check(uid)
    }

    fn write(&self, uid: u32) -> Verdict {
        self.check(uid)
    }
}

#[module(name = "ban", crate = security)]
impl TwinHooks for Ban {
    fn read(&self, uid: u32) -> Verdict {
        self.check(uid)
    }
}

#[derive(Default)]
struct Locked;

#[module(name = "locked", register, crate = security)]
impl Hooks for Locked {
    fn write(&self, _: u32) -> Verdict {
        Err("locked")
    }

    fn exec(&self, uid: u32) -> Verdict {
        if uid == 0 { Ok(()) } else { Err("locked") }
    }
}

pub struct Tracer(pub Switch);

#[module(name = "tracer", crate = security)]
impl Hooks for Tracer {
    fn trace(&self, _: u32) -> Verdict {
        Err("tracer")
    }
}
