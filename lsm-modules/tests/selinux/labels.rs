//! How the module labels objects, and what follows when labels or the policy change.

use crate::host::{Host, ROOT, USER, object};
use crate::tools::{debian, extend_embedded};
use crate::{FEATURES, features, with_unknown};
use lsm_modules::selinux::{Config, FileContexts, Policy};
use lsm_modules::{
    Access, Binprm, Cap, CapSet, Dentry, Errno, Family, FileType, Mode, OpenFlags, Protocol,
    SockAddr, SockType, Socket, Task, Uid,
};

const DENIED: Result<(), Errno> = Err(Errno::EACCES);

fn host() -> Host {
    Host::new(Config::embedded())
}

/// Returns the task's context afterwards, and whether the exec is a secure one.
fn exec(host: &Host, task: &Task, program: &str) -> Result<(String, bool), Errno> {
    let (hooks, mut bprm) = (host.stack.hooks(), host.binprm(task, program));
    let before = hooks.task_getsecctx(task);
    hooks.bprm_creds_for_exec(task, &mut bprm)?;
    hooks.bprm_check_security(task, &bprm)?;
    assert_eq!(hooks.task_getsecctx(task), before);
    hooks.bprm_committing_creds(task, &bprm);
    Ok((
        hooks.task_getsecctx(task).unwrap().to_string(),
        bprm.secure_exec,
    ))
}

#[test]
fn a_stored_label_beats_the_path() {
    let host = host();
    let label = |path: &str, stored: Option<&[u8]>| {
        let inode = host.bare_inode(FileType::Regular);
        host.stack
            .hooks()
            .d_instantiate(&Dentry::new(path.as_bytes(), &inode), stored)
            .unwrap();
        host.label(&inode)
    };
    assert_eq!(label("/etc/shadow", None), object("secret_t"));
    assert_eq!(
        label("/tmp/x", Some(b"system_u:object_r:secret_t:s0\0")),
        object("secret_t")
    );
    assert_eq!(label("/tmp/x", Some(b"u:r:future_t:s0")), "u:r:future_t:s0");
    assert_eq!(label("/tmp/x", Some(b"\xff")), object("unlabeled_t"));
    assert_eq!(label("/tmp/x", Some(b"")), object("unlabeled_t"));
    host.selinux().set_file_contexts(FileContexts::default());
    assert_eq!(label("/etc/shadow", None), object("unlabeled_t"));
}

#[test]
fn new_objects_take_after_their_directory_name_or_creator() {
    let host = host();
    let (hooks, task) = (host.stack.hooks(), host.task(ROOT));
    let etc = host.inode(FileType::Directory, &object("etc_t"));
    let create = |dir, path: &str, kind| {
        let inode = host.bare_inode(kind);
        hooks
            .inode_init_security(&task, dir, &Dentry::new(path.as_bytes(), &inode))
            .unwrap();
        host.label(&inode)
    };
    assert_eq!(
        create(Some(&etc), "/etc/motd", FileType::Regular),
        "unconfined_u:object_r:etc_t:s0"
    );
    assert_eq!(
        create(Some(&etc), "/etc/shadow", FileType::Regular),
        "unconfined_u:object_r:secret_t:s0"
    );
    assert_eq!(create(None, "pipe:[1]", FileType::Fifo), ROOT);

    let child = host.bare_task();
    hooks.task_alloc(&task, &child).unwrap();
    assert_eq!(
        host.selinux().task_sid(&child),
        host.server().sid(ROOT).ok()
    );
    assert_eq!(
        exec(&host, &child, &object("bin_t")),
        Ok((ROOT.into(), false))
    );
}

