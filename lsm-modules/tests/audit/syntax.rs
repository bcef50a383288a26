//! Reading and listing rules.

use std::fs;

use lsm_modules::audit::{Error, Problem, RuleSet};
use lsm_modules::{Arch, Errno};

use crate::host::rules;

fn refusals(text: impl AsRef<[u8]>) -> (RuleSet, Vec<Problem>) {
    let mut set = RuleSet::for_machine(Arch::X86_64);
    match set.apply(text) {
        Err(Error::Rules(problems)) => (set, problems),
        other => panic!("expected a refusal, got {other:?}"),
    }
}

fn keys(set: &RuleSet) -> Vec<&str> {
    set.rules().flat_map(|rule| rule.keys()).collect()
}

const EVERY_KIND: &str = r"-b 100
--backlog_wait_time 5
-r 7
-f 0
--loginuid-immutable
-a never,user -F msgtype=USER_LOGIN -F subj_type=crond_t
-a never,task -F uid=5
-w /etc/my\ file -p wa -k one -k two
-a always,exit -F arch=b32 -S open,1000 -F exit=-EACCES -F auid!=-1 -F a1&0x40 -F key=k
-a never,exit -S all -F dir=/home -F perm=rx -F filetype!=dir -F exe!=/bin/x -C auid!=obj_uid
-a always,exit -S all -F path=/x -F a0&=0x3 -F pid<2 -F ppid<=3 -F inode>4 -F obj_lev_low>=s1
-w /back\\slash -p w -F perm=a -F auid>=1000 -k k
-a always,exit -F perm=w -F arch!=arm -F arch!=b32 -S open -F success=0
-a always,exclude -F msgtype=CWD -F arch=i386 -F perm=r
-a never,filesystem -F fstype=tracefs
-a always,io_uring -S openat,99 -F uid=0 -F key=ring
-e 2
";

#[test]
fn a_listing_is_the_file_that_made_it() {
    assert_eq!(rules(EVERY_KIND).to_string(), EVERY_KIND);
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let clean = EVERY_KIND;
    for variant in [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        format!("\u{feff}# comment\r\n\r\n{clean}"),
        clean.replace(" -", "\t-"),
        clean.replace(" -", "\u{a0}-"),
        clean.replace('\n', "  \t\n  "),
        clean.replace('\n', " # why\n"),
        clean.trim_end().into(),
    ] {
        assert_eq!(rules(&variant).to_string(), clean, "{variant:?}");
    }
    assert!(RuleSet::parse(b"# caf\xe9\n").is_ok());
}

#[test]
fn other_spellings_are_duplicates() {
    for (first, second) in [
        (
            "-a always,exit -S open -k x",
            "-A exit,always -S 2 -F key=x",
        ),
        (
            "-a always,exit -S open,read",
            "-a always,exit -Sread -Sopen",
        ),
        ("-a always,exit -S all", "-a always,exit"),
        ("-a always,exit -F a0=0100", "-a always,exit -F a0=0x40"),
        ("-a never,task -F auid=unset", "-a never,task -F auid=-1"),
        (
            "-a never,task -F auid=-1",
            "-a never,task -F loginuid=4294967295",
        ),
        ("-a never,task -F uid=root", "-a never,task -F uid=0"),
        ("-a never,exit -F exit=EPERM", "-a never,exit -F exit=1"),
        ("-a never,exit -C uid=euid", "-a never,exit -C euid=uid"),
        (
            "-a never,exit -F arch=b32 -S open",
            "-a never,exit -S 5 -F arch=i686",
        ),
        (
            "-a never,exit -F arch=aarch64 -S newfstatat",
            "-a never,exit -F arch=aarch64 -S 79",
        ),
        ("-a never,exit -S file_setattr", "-a never,exit -S 469"),
        (
            "-a never,exit -F arch=b32 -S sys_kexec_load",
            "-a never,exit -F arch=b32 -S 283",
        ),
        (
            "-a never,exit -F arch=aarch64 -S getdents,newfstat",
            "-a never,exit -F arch=c00000b7 -S 61,80",
        ),
        (
            "-a never,exit -F arch=arm -S mmap,llseek,listns",
            "-a never,exit -F arch=0x40000028 -S 90,140,470",
        ),
        (
            "-a never,EXIT -F ARCH=B64 -S OPEN,,read, -F FileType=DIR",
            "-a never,exit -F arch=b64 -S 0,2 -F filetype=dir",
        ),
        (
            "-a never,exit -F a0=0xffffffffffffff9c",
            "-a never,exit -F a0=-100",
        ),
        (
            "-a never,exit -F field_compare!=5",
            "-a never,exit -C obj_uid!=auid",
        ),
        (
            "-a never,exit -F field_compare=25",
            "-a never,exit -C sgid=fsgid",
        ),
        ("-w /x -p r -p w -S open --backlog 5", "-w /x -F perm=w"),
        ("-w /etc/", "-w //etc/. -p arwx"),
        ("-w /x -p w", "-a always,exit -F path=/x -F perm=w"),
    ] {
        let (_, problems) = refusals(format!("{first}\n{second}"));
        assert_eq!(problems[0].errno(), Errno::EEXIST, "{}", problems[0]);
        assert_eq!(problems[0].line(), 2);
    }
}

