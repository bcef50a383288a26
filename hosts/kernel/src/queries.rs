//! Puts questions to the hooks, for `.ci/kernel` to compare the answers with libsepol's.

#![forbid(unsafe_code)]

use alloc::boxed::Box;
use alloc::collections::btree_map::{BTreeMap, Entry};
use alloc::format;
use alloc::vec::Vec;
use core::error::Error;
use core::sync::atomic::Ordering::Relaxed;

use lsm_modules::selinux::Server;

use crate::security::Security;
use crate::selinux::QUIET;

/// Each line has two contexts, a class and some permissions. Its answer is those that are allowed,
/// and those that are denied with no report.
pub fn answer(server: &Server, queries: &str) -> Result<(), Box<dyn Error>> {
    QUIET.store(true, Relaxed);
    let policy = server.policy();
    let mut known = BTreeMap::new();
    for line in queries.lines() {
        let [source, target, class, names] = Vec::from_iter(line.split('\t'))[..] else {
            return Err(format!("`{line}` does not have four columns").into());
        };
        let (Ok(source), Ok(target)) = (server.sid(source), server.sid(target)) else {
            println!("answer: invalid");
            continue;
        };
        if policy.class(class).is_err() {
            println!("answer: unknown-class");
            continue;
        }
        if let Entry::Vacant(entry) = known.entry((class, names)) {
            let find = |name| Ok((name, server.permissions(class, &[name])?));
            let found: Result<Vec<_>, Box<dyn Error>> =
                names.split_terminator(',').map(find).collect();
            entry.insert(found?);
        }
        let (mut allowed, mut hidden) = (Vec::new(), Vec::new());
        for (index, &(name, wanted)) in known[&(class, names)].iter().enumerate() {
            // The first call fills the cache for the class. From then on it has no answer only for
            // a denial that would be reported, and those are slow under emulation.
            let is_quiet = || server.check_cached(source, target, wanted).is_some();
            if index == 0 || is_quiet() {
                match Security::access(source, target, wanted) {
                    Ok(()) => allowed.push(name),
                    Err(_) if is_quiet() => hidden.push(name),
                    Err(_) => {}
                }
            }
        }
        println!("answer: {}\t{}", allowed.join(","), hidden.join(","));
    }
    Ok(())
}

pub fn invert_booleans(server: &Server) -> Result<(), lsm_modules::selinux::Error> {
    let policy = server.policy();
    let inverted = policy.booleans().map(|(name, value)| (name, !value));
    server.set_booleans(&Vec::from_iter(inverted))
}
