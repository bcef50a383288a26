//! Policies that are written for Linux get its verdicts, or fault: none fails open.

use std::sync::Arc;

use lsm_core::{Blobs, Stack};
use lsm_modules::bpf::{Link, Loader, Object};
use lsm_modules::*;

use crate::host::*;
use crate::linux_values::Details;

const DENIED: Result<(), Errno> = Err(Errno::EACCES);
const FAULTED: Result<(), Errno> = Err(Errno::EPERM);

fn under(object: &Object, program: &str) -> (Stack<Security>, Link) {
    let stack = stack();
    let link = object.only(program).unwrap().attach(&stack).unwrap();
    (stack, link)
}

fn open_with(stack: &Stack<Security>, details: Option<Arc<dyn TaskDetails>>) -> Result<(), Errno> {
    let mut task = task();
    task.details = details;
    stack.hooks().file_open(&task, &file("/etc/motd", 0))
}

#[test]
fn a_value_that_the_host_lacks_allows_nobody() {
    for object in on_each_engine("linux_policies") {
        let (stack, _link) = under(&object, "roots_programs");
        let run = |exe| {
            let mut task = task();
            task.exe = exe;
            stack.hooks().file_open(&task, &file("/a", 0))
        };
        let owned_by = |owner| Some(Exe::from_file(&file("/bin/vi", owner)));
        assert_eq!([run(owned_by(0)), run(owned_by(5))], [Ok(()), DENIED]);
        assert_eq!(
            [run(Some(Exe::new("/bin/vi", None))), run(None)],
            [FAULTED; 2]
        );

        let (stack, _link) = under(&object, "by_parent");
        assert_eq!(open_with(&stack, Details::of(None, 0o40_755)), Ok(()));
        assert_eq!(open_with(&stack, Details::of(None, 0o40_711)), DENIED);
        assert_eq!(open_with(&stack, None), FAULTED);

        let (stack, _link) = under(&object, "per_container");
        assert_eq!(open_with(&stack, None), FAULTED);
        assert_eq!(open_with(&stack, Details::of(None, 0)), Ok(()));
        let group = object.map("seen").unwrap().get(&4102_u64.to_le_bytes());
        assert_eq!(group.unwrap().unwrap(), (1_u64 << 41).to_le_bytes());
    }
}

#[test]
fn rules_on_linuxs_numbers_hold() {
    let (task, file, to) = (task(), file("/a", 0), SockAddr::unix(b"/s").unwrap());
    for object in on_each_engine("linux_policies") {
        let (stack, _link) = under(&object, "read_only");
        let ask = |mask| stack.hooks().inode_permission(&task, &file.dentry(), mask);
        let opens = [OpenFlags::RDONLY, OpenFlags::WRONLY].map(|flags| ask(flags.access()));
        assert_eq!(opens, [Ok(()), DENIED]);

        let (stack, _link) = under(&object, "no_tcp");
        let connects = [SockType::DGRAM, SockType::STREAM].map(|kind| {
            let socket = Socket::new(Family::INET, kind, Protocol::DEFAULT, Blobs::empty());
            stack.hooks().socket_connect(&task, &socket, &to)
        });
        assert_eq!(connects, [Ok(()), DENIED]);

        let (stack, _link) = under(&object, "no_setuid");
        let chmods = [0o755, 0o4755].map(|mode| {
            let mut attr = Iattr::default();
            attr.mode = Some(Mode(mode));
            stack.hooks().inode_setattr(&task, &file.dentry(), &attr)
        });
        assert_eq!(chmods, [Ok(()), DENIED]);

        let (stack, _link) = under(&object, "root_only");
        let root = Task::new(Pid(1), Cred::root(), Blobs::empty());
        let execs = [&root, &task].map(|task| {
            let bprm = Binprm::new(task, crate::host::file("/bin/vi", 0), Blobs::empty());
            stack.hooks().bprm_check_security(task, &bprm)
        });
        assert_eq!(execs, [Ok(()), DENIED]);
    }
}

#[test]
fn task_storage_follows_the_identity_that_the_host_gives() {
    struct Thread(Option<Identity>);
    impl TaskDetails for Thread {
        fn identity(&self, _: &Task) -> Option<Identity> {
            self.0.clone()
        }
    }
    for object in on_each_engine("linux_policies") {
        let (stack, _link) = under(&object, "one_open");
        // Each request has a `Task` of its own.
        let request =
            |thread: Option<&Identity>| open_with(&stack, Some(Arc::new(Thread(thread.cloned()))));
        let (one, other) = (Identity::new(), Identity::new());
        let verdicts = [Some(&one), Some(&other), Some(&one), None].map(request);
        assert_eq!(verdicts, [Ok(()), Ok(()), DENIED, FAULTED]);
    }
}

#[test]
fn each_read_that_may_be_unknown_has_a_warning_and_no_other_does() {
    let object = Loader::new().load(&object_file("linux_policies")).unwrap();
    let expected = [
        ("roots_programs", "`exe_file` of `struct mm_struct`"),
        ("by_parent", "`d_parent` of `struct dentry`"),
        ("per_container", "`ns` of `struct mnt_namespace`"),
        ("spare_network", "`net_cookie` of `struct net`"),
        ("keep_one", "`i_ino` of `struct inode`"),
        ("per_container", "`bpf_get_current_cgroup_id`"),
        (
            "no_user_namespace",
            "parameter 2 of `task_alloc`, `clone_flags`,",
        ),
        (
            "append_only",
            "`f_flags` of `struct file` is not known on this hook",
        ),
        (
            "only_for_root",
            "the current task is not known on `d_instantiate`",
        ),
    ];
    let warnings = object.warnings();
    for (program, text) in expected {
        let says_so = |warning: &String| warning.contains(program) && warning.contains(text);
        assert!(warnings.iter().any(says_so), "{text} in {warnings:#?}");
    }
    assert_eq!(warnings.len(), expected.len(), "{warnings:#?}");
}

#[test]
fn a_program_for_an_older_kernels_parameters_is_refused() {
    let error = Loader::new()
        .load(&object_file("linux_old"))
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("no_chmod") && error.contains("iattr"),
        "{error}"
    );
}
