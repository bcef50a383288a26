//! What the loader makes of a program's pointers. The ignored tests compile their programs with clang.

#![cfg(feature = "bpf")]

mod addresses;
#[allow(dead_code)]
#[path = "../bpf_derived/clang.rs"]
mod clang;
mod directories;
mod items;
mod layouts;
mod limits;
mod own;
mod partial;

use lsm_modules::bpf::{self, Engine, Loader};

const EVERY_CPU: [&str; 4] = ["-g -mcpu=v1", "-g -mcpu=v3", "-g -mcpu=v4", "-g -O1"];

fn loader() -> Loader {
    Loader::new().engine(Engine::Interpreter)
}

/// Builds for the standard hooks.
fn build(options: &str, source: &str) -> Vec<u8> {
    let built = clang::compile_against(
        &bpf::header(),
        &format!("{options} -Wno-unused-function"),
        source,
    );
    built.unwrap_or_else(|complaint| panic!("{complaint}"))
}

/// Why an object does not load. Empty if it does.
fn refusal(loader: &Loader, object: &[u8]) -> String {
    let error = loader.load(object).err();
    error.map(|error| error.to_string()).unwrap_or_default()
}

/// Fails with every case for which `is_right` says no, and what it says of each.
fn check_all<T: std::fmt::Debug>(
    cases: impl IntoIterator<Item = T>,
    is_right: impl Fn(&T) -> (bool, String),
) {
    let wrong = cases.into_iter().filter_map(|case| {
        let (is_right, found) = is_right(&case);
        (!is_right).then(|| format!("{case:?}\n    {found:?}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}
