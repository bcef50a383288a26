//! Comparisons of the directories that a hook was given, as they come out in a run.

use std::sync::Arc;

use lsm_core::{Blobs, Stack};
use lsm_modules::bpf::Config;
use lsm_modules::*;

use crate::{build, check_all, loader};

fn inode(mode: u32, ino: u64) -> Arc<Inode> {
    let mut stat = Stat::new(Mode(mode), Uid::ROOT, Gid(0));
    let dev = Dev::new(8, 1);
    stat.id = Some(FileId { dev, ino });
    Arc::new(Inode::new(&stat, Blobs::empty()))
}

/// Answers for `/etc` with another `Inode` than the hook is given.
struct Details;

impl TaskDetails for Details {
    fn directory(&self, _: &Task, path: &[u8]) -> Option<Arc<Inode>> {
        (path == b"/etc").then(|| inode(0o40_755, 1))
    }
}

#[test]
#[ignore = "needs clang"]
fn two_directories_are_equal_when_they_are_one() {
    const OLD: &str = "old->d_parent->d_inode";
    const NEW: &str = "new->d_parent->d_inode";
    const FROM: &str = "from->dentry->d_inode";
    const TO: &str = "to->dentry->d_inode";
    let hooks: [(_, _, &[_], _); 4] = [
        (
            "inode_rename",
            "struct inode *from, D old, struct inode *to",
            &["from", OLD],
            "to",
        ),
        (
            "path_rename",
            "struct path *from, D old, struct path *to",
            &[FROM, OLD],
            TO,
        ),
        ("inode_link", "D old, struct inode *to", &[OLD], "to"),
        ("path_link", "D old, struct path *to", &[OLD], TO),
    ];
    let cases = hooks.iter().flat_map(|&(hook, head, sources, to)| {
        (sources.iter()).flat_map(move |from| [to, NEW].map(|to| (hook, head, from, to)))
    });
    let mut task = Task::new(Pid(1), Cred::new(Uid::ROOT, Gid(0)), Blobs::empty());
    task.details = Some(Arc::new(Details));
    let (etc, var) = (inode(0o40_755, 1), inode(0o40_755, 2));
    let old = File::new(
        "/etc/a",
        inode(0o100_644, 3),
        OpenFlags::RDWR,
        Blobs::empty(),
    );
    check_all(cases, |(hook, head, from, to)| {
        let source = format!(
            r#"typedef struct dentry *D;
            SEC("lsm/{hook}") int BPF_PROG(p, {head}, D new) {{ return {from} == {to} ? 0 : -13; }}"#
        );
        let stack = Stack::<Security>::builder().module_with(|cx| Config::new().init(cx));
        let (stack, object) = (stack.build().unwrap(), loader().load(&build("-g", &source)));
        let _link = object.unwrap().attach(&stack).unwrap();
        let (hooks, old) = (stack.hooks(), old.dentry());
        let found = [(&etc, b"/etc/b"), (&var, b"/var/b")].map(|(dir, path)| {
            match hook.ends_with("link") {
                true => hooks.inode_link(&task, &old, dir, path),
                false => hooks.inode_rename(&task, &etc, &old, dir, path, None),
            }
        });
        (found == [Ok(()), Err(Errno::EACCES)], format!("{found:?}"))
    });
}

#[test]
#[ignore = "needs clang"]
fn a_directory_that_cannot_be_told_from_another_faults() {
    let source = r#"SEC("lsm/inode_link") int BPF_PROG(p, struct dentry *old, struct inode *to)
        { return old->d_parent->d_inode == to ? -13 : 0; }"#;
    let stack = Stack::<Security>::builder().module_with(|cx| Config::new().init(cx));
    let (stack, object) = (stack.build().unwrap(), loader().load(&build("-g", source)));
    let _link = object.unwrap().attach(&stack).unwrap();

    let mut task = Task::new(Pid(1), Cred::new(Uid::ROOT, Gid(0)), Blobs::empty());
    task.details = Some(Arc::new(Details));
    let unnumbered = Inode::new(
        &Stat::new(Mode(0o40_755), Uid::ROOT, Gid(0)),
        Blobs::empty(),
    );
    let file = inode(0o100_644, 3);
    let old = Dentry::new(b"/etc/a", &file);
    let verdict = stack
        .hooks()
        .inode_link(&task, &old, &unnumbered, b"/etc/b");
    assert_eq!(verdict, Err(Errno::EPERM));
}
