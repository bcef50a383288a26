//! Running the outside programs that the ignored tests compare with.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/selinux");

fn from_env(variable: &str) -> PathBuf {
    std::env::var_os(variable)
        .unwrap_or_else(|| panic!("set {variable}"))
        .into()
}

/// A file of the test data: a policy, or libsepol's answers.
pub fn data(name: &str) -> PathBuf {
    from_env("LSM_TEST_DATA").join("selinux").join(name)
}

/// A file of Debian's `default` or `mls` policy.
pub fn debian(flavour: &str, name: &str) -> PathBuf {
    from_env("LSM_TEST_POLICIES").join(flavour).join(name)
}

/// Runs a command that must succeed, and returns what it prints.
pub fn run(command: &mut Command, input: &str) -> String {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    file.rewind().unwrap();
    let output = command
        .stdin(file)
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn compile_c(source: &Path, name: &str) -> PathBuf {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let mut cc = Command::new("cc");
    run(
        cc.args(["-O1", "-o"])
            .arg(&program)
            .arg(source)
            .args(["-l:libsepol.a", "-lselinux"]),
        "",
    );
    program
}

/// libsepol's access decisions.
pub fn oracle(policy: &Path) -> Command {
    static PROGRAM: LazyLock<PathBuf> =
        LazyLock::new(|| compile_c(&Path::new(HERE).join("oracle.c"), "selinux-oracle"));
    let mut command = Command::new(&*PROGRAM);
    command.arg(policy);
    command
}

/// Asks `peer.c`.
pub fn peer(mode: &str, file: &Path, input: &str) -> String {
    static PROGRAM: LazyLock<PathBuf> =
        LazyLock::new(|| compile_c(&Path::new(HERE).join("peer.c"), "selinux-peer"));
    run(Command::new(&*PROGRAM).arg(mode).arg(file), input)
}

/// Compiles a policy.conf to `output`.
pub fn checkpolicy(source: &str, options: &[&str], output: &Path) {
    run(
        Command::new("checkpolicy")
            .args(options)
            .arg("-o")
            .arg(output)
            .arg("/dev/stdin"),
        source,
    );
}

/// The embedded policy with more rules, compiled to `output`.
pub fn extend_embedded(rules: &str, output: &Path) {
    let script = Path::new(HERE).join("../../src/selinux/embedded/build.sh");
    run(
        Command::new("sh").arg(script).arg(output).arg("/dev/stdin"),
        rules,
    );
}

/// Change it to try other cases.
pub fn seed() -> u64 {
    std::env::var("LSM_TEST_SEED").map_or(20_251, |seed| seed.parse().unwrap())
}
