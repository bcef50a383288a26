//! Runs the host in the scenario that its argument names. It prints each back end, and panics at a
//! wrong verdict.

use std::env;
use std::ffi::{CString, c_void};

#[cfg(feature = "dylib")]
use dylib as _;
use hooks::Security;
use security::Builder;
use sites::{boot, check, check_switching, switch_tracer};

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match arguments[..] {
        [] => boot(2, Builder::allow_remap),
        ["required"] => {
            let boot = security::Stack::<Security>::builder()
                .require_patched()
                .boot();
            return println!("{}", boot.unwrap_err());
        }
        ["crowded"] => boot(17, Builder::allow_remap),
        ["mdwe"] => {
            deny_write_execute();
            boot(2, Builder::allow_remap);
        }
        ["fork"] => {
            in_child(|| {
                boot(2, Builder::allow_remap);
                check_switching();
            });
            boot(2, Builder::allow_remap);
            in_child(|| {
                switch_tracer(true).unwrap();
                check(true);
            });
            check(false);
        }
        ["dlopen", library] => {
            boot(2, Builder::allow_remap);
            switch_tracer(true).unwrap();
            run_library(library);
            check(true);
        }
        ["setuid"] => {
            boot(2, Builder::allow_remap);
            drop_privileges();
        }
        ["late-mdwe"] => {
            boot(2, Builder::allow_remap);
            deny_write_execute();
            println!("{}", switch_tracer(true).unwrap_err());
            return check(false);
        }
        ["no-opt-in"] => {
            // Shows a tracer where start-up ends.
            _ = std::os::unix::process::parent_id();
            boot(2, |builder| builder);
            check_switching();
            _ = std::os::unix::process::parent_id();
        }
        ["setuid", "gated"] => {
            boot(2, Builder::gated_switches);
            drop_privileges();
            deny_write_execute();
        }
        _ => panic!("no such scenario"),
    }
    check_switching();
    // A site in a fourth crate.
    assert_eq!([0, 2].map(Security::read), [Ok(()), Err("ban")]);
}

fn deny_write_execute() {
    const PR_SET_MDWE: i32 = 65;
    // SAFETY: this request takes no pointer.
    assert_eq!(
        unsafe { libc::prctl(PR_SET_MDWE, 1u64, 0u64, 0u64, 0u64) },
        0
    );
}

fn drop_privileges() {
    const NOBODY: u32 = 65534;
    // SAFETY: `setuid` takes no pointer.
    assert_eq!(unsafe { libc::setuid(NOBODY) }, 0);
}

fn in_child(work: impl FnOnce()) {
    // SAFETY: the process has one thread.
    let child = unsafe { libc::fork() };
    if child == 0 {
        work();
        std::process::exit(0);
    }
    let mut status = -1;
    // SAFETY: `status` is valid for a write.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(status, 0);
}

fn run_library(path: &str) {
    let path = CString::new(path).unwrap();
    // SAFETY: the library is the `cdylib` crate, whose `run` has this type.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL);
        assert!(!library.is_null());
        let run = libc::dlsym(library, c"run".as_ptr());
        std::mem::transmute::<*mut c_void, Option<extern "C" fn(&_)>>(run).unwrap()(
            &sites::first_blobs().0,
        );
    }
}
