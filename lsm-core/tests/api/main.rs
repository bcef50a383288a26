//! `lsm-core` through its public API.

mod allocations;
mod behaviour;
mod blobs;
mod boot;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod disassembly;
mod fixture;
mod guard;
mod guard_futures;
mod inspect;
mod order;
mod property;
mod signatures;
mod switches;
#[cfg(all(
    feature = "std",
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod writers;
