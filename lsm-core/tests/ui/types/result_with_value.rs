#[lsm_core::hooks(Security)]
trait Hooks {
    fn file_open(&self) -> Result<u32, ()>;
}

fn main() {}
