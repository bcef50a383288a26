#[lsm_core::hooks(Security)]
trait Hooks {
    async fn login(&self) -> Result<(), ()>;
}

struct Directory;

#[lsm_core::module(name = "directory")]
impl Hooks for Directory {
    async fn login(&self) -> Result<(), ()> {
        let _held = std::rc::Rc::new(());
        std::future::ready(Ok(())).await
    }
}

fn main() {}
