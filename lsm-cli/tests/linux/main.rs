//! `lsm mount` beside Linux: the same operations under the same policy, audit rules and programs.
//!
//! | File | Holds |
//! |---|---|
//! | `operations.txt` | The operations |
//! | `parts.rs` | Who runs them, and under what, in each test |
//! | `answers/` | What Linux did, on ext4 |
//! | `differences.txt` | Where the mount does otherwise, and why |
//! | `job/` | What runs the cases, here or in a guest |
//!
//! A test fails on a difference that is not listed, and on a listed one that has gone. It leaves
//! its logs and the mount's answers in `target/tmp/linux`. The tests need x86-64, root, `/dev/fuse`,
//! a loop device, and the packages in `.ci/packages/linux`.
//!
//! ```sh
//! cargo test -p lsm-cli --test linux -- --ignored
//! LSM_RECORD=6.12 cargo test -p lsm-cli --test linux -- --ignored   # asks that Linux again first
//! LSM_MOUNT_ON=6.1 cargo test -p lsm-cli --test linux -- --ignored  # the mount in a guest: slow
//! ```
//!
//! Only a guest's kernel is ever given a policy, a rule or a program.

#![cfg(target_arch = "x86_64")]

mod answers;
mod differences;
mod job;
mod logs;
mod machine;
mod operations;
mod parts;

use std::io::{self, Write};

use differences::List;
use job::Job;
use parts::Part;

fn compare(part: Part) {
    let linux = answers::of_linux(part);
    let job = Job::new(part, "mount");
    let mount = job.through_mount();
    let cases: Vec<_> = part.plans().into_iter().flat_map(|p| p.cases).collect();
    assert!(
        cases.len() == linux.len() && cases.iter().all(|case| linux.contains_key(&case.name())),
        "the cases have changed: record Linux's answers again"
    );

    let machine = job.machine();
    let (mut compared, mut left_out) = (Vec::new(), 0);
    for case in &cases {
        let name = case.name();
        match machine.can_compare(case) {
            true => compared.push((&linux[&name], &mount[&name], name)),
            false => left_out += 1,
        }
    }
    let differ = compared.iter().filter(|(linux, mount, _)| linux != mount);
    let is_ok = |answer: &[String]| answer.first().is_some_and(|result| result == "ok");
    let allowed = (differ.clone()).filter(|(linux, mount, _)| !is_ok(linux) && is_ok(mount));
    let mut totals = format!(
        "{}: {} of {} differ",
        part.title(),
        differ.count(),
        compared.len()
    );
    if part.has_results() {
        totals += &format!(", {} allowed only by the mount", allowed.count());
    }
    if left_out > 0 {
        totals += &format!("; {left_out} more depend on this kernel (see machine.rs)");
    }
    // Unlike `println!`, this is shown when the test passes.
    io::stdout().write_all((totals + "\n").as_bytes()).unwrap();

    let list = List::parse(include_str!("differences.txt"));
    let mut faults = list.needless(part.name(), linux);
    faults.extend(list.unexplained(part.name(), compared));
    assert!(faults.is_empty(), "differences.txt:\n{}", faults.join("\n"));
}

macro_rules! tests {
    ($($name:ident: $part:ident,)*) => {$(
        #[test]
        #[ignore = "needs root, /dev/fuse and the packages in .ci/packages/linux"]
        fn $name() {
            compare(Part::$part);
        }
    )*};
}

tests! {
    audit_rules_fire: Audit,
    bpf_denying_one_hook: Denying,
    bpf_guards_on_arguments: Guards,
    bpf_hooks_and_arguments: Hooks,
    selinux_allowed_everything: Allowed,
    selinux_dontaudit: Dontaudit,
    selinux_lacking_one_permission: Lacking,
    selinux_permissions_asked_for: Permissions,
}
