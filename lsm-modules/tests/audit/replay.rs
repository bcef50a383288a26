//! Trying rules on a log.

use lsm_modules::FileId;
use lsm_modules::audit::Replay;

use crate::host::*;

fn syscall(serial: u32, call: &str) -> String {
    format!(
        "type=SYSCALL msg=audit(1.000:{serial}): arch=c000003e {call} a1=0 a2=1 a3=0 items=1 ppid=1 \
         pid=2 auid=1000 uid=0 gid=0 euid=0 suid=0 fsuid=0 egid=0 sgid=0 fsgid=0 tty=(none) ses=3 \
         comm=\"vi\" exe=\"/usr/bin/vi\" subj=u:r:t:s0 key=\"old\"\n"
    )
}

fn open(serial: u32) -> String {
    syscall(serial, "syscall=257 success=yes exit=3 a0=ffffff9c")
}

fn record(kind: &str, serial: u32, fields: &str) -> String {
    format!("type={kind} msg=audit(1.000:{serial}): {fields}\n")
}

/// `SERIAL:KEYS` for a call, `(SERIAL)` for another event, or the error.
fn replay(text: &str, log: &str) -> Vec<String> {
    let events = Replay::new(&rules(text), log.as_bytes()).unwrap();
    let show = events.map(|event| match event {
        Ok(event) if event.has_call => format!("{}:{}", event.serial, event.keys.join(",")),
        Ok(event) => format!("({})", event.serial),
        Err(error) => error.to_string(),
    });
    show.collect()
}

#[test]
fn an_inode_that_was_logged_with_no_number_may_have_any() {
    let opened = |serial, id: &str| {
        let file = format!("item=0 name=\"/a\" {id} mode=0100644 ouid=0 ogid=0 nametype=NORMAL");
        open(serial) + &record("PATH", serial, &file)
    };
    let log = opened(1, "inode=0 dev=00:00") + &opened(2, "inode=5 dev=08:01");
    assert_eq!(replay("-a always,exit -F inode=77 -k k", &log), ["1:k"]);
    let nameless = opened(1, "inode=0 dev=00:00").replace("\"/a\"", "(null)");
    assert_eq!(counts("-w /etc/passwd", &[nameless]), (0, 1));
}

#[test]
fn interleaved_events_are_put_together_in_every_format() {
    let log = [
        open(1),
        open(2),
        record("CWD", 2, "cwd=\"/etc\""),
        record("PATH", 1, "item=0 name=2F6120622F78 nametype=UNKNOWN"),
        record("PATH", 2, "item=0 name=\"passwd\" nametype=UNKNOWN"),
        record("EOE", 2, ""),
        open(3),
        record("PATH", 3, "item=0 name=(null) nametype=UNKNOWN"),
    ]
    .concat();
    for variant in [
        log.clone(),
        format!("\u{feff}{}", log.replace('\n', "\r\n").trim_end()),
        log.replace('\n', "\x1dARCH=x86_64 name=\"/x\"\n"),
        log.replace("type=", "node=a type=")
            .replace("namenode=a ", "name"),
        format!("----\ntime->Thu Jan  1 00:00:01 1970\n{log}\n"),
    ] {
        let text = "-w /a\\ b -k x -k y\n-w /etc/passwd -p w -F key=z";
        assert_eq!(replay(text, &variant), ["1:x,y", "2:z"], "{variant}");
    }
}

#[test]
fn a_name_under_a_descriptor_is_not_taken_for_one_under_cwd() {
    let log = [
        syscall(1, "syscall=263 success=yes exit=0 a0=4"),
        record("CWD", 1, "cwd=\"/etc\""),
        record("PATH", 1, "item=0 name=\"passwd\""),
    ];
    assert_eq!(replay("-w /etc/passwd", &log.concat()), [""; 0]);
}