#[test]
fn open_files_feel_every_kind_of_change() {
    let host = host();
    let (user, root) = (host.task(USER), host.task(ROOT));
    let secret = host.inode(FileType::Regular, &object("secret_t"));
    let read = |file| {
        host.stack
            .hooks()
            .file_permission(&user, file, Access::READ)
    };
    let open = |inode| {
        let file = host.open(&user, inode, OpenFlags::RDONLY).unwrap();
        assert_eq!(
            host.stack
                .hooks()
                .file_permission(&user, &file, Access::READ),
            Ok(())
        );
        file
    };

    let mut granting = Policy::embedded();
    granting
        .set_booleans(&[("user_read_secrets", true)])
        .unwrap();
    host.server().reload(granting).unwrap();
    let file = open(&secret);
    host.server().reload(Policy::embedded()).unwrap();
    assert_eq!(read(&file), DENIED);

    host.server()
        .set_booleans(&[("user_read_secrets", true)])
        .unwrap();
    assert_eq!(read(&file), Ok(()));
    let file = open(&secret);
    host.server()
        .set_booleans(&[("user_read_secrets", false)])
        .unwrap();
    assert_eq!(read(&file), DENIED);

    host.server().set_enforcing(false);
    let file = open(&secret);
    host.server().set_enforcing(true);
    assert_eq!(read(&file), DENIED);

    let config = host.inode(FileType::Regular, &object("etc_t"));
    let file = open(&config);
    assert_eq!(
        host.stack
            .hooks()
            .file_permission(&user, &file, Access::WRITE),
        DENIED
    );
    host.relabel(&root, &config, "system_u:object_r:etc_t:s0:c1")
        .unwrap();
    assert_eq!(read(&file), DENIED);

    let file = host.open(&root, &secret, OpenFlags::RDONLY).unwrap();
    assert_eq!(read(&file), DENIED);
}

#[test]
fn a_file_that_stops_appending_needs_write() {
    let host = host();
    let (hooks, user) = (host.stack.hooks(), host.task(USER));
    let log = host.inode(FileType::Regular, &object("log_t"));
    let mut file = host
        .open(&user, &log, OpenFlags::WRONLY | OpenFlags::APPEND)
        .unwrap();
    assert_eq!(hooks.file_permission(&user, &file, Access::WRITE), Ok(()));
    file.flags = OpenFlags::WRONLY;
    assert_eq!(hooks.file_permission(&user, &file, Access::WRITE), DENIED);
}

#[test]
fn only_an_opened_regular_file_is_executed() {
    let host = host();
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
        exec(&host, &host.task(lax), "app_u:object_r:admin_t:s0"),
        Ok((lax.into(), false))
    );
}

#[test]
fn a_label_that_a_reload_invalidates_is_unlabelled() {
    let host = Host::new(Config::new(features()));
    let inode = host.inode(FileType::Regular, "app_u:object_r:data_t:s0");
    host.server().reload(Policy::embedded()).unwrap();
    assert!(
        host.open(&host.task(USER), &inode, OpenFlags::RDONLY)
            .is_err()
    );
    assert_eq!(
        host.records.take_checks(),
        ["user_t unlabeled_t:file read open"]
    );
    assert_eq!(host.label(&inode), "app_u:object_r:data_t:s0");
}

#[test]
fn what_was_never_labelled_is_denied_even_when_permissive() {
    let [host, other] = [(); 2].map(|()| Host::new(Config::embedded().permissive(true)));
    let (hooks, root) = (host.stack.hooks(), host.task(ROOT));
    let inode = host.inode(FileType::Regular, &object("data_t"));
    let file = host.open(&root, &inode, OpenFlags::RDONLY).unwrap();
    for task in [host.bare_task(), other.task(ROOT)] {
        assert_eq!(hooks.capable(&task, Cap::CHOWN), DENIED);
        assert_eq!(hooks.file_permission(&task, &file, Access::READ), DENIED);
        assert_eq!(hooks.task_getsecctx(&task), None);
    }
    for inode in [
        host.bare_inode(FileType::Regular),
        other.inode(FileType::Regular, &object("data_t")),
    ] {
        assert_eq!(
            hooks.inode_getattr(&root, &Dentry::new(b"/x", &inode)),
            DENIED
        );
    }
    assert_eq!(
        hooks.file_permission(&root, &host.file(&inode, OpenFlags::RDONLY), Access::READ),
        DENIED
    );
    let socket = Socket::new(
        Family::UNIX,
        SockType::STREAM,
        Protocol(0),
        host.stack.blobs().unwrap(),
    );
    assert_eq!(hooks.socket_recvmsg(&root, &socket, 1), DENIED);
    assert_eq!(
        hooks.bprm_check_security(&root, &host.binprm(&root, &object("bin_t"))),
        DENIED
    );
    assert!(
        host.selinux()
            .set_task_sid(&root, other.server().sid(ROOT).unwrap())
            .is_err()
    );
}