#[test]
fn b32_is_the_machine_s_own_narrow_architecture() {
    let text = "-a always,exit -F arch=b32 -S execve\n-a always,exit -F arch=i386 -S execve\n";
    let mut set = RuleSet::for_machine(Arch::Aarch64);
    set.apply(text).unwrap();
    assert_eq!(set.to_string(), text);
    assert_eq!(refusals(text).1[0].errno(), Errno::EEXIST);
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (line, cause) in [
        ("-a always", "expected always or never, a comma"),
        ("-a always,entry", "found `always,entry`"),
        (
            "-a always,exit -S opne",
            "unknown system call `opne` on x86_64",
        ),
        (
            "-a always,exit -F arch=aarch64 -S open",
            "`open` on aarch64",
        ),
        ("-a always,exit -S 1023", "call numbers end at 1022"),
        ("-a always,exit -F arch=vax", "unknown architecture `vax`"),
        ("-a always,exit -F arch!=s390x", "s390x, so it takes only ="),
        (
            "-a always,exit -F uid=no-such-user",
            "unknown user `no-such-user`",
        ),
        ("-a always,exit -F gid=no-such-group", "unknown group"),
        ("-a always,exit -F uid=4294967296", "32-bit number"),
        ("-a always,exit -F a0=08", "octal"),
        ("-a always,exit -F auid >= 1000", "without spaces"),
        ("-a always,exit -F obj=/x", "unknown field `obj`"),
        ("-a always,exit -F exit=-ENOPE", "an error such as -EACCES"),
        ("-a always,exit -F path!=/x", "path takes only ="),
        (
            "-a always,exit -F path=/x -F dir=/y",
            "only one path or dir",
        ),
        (
            "-a always,exit -F msgtype=AVC",
            "msgtype cannot be used on the exit list",
        ),
        ("-a always,exit -C uid=gid", "cannot compare uid with gid"),
        (
            "-a always,exit -k -F name",
            "expected an option, found `name`",
        ),
        (
            "-a always,task -S open",
            "-S cannot be used on the task list",
        ),
        ("-a always,io_uring -S execve", "`execve` on io_uring"),
        ("-a always,io_uring -F path=/x", "on the io_uring list"),
        ("-a always,exit -S ,", "-S needs a call"),
        ("-w etc", "must start with /"),
        ("-w /etc -p q", "letters of rwxa"),
        ("-w /etc -F arch=b64", "a watch takes no arch"),
        ("-w /etc -k", "-k needs a value"),
        ("-w /a -w /b", "only one of"),
        ("-W /etc", "no such rule"),
        ("-S open", "needs one of -a"),
        ("\u{2013}w /etc", r"`\u{2013}w`"),
        ("-e 3", "0, 1 or 2"),
        ("-b -1", "a number from 0"),
        ("-l -w /etc", "`-l` is not an option for rules"),
        ("-R other.rules", "`-R` is not an option for rules"),
        ("# old Mac\r-w /etc", "carriage return"),
        ("#\0 \0", "UTF-16"),
        (
            &format!("-w /etc -k {}", "k".repeat(257)),
            "longer than 256",
        ),
    ] {
        let message = refusals(format!("# first\n{line}\n")).1[0].to_string();
        assert!(message.starts_with("line 2: "), "{message}");
        assert!(message.contains(cause), "{line}: {message}");
    }
}

#[test]
fn loading_stops_at_an_error_unless_told_otherwise() {
    let body = "-w /a -k a\nbad\n-w /b -k b\nworse\n";
    let (set, problems) = refusals(format!("{body}-i"));
    assert_eq!((keys(&set), problems.len()), (vec!["a"], 1));
    let (set, problems) = refusals(format!("-c\n{body}"));
    assert_eq!((keys(&set), problems.len()), (vec!["a", "b"], 2));
    let set = rules(&format!("-i\n{body}"));
    assert_eq!((keys(&set), set.waived().len()), (vec!["a", "b"], 2));
    assert_eq!(refusals("-e 2\n-w /a").1[0].errno(), Errno::EPERM);
}

#[test]
fn rules_are_prepended_and_deleted() {
    let mut set = rules("-w /a -k a\n-a never,exit -k b\n-A always,exit -k c\n-w /d -k d -k e");
    assert_eq!(keys(&set), ["c", "a", "b", "d", "e"]);
    set.apply("-W /a -k a\n-d exit,always -k c\n-w /a -k a")
        .unwrap();
    assert_eq!(keys(&set), ["b", "d", "e", "a"]);
    set.apply("-D -k e").unwrap();
    assert_eq!(keys(&set), ["b", "a"]);
    set.apply("-D\n-w /a -k a").unwrap();
    assert_eq!(keys(&set), ["a"]);
}

