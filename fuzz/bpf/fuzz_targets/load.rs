//! The loader on any bytes. What loads is given entries, attached and called.
//!
//! Bytes that are neither an object nor BTF are a program's instructions, since few changes to a
//! whole object land among those.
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
const ELF_MAGIC: &[u8] = b"\x7fELF";
const CANVAS: &[u8] = include_bytes!("../../../lsm-modules/tests/bpf/programs/canvas.bpf.o");
/// The canvas's program and its callback each have a row of one of these.
const BLANKS: [[u8; 8]; 2] = [
    [0xb7, 0, 0, 0, 0xe0, 0xfe, 0x0f, 0x0c],
    [0xb7, 0, 0, 0, 0xe1, 0xfe, 0x0f, 0x0c],
];
const ROW_BYTES: usize = 8 * 640;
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
    // Pointers are followed all the same, and more objects go on to run.
    let loader = loader
        .allow_addresses()
        .allow_fixed_offsets()
        .allow_missing_bits()
        .allow_private_maps()
        .allow_no_header();
    if bytes.starts_with(&BTF_MAGIC) {
        drop(loader.check_against(bytes, OWN_OBJECT));
    } else if !bytes.starts_with(ELF_MAGIC) {
        if let Ok(object) = loader.load(&on_canvas(bytes)) {
            call(&object);
        }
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

/// The canvas, with `code` as both its program and its callback.
fn on_canvas(code: &[u8]) -> Vec<u8> {
    let (mut object, len) = (CANVAS.to_vec(), code.len().min(ROW_BYTES) & !7);
    for blank in BLANKS {
        let start = CANVAS.as_chunks().0.iter().position(|insn| *insn == blank);
        object[8 * start.unwrap()..][..len].copy_from_slice(&code[..len]);
    }
    object
}

fn call(object: &Object) {
    let (stack, task, file) = (host::stack(), host::task(), host::file("/etc/motd", 0));
    let hooks = stack.hooks();
    // One at a time, or the first denial would hide the rest.
    for program in object.programs().iter().take(12) {
        let _link = object.only(program.name()).unwrap().attach(&stack).unwrap();
        let _ = hooks.file_open(&task, &file);
        let _ = hooks.capable(&task, Cap::KILL);
        let _ = hooks.mmap_file(&task, None, Prot::READ, MapFlags::SHARED);
        let _ = hooks.socket_connect(&task, &host::socket(), &SockAddr::unix(b"/s").unwrap());
        let program = Binprm::new(&task, host::file("/bin/sh", 0), Blobs::empty());
        let _ = hooks.bprm_check_security(&task, &program);
    }
    object.take_trace();
}
