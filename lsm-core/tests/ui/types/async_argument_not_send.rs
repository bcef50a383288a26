use std::cell::Cell;

#[lsm_core::hooks(Security)]
trait Hooks {
    async fn login(&self, attempts: &Cell<u32>) -> Result<(), ()>;
}

fn main() {}
