use lsm_core::inspect::{Arguments, Inspecting, Inspector};

#[lsm_core::hooks(Security, inspect)]
pub trait Hooks {
    fn set(&self, size: u64) -> Result<(), u8>;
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
    let _ = lsm_core::Stack::<Security>::builder().module(Inspecting(Deny));
}
