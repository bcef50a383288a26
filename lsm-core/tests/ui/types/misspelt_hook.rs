use lsm_core::{hooks, module};

#[hooks(Security)]
trait Hooks {
    fn file_open(&self, uid: u32) -> Result<(), ()>;
}

struct Secrets;

#[module(name = "secrets")]
impl Hooks for Secrets {
    fn file_opne(&self, _uid: u32) -> Result<(), ()> { Err(()) }
}

fn main() {}
