//! What every engine builds on: errors and other plain values, the replacement of a policy while
//! threads read it, and the reading of files up to a limit. It imports nothing else of this crate.

mod errno;
mod ids;
#[cfg(any(feature = "audit", feature = "bpf", feature = "selinux"))]
mod input;
mod kinds;
mod label;
pub(crate) mod rcu;

pub use errno::Errno;
pub use ids::{Gid, Pid, Signal, Uid};
#[cfg(any(feature = "audit", feature = "bpf", feature = "selinux"))]
pub(crate) use input::read_bounded;
pub use kinds::{FileType, Protocol};
pub use label::{LabelOrder, LabelPart};
