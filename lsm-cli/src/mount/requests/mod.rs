//! Serving one request, from the kernel's message to the reply.
//!
//! [`fuse`] decodes it, `request` finds out who asks and holds what it works on, and one of `ops`
//! calls the hooks and then acts on SOURCE. Every request ends at the hook `syscall_exit`, for audit.

mod details;
pub mod fuse;
mod ops;
mod replies;
mod request;
