//! What the loader takes for granted on the standard hooks, by Linux's names.

const CURRENT: &str = "current";

/// The name for what a helper returns a pointer to, and its struct.
pub fn result_of(helper: u32) -> Option<(&'static str, &'static str)> {
    const GET_CURRENT_TASK: u32 = 35;
    const GET_CURRENT_TASK_BTF: u32 = 158;
    matches!(helper, GET_CURRENT_TASK | GET_CURRENT_TASK_BTF).then_some((CURRENT, "task_struct"))
}

/// Whether a struct is part of Linux's interface to user space, and so is the same in every header.
pub fn has_fixed_layout(record: &str) -> bool {
    matches!(
        record,
        "sockaddr" | "sockaddr_in" | "sockaddr_in6" | "sockaddr_un" | "in_addr" | "in6_addr"
    )
}

/// Whether two pointers are equal here exactly when they are in Linux. Each is given by the names
/// of the pointers that lead to it. `docs/bpf-linux.md` has the same list.
pub fn are_comparable(a: &[&str], b: &[&str]) -> bool {
    is_listed(a, b) || is_listed(b, a)
}

fn is_listed(a: &[&str], b: &[&str]) -> bool {
    match (a, b) {
        (["old_dir"], ["new_dir"]) | (["p"], [CURRENT]) => true,
        ([name, "d_parent", "d_inode"], [dir] | [dir, "dentry", "d_inode"]) => {
            name.ends_with("dentry") && dir.ends_with("dir")
        }
        ([file @ .., "f_inode"], [same @ .., "dentry", "d_inode"]) => file == same,
        ([.., "d_parent"], _) => first_name(a) == first_name(b),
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