#[test]
fn relabelling_needs_ownership_and_a_valid_label() {
    let host = host();
    let (mut root, inode) = (
        host.task(ROOT),
        host.inode(FileType::Regular, &object("data_t")),
    );
    assert_eq!(
        host.relabel(&host.task(USER), &inode, &object("tmp_t")),
        DENIED
    );
    root.cred.fsuid = Uid(5);
    assert_eq!(
        host.relabel(&root, &inode, &object("tmp_t")),
        Err(Errno::EPERM)
    );
    root.cred.cap_effective = CapSet::ALL;
    for bad in ["", "nonsense", "system_u:object_r:tmp_t:s0\0x"] {
        assert_eq!(host.relabel(&root, &inode, bad), Err(Errno::EINVAL));
        let record = host.records.take().pop().unwrap();
        assert!(record.contains("op=setxattr invalid_context="), "{record}");
    }
    assert_eq!(host.label(&inode), object("data_t"));
    assert_eq!(host.relabel(&root, &inode, &object("tmp_t")), Ok(()));
    assert_eq!(host.label(&inode), object("tmp_t"));
}

#[test]
fn validatetrans_limits_relabelling() {
    let host = Host::new(Config::new(with_unknown(FEATURES, "allow")));
    let (app, admin) = (
        host.task("app_u:app_r:app_t:s0"),
        host.task("admin_u:admin_r:admin_t:s0"),
    );
    let inode = host.inode(FileType::Regular, "app_u:object_r:data_t:s0");
    for new in ["admin_u:object_r:data_t:s0", "admin_u:object_r:data_t:s1"] {
        assert_eq!(host.relabel(&app, &inode, new), Err(Errno::EPERM));
        assert!(host.records.take()[0].contains("op=security_validate_transition seresult=denied"));
        assert_eq!(host.relabel(&admin, &inode, new), Ok(()));
    }
}

#[test]
fn a_full_table_denies_and_refused_labels_do_not_fill_it() {
    let host = Host::new(Config::embedded().max_contexts(4));
    let (hooks, root) = (host.stack.hooks(), host.task(ROOT));
    let dir = host.inode(FileType::Directory, &object("data_t"));
    for category in 0..20 {
        assert_eq!(
            host.relabel(&root, &dir, &format!("{}:c{category}", object("port_t"))),
            DENIED
        );
    }
    for ty in ["tmp_t", "etc_t"] {
        assert_eq!(host.relabel(&root, &dir, &object(ty)), Ok(()));
    }
    assert_eq!(
        host.relabel(&root, &dir, &object("bin_t")),
        Err(Errno::ENOMEM)
    );
    assert_eq!(
        hooks.inode_create(&root, &dir, b"/x/new", Mode(0)),
        Err(Errno::ENOMEM)
    );
    let inode = host.bare_inode(FileType::Regular);
    let dentry = Dentry::new(b"/etc/shadow", &inode);
    assert_eq!(hooks.d_instantiate(&dentry, None), Err(Errno::ENOMEM));
    assert_eq!(hooks.inode_getattr(&root, &dentry), DENIED);
}

