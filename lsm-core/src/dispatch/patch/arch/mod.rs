//! One file for each architecture, behind one interface.
//!
//! Patching a call means writing machine code, which differs from one processor to another. These
//! files know the bytes of each instruction; the code above them decides which to write, and where.

mod interface;

pub(in crate::dispatch) use interface::Path;
pub(super) use interface::{Arch, Op, OutOfReach};

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "aarch64")]
pub(super) use aarch64::Aarch64 as Native;

#[cfg(target_arch = "x86_64")]
mod x86_64;
#[cfg(target_arch = "x86_64")]
pub(super) use x86_64::X86_64 as Native;
