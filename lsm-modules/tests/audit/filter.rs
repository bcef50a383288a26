//! Which calls the rules select.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use lsm_core::Blobs;
use lsm_modules::{Arch, Comm, Dev, Errno, Exe, Gid, Inode, Mode, OpenFlags, SockAddr, Uid};

use crate::host::*;

#[test]
fn every_operator_compares_unsigned_32_bit_numbers() {
    for (test, expected) in [
        ("=6", [false, false, true, false]),
        ("!=6", [true, true, false, true]),
        ("<6", [true, true, false, false]),
        ("<=6", [true, true, true, false]),
        (">6", [false, false, false, true]),
        (">=6", [false, false, true, true]),
        ("&6", [false, true, true, true]),
        ("&=6", [false, false, true, true]),
        ("<0", [false; 4]),
        (">-1", [false; 4]),
    ] {
        // The second rule has more tests than fit in a compact rule.
        for padding in ["", "-F pid=7 -F uid=0 -F euid=0"] {
            let host = Host::new(&format!("-a always,exit {padding} -F a1{test}"));
            let matched = [0, 2, 1 << 32 | 6, u64::MAX].map(|argument| {
                let mut call = host.call(GETPID);
                call.args[1] = argument;
                host.key(&host.task(7, 0), &call).is_some()
            });
            assert_eq!(matched, expected, "a1{test}");
        }
    }
}

#[test]
fn each_field_reads_its_own_value() {
    for (field, expected) in [
        (
            "-F pid=7 -F ppid=0 -F sessionid=3 -F pers=0 -F auid=1000",
            true,
        ),
        ("-F uid=10 -F euid=11 -F suid=12 -F fsuid=13", true),
        ("-F gid=10 -F egid=21 -F sgid=22 -F fsgid=23", true),
        ("-F gid=99 -F egid=99", true),
        ("-F gid!=99", false),
        ("-F fsgid=99", false),
        ("-F exit=-EACCES -F success=0", true),
        ("-F exit=EACCES", false),
        (
            "-F devmajor=8 -F devminor=1 -F inode=5 -F obj_uid=12 -F obj_gid=42",
            true,
        ),
        ("-F filetype=fifo -F filetype!=dir", true),
        ("-F saddr_fam=1", true),
        ("-F exe=/usr/bin/vi", true),
        ("-F exe!=/usr/bin/vi", false),
        (
            "-F subj_type=crond_t -F subj_role=system_r -F obj_type=shadow_t",
            true,
        ),
        ("-F subj_type!=crond_t", false),
        ("-C suid=obj_uid -C uid!=euid", true),
        ("-C gid=egid", false),
        ("-F arch=b32", false),
        ("-F arch!=b32", true),
    ] {
        let host = Host::new(&format!("-a always,exit {field}"));
        let mut task = host.task(7, 10);
        task.comm = Comm::new("crond");
        (task.cred.euid, task.cred.suid, task.cred.fsuid) = (Uid(11), Uid(12), Uid(13));
        (task.cred.egid, task.cred.sgid, task.cred.fsgid) = (Gid(21), Gid(22), Gid(23));
        task.cred.groups = vec![Gid(99)];
        let fifo = inode(5, |s| {
            (s.uid, s.gid, s.mode) = (Uid(12), Gid(42), Mode(0o10_600))
        });
        let (paths, address) = ([path("/x", Some(&fifo))], SockAddr::unix(b"/x").unwrap());
        let mut call = failed(host.open(&paths, 0), Errno::EACCES);
        call.sockaddr = Some(&address);
        assert_eq!(host.key(&task, &call).is_some(), expected, "{field}");
    }
}

#[test]
fn the_first_match_wins_whatever_its_kind() {
    let kinds = [
        "-F dir=/etc",
        "-F path=/etc/passwd -F perm=w",
        "-S openat",
        "-F uid=1000",
    ];
    for first in kinds {
        for second in kinds {
            let key = |a, b| {
                let text = format!("-a {a},exit {first} -k 1\n-a {b},exit {second} -k 2");
                Host::new(&text).key_of_open("/etc/passwd", O_WRONLY)
            };
            assert_eq!(key("always", "always").as_deref(), Some("1"));
            assert_eq!(key("always", "never").as_deref(), Some("1"));
            assert_eq!(key("never", "always"), None);
        }
    }
}

#[test]
fn no_spelling_of_a_path_escapes_a_watch() {
    let host = Host::new("-a always,exit -F path=/etc/passwd -k file\n-w /root/.ssh/ -k tree");
    for (name, key) in [
        ("/etc/passwd", Some("file")),
        ("//etc/./passwd/", Some("file")),
        ("/../tmp/a/b/../../../etc/x/../passwd", Some("file")),
        ("../etc/passwd", Some("file")),
        (".ssh", Some("tree")),
        ("./.ssh/a/b..c/d", Some("tree")),
        (".ssh/../x", None),
        (".ssh-old/x", None),
        ("/etc/passwd-", None),
        ("/etc/passwd/x", None),
        ("/x/etc/passwd", None),
        ("/etc", None),
        ("", None),
    ] {
        assert_eq!(host.key_of_open(name, O_RDONLY).as_deref(), key, "{name}");
    }
}

