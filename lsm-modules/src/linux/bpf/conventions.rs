//! What the loader takes for granted on the standard hooks, by Linux's names.

use rustix::fs::OFlags;

use super::structs::files::FILE;
use crate::OpenFlags;
use crate::bpf::schema::{Conventions, Partial};

/// The hooks of Linux 6.12.
const LINUX_HOOKS: &str = include_str!("linux_hooks.txt");
const CURRENT: &str = "current";

/// `docs/bpf-linux.md` has the same lists of comparisons and of missing bits.
pub struct Linux;

impl Conventions for Linux {
    fn has_hook(&self, name: &str) -> bool {
        LINUX_HOOKS
            .split_ascii_whitespace()
            .any(|hook| hook == name)
    }

    fn result_of(&self, helper: u32) -> Option<(&'static str, &'static str)> {
        const GET_CURRENT_TASK: u32 = 35;
        const GET_CURRENT_TASK_BTF: u32 = 158;
        matches!(helper, GET_CURRENT_TASK | GET_CURRENT_TASK_BTF)
            .then_some((CURRENT, "task_struct"))
    }

    /// These are part of Linux's interface to user space.
    fn has_fixed_layout(&self, record: &str) -> bool {
        matches!(
            record,
            "sockaddr" | "sockaddr_in" | "sockaddr_in6" | "sockaddr_un" | "in_addr" | "in6_addr"
        )
    }

    fn are_comparable(&self, a: &[&str], b: &[&str]) -> bool {
        is_listed(a, b) || is_listed(b, a)
    }

    fn partial_members(&self, record: &str) -> Vec<Partial> {
        const FMODE_READ_WRITE: u32 = 3;
        let members = FILE.layout().filter(|_| record == FILE.name);
        let partial = members.filter_map(|(offset, member)| {
            let missing = match member.name {
                "f_mode" => !(FMODE_READ_WRITE | OpenFlags::EXEC.bits()),
                "f_flags" => OFlags::LARGEFILE.bits(),
                _ => return None,
            };
            Some(Partial {
                bytes: offset as i32..(offset + member.ty.size()) as i32,
                missing: missing.into(),
            })
        });
        partial.collect()
    }
}

fn is_listed(a: &[&str], b: &[&str]) -> bool {
    match (a, b) {
        (["p"], [CURRENT]) => true,
        _ if is_directory(a) && is_directory(b) => true,
        ([file @ .., "f_inode"], [same @ .., "dentry", "d_inode"]) => file == same,
        ([.., "d_parent"], _) => first_name(a) == first_name(b),
        _ => false,
    }
}

/// Whether a route leads to the inode of a directory that the hook was given, or of a name's.
fn is_directory(route: &[&str]) -> bool {
    match route {
        [dir] | [dir, "dentry", "d_inode"] => dir.ends_with("dir"),
        [name, "d_parent", "d_inode"] => name.ends_with("dentry"),
        _ => false,
    }
}

/// The dentry from which a walk up the directories started.
fn first_name<'a>(mut route: &'a [&'a str]) -> &'a [&'a str] {
    while let [below @ .., "d_parent"] = route {
        route = below;
    }
    route
}
