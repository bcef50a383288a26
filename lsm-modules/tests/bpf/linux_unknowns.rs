//! What the host does not know never passes for NULL, or for any other value.

use std::sync::Arc;

use lsm_core::{Blobs, Stack};
use lsm_modules::bpf::{Fault, Object};
use lsm_modules::*;

use crate::host::*;
use crate::linux_values::{Details, inode};

type Outcome = (Result<(), Errno>, Option<Fault>);

const ALLOWED: Outcome = (Ok(()), None);
const DENIED: Outcome = (Err(Errno::EACCES), None);
const UNKNOWN: Outcome = (Err(Errno::EPERM), Some(Fault::Unknown));

fn run(
    object: &Object,
    program: &str,
    call: impl FnOnce(&Stack<Security>) -> Result<(), Errno>,
) -> Outcome {
    let (stack, program) = (stack(), object.program(program).unwrap());
    let before: Vec<_> = program.faults().collect();
    let _link = object.only(program.name()).unwrap().attach(&stack).unwrap();
    let verdict = call(&stack);
    let counted = program.faults().find(|count| !before.contains(count));
    (verdict, counted.map(|(fault, _)| fault))
}

fn open_as(task: &Task) -> impl Fn(&Stack<Security>) -> Result<(), Errno> {
    |stack| stack.hooks().file_open(task, &file("/etc/motd", 0))
}

#[test]
fn a_pointer_to_something_unknown_cannot_be_tested() {
    let (mut known, mut parent) = (task(), task());
    (parent.tgid, parent.ppid) = (Pid(7), Pid(1));
    known.exe = Some(Exe::new("/bin/vi", None));
    known.details = Details::of(Some(parent), 0o40_755);
    for object in on_each_engine("linux_unknowns") {
        let both = |program| [&known, &task()].map(|task| run(&object, program, open_as(task)));
        assert_eq!(both("by_program"), [DENIED, UNKNOWN]);
        for which in 0..9 {
            object.assign(&format!("which={which}")).unwrap();
            assert_eq!(both("direct"), [DENIED, UNKNOWN], "{which}");
            assert_eq!(both("probed"), [DENIED, UNKNOWN], "{which}");
        }
    }
}

#[test]
fn an_unknown_parameter_can_be_tested_only_if_linuxs_is_never_null() {
    let (t, file) = (&task(), file("/a", 0));
    let create = |s: &Stack<Security>| s.hooks().inode_init_security(t, None, &file.dentry());
    for o in &Vec::from_iter(on_each_engine("linux_unknowns")) {
        let receive = run(o, "sender", |s| s.hooks().socket_recvmsg(t, &socket(), 1));
        let kill = run(o, "info", |s| s.hooks().task_kill(t, t, Signal(9)));
        assert_eq!([receive, kill, run(o, "xattrs", create)], [UNKNOWN; 3]);
        let observed = run(o, "context", |s| {
            s.hooks().inode_getsecctx(&file.inode);
            Ok(())
        });
        assert_eq!(observed, (Ok(()), Some(Fault::Unknown)));
        let capable = run(o, "user_ns", |s| s.hooks().capable(t, Cap::KILL));
        assert_eq!([capable, run(o, "count", create)], [DENIED; 2]);
    }
}

#[test]
fn a_result_on_d_instantiate_is_ignored() {
    let file = file("/a", 0);
    for object in on_each_engine("linux_unknowns") {
        let call = |s: &Stack<Security>| s.hooks().d_instantiate(&file.dentry(), None);
        assert_eq!(run(&object, "seven", call), ALLOWED);
    }
}

#[test]
fn a_name_that_was_never_set_is_unknown() {
    struct Nameless;
    impl TaskDetails for Nameless {
        fn process(&self, task: &Task) -> Option<(Pid, Comm)> {
            Some((task.tgid, Comm::default()))
        }
    }
    let mut tasks = [task(), task(), task()];
    (tasks[1].comm, tasks[2].comm) = Default::default();
    tasks[2].details = Some(Arc::new(Nameless));
    for object in on_each_engine("linux_unknowns") {
        let outcomes = (tasks.each_ref()).map(|task| run(&object, "by_name", open_as(task)));
        assert_eq!(outcomes, [DENIED, UNKNOWN, ALLOWED]);
    }
}

#[test]
fn a_new_task_does_not_show_numbers_that_linuxs_has_yet_to_get() {
    let parent = task();
    let child = parent.fork(Pid(99), Blobs::empty());
    for object in on_each_engine("linux_unknowns") {
        let outcomes = [0, 1, 2, 3, 4].map(|which| {
            object.assign(&format!("which={which}")).unwrap();
            run(&object, "newborn", |s| {
                s.hooks().task_alloc(&parent, &child)
            })
        });
        assert_eq!(outcomes, [UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, DENIED]);
    }
}

#[test]
fn what_a_set_id_bit_grants_is_not_seen_before_linux_grants_it() {
    let task = task();
    let mut bprm = Binprm::new(&task, file("/bin/su", 0), Blobs::empty());
    for (euid, expected) in [(1000, [DENIED; 2]), (0, [UNKNOWN, ALLOWED])] {
        bprm.cred.euid = Uid(euid);
        let exec = |s: &Stack<Security>| s.hooks().bprm_check_security(&task, &bprm);
        for object in on_each_engine("linux_unknowns") {
            let outcomes = ["early", "late"].map(|program| run(&object, program, exec));
            assert_eq!(outcomes, expected);
        }
    }
}

#[test]
fn nor_is_a_secure_exec() {
    let task = task();
    let mut bprm = Binprm::new(&task, file("/bin/su", 0), Blobs::empty());
    for (is_set, expected) in [(false, [ALLOWED; 2]), (true, [UNKNOWN, DENIED])] {
        bprm.secure_exec = is_set;
        let exec = |s: &Stack<Security>| s.hooks().bprm_check_security(&task, &bprm);
        for object in on_each_engine("linux_unknowns") {
            let outcomes = ["early_secure", "late_secure"].map(|name| run(&object, name, exec));
            assert_eq!(outcomes, expected);
        }
    }
}

#[test]
fn a_names_directory_is_the_one_that_the_hook_was_given() {
    let (bare, mut task, old) = (task(), task(), file("/etc/motd", 0));
    task.details = Details::of(None, 0o40_755);
    let etc = (task.details.as_ref().unwrap().directory(&task, b"/etc")).unwrap();
    let other = inode(0o40_755, 0);
    for o in &Vec::from_iter(on_each_engine("linux_unknowns")) {
        let link = |task, dir| {
            run(o, "link_beside", |s| {
                s.hooks().inode_link(task, &old.dentry(), dir, b"/x/new")
            })
        };
        let outcomes = [link(&task, &etc), link(&task, &other), link(&bare, &etc)];
        // These inodes have no numbers, so `other` may be `/etc` under another `Inode`.
        assert_eq!(outcomes, [DENIED, UNKNOWN, UNKNOWN]);
        for to in [&etc, &other] {
            let outcome = run(o, "move_beside", |s| {
                (s.hooks()).inode_rename(&task, &etc, &old.dentry(), to, b"/x/new", None)
            });
            assert_eq!(outcome, DENIED);
        }
    }
}
