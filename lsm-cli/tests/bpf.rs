//! `lsm bpf`.

use std::io::Write;
use std::process::{Command, Stdio};

const MODULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../lsm-modules");
/// r0 = the second byte of the memory.
const SECOND_BYTE: &str = "71 10 01 00 00 00 00 00\n95 00 00 00 00 00 00 00\n";

/// The standard output, or the standard error of an exit with status 1.
fn lsm_bpf(args: &[&str], input: &str) -> Result<String, String> {
    let mut child = Command::new(env!("CARGO_BIN_EXE_lsm"))
        .arg("bpf")
        .args(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // It may have refused its arguments and gone.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    match output.status.code() {
        Some(0) => Ok(String::from_utf8(output.stdout).unwrap()),
        Some(1) if output.stdout.is_empty() => Err(String::from_utf8(output.stderr).unwrap()),
        _ => panic!("{output:?}"),
    }
}

#[test]
fn run_prints_r0_however_the_hex_is_laid_out() {
    let from_notepad = format!("\u{feff}{}", SECOND_BYTE.replace('\n', "\r\n"));
    for program in [
        SECOND_BYTE,
        &SECOND_BYTE.replace([' ', '\n'], ""),
        &from_notepad,
    ] {
        for args in [
            &["run", "aabb"][..],
            &["run", "AA", "BB"],
            &["run", "--interpret", " aa bb "],
        ] {
            assert_eq!(lsm_bpf(args, program).unwrap(), "0xbb\n");
        }
    }
}

#[test]
fn run_names_a_fault_or_bad_input() {
    for (args, program, cause) in [
        (&["run", "aa"][..], SECOND_BYTE, "out of bounds"),
        (&["run", "--interpret"], SECOND_BYTE, "out of bounds"),
        (&["run"], "0500ffff00000000", "out of fuel"),
        (&["run", "0xaa"], SECOND_BYTE, "the memory is not hex: 'x'"),
        (&["run"], "950", "Odd number"),
        (&["run"], "9500", "8 bytes"),
        (&["run"], "", "empty"),
    ] {
        let error = lsm_bpf(args, program).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn check_lists_an_object_or_says_what_it_lacks() {
    let check = |path| lsm_bpf(&["check", &format!("{MODULES}/{path}")], "");
    let listing = check("examples/bpf/deny_connect.bpf.o").unwrap();
    assert!(listing.starts_with("program deny_connect: hook socket_connect, "));
    assert!(listing.ends_with("map denied: hash, key 16 bytes, value 8 bytes, max_entries 1024\n"));
    let error = check("tests/bpf/programs/refused.helper.bpf.o").unwrap_err();
    assert!(
        error.contains("refused.helper.bpf.o: program `kills`"),
        "{error}"
    );
    assert!(error.contains("bpf_send_signal"), "{error}");
    assert!(check("absent.o").unwrap_err().contains("absent.o"));
}

#[test]
fn check_gives_a_line_for_each_obstacle_and_takes_the_loaders_options() {
    let check = |options: &[&str], name| {
        let path = format!("{MODULES}/tests/bpf/programs/{name}.bpf.o");
        lsm_bpf(&[&["check", &path], options].concat(), "")
    };
    let errors = check(&[], "refused.everything").unwrap_err();
    assert_eq!(errors.lines().count(), 7, "{errors}");
    assert!(check(&[], "warned.mixed").is_err());
    let listing = check(&["--skip-other-programs"], "warned.mixed").unwrap();
    assert_eq!(listing, "program always: hook file_open, 2 instructions\n");
    let both = [
        ("refused.addresses", "--allow-addresses"),
        ("refused.offsets", "--allow-fixed-offsets"),
    ];
    for (name, needed) in both {
        assert!(check(&[], name).is_err());
        for (_, option) in both {
            assert_eq!(check(&[option], name).is_ok(), option == needed);
        }
    }
    let listing = check(&["--set", "networks[10.0.0.0/8]=1"], "tables").unwrap();
    assert!(listing.contains("map tasks: task_storage, value 8 bytes\n"));
    let error = check(&["--set", "networks[::/0]=1"], "tables").unwrap_err();
    assert!(error.contains("`::` is given for 4 bytes"), "{error}");
}

#[test]
fn check_judges_by_a_hosts_btf() {
    use lsm_core::{Inspect, hooks};
    use lsm_modules::{Errno, bpf::Interface};

    #[derive(Inspect)]
    pub struct Client {
        user: u32,
    }
    #[derive(Inspect)]
    pub struct Document {
        owner: u32,
    }
    #[hooks(Matching, inspect)]
    pub trait MatchingHooks {
        fn open(&self, client: &Client, document: &Document) -> Result<(), Errno>;
    }
    #[hooks(Lacking, inspect)]
    pub trait LackingHooks {
        fn open(&self, client: &Client) -> Result<(), Errno>;
    }

    let check_with = |btf: &[u8], options: &[&str]| {
        let file = tempfile::NamedTempFile::with_suffix(".btf").unwrap();
        std::fs::write(&file, btf).unwrap();
        let object = format!("{MODULES}/../benches/src/bin/bpf/own.bpf.o");
        let args = ["check", "--btf", file.path().to_str().unwrap(), &object];
        lsm_bpf(&[&args, options].concat(), "")
    };
    // The object declares the host's types for itself.
    let check = |btf: &[u8]| check_with(btf, &["--allow-no-header"]);
    let btf = Interface::of::<Matching>().unwrap().btf();
    assert!(
        check_with(btf, &[])
            .unwrap_err()
            .contains("without the host's header")
    );
    assert!(
        check(btf)
            .unwrap()
            .starts_with("program two_fields: hook open")
    );
    let errors = check(Interface::of::<Lacking>().unwrap().btf()).unwrap_err();
    assert_eq!(
        errors.matches("unknown field `owner`").count(),
        2,
        "{errors}"
    );
    for other in [&b""[..], b"#include", &btf[..btf.len() / 2]] {
        assert!(check(other).unwrap_err().contains(".btf: not the BTF"));
    }
}

#[test]
fn header_prints_the_types_and_the_hooks() {
    let header = lsm_bpf(&["header"], "").unwrap();
    assert!(header.contains("struct file {\n\tstruct path f_path;\n"));
    assert!(header.contains(" * int file_permission(struct file *file, int mask);\n"));
}