#[test]
fn perm_goes_by_class_of_call() {
    let host = Host::new("-w /f -p r -k r\n-w /f -p w -k w\n-w /f -p x -k x\n-w /f -p a -k a");
    let paths = [path("/f", None)];
    let key = |arch, number, how| {
        let mut call = host.open(&paths, O_WRONLY);
        (call.arch, call.number, call.open_how) = (arch, number, how);
        host.key(&host.task(7, 0), &call).unwrap_or_default()
    };
    for (number, expected) in [(OPENAT, "w"), (UNLINK, "w"), (EXECVE, "x"), (CHMOD, "a")] {
        assert_eq!(key(Arch::X86_64, number, None), expected);
    }
    assert_eq!(key(Arch::X86_64, WRITE, None), "");
    assert_eq!(key(Arch::X86_64, 1024 + UNLINK, None), "");
    assert_eq!(key(Arch::X86_64, OPENAT2, Some(OpenFlags::WRONLY)), "w");
    assert_eq!(key(Arch::X86, 11, None), "x");
    assert_eq!(key(Arch::Aarch64, 56, None), "w");
    assert_eq!(host.key_of_open("/f", O_RDONLY).unwrap(), "r");
}

#[test]
fn a_hard_link_matches_even_after_the_file_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let [watched, other] = ["watched", "other"].map(|name| folder.path().join(name));
    let stat = |file: &Path| Inode::from_metadata(&fs::metadata(file).unwrap(), Blobs::empty());
    fs::write(&watched, "").unwrap();
    let host = Host::configured(&format!("-w {}", watched.display()), |config| config);
    let matches = |name: &str, inode: &Inode| {
        let paths = [path(name, Some(inode))];
        host.key(&host.task(7, 0), &host.open(&paths, 0)).is_some()
    };
    let old = stat(&watched);
    assert!(matches("/link", &old));

    fs::write(&other, "").unwrap();
    let new = stat(&other);
    assert!(!matches("/link", &new));
    fs::rename(&other, &watched).unwrap();
    assert!(matches(watched.to_str().unwrap(), &new));
    assert!(matches("/link", &new));
    assert!(!matches("/link", &old));
}

#[test]
fn a_program_matches_under_another_name() {
    let host = Host::configured("-a always,exit -F exe=/bin/su", |config| {
        config.locate_with(|_| Some(file_id(9)))
    });
    for ino in [9, 10] {
        let mut task = host.task(7, 0);
        task.exe = Some(Exe::new("/usr/bin/su", Some(file_id(ino))));
        assert_eq!(host.key(&task, &host.call(GETPID)).is_some(), ino == 9);
    }
}

#[test]
fn the_task_list_is_checked_at_fork() {
    let host = Host::new(
        "-a never,task -F uid=5\n-a always,task -F uid=6 -k all\n-a always,exit -S write -k w",
    );
    let forked = |uid| {
        let mut child = host.task(8, uid);
        (host.stack.hooks().task_alloc(&host.task(7, 0), &child)).unwrap();
        child.cred.uid = Uid(if uid == 5 { 0 } else { 5 });
        child
    };
    assert_eq!(host.key(&forked(5), &host.call(WRITE)), None);
    assert_eq!(host.key(&forked(6), &host.call(GETPID)).unwrap(), "all");
    assert_eq!(host.key(&forked(0), &host.call(WRITE)).unwrap(), "w");
    assert_eq!(host.key(&forked(0), &host.call(GETPID)), None);
    // A task that the host never announced is judged as it is now.
    assert_eq!(host.key(&host.task(9, 5), &host.call(WRITE)), None);
}

#[test]
fn the_filesystem_list_hides_paths() {
    let host =
        Host::new("-a never,filesystem -F fstype=tracefs\n-w /sys -k w\n-a always,exit -k any");
    let traced = inode(1, |stat| stat.fs_magic = 0x7472_6163);
    let paths = [path("/sys/x", Some(&traced))];
    host.report(&host.task(7, 0), &host.open(&paths, 0));
    let lines = host.lines();
    assert!(lines[0].contains(" items=0 ") && lines[0].ends_with("key=\"any\""));
    assert_eq!(lines[1..], ["EOE "]);
}

