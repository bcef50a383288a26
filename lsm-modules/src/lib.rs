//! Linux's security hooks, and the modules that use them.

#[cfg(feature = "audit")]
pub mod audit;
#[cfg(feature = "bpf")]
pub mod bpf;
mod rcu;
pub mod record;
#[cfg(feature = "selinux")]
pub mod selinux;
mod types;

pub use types::*;
