//! Reading and matching `file_contexts`.

use lsm_modules::FileType;
use lsm_modules::selinux::{FileContexts, Policy};

const CLEAN: &str =
    "/etc/passwd -- u:r:passwd_t\n/.* u:r:any_t\n/etc(/.*)? u:r:etc_t\n/etc/.*\\.tmp <<none>>\n";

#[test]
fn plain_paths_win_and_then_later_lines() {
    let typed = format!(
        "\u{feff}{}",
        CLEAN.replace(' ', " \t").replace('\n', " # why\r\n\r\n  ")
    );
    for text in [CLEAN, &typed] {
        let contexts = FileContexts::parse(text).unwrap();
        for (path, kind, expected) in [
            (&b"/etc/passwd"[..], None, Some("u:r:passwd_t")),
            (
                b"//etc//passwd/",
                Some(FileType::Regular),
                Some("u:r:passwd_t"),
            ),
            (b"/etc/passwd", Some(FileType::Directory), Some("u:r:etc_t")),
            (b"/etc/\xff\n/x", None, Some("u:r:etc_t")),
            (b"/etcetera", None, Some("u:r:any_t")),
            (b"/etc/a.tmp", None, None),
            (b"pipe:[7]", None, None),
            (b"", None, None),
        ] {
            assert_eq!(
                contexts.lookup(path, kind),
                expected,
                "{}",
                path.escape_ascii()
            );
        }
    }
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (line, cause) in [
        ("/a", "expected a pattern"),
        ("# a\r/a u:r:t", "CR alone"),
        ("/a -- u:r:t extra", "expected a pattern"),
        ("/a -x u:r:t", "not a file type"),
        ("/a — u:r:t", "not a file type"),
        ("/a --", "neither user:role:type"),
        ("/a \"u:r:t\"", "neither user:role:type"),
        ("\"/a\" u:r:t", "no quotes"),
        ("/a gen_context(u:r:t,s0)", "macro"),
        ("/a(/.* u:r:t", "unclosed group"),
        ("/a\\ u:r:t", "incomplete escape"),
        ("/\0a\0 \0u\0:\0r\0:\0t\0\r\0", "not UTF-8"),
        ("/(a{999}){999} u:r:t", "repeats too much"),
    ] {
        let message = FileContexts::parse(&format!("# first\n{line}"))
            .unwrap_err()
            .to_string();
        assert!(
            message.starts_with("file_contexts:2: ") && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn companion_files_are_read() {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("fc", CLEAN),
        ("fc.local", "/etc/mine(/.*)? u:r:mine_t"),
        ("fc.subs_dist", "/conf /etc"),
    ] {
        std::fs::write(dir.path().join(name), text).unwrap();
    }
    let contexts = FileContexts::open(dir.path().join("fc")).unwrap();
    assert_eq!(contexts.lookup(b"/conf/mine/x", None), Some("u:r:mine_t"));
    assert_eq!(contexts.lookup(b"/conference", None), Some("u:r:any_t"));
    assert!(FileContexts::open(dir.path().join("missing")).is_err());
}

#[test]
fn the_embedded_labels_are_valid_in_the_embedded_policy() {
    let (contexts, policy) = (FileContexts::embedded(), Policy::embedded());
    for (path, ty) in [
        ("/", "data_t"),
        ("/tmp/x", "tmp_t"),
        ("/usr/bin/true", "bin_t"),
        ("/lib64/ld.so", "bin_t"),
        ("/etc/passwd", "etc_t"),
        ("/var/log/x", "log_t"),
        ("/etc/shadow", "secret_t"),
        ("/secret/x", "secret_t"),
        ("/home/me/.ssh/id", "secret_t"),
    ] {
        let context = policy
            .context(contexts.lookup(path.as_bytes(), None).unwrap())
            .unwrap();
        assert_eq!(context.to_string(), format!("system_u:object_r:{ty}:s0"));
    }
}

#[test]
fn of_two_plain_lines_the_first_of_the_last_file_wins() {
    let dir = tempfile::tempdir().unwrap();
    let write = |name, text: &[u8]| std::fs::write(dir.path().join(name), text).unwrap();
    write("fc", b"# caf\xe9\n/a u:r:one\n/a -- u:r:two\n/b -- u:r:one");
    write("fc.local", b"/b u:r:local\n/b u:r:again");
    let contexts = FileContexts::open(dir.path().join("fc")).unwrap();
    let label = |path| contexts.lookup(path, Some(FileType::Regular)).unwrap();
    assert_eq!([label(b"/a"), label(b"/b")], ["u:r:one", "u:r:local"]);
}

#[test]
fn no_label_in_a_deeper_directory_beats_a_later_line() {
    let contexts = FileContexts::parse("/a/.* <<none>>\n/b/.* u:r:b\n/.* u:r:late").unwrap();
    assert_eq!(contexts.lookup(b"/a/x", None), None);
    assert_eq!(contexts.lookup(b"/b/x", None), Some("u:r:late"));
}

#[test]
fn file_contexts_may_be_shared_and_outlive_a_panic() {
    fn check<T: Send + Sync + std::panic::UnwindSafe + std::panic::RefUnwindSafe>() {}
    check::<FileContexts>();
}
