//! Labels for paths, compared with libselinux's.

use crate::tools::{debian, peer, seed};
use fastrand::Rng;
use lsm_modules::selinux::FileContexts;
use lsm_modules::{FileType, Mode};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// A path that a pattern is likely to match, or narrowly to miss.
fn path_like(rng: &mut Rng, pattern: &str) -> Vec<u8> {
    let fillers = ["", "x", "a/b", "1", "lib.so.2", ".conf", "é", "a b"];
    let mut path = pattern.to_owned();
    while let Some(open) = path.rfind(['(', '[']) {
        let Some(len) = path[open..].find([')', ']']) else {
            break;
        };
        let (inside, rest) = (&path[open + 1..open + len], &path[open + len + 1..]);
        let chosen = match path.as_bytes()[open] {
            _ if rest.starts_with(['?', '*']) && rng.bool() => "",
            b'[' if inside.starts_with('^') => "q",
            b'[' => &inside[..1],
            _ => rng.choice(Vec::from_iter(inside.split('|'))).unwrap(),
        };
        path = [
            &path[..open],
            chosen,
            rest.trim_start_matches(['?', '*', '+']),
        ]
        .concat();
    }
    let path = path
        .replace(".*", rng.choice(fillers).unwrap())
        .replace(".+", "y")
        .replace(['\\', '?'], "");
    let mut path = match rng.u8(..12) {
        0 => path.replacen("/usr/", "/", 1),
        1 => path
            .replacen("/run/", "/var/run/", 1)
            .replacen("/lib/", "/lib64/", 1),
        2 => path.replace('/', "//"),
        _ => path,
    }
    .into_bytes();
    match rng.u8(..20) {
        0 => path.push(b'/'),
        1 => path.push(b'\n'),
        2 => path.extend(b"/\xff\n/x"),
        3 => path.push(b'x'),
        4 => path.truncate(rng.usize(..=path.len()).max(1)),
        _ => {}
    }
    if path.is_empty() { b"/".into() } else { path }
}

/// Returns how many different answers there were.
fn assert_labels(file: &Path, patterns: &[&str], count: usize) -> usize {
    use FileType::*;
    let types = [
        None,
        Some(Regular),
        Some(Regular),
        Some(Regular),
        Some(Directory),
        Some(Symlink),
        Some(CharDevice),
        Some(BlockDevice),
        Some(Fifo),
        Some(Socket),
    ];
    let mut rng = Rng::with_seed(seed());
    let query = |_| {
        let pattern = rng.choice(patterns).unwrap();
        (path_like(&mut rng, pattern), rng.choice(types).unwrap())
    };
    let queries: Vec<_> = (0..count).map(query).collect();
    let line = |(path, kind): &(Vec<u8>, Option<FileType>)| {
        format!(
            "{} {}\n",
            kind.map_or(0, |kind| Mode::new(kind, 0).0),
            hex::encode(path)
        )
    };
    let answers = peer("label", file, &String::from_iter(queries.iter().map(line)));
    assert_eq!(answers.lines().count(), count);
    let contexts = FileContexts::open(file).unwrap();
    for ((path, kind), answer) in queries.iter().zip(answers.lines()) {
        let ours = contexts.lookup(path, *kind).unwrap_or("<<none>>");
        assert_eq!(ours, answer, "{} {kind:?}", path.escape_ascii());
    }
    BTreeSet::from_iter(answers.lines()).len()
}

#[test]
#[ignore = "needs Debian's policies and libselinux"]
fn file_contexts_match_on_debians_policy() {
    let file = debian("default", "file_contexts");
    let text = fs::read_to_string(&file).unwrap();
    let patterns: Vec<_> = text
        .lines()
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(assert_labels(&file, &patterns, 6000) > 700);
}

