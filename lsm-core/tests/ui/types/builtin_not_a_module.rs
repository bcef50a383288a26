struct Jail;

#[lsm_core::hooks(Security, builtin(Jail))]
trait Hooks {
    fn open(&self) -> Result<(), ()>;
}

fn main() {}