#[test]
fn a_never_rule_does_not_silence_the_next_file_with_its_inode_number() {
    for field in ["path", "exe"] {
        let noisy = Arc::new(AtomicU64::new(9));
        let located = Arc::clone(&noisy);
        let text = format!("-a never,exit -F {field}=/noisy\n-a always,exit -k all");
        let host = Host::configured(&text, |config| {
            config.locate_with(move |_| Some(file_id(located.load(Relaxed))))
        });
        let recorded = |ino| {
            let (mut task, file) = (host.task(7, 0), inode(ino, |_| ()));
            task.exe = Some(Exe::new("/other", Some(file_id(ino))));
            host.report(&task, &host.open(&[path("/other", Some(&file))], 0));
            (host.lines().iter()).any(|line| line.ends_with("key=\"all\""))
        };
        assert!(!recorded(9), "{field}");
        noisy.store(10, Relaxed);
        assert!(recorded(9) && !recorded(10), "{field}");
    }
}

#[test]
fn device_numbers_match_a_special_file() {
    let host = Host::new("-a always,exit -F devmajor=1 -F devminor=3");
    for (rdev, expected) in [(Dev::new(1, 3), true), (Dev::new(1, 5), false)] {
        let device = inode(5, |stat| stat.rdev = rdev);
        let paths = [path("/dev/x", Some(&device))];
        let key = host.key(&host.task(7, 0), &host.open(&paths, 0));
        assert_eq!(key.is_some(), expected);
    }
}

#[test]
fn the_task_list_covers_a_task_made_while_auditing_is_off() {
    let host = Host::new("-a always,task -k all\n-e 0");
    let child = host.task(8, 0);
    (host.stack.hooks().task_alloc(&host.task(7, 0), &child)).unwrap();
    assert_eq!(host.key(&child, &host.call(GETPID)), None);
    host.audit().apply(None, "-e 1").unwrap();
    assert_eq!(host.key(&child, &host.call(GETPID)).unwrap(), "all");
}

#[test]
fn a_test_of_what_the_host_does_not_know_records_and_never_silences() {
    let padding = "-F success=1 -F exit=3 -F fsuid=1000";
    for test in [
        "-F a2&0100",
        "-F uid=0",
        "-F gid=0",
        "-F auid=1000",
        "-C uid!=euid",
        "-F exe=/bin/sh",
    ] {
        // A rule's first three numeric tests are compiled apart from the rest.
        for test in [test.into(), format!("{padding} {test}")] {
            let records = Host::new(&format!("-a always,exit -S openat {test} -k k"));
            let silences = Host::new(&format!(
                "-a never,exit -S openat {test}\n-a always,exit -S openat -k k"
            ));
            for host in [records, silences] {
                let (mut task, mut call) = (host.task(7, 1000), host.open(&[], O_RDONLY));
                (task.described, call.unknown_bits[2]) = (false, 0o100);
                assert_eq!(host.key(&task, &call).as_deref(), Some("k"), "{test}");
            }
        }
    }
    let host = Host::new("-a always,exit -S openat -F a2&03");
    let mut call = host.open(&[], O_RDONLY);
    call.unknown_bits[2] = 0o100;
    assert_eq!(host.key(&host.task(7, 1000), &call), None);
}

#[test]
fn so_does_a_test_of_the_number_or_device_of_an_inode_that_has_none() {
    let (known, unknown) = (inode(1, |_| ()), inode(1, |stat| stat.id = None));
    for test in ["inode=77", "devmajor=77", "devminor>76"] {
        let records = Host::new(&format!("-a always,exit -S openat -F {test} -k k"));
        let silences = Host::new(&format!(
            "-a never,exit -S openat -F {test}\n-a always,exit -S openat -k k"
        ));
        let is_recorded = |host: &Host, file| {
            let paths = [path("/a", file)];
            (host.key(&host.task(7, 1000), &host.open(&paths, O_RDONLY))).is_some()
        };
        assert!(is_recorded(&records, Some(&unknown)), "{test}");
        assert!(is_recorded(&silences, Some(&unknown)), "{test}");
        assert!(!is_recorded(&records, Some(&known)), "{test}");
        assert!(!is_recorded(&records, None), "{test}");
    }
}

#[test]
fn an_inode_is_judged_and_recorded_as_the_call_found_it() {
    let host = Host::new("-a always,exit -S openat -F obj_uid=5 -F obj_type=shadow_t");
    let file = inode(1, |stat| (stat.uid, stat.gid) = (Uid(5), Gid(42)));
    let before = lsm_modules::Snapshot::new(&host.stack, &file);
    file.update(&inode(1, |_| ()).stat());
    let mut paths = [path("/a", Some(&file))];
    paths[0].before = Some(&before);
    host.report(&host.task(7, 1000), &host.open(&paths, O_RDONLY));
    let lines = host.lines().concat();
    assert!(
        lines.contains(" ouid=5 ogid=42 rdev=00:00 obj=system_u:object_r:shadow_t:s0 "),
        "{lines}"
    );
}
