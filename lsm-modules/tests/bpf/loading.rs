//! Objects that must not load.

use std::cell::Cell;
use std::panic;

use lsm_modules::bpf::{Engine, Loader, Object};

use crate::host::*;

fn refusal(bytes: &[u8]) -> String {
    Loader::new().load(bytes).unwrap_err().to_string()
}

#[test]
fn what_is_missing_is_named() {
    for (case, name) in [
        (
            "hook",
            "Linux has a hook `sb_mount`, but this host does not",
        ),
        ("section", "`kprobe/do_exit`"),
        ("helper", "`bpf_send_signal`"),
        ("map", "map `recent`: type BPF_MAP_TYPE_PERCPU_HASH"),
        ("memory", "bytes in maps: the limit is 268435456"),
        ("field", "unknown field `f_pos` of `struct file___linux`"),
        (
            "bitfield",
            "field `secureexec` of `struct linux_binprm___linux` is a bitfield",
        ),
        ("extern", "`elsewhere` is not defined"),
        ("callback", "`bpf_loop` must be given a function by name"),
        ("empty", "no program"),
    ] {
        let error = refusal(&object_file(&format!("refused.{case}")));
        assert!(error.contains(name), "{error}");
    }
}

fn obstacles(name: &str) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, object_file(name)).unwrap();
    let report = Loader::new().check(&file).unwrap();
    report.obstacles.iter().map(ToString::to_string).collect()
}

#[test]
fn what_is_missing_is_listed_at_once_and_each_thing_once() {
    let expected = [
        "unknown hook `file_opne`: did you mean `file_open`?",
        "Linux has a hook `sb_mount`",
        "section `kprobe/do_exit`",
        "map `recent`",
        "`bpf_jiffies64`",
        "`bpf_send_signal`",
        "`f_pos`",
    ];
    assert_eq!(obstacles("refused.extern").len(), 1);
    let found = obstacles("refused.everything");
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn what_is_missing_from_the_parameters_is_noticed() {
    let [direct, probed] = obstacles("refused.parameters").try_into().unwrap();
    assert!(direct.contains("reads `struct dentry` from a `struct inode`"));
    assert!(probed.contains("reads `struct inode` from a `struct file`"));
}

#[test]
fn optional_programs_and_other_types_are_left_out_only_on_request() {
    let names = |object: &Object| -> Vec<String> {
        object.programs().iter().map(|p| p.name().into()).collect()
    };
    let optional = object_file("warned.optional");
    assert!(refusal(&optional).contains("`?lsm/file_open` is optional"));
    let optional = Loader::new().skip_other_programs().load(&optional).unwrap();
    assert_eq!(names(&optional), ["always"]);
    assert_eq!(
        optional.warnings(),
        ["program `spare`: not loaded: `?lsm/file_open` is optional"]
    );
    let mixed = object_file("warned.mixed");
    assert!(refusal(&mixed).contains("tracepoint/sched"));
    let mixed = Loader::new().skip_other_programs().load(&mixed).unwrap();
    assert_eq!(names(&mixed), ["always"]);
    let [tidy, odd] = mixed.warnings() else {
        panic!("{:?}", mixed.warnings());
    };
    assert!(tidy.starts_with("program `tidy`: not loaded") && odd.contains("`odd`"));
}

#[test]
fn what_rests_on_an_address_or_an_offset_loads_only_on_request() {
    let [as_key, as_number] = obstacles("refused.addresses").try_into().unwrap();
    assert!(as_key.contains("`as_key`") && as_key.contains("an address as a map's key"));
    assert!(as_number.contains("compares the address of `file` with a number"));
    let [no_writes] = obstacles("refused.offsets").try_into().unwrap();
    assert!(no_writes.contains("by position"));

    let loaders = [
        Loader::new().allow_addresses(),
        Loader::new().allow_fixed_offsets(),
    ];
    let warnings = |name| {
        loaders.each_ref().map(|loader| {
            let object = loader.load(&object_file(name));
            object.ok().map(|object| object.warnings().len())
        })
    };
    assert_eq!(warnings("refused.addresses"), [Some(2), None]);
    assert_eq!(warnings("refused.offsets"), [None, Some(1)]);
}

#[test]
fn an_address_that_only_the_host_can_see_is_warned_of() {
    let object = Loader::new().load(&object_file("warned.pointers")).unwrap();
    let [warning] = object.warnings() else {
        panic!("{:?}", object.warnings());
    };
    assert!(warning.starts_with("program `as_value`: it gives the host an address"));
}

#[test]
fn objects_built_with_the_first_released_header_load() {
    let loader = Loader::new().engine(Engine::Interpreter);
    let hooks = loader.load(include_bytes!("programs/every_hook.released.o"));
    assert!(hooks.unwrap().program("on_file_open").is_some());
    let maps = loader.load(include_bytes!("programs/maps.released.o"));
    assert_eq!(maps.unwrap().maps().len(), 6);
}

#[test]
fn other_files_are_told_apart() {
    assert!(refusal(b"").contains("empty"));
    assert!(refusal(b"#include \"vmlinux.h\"\n").contains("not an ELF file"));
    let endless = Object::open("/dev/zero").unwrap_err();
    assert!(endless.to_string().contains("the limit is 16777216"));
    let changed = |at: usize, to| {
        let mut bytes = object_file("deny_exec");
        bytes[at] = to;
        refusal(&bytes)
    };
    assert!(changed(5, 2).contains("big-endian"));
    assert!(changed(18, 62).contains("another machine"));
}

#[test]
fn names_from_the_object_stay_text() {
    let mut bytes = object_file("refused.hook");
    while let Some(at) = bytes.windows(8).position(|name| name == b"sb_mount") {
        bytes[at..][..8].copy_from_slice(b"a\n\x1b[2Jbc");
    }
    assert_eq!(refusal(&bytes), r"unknown hook `a\n\u{1b}[2Jbc`");
}

#[test]
fn a_damaged_object_never_panics() {
    // The loader catches a dependency's panic, which would not save a host that aborts on one.
    thread_local!(static PANICS: Cell<u32> = const { Cell::new(0) });
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        PANICS.set(PANICS.get() + 1);
        previous(info);
    }));
    let loader = Loader::new().engine(Engine::Interpreter);
    let mut rng = fastrand::Rng::with_seed(5);
    for name in ["deny_connect", "arguments", "maps", "tables"] {
        let bytes = object_file(name);
        for len in (0..bytes.len()).step_by(97) {
            assert!(loader.load(&bytes[..len]).is_err());
        }
        for _ in 0..600 {
            let mut bytes = bytes.clone();
            for _ in 0..rng.u8(1..4) {
                let at = rng.usize(..bytes.len());
                bytes[at] = [0, 0xff, bytes[at] ^ 1 << rng.u8(..8), rng.u8(..)][rng.usize(..4)];
            }
            drop(loader.load(&bytes));
        }
    }
    assert_eq!(PANICS.get(), 0);
}
