//! `lsm-core` through its public API.

mod allocations;
mod awaited;
mod behaviour;
mod blobs;
mod boot;
mod builtin;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod disassembly;
mod fixture;
mod forged;
mod guard;
mod guard_futures;
#[cfg(all(
    feature = "code-writer",
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod host_writer;
mod inspect;
mod inspect_collections;
#[cfg(feature = "http")]
mod inspect_http;
mod inspect_with;
mod joined;
mod order;
mod outcomes;
mod property;
#[cfg(feature = "std")]
mod scopes;
mod signatures;
mod stops;
mod switches;
#[cfg(all(
    feature = "std",
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod writers;

/// Declares a suite's hooks with no option.
macro_rules! with_options {
    ($declare:ident) => {
        $declare!();
    };
}
use {with_options, with_options as with_shape_options};
