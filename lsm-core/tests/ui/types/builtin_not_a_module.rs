struct Jail;
struct Quota;

#[lsm_core::hooks(Security, builtin(Quota, Jail))]
trait Hooks {
    fn open(&self) -> Result<(), ()>;
    fn close(&self);
    async fn find(&self) -> Option<u8>;
}

#[lsm_core::module(name = "quota")]
impl Hooks for Quota {}

fn main() {
    let _ = Security::open();
}
