//! The four columns: ways to run the standard hooks on the same modules and the same state.
#![allow(unsafe_code)]

use crate::boot::Modules;
use benches::list::{self, List, Spare};
use lsm_modules::audit::Audit;
use lsm_modules::selinux::Selinux;
use lsm_modules::{
    Access, Binprm, Dentry, Errno, File, Hooks, Inode, MapFlags, Mode, Prot, Security, SockAddr,
    Socket, Syscall, Task,
};
use std::ptr;

pub type Verdict = Result<(), Errno>;

/// What a hook returns: a verdict, or nothing.
trait Outcome {
    const PASS: Self;
    fn verdict(self) -> Verdict;
}

impl Outcome for Verdict {
    const PASS: Self = Ok(());
    fn verdict(self) -> Verdict {
        self
    }
}

impl Outcome for () {
    const PASS: Self = ();
    fn verdict(self) -> Verdict {
        Ok(())
    }
}

/// A host built without the library.
pub struct NoHooks;

/// The booted stack's patched sites.
pub struct StaticCalls;

/// A listed module, with its type erased.
type State = *const ();

fn erase<M>(module: &'static M) -> State {
    ptr::from_ref(module).cast()
}

macro_rules! dispatchers {
    ($(fn $hook:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        /// The hooks that the workloads call.
        pub trait Dispatch {
            /// Whether the host has hooks, and so must make the objects that they take.
            const HOOKED: bool = true;
            $(fn $hook(&self, $($argument: $type),*) -> Verdict;)*
        }

        impl Dispatch for NoHooks {
            const HOOKED: bool = false;
            $(#[inline(always)]
            fn $hook(&self, $(_: $type),*) -> Verdict {
                Ok(())
            })*
        }

        impl Dispatch for StaticCalls {
            $(#[inline(always)]
            fn $hook(&self, $($argument: $type),*) -> Verdict {
                Security::$hook($($argument),*).verdict()
            })*
        }

        $(
            // Only Rust calls these: the C convention is there to fix the spare's register.
            #[allow(improper_ctypes_definitions)]
            mod $hook {
                use super::*;

                pub type Function = unsafe extern "C" fn(Spare, State, $($type),*) -> $result;

                /// # Safety
                ///
                /// `module` must be an erased `&'static M`.
                pub unsafe extern "C" fn module<M: Hooks>(
                    _: Spare,
                    module: State,
                    $($argument: $type),*
                ) -> $result {
                    // SAFETY: the caller's promise.
                    unsafe { &*module.cast::<M>() }.$hook($($argument),*)
                }

                /// What Linux's BPF module runs on a hook that has no program.
                pub extern "C" fn stub(_: Spare, _: State, $(_: $type),*) -> $result {
                    Outcome::PASS
                }
            }
        )*

        /// A linked list for each hook.
        pub struct Lists<const RETPOLINES: bool> {
            $($hook: List<($hook::Function, State)>,)*
        }

        impl<const RETPOLINES: bool> Lists<RETPOLINES> {
            /// Lists the modules that the booted stack has on each hook, in its order.
            pub fn new(modules: &Modules) -> Self {
                Self {$($hook: {
                    let hook = stringify!($hook);
                    let mut entries: Vec<($hook::Function, State)> = Vec::new();
                    if modules.implements("selinux", hook) {
                        entries.push(($hook::module::<Selinux>, erase(modules.selinux)));
                    }
                    entries.push(($hook::stub, ptr::null()));
                    if modules.implements("audit", hook) {
                        entries.push(($hook::module::<Audit>, erase(modules.audit)));
                    }
                    entries.into()
                },)*}
            }
        }

        impl<const RETPOLINES: bool> Dispatch for Lists<RETPOLINES> {
            $(#[inline(always)]
            fn $hook(&self, $($argument: $type),*) -> Verdict {
                self.$hook.walk(|&(function, module)| {
                    let (entry, spare) = match RETPOLINES {
                        false => (function, Spare::uninit()),
                        // SAFETY: an `Outcome` is nothing or is returned as an `i32` is, and the
                        // target is a `Function`.
                        true => (unsafe { list::retpoline() }, Spare::new(function as usize)),
                    };
                    // SAFETY: `new` paired each function with a module of its type.
                    unsafe { entry(spare, module, $($argument),*) }.verdict()
                })
            })*
        }
    };
}

dispatchers! {
    fn inode_init_security(task: &Task, dir: Option<&Inode>, dentry: &Dentry<'_>) -> Verdict;
    fn inode_permission(task: &Task, dentry: &Dentry<'_>, mask: Access) -> Verdict;
    fn inode_create(task: &Task, dir: &Inode, path: &[u8], mode: Mode) -> Verdict;
    fn inode_unlink(task: &Task, dir: &Inode, dentry: &Dentry<'_>) -> Verdict;
    fn file_open(task: &Task, file: &File) -> Verdict;
    fn file_permission(task: &Task, file: &File, mask: Access) -> Verdict;
    fn file_release(task: &Task, file: &File) -> ();
    fn mmap_file(task: &Task, file: Option<&File>, prot: Prot, flags: MapFlags) -> Verdict;
    fn task_alloc(task: &Task, child: &Task) -> Verdict;
    fn bprm_creds_for_exec(task: &Task, bprm: &mut Binprm) -> Verdict;
    fn bprm_check_security(task: &Task, bprm: &Binprm) -> Verdict;
    fn bprm_committing_creds(task: &Task, bprm: &Binprm) -> ();
    fn socket_sendmsg(task: &Task, socket: &Socket, address: Option<&SockAddr>, size: usize) -> Verdict;
    fn socket_recvmsg(task: &Task, socket: &Socket, size: usize) -> Verdict;
    fn syscall_exit(task: &Task, call: &Syscall<'_>) -> ();
}
