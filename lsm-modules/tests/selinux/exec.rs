//! Which domain a program runs in.

use crate::host::{DENIED, Host, ROOT, USER, object};
use crate::tools::extend_embedded;
use crate::{FEATURES, features, with_unknown};
use lsm_modules::selinux::{Config, Policy};
use lsm_modules::{Binprm, Errno, FileType, Interpreter, OpenFlags};

#[test]
fn only_an_opened_regular_file_is_executed() {
    let host = Host::embedded();
    let root = host.task(ROOT);
    let [program, dir] =
        [FileType::Regular, FileType::Directory].map(|kind| host.inode(kind, &object("bin_t")));
    let open = |inode| host.open(&root, inode, OpenFlags::EXEC).unwrap();
    for (file, expected) in [
        (open(&program), Ok(())),
        (open(&dir), DENIED),
        (host.file(&program, OpenFlags::EXEC), DENIED),
    ] {
        let mut bprm = Binprm::new(&root, file, host.stack.blobs().unwrap());
        assert_eq!(
            host.stack.hooks().bprm_creds_for_exec(&root, &mut bprm),
            expected
        );
    }
}

#[test]
fn without_a_process_class_an_exec_keeps_the_domain() {
    let mut bytes = FEATURES.to_vec();
    let at = bytes
        .windows(7)
        .position(|name| name == b"process")
        .unwrap();
    bytes[at] = b'q';
    let policy = with_unknown(&bytes, "allow");
    assert!(policy.class("process").is_err());
    let host = Host::new(Config::new(policy));
    let lax = "app_u:app_r:lax_t:s0";
    assert_eq!(
        host.exec(&host.task(lax), "app_u:object_r:admin_t:s0"),
        Ok((lax.into(), false))
    );
}

#[test]
fn an_invalid_new_domain_stops_the_exec() {
    let host = Host::new(Config::new(features()));
    assert_eq!(
        host.exec(
            &host.task("app_u:app_r:app_t:s0"),
            "app_u:object_r:exec_t:s0"
        ),
        Err(Errno::EACCES)
    );
    assert!(host.records.take()[0].contains("invalid_context=\"app_u:app_r:admin_t:s0\""));
}

#[test]
#[ignore = "needs checkpolicy"]
fn exec_changes_domain_only_as_the_policy_allows() {
    let complete = "type_transition user_t bin_t:process guest_t;
        allow user_t guest_t:process transition;
        allow guest_t bin_t:file entrypoint;\n";
    let attempt = |rules: &str, no_new_privs| {
        let output = tempfile::NamedTempFile::new().unwrap();
        extend_embedded(rules, output.path());
        let host = Host::new(Config::new(Policy::open(output.path()).unwrap()));
        let mut task = host.task(USER);
        task.no_new_privs = no_new_privs;
        host.exec(&task, &object("bin_t"))
    };
    let guest = |secure| Ok(("user_u:user_r:guest_t:s0".to_owned(), secure));
    assert_eq!(attempt(complete, false), guest(true));
    assert_eq!(
        attempt(
            &complete.replace("process transition", "process { transition noatsecure }"),
            false
        ),
        guest(false)
    );
    assert_eq!(
        attempt(
            &complete.replace("process transition", "process signal"),
            false
        ),
        Err(Errno::EACCES)
    );
    assert_eq!(
        attempt(&complete.replace("entrypoint", "read"), false),
        Err(Errno::EACCES)
    );
    assert_eq!(attempt(complete, true), Ok((USER.into(), false)));
    assert_eq!(
        attempt(
            &format!("{complete} allow user_t guest_t:process2 nnp_transition;\n"),
            true
        ),
        guest(true)
    );
    let bounded = format!(
        "{complete} typebounds user_t guest_t; allow user_t bin_t:file entrypoint; allow user_t self:process transition;\n"
    );
    assert_eq!(attempt(&bounded, true), guest(true));
}

#[test]
fn a_script_decides_the_domain_and_its_interpreter_must_be_open() {
    let host = Host::new(Config::new(features()).permissive(true));
    let hooks = host.stack.hooks();
    let (admin, app) = ("admin_u:admin_r:admin_t:s0", "admin_u:app_r:app_t:s0-s1:c1");
    let [entry, plain] = ["exec_t", "data_t"].map(|ty| format!("app_u:object_r:{ty}:s0"));
    for (script, interpreter, expected) in [(&entry, &plain, app), (&plain, &entry, admin)] {
        let task = host.task(admin);
        let mut bprm = host.binprm(&task, script);
        let mut interpreter = Interpreter::new(host.binprm(&task, interpreter).file);
        // Only the script's mount can forbid a change of domain.
        interpreter.nosuid = true;
        bprm.interpreters.push(interpreter);
        hooks.bprm_creds_for_exec(&task, &mut bprm).unwrap();
        hooks.bprm_committing_creds(&task, &bprm);
        assert_eq!(&*hooks.task_getsecctx(&task).unwrap(), expected);

        let unopened = host.file(&bprm.file.inode, OpenFlags::EXEC);
        bprm.interpreters.insert(0, Interpreter::new(unopened));
        assert_eq!(hooks.bprm_creds_for_exec(&task, &mut bprm), DENIED);
        assert_eq!(hooks.bprm_check_security(&task, &bprm), DENIED);
    }
}
