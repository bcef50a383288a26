//! The server, with a host's own classes.

use crate::tools::{data, debian, run};
use crate::{FEATURES, Records, features, with_unknown};
use lsm_modules::Errno;
use lsm_modules::record::Log;
use lsm_modules::selinux::{Error, Policy, Server};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};

const APP: &str = "app_u:app_r:app_t:s0";
const DATA: &str = "app_u:object_r:data_t:s0";
const EXEC: &str = "app_u:object_r:exec_t:s0";

fn logged(policy: Policy) -> (Server, Records) {
    let records = Records::default();
    (Server::new(policy).with_log(records.log()), records)
}

fn allows(server: &Server, source: &str, target: &str, class: &str, names: &[&str]) -> bool {
    let permissions = server.permissions(class, names).unwrap();
    server
        .check(
            server.sid(source).unwrap(),
            server.sid(target).unwrap(),
            permissions,
        )
        .is_ok()
}

#[test]
fn every_denial_is_recorded_with_what_was_missing() {
    let (server, records) = logged(features());
    let (app, data) = (server.sid(APP).unwrap(), server.sid(DATA).unwrap());
    let both = server.permissions("file", &["read", "entrypoint"]).unwrap();
    for _ in 0..2 {
        assert_eq!(
            server.check_named(app, data, both, b"a\nb"),
            Err(Errno::EACCES)
        );
        let [line] = &records.take()[..] else {
            panic!("expected one record")
        };
        let expected = format!(
            "avc:  denied  {{ entrypoint }} for  name=610A62 scontext={APP} tcontext={DATA} tclass=file permissive=0"
        );
        assert_eq!(line.split_once("): ").unwrap().1, expected);
    }
    assert!(allows(&server, APP, DATA, "file", &["read"]));
}

#[test]
fn auditallow_adds_records_and_dontaudit_removes_them() {
    let (server, records) = logged(features());
    for _ in 0..2 {
        assert!(!allows(&server, APP, EXEC, "file", &["read"]));
        assert!(allows(&server, APP, DATA, "file", &["write"]));
        assert_eq!(records.take(), [""; 0]);
        assert!(allows(&server, APP, DATA, "file", &["read", "write"]));
        assert!(matches!(&records.take()[..], [line] if line.contains("granted  { read }")));
    }
}

#[test]
fn permissive_mode_and_types_grant_and_record_once() {
    let (server, records) = logged(features());
    for (source, enforcing) in [("app_u:app_r:lax_t:s0", true), (APP, false)] {
        server.set_enforcing(enforcing);
        for name in ["write", "entrypoint"] {
            records.take();
            assert!((0..3).all(|_| allows(&server, source, EXEC, "file", &[name])));
            assert!(matches!(&records.take()[..], [line] if line.ends_with("permissive=1")));
        }
    }
    server.set_enforcing(true);
    assert!(!allows(&server, APP, EXEC, "file", &["write"]));
}

#[test]
fn unknown_names_follow_handle_unknown() {
    for (setting, expected) in [("deny", false), ("allow", true)] {
        let server = Server::new(with_unknown(FEATURES, setting));
        assert!(allows(&server, APP, DATA, "file", &["read"]));
        assert_eq!(allows(&server, APP, DATA, "file", &["fly"]), expected);
        assert_eq!(allows(&server, APP, DATA, "dbus", &["send_msg"]), expected);
        assert!(!allows(&server, APP, DATA, "file", &["fly", "entrypoint"]));
    }
    let server = Server::new(with_unknown(FEATURES, "reject"));
    assert!(matches!(
        server.permissions("dbus", &["send_msg"]),
        Err(Error::Rejected(_))
    ));
    assert!(matches!(
        server.permissions("file", &["fly"]),
        Err(Error::Rejected(_))
    ));
    assert!(matches!(
        server.permissions("file", &[]),
        Err(Error::NoPermission)
    ));
}

