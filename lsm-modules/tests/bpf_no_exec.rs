//! The fallback to the interpreter, in a process that may not make memory executable.

#![cfg(feature = "bpf-jit")]
#![allow(unsafe_code)]

#[allow(dead_code)]
#[path = "bpf/host.rs"]
mod host;

use lsm_modules::Errno;
use lsm_modules::bpf::{Engine, Error, Loader, Object};

#[test]
#[ignore = "needs PR_SET_MDWE, from Linux 6.3"]
fn programs_are_interpreted_where_executable_memory_is_refused() {
    let bytes = host::object_file("eperm.v3");
    let engine = |object: &Object| object.programs()[0].engine();
    assert_eq!(engine(&Loader::new().load(&bytes).unwrap()), Engine::Jit);

    let (refuse, unused) = (libc::c_ulong::from(libc::PR_MDWE_REFUSE_EXEC_GAIN), 0_usize);
    // SAFETY: this call takes no pointer, and only restricts the test's own process.
    let status = unsafe { libc::prctl(libc::PR_SET_MDWE, refuse, unused, unused, unused) };
    assert_eq!(status, 0);

    let (stack, object) = (host::stack(), Loader::new().load(&bytes).unwrap());
    assert_eq!(engine(&object), Engine::Interpreter);
    let _link = object.attach(&stack).unwrap();
    assert_eq!(host::open(&stack), Err(Errno::EPERM));
    let insisting = Loader::new().engine(Engine::Jit).load(&bytes);
    assert!(matches!(insisting, Err(Error::Jit(_))));
}
