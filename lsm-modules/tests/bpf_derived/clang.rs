//! Compiles a program against a host's header.

use std::fs;
use std::process::Command;

use lsm_core::inspect::InspectedSet;
use lsm_modules::bpf::{Interface, Object};

/// The object, or clang's complaint. `source` has the macros of the standard hooks' tests.
pub fn compile<S: InspectedSet>(source: &str) -> Result<Vec<u8>, String> {
    compile_with::<S>("-g", source)
}

/// The same with other `options` than `-g`.
pub fn compile_with<S: InspectedSet>(options: &str, source: &str) -> Result<Vec<u8>, String> {
    compile_against(&Interface::of::<S>().unwrap().header(), options, source)
}

/// The same with any `header`.
pub fn compile_against(header: &str, options: &str, source: &str) -> Result<Vec<u8>, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("vmlinux.h"), header).unwrap();
    let common = include_str!("../bpf/programs/common.h");
    fs::write(path("program.c"), [common, source].join("\n")).unwrap();
    let options = format!("-O2 -target bpfel -Wall -Werror {options} -c program.c");
    let mut clang = Command::new("clang-19");
    let output = clang
        .args(options.split(' '))
        .current_dir(&folder)
        .output()
        .unwrap();
    match output.status.success() {
        true => Ok(fs::read(path("program.o")).unwrap()),
        false => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

/// Takes what programs have passed to `SEE`.
pub fn seen<S>(object: &Object<S>) -> Vec<i64> {
    let count = u32::from_le_bytes(object.global("count").unwrap().try_into().unwrap());
    object.set_global("count", &[0; 4]).unwrap();
    let bytes = object.global("seen").unwrap();
    let values = bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes);
    values.take(count as usize).collect()
}
