struct Request<'a>(&'a str);

#[lsm_core::hooks(Security)]
trait Hooks {
    fn open(&self, request: &Request) -> Result<(), ()>;
}

fn main() {}
