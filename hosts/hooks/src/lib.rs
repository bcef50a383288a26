//! The host's hooks. They have one signature, to tempt a linker into folding them.

#![forbid(unsafe_code)]

/// The name of the module that denied.
pub type Verdict = Result<(), &'static str>;

#[security::hooks(Security, builtin(Guest), crate = security)]
pub trait Hooks {
    fn read(&self, uid: u32) -> Verdict;
    fn write(&self, uid: u32) -> Verdict;
    #[hook(unlikely)]
    fn exec(&self, uid: u32) -> Verdict;
    fn trace(&self, uid: u32) -> Verdict;
    #[hook(unlikely)]
    fn unused(&self, uid: u32) -> Verdict;
}

/// A built-in module, which denies one user's writes while it is switched on.
pub struct Guest(pub security::Switch);

#[security::module(name = "guest", crate = security)]
impl Hooks for Guest {
    fn write(&self, uid: u32) -> Verdict {
        if uid == 99 { Err("guest") } else { Ok(()) }
    }
}

/// The same again, with blank slots of the same size.
#[security::hooks(Twin, crate = security)]
pub trait TwinHooks {
    fn read(&self, uid: u32) -> Verdict;
    fn write(&self, uid: u32) -> Verdict;
    fn exec(&self, uid: u32) -> Verdict;
    fn trace(&self, uid: u32) -> Verdict;
    fn unused(&self, uid: u32) -> Verdict;
}
