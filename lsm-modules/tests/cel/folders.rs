//! Which files of a folder are rules.

use std::fs;
use std::path::Path;

use lsm_modules::cel::Interface;

use crate::host::{Kv, rule};

/// Writes a file whose one rule is named after it.
fn write(folder: &Path, name: &str) {
    fs::write(folder.join(name), rule(name, "set", "deny", "true")).unwrap();
}

fn names(path: &Path) -> Result<Vec<String>, String> {
    let rules = Interface::of::<Kv>()
        .open(path)
        .map_err(|e| e.to_string())?;
    Ok(rules.iter().map(|rule| rule.name().into()).collect())
}

#[track_caller]
fn assert_refused(path: &Path, words: &[&str]) {
    let error = names(path).unwrap_err();
    assert!(words.iter().all(|words| error.contains(words)), "{error}");
}

#[test]
fn files_run_in_the_order_of_their_names_and_leftovers_are_ignored() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    assert_refused(path, &["no *.toml file"]);
    for name in
        "a.toml~ #a.toml# .a.toml.swp ._a.toml a.toml.bak a.toml.dpkg-old README.md".split(' ')
    {
        write(path, name);
    }
    assert_refused(path, &["no *.toml file"]);
    for name in ["b.toml", "20-x.TOML", "a.toml", "10-x.toml"] {
        write(path, name);
    }
    fs::write(path.join("c.toml"), "rule = []").unwrap();
    let expected = ["10-x.toml", "20-x.TOML", "a.toml", "b.toml"];
    assert_eq!(names(path).unwrap(), expected);
    assert_eq!(names(&path.join("a.toml.bak")).unwrap(), ["a.toml.bak"]);
}

#[test]
fn nothing_that_may_be_rules_is_skipped_in_silence() {
    for name in ["b.tml", "b.toml.txt", "b", "b.yaml"] {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), "a.toml");
        write(folder.path(), name);
        assert_refused(folder.path(), &[&format!("{name}: "), "end in .toml"]);
    }
    let folder = tempfile::tempdir().unwrap();
    let (path, other) = (folder.path(), folder.path().join("b.toml"));
    write(path, "a.toml");
    fs::write(&other, "").unwrap();
    assert_refused(path, &["b.toml:1:1", "no `[[rule]]`"]);
    fs::copy(path.join("a.toml"), &other).unwrap();
    assert_refused(path, &["b.toml:2:9: `a.toml` already", "a.toml:2:9;"]);
    fs::write(&other, " ".repeat((4 << 20) - 1)).unwrap();
    assert_refused(path, &["b.toml: ", "4 MiB in all"]);
    fs::remove_file(&other).unwrap();
    fs::create_dir(path.join("team")).unwrap();
    assert_refused(path, &["team: only plain files"]);
    assert_refused(&path.join("missing.toml"), &["missing.toml: "]);
}

#[test]
fn a_folder_has_at_most_ten_thousand_entries_ignored_ones_included() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    write(path, "a.toml");
    for n in 1..10_000 {
        fs::File::create(path.join(format!(".{n}"))).unwrap();
    }
    assert_eq!(names(path).unwrap(), ["a.toml"]);
    write(path, "b.toml");
    assert_refused(path, &["at most 10,000 entries"]);
}

#[test]
#[cfg(unix)]
fn a_config_maps_links_are_followed_once() {
    use std::os::unix::fs::symlink;

    let folder = tempfile::tempdir().unwrap();
    let (path, data) = (folder.path(), "..2026_01_01_00_00_00.1");
    fs::create_dir(path.join(data)).unwrap();
    write(&path.join(data), "a.toml");
    symlink(data, path.join("..data")).unwrap();
    symlink("..data/a.toml", path.join("a.toml")).unwrap();
    // Emacs's lock is a link to nowhere.
    symlink("ann@host.1", path.join(".#a.toml")).unwrap();
    assert_eq!(names(path).unwrap(), ["a.toml"]);

    symlink("..data/b.toml", path.join("b.toml")).unwrap();
    assert_refused(path, &["b.toml: "]);
}
