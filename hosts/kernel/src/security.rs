//! The kernel's hooks, and some toy modules. It is all as it would be in a process.

#![forbid(unsafe_code)]

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use lsm_core::{Blobs, Builder, Key, Stack, Switch, hooks, module};
use lsm_modules::selinux::{Permissions, Sid};

pub const TELNET: u16 = 23;

pub struct Task {
    pub uid: u32,
    pub blobs: Blobs<Task>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum File {
    Config,
    Secret,
    Memory,
    Scratch,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Read,
    Write,
}

/// An error is the name of the module that denied.
pub type Verdict = Result<(), &'static str>;

// The timer runs before boot does.
#[hooks(Security, builtin(Capability, Lockdown), before_boot = allow)]
pub trait Hooks {
    /// No module has this one.
    #[hook(unlikely)]
    fn syscall(&self, task: &Task) -> Verdict;
    fn file_open(&self, task: &Task, file: File, access: Access) -> Verdict;
    /// For an object that has a label of its own.
    fn access(&self, subject: Sid, object: Sid, wanted: Permissions) -> Verdict;
    /// Called in an interrupt too, so a module must not block or allocate.
    fn packet(&self, port: u16) -> Verdict;
}

fn deny_if(denied: bool, module: &'static str) -> Verdict {
    if denied { Err(module) } else { Ok(()) }
}

/// Keeps the secret for root.
pub struct Capability;

#[module(name = "capability", first)]
impl Hooks for Capability {
    fn file_open(&self, task: &Task, file: File, _: Access) -> Verdict {
        deny_if(file == File::Secret && task.uid != 0, "capability")
    }
}

/// Keeps even root out of memory.
pub struct Lockdown;

#[module(name = "lockdown")]
impl Hooks for Lockdown {
    fn file_open(&self, _: &Task, file: File, _: Access) -> Verdict {
        deny_if(file == File::Memory, "lockdown")
    }
}

/// Lets only the scratch file be written.
#[derive(Default)]
struct ReadOnly;

#[module(name = "readonly", register)]
impl Hooks for ReadOnly {
    fn file_open(&self, _: &Task, file: File, access: Access) -> Verdict {
        deny_if(access == Access::Write && file != File::Scratch, "readonly")
    }
}

/// Lets a task that has opened the secret write nothing.
struct Taint(Key<Task, AtomicBool>);

#[module(name = "taint")]
impl Hooks for Taint {
    fn file_open(&self, task: &Task, file: File, access: Access) -> Verdict {
        let tainted = self.0.get(&task.blobs);
        if file == File::Secret {
            tainted.store(true, Relaxed);
        }
        deny_if(access == Access::Write && tainted.load(Relaxed), "taint")
    }
}

/// Drops telnet while it is switched on.
pub struct Firewall(pub Switch);

#[module(name = "firewall")]
impl Hooks for Firewall {
    fn packet(&self, port: u16) -> Verdict {
        deny_if(port == TELNET, "firewall")
    }
}

/// Shows what a module's panic does.
#[derive(Default)]
struct Buggy;

#[module(name = "buggy", register)]
impl Hooks for Buggy {
    fn file_open(&self, _: &Task, _: File, _: Access) -> Verdict {
        panic!("a bug in a module")
    }
}

pub fn builder() -> Builder<Security> {
    Stack::builder()
        .module(Capability)
        .module(Lockdown)
        .module_from(|cx| Ok(Taint(cx.blob())))
        .module_from(|cx| Ok(Firewall(cx.switch(Security::PACKET, true))))
}
