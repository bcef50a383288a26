use lsm_core::{hooks, module};

#[hooks(Security)]
trait Hooks {
    fn file_open(&self, uid: u32) -> Result<(), ()>;
}

struct Secrets;

#[module(name = "secrets", register)]
impl Hooks for Secrets {}

fn main() {}
