//! A `no_std` host with built-in modules, blobs and switches. Its argument is the module list.

#![no_std]
#![no_main]

extern crate alloc;

mod runtime;

use alloc::format;
use core::convert::Infallible;
use core::ffi::{CStr, c_char};
use core::hint::black_box;
use core::sync::atomic::{AtomicU32, Ordering};

use lsm_core::{Blobs, Key, Stack, Switch, guard, hooks, module};

const CHILDREN: u32 = 1000;

struct Task {
    uid: u32,
    blobs: Blobs<Task>,
}

#[hooks(Security, builtin(NoGuests, Frozen, FewChildren))]
trait Hooks {
    fn task_fork(&self, task: &Task) -> Result<(), i32>;
    #[hook(unlikely)]
    fn task_forked(&self, task: &Task);
}

struct NoGuests;

#[module(name = "no-guests")]
impl Hooks for NoGuests {
    fn task_fork(&self, task: &Task) -> Result<(), i32> {
        match task.uid {
            1000.. => Err(libc::EPERM),
            _ => Ok(()),
        }
    }
}

struct Frozen;

#[module(name = "frozen")]
impl Hooks for Frozen {
    fn task_fork(&self, _: &Task) -> Result<(), i32> {
        Err(libc::EBUSY)
    }
}

struct FewChildren {
    forks: Key<Task, AtomicU32>,
    switch: Switch,
}

#[module(name = "few-children")]
impl Hooks for FewChildren {
    fn task_fork(&self, task: &Task) -> Result<(), i32> {
        match self.forks.get(&task.blobs).fetch_add(1, Ordering::Relaxed) {
            ..CHILDREN => Ok(()),
            _ => Err(libc::EAGAIN),
        }
    }
}

#[guard(Security::task_fork(task))]
fn fork(task: &Task) -> Result<(), i32> {
    Security::task_forked(task);
    Ok(())
}

/// `.ci/hosts` counts the indirect branches in here.
#[unsafe(no_mangle)]
#[inline(never)]
fn fork_all_children(task: &Task) -> bool {
    (0..CHILDREN).all(|_| fork(black_box(task)).is_ok())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn main(count: i32, arguments: *const *const c_char) -> i32 {
    assert_eq!(count, 2);
    // SAFETY: the C library passes `count` strings.
    let list = unsafe { CStr::from_ptr(*arguments.add(1)) };
    let builder = Stack::<Security>::builder().module(NoGuests).module(Frozen);
    let builder = builder.module_with(|cx| {
        Ok::<_, Infallible>(FewChildren {
            forks: cx.blob(),
            switch: cx.switch(Security::TASK_FORK, true),
        })
    });
    let stack = builder.order(list.to_str().unwrap()).boot_stack().unwrap();
    runtime::print(&format!("{}\n", stack.report().backend()));

    let task = |uid| Task {
        uid,
        blobs: stack.blobs().unwrap(),
    };
    let (root, guest) = (task(0), task(1000));
    assert!(fork_all_children(&root));
    assert_eq!(fork(&root), Err(libc::EAGAIN));
    assert_eq!(fork(&guest), Err(libc::EPERM));
    let few_children = stack.module::<FewChildren>().unwrap();
    few_children.switch.set(false).unwrap();
    assert_eq!(fork(&root), Ok(()));
    0
}
