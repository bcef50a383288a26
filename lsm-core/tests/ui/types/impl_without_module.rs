use lsm_core::hooks;

#[hooks(Security)]
trait Hooks {
    fn file_open(&self, uid: u32) -> Result<(), ()>;
}

struct Secrets;

impl Hooks for Secrets {}

fn main() {}
