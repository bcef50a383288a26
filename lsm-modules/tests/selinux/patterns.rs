//! The syntax of `file_contexts` patterns, and the limits on what they cost.
//!
//! The right answers are those of libselinux 3.11.

use crate::heap::measure;
use crate::host::{DENIED, Host, ROOT};
use crate::tools::HERE;
use lsm_modules::selinux::{Config, Error, FileContexts};
use lsm_modules::{Access, Dentry, FileType};

fn matches(pattern: &str, path: &[u8]) -> bool {
    let contexts = FileContexts::parse(&format!("{pattern} u:r:t")).unwrap();
    contexts.try_lookup(path, None).unwrap().is_some()
}

fn refusal(text: &str) -> String {
    FileContexts::parse(text).unwrap_err().to_string()
}

#[test]
fn the_samples_get_their_labels() {
    for (file, path, ty) in [
        ("escape", "/srv/my files", "secret_t"),
        ("dialect", "/srv/a<b", "secret_t"),
        ("dialect", "/srv/ax", "secret_t"),
        ("dialect", "/srv/k12", "secret_t"),
        ("dialect", "/srv/cx", "open_t"),
        ("braces", "/srv/{app}/a", "web_t"),
        ("lookahead", "/srv/www/a", "web_t"),
        ("lookahead", "/srv/www/private", "default_t"),
    ] {
        let contexts = FileContexts::open(format!("{HERE}/cases/{file}.fc")).unwrap();
        let context = contexts.lookup(path.as_bytes(), None).unwrap();
        assert_eq!(context.split(':').nth(2), Some(ty), "{path}");
    }
    let error = FileContexts::open(format!("{HERE}/cases/compiled.bin")).unwrap_err();
    let cause = std::error::Error::source(&error).unwrap().to_string();
    assert!(cause.contains("compiled") && cause.contains("give the text"));
}

#[test]
fn the_syntax_is_pcres() {
    let cases: &[(&str, &[u8], &[u8])] = &[
        (r"/a\>", b"/a>", b"/a"),
        (r"/[a~~b]", b"/~", b"/c"),
        (r"/[+--b]", b"/,", b"/a"),
        (r"/[a[b]]", b"/[]", b"/b"),
        (r"/[]a]", b"/]", b"/b"),
        (r"/[^]a]", b"/\xff", b"/]"),
        (r"/[\b]", b"/\x08", b"/b"),
        (r"/(?i)[[:^upper:]]", b"/1", b"/a"),
        (r"/\h", b"/\xa0", b"/a"),
        (r"/\v", b"/\r", b"/v"),
        (r"/\101\x4\o{102}\cA\0411", b"/A\x04B\x01!1", b"/A"),
        (r"/\xe9", b"/\xe9", b"/\xc3\xa9"),
        (r"/\Q.*\E+", b"/.**", b"/ab"),
        (r"/a(?#why)+", b"/aa", b"/"),
        (r"/a{x}{2}", b"/a{x}}", b"/a{x}"),
        (r"/a\b{end}", b"/a{end}", b"/a"),
        (r"/a*+a?b", b"/aab", b"/aa"),
        (r"/(a*+a|b)", b"/b", b"/aa"),
        (r"/(?>a|ab)c", b"/ac", b"/abc"),
        (r"/(a$|b).*", b"/a\n", b"/a\nb"),
        (r"/.*(?<!\.bak)", b"/\xff.txt", b"/\xff.bak"),
        (r"/(\w+)/\1", b"/ab/ab", b"/ab/ac"),
        (r"/(?<n>.)\k<n>", b"/aa", b"/ab"),
        (r"/(a(?i)b|c)d", b"/Cd", b"/cD"),
        (r"/(?-s).+", b"/a\rb", b"/a\nb"),
        (r"/a\d/b", b"/a1/b", b"/ad/b"),
        (r"\/a\/b", b"/a/b", b"/a"),
        // Only the first alternative is anchored at the start, and only the last at the end.
        (r"/a/b/one|two", b"/a/b/xtwo", b"/a/two"),
        // A pattern is tried only inside its first three plain directories.
        (r"/a/b/?c?", b"/a/b/c", b"/a/b"),
        (r"/a/b/c/d/?", b"/a/b/c/d", b"/a/b/c"),
        // libselinux refuses this one.
        ("/é+", "/éé".as_bytes(), b"/\xc3\xa9\xa9"),
    ];
    for (pattern, hit, miss) in cases {
        assert!(matches(pattern, hit), "{pattern}");
        assert!(!matches(pattern, miss), "{pattern}");
    }
}

