//! The loader on any bytes. What loads is given entries, attached and called.
//!
//! Start it from the checked-in objects: see `docs/bpf.md`.

#![no_main]

#[allow(dead_code)]
#[path = "../../../lsm-modules/tests/bpf/host.rs"]
mod host;

use lsm_core::{Blobs, Inspect, hooks};
use lsm_modules::bpf::{Engine, Interface, Loader, Object};
use lsm_modules::{Binprm, Cap, Errno, MapFlags, Prot, SockAddr};

const BTF_MAGIC: [u8; 2] = [0x9f, 0xeb];
const OWN_OBJECT: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../benches/src/bin/bpf/own.bpf.o"
);

#[derive(Inspect)]
pub struct Client {
    id: u64,
    user: String,
}

/// Enough of the `kv` example for its programs to load.
#[hooks(Own, inspect)]
pub trait OwnHooks {
    fn set(&self, client: &Client, key: &str, size: usize) -> Result<(), Errno>;
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let loader = Loader::new().engine(Engine::Interpreter).fuel(1000);
    if bytes.starts_with(&BTF_MAGIC) {
        drop(loader.check_against(bytes, OWN_OBJECT));
    } else if let Ok(object) = loader.clone().skip_other_programs().load(bytes) {
        // Lines that follow the object are entries.
        let tail = bytes.rsplit(|&byte| byte == 0).next().unwrap_or_default();
        for line in String::from_utf8_lossy(tail).lines() {
            drop(object.assign(line));
        }
        call(&object);
    } else if bytes.windows(8).any(|name| name == b".lsm.abi") {
        drop(Interface::of::<Own>().unwrap().load(&loader, bytes));
    }
});

fn call(object: &Object) {
    let (stack, task, file) = (host::stack(), host::task(), host::file("/etc/motd", 0));
    let hooks = stack.hooks();
    // One at a time, or the first denial would hide the rest.
    for program in object.programs().iter().take(12) {
        let _link = program.attach(&stack).unwrap();
        let _ = hooks.file_open(&task, &file);
        let _ = hooks.capable(&task, Cap::KILL);
        let _ = hooks.mmap_file(&task, None, Prot::READ, MapFlags::SHARED);
        let _ = hooks.socket_connect(&task, &host::socket(), &SockAddr::unix(b"/s").unwrap());
        let program = Binprm::new(&task, host::file("/bin/sh", 0), Blobs::empty());
        let _ = hooks.bprm_check_security(&task, &program);
    }
    object.take_trace();
}