#[test]
fn a_failed_reload_changes_nothing() {
    let server = Server::new(features());
    assert!(allows(&server, APP, DATA, "db_table", &["select"]));
    let error = server
        .reload(with_unknown(crate::EMBEDDED, "reject"))
        .unwrap_err();
    assert!(error.to_string().contains("class db_table"), "{error}");
    assert!(allows(&server, APP, DATA, "db_table", &["select"]));
}

#[test]
fn a_reload_keeps_sids_and_the_hosts_booleans() {
    let (server, records) = logged(Policy::embedded());
    let root = server
        .sid(lsm_modules::selinux::Config::EMBEDDED_CONTEXT)
        .unwrap();
    let (app, data) = (server.restore(APP).unwrap(), server.restore(DATA).unwrap());
    let read = server.permissions("file", &["read"]).unwrap();
    assert!(server.sid(APP).is_err());

    for _ in 0..2 {
        assert!(server.check(root, data, read).is_ok());
        records.take();
        assert!(server.check(app, data, read).is_err());
        let raw =
            format!("unlabeled_t:s0 tclass=file permissive=0 srawcon=\"{APP}\" trawcon=\"{DATA}\"");
        assert!(records.take()[0].ends_with(&raw));

        server.reload(features()).unwrap();
        assert!(server.check(app, data, read).is_ok() && server.check(root, data, read).is_err());
        assert_eq!(server.sid(APP).unwrap(), app);
        server.reload(Policy::embedded()).unwrap();
        assert_eq!(&*server.context(app).unwrap(), APP);
    }

    server.set_booleans(&[("user_read_secrets", true)]).unwrap();
    server.reload(features()).unwrap();
    server.reload(Policy::embedded()).unwrap();
    assert!(
        server
            .policy()
            .booleans()
            .any(|boolean| boolean == ("user_read_secrets", true))
    );
}

/// The writer is between changes while `phase` is even, and the answer is then known.
#[test]
fn no_thread_gets_an_old_answer() {
    let server = Server::new(features());
    let (app, exec) = (server.sid(APP).unwrap(), server.sid(EXEC).unwrap());
    let read = server.permissions("file", &["read"]).unwrap();
    let mut granting = features();
    granting.set_booleans(&[("a", true)]).unwrap();
    let policies = [granting, features()];
    let (phase, judged, done) = (
        AtomicUsize::new(0),
        AtomicUsize::new(0),
        AtomicBool::new(false),
    );
    std::thread::scope(|scope| {
        let ask = || {
            while !done.load(SeqCst) {
                let before = phase.load(SeqCst);
                let granted = server.check(app, exec, read).is_ok();
                if before % 2 == 0 && phase.load(SeqCst) == before {
                    assert_eq!(granted, before % 4 == 2);
                    judged.fetch_max(before, SeqCst);
                    std::thread::yield_now();
                }
            }
        };
        let readers = [scope.spawn(ask), scope.spawn(ask)];
        for round in 0..200 {
            phase.fetch_add(1, SeqCst);
            match round {
                ..100 => server.reload(policies[round % 2].clone()).unwrap(),
                _ => server.set_booleans(&[("a", round % 2 == 0)]).unwrap(),
            }
            let now = phase.fetch_add(1, SeqCst) + 1;
            while judged.load(SeqCst) < now && !readers.iter().any(|reader| reader.is_finished()) {
                std::thread::yield_now();
            }
        }
        done.store(true, SeqCst);
    });
}

#[test]
fn the_table_holds_65000_contexts_and_no_more() {
    let server = Server::new(features());
    let (app, data) = (server.sid(APP).unwrap(), server.sid(DATA).unwrap());
    let last = (2..65_000)
        .map(|n| server.restore(&n.to_string()).unwrap())
        .last()
        .unwrap();
    assert_eq!(&*server.context(last).unwrap(), "64999");
    assert!(matches!(
        server.sid(EXEC),
        Err(Error::Limit { limit: 65_000, .. })
    ));
    assert!(matches!(
        server.transition(app, data, "dir", None),
        Err(Error::Limit { .. })
    ));
    assert_eq!(server.transition(app, data, "file", None).unwrap(), data);
}