#[test]
fn only_some_escapes_leave_a_path_plain() {
    for (pattern, path, is_plain) in [
        (r"/a\.\-\_\,\]", "/a.-_,]", true),
        (r"/a\@", "/a@", false),
        (r"/a\\", r"/a\", false),
        ("/a]", "/a]", false),
        ("/a}", "/a}", false),
    ] {
        let contexts = FileContexts::parse(&format!("{pattern} u:r:t\n/.* <<none>>")).unwrap();
        assert!(matches(pattern, path.as_bytes()));
        let label = contexts.lookup(path.as_bytes(), None);
        assert_eq!(label.is_some(), is_plain, "{pattern}");
    }
}

#[test]
fn what_is_not_understood_is_refused() {
    for (pattern, cause) in [
        ("/a{,2}", "10.43"),
        ("/a)", "unopened group"),
        ("/[a", "unclosed class"),
        (r"/[\d-z]", "invalid range"),
        ("/[:digit:]", "brackets of its own"),
        ("/[é]", "only ASCII"),
        ("*.log", "follows nothing"),
        (r"/\x{100}", "no byte"),
        (r"/\Qa", r"no \E"),
        (r"/\u0041", r"\u is not supported"),
        (r"/\pL", r"\p is not supported"),
        (r"/(?u)a", "(?u is not supported"),
        (r"/(a)(?1)", "(?1 is not supported"),
        (r"/(a)?(?(1)b)", "(?( is not supported"),
        (r"/(*ACCEPT)", "(* is not supported"),
        (r"/\1(a)", "an earlier group"),
        (r"/(?<=a+)", "no fixed length"),
        (r"/(?=((?=.*a).)*)", "repeated inside another"),
        (&format!("/{}", "(".repeat(4000)), "nested"),
    ] {
        let message = refusal(&format!("{pattern} u:r:t"));
        assert!(message.contains(cause), "{message}");
    }
    let deep = format!("/{}a{}", "(b|c?".repeat(32), ")+".repeat(32));
    assert!(matches(&deep, b"/a"));
}

#[test]
fn a_pattern_that_takes_too_long_leaves_the_inode_denied() {
    let text = "/.* system_u:object_r:data_t:s0\n/((?!b)a|a(?!b))*[bc] <<none>>";
    let contexts = FileContexts::parse(text).unwrap();
    let path = format!("/{}", "a".repeat(60));
    let result = contexts.try_lookup(path.as_bytes(), None);
    assert!(matches!(result, Err(Error::SlowPattern(_))), "{result:?}");
    assert_eq!(contexts.lookup(path.as_bytes(), None), None);

    let host = Host::new(Config::embedded().file_contexts(contexts));
    let (hooks, inode) = (host.stack.hooks(), host.bare_inode(FileType::Regular));
    let (dentry, root) = (Dentry::new(path.as_bytes(), &inode), host.task(ROOT));
    assert_eq!(hooks.d_instantiate(&dentry, None), DENIED);
    assert_eq!(hooks.inode_permission(&root, &dentry, Access::READ), DENIED);
}

#[test]
fn an_ordinary_pattern_answers_for_any_path() {
    let path = format!("/{}", "a".repeat(20_000));
    let pattern = "/(a|aa|a*)*[ab]{200}";
    assert!(matches("/(a|aa|a*)*(b{200})?", path.as_bytes()));
    assert!(!matches(pattern, format!("{}c", &path[..1000]).as_bytes()));
}

#[test]
fn small_files_cannot_take_much_memory() {
    assert!(refusal(&"/a{1500} u:r:t\n".repeat(2000)).contains("counted repeats so far"));
    assert!(refusal(&"/(?!a)b{999} u:r:t\n".repeat(100)).contains("need backtracking"));

    let (pattern, path) = ("(.)".repeat(1300), "a".repeat(1300));
    let (matched, allocated) = measure(|| matches(&pattern, path.as_bytes()));
    assert!(matched);
    assert!(allocated < 16 << 20, "allocated {allocated} bytes");
}

#[test]
fn a_look_up_compiles_only_the_lines_that_could_match() {
    let lines = (0..10_000).map(|n| format!("/.*/a{n}(/.*)? u:r:t{n}:s0\n"));
    let contexts = FileContexts::parse(&String::from_iter(lines)).unwrap();
    let (label, allocated) = measure(|| contexts.lookup(b"/x/a7/y", None));
    assert_eq!(label, Some("u:r:t7:s0"));
    assert!(allocated < 1 << 20, "allocated {allocated} bytes");
}
