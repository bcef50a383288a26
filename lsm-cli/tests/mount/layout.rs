//! The server's imports run one way: among its folders, and among the files of each.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
}

/// What a file, or all the files in a folder, name by `crate::` or `super::`, as in `src/mount/disk/Item`.
fn imports_of(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        return entries(path).flat_map(|entry| imports_of(&entry)).collect();
    }
    let text = fs::read_to_string(path)
        .unwrap()
        .replace("use super::*", "");
    let parent = path
        .ancestors()
        .nth(if path.ends_with("mod.rs") { 2 } else { 1 });
    let mut imports = Vec::new();
    for (prefix, start) in [("crate::", Path::new("src")), ("super::", parent.unwrap())] {
        for rest in text.split(prefix).skip(1) {
            let is_end = |c: char| !c.is_alphanumeric() && !"_:".contains(c);
            imports.push(start.join(rest.split(is_end).next().unwrap().replace("::", "/")));
        }
    }
    imports
}

/// Gives how many imports there are between the entries of `folder`, and of the folders below.
fn check(folder: &Path) -> usize {
    let (mut imports, mut count) = (BTreeMap::new(), 0);
    for path in entries(folder).filter(|path| !path.ends_with("mod.rs")) {
        let name = path.file_stem().unwrap().to_owned();
        let used: BTreeSet<_> = imports_of(&path)
            .iter()
            .filter_map(|import| import.strip_prefix(folder).ok())
            .map(|inside| inside.iter().next().unwrap_or_default().to_owned())
            .filter(|used| *used != name)
            .collect();
        count += used.len() + if path.is_dir() { check(&path) } else { 0 };
        imports.insert(name, used);
    }
    // An item of the folder's own module is no entry, so whatever uses one is left over too.
    let mut sound = BTreeSet::new();
    while let Some((name, _)) = imports.iter().find(|(_, used)| used.is_subset(&sound)) {
        let name = name.clone();
        imports.remove(&name);
        sound.insert(name);
    }
    assert!(imports.is_empty(), "{}: {imports:?}", folder.display());
    count
}

#[test]
fn the_server_has_no_import_circle() {
    let server = Path::new("src/mount");
    assert!(check(server) > 30, "the imports were not found");
    for import in imports_of(server) {
        let allowed = ["src/mount", "src/boot_error", "src/loader_flags"];
        let is_below = allowed.iter().any(|start| import.starts_with(start));
        assert!(is_below, "{}", import.display());
    }
}
