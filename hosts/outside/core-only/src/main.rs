#![forbid(unsafe_code)]
use lsm_core::{Stack, guard, hooks, module};
use std::io;

#[hooks(Security)]
pub trait Hooks {
    fn file_open(&self, uid: u32, path: &str) -> io::Result<()>;  // decide: the first Err stops the chain
    fn file_label(&self, path: &str) -> Option<String>;           // query: the first Some stops it
    fn file_closed(&self, path: &str, seen: &mut Vec<String>);    // notify: every module runs
}

struct Secrets { prefix: String }

#[module(name = "secrets")]
impl Hooks for Secrets {                                          // only the hooks it cares about
    fn file_open(&self, uid: u32, path: &str) -> io::Result<()> {
        if uid != 0 && path.starts_with(&self.prefix) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        Ok(())
    }
}

#[guard(Security::file_open(uid, path))]                          // runs before the body
fn read(uid: u32, path: &str) -> io::Result<String> { std::fs::read_to_string(path) }

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let report = Stack::<Security>::builder()
        .module(Secrets { prefix: "/etc/".into() })
        .order("secrets")                                         // the `lsm=` list
        .boot()?;                                                 // once: fills the slots
    println!("{report}");                                         // order, reasons, back end
    assert!(Security::file_open(1000, "/etc/shadow").is_err());
    assert!(read(1000, "/etc/passwd").is_err());
    Ok(())
}
