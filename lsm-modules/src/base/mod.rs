//! What every engine builds on: errors and other plain values, the replacement of a policy while
//! threads read it, and the reading of files up to a limit. It imports nothing else of this crate.

// Each engine uses a different part, and any of them may be compiled out.
#![cfg_attr(
    not(all(
        feature = "audit",
        feature = "bpf",
        feature = "selinux",
        target_os = "linux"
    )),
    allow(dead_code, unused_imports)
)]

mod errno;
mod ids;
#[cfg(feature = "std")]
mod input;
#[cfg(feature = "std")]
mod io_error;
mod kinds;
mod label;
#[cfg(feature = "std")]
pub(crate) mod rcu;

pub use errno::Errno;
pub use ids::{Gid, Pid, Signal, Uid};
#[cfg(feature = "std")]
pub(crate) use input::read_bounded;
pub use kinds::{FileType, Protocol};
pub use label::{LabelOrder, LabelPart};

/// Whether to do without Linux's calls, as on other systems. Only this crate's unit tests can.
#[cfg(feature = "std")]
pub(crate) fn stands_in() -> bool {
    cfg!(test) && std::env::var_os("LSM_TEST_STAND_INS").is_some()
}
