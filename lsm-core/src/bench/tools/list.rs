//! How Linux called its modules before static calls: a linked list of function pointers per hook,
//! with each call made through a retpoline where Spectre v2 is mitigated.
#![allow(unsafe_code)]

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem::MaybeUninit;

/// Whether this platform has the [`retpoline`] thunk.
pub const HAS_RETPOLINE: bool = cfg!(all(target_arch = "x86_64", any(unix, windows), not(miri)));

/// A listed function's first argument, which it ignores.
///
/// The thunk takes its target in that register, as Linux's takes it in a scratch register. Other
/// callers pass `Spare::uninit()`, which costs no instruction.
pub type Spare = MaybeUninit<usize>;

/// A singly linked list.
pub struct List<T>(Option<Box<Node<T>>>);

struct Node<T> {
    next: List<T>,
    entry: T,
}

impl<T> List<T> {
    /// Visits each entry in order, until one fails.
    #[inline(always)]
    pub fn walk<E>(&self, mut visit: impl FnMut(&T) -> Result<(), E>) -> Result<(), E> {
        let mut rest = self;
        while let Some(node) = &rest.0 {
            visit(&node.entry)?;
            rest = &node.next;
        }
        Ok(())
    }
}

impl<T> From<Vec<T>> for List<T> {
    fn from(entries: Vec<T>) -> Self {
        let prepend = |next, entry| Self(Some(Box::new(Node { next, entry })));
        entries.into_iter().rfold(Self(None), prepend)
    }
}

/// The retpoline thunk, as a function of type `F`. Called with the address of an `F` as its
/// [`Spare`], it enters that function by returning to it, which no indirect-branch predictor steers.
///
/// # Safety
///
/// `F` must be a C-ABI function pointer that takes a [`Spare`] first and returns its result
/// in registers, so that the [`Spare`] is passed in the first one. Each call must put an `F`'s address there.
///
/// # Panics
///
/// Unless [`HAS_RETPOLINE`].
#[inline(always)]
pub unsafe fn retpoline<F: Copy>() -> F {
    #[cfg(all(target_arch = "x86_64", any(unix, windows), not(miri)))]
    // SAFETY: the caller promises that `F` is a function pointer whose target arrives first. The
    // thunk enters that target with the arguments and the return address untouched.
    return unsafe { core::mem::transmute_copy(&(thunk::<F> as unsafe extern "C" fn())) };
    #[cfg(not(all(target_arch = "x86_64", any(unix, windows), not(miri))))]
    panic!("this platform has no retpoline thunk")
}

/// Generic so that it is compiled into the caller's crate, where a direct call reaches it.
#[cfg(all(target_arch = "x86_64", any(unix, windows), not(miri)))]
#[allow(clippy::extra_unused_type_parameters)]
#[unsafe(naked)]
unsafe extern "C" fn thunk<F>() {
    core::arch::naked_asm!(
        "call 3f",
        // The processor predicts a return to here, and spins until it learns better.
        "2: pause",
        "lfence",
        "jmp 2b",
        #[cfg(not(windows))]
        "3: mov [rsp], rdi",
        #[cfg(windows)]
        "3: mov [rsp], rcx",
        "ret",
    )
}
