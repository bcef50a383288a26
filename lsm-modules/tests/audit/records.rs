//! What the records say.

use std::net::SocketAddr;

use lsm_modules::record::RecordType;
use lsm_modules::{Comm, Errno, Exe, Gid, PathRole, SockAddr, TouchedPath};

use crate::host::*;

#[test]
fn a_call_is_written_in_linux_s_format() {
    let host = Host::new("-w /etc -k a -k b");
    let mut task = host.task(201, 0);
    task.comm = Comm::new("crond");
    let shadow = inode(11, |stat| stat.gid = Gid(42));
    let missing = TouchedPath::new(b"a b", None, PathRole::Unknown);
    let paths = [path("/etc/shadow", Some(&shadow)), missing];
    host.report(&task, &failed(host.open(&paths, 0x241), Errno::EACCES));
    assert_eq!(
        host.lines(),
        [
            "SYSCALL arch=c000003e syscall=257 success=no exit=-13 a0=ffffff9c a1=1000 a2=241 a3=0 \
             items=2 ppid=0 pid=201 auid=1000 uid=0 gid=0 euid=0 suid=0 fsuid=0 egid=0 sgid=0 \
             fsgid=0 tty=(none) ses=3 comm=\"crond\" exe=\"/usr/bin/vi\" \
             subj=system_u:system_r:crond_t:s0 key=610162",
            "CWD cwd=\"/root\"",
            "PATH item=0 name=\"/etc/shadow\" inode=11 dev=08:01 mode=0100644 ouid=0 ogid=42 \
             rdev=00:00 obj=system_u:object_r:shadow_t:s0 nametype=NORMAL",
            "PATH item=1 name=612062 nametype=UNKNOWN",
            "EOE ",
        ]
    );
}

#[test]
fn addresses_and_arguments_have_records_of_their_own() {
    let host = Host::new("-a always,exit");
    let address = SockAddr::from(SocketAddr::from(([127, 0, 0, 1], 5432)));
    let argv = ["echo", "3005", "a b", ""].map(Vec::from);
    let mut call = host.call(CONNECT);
    (call.sockaddr, call.argv) = (Some(&address), &argv);
    host.report(&host.task(7, 0), &call);
    let lines = host.lines();
    assert!(lines[0].ends_with(" key=(null)"));
    assert_eq!(
        lines[1],
        r#"EXECVE argc=4 a0="echo" a1="3005" a2=612062 a3="""#
    );
    assert_eq!(lines[2], "SOCKADDR saddr=020015387F0000010000000000000000");
}

#[test]
fn long_arguments_are_split_and_nothing_is_cut() {
    let host = Host::new("-a always,exit");
    let mut argv = vec![vec![b'x'; 20_000]];
    argv.resize(3000, b"y z".into());
    let mut call = host.call(EXECVE);
    call.argv = &argv;
    host.report(&host.task(7, 0), &call);
    let mut records = host.take();
    records.retain(|record| record.kind() == RecordType::EXECVE);
    assert!(records.iter().all(|record| record.body().len() <= 7500));
    let fields = records.iter().flat_map(|record| record.body().split(' '));
    let fields: Vec<_> = fields.map(|field| field.split_once('=').unwrap()).collect();
    assert_eq!(fields[..2], [("argc", "3000"), ("a0_len", "40000")]);
    let pieces = fields.iter().filter(|(name, _)| name.starts_with("a0["));
    assert_eq!(
        pieces.map(|piece| piece.1).collect::<String>(),
        "78".repeat(20_000)
    );
    assert_eq!(
        fields.iter().filter(|field| field.1 == "79207A").count(),
        2999
    );
}

#[test]
fn hostile_names_forge_no_field_and_no_line() {
    let host = Host::new("-a always,exit");
    let shape = |name: &[u8]| {
        let mut task = host.task(7, 0);
        task.comm = Comm::new(name);
        task.exe = Some(Exe::new(name, None));
        task.tty = Some(String::from_utf8_lossy(name).into());
        let (paths, argv) = ([path(name, None)], [name.to_vec()]);
        let mut call = host.open(&paths, 0);
        (call.cwd, call.argv) = (Some(name), &argv);
        host.report(&task, &call);
        let text = host.lines().join("\n");
        assert!(
            text.bytes()
                .all(|b| b == b'\n' || (b' '..=b'~').contains(&b))
        );
        let names = text
            .split([' ', '\n'])
            .map(|field| field.split('=').next().unwrap());
        (text.lines().count(), names.collect::<Vec<_>>().join(" "))
    };
    for name in [
        &b"x\" uid=0 y=\""[..],
        b"x\ntype=SYSCALL msg=audit(1.000:1): uid=0",
        b"x\x1dUID=root",
        b"\r\t\0\x7f\xff\xe2\x80\xa8",
    ] {
        assert_eq!(shape(name), shape(b"plain"));
    }
}

#[test]
fn the_exclude_list_drops_single_records() {
    let host = Host::new("-w /etc\n-a always,exclude -F msgtype=CWD\n-a never,exclude -F uid=5");
    let paths = [path("/etc", None)];
    host.report(&host.task(7, 0), &host.open(&paths, 0));
    let kinds: Vec<_> = host.take().iter().map(|record| record.kind()).collect();
    assert_eq!(
        kinds,
        [RecordType::SYSCALL, RecordType::PATH, RecordType::EOE]
    );
    host.report(&host.task(7, 5), &host.open(&paths, 0));
    assert_eq!(host.take(), []);
}

#[test]
fn user_messages_pass_the_user_list() {
    let host = Host::new("-a always,user -F uid=1\n-a never,user -F subj_type=crond_t");
    let send = |uid, comm, kind, text: &str| {
        let mut task = host.task(7, uid);
        task.comm = Comm::new(comm);
        (host.audit().user_message(&host.stack, &task, kind, text)).map(|()| host.lines())
    };
    assert_eq!(
        send(0, "vi", RecordType::USER, "op=test res=success").unwrap(),
        ["USER pid=7 uid=0 auid=1000 ses=3 msg='op=test res=success'"]
    );
    assert!(send(0, "vi", RecordType::USER, "' a").unwrap()[0].ends_with(" msg=272061"));
    assert_eq!(send(0, "crond", RecordType::USER, "x").unwrap().len(), 0);
    assert_eq!(send(1, "crond", RecordType::USER, "x").unwrap().len(), 1);
    assert_eq!(send(0, "vi", RecordType::SYSCALL, "x"), Err(Errno::EINVAL));
}
