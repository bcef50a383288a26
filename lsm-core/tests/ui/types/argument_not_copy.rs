#[lsm_core::hooks(Security)]
trait Hooks {
    fn file_open(&self, uid: u32, path: String) -> Result<(), ()>;
}

fn main() {}