#[test]
#[ignore = "needs libselinux"]
fn unusual_file_contexts_match() {
    let patterns = [
        "/a/plain",
        "/a/dot\\.x",
        "/.*",
        "/a(/.*)?",
        "/a/b?",
        "/a/bc*",
        "/a/d{0,2}e",
        "/a/one|/b/two",
        "/top|/b/three",
        "/b/[0-9]+",
        "/b/\\d\\d",
        "/b/(x|y)z",
        "/b/[ab](c|d)",
        "/(c|d)/e",
        "/c/?",
        ".*\\.log",
        "/c/[^/]*",
        "/a/pl.in",
    ];
    let lines = |patterns: &[&str], tag: &str| -> String {
        patterns
            .iter()
            .enumerate()
            .map(|(n, pattern)| format!("{pattern} {} u:r:{tag}{n}_t\n", ["", "--", ""][n % 3]))
            .collect()
    };
    let dir = tempfile::tempdir().unwrap();
    let write = |name, text: String| fs::write(dir.path().join(name), text).unwrap();
    write("fc", lines(&patterns, "main") + "/a/none <<none>>\n");
    write("fc.homedirs", lines(&["/home/[^/]+", "/c/h.*"], "home"));
    write("fc.local", lines(&["/c/ho.*", "/b/7"], "local"));
    write("fc.subs", "/mine /theirs\n/jail /\n/mine/deep /c\n".into());
    write("fc.subs_dist", "/theirs /a\n/other /b\n".into());
    let more = [
        "/mine/plain",
        "/mine/deep/home",
        "/jail/a/b",
        "/jail",
        "/minefield",
        "/other/12",
        "/a/none",
        "/b/three",
        "/a/e",
        "/a/dde",
        "/a/x/b/two",
        "/b/two",
        "/home/me",
        "/c/hat",
    ];
    assert!(
        assert_labels(
            &dir.path().join("fc"),
            &[&patterns[..], &more].concat(),
            3000
        ) > 18
    );
}

/// Fragments that mean something special to PCRE2 or to Rust's engines.
const FRAGMENTS: &str = r"a a b b A 1 _ - < & ~ , : . . .* .+ * + ? *? +? ?? *+ ++ ?+ {2} {1,2} {0,1}+
    {2,} {0} { } {a} | | ^ $ ( ( ( ) ) ) ) (?: (?> (?= (?! (?<= (?<! (?<n> (?i) (?i: (?-i) (?m) (?-s) (?U)
    (?n) (?x) (?#a) (a|ab) (a*) (b?) (|a) (.) (?!a) (?=.b) (?<!a) (?<=a|b.) (?>a*) \1 \1 \2 \g{1} \k<n> [ [ [^ ] ] ]
    [ab] [^a] a-b && -- ~~ [:alpha:] [:^lower:] [:punct:] [: :] \d \D \w \W \s \S \h \H \v \V \R \N \C \b \B
    \A \G \z \Z \< \> \- \] \\ \Q \E \Qa.\E \n \r \x61 \x{e9} \xa \141 \12 \0 \o{55} \cJ \e";

#[test]
#[ignore = "needs libselinux"]
fn random_patterns_match() {
    const PATHS_EACH: usize = 40;
    let mut rng = Rng::with_seed(seed());
    let fragments = Vec::from_iter(FRAGMENTS.split_whitespace());
    let (mut lines, mut queries) = (Vec::new(), Vec::new());
    while lines.len() < 1500 {
        let parts = (0..rng.usize(1..7)).map(|_| *rng.choice(&fragments).unwrap());
        let pattern = String::from_iter(parts);
        // Each has a directory to itself, and none is a plain path.
        let directory = format!("/{}/", lines.len());
        let line = format!("{directory}x{{1}}(?s){pattern} u:r:t\n");
        if FileContexts::parse(&line).is_err() {
            continue;
        }
        // Not 0x85 or 0xa0: PCRE2's optimiser assumes that `\S` matches no `\v` or `\h`.
        let bytes = [pattern.as_bytes(), b"aaaaabbbAB1\n\n\r \x0b\xe9"].concat();
        for _ in 0..PATHS_EACH {
            let name = Vec::from_iter((0..rng.usize(..5)).map(|_| *rng.choice(&bytes).unwrap()));
            queries.push([directory.as_bytes(), b"x", &name].concat());
        }
        lines.push(line);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, lines.concat()).unwrap();
    let ask = |path| format!("0 {}\n", hex::encode(path));
    let answers = peer(
        "label",
        file.path(),
        &String::from_iter(queries.iter().map(ask)),
    );
    assert_eq!(answers.lines().count(), queries.len());
    assert!(answers.matches("u:r:t").count() > 2000);
    let contexts = FileContexts::open(&file).unwrap();
    let mut wrong = Vec::new();
    for (at, (path, answer)) in queries.iter().zip(answers.lines()).enumerate() {
        if contexts
            .try_lookup(path, None)
            .unwrap()
            .unwrap_or("<<none>>")
            != answer
        {
            let line = lines[at / PATHS_EACH].trim();
            wrong.push((line, format!("{} is {answer}", path.escape_ascii())));
        }
    }
    wrong.dedup_by_key(|(line, _)| *line);
    assert!(wrong.is_empty(), "{wrong:#?}");
}
