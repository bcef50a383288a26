//! The table in which every site records itself.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::any::TypeId;
use core::{ptr, slice};

use super::address::Address;
use crate::report::Fallback;

/// The table's section. Its name carries the version, since two versions may share a program.
macro_rules! section {
    () => {
        concat!(
            "lsm_sites_",
            env!("CARGO_PKG_VERSION_MAJOR"),
            "_",
            env!("CARGO_PKG_VERSION_MINOR"),
            "_",
            env!("CARGO_PKG_VERSION_PATCH")
        )
    };
}

/// Assembly for an instruction that can be flipped, and its [`Record`]. The record goes wherever the
/// compiler copies the instruction, and `R` keeps it from the linker's garbage collection.
///
/// The instruction calls its target `\\target`. Each mention of `{target}` itself would be an edge of
/// its own, with its own address in a build for profile-guided optimisation.
macro_rules! recorded {
    ($($instruction:literal),*) => {
        concat!(
            ".irp target, {target}\n",
            "2:\n",
            $($instruction, "\n",)*
            ".pushsection ",
            section!(),
            ",\"awR\",%progbits\n",
            ".balign 8\n",
            ".long 2b - .\n",
            ".long \\target - .\n",
            ".quad {describe}\n",
            ".popsection\n",
            ".endr"
        )
    };
}

pub(super) use {recorded, section};

#[repr(C)]
struct Record {
    at: Relative,
    target: Relative,
    /// A function, since assembly cannot hold a `TypeId`. Its address means nothing: there may be
    /// several copies.
    describe: fn() -> (TypeId, Role),
}

/// An address stored as its distance from the field itself.
#[repr(transparent)]
struct Relative(i32);

impl Relative {
    fn get(&self) -> Address {
        Address(
            ptr::from_ref(self)
                .addr()
                .wrapping_add_signed(self.0 as isize),
        )
    }
}

/// Which of a site's two jumps a record is for. The compiler may copy each on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Leads to a call that lies out of line.
    Jump,
    /// Leads over a call that lies in line. It alone is compiled as the no-op.
    Skip,
    /// Leads to the portable dispatcher, in place of the call.
    Gate,
}

pub(super) fn describe_jump<K>() -> (TypeId, Role) {
    (typeid::of::<K>(), Role::Jump)
}

pub(super) fn describe_skip<K>() -> (TypeId, Role) {
    (typeid::of::<K>(), Role::Skip)
}

pub(super) fn describe_gate<K>() -> (TypeId, Role) {
    (typeid::of::<K>(), Role::Gate)
}

/// A jump that can be flipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Jump {
    pub(super) at: Address,
    pub(super) target: Address,
    pub(super) hook: TypeId,
    pub(super) role: Role,
}

/// Every jump in the table from `start` to `end`, by address.
///
/// # Safety
///
/// They must be the bounds of this version's section.
pub(super) unsafe fn jumps((start, end): (Address, Address)) -> Result<Vec<Jump>, Fallback> {
    let count = (end.0 - start.0) / size_of::<Record>();
    if count == 0 {
        return Err(Fallback::SitesMissing);
    }
    // SAFETY: only `recorded!` of this version adds to the section, always a whole, aligned
    // `Record`, and nothing writes it once the program is loaded.
    read(unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(start.0), count) })
}

fn read(records: &[Record]) -> Result<Vec<Jump>, Fallback> {
    let jumps = records.iter().map(|record| {
        let (hook, role) = (record.describe)();
        Jump {
            at: record.at.get(),
            target: record.target.get(),
            hook,
            role,
        }
    });
    let mut jumps: Vec<_> = jumps.collect();
    jumps.sort_unstable_by_key(|jump| jump.at);
    // A linker that folds identical functions leaves one site with several records. They agree,
    // because a site refers to its own hook's portable dispatcher; if not, patch nothing.
    jumps.dedup();
    if jumps.windows(2).any(|pair| pair[0].at == pair[1].at) {
        return Err(Fallback::UnexpectedCode);
    }
    Ok(jumps)
}
