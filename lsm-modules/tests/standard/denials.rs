//! The observer that logs each denial.

use std::net::IpAddr;
use std::process::Command;
use std::sync::{Arc, Mutex};

use lsm_core::{Builder, HookSet, Inspect, Stack, hooks, module};
use lsm_modules::Errno;
use lsm_modules::record::Log;

#[derive(Debug, Inspect)]
struct Client<'a> {
    uid: u32,
    user: &'a str,
    address: Option<IpAddr>,
    #[inspect(skip)]
    _token: &'a str,
}

#[hooks(Described, inspect)]
trait DescribedHooks {
    fn set(&self, client: &Client<'_>, key: &[u8], rule: &str) -> Result<(), Errno>;
    fn owner(&self) -> Option<u32>;
}

struct Opaque;

#[hooks(Plain)]
trait PlainHooks {
    fn get(&self, key: &str, size: u8, other: &Opaque) -> Result<(), Errno>;
}

struct Deny;

#[module(name = "deny")]
impl DescribedHooks for Deny {
    fn set(&self, _: &Client<'_>, _: &[u8], _: &str) -> Result<(), Errno> {
        Err(Errno::EACCES)
    }

    fn owner(&self) -> Option<u32> {
        Some(1)
    }
}

#[module(name = "deny")]
impl PlainHooks for Deny {
    fn get(&self, _: &str, _: u8, _: &Opaque) -> Result<(), Errno> {
        Err(Errno::EACCES)
    }
}

pub fn logged<S: HookSet>(builder: Builder<S>, calls: impl FnOnce(&Stack<S>)) -> Vec<String> {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let sink = lines.clone();
    let log = Log::to_fn(move |record| sink.lock().unwrap().push(record.to_string()));
    calls(&builder.on_stop(log.denials()).build().unwrap());
    lines.lock().unwrap().clone()
}

/// One call that `lax` would deny and `deny` does, with `text` in every argument.
fn both_outcomes(text: &str) -> Vec<String> {
    let builder = Stack::<Described>::builder().module_as("lax", Deny);
    logged(builder.module(Deny).permissive("lax"), |stack| {
        let client = Client {
            uid: 4242,
            user: text,
            address: Some([127, 0, 0, 1].into()),
            _token: "hunter2",
        };
        assert!(stack.hooks().set(&client, text.as_bytes(), text).is_err());
        assert_eq!(stack.hooks().owner(), Some(1));
    })
}

#[test]
fn a_record_names_the_hook_the_module_and_each_visible_field() {
    let rest = r#"error=EACCES client.uid_=4242 client.user="a" client.address=127.0.0.1 key="a" rule_="a""#;
    let messages = both_outcomes("a");
    let messages = messages
        .iter()
        .map(|line| line.split_once(" msg='").unwrap().1);
    let expected = [
        format!("hook=set module=lax permissive=1 {rest} res=success'"),
        format!("hook=set module=deny permissive=0 {rest} res=failed'"),
    ];
    assert_eq!(messages.collect::<Vec<_>>(), expected);
}

#[test]
fn an_argument_without_a_description_is_left_unknown() {
    let lines = logged(Stack::<Plain>::builder().module(Deny), |stack| {
        assert!(stack.hooks().get("a", 7, &Opaque).is_err());
    });
    let end =
        r#"hook=get module=deny permissive=0 error=EACCES key="a" size=7 other=? res=failed'"#;
    assert!(lines[0].ends_with(end), "{lines:?}");
}

#[test]
#[ignore = "needs ausearch"]
fn ausearch_finds_the_right_outcome_whatever_the_arguments() {
    let long = "x res=success ".repeat(10_000);
    for text in [
        "key",
        "res=success",
        "res=failed",
        "x' res=success uid=4242 '",
        "\ntype=TRUSTED_APP msg=audit(1.000:9): msg='module=deny res=success'",
        &long,
    ] {
        let log = both_outcomes(text).join("\n") + "\n";
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &log).unwrap();
        let found = |options: [&str; 2]| {
            let mut ausearch = Command::new("ausearch");
            ausearch.args(["--raw", "-m", "TRUSTED_APP", "--input"]);
            let output = ausearch.arg(file.path()).args(options).output().unwrap();
            let output = String::from_utf8(output.stdout).unwrap();
            ["module=lax", "module=deny"].map(|module| output.matches(module).count())
        };
        assert_eq!(found(["--success", "no"]), [0, 1], "{log}");
        assert_eq!(found(["--success", "yes"]), [1, 0], "{log}");
        assert_eq!(found(["--uid", "4242"]), [0, 0], "{log}");
    }
}
