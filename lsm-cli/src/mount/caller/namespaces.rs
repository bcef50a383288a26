//! What can be learnt of a namespace only from inside it.

use std::os::fd::AsFd;
use std::os::unix::net::UnixDatagram;
use std::thread;

use lsm_modules::Namespace;
use nix::sys::socket::getsockopt;
use nix::{getsockopt_impl, sockopt_impl};
use rustix::fs::{Mode, OFlags, openat};
use rustix::thread::move_into_link_name_space;

use super::thread::Thread;

/// Runs `ask` in the caller's namespace of this kind. Unless that is the server's `own`, it takes
/// `CAP_SYS_ADMIN` and a thread that ends there.
pub fn inside<T: Send>(
    kind: Namespace,
    caller: &Thread,
    own: &Thread,
    ask: impl FnOnce() -> Option<T> + Send,
) -> Option<T> {
    if Some(caller.namespace(kind)?) == own.namespace(kind) {
        return ask();
    }
    let name = format!("ns/{}", kind.name());
    let namespace = openat(&caller.dir, name, OFlags::CLOEXEC, Mode::empty()).ok()?;
    let visit = || {
        move_into_link_name_space(namespace.as_fd(), None).ok()?;
        ask()
    };
    thread::scope(|scope| {
        let visitor = thread::Builder::new().spawn_scoped(scope, visit);
        visitor.ok()?.join().ok()?
    })
}

/// The cookie of this thread's network namespace, from Linux 5.14.
pub fn net_cookie() -> Option<u64> {
    sockopt_impl!(
        Cookie,
        GetOnly,
        libc::SOL_SOCKET,
        libc::SO_NETNS_COOKIE,
        u64
    );
    getsockopt(&UnixDatagram::unbound().ok()?, Cookie).ok()
}
