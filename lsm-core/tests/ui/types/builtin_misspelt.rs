#[lsm_core::hooks(Security, builtin(Jial))]
trait Hooks {
    fn open(&self) -> Result<(), ()>;
    async fn find(&self) -> Option<u8>;
}

fn main() {}
