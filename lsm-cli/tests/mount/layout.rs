//! The server's imports run one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// The text of a file, or of all the files in a folder, with the paths to the server's other
/// modules all spelt `crate::mount::`.
fn text_of(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(files) => files
            .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
            .collect(),
        Err(_) => fs::read_to_string(path)
            .unwrap()
            .replace("use super::*", "")
            .replace("super::", "crate::mount::"),
    }
}

#[test]
fn the_server_has_no_import_circle() {
    let mut imports = BTreeMap::new();
    for entry in fs::read_dir("src/mount").unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let text = text_of(&path);
        let used = text.split("crate::").skip(1).map(|rest| {
            let rest = rest.strip_prefix("mount::").unwrap_or(rest);
            rest.split([':', ';', '(']).next().unwrap().to_owned()
        });
        imports.insert(name, used.collect::<BTreeSet<_>>());
    }
    assert!(imports["tree"].contains("nodes"), "{imports:?}");
    // An item of a parent module is no file here, so whatever uses one is left over too.
    let mut sound = BTreeSet::from(["boot_error".to_owned()]);
    while let Some((name, _)) = imports.iter().find(|(_, used)| used.is_subset(&sound)) {
        let name = name.clone();
        imports.remove(&name);
        sound.insert(name);
    }
    assert!(imports.is_empty(), "{imports:?}");
}
