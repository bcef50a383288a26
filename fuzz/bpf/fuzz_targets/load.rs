//! The loader on any bytes. What loads is attached and called.
//!
//! Start it from the checked-in objects: see `docs/bpf.md`.

#![no_main]

#[allow(dead_code, unexpected_cfgs)]
#[path = "../../../lsm-modules/tests/bpf/host.rs"]
mod host;

use lsm_core::Blobs;
use lsm_modules::bpf::{Engine, Loader};
use lsm_modules::{Binprm, Cap, MapFlags, Prot, SockAddr};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(object) = Loader::new()
        .engine(Engine::Interpreter)
        .fuel(1000)
        .load(bytes)
    else {
        return;
    };
    let (stack, task, file) = (host::stack(), host::task(), host::file("/etc/motd", 0));
    let (_link, hooks) = (object.attach(&stack).unwrap(), stack.hooks());
    let _ = hooks.file_open(&task, &file);
    let _ = hooks.capable(&task, Cap::KILL);
    let _ = hooks.mmap_file(&task, None, Prot::READ, MapFlags::SHARED);
    let _ = hooks.socket_connect(&task, &host::socket(), &SockAddr::unix(b"/s").unwrap());
    let _ = hooks.bprm_check_security(&task, &Binprm::new(&task, file, Blobs::empty()));
    object.take_trace();
});
