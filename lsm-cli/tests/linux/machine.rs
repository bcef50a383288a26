//! What the kernel under the mount decides by its release, its settings or its own modules.
//!
//! `differences.txt` holds for one such behaviour. Where the kernel has another, the cases that
//! depend on it are left out and counted.

use crate::differences::matches;
use crate::operations::Operation;
use crate::parts::{Case, Who};

/// Operations that FUSE passes on otherwise before a release of Linux.
const SINCE: [((u32, u32), &str); 4] = [
    // The kernel passed the call on as it was.
    ((5, 13), "ioctl_getflags"),
    // FUSE had no request for it.
    ((6, 1), "tmpfile"),
    // The kernel did not yet refuse a stranger's change of an access control list.
    ((6, 2), "setxattr_*acl,removexattr_acl"),
    // A file that bypasses the page cache could have no shared mapping.
    ((6, 6), "mmap_w,mmap_append"),
];

/// A case to run without the mount, the result that the list assumes, and what depends on that.
#[rustfmt::skip]
const PROBES: [(&str, Who, &str, &str); 4] = [
    // fs.protected_hardlinks.
    ("link_suid",         Who::Other, "EPERM", "link_*"),
    // Most kernels ask CAP_SYS_ADMIN to change a label, and some only that one owns the file.
    ("relabel_f",         Who::Owner, "ok",    "relabel_*,removexattr_label"),
    ("relabel_f",         Who::Other, "EPERM", "relabel_*,removexattr_label"),
    // Linux 6.1 with its BPF module asks no capability for these.
    ("setxattr_security", Who::Owner, "EPERM", "setxattr_security,removexattr_security,removexattr_cap"),
];

pub fn probes() -> [Case; PROBES.len()] {
    PROBES.map(|(name, who, ..)| Case::new(Operation::named(name), who, ""))
}

/// The patterns of the operations that cannot be compared.
pub struct Machine(Vec<&'static str>);

impl Machine {
    /// Takes the kernel's release, and what `job/calls.c` printed for the probes.
    pub fn new(release: &str, probed: &str) -> Self {
        let numbers = release.split(|letter: char| !letter.is_ascii_digit());
        let mut numbers = numbers.map(|number| number.parse().expect(release));
        let release = (numbers.next().unwrap(), numbers.next().unwrap());
        let too_old = SINCE.iter().filter(|(since, _)| release < *since);
        let results = probed.lines().map(|line| line.split([' ', '@']).nth(2));
        let probes = PROBES.iter().zip(results);
        let otherwise = probes.filter(|((_, _, assumed, _), result)| *result != Some(assumed));
        let patterns = too_old.map(|(_, pattern)| *pattern);
        Self(Vec::from_iter(
            patterns.chain(otherwise.map(|((.., pattern), _)| *pattern)),
        ))
    }

    pub fn can_compare(&self, case: &Case) -> bool {
        !(self.0.iter()).any(|pattern| matches(pattern, case.operation.name))
    }
}
