//! `lsm cel`.

use std::fs::{self, File};
use std::process::Command;

use lsm_core::hooks;
use lsm_modules::cel::Interface;

#[hooks(Kv, inspect)]
trait Hooks {
    fn set(&self, key: &str, size: i64) -> Result<(), String>;
}

const RULES: &str = r#"rule = [
{ name = "watch", hook = "set", audit = 'key.startsWith("prod/")' },
{ name = "trial", hook = "set", deny = 'size > 8', permissive = true },
{ name = "ratio", hook = "set", deny = '64 / size == 0' },
]"#;

/// Runs `lsm cel COMMAND` on `rules`, with a call on standard input.
fn run(command: &str, rules: &str, rest: &[&str]) -> (Option<i32>, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("kv.json"), Interface::of::<Kv>().to_json()).unwrap();
    fs::write(path("r.toml"), rules).unwrap();
    fs::write(path("call"), "\u{feff}{\"key\": \"a\", \"size\": 1}\r\n").unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_lsm"))
        .args(["cel", command, "--hooks", "kv.json", "r.toml"])
        .args(rest)
        .current_dir(&folder)
        .stdin(File::open(path("call")).unwrap())
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat());
    (output.status.code(), text.unwrap())
}

#[test]
fn check_lists_the_rules_or_places_the_mistake() {
    let listing = "\
watch (r.toml:2:1): audit on set
trial (r.toml:3:1): permissive deny on set
ratio (r.toml:4:1): deny on set
";
    assert_eq!(run("check", RULES, &[]), (Some(0), listing.into()));
    let (status, error) = run("check", &RULES.replace("size >", "sise >"), &[]);
    assert_eq!(status, Some(1));
    let is_placed = error.starts_with("lsm: r.toml:3:41: ");
    assert!(is_placed && error.ends_with("`size`?\n"), "{error}");
}

#[test]
fn try_says_which_rule_decides() {
    let verdict = |call| run("try", RULES, &["set", call]);
    assert_eq!(run("try", RULES, &["set"]), (Some(0), "allowed\n".into()));
    let lines = "\
would be denied by trial (r.toml:3:1)
recorded by watch (r.toml:2:1)
denied by ratio (r.toml:4:1)
";
    let call = r#"{"key": "prod/a", "size": 65}"#;
    assert_eq!(verdict(call), (Some(0), lines.into()));
    let (_, fault) = verdict(r#"{"key": "a", "size": 0}"#);
    assert!(fault.starts_with("denied by ratio (r.toml:4:1), on an error: "));
}

#[test]
fn try_gives_no_verdict_on_a_call_that_it_does_not_know() {
    for (hook, call, words) in [
        ("set", r#"{"key": "a"}"#, "trial (r.toml:3:1) reads what"),
        ("set", r#"{"key": "a", "sise": 1}"#, "sise"),
        ("set", "key=a", "not JSON"),
        ("sett", "{}", "did you mean `set`?"),
    ] {
        let (status, error) = run("try", RULES, &[hook, call]);
        assert!(status == Some(1) && error.contains(words), "{error}");
    }
}