#[test]
fn events_whose_outcome_rests_on_an_unknown_path_are_counted() {
    let unlink = |a0| syscall(1, &format!("syscall=263 success=yes exit=0 a0={a0}"));
    let cwd = record("CWD", 1, "cwd=\"/root\"");
    let parent = record("PATH", 1, "item=0 name=\"/root\" nametype=PARENT");
    let named = |name: &str| record("PATH", 1, &format!("item=1 name=\"{name}\""));
    let under_descriptor = [unlink("4"), cwd.clone(), parent, named("f")].concat();
    for (text, log, recorded, unjudged) in [
        ("-w /srv -p w", &under_descriptor, 0, 1),
        ("-w /root -p w", &under_descriptor, 0, 1),
        ("-w /srv -p x", &under_descriptor, 0, 0),
        ("-a always,exit\n-w /srv -k k", &under_descriptor, 1, 0),
        (
            "-a never,exit -F dir=/tmp\n-a always,exit",
            &under_descriptor,
            1,
            1,
        ),
        (
            "-a never,exit -F dir=/tmp\n-w /srv",
            &under_descriptor,
            0,
            1,
        ),
        ("-w /srv", &[unlink("4"), named("/f")].concat(), 0, 0),
        (
            "-w /srv",
            &[unlink("ffffff9c"), cwd, named("f")].concat(),
            0,
            0,
        ),
        ("-w /srv", &[unlink("ffffff9c"), named("f")].concat(), 0, 1),
        ("-w /srv", &unlink("ffffff9c"), 0, 1),
    ] {
        let mut events = Replay::new(&rules(text), log.as_bytes()).unwrap();
        let count = events.by_ref().map(Result::unwrap).count();
        assert_eq!(
            (count, events.unjudged()),
            (recorded, unjudged),
            "{text}\n{log}"
        );
    }
}

/// How many events the rules record, and how many they cannot judge.
fn counts(text: &str, log: &[String]) -> (usize, u64) {
    let log = log.concat();
    let mut events = Replay::new(&rules(text), log.as_bytes()).unwrap();
    let recorded = events.by_ref().map(Result::unwrap).count();
    (recorded, events.unjudged())
}

/// A `PATH` record as Linux writes it. `found` is the inode's number and mode.
fn file(serial: u32, name: &str, found: Option<(u64, u32)>, role: &str) -> String {
    let inode = found.map_or(String::new(), |(number, mode)| {
        format!("inode={number} dev=fff:ff mode=0{mode:o} ouid=5 ogid=5 rdev=00:00 ")
    });
    let fields = format!("item=0 name=\"{name}\" {inode}nametype={role} cap_fp=0");
    record("CWD", serial, "cwd=\"/srv\"") + &record("PATH", serial, &fields)
}

#[test]
fn an_event_through_a_link_is_counted() {
    let (regular, symlink) = (Some((7, 0o100644)), Some((8, 0o120777)));
    let write = |serial, name| open(serial) + &file(serial, name, regular, "NORMAL");
    let other_call = |serial, number, name, found, role| {
        let call = format!("syscall={number} success=yes exit=0 a0=ffffff9c");
        syscall(serial, &call) + &file(serial, name, found, role)
    };
    let make_link = |name| other_call(1, 88, name, symlink, "CREATE");
    let unlink = |name, found| other_call(2, 87, name, found, "DELETE");
    let (watch, keyed) = ("-w /srv/w -p w", "-w /srv/w -p w -k old");
    for (text, log, expected) in [
        (watch, vec![write(1, "l")], (0, 0)),
        // The writer of the log had this watch, and it held the file.
        (keyed, vec![write(1, "l")], (0, 1)),
        (keyed, vec![write(1, "./w/../w/f")], (1, 0)),
        ("-w /srv/w -p r -k old\n-w /x", vec![write(1, "w")], (0, 0)),
        // The inode has a watched name.
        (watch, vec![write(1, "w/f"), write(2, "l")], (1, 1)),
        (watch, vec![write(1, "w/f"), write(2, "w/g")], (2, 0)),
        (watch, vec![write(1, "f"), write(2, "l")], (0, 0)),
        (
            watch,
            vec![write(1, "w"), unlink("w", regular), write(3, "l")],
            (2, 0),
        ),
        (
            "-a never,exit -F dir=/srv/w\n-a always,exit",
            vec![write(1, "w/f"), write(2, "l")],
            (1, 1),
        ),
        // A symbolic link may lead into a watch, or out of it.
        (watch, vec![make_link("l"), write(2, "l")], (0, 1)),
        (watch, vec![make_link("l"), write(2, "/srv/l/f")], (0, 1)),
        (watch, vec![make_link("l"), write(2, "l/a/../../f")], (0, 1)),
        (watch, vec![make_link("l"), write(2, "long/../f")], (0, 0)),
        (watch, vec![make_link("l"), write(2, "long")], (0, 0)),
        (watch, vec![make_link("w/l"), write(2, "w/l")], (2, 1)),
        (
            watch,
            vec![make_link("l"), unlink("l", symlink), write(3, "l")],
            (0, 0),
        ),
        (
            "-w /srv/w -p x",
            vec![make_link("l"), write(2, "l")],
            (0, 0),
        ),
    ] {
        assert_eq!(counts(text, &log), expected, "{text}\n{}", log.concat());
    }
}

