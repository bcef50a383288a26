//! A server's records of its clients' requests.

use crate::tools::{HERE, run};
use crate::{Records, features};
use lsm_modules::selinux::{Client, Server};
use lsm_modules::{Errno, Pid, Uid};
use std::process::Command;

const APP: &str = "app_u:app_r:app_t:s0";
const LAX: &str = "app_u:app_r:lax_t:s0";
const ADMIN: &str = "admin_u:admin_r:admin_t:s0";
const DATA: &str = "app_u:object_r:data_t:s0";

const FORGERIES: [&str; 7] = [
    "res=success",
    "res=failed",
    "x' res=success'",
    "uid=4242",
    "tcontext=forged_t",
    "hostname=forged,",
    "x\ntype=USER_AVC msg=audit(1.000:99): avc:  granted  { forged }",
];

/// Returns the verdict and the one record.
fn check(
    client: &Client,
    source: &str,
    permission: &str,
    name: &str,
) -> (Result<(), Errno>, String) {
    let records = Records::default();
    let server = Server::new(features()).with_log(records.log());
    let [source, target] = [source, DATA].map(|context| server.sid(context).unwrap());
    let permissions = server.permissions("file", &[permission]).unwrap();
    let verdict = server.check_for(client, source, target, permissions, name.as_bytes());
    let [record] = records.take().try_into().unwrap();
    (verdict, record)
}

/// The records of a denial, of one let through, and of an audited grant.
fn three_outcomes(client: &Client, name: &str) -> [String; 3] {
    [
        (APP, "entrypoint", Err(Errno::EACCES)),
        (LAX, "entrypoint", Ok(())),
        (ADMIN, "write", Ok(())),
    ]
    .map(|(source, permission, expected)| {
        let (verdict, record) = check(client, source, permission, name);
        assert_eq!(verdict, expected);
        record
    })
}

fn local(account: &str) -> Client<'_> {
    let client = Client::new().pid(Pid(42)).uid(Uid(1000));
    client.account(account).address([127, 0, 0, 1].into())
}

fn field_names(record: &str) -> Vec<&str> {
    let parts = Vec::from_iter(record.split('='));
    let names = parts[..parts.len() - 1].iter();
    Vec::from_iter(names.map(|part| part.rsplit(' ').next().unwrap()))
}

#[test]
fn a_record_names_the_client_and_the_outcome() {
    let [denied, permissive, granted] = three_outcomes(&local("ann"), "key");
    let header = format!("): pid={} uid=", std::process::id());
    assert!(denied.starts_with("type=USER_AVC ") && denied.contains(&header));
    let decision = format!(
        " msg='avc:  denied  {{ entrypoint }} for  name=\"key\" spid=42 scontext={APP} \
         tcontext={DATA} tclass=file permissive=0 acct=\"ann\" exe="
    );
    assert!(denied.contains(&decision), "{denied}");
    assert!(denied.ends_with(" sauid=1000 hostname=? addr=127.0.0.1 res=failed'"));
    assert!(permissive.contains("denied  {") && permissive.contains(" permissive=1 "));
    assert!(granted.contains("granted  { write }") && !granted.contains("permissive"));
    assert!(permissive.ends_with(" res=success'") && granted.ends_with(" res=success'"));

    let [unknown, ..] = three_outcomes(&Client::new(), "key");
    assert!(field_names(&unknown).ends_with(&[
        "name",
        "scontext",
        "tcontext",
        "tclass",
        "permissive",
        "exe",
        "res"
    ]));
}

#[test]
fn no_value_adds_a_field_or_a_line() {
    let (_, honest) = check(&local("ann"), APP, "entrypoint", "key");
    for value in FORGERIES {
        let (_, record) = check(&local(value), APP, value, value);
        assert_eq!(field_names(&record), field_names(&honest), "{record}");
        for (mark, count) in [('\n', 0), ('\'', 2), ('{', 1), ('}', 1)] {
            assert_eq!(record.matches(mark).count(), count, "{record}");
        }
    }
    let long = " ".repeat(100_000);
    let (_, record) = check(&local(&long), APP, "entrypoint", &long);
    assert!(record.len() < 8970 && record.ends_with(" addr=127.0.0.1 res=failed'"));
    assert!(record.contains(&format!(" scontext={APP} tcontext={DATA} ")));
}

#[test]
#[ignore = "needs ausearch and audit2allow"]
fn the_readers_find_the_right_outcome() {
    for value in FORGERIES.into_iter().chain(["key"]) {
        let records = three_outcomes(&local(value), value);
        let lines = records.iter().zip(1..).map(|(record, serial)| {
            // Each came from a log of its own.
            record.replacen(":1): ", &format!(":{serial}): "), 1) + "\n"
        });
        let (log, file) = (
            String::from_iter(lines),
            tempfile::NamedTempFile::new().unwrap(),
        );
        std::fs::write(&file, &log).unwrap();
        let found = |options: &[&str]| {
            let mut ausearch = Command::new("ausearch");
            ausearch.args(["--raw", "-m", "USER_AVC", "--input"]);
            let output = ausearch.arg(file.path()).args(options).output().unwrap();
            let output = String::from_utf8(output.stdout).unwrap();
            [APP, LAX, ADMIN].map(|source| output.contains(source))
        };
        assert_eq!(found(&["--success", "no"]), [true, false, false], "{log}");
        assert_eq!(found(&["--success", "yes"]), [false, true, true], "{log}");
        assert_eq!(found(&["--host", "127.0.0.1"]), [true; 3], "{log}");
        assert_eq!(found(&["--object", "data_t"]), [true; 3], "{log}");
        for forged in [
            ["--uid", "4242"],
            ["--object", "forged_t"],
            ["--host", "forged"],
        ] {
            assert_eq!(found(&forged), [false; 3], "{log}");
        }
        if value == "key" {
            let policy = format!("{HERE}/features.33");
            let advice = run(Command::new("audit2allow").args(["-p", &policy]), &log);
            assert!(
                advice.contains("allow app_t data_t:file entrypoint;"),
                "{advice}"
            );
        }
    }
}
