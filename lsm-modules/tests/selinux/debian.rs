//! The module under a distribution's policy.

use crate::host::{DENIED, Host, object};
use crate::tools::debian;
use lsm_modules::selinux::{Config, FileContexts, Policy};
use lsm_modules::{
    Dentry, Errno, Family, FileType, Mode, OpenFlags, Protocol, SockAddr, SockType, Socket,
};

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
    let (context, _) = host.exec(&task, &object("httpd_exec_t")).unwrap();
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
#[ignore = "needs Debian's policies"]
fn every_socket_class_is_one_of_debians() {
    let path = debian("default", "policy.33");
    let policy = Policy::open(path).unwrap();
    let host = Host::new(Config::new(policy));
    let task = host.task(&object("node_t"));
    let kinds = (0..=44).map(|family| (family, 1, 0));
    let kinds = kinds.chain((0..=21).map(|protocol| (16, 3, protocol)));
    let mut classes = std::collections::BTreeSet::new();
    for (family, kind, protocol) in kinds.chain([(2, 1, 132), (2, 2, 1), (2, 6, 0)]) {
        let socket = Socket::new(
            Family(family),
            SockType::new(kind),
            Protocol(protocol),
            host.stack.blobs().unwrap(),
        );
        // This policy allows what it does not define, so a misspelt class would pass.
        assert_eq!(
            host.stack.hooks().socket_create(&task, &socket),
            Err(Errno::EACCES),
            "{socket:?}"
        );
        classes.extend(host.records.take_checks());
    }
    for class in ["vsock", "can", "sctp", "icmp", "dccp", "netlink_generic"] {
        assert!(
            classes.contains(&format!("node_t node_t:{class}_socket create")),
            "{class}"
        );
    }
}