#[test]
fn a_folder_is_merged_as_by_augenrules() {
    let folder = tempfile::tempdir().unwrap();
    let error = RuleSet::load(folder.path()).unwrap_err();
    assert!(error.to_string().contains("no *.rules file"));
    for (name, text) in [
        ("10-b.rules", "-w /b -k b"),
        ("9-a.rules", "-w /a -k a\n-e 2"),
        ("audit.rules", "-D\n-w /c -k c"),
        ("audit.rules.bak", "bad"),
        (".hidden.rules", "bad"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let set = RuleSet::load(folder.path()).unwrap();
    assert_eq!(keys(&set), ["a", "b", "c"]);
    assert!(set.to_string().ends_with("-e 2\n"));

    let bad = folder.path().join("50-bad.rules");
    fs::write(&bad, "\n-w x").unwrap();
    let error = RuleSet::load(folder.path()).unwrap_err().to_string();
    assert!(error.starts_with(&format!("{}:2: ", bad.display())));
}

#[test]
fn rules_that_cannot_match_are_found() {
    for (text, reason) in [
        ("-a never,task\n-w /a", "silenced by never,task at line 1"),
        ("-w /\n-w /\u{e9}/a", "shadowed by line 1"),
        ("-w /etc\n-w /etc/passwd -p w", "shadowed by line 1"),
        (
            "-a never,exit -S open\n-a always,exit -S open -F uid=0",
            "line 1",
        ),
        ("-a never,exit -F uid>5\n-a always,exit -F uid=6", "line 1"),
        (
            "-a never,exit -S read\n-a never,exit -S open\n-a always,exit -S open,read",
            "1 and line 2",
        ),
        ("-a always,exit -F uid=0 -F uid>0", "contradicts"),
        ("-a always,exit -F perm=w -S write", "that kind of access"),
        (
            "-a always,exclude -F msgtype<1100 -F msgtype>1199",
            "can never match: `-F msgtype<USER_AUTH` contradicts",
        ),
        ("-a never,user -F gid=1 -F gid=2", "contradicts"),
        ("-a always,exit -F uid<0", "no number passes"),
        ("-a never,exclude", "needs -F"),
        ("-a never,task -F exe=/bin/x", "never true on the task list"),
        (
            "-a never,task -F exe!=/bin/x",
            "always true on the task list",
        ),
        ("-a never,user -F euid=0", "cannot test `-F euid=0`"),
        ("-a never,exclude -F exe=/bin/x -k x", "cannot test a key"),
        ("-a always,io_uring -S openat -k ring", "nothing here fires"),
        (
            "-a always,exit -F arch=s390x -S open",
            "no call here comes from s390x",
        ),
        ("-a always,exit -F ARCH=PPC", "no call here comes from ppc"),
        ("-a possible,exit", "obsolete"),
        ("-l -k key # list", "-l is skipped"),
        ("-q /a,/b", "-q is skipped"),
        ("--reset-lost", "--reset-lost is skipped"),
        ("--signal=rotate", "--signal is skipped"),
        ("-w /etc/*.conf", "wildcard"),
    ] {
        let warnings = rules(text).warnings();
        assert_eq!(warnings.len(), 1, "{text}");
        assert_eq!(warnings[0].line(), text.lines().count());
        assert!(warnings[0].to_string().contains(reason), "{}", warnings[0]);
    }
    for text in [
        "-a never,task -F uid=5\n-w /a",
        "-w /etc -p w\n-w /etc/passwd -p wa",
        "-w /etc\n-w /etcetera",
        "-a never,exit -F path=/etc\n-w /etc",
        "-a never,exit -F arch=b64\n-a always,exit",
        "-a never,exit -F uid>5\n-a always,exit -F uid>=5",
        "-a always,exit -F gid=1 -F gid=2",
        "-a always,exit -F a0&1 -F a0&4 -F uid>=5 -F uid<=5",
        "-a always,exclude -F msgtype>=1100 -F msgtype<=1199",
    ] {
        assert_eq!(rules(text).warnings(), [], "{text}");
    }
}

#[test]
fn damaged_files_never_panic_and_what_loads_lists_faithfully() {
    let mut rng = fastrand::Rng::with_seed(1);
    let lines: Vec<_> = EVERY_KIND.lines().collect();
    for _ in 0..5000 {
        let mut line = lines[rng.usize(..lines.len())].as_bytes().to_vec();
        for _ in 0..rng.usize(1..4) {
            let (at, byte) = (rng.usize(..line.len()), rng.u8(..));
            line[at] = rng
                .choice(*b" =-,&0x/\\#")
                .filter(|_| rng.bool())
                .unwrap_or(byte);
        }
        let mut set = RuleSet::for_machine(Arch::X86_64);
        if set.apply(&line).is_ok() {
            let again = rules(&set.to_string());
            assert!(again.rules().eq(set.rules()), "{}", line.escape_ascii());
        }
    }
}