#[test]
fn a_watched_file_of_this_machine_is_known_under_another_name() {
    let watched = tempfile::NamedTempFile::new().unwrap();
    let id = FileId::from(&watched.as_file().metadata().unwrap());
    let device = format!("{:x}:{:x}", id.dev.major(), id.dev.minor());
    let path = file(1, "l", Some((id.ino, 0o100644)), "NORMAL").replace("fff:ff", &device);
    let text = format!("-w {}", watched.path().display());
    assert_eq!(counts(&text, &[open(1), path]), (0, 1));
}

#[test]
fn a_name_that_linux_did_not_find_is_judged_as_linux_judges_it() {
    let failed = syscall(1, "syscall=257 success=no exit=-2 a0=ffffff9c");
    let linux = [failed, file(1, "w/f", None, "UNKNOWN")];
    let own = linux.clone().map(|text| text.replace(" cap_fp=0", ""));
    let (watch, owner) = ("-w /srv/w", "-a always,exit -C auid!=obj_uid");
    assert_eq!(
        [counts(watch, &linux), counts(owner, &linux)],
        [(0, 0), (1, 0)]
    );
    assert_eq!([counts(watch, &own), counts(owner, &own)], [(1, 0), (1, 0)]);
    assert_eq!(counts("-a always,exit -F filetype=file", &linux), (0, 0));
}

#[test]
fn other_records_follow_their_own_lists() {
    let avc = record(
        "AVC",
        1,
        "avc:  denied  { read } for  pid=2 scontext=u:r:t:s0",
    );
    let login = record(
        "USER_LOGIN",
        2,
        "pid=3 uid=0 auid=5 msg='uid=9 res=success'",
    );
    let log = [avc, open(1), login].concat();
    assert_eq!(replay("-w /other", &log), ["1:", "(2)"]);
    assert_eq!(replay("-a never,exit -F subj_type=t", &log), ["(1)", "(2)"]);
    let drops = "-w /other\n-a never,user -F uid=0\n-a never,exclude -F msgtype=AVC";
    assert_eq!(replay(drops, &log), [""; 0]);
}

#[test]
fn a_bad_line_is_named_and_loses_no_other() {
    let log = [open(1), "garbage\n".into(), open(2), open(3)[..150].into()].concat();
    let results = replay("-a always,exit", &log);
    assert!(results[0].starts_with("line 2: expected `type="));
    assert_eq!(results[1..], ["line 4: the record has no exe", "1:", "2:"]);
    assert!(replay("", &log.replace('\n', "\r"))[0].contains("carriage return"));
    let interpreted = "type=CWD msg=audit(11/14/23 22:13:21.000:1) : cwd=/";
    assert!(replay("", interpreted)[0].contains("ausearch --raw"));
    assert!(replay("", &"x".repeat(1 << 20))[0].contains("not an audit log"));
}

#[test]
fn events_come_out_before_the_log_ends() {
    let log: String = (1..=12_000)
        .map(|serial| record("KERNEL", serial, ""))
        .collect();
    let mut unread = log.as_bytes();
    let first = Replay::new(&rules(""), &mut unread).unwrap().next();
    assert_eq!(first.unwrap().unwrap().serial, 1);
    assert!(!unread.is_empty());
}

#[test]
fn the_module_s_own_log_replays_to_the_same_events() {
    let text = "-w /etc -p w -k w\n-a always,exit -F dir=/home -k h";
    let host = Host::new(text);
    let file = inode(4, |_| ());
    for name in ["/etc/a \"b\"", "../home/\u{e9}"] {
        host.report(
            &host.task(7, 0),
            &host.open(&[path(name, Some(&file))], O_WRONLY),
        );
    }
    let log: String = host
        .take()
        .iter()
        .map(|record| format!("{record}\n"))
        .collect();
    assert_eq!(replay(text, &log), ["3:w", "4:h"]);
}

#[test]
fn damaged_logs_never_panic() {
    let path = "item=0 name=\"/a\" inode=1 dev=08:01 mode=0100644 ouid=0 ogid=0";
    let log = [
        open(1),
        record("PATH", 1, path),
        record("SOCKADDR", 1, "saddr=0200"),
    ]
    .concat();
    let mut rng = fastrand::Rng::with_seed(2);
    let mut damaged = Vec::new();
    for round in 0..2000 {
        let mut copy = log.replace(":1)", &format!(":{round})")).into_bytes();
        let at = rng.usize(..copy.len());
        copy[at] = rng.choice(*b" =\"-9f:()\n\xff").unwrap();
        damaged.extend(copy);
    }
    let events = Replay::new(&rules("-w /a"), &damaged[..]).unwrap();
    let (good, bad): (Vec<_>, Vec<_>) = events.partition(Result::is_ok);
    assert!(good.len() > 500 && bad.len() > 500);
}
