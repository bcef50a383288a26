//! The writer's half of the barrier between a reader's count and its load of a cell.
//!
//! With `membarrier`, a writer orders every thread's accesses and readers need no fence. A sandbox
//! may refuse the call at any time. From then on, for good, readers fence. A thread that has not
//! read since might be in a read that no writer can see, so it is lent the values that were
//! published before the change (at most two for each cell) until it next reads or exits.
//!
//! A portable host may be killed for the call, so there it counts as refused without being made.
//! Until the first module is set up the host may still prove to be one. A writer then makes no call
//! and changes no reader: it lends the old value to every thread that has read.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering, fence};

use lsm_core::{Portability, portability};

use super::readers;

/// `membarrier` was refused. Threads that start to read later look here.
static REFUSED: AtomicBool = AtomicBool::new(false);
/// Every thread has been told so.
static ANNOUNCED: AtomicBool = AtomicBool::new(false);

/// Settles who fences, once the host has shown what it is. Returns whether it has.
pub(super) fn prepare() -> bool {
    static REGISTER: Once = Once::new();
    match portability() {
        Portability::Undecided => return false,
        Portability::Portable if all_readers_fence() => {}
        Portability::Portable => fall_back(),
        Portability::Unrestricted => REGISTER.call_once(|| {
            if !membarrier(Request::Register) {
                fall_back();
            }
        }),
    }
    true
}

/// Fences this thread, and returns whether every other thread was fenced too.
pub(super) fn fence_all_threads() -> bool {
    fence(Ordering::SeqCst);
    if !prepare() {
        return false;
    }
    let fenced = !refused() && membarrier(Request::Fence);
    if !fenced && !all_readers_fence() {
        fall_back();
    }
    fence(Ordering::SeqCst);
    fenced
}

pub(super) fn refused() -> bool {
    REFUSED.load(Ordering::Relaxed)
}

/// Whether a value published from now on can only be seen by readers that fence.
pub(super) fn all_readers_fence() -> bool {
    ANNOUNCED.load(Ordering::Acquire)
}

pub(super) fn fall_back() {
    REFUSED.store(true, Ordering::Relaxed);
    // Pairs with the fence after a thread claims a record: it sees the flag, or we see the record.
    fence(Ordering::SeqCst);
    readers::all().for_each(readers::Reader::start_fencing);
    ANNOUNCED.store(true, Ordering::Release);
}

enum Request {
    Register,
    Fence,
}

/// Whether the kernel did it. A system without the call counts as refusing it.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn membarrier(request: Request) -> bool {
    #[cfg(target_os = "linux")]
    if !crate::base::stands_in() {
        use rustix::thread::MembarrierCommand;
        let command = match request {
            Request::Register => MembarrierCommand::RegisterPrivateExpedited,
            Request::Fence => MembarrierCommand::PrivateExpedited,
        };
        return rustix::thread::membarrier(command).is_ok();
    }
    false
}
