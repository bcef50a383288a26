//! No record is lost in silence, and no reader of records can stop the server.

use rustix::process::Signal;

use crate::site::Site;

const RULE: &str = "-a always,exit -S mkdir,mkdirat -k made";

#[test]
#[ignore = "needs root and /dev/fuse"]
fn both_signals_reopen_a_rotated_log() {
    let site = Site::new();
    site.sh(&format!("echo '{RULE}' >audit.rules; mkdir logs"));
    let server = site.mount("--audit-rules audit.rules --audit-log logs/audit.log");
    site.sh(r#"
        for signal in HUP USR1; do
          mv logs/audit.log old; kill -$signal "$(<server.pid)"; await test -e logs/audit.log; rm old
          mkdir mnt/$signal; await grep -q "name=\"/$signal\"" logs/audit.log
        done
        [[ $(stat -c %a logs/audit.log) == 600 ]]
        mv logs gone; reload; grep -q 'stays in its old file' stderr; mkdir mnt/last"#);
    assert!(server.stop(Signal::TERM).success());
    assert!(site.read("gone/audit.log").contains("name=\"/last\""));
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_log_that_the_mount_covers_is_reopened_beneath_it() {
    let site = Site::new();
    site.sh("echo '-a always,exit -S mkdir,mkdirat,write -k made' >audit.rules; touch elsewhere");
    let server = site.serve("./lsm mount src src --audit-rules audit.rules --audit-log src/log");
    site.sh(r#"
        mv src/log src/old; reload; mkdir src/first; await grep -q /first src/log
        mv src/log src/old; ln -s ../elsewhere src/log; reload; grep -q 'stays in its old file' stderr
        mkdir src/last"#);
    assert!(server.stop(Signal::TERM).success());
    // Through the mount, writing each record would have made another.
    let log = site.read("src/old");
    assert_eq!(log.matches("type=SYSCALL").count(), 2, "{log}");
    assert_eq!(site.read("elsewhere"), "");
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_reload_neither_reads_a_drained_pipe_nor_waits_on_one() {
    let site = Site::new();
    site.sh("mkdir rules.d; : >rules.d/a.rules; echo '/.* system_u:object_r:data_t:s0' >contexts");
    let server = site.mount(&format!(
        "--audit-rules <(echo '{RULE}') --audit-log audit.log"
    ));
    site.sh("reload; grep -q 'reload failed.*pipe' stderr; mkdir mnt/after");
    assert!(server.stop(Signal::TERM).success());
    assert!(site.read("audit.log").contains("name=\"/after\""));

    let server = site.mount("--audit-rules rules.d --file-contexts contexts");
    site.sh(r#"
        mkfifo rules.d/b.rules; reload; grep -q 'reload failed.*b.rules is a pipe' stderr; rm rules.d/b.rules
        mkfifo contexts.local; reload; grep -q 'reload failed.*contexts.local is a pipe' stderr
        rm contexts{,.local}; mkfifo contexts; reload; grep -q 'reload failed.*contexts is a pipe' stderr"#);
    assert!(server.stop(Signal::TERM).success());
}

/// Standard error is the pipe `unread`, which the server itself holds open.
fn serve_into_a_pipe(site: &Site, flags: &str) -> crate::site::Server {
    site.sh(
        "mkfifo unread; install -m 600 /dev/null src/private; echo text >src/public; chmod 777 src",
    );
    site.serve(&format!(
        "sh -c 'exec ./lsm mount src mnt --allow-other {flags} 2<>unread'"
    ))
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn an_unread_standard_error_stops_neither_clients_nor_sigterm() {
    let site = Site::new();
    site.sh("echo -e '-b 64\n-a always,exit -S openat -F success=0' >audit.rules");
    let server = serve_into_a_pipe(&site, "--audit-rules audit.rules");
    site.sh(r#"
        bob 'for i in {1..1000}; do if true <mnt/private; then exit 1; fi; done 2>/dev/null'
        [[ $(alice 'cat mnt/public') == text ]]"#);
    // Records are still waiting, so it cannot claim success.
    assert_eq!(server.stop(Signal::TERM).code(), Some(1));
    site.sh("[[ -z $(ls mnt) ]]");
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn messages_that_were_dropped_are_counted() {
    let site = Site::new();
    let _server = serve_into_a_pipe(&site, "");
    site.sh(r#"
        bob 'for i in {1..2500}; do if true <mnt/private; then exit 1; fi; done 2>/dev/null'
        timeout 60 sed '/messages were dropped/q' unread >said
        (( $(grep -c 'denied by' said) + $(tail -n 1 said | cut -d' ' -f2) == 2500 ))"#);
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn rules_that_ask_for_waiting_hold_up_only_those_whom_they_record() {
    let site = Site::new();
    site.sh(&format!(
        "echo -e '-b 8\n--backlog_wait_time 600000\n{RULE}' >audit.rules; mkfifo log"
    ));
    let server = site.serve(
        "./lsm mount src mnt --allow-other --audit-rules audit.rules --audit-log log 3<>log",
    );
    site.sh(r#"
        install -D -m 644 <(echo text) src/alice/file; chown 1001 src/alice; test -e mnt/alice
        for n in {1..20}; do install -d -o 1002 src/bob/$n; (exec &>/dev/null; bob "mkdir mnt/bob/$n/{1..100}") & done
        made() { find src/bob -mindepth 2 | wc -l; }
        has_stalled() { local before=$(made); sleep 0.5; (( before > 20 && before == $(made) )); }
        await has_stalled; (( $(made) < 2000 ))
        alice 'cd mnt/alice; cat file; mv file moved'"#);
    assert_eq!(server.stop(Signal::TERM).code(), Some(1));
    assert!(site.read("stderr").contains("cannot write the audit log"));
}

#[test]
#[ignore = "needs root, /dev/fuse and strace"]
fn a_rename_that_waited_records_only_what_it_found_afterwards() {
    let site = Site::new();
    site.sh(
        "echo '-a always,exit -S rename,renameat' >audit.rules; mkdir src/{old,new}; touch src/old/file",
    );
    let server = site.mount("--lsm bpf --audit-rules audit.rules --audit-log audit.log");
    // Its first check ends with the directory's mode, and still sees a `new` to replace.
    site.sh(r#"
        trace -e trace=fchmodat,faccessat2 -e inject=fchmodat:delay_enter=120s
        chmod 600 mnt/old/file & await grep -q fchmodat trace
        perl -e 'rename "mnt/old", "mnt/new" or die $!' & mover=$!; await grep -q W_OK trace
        rmdir src/new; untrace; wait $mover"#);
    assert!(server.stop(Signal::TERM).success());
    let log = site.read("audit.log");
    assert_eq!(log.matches("nametype=DELETE").count(), 1, "{log}");
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_fatal_loss_stops_requests_while_the_exit_waits_for_the_log() {
    let site = Site::new();
    site.sh(&format!(
        "echo -e '-f 2\n-b 256\n{RULE}' >audit.rules; mkfifo log; mkdir src/busy"
    ));
    let server = site.serve(
        "./lsm mount src mnt --allow-other --audit-rules audit.rules --audit-log log 3<>log",
    );
    // A slow reader makes the exit take its longest.
    site.sh(r#"
        (while (( $(head -c 4096 | wc -c) )); do sleep 0.3; done <log) &>/dev/null & reader=$!
        mkdir mnt/busy/{1..5000} &>/dev/null &
        await grep -q 'as the audit rule -f 2 demands' stderr
        fails touch mnt/late; [[ ! -e src/late ]]; kill $reader || true"#);
    assert_eq!(server.wait().code(), Some(1));
}

#[test]
#[ignore = "needs root, /dev/fuse and chattr"]
fn an_ioctl_is_recorded_once_and_changes_no_flag() {
    let site = Site::new();
    site.sh(r#"
        mount -t tmpfs none src; touch src/file; chattr +d src/file
        echo -e '-a always,exit -S ioctl -k asked\n-a always,exit -S openat -k opened' >audit.rules"#);
    let server = site.mount("--audit-rules audit.rules --audit-log audit.log");
    let get = libc::FS_IOC_GETFLAGS;
    site.sh(&format!(
        r#"
        perl -e 'open my $file, "<:unix", "mnt/file" or die $!; my $flags = pack "q", 0;
          ioctl $file, {get}, $flags or die $!; exit(unpack("l", $flags) != 0x40)'
        fails chattr -d mnt/file; [[ $(lsattr src/file) == *d*' src/file' ]]"#
    ));
    assert!(server.stop(Signal::TERM).success());
    let log = site.read("audit.log");
    let of_perl = || log.lines().filter(|line| line.contains("comm=\"perl\""));
    let count = |text: &str| of_perl().filter(|line| line.contains(text)).count();
    let asked = format!(" a1={get:x} ");
    assert_eq!([count("\"opened\""), count(&asked)], [1, 1], "{log}");
}

#[test]
#[ignore = "needs root and /dev/fuse"]
fn a_refused_ioctl_is_recorded_as_one() {
    let site = Site::new();
    site.sh(r#"
        install -m 622 /dev/null src/file
        echo -e '-a always,exit -S ioctl -k asked\n-a always,exit -S openat -F success=0 -F perm=r -F path=/file' >audit.rules"#);
    let server = site.mount("--audit-rules audit.rules --audit-log audit.log");
    let get = libc::FS_IOC_GETFLAGS;
    site.sh(&format!(
        r#"
        echo 'open my $file, ">>:unix", "mnt/file" or die $!; exit !!ioctl $file, {get}, my $flags = pack "q", 0' >ask.pl
        bob 'perl ask.pl'"#
    ));
    assert!(server.stop(Signal::TERM).success());
    let log = site.read("audit.log");
    let calls: Vec<_> = log.lines().filter(|it| it.contains("=SYSCALL ")).collect();
    let is_refusal =
        |line: &str| line.contains(&format!(" a1={get:x} ")) && line.contains("exit=-13");
    assert!(matches!(calls[..], [only] if is_refusal(only)), "{log}");
}
