use lsm_core::{guard, hooks};

#[hooks(Security)]
trait Hooks {
    fn file_label(&self) -> Option<String>;
    fn file_closed(&self);
}

#[guard(Security::file_label())]
fn read() -> Option<String> { None }

#[guard(Security::file_closed())]
fn close() -> Result<(), ()> { Ok(()) }

fn main() {}
