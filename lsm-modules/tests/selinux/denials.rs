//! What a host without a log has: a callback for denials, and a check that never waits.

use crate::{Records, heap};
use lsm_modules::Errno;
use lsm_modules::selinux::{Permissions, Policy, Server, Sid};
use std::sync::{Arc, Weak, mpsc};

const USER: &str = "user_u:user_r:user_t:s0";
const SECRET: &str = "system_u:object_r:secret_t:s0";

fn question(server: &Server, names: &[&str]) -> (Sid, Sid, Permissions) {
    let [user, secret] = [USER, SECRET].map(|context| server.sid(context).unwrap());
    (user, secret, server.permissions("file", names).unwrap())
}

#[test]
fn the_callback_hears_what_the_log_does_and_may_use_the_server() {
    let (records, (tell, heard)) = (Records::default(), mpsc::channel());
    let server = Arc::new_cyclic(|this: &Weak<Server>| {
        let this = this.clone();
        let server = Server::new(Policy::embedded()).with_log(records.log());
        server.on_denial(move |denial| {
            let parts = (denial.source(), denial.target(), denial.class());
            assert_eq!(parts, (USER, SECRET, "file"));
            assert!(denial.permissions().eq(["read"]) && denial.enforced());
            assert_eq!(denial.name(), Some(&b"a\nb"[..]));
            tell.send(denial.to_string()).unwrap();
            // This takes the write lock.
            question(&this.upgrade().unwrap(), &["read"]);
        })
    });
    let (user, secret, wanted) = question(&server, &["getattr", "read"]);
    for _ in 0..2 {
        let verdict = server.check_named(user, secret, wanted, b"a\nb");
        assert_eq!(verdict, Err(Errno::EACCES));
    }
    let line = format!(
        "avc:  denied  {{ read }} for  scontext={USER} tcontext={SECRET} tclass=file permissive=0"
    );
    assert_eq!(Vec::from_iter(heard.try_iter()), [&*line, &*line]);
    assert_eq!(records.0.lock().unwrap().len(), 2);
}

#[test]
fn the_callback_follows_dontaudit_and_hears_a_permissive_denial_once() {
    let server = Server::new(Policy::embedded());
    let (user, secret, hidden) = question(&server, &["audit_access"]);
    let (.., read) = question(&server, &["read"]);
    // Cached as quiet, while nobody listens.
    assert!(server.check(user, secret, read).is_err());
    let (tell, heard) = mpsc::channel();
    let server = server.on_denial(move |denial| tell.send(denial.enforced()).unwrap());
    assert!(server.check(user, secret, read).is_err());
    assert!(server.check(user, secret, hidden).is_err());
    server.set_enforcing(false);
    (0..3).for_each(|_| server.check(user, secret, read).unwrap());
    assert_eq!(Vec::from_iter(heard.try_iter()), [true, false]);
}

#[test]
fn a_cached_check_answers_only_what_is_current_and_needs_no_report() {
    let server = Server::new(Policy::embedded());
    let (user, secret, read) = question(&server, &["read"]);
    let cached = |server: &Server| {
        let (verdict, allocated) = heap::measure(|| server.check_cached(user, secret, read));
        assert_eq!(allocated, 0);
        verdict
    };
    for allowed in [false, true, false] {
        let booleans = [("user_read_secrets", allowed)];
        server.set_booleans(&booleans).unwrap();
        assert_eq!(cached(&server), None);
        let verdict = server.check(user, secret, read);
        assert_eq!((verdict.is_ok(), cached(&server)), (allowed, Some(verdict)));
    }
    let server = server.on_denial(|_| {});
    assert!(server.check(user, secret, read).is_err());
    assert_eq!(cached(&server), None);
    let other = Server::new(Policy::embedded());
    assert_eq!(cached(&other), Some(Err(Errno::EACCES)));
}
