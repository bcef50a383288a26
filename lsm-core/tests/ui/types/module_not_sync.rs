use lsm_core::{hooks, module};

#[hooks(Security)]
trait Hooks {
    fn file_open(&self, uid: u32) -> Result<(), ()>;
}

struct Counter(std::cell::Cell<u32>);

#[module(name = "counter")]
impl Hooks for Counter {}

fn main() {}
