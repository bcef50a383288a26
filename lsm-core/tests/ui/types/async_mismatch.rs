#[lsm_core::hooks(Security)]
trait Hooks {
    async fn login(&self) -> Result<(), ()>;
    fn open(&self) -> Result<(), ()>;
}

struct Directory;

#[lsm_core::module(name = "directory")]
impl Hooks for Directory {
    fn login(&self) -> Result<(), ()> {
        Err(())
    }

    async fn open(&self) -> Result<(), ()> {
        Err(())
    }
}

fn main() {}
