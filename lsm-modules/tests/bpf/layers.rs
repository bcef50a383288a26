//! The engine knows no host, and its imports run one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A module's path, from the root of the crate.
type Module = Vec<String>;

/// The code of each module in `folder`, without comments.
fn read(folder: &Path, parent: &[String], sources: &mut BTreeMap<Module, String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let mut module = parent.to_vec();
        module.extend(path.file_stem().map(|stem| stem.to_str().unwrap().into()));
        if path.is_dir() {
            read(&path, &module, sources);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            module.pop_if(|name| name == "mod");
            let text = fs::read_to_string(path).unwrap();
            let code = text.lines().filter_map(|line| line.split("//").next());
            sources.insert(module, code.collect::<Vec<_>>().join(" "));
        }
    }
}

/// Adds each path of the tree at the start of `text`, such as `a::{b, c::d}`, and returns the rest.
fn tree<'a>(text: &'a str, mut path: Module, paths: &mut Vec<Module>) -> &'a str {
    let text = text.trim_start();
    if let Some(mut rest) = text.strip_prefix('{') {
        loop {
            rest = tree(rest, path.clone(), paths);
            let (before, after) = rest.split_at(rest.find([',', '}']).unwrap() + 1);
            if before.ends_with('}') {
                return after;
            }
            rest = after;
        }
    }
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_');
    let (name, rest) = text.split_at(end.unwrap_or(text.len()));
    match name {
        "" => return rest,
        "crate" => path.clear(),
        "super" => drop(path.pop()),
        "self" => {}
        _ => path.push(name.into()),
    }
    match rest.strip_prefix("::") {
        Some(rest) => tree(rest, path, paths),
        None => {
            paths.push(path);
            rest
        }
    }
}

/// What each module of `bpf` names: one of its modules, or an item of the crate's root.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let mut sources = BTreeMap::new();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/bpf");
    read(&folder, &["bpf".into()], &mut sources);
    let imports = |(module, code): (&Module, &String)| {
        let (mut paths, mut rest) = (Vec::new(), code.as_str());
        let starts = ["crate::", "super::", "self::"];
        while let Some(at) = starts.iter().filter_map(|start| rest.find(start)).min() {
            rest = tree(&rest[at..], module.clone(), &mut paths);
        }
        let owner = |mut path: Module| {
            while path.len() > 1 && !sources.contains_key(&path) {
                path.pop();
            }
            (path != *module).then(|| path.join("::"))
        };
        (
            module.join("::"),
            paths.into_iter().filter_map(owner).collect(),
        )
    };
    sources.iter().map(imports).collect()
}

/// As in `bpf/mod.rs`, from the bottom.
const LAYERS: [&[&str]; 9] = [
    &["address", "error", "limits", "size"],
    &["isa", "maps", "types"],
    &["schema"],
    &["check"],
    &["run"],
    &["loaded"],
    &["load"],
    &["own"],
    &["config"],
];

#[test]
fn no_import_runs_back_up() {
    let layer = |module: &str| {
        let name = module.strip_prefix("bpf::")?.split("::").next()?;
        LAYERS.iter().position(|layer| layer.contains(&name))
    };
    let mut imports = imports();
    // The root puts the adapter's names where users look for them, and gives `Config` its default.
    assert!(imports.remove("bpf").unwrap().contains("linux"));
    assert!(imports.get_mut("bpf::config").unwrap().remove("bpf"));
    for (module, used) in &imports {
        let own = layer(module).unwrap();
        let allowed = |used: &&String| {
            ["Errno", "base"].contains(&&used[..]) || layer(used).is_some_and(|other| other <= own)
        };
        assert_eq!(used.iter().find(|used| !allowed(used)), None, "in {module}");
    }
}

#[test]
fn the_engine_has_no_circle() {
    let mut imports = imports();
    imports.retain(|module, _| module.starts_with("bpf::"));
    assert!(imports["bpf::run::jit::translate"].contains("bpf::run::jit::runtime"));
    let is_leaf = |used: &BTreeSet<_>, all: &BTreeMap<_, _>| {
        !used.iter().any(|m: &String| all.contains_key(m))
    };
    while let Some((leaf, _)) = imports.iter().find(|(_, used)| is_leaf(used, &imports)) {
        imports.remove(&leaf.clone());
    }
    assert!(imports.is_empty(), "a circle is among {:?}", imports.keys());
}
