//! The one shape of function through which machine code enters any module on any hook.

use core::mem::MaybeUninit;

/// A shim's result. The unused word, like the unused argument, puts the frame in the register where
/// the next shim expects it.
#[repr(C)]
pub(crate) struct Next {
    unused: MaybeUninit<usize>,
    /// Null if the chain must stop.
    pub(crate) frame: *mut (),
}

impl Next {
    #[inline(always)]
    pub(crate) fn with(frame: *mut ()) -> Self {
        Self {
            unused: MaybeUninit::uninit(),
            frame,
        }
    }
}

/// Takes a module, and a frame in which a site has packed its arguments. It returns the frame if the
/// call goes on, and null once it has written there why the call ends.
pub(crate) type Shim = unsafe extern "C" fn(*const (), MaybeUninit<usize>, *mut ()) -> Next;

/// For an async hook, and wherever code cannot be patched.
pub(crate) extern "C" fn absent(_: *const (), _: MaybeUninit<usize>, _: *mut ()) -> Next {
    unreachable!("this hook has no shim")
}

/// Calls no module, and returns the frame as it came.
#[allow(dead_code, reason = "only where code is patched")]
#[inline]
pub(crate) extern "C" fn pass(_: *const (), _: MaybeUninit<usize>, frame: *mut ()) -> Next {
    Next::with(frame)
}
