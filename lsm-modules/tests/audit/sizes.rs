//! Very large rule files.

use std::fs::File;

use lsm_modules::audit::{Error, RuleSet};

use crate::host::rules;

#[test]
fn problems_after_the_first_hundred_are_only_counted() {
    let bad = "x\n".repeat(50_000);
    let Err(Error::Rules(refused)) = RuleSet::parse(format!("-c\n{bad}")) else {
        panic!("the lines were accepted");
    };
    let waived = rules(&format!("-i\n{bad}-w /a"));
    assert_eq!(waived.rules().count(), 1);
    let skipped = rules(&"-l\n".repeat(50_000)).warnings();
    let shadowed: String = (0..=50_000).map(|n| format!("-w /a -k {n}\n")).collect();
    for problems in [
        &refused,
        waived.waived(),
        &skipped,
        &rules(&shadowed).warnings(),
    ] {
        assert_eq!(problems.len(), 101);
        let last = problems[100].to_string();
        assert!(last.ends_with("there are 49900 more"), "{last}");
    }
}

#[test]
fn a_folder_has_a_limit_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    for number in 0..200 {
        let file = File::create(folder.path().join(format!("{number}.rules"))).unwrap();
        file.set_len(15_000_000).unwrap();
    }
    let error = RuleSet::load(folder.path()).unwrap_err().to_string();
    assert!(error.ends_with("at most 64 MiB in all"), "{error}");
}

#[test]
fn a_full_set_is_emptied_key_by_key() {
    let watches = (0..65_000).map(|n| format!("-w /{n} -k k{n} -k all\n"));
    let mut set = rules(&watches.collect::<String>());
    let error = set.apply("-w /more").unwrap_err().to_string();
    assert!(error.ends_with("already 65000 rules"), "{error}");
    let deletions: String = (1..65_000).map(|n| format!("-D -k k{n}\n")).collect();
    set.apply(deletions).unwrap();
    assert_eq!(set.to_string(), "-w /0 -p rwxa -k k0 -k all\n");
    set.apply("-D -k all").unwrap();
    assert_eq!(set.rules().count(), 0);
}

#[test]
fn deep_paths_have_a_limit_in_all() {
    let deep = "/a".repeat(1999);
    let watches: String = (0..1000).map(|n| format!("-w /{n}{deep}\n")).collect();
    let mut set = rules(&watches);
    assert_eq!(set.warnings(), []);
    let error = set.apply("-w /more").unwrap_err().to_string();
    assert!(error.ends_with("2000000 components in all"), "{error}");
    set.apply(format!("-W /0{deep}\n-w /more")).unwrap();
}
