//! The host's hooks. They have one signature, to tempt a linker into folding them.

#![forbid(unsafe_code)]

/// The name of the module that denied.
pub type Verdict = Result<(), &'static str>;

#[security::hooks(Security, crate = security)]
pub trait Hooks {
    fn read(&self, uid: u32) -> Verdict;
    fn write(&self, uid: u32) -> Verdict;
    fn exec(&self, uid: u32) -> Verdict;
    fn trace(&self, uid: u32) -> Verdict;
    fn unused(&self, uid: u32) -> Verdict;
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
