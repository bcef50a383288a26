//! The macros change nothing but the check. That shows only in other editions and under other tools,
//! so each of `programs/` is built as a package of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const CORE: &str = env!("CARGO_MANIFEST_DIR");
const SCRATCH: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/programs");

struct Package {
    name: String,
    directory: PathBuf,
}

impl Package {
    /// `root` is `main.rs` or `lib.rs`.
    fn new(name: &str, edition: &str, root: &str, source: &str) -> Self {
        let (name, directory) = (name.to_owned(), Path::new(SCRATCH).join(name));
        fs::create_dir_all(directory.join("src")).unwrap();
        let manifest = format!(
            "[workspace]\n\
             [package]\n\
             name = {name:?}\n\
             edition = {edition:?}\n\
             [dependencies]\n\
             async-trait = '0.1'\n\
             lsm-core = {{ path = {CORE:?}, default-features = false }}\n"
        );
        fs::write(directory.join("Cargo.toml"), manifest).unwrap();
        fs::write(directory.join("src").join(root), source).unwrap();
        let lock = Path::new(CORE)
            .ancestors()
            .map(|dir| dir.join("Cargo.lock"))
            .find(|lock| lock.exists());
        fs::copy(lock.unwrap(), directory.join("Cargo.lock")).unwrap();
        Self { name, directory }
    }

    fn cargo(&self, command: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([command, "--quiet", "--offline"]);
        cargo.env("CARGO_TARGET_DIR", Path::new(SCRATCH).join("target"));
        cargo.current_dir(&self.directory);
        cargo
    }
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}\n{errors}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn drops_keep_their_order_in_every_edition() {
    let source = include_str!("programs/drop_order.rs");
    for edition in ["2018", "2021", "2024"] {
        let package = Package::new(&format!("drops{edition}"), edition, "main.rs", source);
        output(&mut package.cargo("run"));
    }
}

const LINTS: &str = include_str!("programs/lints.rs");

#[test]
fn the_compiler_finds_no_new_lint() {
    output(&mut Package::new("lints", "2024", "lib.rs", LINTS).cargo("check"));
}

#[test]
#[ignore = "needs Clippy"]
fn clippy_finds_no_new_lint() {
    output(&mut Package::new("clippy_lints", "2024", "lib.rs", LINTS).cargo("clippy"));
}

/// Each line that coverage counts, with whether it ran.
fn coverage(name: &str, source: &str) -> Vec<(usize, bool)> {
    let package = Package::new(name, "2024", "main.rs", source);
    output(package.cargo("rustc").args(["--", "-Cinstrument-coverage"]));
    let program = Path::new(SCRATCH).join("target/debug").join(&package.name);
    let [raw, merged] = ["profraw", "profdata"].map(|file| package.directory.join(file));
    output(Command::new(&program).env("LLVM_PROFILE_FILE", &raw));
    let mut merge = Command::new("llvm-profdata-19");
    output(merge.arg("merge").arg(raw).arg("-o").arg(&merged));

    let mut export = Command::new("llvm-cov-19");
    export.args(["export", "--format=lcov", "--instr-profile"]);
    let main = package.directory.join("src/main.rs");
    let report = output(export.args([merged, program, main]));
    let counts = report
        .lines()
        .filter_map(|line| line.strip_prefix("DA:")?.split_once(','));
    counts
        .map(|(line, count)| (line.parse().unwrap(), count != "0"))
        .collect()
}

#[test]
#[ignore = "needs llvm-19"]
fn coverage_counts_the_same_lines() {
    let source = include_str!("programs/coverage.rs");
    let plain = coverage("plain", &source.replace("#[guard", "// #[guard"));
    assert_eq!(plain.iter().filter(|(_, ran)| !ran).count(), 8);
    assert_eq!(coverage("guarded", source), plain);
}
