//! Stands in for stricter kernels, by taking the place of some of the C library's functions.
//! Nothing changes until a test asks, which it does in a process of its own.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_ulong, c_void};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::{mem, process, ptr};

static FORCED_WRITES_REFUSED: AtomicBool = AtomicBool::new(false);
static EXECMEM_DENIED: AtomicBool = AtomicBool::new(false);
static FILTERED: AtomicBool = AtomicBool::new(false);
static FILTER_KILLS: AtomicBool = AtomicBool::new(false);
static CALLS_UNTIL_SIGNAL: AtomicUsize = AtomicUsize::new(0);

/// As a default Linux 7.1 does.
pub fn refuse_forced_writes() {
    FORCED_WRITES_REFUSED.store(true, SeqCst);
}

/// As SELinux can.
pub fn deny_execmem() {
    EXECMEM_DENIED.store(true, SeqCst);
}

pub enum Filter {
    KillsOnRemap,
    AllowsRemap,
}

pub fn enter_seccomp(filter: Filter) {
    FILTERED.store(true, SeqCst);
    FILTER_KILLS.store(matches!(filter, Filter::KillsOnRemap), SeqCst);
}

/// Raises `SIGUSR1` just before the `nth` call from now of a function below. Zero cancels that.
pub fn interrupt_call(nth: usize) {
    CALLS_UNTIL_SIGNAL.store(nth, SeqCst);
}

/// Whether code can be written in place. The real kernel may refuse too, or tear such a write.
pub fn writes_in_place() -> bool {
    const HWCAP2_MOPS: c_ulong = 1 << 43;
    // SAFETY: `getauxval` has no precondition.
    let features = unsafe { libc::getauxval(libc::AT_HWCAP2) };
    if cfg!(target_arch = "aarch64") && features & HWCAP2_MOPS != 0 {
        return false;
    }
    static CONSTANT: u8 = 7;
    let memory = File::options().write(true).open("/proc/self/mem").unwrap();
    let address = ptr::from_ref(&CONSTANT).addr() as u64;
    memory.write_at(&[CONSTANT], address).is_ok()
}

fn fail(errno: c_int) -> isize {
    // SAFETY: the C library gives this thread's `errno`.
    unsafe { *libc::__errno_location() = errno };
    -1
}

fn kill_if_filtered() {
    if FILTER_KILLS.load(SeqCst) {
        eprintln!("killed by the seccomp filter");
        process::abort();
    }
}

/// Each body gives the call's result, or `None` to let the C library make it.
macro_rules! interpose {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            static NEXT: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
            let countdown = CALLS_UNTIL_SIGNAL.fetch_update(SeqCst, SeqCst, |n| n.checked_sub(1));
            // SAFETY: the test that asked for the signal handles it. The next function of this name
            // has this type, or on these targets a variadic one that is called in the same way.
            unsafe {
                if countdown == Ok(1) {
                    libc::raise(libc::SIGUSR1);
                }
                if NEXT.load(SeqCst).is_null() {
                    let name = concat!(stringify!($name), "\0");
                    NEXT.store(libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()), SeqCst);
                }
                type Next = unsafe extern "C" fn($($type),*) -> $result;
                let next = mem::transmute::<*mut c_void, Next>(NEXT.load(SeqCst));
                let answer: Option<$result> = $body;
                answer.unwrap_or_else(|| next($($argument),*))
            }
        }
    )*};
}

interpose! {
    fn flock(file: c_int, operation: c_int) -> c_int { None }

    fn pread64(file: c_int, bytes: *mut c_void, len: usize, at: i64) -> isize { None }

    fn pwrite64(file: c_int, bytes: *const c_void, len: usize, at: i64) -> isize {
        FORCED_WRITES_REFUSED.load(SeqCst).then(|| fail(libc::EIO))
    }

    fn prctl(request: c_int, a: c_ulong, b: c_ulong, c: c_ulong, d: c_ulong) -> c_int {
        let asked = request == libc::PR_GET_SECCOMP && FILTERED.load(SeqCst);
        asked.then_some(libc::SECCOMP_MODE_FILTER as c_int)
    }

    fn mprotect(start: *mut c_void, len: usize, protection: c_int) -> c_int {
        let executable = protection & libc::PROT_EXEC != 0;
        if executable {
            assert_eq!(protection & libc::PROT_WRITE, 0);
            kill_if_filtered();
        }
        (executable && EXECMEM_DENIED.load(SeqCst)).then(|| fail(libc::EACCES) as c_int)
    }

    fn mremap(from: usize, len: usize, new_len: usize, flags: c_int, to: usize) -> isize {
        kill_if_filtered();
        None
    }
}