#[test]
fn records_name_the_task_and_the_path_but_not_mere_questions() {
    let host = host();
    let (user, secret) = (
        host.task(USER),
        host.inode(FileType::Regular, &object("secret_t")),
    );
    let ask = |mask| {
        host.stack
            .hooks()
            .inode_permission(&user, &Dentry::new(b"/etc/shadow", &secret), mask)
    };
    assert_eq!(ask(Access::READ | Access::ACCESS), DENIED);
    assert_eq!(ask(Access::READ), DENIED);
    let [line] = &host.records.take()[..] else {
        panic!("expected one record")
    };
    assert!(
        line.contains(
            r#"denied  { read } for  pid=7 comm="test" path="/etc/shadow" scontext=user_u"#
        ),
        "{line}"
    );
}

#[test]
fn an_invalid_new_domain_stops_the_exec() {
    let host = Host::new(Config::new(features()));
    assert_eq!(
        exec(
            &host,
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
        exec(&host, &task, &object("bin_t"))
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
#[ignore = "needs Debian's policies"]
fn debians_policy_confines_a_web_server() {
    let config = Config::new(Policy::open(debian("default", "policy.33")).unwrap());
    let host = Host::new(
        config.file_contexts(FileContexts::open(debian("default", "file_contexts")).unwrap()),
    );
    let (hooks, task) = (
        host.stack.hooks(),
        host.task("system_u:system_r:initrc_t:s0"),
    );
    let (context, _) = exec(&host, &task, &object("httpd_exec_t")).unwrap();
    assert_eq!(context, "system_u:system_r:httpd_t:s0");

    let at = |path: &str, kind| {
        let inode = host.bare_inode(kind);
        hooks
            .d_instantiate(&Dentry::new(path.as_bytes(), &inode), None)
            .unwrap();
        inode
    };
    assert!(
        host.open(
            &task,
            &at("/var/www/index.html", FileType::Regular),
            OpenFlags::RDONLY
        )
        .is_ok()
    );
    assert!(
        host.open(
            &task,
            &at("/etc/shadow", FileType::Regular),
            OpenFlags::RDONLY
        )
        .is_err()
    );
    assert_eq!(
        hooks.inode_create(&task, &at("/tmp", FileType::Directory), b"/tmp/x", Mode(0)),
        Ok(())
    );

    let socket = Socket::new(
        Family::INET,
        SockType::STREAM,
        Protocol(0),
        host.stack.blobs().unwrap(),
    );
    let port = |port| SockAddr::from(std::net::SocketAddr::from(([127, 0, 0, 1], port)));
    hooks.socket_create(&task, &socket).unwrap();
    assert_eq!(hooks.socket_bind(&task, &socket, &port(80)), Ok(()));
    assert_eq!(hooks.socket_bind(&task, &socket, &port(22)), DENIED);
    assert_eq!(hooks.socket_connect(&task, &socket, &port(5432)), DENIED);
    host.server()
        .set_booleans(&[("httpd_can_network_connect_db", true)])
        .unwrap();
    assert_eq!(hooks.socket_connect(&task, &socket, &port(5432)), Ok(()));
}

#[test]
fn bound_addresses_take_their_nodecon() {
    let host = Host::new(Config::new(features()).permissive(true));
    let (hooks, task) = (host.stack.hooks(), host.task("app_u:app_r:app_t:s0"));
    let socket = Socket::new(
        Family::INET6,
        SockType::STREAM,
        Protocol(0),
        host.stack.blobs().unwrap(),
    );
    hooks.socket_create(&task, &socket).unwrap();
    for (address, ty) in [
        ("127.0.0.1:0", "data_t"),
        ("1.0.0.127:0", "unlabeled_t"),
        ("[::1]:0", "data_t"),
        ("[100::]:0", "unlabeled_t"),
    ] {
        // So that every denial is reported again.
        host.server().reload(features()).unwrap();
        let address = SockAddr::from(address.parse::<std::net::SocketAddr>().unwrap());
        hooks.socket_bind(&task, &socket, &address).unwrap();
        assert_eq!(
            host.records.take_checks().pop().unwrap(),
            format!("app_t {ty}:tcp_socket node_bind")
        );
    }
}
