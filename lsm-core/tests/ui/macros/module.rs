use lsm_core::{hooks, module};

#[hooks(Security)]
trait Hooks {
    fn file_open(&self, uid: u32) -> Result<(), ()>;
}

struct Secrets<T = ()>(T);

#[module(name = "secrets")]
impl Hooks for Secrets {
    file_open!();
    async fn file_open(&mut self, uid: u32) -> Result<(), ()> { Ok(()) }
}

#[module]
impl Hooks for Secrets {}

#[module(name = "Top Secret", first, last)]
impl Hooks for Secrets {}

#[module(name = "secrets", last, register)]
impl Hooks for Secrets {}

#[module(name = "secrets", register)]
impl<T> Hooks for Secrets<T> {}

#[module(name = "secrets", exclusiv)]
impl Hooks for Secrets {}

#[module(name = "secrets")]
impl Secrets {}

#[module(name = "secrets")]
#[allow(unused)]
#[cfg_attr(all(), delegate::to_field)]
impl Hooks for Secrets {}

fn main() {}
