//! Stands in for a seccomp filter that kills for `membarrier` and for executable memory, and if the
//! argument is [`LOGGING`], for opening a file or starting a thread.
//!
//! The parent traces the child, so it sees raw system calls too and installs nothing in the kernel.

#![allow(unsafe_code)]

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::{env, io, mem, thread};

use libc::{c_int, c_uint, pid_t};

/// Set in the child, to the argument of [`run`].
const VARIABLE: &str = "LSM_TEST_FILTERED";

pub const LOGGING: &str = "logging";

/// In the child, gives its argument. The filter is in force from here on, on every thread.
pub fn enter() -> Option<String> {
    enter_after(|| ()).map(|(argument, ())| argument)
}

/// As [`enter`], with the result of `set_up`, which the child runs first.
pub fn enter_after<T>(set_up: impl FnOnce() -> T) -> Option<(String, T)> {
    let argument = (env::var(VARIABLE).ok()?, set_up());
    // SAFETY: the call takes no argument and changes nothing. It is only a mark for the parent.
    unsafe { libc::syscall(libc::SYS_getpgrp) };
    Some(argument)
}

/// Runs the calling test again in a child, which must pass unless it is killed for the named call.
pub fn run(argument: &str) -> Result<(), &'static str> {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", thread::current().name().unwrap()]);
    command.env(VARIABLE, argument).stdout(Stdio::null());
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe { command.pre_exec(|| trace(libc::PTRACE_TRACEME, 0, 0)) };
    let child = command.spawn().unwrap().id() as pid_t;
    wait();
    let options = libc::PTRACE_O_TRACESYSGOOD | libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_EXITKILL;
    trace(libc::PTRACE_SETOPTIONS, child, options as usize).unwrap();
    trace(libc::PTRACE_SYSCALL, child, 0).unwrap();

    let (mut in_force, mut verdict) = (false, Ok(()));
    loop {
        let (thread, status) = wait();
        if !libc::WIFSTOPPED(status) {
            if thread == child {
                assert!(
                    in_force && (verdict.is_err() || status == 0),
                    "{argument}: {status:#x}"
                );
                return verdict;
            }
            continue;
        }
        let signal = match libc::WSTOPSIG(status) {
            stop if stop & !0x80 == libc::SIGTRAP || stop == libc::SIGSTOP => 0,
            signal => signal,
        };
        // SAFETY: it is a struct of integers.
        let mut registers: libc::user_regs_struct = unsafe { mem::zeroed() };
        // These fail only if the thread has died meanwhile.
        let _ = trace(
            libc::PTRACE_GETREGS,
            thread,
            (&raw mut registers).expose_provenance(),
        );
        let executable = registers.rdx & libc::PROT_EXEC as u64 != 0;
        match registers.orig_rax as i64 {
            libc::SYS_getpgrp => in_force = true,
            libc::SYS_membarrier if in_force => verdict = Err("membarrier"),
            libc::SYS_openat if in_force && argument == LOGGING => verdict = Err("openat"),
            libc::SYS_clone | libc::SYS_clone3 if in_force && argument == LOGGING => {
                verdict = Err("clone")
            }
            libc::SYS_mmap | libc::SYS_mprotect | libc::SYS_pkey_mprotect
                if in_force && executable =>
            {
                verdict = Err("PROT_EXEC");
            }
            _ => {}
        }
        if verdict.is_err() {
            // SAFETY: the child is ours, and is not reaped yet.
            unsafe { libc::kill(child, libc::SIGKILL) };
        }
        let _ = trace(libc::PTRACE_SYSCALL, thread, signal as usize);
    }
}

fn trace(request: c_uint, thread: pid_t, data: usize) -> io::Result<()> {
    // SAFETY: only `PTRACE_GETREGS` takes `data` for an address, and is given room for the registers.
    match unsafe { libc::ptrace(request as _, thread, 0_usize, data) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// The next event among those that this thread traces.
fn wait() -> (pid_t, c_int) {
    let mut status = 0;
    // SAFETY: `status` is there to be written.
    let thread = unsafe { libc::waitpid(-1, &mut status, libc::__WALL | libc::__WNOTHREAD) };
    assert!(thread > 0, "{}", io::Error::last_os_error());
    (thread, status)
}