#[test]
fn another_servers_sids_are_denied() {
    let [ours, theirs] = [(); 2].map(|()| Server::new(features()));
    let parts = |server: &Server| {
        (
            server.sid(APP).unwrap(),
            server.permissions("process", &["fork"]).unwrap(),
        )
    };
    let ((app, fork), (their_app, their_fork)) = (parts(&ours), parts(&theirs));
    assert!(ours.check(app, app, fork).is_ok());
    assert!(ours.check(their_app, app, fork).is_err());
    assert!(ours.check(app, their_app, fork).is_err());
    assert!(ours.check(app, app, their_fork).is_err());
    assert!(matches!(ours.context(their_app), Err(Error::Foreign)));
}

#[test]
fn a_sink_may_call_the_server() {
    static SERVER: OnceLock<Weak<Server>> = OnceLock::new();
    let log = Log::to_fn(|_| {
        SERVER
            .get()
            .unwrap()
            .upgrade()
            .unwrap()
            .set_booleans(&[("a", true)])
            .unwrap()
    });
    let server = Arc::new(Server::new(features()).with_log(log));
    SERVER.set(Arc::downgrade(&server)).unwrap();
    assert!(!allows(&server, APP, EXEC, "file", &["write"]));
    assert!(allows(&server, APP, EXEC, "file", &["write"]));
}

#[test]
#[ignore = "needs the test data and Debian's policies"]
fn cached_answers_match_the_oracle() {
    let server = Server::new(Policy::open(debian("default", "policy.33")).unwrap());
    let answers = std::fs::read_to_string(data("default.tsv")).unwrap();
    let rows: Vec<Vec<_>> = answers
        .lines()
        .map(|line| line.split('\t').collect())
        .collect();
    let mut known = std::collections::BTreeMap::<_, std::collections::BTreeMap<_, _>>::new();
    for row in &rows {
        for name in row[3].split(',').filter(|&name| name != "-") {
            known
                .entry(row[2])
                .or_default()
                .entry(name)
                .or_insert_with(|| server.permissions(row[2], &[name]).unwrap());
        }
    }
    for row in rows.iter().chain(&rows) {
        let (source, target) = (server.sid(row[0]).unwrap(), server.sid(row[1]).unwrap());
        for (name, &permission) in known.get(row[2]).into_iter().flatten() {
            let expected = row[3].split(',').any(|allowed| allowed == *name);
            assert_eq!(
                server.check(source, target, permission).is_ok(),
                expected,
                "{name} {row:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs Debian's policies and audit2allow"]
fn audit2allow_reads_the_records() {
    let path = debian("default", "policy.33");
    let host = crate::host::Host::new(lsm_modules::selinux::Config::new(
        Policy::open(&path).unwrap(),
    ));
    let httpd = "system_u:system_r:httpd_t:s0";
    let shadow = host.inode(
        lsm_modules::FileType::Regular,
        "system_u:object_r:shadow_t:s0",
    );
    assert!(
        host.open(&host.task(httpd), &shadow, lsm_modules::OpenFlags::WRONLY)
            .is_err()
    );
    assert!(!allows(
        host.server(),
        httpd,
        "system_u:object_r:postgresql_port_t:s0",
        "tcp_socket",
        &["name_connect"]
    ));

    let log = host.records.take().join("\n") + "\n";
    let advice = run(
        std::process::Command::new("audit2allow")
            .arg("-p")
            .arg(&path),
        &log,
    );
    assert!(
        advice.contains("allow httpd_t shadow_t:file { open write };"),
        "{advice}"
    );
    assert!(
        advice.contains("allow httpd_t postgresql_port_t:tcp_socket name_connect;"),
        "{advice}"
    );
    assert!(advice.contains("httpd_can_network_connect_db"), "{advice}");
}
