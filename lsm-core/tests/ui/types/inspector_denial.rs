use lsm_core::inspect::{Arguments, Inspecting, Inspector};

#[lsm_core::hooks(Security, inspect)]
pub trait Hooks {
    fn get(&self) -> Result<(), String>;
    fn set(&self, size: u64) -> Result<(), u8>;
    async fn find(&self, key: &str) -> Result<Option<&str>, u8>;
}

struct Deny;

impl Inspector<Security> for Deny {
    const NAME: &str = "deny";
    type Denial = String;

    fn check<A: Arguments<Security>>(&self, _: &A) -> Result<(), String> {
        Err("no".into())
    }
}

fn main() {
    let builder = lsm_core::Stack::<Security>::builder();
    let _ = builder.module_from(|_| Ok(Inspecting(Deny))).boot();
}
